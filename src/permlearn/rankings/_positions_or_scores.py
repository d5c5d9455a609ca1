"""Tell positions from the scores, tags and zero-filled lists that are mistaken for them."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import warn
from permlearn.exceptions import DataWarning, InputError

_TAGS = (
    "These ranks hold only 0 and 1, and 0 would be the best. If 1 marks a tag or a choice, convert "
    "them with SparseRankings.from_labels first. If 0 means unranked, replace it with NaN; if it "
    "is the first place, count from 1."
)
_ZEROS = (
    "These ranks hold zeros, which would be the best position. If 0 means unranked, as in R's "
    "PlackettLuce, replace it with NaN first; if it is the first place, count from 1."
)


def refuse_scores(values: Array) -> None:
    """Raise ``ValueError`` for values that cannot be positions."""
    is_odd = values < 0
    if values.dtype.kind == "f":
        doubled = 2 * values
        is_odd |= np.floor(doubled) < doubled
    if is_odd.any():
        row, column = np.argwhere(is_odd)[0].tolist()
        raise InputError(
            f"Row {row} holds {values[row, column]:g}, which is no position, so these look like "
            "scores.",
            "Convert them first: from_scores(values) if larger is better, or "
            "from_scores(values, higher_is_better=False) if smaller is.",
        )
    if fault := _find_zero_fault(values):
        raise InputError(fault)
    warn_of_scores(values)


def warn_of_scores(values: Array) -> None:
    """For an estimator, which by scikit-learn's rules must take any finite numbers."""
    if _look_like_scores(_sample(values)):
        warn(
            "These ranks look like scores, and the smallest value is being taken as the best.",
            DataWarning,
            "If larger is better, convert them with from_scores first.",
        )
    if fault := _find_zero_fault(values):
        warn(fault, DataWarning)


def find_input_kind(values: Array) -> str | None:
    """``"positions"`` or ``"scores"``; None for values that could be either."""
    sample = _sample(values)
    n_items = sample.shape[1]
    sample = sample[~np.isnan(sample).all(axis=1)]
    if not len(sample):
        return None
    best = np.nanmin(sample, axis=1)
    worst = np.nanmax(sample, axis=1)
    if _look_like_scores(sample) or np.median(worst) > 2 * n_items + 10:
        return "scores"
    is_plain = (best >= 1) & (worst <= n_items) & ~(2 * sample % 1 > 0).any(axis=1)
    return "positions" if is_plain.all() and np.median(best) < 2 else None


def _look_like_scores(sample: Array) -> bool:
    """Whether most rows hold what no position or mid-rank could be."""
    best = np.fmin.reduce(sample, axis=1)
    odd = (best < 0) | (best > sample.shape[1]) | (2 * sample % 1 > 0).any(axis=1)
    return bool(odd.sum() > np.isfinite(best).sum() / 2)


def _sample(values: Array) -> Array:
    return values[:: max(1, len(values) // 200)].astype(np.float64)


def _find_zero_fault(values: Array) -> str | None:
    sample = _sample(values)
    return _TAGS if _look_like_tags(sample) else _ZEROS if _zeros_look_unranked(sample) else None


def _look_like_tags(sample: Array) -> bool:
    """Whether there are only zeros and ones, and more items than those have positions for."""
    known = sample[sample == sample]
    is_binary = ((known == 0) | (known == 1)).all()
    return bool(sample.shape[1] > 2 and is_binary and known.any() and not known.all())


def _zeros_look_unranked(sample: Array) -> bool:
    """Whether the rows count 1, 2, ... beside zeros that are no first place.

    If positions count from 0, every row has a zero, and ties are not all at the top.
    """
    if sample.min() != 0:  # NaN too: then the unranked items are marked already.
        return False
    sample = np.sort(sample, axis=1)
    steps = np.diff(sample, prepend=0)
    n_zeros = (sample == 0).sum(axis=1)
    if not np.isin(steps, (0, 1)).all():
        return False
    return bool(n_zeros.min() == 0 or (n_zeros.max() > 1 and steps[sample > 0].all()))
