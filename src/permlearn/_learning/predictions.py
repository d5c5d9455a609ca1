"""The three forms in which a ranker predicts, and how each answers the same four questions.

A prediction covers a block of rows. Pairs are listed as ``np.triu_indices`` lists them, and the
*margin* of the pair i < j is ``P(i ahead) - P(j ahead)``.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, log_softmax, softmax

from permlearn._learning.decoding import assign_positions, order_by_score, order_pairs
from permlearn._runtime.arrays import Array
from permlearn.metrics import kendall_tau
from permlearn.ordering import BatchSolver, count_items, tie_rankings
from permlearn.rankings import SparseTable, order_to_ranks, pair_matrices


class Prediction:
    """The base of the three forms."""

    def __len__(self) -> int:
        """The number of rows."""
        raise NotImplementedError

    def ranks(self) -> Array:
        """Each item's position, from 1."""
        raise NotImplementedError

    def top(self, k: int) -> Array:
        """The columns of the first k items, best first."""
        return np.argsort(self.ranks(), axis=1, kind="stable")[:, :k]

    def first(self) -> Array:
        """Each item's probability of being the best."""
        raise NotImplementedError

    def ranks_among(self, offered: Array) -> Array:
        """Each item's position among those that its row offers, or NaN if it is not on offer."""
        return rank_offered(self.ranks(), offered)

    def first_among(self, offered: Array) -> Array:
        """Each item's probability of being the best of those that its row offers."""
        log_worths = couple_pairs(_demote(self.margins_and_ties()[0], offered))
        coupled = Utilities(log_worths).first_among(offered)
        return np.where(offered.all(axis=1, keepdims=True), self.first(), coupled)

    def pairwise(self) -> Array:
        """At ``[row, i, j]``, the probability that item i is strictly ahead of item j."""
        margins, ties = self.margins_and_ties()
        n_items = count_items(margins.shape[1])
        doubled = pair_matrices(margins, n_items) + pair_matrices(1 - ties, n_items, mirror=1)
        return np.clip(doubled / 2, 0, 1)

    def margins_and_ties(self) -> tuple[Array, Array]:
        """For each pair, its margin and the probability of a tie."""
        raise NotImplementedError

    def with_ties(self, n_jobs: int | None) -> tuple[Array, Array]:
        """The dense ranks with the largest expected tau_x, and whether each row is proved so."""
        return tie_rankings(self.ranks(), *self.margins_and_ties(), n_jobs)

    def tau(self, true: SparseTable) -> Array:
        """Kendall's tau of each row."""
        return kendall_tau(true, self.ranks())


@dataclass(frozen=True, eq=False)
class Utilities(Prediction):
    """A number for each item. The difference of two is their log-odds, unless they tie."""

    values: Array  #: (rows, items)
    first_power: float = 1.0  #: the power of the worths that gives the chances of first place
    tie_slopes: Array | None = None  #: the coefficients of `tie_terms`, if items can tie
    draw_rate: float = 0.0  #: the chance of a draw that strikes every pair alike
    components: Array | None = None  #: a label for each item; items whose labels differ are even
    fair: bool = True  #: whether equal values favour no column, which takes a slower sort

    def __len__(self) -> int:
        return len(self.values)

    def ranks(self) -> Array:
        if self.fair:
            return order_to_ranks(order_by_score(self.values))
        return order_to_ranks(np.argsort(self._sort_keys(), axis=1))

    def top(self, k: int) -> Array:
        if self.fair:
            return order_by_score(self.values)[:, :k]
        keys = self._sort_keys()
        columns = np.argpartition(keys, k - 1, axis=1)[:, :k]
        order = np.argsort(np.take_along_axis(keys, columns, axis=1), axis=1)
        return np.take_along_axis(columns, order, axis=1)

    def first(self) -> Array:
        return softmax(self.first_power * self.values, axis=1)

    def first_among(self, offered: Array) -> Array:
        return softmax(np.where(offered, self.first_power * self.values, -np.inf), axis=1)

    def margins_and_ties(self) -> tuple[Array, Array]:
        n_items = self.values.shape[1]
        log_shares = log_softmax(self.values, axis=1)
        i, j = np.triu_indices(n_items, 1)
        margins = np.tanh((log_shares[:, i] - log_shares[:, j]) / 2)
        ties = np.zeros_like(margins)
        if self.tie_slopes is not None:
            ties = expit(tie_terms(log_shares[:, i], log_shares[:, j], n_items) @ self.tie_slopes)
        ties += self.draw_rate * (1 - ties)
        return mask_unlinked(margins * (1 - ties), self.components), ties

    def tau(self, true: SparseTable) -> Array:
        if self.fair or true.tied_last.any():
            return super().tau(true)
        # Only the items that a row lists need to be sorted.
        cells = true.entry_rows, true.indices
        keys = self._sort_keys()[cells]
        return kendall_tau(true, SparseTable.from_entries(*cells, keys, len(true), true.item_names))

    def _sort_keys(self) -> Array:
        """The best is the least. No two are equal, so that NumPy's fast, unstable sorts agree."""
        return 1e-12 * np.arange(self.values.shape[1]) - self.values


@dataclass(frozen=True, eq=False)
class PairMargins(Prediction):
    """An expected sign for each pair, which need not follow any one order."""

    signs: Array  #: (rows, pairs), as they were regressed
    solver: BatchSolver
    slopes: Array | None = None  #: for `calibrate_signs`: two in all, or two for each row
    ties: Array | float = 0.0  #: each pair's probability of a tie
    draw_rate: float = 0.0  #: the chance of a draw that the signs leave out of account
    first_power: float = 1.0  #: as in `Utilities`, for the worths from `couple_pairs`
    fair: bool = True  #: whether equally good rankings favour no column

    def __len__(self) -> int:
        return len(self.signs)

    def ranks(self) -> Array:
        if self.fair:
            return order_pairs(self.signs, self.solver)
        return self.solver.solve(self.signs).ranks

    def first(self) -> Array:
        return Utilities(couple_pairs(self._calibrated()), self.first_power).first()

    def ranks_among(self, offered: Array) -> Array:
        """Solved anew, since the best order of a few items need not be part of that of all."""
        return rank_offered(replace(self, signs=_demote(self.signs, offered)).ranks(), offered)

    def first_among(self, offered: Array) -> Array:
        log_worths = couple_pairs(_demote(self._calibrated(), offered))
        return Utilities(log_worths, self.first_power).first_among(offered)

    def margins_and_ties(self) -> tuple[Array, Array]:
        margins = self._calibrated() * (1 - self.draw_rate)
        return margins, np.clip(self.ties, 0, 1 - np.abs(margins))

    def with_ties(self, n_jobs: int | None) -> tuple[Array, Array]:
        margins, ties = self.margins_and_ties()
        return tie_rankings(replace(self, signs=margins).ranks(), margins, ties, n_jobs)

    def _calibrated(self) -> Array:
        return calibrate_signs(self.signs, PLAIN_SLOPES if self.slopes is None else self.slopes)


@dataclass(frozen=True, eq=False)
class PositionLaws(Prediction):
    """For each item, an estimate of the probability of each position."""

    gains: Array  #: (rows, items, positions), as they were regressed
    fair: bool = True  #: whether equally good rankings favour no column

    def __len__(self) -> int:
        return len(self.gains)

    def ranks(self) -> Array:
        if self.fair:
            return assign_positions(self.gains)
        assigned = [linear_sum_assignment(gains, maximize=True)[1] for gains in self.gains]
        return np.array(assigned) + 1

    def first(self) -> Array:
        firsts = self.laws()[:, :, 0]
        return firsts / firsts.sum(axis=1, keepdims=True)

    def margins_and_ties(self) -> tuple[Array, Array]:
        """An approximation, since the laws do not say how positions go together.

        Two positions are first taken as independent but for being distinct. The margins are then
        moved as little as makes each item's sum of them agree with its expected position.
        """
        laws = self.laws()
        n_items = laws.shape[1]
        later = 1 - laws.cumsum(axis=2)
        ahead = np.maximum(laws @ later.mT, 1e-12)
        leads = (ahead - ahead.mT) / (ahead + ahead.mT)
        net_leads = n_items + 1 - 2 * laws @ np.arange(1, n_items + 1)
        shifts = (net_leads - leads.sum(axis=2)) / n_items
        i, j = np.triu_indices(n_items, 1)
        margins = np.clip(leads[:, i, j] + shifts[:, i] - shifts[:, j], -1, 1)
        return margins, np.zeros_like(margins)

    def laws(self) -> Array:
        """The nearest matrices of probabilities, whose rows and columns add up to 1.

        They are the gains less a number for each row and each column, cut off at 0. Such numbers do
        not change which assignment is best.
        """
        gains = self.gains.astype(np.float64)
        unsettled = np.arange(len(gains))
        for _ in range(1000):
            part = gains[unsettled]
            for axis in (1, 2):
                excess = np.maximum(part, 0).sum(axis=axis, keepdims=True) - 1
                part -= excess / np.maximum((part > 0).sum(axis=axis, keepdims=True), 1)
            gains[unsettled] = part
            unsettled = unsettled[np.abs(excess).max(axis=(1, 2)) > 1e-10]
            if len(unsettled) == 0:
                break
        laws = np.maximum(gains, 0)
        return laws / laws.sum(axis=2, keepdims=True)


#: The slopes under which `calibrate_signs` changes nothing.
PLAIN_SLOPES = np.array([1.0, 0.0])


def calibrate_signs(signs: Array, slopes: Array) -> Array:
    """From expected signs to margins. The map is odd and rising, so no favourite changes."""
    log_odds = sign_terms(signs) @ slopes[..., None]
    return np.tanh(log_odds[..., 0] / 2)


def sign_terms(signs: Array) -> Array:
    """The log-odds that each sign stands for, kept finite, and the sign itself."""
    signs = np.clip(signs, -1, 1, dtype=np.float64)
    return np.stack([2 * np.arctanh(signs * (1 - 1e-3)), signs], axis=-1)


def tie_terms(first: Array, second: Array, n_items: int) -> Array:
    """The terms of the log-odds that two items tie, from the logarithms of their shares of worth.

    Items tie if they are close, as in Davidson's model, or so weak that a list leaves both out.
    """
    total = np.logaddexp(first, second, dtype=np.float64)
    distance = total - (first + second) / 2 - np.log(2)
    strength = total + np.log(n_items / 2)
    terms = [np.ones_like(total), distance, strength, np.logaddexp(0, strength - 1)]
    return np.stack(terms, axis=-1)


def couple_pairs(margins: Array) -> Array:
    """Log-worths from margins, by Price, Knerr, Personnaz and Dreyfus (1994).

    An item's worth is one over the sum of the odds against it, its own even odds included. If the
    pairs follow a Plackett-Luce model, that is exactly its probability of being first.
    """
    leads = pair_matrices(np.clip(margins, -1 + 1e-9, 1 - 1e-9), count_items(margins.shape[1]))
    return -np.log(((1 - leads) / (1 + leads)).sum(axis=2))


def mask_unlinked(margins: Array, components: Array | None) -> Array:
    """Make even the pairs that no chain of comparisons links, whatever a model says of them."""
    if components is None or not components.any():
        return margins
    i, j = np.triu_indices(len(components), 1)
    return margins * (components[i] == components[j])


def rank_offered(ranks: Array, offered: Array) -> Array:
    """The same order of the offered items, numbered from 1. The others are unranked."""
    orders = np.argsort(np.where(offered, ranks, np.inf), axis=1)
    return np.where(offered, order_to_ranks(orders), np.nan)


def _demote(margins: Array, offered: Array) -> Array:
    """Make each item that is not on offer lose to all that are, and to its like in column order."""
    i, j = np.triu_indices(offered.shape[1], 1)
    return np.where(offered[:, j], np.where(offered[:, i], margins, -1), 1)
