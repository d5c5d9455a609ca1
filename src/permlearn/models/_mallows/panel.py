"""The judges of a Bayesian Mallows model: the pairs that each ordered, and their completions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.rankings import Rankings, merge_rows

#: The most places, judges times items, that are filled in at every sweep of a chain.
MAX_HIDDEN_PLACES = 2_000_000


class Panel(NamedTuple):
    """Full rankings with their weights, and the judges whose full rankings are hidden."""

    full: Rankings
    weights: Array
    ahead: Array  #: bool (patterns, n, n): whether the pattern puts the one item ahead of the other
    patterns: Array  #: for each judge with a hidden ranking, the pattern that it must follow

    def complete(self, rng: np.random.Generator) -> Array:
        """A random order for each hidden ranking that follows its pattern."""
        priorities = rng.random((len(self.patterns), self.full.n_items))
        return _sort_topologically(self.ahead, self.patterns, priorities)


def gather_panel(table: Rankings, weights: Array, groups: Any) -> Panel:
    """Each row is a judge, unless ``groups`` says which rows belong to one."""
    is_hidden = table.tied | table.gapped | (groups is not None)
    if (fractional := is_hidden & (weights % 1 > 0)).any():
        row = int(np.argmax(fractional))
        raise ValueError(
            f"sample_weight is {weights[row]:g} in row {row}. A row with ties, gaps or a group is "
            "completed once for each of its judges, so its weight must be a whole number."
        )
    full = merge_rows(table[~is_hidden], weights[~is_hidden])
    used = is_hidden & (table.n_levels > 1) & (weights > 0)  # The rest say nothing.
    if not used.any() and not len(full[0]):
        raise ValueError("No row with weight puts one item ahead of another. Pass some that do.")
    if groups is None:
        hidden, counts = merge_rows(table[used], weights[used])
        judges, names = np.arange(len(hidden)), None
    else:
        hidden, (judges, names, counts) = table[used], _name_judges(groups, weights, used)
    if (n_places := counts.sum() * table.n_items) > MAX_HIDDEN_PLACES:
        raise ValueError(
            f"{counts.sum():,.0f} incomplete rankings of {table.n_items} items have "
            f"{n_places:,.0f} places to fill in, and the limit is {MAX_HIDDEN_PLACES:,}. Fit a "
            "sample of the judges, or use Mallows: with so many, a point estimate serves."
        )
    shape = len(counts), table.n_items, table.n_items
    check_array_size(shape, "A table of the judges' pairs", "Use fewer judges or items.", 1)
    ahead = np.zeros(shape, bool)
    _mark_pairs(hidden.levels, judges, ahead)
    if names is not None:
        _refuse_cycles(ahead, names, table.item_names)
    return Panel(*full, ahead, np.repeat(np.arange(len(counts)), counts.astype(np.int64)))


def _name_judges(groups: Any, weights: Array, used: Array) -> tuple[Array, list[Any], Array]:
    """The number of each used row's judge, and the judges' names and weights."""
    codes, labels = pd.factorize(np.asarray(groups, object), sort=True)
    present, judges = np.unique(codes[used], return_inverse=True)
    names = labels[present].tolist()
    counts = np.zeros(len(names))
    counts[judges] = weights[used]
    if (differs := counts[judges] != weights[used]).any():
        raise ValueError(
            f"The rows of judge {names[judges[differs.argmax()]]!r} differ in sample_weight. With "
            + option("groups", text="groups")
            + ", a weight counts judges who answered alike, so give all of a judge's rows the same."
        )
    return judges, names, counts


def _refuse_cycles(ahead: Array, judges: list[Any], items: Array) -> None:
    orders = _sort_topologically(ahead, np.arange(len(ahead)), np.zeros(ahead.shape[:2]))
    if len(stuck := np.flatnonzero(orders[:, -1] < 0)):
        component = connected_components(ahead[stuck[0]], connection="strong")[1]
        circle = items[component == np.bincount(component).argmax()].tolist()
        raise ValueError(
            f"No ranking agrees with all the rows of judge {judges[stuck[0]]!r}, whose preferences "
            f"among {listing(circle)} run in a circle ({len(stuck):,} of {len(ahead):,} judges "
            "have one). Remove a row of each circle, or leave out "
            + option("groups", text="groups")
            + " to take every row as a judge of its own."
        )


@jit
def _mark_pairs(levels: Array, judges: Array, ahead: Array) -> None:
    for row in range(len(levels)):
        for a in range(levels.shape[1]):
            if levels[row, a]:
                for b in range(levels.shape[1]):
                    ahead[judges[row], a, b] |= levels[row, a] < levels[row, b]


@jit
def _sort_topologically(ahead: Array, patterns: Array, priorities: Array) -> Array:
    """Take the free item of the highest priority each time. A circle leaves -1 at the end."""
    n_items = ahead.shape[1]
    orders = np.full((len(patterns), n_items), -1, np.int32)
    for row, pattern in enumerate(patterns):
        n_ahead = np.zeros(n_items, np.int64)
        for a in range(n_items):
            for b in range(n_items):
                n_ahead[b] += ahead[pattern, a, b]
        for place in range(n_items):
            best = -1
            for a in range(n_items):
                if n_ahead[a] == 0 and (best < 0 or priorities[row, a] > priorities[row, best]):
                    best = a
            if best < 0:
                break
            orders[row, place], n_ahead[best] = best, -1
            for b in range(n_items):
                n_ahead[b] -= ahead[pattern, best, b]
    return orders
