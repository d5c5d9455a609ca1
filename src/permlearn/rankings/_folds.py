"""Folds as weights, so that the voters whom one row counts can fall into different folds."""

from collections.abc import Iterator

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.rankings._sampling import Sampling, group_sums
from permlearn.rankings._time import number_periods

# A column of groups follows the folds of the first if so many of its rows then agree with them.
_NEARLY_NESTED = 0.8


def deal_folds(
    sampling: Sampling, n_folds: int, rng: np.random.Generator, classes: Array | None = None
) -> Iterator[tuple[Array, Array]]:
    """For each fold, the weight of every row in training and in testing.

    No unit is on both sides, and there are no more folds than units. Unrelated rows are dealt
    class by class, which stratifies the folds.
    """
    weights = sampling.weights
    if sampling.groups is not None:
        first = sampling.groups[:, 0]
        present = rng.permutation(np.unique(first[weights > 0]))
        fold_of_group = np.zeros(first.max() + 1, np.int64)
        fold_of_group[present] = np.arange(len(present)) % n_folds
        yield from _hold_out(weights, fold_of_group[first], sampling.groups[:, 1:], rng)
        return
    is_counts = sampling.counts_voters and not (weights % 1).any()
    counts = (weights if is_counts else weights > 0).astype(np.int64)
    n_folds = min(n_folds, int(counts.sum()))
    order = rng.permutation(np.flatnonzero(counts))  # Rows without weight change no fold.
    if classes is not None:
        order = order[np.argsort(classes[order], kind="stable")]
    ends = np.zeros_like(counts)
    ends[order] = counts[order].cumsum()
    for fold in range(n_folds):
        dealt = (ends + fold) // n_folds - (ends - counts + fold) // n_folds
        test = dealt * (1.0 if is_counts else weights)
        yield weights - test, test


def forward_folds(sampling: Sampling, times: Array, n_folds: int) -> Iterator[tuple[Array, Array]]:
    """The later half of the rows in so many periods, each tested on a model of all before it.

    A test row whose group was met in training is left out, unless that leaves hardly any: then the
    same groups come back all the time, and meeting them again is the task.
    """
    weights = sampling.weights
    used = sampling.weights > 0
    periods = np.zeros(len(times), np.int64)
    periods[used] = number_periods(np.unique(times[used], return_inverse=True)[1], 2 * n_folds)
    n_periods = int(periods.max()) + 1
    for period in range(max(n_periods - n_folds, 1), n_periods):
        train = weights * (periods < period)
        test = weights * (periods == period)
        for column in () if sampling.groups is None else sampling.groups.T:
            strangers = test * (np.bincount(column, train)[column] == 0)
            if strangers.sum() >= test.sum() / 4:
                test = strangers
        yield train, test


def _hold_out(
    weights: Array, folds: Array, groups: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Folds from each row's fold number, in which no training row shares a group with a test row.

    Where groups cut across the folds, each is given to one fold. A row is then tested only if all
    its groups belong to its fold, and trained on only if none does.
    """
    n_folds = folds.max() + 1
    columns = [folds]
    for column in groups.T:
        sizes = (
            group_sums(column) @ group_sums(folds).T.multiply((weights > 0)[:, None])
        ).toarray()
        if sizes.max(axis=1).sum() >= _NEARLY_NESTED * sizes.sum():
            columns.append(sizes.argmax(axis=1)[column])
        else:
            columns.append((rng.permutation(len(sizes)) % n_folds)[column])
    for fold in range(n_folds):
        is_held = np.equal(columns, fold)
        train = weights * ~is_held.any(axis=0)
        test = weights * is_held.all(axis=0)
        if train.any() and test.any():
            yield train, test
