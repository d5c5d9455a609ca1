"""Timing and tables for the benchmark scripts."""

import argparse
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

RESULTS = Path(__file__).parents[1] / "docs" / "results"
_printed = []


def run(description, parts):
    """Run the chosen parts of a script, and write their tables into its page of results.

    Each part is a function of the data folder. The page has the script's name, and a part's tables
    stand between ``<!-- part -->`` and ``<!-- /part -->``. A part that prints no table leaves them
    as they were.
    """
    chosen = arguments(description, parts)
    page = RESULTS / f"{Path(sys.argv[0]).stem.replace('_', '-')}.md"
    for name in chosen.only:
        block = re.compile(f"<!-- {name} -->.*?<!-- /{name} -->", re.DOTALL)
        if not block.search(page.read_text(encoding="utf-8")):
            raise SystemExit(f"{page} has no place for the tables of {name!r}.")
        _printed.clear()
        parts[name](chosen.data)
        if not _printed:
            continue
        before, after = block.split(page.read_text(encoding="utf-8"), maxsplit=1)
        tables = "\n".join([f"<!-- {name} -->", *_printed, "", f"<!-- /{name} -->"])
        page.write_text(before + tables + after, encoding="utf-8")


def arguments(description, parts):
    """The data folder, and which parts of a script to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data",
        type=Path,
        nargs="?",
        default=os.environ.get("PERMLEARN_DATA", "."),
        help="the folder of public data sets, which simulations do not need",
    )
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    return parser.parse_args()


def timed(function, *args, **options):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def processor_time(function, *args, **options):
    """Like `timed`, but over all threads, so that the number of cores is immaterial."""
    start = time.process_time()
    result = function(*args, **options)
    return time.process_time() - start, result


def least_time(function, *args, repeats=3):
    """The least processor time of several calls."""
    return min(processor_time(function, *args)[0] for _ in range(repeats))


def best_time(function, *args, repeats=5):
    """The fastest of several calls, so that compilation and noise are left out."""
    return min(timed(function, *args)[0] for _ in range(repeats))


def random_ranks(n_rows, n_items, seed=0):
    positions = np.tile(np.arange(1, n_items + 1), (n_rows, 1))
    return np.random.default_rng(seed).permuted(positions, axis=1)


def header(*cells):
    _print("")
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    _print("|" + "|".join(map(str, cells)) + "|")


def _print(line):
    _printed.append(line)
    print(line, flush=True)


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 1 else f"{value:.1f} s"
