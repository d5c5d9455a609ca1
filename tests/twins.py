"""Slow, obvious versions of the definitions, and random rankings to try them on."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd

KINDS = ["full", "ties", "gaps", "both"]


def random_ranks(rng, n_rows, n_items, kind="full"):
    ranks = rng.random((n_rows, n_items)).argsort(axis=1) + 1.0
    if kind in ("ties", "both"):
        ranks = np.ceil(ranks * rng.random((n_rows, 1)) + rng.integers(0, 2, ranks.shape))
    if kind in ("gaps", "both"):
        ranks[rng.random(ranks.shape) < 0.3] = np.nan
    return ranks


def all_ranks(n_items):
    return np.array(list(permutations(range(1, n_items + 1))))


def weak_orders(n_items):
    """Every ranking with or without ties, as dense ranks."""
    rows = product(range(1, n_items + 1), repeat=n_items)
    return np.array([row for row in rows if len(set(row)) == max(row)])


def completions(row):
    """Every full ranking that agrees with a row."""
    full = all_ranks(len(row))
    for i, j in permutations(range(len(row)), 2):
        if row[i] < row[j]:
            full = full[full[:, i] < full[:, j]]
    return full


def signs(row):
    """+1 for each pair i < j with i ahead, -1 with j ahead, 0 if tied and NaN if unobserved."""
    i, j = np.triu_indices(len(row), 1)
    row = np.asarray(row, dtype=float)
    return np.sign(row[j] - row[i])


def expected(feature, row):
    return np.mean([feature(full) for full in completions(row)], axis=0)


def ordering_value(matrix, ranks):
    ranks = np.asarray(ranks)
    return np.asarray(matrix)[ranks[:, None] < ranks[None, :]].sum()


def best_ordering_value(matrix):
    """Dynamic programming over subsets, with no pruning."""
    best = {frozenset(): 0.0}
    for size in range(1, len(matrix) + 1):
        for items in map(frozenset, combinations(range(len(matrix)), size)):
            best[items] = max(
                best[items - {last}] + sum(matrix[i][last] for i in items - {last})
                for last in items
            )
    return best[frozenset(range(len(matrix)))]


def ranking_task(rng, n_rows=300, n_items=4, noise=0.1):
    """Features, and the ranks of utilities that are linear in them."""
    X = rng.normal(size=(n_rows, 3))
    utilities = X @ rng.normal(size=(3, n_items)) + rng.normal(0, noise, (n_rows, n_items))
    return X, (-utilities).argsort(axis=1).argsort(axis=1) + 1


def profiles(rng, n_rows, n_genes, shift=1.0, share=0.5):
    """Expression values, of which every fourth of the first 24 rises or falls in class 1."""
    y = (rng.random(n_rows) < share).astype(int)
    values = rng.normal(size=(n_rows, n_genes)) + rng.normal(size=n_genes)
    markers = np.arange(0, min(n_genes, 24), 4)
    values[:, markers] += np.outer(y - 0.5, 2 * shift * (-1) ** np.arange(len(markers)))
    return pd.DataFrame(values).add_prefix("g"), y


def top_matters(rng, n_rows, n_items, depth=12):
    """Scores whose class shows only in the order of the few items that are always highest."""
    y = rng.integers(2, size=n_rows)
    values = rng.normal(size=(n_rows, n_items))
    values[:, :depth] += 6 + np.outer(y - 0.5, (-1) ** np.arange(depth))
    return values, y
