"""Find disjoint pairs of items whose order tells the classes apart (Tan et al. 2005)."""

from typing import NamedTuple

import numpy as np
from scipy.special import erf

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.rankings import Rankings

# Pairs are sought among this many items for each class: those whose own rank differs most.
_SCREENED = 200
# The luckiest pair's score is about so many standard errors too high.
_LUCK = 5.0


class Rules(NamedTuple):
    """Pairs in the order of their choice, so that the first few are a smaller signature."""

    items: Array  #: (pairs, 2). The first being ahead speaks for the pair's class
    classes: Array  #: the class that each pair was chosen for
    means: Array  #: (pairs, classes): the mean sign in each class

    def head(self, count: int) -> "Rules":
        return Rules(*(part[:count] for part in self))

    def scores(self, levels: Array) -> Array:
        """For each class, a score that falls with the squared distance from its mean signs."""
        return self.terms(levels).sum(axis=1)

    def terms(self, levels: Array) -> Array:
        """What each pair adds: (rows, pairs, classes). A pair with a gap adds nothing."""
        signs, is_known = pair_signs(levels, self.items)
        terms = signs[:, :, None] * self.means - self.means**2 / 2
        return is_known[:, :, None] * (terms - terms.mean(axis=2, keepdims=True))


def pair_signs(levels: Array, items: Array) -> tuple[Array, Array]:
    """1 where a pair's first item is ahead, -1 where behind, else 0; and if both are ranked."""
    first = levels[:, items[:, 0]]
    second = levels[:, items[:, 1]]
    is_known = (first > 0) & (second > 0)
    return np.sign(second - first) * is_known, is_known


class PairSearch:
    """Chooses pairs under many weightings of the same rows, as folds and resamples need."""

    def __init__(self, table: Rankings, members: Array) -> None:
        """``members`` has the weight of each row in each class."""
        self._levels = table.levels
        self._members = members
        self._leads = table.centred().astype(np.float32)
        self._leads -= self._leads.mean(axis=0)
        self._squares = self._leads**2

    def choose(self, factors: Array, n_pairs: int) -> Rules:
        """The best pairs when each row's weight is multiplied by its factor."""
        members = factors[:, None] * self._members
        shares = members / np.maximum(members.sum(axis=0), 1e-300)
        n_classes = shares.shape[1]
        leads, variances = self._describe_classes(shares)
        # Each class against the mean of the others. Two classes have only one such contrast.
        sides = [1] if n_classes == 2 else list(range(n_classes))
        searches = []
        for side in sides:
            against = np.where(np.arange(n_classes) == side, 1, -1 / (n_classes - 1))
            effects = against @ leads / np.sqrt(variances + 1e-8)
            searches.append(self._score(shares @ against, effects, n_pairs))

        # The classes take turns, so that an easy one does not take all the pairs.
        is_free = np.ones(self._levels.shape[1], bool)
        items = np.empty((n_pairs, 2), np.int64)
        turns = np.argsort([-scores.max() for _, scores in searches], kind="stable")
        turns = np.resize(turns, n_pairs)
        for number, turn in enumerate(turns):
            screened, scores = searches[turn]
            items[number] = screened[list(_best_free_pair(scores, is_free[screened]))]
            is_free[items[number]] = False

        signs, is_known = pair_signs(self._levels, items)
        means = signs.T @ members / np.maximum(is_known.T @ members, 1e-300)
        return Rules(items, np.array(sides)[turns], means)

    def _describe_classes(self, shares: Array) -> tuple[Array, Array]:
        """Each item's mean lead in each class, and its mean variance within the classes."""
        shares = np.ascontiguousarray(shares.T, np.float32)
        means = np.array([share @ self._leads for share in shares])
        variances = shares.mean(axis=0) @ self._squares - (means**2).mean(axis=0)
        return means, variances.clip(0)

    def _score(self, contrast: Array, effects: Array, n_pairs: int) -> tuple[Array, Array]:
        """The screened items, and each pair's score: mainly, how much the class favours it."""
        count = max(_SCREENED, 4 * n_pairs) // 2
        screened = np.arange(len(effects))
        if len(effects) > 2 * count:  # Half of them rise in the class, and half fall.
            order = np.argsort(effects.astype(np.float32))
            screened = np.sort(np.concatenate([order[:count], order[-count:]]))
        rows = np.flatnonzero(contrast)
        levels = self._levels[:, screened][rows].astype(np.float32, order="C")
        levels[levels == 0] = np.nan
        scores = _sum_signs(levels, contrast[rows].astype(np.float32))
        # The best of so many pairs is partly lucky, and the more so the fewer the rows. Each item's
        # own effect, as the chance that it orders two rows rightly, is mixed in by that measure.
        own = erf(effects[screened] / 2) * _LUCK * np.linalg.norm(contrast)
        return screened, scores + np.subtract.outer(own, own)


@jit
def _sum_signs(levels: Array, weights: Array) -> Array:
    """For each pair, the weight of the rows with the first ahead less that with it behind."""
    n_items = levels.shape[1]
    sums = np.zeros((n_items, n_items), np.float32)
    for row in range(len(levels)):
        values, weight = levels[row], weights[row]
        for first in range(n_items):
            own, target = values[first], sums[first]
            for second in range(n_items):
                target[second] += weight if own < values[second] else np.float32(0)
    return sums - sums.T


@jit
def _best_free_pair(scores: Array, is_free: Array) -> tuple[int, int]:
    best, best_first, best_second = -np.inf, 0, 0
    for first in range(len(scores)):
        if is_free[first]:
            for second in range(len(scores)):
                if scores[first, second] > best and is_free[second] and first != second:
                    best, best_first, best_second = scores[first, second], first, second
    return best_first, best_second
