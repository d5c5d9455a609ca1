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
from permlearn.exceptions import InputError
from permlearn.rankings import Observations, Rankings, merge_rows, to_effective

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


def gather_panel(observed: Observations, labels: Array | None, rng: np.random.Generator) -> Panel:
    """Each row is a judge, unless ``labels`` says which rows belong to one."""
    table = observed.table
    weights = observed.weights
    if not (table.n_levels > 1).any():
        raise InputError(
            f"No row with weight puts one item ahead of another (n_features={table.n_items}).",
            "Pass some that do.",
        )
    if labels is not None:
        judges, names = pd.factorize(labels, sort=True)
        counts = np.bincount(judges, weights) / np.bincount(judges)
        ahead = _list_pairs(table, judges, counts)
        if not (ahead & ahead.transpose(0, 2, 1)).any():
            _refuse_circles(ahead, names.tolist(), table.item_names)
            if (differs := ~np.isclose(counts[judges], weights)).any():
                raise InputError(
                    f"The rows of judge {labels[differs.argmax()]!r} differ in sample_weight.",
                    "They are parts of one ranking, so give them all the same weight.",
                )
            counts = to_effective(counts) if observed.weight_kind == "survey" else counts
            return Panel(table[:0], weights[:0], ahead, _spell_out(counts, rng))
        weights = observed.as_if_independent()  # The rows are repeated answers.
    is_hidden = table.tied | table.gapped
    full = merge_rows(table[~is_hidden], weights[~is_hidden])
    says_something = is_hidden & (table.n_levels > 1)
    hidden, counts = merge_rows(table[says_something], weights[says_something])
    return Panel(
        *full, _list_pairs(hidden, np.arange(len(hidden)), counts), _spell_out(counts, rng)
    )


def _list_pairs(table: Rankings, judges: Array, counts: Array) -> Array:
    """For each judge, whether some row of theirs puts the one item ahead of the other."""
    n_places = counts.sum() * table.n_items
    if n_places > MAX_HIDDEN_PLACES:
        raise InputError(
            f"{counts.sum():,.0f} incomplete rankings of {table.n_items} items have "
            f"{n_places:,.0f} places to fill in, and the limit is {MAX_HIDDEN_PLACES:,}.",
            "Fit a sample of the judges, or use Mallows: with so many, a point estimate serves.",
        )
    shape = len(counts), table.n_items, table.n_items
    check_array_size(shape, "A table of the judges' pairs", "Use fewer judges or items.", 1)
    ahead = np.zeros(shape, bool)
    _mark_pairs(table.levels, judges, ahead)
    return ahead


def _spell_out(counts: Array, rng: np.random.Generator) -> Array:
    """A hidden ranking is sampled once for each of its judges, so fractions are rounded by lot."""
    ends = np.floor(counts.cumsum() + (rng.random() if (counts % 1).any() else 0))
    return np.repeat(np.arange(len(counts)), np.diff(ends, prepend=0).astype(np.int64))


def _refuse_circles(ahead: Array, judges: list[Any], items: Array) -> None:
    orders = _sort_topologically(ahead, np.arange(len(ahead)), np.zeros(ahead.shape[:2]))
    if len(stuck := np.flatnonzero(orders[:, -1] < 0)):
        component = connected_components(ahead[stuck[0]], connection="strong")[1]
        circle = items[component == np.bincount(component).argmax()].tolist()
        raise InputError(
            f"No ranking agrees with all the rows of judge {judges[stuck[0]]!r}, whose preferences "
            f"among {listing(circle)} run in a circle ({len(stuck):,} of {len(ahead):,} judges "
            "have one).",
            "Remove a row of each circle, or give "
            + option("groups", False)
            + " to take every row as a judge of its own.",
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
            orders[row, place] = best
            n_ahead[best] = -1
            for b in range(n_items):
                n_ahead[b] -= ahead[pattern, best, b]
    return orders
