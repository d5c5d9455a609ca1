"""Gram matrices against BLAS on sign features, and against a loop over SciPy."""

import time
import tracemalloc

import common
import numpy as np
from common import best_time, header, processor_time, random_ranks, row, seconds
from scipy.stats import kendalltau

from permlearn import kernels
from permlearn._runtime.threads import run_alone


def by_blas(ranks):
    """Float32 pair signs and one matrix product, as it is usually written."""
    ranks = ranks.astype(np.float32)
    i, j = np.triu_indices(ranks.shape[1], 1)
    signs = np.sign(ranks[:, j] - ranks[:, i])
    return signs @ signs.T / len(i)


def by_tuned_blas(ranks):
    """The same with no temporary arrays."""
    ranks = ranks.astype(np.float32)
    n_items = ranks.shape[1]
    signs = np.empty((len(ranks), n_items * (n_items - 1) // 2), np.float32)
    at = 0
    for item in range(n_items - 1):
        np.sign(ranks[:, item + 1 :] - ranks[:, [item]], out=signs[:, at : at + n_items - item - 1])
        at += n_items - item - 1
    gram = signs @ signs.T
    gram /= signs.shape[1]
    return gram


def time_alone(function, *args):
    """The processor time of one call on one thread."""
    return processor_time(run_alone, function, *args)[0]


def scipy_loop_time(ranks):
    """One call for each unordered pair of rows, scaled up from a sample of the pairs."""

    def sample():
        for other in ranks[1:100]:
            kendalltau(ranks[0], other)

    return time_alone(sample) / 99 * len(ranks) * (len(ranks) - 1) / 2


def our_time(kernel, ranks):
    time.sleep(0.5)  # Let the BLAS threads of the baseline stop spinning.
    return best_time(kernel, ranks, repeats=7)


def working_memory(kernel, ranks):
    tracemalloc.start()
    gram = kernel(ranks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{(peak - gram.nbytes) / 2**20:.0f} MB"


def compare(name, kernel, ranks, against, theirs):
    ours = our_time(kernel, ranks)
    shape = f"{ranks.shape[0]:,} × {ranks.shape[1]:,}"
    ratio, memory = f"{theirs / ours:.1f}×", working_memory(kernel, ranks)
    row(name, shape, seconds(ours), f"{against}, {seconds(theirs)}", ratio, memory)


WEIGHTS = {
    "Top-100": kernels.TopK(100),
    "Multiplicative": kernels.Multiplicative("log"),
    "Average": kernels.Average(),
    "Additive": kernels.Additive("log"),
}


def gram(_):
    header("Kernel", "Rows × items", "permlearn", "Against", "Ratio", "Working memory")
    kendall = kernels.KendallKernel()
    for shape in [(5000, 10), (2000, 100), (500, 1000)]:
        ranks = random_ranks(*shape)
        np.testing.assert_allclose(kendall(ranks), by_blas(ranks), atol=1e-5)
        compare("Kendall", kendall, ranks, "BLAS", best_time(by_blas, ranks))
        compare("Kendall", kendall, ranks, "tuned BLAS", best_time(by_tuned_blas, ranks))


def scipy_loop(_):
    header("Kernel", "Rows × items", "permlearn", "SciPy", "Ratio", "Working memory")
    kendall = kernels.KendallKernel()
    long = random_ranks(100, 20_000)
    short = random_ranks(500, 1000)
    cases = [
        ("Kendall", kendall, long),
        ("Kendall, 1% tied", kendall, np.ceil(long * 0.995)),
        ("Kendall, 1% tied", kendall, np.ceil(short * 0.995)),
        *((name, kernels.WeightedKendallKernel(own), short) for name, own in WEIGHTS.items()),
    ]
    for name, kernel, ranks in cases:
        memory = working_memory(kernel, ranks)
        turns = [(time_alone(kernel, ranks), scipy_loop_time(ranks)) for _ in range(7)]
        ours, theirs = np.median(turns, axis=0)
        shape = f"{ranks.shape[0]:,} × {ranks.shape[1]:,}"
        row(name, shape, seconds(ours), seconds(theirs), f"{theirs / ours:,.0f}×", memory)


def growth(_):
    header("Kernel, 40 rows", "10,000 items", "100,000 items", "Growth")
    for name, weights in WEIGHTS.items():
        kernel = kernels.WeightedKendallKernel(weights)
        tables = (random_ranks(40, n_items) for n_items in (10_000, 100_000))
        small, large = (min(time_alone(kernel, ranks) for _ in range(3)) for ranks in tables)
        row(name, seconds(small), seconds(large), f"{large / small:.1f}×")


if __name__ == "__main__":
    common.run(__doc__, {"gram": gram, "scipy_loop": scipy_loop, "growth": growth})
