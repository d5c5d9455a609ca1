"""The cheaper rules. Each gives every item a score, and larger is better."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from permlearn._runtime.arrays import Array
from permlearn.aggregation._tally import Tally
from permlearn.rankings import Rankings


def borda_scores(tally: Tally) -> Array:
    """The mean number of items placed below."""
    return (len(tally.borda) - 1) / 2 + tally.borda / tally.voters


def copeland_scores(tally: Tally) -> Array:
    """Majority wins, with a half for a draw."""
    margins = tally.wins - tally.wins.T
    signs = np.sign(margins) * (np.abs(margins) > 1e-12 * (tally.wins + tally.wins.T))
    return (len(margins) - 1 + signs.sum(axis=1)) / 2


def hodge_scores(tally: Tally) -> tuple[Array, float]:
    """Scores whose differences best fit the mean margins, and the share that no scores can fit."""
    met, margins = tally.met / tally.voters, (tally.wins - tally.wins.T) / tally.voters
    label = label_components(met, "weak")
    laplacian = np.diag(met.sum(axis=1)) - met
    scores = np.linalg.solve(laplacian + (label[:, None] == label), margins.sum(axis=1))
    total = (margins**2 / np.where(met > 0, met, 1)).sum() / 2
    explained = scores @ margins.sum(axis=1)
    return scores, float(np.clip(1 - explained / total, 0, 1)) if total else 0.0


def centrality_scores(tally: Tally) -> tuple[Array, Array]:
    """Where a walk that moves towards winners spends its time, and the walk's components."""
    rates = (tally.met + tally.wins.T - tally.wins) / np.where(tally.met > 0, 2 * tally.met, 1)
    rates[rates < 1e-12] = 0
    label = label_components(rates, "strong")
    if label.any():  # Otherwise the walk ends in one component and the rest tie at 0.
        rates += 0.01 / len(rates)
    balance = rates.T - np.diag(rates.sum(axis=1))
    return np.linalg.solve(balance + 1, np.ones(len(rates))), label


def label_components(edges: Array, connection: str) -> Array:
    return connected_components(sparse.csr_array(edges > 0), connection=connection)[1]


def lehmer_median(table: Rankings, weights: Array) -> Array:
    """The ranks whose code is the weighted lower median of each coordinate."""
    from permlearn.embeddings import LehmerEmbedding, lehmer_codes  # This loads scikit-learn.

    median = np.quantile(lehmer_codes(table), 0.5, axis=0, weights=weights, method="inverted_cdf")
    return LehmerEmbedding().inverse_transform([median])[0]
