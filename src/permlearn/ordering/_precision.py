"""What floating-point sums of margins can and cannot tell apart."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit

#: Whole numbers that add up to less than this are added without rounding.
EXACT_TOTAL = 2.0**52
#: A proof must see differences of this share of a typical margin: the one that a third exceed.
RESOLUTION = 0.01


def net_margin(ahead: Array, behind: Array) -> Array:
    """``ahead - behind``, with 0 where rounding alone parts them, as it does 0.1 + 0.2 and 0.3.

    Whole numbers that a float holds exactly are never taken as equal.
    """
    margin = ahead - behind
    if not np.any((np.abs(margin) < 3e-12 * np.abs(ahead).max(initial=0)) & (margin != 0)):
        return margin
    size = np.abs(ahead) + np.abs(behind)
    noise = np.maximum(np.minimum(1e-12 * size, 0.5), 2.0**-53 * size)
    return np.where(np.abs(margin) > noise, margin, 0.0)


def subtract(a: Array, b: Array) -> Array:
    """``a - b`` as floats. Integers are rounded only afterwards, since they may have 19 digits."""
    if a.dtype.kind not in "iu":
        return np.subtract(a, b, dtype=np.float64)
    size = np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)
    return np.where(a < b, -1.0, 1.0) * size


def common_unit(sizes: Array) -> float:
    """The greatest common divisor of positive margins, or 0 if they have none.

    Shares of the voters have one as counts do, up to rounding: Euclid's algorithm finds it on a
    sample, and it holds if all the remainders together are too small for a proof to see.
    """
    if sizes.sum() < EXACT_TOTAL and (sizes == np.floor(sizes)).all():
        return float(np.gcd.reduce(sizes.astype(np.int64)))
    sample, largest = sizes[:: 1 + len(sizes) // 10_000], sizes.max()
    unit = sample.min()
    while unit > 1e-6 * largest:
        multiples = np.rint(sample / unit)
        remainders = np.abs(sample - multiples * unit)
        if remainders.max() <= 1e-4 * unit:
            unit = sample.sum() / multiples.sum()
            error = np.abs(sizes - np.maximum(np.rint(sizes / unit), 1) * unit).sum()
            return float(unit) if error < min(1e-7 * unit, 1e-10 * largest) else 0.0
        unit = remainders[remainders > 1e-4 * unit].min()
    return 0.0


def excess_losses(margins: Array, orders: Array, reference: Array) -> Array:
    """How much more each order loses than a reference. Pairs that both order alike never enter."""
    first, second = (reference[side] for side in np.triu_indices(len(reference), 1))
    ranks, pairs = np.argsort(orders, axis=1).astype(np.int16), margins[first, second]
    reversed_ = ranks[:, first] > ranks[:, second]
    return net_margin(reversed_ @ np.maximum(pairs, 0), reversed_ @ np.maximum(-pairs, 0))


@jit
def clip_margins(margins: Array, loss: float, ratio: float) -> bool:
    """If a margin is over ``ratio`` times a known order's loss, clip them in place, and say so.

    No better order goes against a margin above that loss, so the optima stay the same.
    """
    largest = 0.0
    for value in margins.flat:
        largest = max(largest, value)
    if not 0 < ratio * loss < largest:
        return False
    for i in range(len(margins)):
        for j in range(len(margins)):
            margins[i, j] = min(max(margins[i, j], -2 * loss), 2 * loss)
    return True


@jit
def rounding_error(margins: Array) -> tuple[float, bool]:
    """How far off a sum of these margins can be, and whether that is fine enough for a proof."""
    total, is_whole = 0.0, True
    for value in margins.flat:
        total += max(value, 0.0)
        is_whole &= value == np.floor(value)
    error = 0.0 if is_whole and total < EXACT_TOTAL else 4e-15 * total
    n_margins = n_resolved = 0
    for value in margins.flat:
        n_margins += value > 0
        n_resolved += RESOLUTION * value > error
    return error, 3 * n_resolved >= n_margins
