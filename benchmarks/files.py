"""Start-up time, and reading a large CSV."""

import subprocess
import sys
import tempfile
from pathlib import Path

import common
import numpy as np
import pandas as pd
from common import best_time, header, random_ranks, row, seconds

from permlearn import SparseRankings, read_rankings, write_rankings

BARE = "import typer\ndef main(name: str): ...\ntyper.run(main)"
# Runs a command, and then prints the process's peak memory in KiB, as Linux reports it.
MEASURED = """
import atexit, re
from permlearn.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def help_time(*command):
    call = [sys.executable, *command, "--help"]
    return best_time(lambda: subprocess.run(call, check=True, capture_output=True), repeats=9)


def matches(n_rows=1_000_000, n_items=2000):
    rng = np.random.default_rng(0)
    names = np.array([f"model-{item}" for item in range(n_items)], dtype=object)
    first = rng.integers(n_items, size=n_rows)
    second = (first + rng.integers(1, n_items, size=n_rows)) % n_items
    return SparseRankings.from_pairs(names[first], names[second], rng.integers(3, size=n_rows) / 2)


def times(path):
    def compare(what):
        ours, theirs = best_time(read_rankings, path), best_time(pd.read_csv, path)
        row(what, seconds(ours), f"`read_csv`, {seconds(theirs)}", f"{ours / theirs:.2f}×")

    header("What", "permlearn", "Against", "Ratio")
    ours, theirs = help_time("-m", "permlearn"), help_time("-c", BARE)
    row("`--help`", seconds(ours), f"bare Typer, {seconds(theirs)}", f"{ours / theirs:.2f}×")
    ranks = pd.DataFrame(random_ranks(1_000_000, 10), columns=list("abcdefghij"))
    for layout in ("ranks", "text", "orders"):
        write_rankings(ranks, path, layout)
        pd.testing.assert_frame_equal(read_rankings(path).ranks, ranks)
        compare(f"1,000,000 × 10, {layout}")
    write_rankings(matches(), path)
    compare("1,000,000 pairs of 2,000 items")


def width(path):
    header("100 orders of", "Time")
    for n_items in (200, 2000):
        ranks = pd.DataFrame(random_ranks(100, n_items)).add_prefix("item")
        write_rankings(ranks, path, "orders")
        row(f"{n_items:,} items", seconds(best_time(read_rankings, path)))


def memory(path):
    header("On a CSV of 1,000,000 pairs of 2,000 items", "Peak memory")
    write_rankings(matches(), path)
    for command, *options in (["inspect"], ["consensus", "--method", "borda"]):
        call = [sys.executable, "-c", MEASURED, command, path, *options]
        peak = subprocess.run(call, check=True, capture_output=True).stdout.split()[-1]
        row(f"`{' '.join([command, *options])}`", f"{int(peak) / 2**20:.2f} GB")


def with_file(part):
    """Give a part a temporary file in place of the data folder."""

    def run(_):
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder, "million.csv"))

    return run


if __name__ == "__main__":
    common.run(__doc__, {part.__name__: with_file(part) for part in (times, width, memory)})
