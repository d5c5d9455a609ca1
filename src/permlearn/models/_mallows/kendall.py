"""The Mallows distribution under the Kendall distance, which counts reversed pairs.

A ranking is built by inserting the centre's items in turn; item j passes 0 to j - 1 of the earlier
ones, with geometric chances, independently of the others.
"""

from collections.abc import Callable

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import warn
from permlearn._runtime.threads import blocks
from permlearn.aggregation import apply_rule, tally_votes
from permlearn.embeddings import LehmerEmbedding
from permlearn.exceptions import ApproximationWarning
from permlearn.metrics import kendall_distance
from permlearn.models._mallows.distance import MAX_DISPERSION, Distance
from permlearn.models._mallows.moves import REVERSALS
from permlearn.ordering import improve, quantise
from permlearn.rankings import Rankings, check_rankings, order_to_ranks, pairwise_counts


class Kendall(Distance):
    """Exact on ties and approximate on gaps. The centre is the Kemeny consensus."""

    kind = REVERSALS
    takes_gaps = True

    def validate(self, table: Rankings) -> None:
        if (table.gapped & (table.n_ranked > 1)).any():
            message = "With unranked items, the Mallows model's probabilities are approximate."
            warn(message, ApproximationWarning)

    def measure(self, table: Rankings, center: Array) -> Array:
        return kendall_distance(table, center)

    def normaliser(self, dispersion: float, n_items: int) -> tuple[float, float]:
        log_z, mean = kendall_tables(dispersion, n_items)
        return log_z[-1], mean[-1]

    def tally(self, table: Rankings, weights: Array) -> Array:
        return pairwise_counts(table, weights)

    def center(self, table: Rankings, weights: Array, seconds: float) -> tuple[Array, bool]:
        tally = tally_votes(table, weights, "kemeny")
        result = apply_rule(tally, table.item_names, "kemeny", seconds)
        return result.ranks, result.optimal and not table.gapped.any()

    def improve_center(self, table: Rankings, weights: Array, start: Array | None) -> Array:
        wins = pairwise_counts(table, weights)
        order = np.argsort((wins.T - wins).sum(axis=1) if start is None else start)
        return order_to_ranks(improve(quantise(wins - wins.T), order))

    def excess(self, table: Rankings, weights: Array, center: Array) -> Callable[[float], float]:
        n_items, gapped = table.n_items, table.gapped
        by_size, by_distance = -_count_ties(table[~gapped], weights[~gapped]), np.zeros(n_items)
        by_size[n_items] += weights[~gapped].sum()
        distances = kendall_distance(table, center)
        rows = gapped & (table.n_levels > 1)
        if (rows & table.tied).any() and _is_settled(table[rows], weights[rows], center):
            sizes, distances[rows] = _within_runs(table[rows], weights[rows], center)
            by_size, rows = by_size + sizes, np.zeros_like(rows)
        ranked = (table.levels[rows] > 0).astype(np.float64)
        met = (ranked.T * weights[rows]) @ ranked / 2
        by_distance += np.bincount(np.abs(center[:, None] - center).ravel(), met.ravel())
        tied, tied_weights = table[rows & table.tied], weights[rows & table.tied]
        observed = weights @ distances

        def excess(dispersion: float) -> float:
            expected = by_size @ kendall_tables(dispersion, n_items)[1]
            expected += by_distance @ swap_chances(dispersion, n_items)
            if len(tied):  # The disagreements within a tie are not seen.
                means = kendall_tables(_induced_dispersions(tied, center, dispersion), n_items)[1]
                expected -= tied_weights @ _sum_over_ties(means, tied)
            return float(max(expected, 0) - observed)

        return excess

    def log_probability(self, table: Rankings, center: Array, dispersion: float) -> Array:
        """Exact without gaps: the orders within a tie of s items add up to Z for s items."""
        values = np.empty(len(table))
        for rows in blocks(len(table), 2**19 / table.n_items):
            part = table[rows]
            spread = _induced_dispersions(part, center, dispersion)
            log_z = kendall_tables(spread, table.n_items)[0]
            values[rows] = -spread * kendall_distance(part, center)
            values[rows] -= np.take_along_axis(log_z, part.n_ranked[:, None], axis=1)[:, 0]
            if part.tied.any():
                values[rows] += _sum_over_ties(log_z, part)
        return values

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        totals = np.exp(-dispersion * np.arange(shape[1])).cumsum()
        return LehmerEmbedding().inverse_transform(
            np.searchsorted(totals, rng.random(shape) * totals)
        )


def kendall_tables(dispersion: float | Array, n_items: int) -> tuple[Array, Array]:
    """log Z and the mean distance for 0..n items, along a new last axis."""
    passed = np.arange(n_items)
    terms = np.exp(-np.multiply.outer(dispersion, passed))
    totals = terms.cumsum(axis=-1)
    steps = np.log(totals), (terms * passed).cumsum(axis=-1) / totals
    log_z, mean = (np.insert(step, 0, 0, axis=-1).cumsum(axis=-1) for step in steps)
    return log_z, mean


def swap_chances(dispersion: float, n_items: int) -> Array:
    """The chance that two items come out reversed, by how far apart the centre has them."""
    return np.append(0.0, np.diff(kendall_tables(dispersion, n_items)[1], 2).clip(0))


def _sum_over_ties(by_size: Array, table: Rankings) -> Array:
    """For each row, the sum over its ties of the value that ``by_size`` has for that size."""
    shares = np.take_along_axis(by_size, table.spans.size, axis=1) / table.spans.size
    return shares.sum(axis=1, where=table.levels > 0)


def _count_ties(table: Rankings, weights: Array) -> Array:
    """The weight of the ties of each size, from 0 to n."""
    tied, weights = table[table.tied], weights[table.tied]
    shares = weights[:, None] * (tied.levels > 0) / tied.spans.size
    return np.bincount(tied.spans.size.ravel(), shares.ravel(), table.n_items + 1).astype(float)


def _within_runs(table: Rankings, weights: Array, center: Array) -> tuple[Array, Array]:
    """Cut the rows into runs of ranked items that are neighbours in the centre.

    Given the places that a run holds, its order follows a Mallows model exactly, however the ties
    and gaps arose. Returns the runs less the ties by size, and each row's distance within runs.
    """
    levels = table.levels[:, np.argsort(center)]
    run = np.where(levels > 0, np.cumsum(levels == 0, axis=1), np.nan)
    runs, cut = check_rankings(run), check_rankings(run * table.n_items + levels)
    sizes = _count_ties(runs, weights) - _count_ties(cut, weights)
    return sizes, kendall_distance(cut, np.sort(center))


def _is_settled(table: Rankings, weights: Array, center: Array) -> bool:
    """Whether the centre's neighbours are, on average, ten standard errors apart.

    With less evidence the runs are too noisy, and flatter a centre that was fitted to them.
    """
    order = np.argsort(center)
    wins, neighbours = pairwise_counts(table, weights), (order[:-1], order[1:])
    ahead, behind = wins[neighbours].mean(), wins.T[neighbours].mean()
    return bool(ahead - behind > 10 * np.sqrt(ahead + behind))


def _induced_dispersions(table: Rankings, center: Array, dispersion: float) -> Array:
    """For each row, the dispersion at which a model of its ranked items alone errs as often.

    The true law of a subset is no Mallows model, and has no known fast formula.
    """
    if not table.gapped.any():
        return np.array([dispersion])
    ranked = (table.levels > 0).astype(np.float64)
    chances = swap_chances(dispersion, table.n_items)[np.abs(center[:, None] - center)]
    swaps = np.einsum("ij,ij->i", ranked @ chances, ranked) / 2
    grid = np.geomspace(MAX_DISPERSION, 1e-6, 2000)
    means = kendall_tables(grid, table.n_items)[1]
    dispersions = np.full(len(table), dispersion)
    for count in np.unique(table.n_ranked[table.gapped & (table.n_ranked > 1)]):
        rows = table.n_ranked == count
        dispersions[rows] = np.interp(np.log(swaps[rows] + 1e-300), np.log(means[:, count]), grid)
    return dispersions
