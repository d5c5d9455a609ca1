"""From held-out utilities to their weights in a blend, and to the probabilities of pairs."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from permlearn._runtime.arrays import Array
from permlearn.label_ranking._utilities.lists import listwise_loss
from permlearn.rankings import SparseTable

_N_PAIRS = 100_000
# A list is as much evidence as one comparison for each two of its entries, up to this many.
_MOST_COMPARISONS = 10
# No blend is scaled down further than this, so that it still gives an order.
_LEAST_SLOPE = 0.01


class Pairs(NamedTuple):
    """A weighted sample of the pairs that some rows rank."""

    rows: Array
    first: Array
    second: Array
    signs: Array  #: 1 if the first is ahead, -1 if it is behind, and 0 for a tie
    weights: Array

    @classmethod
    def draw(cls, table: SparseTable, weights: Array, rng: np.random.Generator) -> "Pairs":
        """Half the items of a top-k list are drawn from its entries, which are few but decide."""
        rows = np.flatnonzero(table.lengths)
        rows = np.repeat(rows, np.clip(_N_PAIRS // max(len(rows), 1), 8, 1000))
        lengths, share = table.lengths[rows], np.where(table.tied_last[rows], 0.5, 1)
        listed = table.indices[table.indptr[rows] + rng.integers(lengths, size=(2, len(rows)))]
        anyone = rng.integers(table.n_items, size=listed.shape)
        items = np.where(rng.random(listed.shape) < share, listed, anyone)
        levels = table.to_levels()[rows, items]
        is_listed = levels <= table.levels[table.indptr[rows + 1] - 1]
        chances = (share * is_listed / lengths + (1 - share) / table.n_items).prod(axis=0)
        shares = (items[0] != items[1]) / chances
        evidence = weights[rows] * np.clip(lengths / 2, 1, _MOST_COMPARISONS)
        signs = np.sign(levels[1] - levels[0])
        # The evidence is in the pairs that have a listed item.
        totals = np.bincount(rows, shares * is_listed.any(axis=0))[rows]
        return cls(
            rows,
            items[0],
            items[1],
            signs,
            evidence * shares / np.where(totals > 0, totals, np.inf),
        )

    def leads(self, utilities: Array) -> Array:
        return utilities[self.rows, self.first] - utilities[self.rows, self.second]


def fit_slopes(pairs: Pairs, utilities: list[Array], prior: Array) -> Array:
    """Non-negative factors under which the utilities' sum gives the log-odds of untied pairs."""
    leads = np.transpose([pairs.leads(part) for part in utilities]).astype(np.float64)
    bounds = _at_least_zero(len(prior))
    return _logistic(leads, pairs.signs > 0, pairs.weights * np.abs(pairs.signs), prior, bounds)


def weigh_by_likelihood(table: SparseTable, weights: Array, utilities: list[Array]) -> Array:
    """Non-negative factors under which the utilities' sum makes the rows most likely."""
    parts, prior = np.array(utilities, np.float32), np.full(len(utilities), 1 / len(utilities))

    def objective(slopes: Array) -> tuple[float, Array]:
        blended, shift = np.tensordot(slopes.astype(np.float32), parts, 1), slopes - prior
        loss, gradient = listwise_loss(blended, table, weights)
        return loss + shift @ shift / 2, np.tensordot(parts, gradient) + shift

    bounds, options = _at_least_zero(len(prior)), {"ftol": 1e-6, "maxiter": 20}
    return minimize(objective, prior, jac=True, bounds=bounds, options=options).x


def fit_ties(pairs: Pairs, utilities: Array) -> Array:
    """The coefficients for `pair_chances`."""
    logs = log_softmax(utilities, axis=1)
    terms = _tie_terms(logs[pairs.rows, pairs.first], logs[pairs.rows, pairs.second], logs.shape[1])
    return _logistic(
        np.stack(terms, axis=1), pairs.signs == 0, pairs.weights, np.zeros(len(terms)), None
    )


def pair_chances(utilities: Array, tie_slopes: Array | None) -> tuple[Array, Array]:
    """For the pairs i < j, ``P(i ahead) - P(j ahead)`` and ``P(tie)``."""
    logs, (i, j) = log_softmax(utilities, axis=1), np.triu_indices(utilities.shape[1], 1)
    margins = np.tanh((logs[:, i] - logs[:, j]) / 2)
    if tie_slopes is None:
        return margins, np.zeros_like(margins)
    ties = expit(np.tensordot(tie_slopes, _tie_terms(logs[:, i], logs[:, j], logs.shape[1]), 1))
    return margins * (1 - ties), ties


def _tie_terms(first: Array, second: Array, n_items: int) -> list[Array]:
    """Items tie if they are close, as in Davidson's model, or if a list leaves both out."""
    total = np.logaddexp(first, second, dtype=np.float64)
    distance, strength = total - (first + second) / 2 - np.log(2), total + np.log(n_items / 2)
    return [np.ones_like(total), distance, strength, np.logaddexp(0, strength - 1)]


def _at_least_zero(count: int) -> list[tuple[float, None]]:
    return [(_LEAST_SLOPE, None), *[(0.0, None)] * (count - 1)]


def _logistic(
    terms: Array, outcomes: Array, weights: Array, prior: Array, bounds: list | None
) -> Array:
    def objective(slopes: Array) -> tuple[float, Array]:
        odds, shift = terms @ slopes, slopes - prior
        loss = weights @ (np.logaddexp(0, odds) - outcomes * odds) + shift @ shift / 2
        return loss, (weights * (expit(odds) - outcomes)) @ terms + shift

    return minimize(objective, prior, jac=True, bounds=bounds, method="L-BFGS-B").x
