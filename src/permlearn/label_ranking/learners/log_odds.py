"""Logistic regression on held-out pairs, which turns scores into log-odds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from permlearn._runtime.arrays import Array
from permlearn.rankings import SparseTable

#: No prediction is scaled down further than this, so that it still gives an order.
LEAST_SLOPE = 0.01
_N_PAIRS = 40_000
# A list is as much evidence as one comparison for each two of its entries, up to this many.
_MOST_COMPARISONS = 10


class PairSample(NamedTuple):
    """A weighted sample of the pairs that some rows rank."""

    rows: Array
    first: Array
    second: Array
    signs: Array  #: 1 if the first is ahead, -1 if it is behind, and 0 for a tie
    weights: Array

    @classmethod
    def draw(cls, table: SparseTable, weights: Array, rng: np.random.Generator) -> "PairSample":
        """Half the items of a top-k list are drawn from its entries, which are few but decide."""
        rows = np.flatnonzero(table.lengths)
        rows = np.repeat(rows, np.clip(_N_PAIRS // max(len(rows), 1), 8, 1000))
        lengths = table.lengths[rows]
        entry_share = np.where(table.tied_last[rows], 0.5, 1)
        entries = table.indices[table.indptr[rows] + rng.integers(lengths, size=(2, len(rows)))]
        anyone = rng.integers(table.n_items, size=entries.shape)
        items = np.where(rng.random(entries.shape) < entry_share, entries, anyone)
        levels = table.to_levels()[rows, items]

        # Weigh each pair by the inverse of its chance of being drawn.
        is_listed = levels <= table.levels[table.indptr[rows + 1] - 1]
        chances = entry_share * is_listed / lengths + (1 - entry_share) / table.n_items
        shares = (items[0] != items[1]) / chances.prod(axis=0)

        # A row's evidence is in the pairs that have a listed item.
        evidence = weights[rows] * np.clip(lengths / 2, 1, _MOST_COMPARISONS)
        totals = np.bincount(rows, shares * is_listed.any(axis=0))[rows]
        pair_weights = evidence * shares / np.where(totals > 0, totals, np.inf)
        return cls(rows, items[0], items[1], np.sign(levels[1] - levels[0]), pair_weights)

    def leads(self, utilities: Array) -> Array:
        return utilities[self.rows, self.first] - utilities[self.rows, self.second]


def fit_slopes(pairs: PairSample, utilities: Iterable[Array], prior: Array) -> Array:
    """Non-negative factors under which the utilities' sum gives the log-odds of untied pairs."""
    leads = np.transpose([pairs.leads(part) for part in utilities]).astype(np.float64)
    weights = pairs.weights * np.abs(pairs.signs)
    return fit_logistic(leads, pairs.signs > 0, weights, prior, slope_bounds(len(prior)))


def slope_bounds(count: int) -> list[tuple[float, None]]:
    """No slope is negative, and the first keeps their sum from vanishing."""
    return [(LEAST_SLOPE, None)] + [(0.0, None)] * (count - 1)


def fit_logistic(
    terms: Array, outcomes: Array, weights: Array, prior: Array, bounds: list | None = None
) -> Array:
    """The coefficients of the terms in the log-odds, under a unit normal prior at ``prior``."""

    def objective(slopes: Array) -> tuple[float, Array]:
        log_odds = terms @ slopes
        shift = slopes - prior
        loss = weights @ (np.logaddexp(0, log_odds) - outcomes * log_odds) + shift @ shift / 2
        return loss, (weights * (expit(log_odds) - outcomes)) @ terms + shift

    return minimize(objective, prior, jac=True, bounds=bounds, method="L-BFGS-B").x
