"""Limits, threads, forks, read-only inputs and folders, and Ctrl-C."""

import gzip
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info
from twins import random_ranks, ranking_task

from permlearn import LabelRanker, consensus, load_model, read_rankings
from permlearn._runtime.threads import count_threads, map_threads
from permlearn.embeddings import KemenyEmbedding
from permlearn.kernels import KendallKernel
from permlearn.models import PlackettLuce
from permlearn.rank_inputs import RankingRegressor

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and RLIMIT_AS")
PRELUDE = """
import numpy as np
from permlearn import *
from permlearn import kernels, models, ordering, rank_inputs, stats
rng = np.random.default_rng(0)
def ranks(*shape):
    return rng.random(shape).argsort(axis=1) + 1
def short_lists(unranked):
    orders = (rng.integers(2000, size=(50_000, 1)) + np.arange(3)) % 2000
    return SparseRankings.from_orders(orders.tolist(), unranked=unranked)
"""


def python(code, **options):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def everything():
    rng = np.random.default_rng(0)
    (X, ranks), margins = ranking_task(rng, 60), rng.normal(size=(40, 45))
    long = random_ranks(rng, 600, 30, "ties")
    for array in (X, ranks, margins, long):
        array.setflags(write=False)
    return [
        KendallKernel()(long),
        KemenyEmbedding().inverse_transform(margins),
        consensus(long).ranks,
        PlackettLuce().fit(ranks).log_worth_,
        RankingRegressor().fit(ranks, X[:, 0]).predict(ranks),
        LabelRanker(effort="low", random_state=0).fit(X, ranks).predict_pairwise(X),
    ]


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert_array_equal(a, b)


def test_read_only_arrays_from_several_threads():
    expected, blas = everything(), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(everything) for _ in range(3)]:
            assert_same(future.result(), expected)
    assert threadpool_info() == blas


@linux
def test_a_forked_child():
    expected = everything()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(everything).get(120), expected)


def test_workers_start_no_threads_and_errors_come_through():
    assert joblib.Parallel(2, prefer="threads")(
        joblib.delayed(count_threads)(None) for _ in "ab"
    ) == [1, 1]
    assert map_threads(count_threads, [None, None, 3], 2) == [1, 1, 3]
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda number: 1 / number, [1, 1, 0, 1], 2)


def test_nowhere_to_cache_compiled_code():
    # Numba tests a folder by making a temporary file in it. Permissions would not stop root.
    code = """
import tempfile
def refuse(*args, **options):
    raise PermissionError("read-only")
tempfile.TemporaryFile = refuse
from permlearn.rankings import _levels, from_scores
print(type(_levels.fill_spans.compiled._cache).__name__, from_scores([[1, 3, 2]]).tolist())
"""
    assert python(code) == "NullCache [[3, 1, 2]]\n"


@linux
def test_limits_refuse_before_allocating(tmp_path):
    (tmp_path / "a.soc").write_text("# NUMBER ALTERNATIVES: 1000000000\n1: 1,2\n")
    (tmp_path / "b.soc").write_text("1000000000\n1,a\n1,1,1\n1,1\n")
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(bytes(2**24)) * 100)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "d.xlsx")
    calls = {
        "kernels.KendallKernel()(ranks(2_000_000, 3))": "2,000,000 × 2,000,000.*Nystroem",
        "kernels.KendallKernel()(ranks(19_500, 3))": "19,500 × 19,500",
        "consensus(ranks(3, 200_000))": "got 200,000.*borda",
        "models.PlackettLuce().fit(ranks(3, 200_000))": "got 200,000",
        "LabelRanker().fit([[0], [1]], ranks(2, 200_000))": "got 200,000",
        "rank_inputs.WeightedKendallRegressor(method='alternating')"
        ".fit(ranks(900, 3000), rng.random(900))": "900 × 9,000,000",
        "models.Mallows().fit(short_lists('unknown'))": "50,000 × 2,000",
        "models.Mallows().fit(short_lists('last'))": "50,000 × 2,000",
        "models.PlackettLuceTree().fit(ranks(50_000, 2), short_lists('last'))": "2,000",
        "stats.two_sample_test(short_lists('last'), short_lists('last'))": "50,000 × 2,000",
        "read_rankings('a.soc')": "got 1,000,000,000",
        "read_rankings('b.soc')": "got 1,000,000,000",
        "read_rankings('c.csv.gz')": "unpacks to more than",
        "read_rankings('d.xlsx')": "1,048,576 × 16,384",
    }
    checks = "".join(
        f"with pytest.raises(ValueError, match={message!r}):\n    {call}\n"
        for call, message in calls.items()
    )
    cap = "import pytest, resource\nresource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)\n"
    few_threads = {"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "2", "PERMLEARN_MAX_GIB": ""}
    assert (
        python(
            PRELUDE + cap + checks + "print('refused')", cwd=tmp_path, env=os.environ | few_threads
        )
        == "refused\n"
    )


@pytest.mark.parametrize("read", [read_rankings, load_model])
def test_unpacked_sizes_are_limited(tmp_path, monkeypatch, read):
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", bytes(2**25))
    monkeypatch.setenv("PERMLEARN_MAX_GIB", "0.05")
    with pytest.raises(ValueError, match="unpacks to 0.03 GiB; the limit is 0.01 GiB"):
        read(tmp_path / "bomb.xlsx")


@linux
def test_ctrl_c():
    """Each job would take minutes, or for ever, if the interrupt did not stop it."""
    code = """
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
jobs = [
    lambda big: kernels.HigherOrderKendallKernel(9)(long[: 900 if big else 3]),
    lambda big: LabelRanker(effort="high").fit(X[: None if big else 9], y[: None if big else 9]),
    lambda big: ordering.solve_ordering(matrix, None if big else 0.3),
]
long, X, y, matrix = ranks(900, 3000), rng.random((60_000, 9)), ranks(60_000, 6), ranks(70, 70)
for job in jobs:
    job(False)
    try:
        print("running", flush=True)
        job(True)
    except KeyboardInterrupt:
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()
        print("stopped", flush=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            for _ in range(3):
                assert child.stdout.readline() == "running\n"
                time.sleep(2)
                child.send_signal(signal.SIGINT)
                with ThreadPoolExecutor(1) as pool:
                    answer = pool.submit(child.stdout.readline)
                    try:
                        assert answer.result(45) == "stopped\n"
                    except TimeoutError:
                        child.kill()
                        raise
            assert child.wait(45) == 0
        finally:
            child.kill()
