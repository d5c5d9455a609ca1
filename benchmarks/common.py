"""Timing and tables for the benchmark scripts."""

import argparse
import time
from pathlib import Path

import numpy as np


def arguments(description, parts=()):
    """The data folder, and which parts of a script to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    if parts:
        parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    return parser.parse_args()


def timed(function, *args, **options):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def best_time(function, *args, repeats=5):
    """The fastest of several calls, so that compilation and noise are left out."""
    return min(timed(function, *args)[0] for _ in range(repeats))


def random_ranks(n_rows, n_items, seed=0):
    positions = np.tile(np.arange(1, n_items + 1), (n_rows, 1))
    return np.random.default_rng(seed).permuted(positions, axis=1)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 1 else f"{value:.1f} s"
