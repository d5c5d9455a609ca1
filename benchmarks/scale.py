"""Time and peak memory at a usual size and at ten times that, each in a process of its own."""

import multiprocessing
import resource
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import common
import numpy as np
import pandas as pd
from common import header, random_ranks, row, seconds, timed

from permlearn import LabelRanker, consensus, from_scores, kernels, rank_inputs, read_rankings
from permlearn.exceptions import NotOptimalWarning
from permlearn.models import PlackettLuce
from permlearn.stats import two_sample_test


def votes(n_rows, n_items, seed=0):
    worths = np.linspace(1, -1, n_items)
    return from_scores(np.random.default_rng(seed).gumbel(worths, size=(n_rows, n_items)))


def features_and_ranks(n_rows, n_items):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    utilities = np.tanh(X @ rng.normal(size=(10, 20)) / 2) @ rng.normal(size=(20, n_items))
    return X, from_scores(rng.gumbel(utilities, 0.5))


# Each job prepares its data and returns the call to time.
def ranker_fit(n_rows, n_items):
    return partial(LabelRanker(random_state=0).fit, *features_and_ranks(n_rows, n_items))


def ranker_predict(n_rows, n_items):
    X, ranks = features_and_ranks(n_rows + 2000, n_items)
    return partial(LabelRanker(random_state=0).fit(X[:2000], ranks[:2000]).predict, X[2000:])


def kemeny(n_rows, n_items):
    return partial(consensus, votes(n_rows, n_items))


def plackett_luce(n_rows, n_items):
    return partial(PlackettLuce().fit, votes(n_rows, n_items))


def gram(n_rows, n_items):
    return partial(kernels.KendallKernel(), random_ranks(n_rows, n_items))


def two_samples(n_rows, n_items):
    return partial(two_sample_test, votes(n_rows // 2, n_items), votes(n_rows // 2, n_items, 1))


def classify(model, n_rows, n_items):
    ranks = random_ranks(n_rows, n_items)
    return partial(model.fit, ranks, ranks[:, :3].min(axis=1) < n_items / 4)


JOBS = {
    "`LabelRanker.fit`": (ranker_fit, (20_000, 5), (200_000, 5)),
    "`LabelRanker.fit`, more items": (ranker_fit, (2000, 10), (2000, 100)),
    "`LabelRanker.predict`": (ranker_predict, (20_000, 10), (200_000, 10)),
    "`LabelRanker.predict`, more items": (ranker_predict, (2000, 10), (2000, 100)),
    "`consensus`": (kemeny, (200_000, 10), (2_000_000, 10)),
    "`PlackettLuce`": (plackett_luce, (200_000, 10), (2_000_000, 10)),
    "`KendallKernel`": (gram, (1000, 1000), (10_000, 1000)),
    "`two_sample_test`": (two_samples, (1200, 10), (12_000, 10)),
    "`RankingClassifier`, Kendall features": (
        partial(classify, rank_inputs.RankingClassifier(kernels.KendallKernel())),
        (100_000, 20),
        (1_000_000, 20),
    ),
    "`RankingClassifier`, Mallows by Nyström": (
        partial(classify, rank_inputs.RankingClassifier(kernels.MallowsKernel())),
        (100_000, 20),
        (1_000_000, 20),
    ),
    "`WeightedKendallClassifier`": (
        partial(classify, rank_inputs.WeightedKendallClassifier()),
        (1000, 50),
        (10_000, 50),
    ),
    "`SuquanClassifier`": (
        partial(classify, rank_inputs.SuquanClassifier()),
        (1000, 2000),
        (1000, 20_000),
    ),
}


def peak_memory():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


def measure(job, shape):
    job(300, min(shape[1], 12))()  # Loads the compiled loops.
    call = job(*shape)
    time = timed(call)[0]
    if time < 2:
        time = min(time, *(timed(call)[0] for _ in range(3)))
    return time, peak_memory()


def alone(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def growth(_):
    header("Job", "Rows × items", "Time, peak memory", "Ten times", "Time, peak memory", "Growth")
    for name, (job, *shapes) in JOBS.items():
        results = [alone(measure, job, shape) for shape in shapes]
        cells = [
            cell
            for shape, (time, memory) in zip(shapes, results, strict=True)
            for cell in (f"{shape[0]:,} × {shape[1]:,}", f"{seconds(time)}, {memory}")
        ]
        row(name, *cells, f"{results[1][0] / results[0][0]:.1f}×")


def memory_on(path):
    data = read_rankings(path, unranked="unknown")
    warnings.simplefilter("ignore", NotOptimalWarning)
    if data.features.shape[1]:
        LabelRanker(random_state=0).fit(data.features, data.ranks)
    else:
        consensus(data.ranks, sample_weight=data.weights)
    return peak_memory()


def real_memory(folder):
    header("Default fit or consensus on", "Peak memory")
    for name in ("label_ranking/fried.csv", "preflib/web_00011-00000004.soi"):
        row(Path(name).name, alone(memory_on, folder / name))


def cluster(_):
    from distributed import Client, LocalCluster

    from permlearn import distributed

    header("Data in memory", "Workers' memory", "Consensus", "Plackett-Luce", "Order recovered")
    n_parts, n_rows, n_items, limit = 160, 250_000, 10, int(0.7 * 2**30)
    names = [f"item{number}" for number in range(n_items)]
    with tempfile.TemporaryDirectory() as folder:
        for part in range(n_parts):
            pd.DataFrame(votes(n_rows, n_items, part), columns=names).to_parquet(
                f"{folder}/{part}.parquet"
            )
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": limit}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers, Client(workers):
            first, result = timed(distributed.consensus, folder)
            second, model = timed(distributed.plackett_luce, folder)
    recovered = result.order == names and (np.diff(model.log_worth_) < 0).all()
    size = f"{n_parts * n_rows:,} × {n_items}, {8 * n_parts * n_rows * n_items / 2**30:.1f} GB"
    row(
        size,
        f"2 × {limit / 2**30:.1f} GB",
        seconds(first),
        seconds(second),
        "yes" if recovered else "no",
    )


if __name__ == "__main__":
    common.run(__doc__, {"growth": growth, "real_memory": real_memory, "cluster": cluster})
