"""Known rankings, under meaningless headers and among decoys, are read exactly or asked about."""

import os

import numpy as np
import pandas as pd
import pytest
from file_samples import offers

from permlearn import to_orders
from permlearn.exceptions import InputError

NAMES = np.array(["fig", "kiwi", "lime", "pear", "plum", "sloe", "yuzu"])
N_SEEDS = int(os.environ.get("PERMLEARN_DECOY_SEEDS", 12))


def nonsense(rng):
    return "".join(rng.choice(list("bdgkmvz"), 9))


def decoys(rng, n_rows):
    """A few columns of the kinds that stand beside rankings."""
    kinds = [
        rng.normal(size=n_rows).round(3),
        rng.integers(18, 80, n_rows),
        rng.integers(0, 2, n_rows),
        rng.integers(1, 4, n_rows),
        rng.choice(["north", "south", "east"], n_rows),
        rng.choice(["$20,000 - $39,999", "$40,000 - $59,999"], n_rows),
        [f"u{number}" for number in rng.permutation(n_rows)],
    ]
    return [kinds[at] for at in rng.choice(len(kinds), rng.integers(4), replace=False)]


def lay_out(rng, layout, ranks, items):
    """The columns of the rankings, as pairs of a header and cells; and the rankings they hold."""
    n_rows, n_items = ranks.shape
    orders = items[ranks.argsort(axis=1)]
    scores = (rng.normal(50, 9, (n_rows, 1)) - 3 * ranks + rng.random(ranks.shape)).round(2)
    if layout in ("ranks", "scores"):
        return list(zip(items, (ranks if layout == "ranks" else scores).T, strict=True)), orders
    if layout.startswith("transposed"):
        columns = [items, *(ranks if layout.endswith("ranks") else scores)]
    elif layout == "orders":
        columns = list(orders.T)
    elif layout == "text":
        columns = [[" > ".join(order) for order in orders]]
    elif layout == "pairs":
        orders = orders[:, :2]
        columns = [*rng.permuted(orders, axis=1).T, orders[:, 0]]
    elif layout == "best_worst":
        orders = orders[:, :3]
        columns = [*rng.permuted(orders, axis=1).T, orders[:, 0], orders[:, 2]]
    else:
        values = {"long ranks": ranks, "long scores": scores, "long choices": 1 * (ranks == 1)}
        ids = np.repeat([f"k{row}" for row in range(n_rows)], n_items)
        columns = [ids, np.tile(items, n_rows), values[layout].ravel()]
        columns = [columns[at] for at in rng.permutation(3)]
        if layout == "long choices":
            orders = [[order[0], set(order[1:])] for order in orders]
    return [(nonsense(rng), cells) for cells in columns], orders


def write(rng, layout):
    n_rows, n_items = rng.integers(8, 40), rng.integers(4, 8)
    ranks = np.array([rng.permutation(n_items) + 1 for _ in range(n_rows)])
    columns, orders = lay_out(rng, layout, ranks, NAMES[:n_items])
    n_lines = len(columns[0][1])
    for cells in decoys(rng, n_lines):
        # Nothing could tell a further column of numbers from one more item or task.
        is_number = not isinstance(cells[0], str)
        if not (is_number and (layout == "scores" or layout.startswith("transposed"))):
            is_first = rng.integers(2) and not layout.startswith("transposed")
            columns.insert(0 if is_first else len(columns), (nonsense(rng) + "x", cells))
    return pd.DataFrame(dict(columns)).to_csv(index=False), [list(order) for order in orders]


@pytest.mark.parametrize(
    "layout",
    [
        "ranks",
        "scores",
        "orders",
        "text",
        "pairs",
        "best_worst",
        "long ranks",
        "long scores",
        "long choices",
        "transposed ranks",
        "transposed scores",
    ],
)
def test_read_exactly_or_asked_about(read, layout):
    def attempt(text, options):
        try:
            return to_orders(read(text, **options).sparse)
        except InputError:
            return None

    for seed in range(N_SEEDS):
        text, orders = write(np.random.default_rng([seed, len(layout)]), layout)
        try:
            answers = [to_orders(read(text).sparse)]
        except InputError as question:
            answers = (attempt(text, options) for options in offers(question))
        assert orders in answers, f"seed {seed}:\n{text[:400]}"
