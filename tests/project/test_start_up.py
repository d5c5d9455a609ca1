"""What a command pays before it answers: its imports, and the compilation of its loops."""

import copy
import importlib
import os
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_equal

import permlearn
from permlearn import SparseRankings, consensus
from permlearn._runtime.compile import Loop
from permlearn.embeddings import KemenyEmbedding
from permlearn.metrics import kendall_tau
from permlearn.ordering import solve_orderings

MAIN = "import sys, permlearn.cli\ntry: permlearn.cli.main()\nfinally: print(sorted(sys.modules))"


def command(folder, *arguments):
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    call = [sys.executable, "-c", MAIN, *arguments]
    return subprocess.run(call, capture_output=True, text=True, check=True, env=env, cwd=folder)


def test_a_small_election_needs_no_compiler_even_with_a_cycle(tmp_path):
    (tmp_path / "votes.csv").write_text("ranking,count\na>b>c>d,4\nb>c>d>a,3\nc>a>b,2\n")
    done = command(tmp_path, "consensus", "votes.csv", "--unranked", "unknown")
    assert "Cost: 13 " in done.stdout and "Proved optimal" in done.stdout
    for module in ("numba", "sklearn", "scipy.stats", "scipy.optimize", "xlsxwriter", "highspy"):
        assert repr(module) not in done.stdout
    assert "Compiling" not in done.stderr and "'pandas'" in done.stdout


def test_a_command_says_once_that_it_compiles_and_skips_the_search_if_it_can(tmp_path, rng):
    ranks = (np.arange(10) + rng.normal(0, 2, (4000, 10))).argsort().argsort() + 1
    np.savetxt(tmp_path / "votes.csv", ranks, "%d", ",", header=",".join("abcdefghij"), comments="")
    notices = [command(tmp_path, "consensus", "votes.csv").stderr for _ in range(2)]
    assert [text.count("Compiling") for text in notices] == [1, 0]
    cached = " ".join(path.name for path in (tmp_path / "cache").rglob("*.nbi"))
    assert "_count_wins" in cached and "_branch" not in cached


def interpretable_loops():
    for found in pkgutil.walk_packages(permlearn.__path__, "permlearn."):
        if found.name.split(".")[1] not in ("plot", "report", "distributed"):
            for value in vars(importlib.import_module(found.name)).values():
                if isinstance(value, Loop) and value._count_steps:
                    yield value


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
def test_interpreted_loops_give_the_very_same_results(rng, monkeypatch):
    compared = set()

    def both(loop, *args):
        if not loop._count_steps or loop._count_steps(*args) > 60_000:
            return loop.compiled(*args)
        twins = copy.deepcopy(args)
        slow, fast = loop.interpret(*twins), loop.compiled(*args)
        assert_equal((slow, twins), (fast, args), loop.__name__)
        compared.add(loop)
        return fast

    monkeypatch.setattr(Loop, "__call__", both)
    for n_items in (1, 2, 3, 5, 8, 40, 70, 700):
        n_rows = max(1, 200 // n_items)
        for values in (
            rng.random((n_rows, n_items)),
            rng.integers(n_items, size=(n_rows, n_items)),
        ):
            gaps = (rng.random(values.shape) < 0.1) & (np.arange(n_items) > 1)
            ranks = np.where(gaps, np.nan, values)
            method = "kemeny" if n_items < 10 else "borda"
            consensus(permlearn.from_scores(ranks), method, rng.random(n_rows))
            kendall_tau(ranks, values[::-1, ::-1])
            KemenyEmbedding().transform(ranks)
            permlearn.rankings.group_rows(
                np.tile(rng.integers(-9, 9, (9, n_items)), (2, 1)).astype(np.int32)
            )
    for n_items in (3, 4, 5, 6, 7, 8):
        for scale in (1, 1e-200, 10.0 ** rng.integers(-6, 6, n_items * (n_items - 1) // 2)):
            margins = rng.normal(size=(3, n_items * (n_items - 1) // 2)) * scale
            KemenyEmbedding().inverse_transform(margins)
            solve_orderings(np.sign(margins))
    first = rng.integers(30, size=300)
    consensus(
        SparseRankings.from_pairs(first // 10 * 10, first // 10 * 10 + rng.integers(1, 10, 300))
    )
    assert compared == set(interpretable_loops())
