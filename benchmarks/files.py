"""Start-up time, and reading a large CSV."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import best_time, header, random_ranks, row, seconds

from permlearn import read_rankings, write_rankings

BARE = "import typer\ndef main(name: str): ...\ntyper.run(main)"


def help_time(*command):
    call = [sys.executable, *command, "--help"]
    return best_time(lambda: subprocess.run(call, check=True, capture_output=True), repeats=9)


def main():
    header("What", "permlearn", "Against", "Ratio")
    ours, theirs = help_time("-m", "permlearn"), help_time("-c", BARE)
    row("`--help`", seconds(ours), f"bare Typer, {seconds(theirs)}", f"{ours / theirs:.2f}×")
    ranks = pd.DataFrame(random_ranks(1_000_000, 10), columns=list("abcdefghij"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "million.csv")
        for layout in ("ranks", "text", "orders"):
            write_rankings(ranks, path, layout)
            pd.testing.assert_frame_equal(read_rankings(path).ranks, ranks)
            ours, theirs = best_time(read_rankings, path), best_time(pd.read_csv, path)
            against = f"`read_csv`, {seconds(theirs)}"
            row(f"1,000,000 × 10, {layout}", seconds(ours), against, f"{ours / theirs:.2f}×")


if __name__ == "__main__":
    main()
