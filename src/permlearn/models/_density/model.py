"""The kernel density estimator."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_item_count
from permlearn._runtime.options import check_number, warn
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.embeddings import count_choices, draw_completions, list_completions
from permlearn.exceptions import ApproximationWarning
from permlearn.models._base import RankingModel
from permlearn.models._density.kernel import count_disagreements, log_density
from permlearn.models._mallows.kendall import Kendall
from permlearn.rankings import (
    Observations,
    Rankings,
    check_levels,
    check_rankings,
    group_rows,
    sample_rows,
)

MAX_DENSITY_ITEMS = 500
# The draws behind the probability of a row with gaps, and behind one while tuning.
_DRAWS, _TUNING_DRAWS = 1024, 128
# A row with no more completions than this is completed exactly.
_MOST_COMPLETIONS = 720
_BANDWIDTHS = (0.05, 1000.0)


@saved_as("RankingDensity")
class RankingDensity(RankingModel):
    """A kernel density: the mean of a Mallows model around each observed ranking.

    It assumes no shape, so it follows blocs and quirks that one Mallows or Plackett-Luce model
    misses, as long as the voters are many for the number of items. A row with ties or gaps stands
    for all its completions alike. **Full rankings, ties and top-k lists are exact.** With gaps the
    probabilities are estimated by importance sampling, to a few percent, and a warning says so.
    Scoring a row takes time in proportion to the number of distinct training rows.

    Parameters
    ----------
    bandwidth : float, optional
        The Kendall distance over which the kernel falls by a factor of e. By default it maximises
        the likelihood of each voter's ranking under the density of all unrelated voters.
    random_state : int or generator, optional
        Draws the voters that tune the bandwidth, if there are many, and the estimates for gaps.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth that was used.
    support_ : ndarray of shape (n_distinct, n_items)
        The distinct training rankings, with 0 for an unranked item.
    weights_ : ndarray of shape (n_distinct,)
        The share of the voters who gave each of them.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    See Also
    --------
    Mixture : A few clusters that can be read, where this keeps every ranking.

    References
    ----------
    G. Lebanon and Y. Mao, "Non-parametric modeling of partially ranked data", 2008.

    M. Sun, G. Lebanon and P. Kidwell, "Estimating probabilities in recommendation systems", 2012.

    Examples
    --------
    >>> density = RankingDensity().fit([[2, 3, 1], [1, 2, 3], [3, 2, 1]], sample_weight=[6, 3, 1])
    >>> np.exp(density.score_samples([[2, 2, 1]])).round(1)  # The last item comes first.
    array([0.7])
    >>> density.complete([[2, 2, 1]])
    array([[2, 3, 1]])
    """

    _state = {"bandwidth_": float, "support_": "i4 m N", "weights_": "f8 m", "seed_": int}

    def __init__(
        self,
        bandwidth: float | None = None,
        random_state: Seed = None,
        *,
        weight_kind: str | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.random_state = random_state
        self.weight_kind = weight_kind

    def complete(self, ranks: Table) -> Array:
        """Break each row's ties and fill its gaps in the likeliest way.

        A row with more than 720 completions gets a local maximum, and a warning counts such rows.

        Parameters
        ----------
        ranks : array-like or DataFrame of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.

        Returns
        -------
        ndarray of shape (n_rows, n_items)
            Full rankings that agree with the rows, with the columns in the order of
            ``item_names_``.
        """
        table = self._check_rows(ranks)
        first, group = group_rows(table.levels)
        table = table[first]
        is_open = np.log(count_choices(table)).sum(axis=1) > np.log(_MOST_COMPLETIONS + 0.5)
        best = np.empty(table.levels.shape, np.int64)
        for row in range(len(table)):
            own = table[row : row + 1]
            best[row] = (
                self._search(own) if is_open[row] else self._likeliest(list_completions(own)[1])
            )
        if count := int(is_open[group].sum()):
            warn(
                f"{count:,} row(s) have more than {_MOST_COMPLETIONS} completions. Theirs come "
                "from a local search, and a likelier one may exist.",
                ApproximationWarning,
            )
        return best[group]

    def _validate(self, table: Rankings) -> None:
        if self.bandwidth is not None:
            check_number("bandwidth", self.bandwidth, strict=True)
        check_item_count(table.n_items, MAX_DENSITY_ITEMS, "RankingDensity", "Use PlackettLuce.")
        if table.gapped.any():
            warn(
                "With unranked items, the density's probabilities are estimates.",
                ApproximationWarning,
                "If unranked means last, unranked_last makes them exact.",
            )

    def _fit(self, observed: Observations) -> None:
        rng = make_generator(self.random_state)
        # Sorted, so that neither the rows' order nor repeats in place of weights change anything.
        self.support_, rankings = np.unique(observed.table.levels, axis=0, return_inverse=True)
        self.seed_ = int(rng.integers(2**31))
        self.weights_ = np.bincount(rankings.ravel(), observed.weights / observed.weights.sum())
        bandwidth = self.bandwidth or self._choose_bandwidth(observed, rankings.ravel(), rng)
        self.bandwidth_ = float(bandwidth)

    def _hold_out(
        self, observed: Observations, rankings: Array, most: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Some rows of the support, their weights, and for each the shares without its own unit."""
        shares = observed.weights / observed.weights.sum()
        if observed.groups is not None:
            groups = observed.groups[:, 0]
            rows, weights = sample_rows(shares / shares.max(), most, rng)
            own = sparse.csr_array((shares, (groups, rankings)))[groups[rows]]
            return rankings[rows], weights, self.weights_ - own.toarray()
        voter = 1 / observed.weights.sum() if observed.counts_voters else shares
        voter_shares = np.bincount(rankings, shares * voter) / self.weights_
        rows, weights = sample_rows(self.weights_ / self.weights_.max(), most, rng)
        others: Array = np.tile(self.weights_, (len(rows), 1))
        others[np.arange(len(rows)), rows] -= voter_shares[rows]
        return rows, weights, others

    def _choose_bandwidth(
        self, observed: Observations, rankings: Array, rng: np.random.Generator
    ) -> float:
        if observed.n_units < 1 + 1e-9:
            warn("One voter cannot tune the bandwidth, so it is 1.", ApproximationWarning)
            return 1.0
        support = Rankings.from_levels(self.support_)
        most = 200 if support.gapped.any() else max(200, 2**22 // len(support))
        rows, weights, others = self._hold_out(observed, rankings, most, rng)
        with np.errstate(divide="ignore"):
            log_shares = np.log(others * (others > 1e-9 * self.weights_))
        held_out = support[rows]
        uniforms = self._uniforms(_TUNING_DRAWS)
        counts = count_disagreements(held_out, support)

        def loss(log_bandwidth: float) -> float:
            checkpoint()
            dispersion = float(np.exp(-log_bandwidth))
            values = log_density(held_out, support, log_shares, counts, dispersion, uniforms)
            return -float(weights @ values)

        found = minimize_scalar(loss, bounds=np.log(_BANDWIDTHS), options={"xatol": 0.02})
        return float(np.exp(round(found.x, 4)))

    def _log_probability(self, table: Rankings) -> Array:
        first, group = group_rows(table.levels)
        support = Rankings.from_levels(self.support_)
        uniforms = self._uniforms(_DRAWS)
        log_shares = np.log(self.weights_)
        values = np.empty(len(first))
        for part in blocks(len(first), 2**21 / len(support)):
            rows = table[first[part]]
            counts = count_disagreements(rows, support)
            values[part] = log_density(
                rows, support, log_shares, counts, 1 / self.bandwidth_, uniforms
            )
        return values[group]

    def _uniforms(self, n_draws: int) -> Array:
        """Weyl sequences from a random start, which spread more evenly than independent draws."""
        start = np.random.default_rng(self.seed_).random((2, 1, self.n_features_in_))
        steps = np.cbrt(4 * np.arange(start.size) + 2).reshape(start.shape)
        return (start + np.arange(n_draws)[:, None] * steps) % 1

    def _likeliest(self, candidates: Array) -> Array:
        return candidates[self._log_probability(check_rankings(candidates)).argmax()]

    def _search(self, row: Rankings) -> Array:
        """Fit the likeliest support rows to the row, then swap neighbours while that helps."""
        support = Rankings.from_levels(self.support_)
        levels = row.levels[0]
        misfit = count_disagreements(row, support)[0][0] / self.bandwidth_ - np.log(self.weights_)
        near = support[np.argsort(misfit, kind="stable")[:50]]
        starts = draw_completions(near, self._uniforms(len(near))[0])
        ranked = starts[:, levels > 0]
        agreeing = np.argsort(np.argsort(ranked + levels[levels > 0] * (row.n_items + 1)))
        starts[:, levels > 0] = np.take_along_axis(np.sort(ranked), agreeing, axis=1)
        best = self._likeliest(starts)
        while True:
            above, below = np.lib.stride_tricks.sliding_window_view(np.argsort(best), 2).T
            free = (levels[above] == levels[below]) | (levels[above] * levels[below] == 0)
            steps = np.eye(row.n_items, dtype=np.int64)
            moved = self._likeliest(
                np.vstack([best, best + steps[above[free]] - steps[below[free]]])
            )
            if np.array_equal(moved, best):
                return best
            best = moved

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        shape = (n_samples, self.n_features_in_)
        drawn = self.support_[rng.choice(len(self.support_), n_samples, p=self.weights_)]
        centres = draw_completions(Rankings.from_levels(drawn), rng.random(shape))
        return np.take_along_axis(Kendall().sample(1 / self.bandwidth_, shape, rng), centres - 1, 1)

    def _check_state(self, lengths: Lengths) -> None:
        check_levels(self.support_)
        require(self.bandwidth_ > 0 and (self.weights_ > 0).all(), "its weights are not positive")
