"""What the voters who share an input say about that input.

Self-tuning merges equal inputs and holds them out whole, which is the right test for an input that
was never seen. A seen input also has its own voters. Its prediction is

    (strength * held-out prediction + sum of its voters' targets) / (strength + number of voters),

the posterior mean when each input has an effect of its own. Leaving out one voter at a time chooses
the strength.
"""

from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.rankings import group_rows, sample_rows

#: How many voters the held-out prediction may count as.
STRENGTHS = np.logspace(-3, 6, 37)
# With this many inputs whose voters disagree, a factor common to all counts is no accident.
_ENOUGH_DISAGREEING = 10


class Repeats(NamedTuple):
    """Predictions for seen inputs, and leave-one-voter-out predictions to calibrate them on."""

    inputs: Array  #: numbers of merged rows
    means: Array  #: the prediction for each
    held_out: Array  #: for some voters whose input repeats, the prediction without that voter
    targets: Array  #: their targets, 0 where unobserved
    weights: Array  #: the weight of each of those targets


def shrink_repeats(
    summing: sparse.csr_array,
    weights: Array,
    targets: Array,
    held_out: Array,
    predict: Callable[[Array], Array],
) -> Repeats | None:
    """Shrink each input's own mean towards its held-out prediction; None if no input repeats.

    ``summing`` is from `merge_equal`, ``weights`` and ``targets`` belong to the original rows, and
    NaN is unobserved. ``held_out`` covers the first merged rows, and ``predict`` takes the numbers
    of any others. Whole weights count voters. Otherwise each row is one voter, as in a survey.
    """
    rows, sizes = summing.indices, np.diff(summing.indptr)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    counted = not (weights[rows] % 1).any()
    weights = weights / (
        _copies(owner, rows, targets, weights[rows]) if counted else weights[rows].mean()
    )
    repeated = (np.bincount(owner, weights[rows]) if counted else sizes) > 1
    if not repeated[: len(held_out)].any():
        return None

    inputs = np.flatnonzero(repeated | (np.arange(len(sizes)) < len(held_out)))
    others = inputs[len(held_out) :]
    prior = np.vstack([held_out, predict(others)]) if len(others) else held_out
    kept = summing[inputs]
    members, entries = targets[kept.indices], np.arange(kept.nnz)
    adding = sparse.csr_array((weights[kept.indices], entries, kept.indptr))
    sums, totals = adding @ np.nan_to_num(members), adding @ ~np.isnan(members)

    tested = weights[rows] * (repeated[owner] & (owner < len(held_out)))
    most = max(1000, 2**19 // targets.shape[1])
    drawn, shares = sample_rows(tested, most, np.random.default_rng(0))
    voters, at = rows[drawn], owner[drawn]
    observed, own = ~np.isnan(targets[voters]), np.nan_to_num(targets[voters])
    left_out = observed * (1.0 if counted else weights[voters, None])
    base, rest = prior[at], np.maximum(totals[at] - left_out, 0)
    excess = sums[at] - left_out * own - rest * base
    shares = observed * shares[:, None] * min(1, 1e6 / shares.sum())

    def error(strength: float) -> float:
        return float((shares * (base + excess / (strength + rest) - own) ** 2).sum())

    strength = min(STRENGTHS[::-1], key=error)
    means = (strength * prior + sums) / (strength + totals)
    return Repeats(inputs, means, base + excess / (strength + rest), own, shares)


def _copies(owner: Array, rows: Array, targets: Array, counts: Array) -> int:
    """How many times over the whole table was copied: copies are not further voters."""

    def common_factor(labels: Array) -> int:
        return int(np.gcd.reduce(np.bincount(labels, counts).astype(np.int64)))

    if counts.sum() > 2**53 or common_factor(owner) == 1:
        return 1
    first, answer = group_rows(np.column_stack([owner.astype(targets.dtype), targets[rows]]))
    n_disagreeing = np.count_nonzero(np.bincount(owner[first]) > 1)
    return common_factor(answer) if n_disagreeing >= _ENOUGH_DISAGREEING else 1


@saved_as("part.SeenInputs")
class SeenInputs:
    """A row of values for each of some inputs, which are known by a 64-bit digest."""

    _state = {"digests_": "i8 m", "values_": "f8 m o"}

    def keep(self, inputs: Array, values: Array) -> Self:
        self.digests_, first = np.unique(_digest(inputs), return_index=True)
        self.values_ = values[first].astype(np.float64)
        return self

    def find(self, inputs: Array) -> Array:
        """Each input's row of ``values_``, or -1."""
        digests = _digest(inputs)
        rows = np.searchsorted(self.digests_, digests) % len(self.digests_)
        return np.where(self.digests_[rows] == digests, rows, -1)

    def overwrite(self, inputs: Array, predictions: Array) -> Array:
        """The predictions, with the kept values in place of those for seen inputs."""
        rows = self.find(inputs)
        return np.where(rows[:, None] < 0, predictions, self.values_[rows])

    def _check_state(self, lengths: Lengths) -> None:
        require(lengths["m"] > 0, "digests_ is empty")


def _digest(inputs: Array) -> Array:
    """In single precision, so that the last bits of another machine's arithmetic do not matter."""
    rows = np.ascontiguousarray(inputs + 0.0, "<f4")
    return np.frombuffer(b"".join(blake2b(row, digest_size=8).digest() for row in rows), "<i8")
