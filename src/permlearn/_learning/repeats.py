"""What the voters who share an input say about that input.

Self-tuning merges equal inputs and holds them out whole, which is the right test for an input that
was never seen. A seen input also has its own voters. Its prediction is

    (strength * held-out prediction + sum of its voters' targets) / (strength + number of voters),

the posterior mean when each input has an effect of its own. Leaving out one voter at a time chooses
the strength.
"""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, NamedTuple, Self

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
    targets: Any  #: their targets, 0 where unobserved; or their rankings
    weights: Array  #: the weight of each of those targets


def shrink_repeats(
    membership: sparse.csr_array,
    weights: Array,
    targets: Array,
    held_out: Array,
    predict: Callable[[Array], Array],
) -> Repeats | None:
    """Shrink each input's own mean towards its held-out prediction; None if no input repeats.

    ``membership`` is from `merge_equal`, ``weights`` and ``targets`` belong to the original rows,
    and NaN is unobserved. ``held_out`` covers the first merged rows, and ``predict`` takes the
    numbers of any others. Whole weights count voters. Otherwise each row is one voter, as in a
    survey.
    """
    rows = membership.indices
    sizes = np.diff(membership.indptr)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    is_counted = not (weights[rows] % 1).any()
    if is_counted:
        weights = weights / _count_copied_rows(owners, targets, rows, weights[rows])
        is_repeated = np.bincount(owners, weights[rows]) > 1
    else:
        weights = weights / weights[rows].mean()
        is_repeated = sizes > 1
    n_checked = len(held_out)
    if not is_repeated[:n_checked].any():
        return None

    # The prior of each input, and the sum and the weight of its voters' targets.
    inputs = np.flatnonzero(is_repeated | (np.arange(len(sizes)) < n_checked))
    prior = held_out
    if len(inputs) > n_checked:
        prior = np.vstack([held_out, predict(inputs[n_checked:])])
    kept = membership[inputs]
    members = targets[kept.indices]
    adding = sparse.csr_array((weights[kept.indices], np.arange(kept.nnz), kept.indptr))
    sums = adding @ np.nan_to_num(members)
    totals = adding @ ~np.isnan(members)

    # A sample of the voters whose input repeats, each to be left out in turn.
    candidates = weights[rows] * (is_repeated[owners] & (owners < n_checked))
    most = max(1000, 2**19 // targets.shape[1])
    drawn, shares = sample_rows(candidates, most, np.random.default_rng(0))
    voters = rows[drawn]
    their_inputs = owners[drawn]
    is_observed = ~np.isnan(targets[voters])
    own = np.nan_to_num(targets[voters])
    own_weights = is_observed * (1.0 if is_counted else weights[voters, None])
    others_weights = np.maximum(totals[their_inputs] - own_weights, 0)
    others_excess = sums[their_inputs] - own_weights * own - others_weights * prior[their_inputs]
    shares = is_observed * shares[:, None] * min(1, 1e6 / shares.sum())

    def without_voter(strength: float) -> Array:
        return prior[their_inputs] + others_excess / (strength + others_weights)

    def error(strength: float) -> float:
        return float((shares * (without_voter(strength) - own) ** 2).sum())

    strength = min(STRENGTHS[::-1], key=error)
    means = (strength * prior + sums) / (strength + totals)
    return Repeats(inputs, means, without_voter(strength), own, shares)


def count_copies(owners: Array, counts: Array) -> int:
    """How many times over the whole table was copied: copies are not further voters.

    ``counts`` says how often each distinct answer was given, and ``owners`` to which input.
    """
    n_disagreeing = np.count_nonzero(np.bincount(owners) > 1)
    return int(np.gcd.reduce(counts)) if n_disagreeing >= _ENOUGH_DISAGREEING else 1


def _count_copied_rows(owners: Array, targets: Array, rows: Array, counts: Array) -> int:
    # Most tables are settled by their inputs' totals, without comparing any answers.
    if counts.sum() > 2**53 or np.gcd.reduce(np.bincount(owners, counts).astype(np.int64)) == 1:
        return 1
    first, answers = group_rows(np.column_stack([owners.astype(targets.dtype), targets[rows]]))
    return count_copies(owners[first], np.bincount(answers, counts).astype(np.int64))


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
