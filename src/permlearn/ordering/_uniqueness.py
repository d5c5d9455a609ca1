"""Is an optimal order the only one?"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.threads import blocks
from permlearn.ordering._branching import MAX_BRANCHED_ITEMS
from permlearn.ordering._components import MOST_NODES, branch_and_bound
from permlearn.ordering._precision import excess_losses, net_margin

# Seconds past the time limit, so that a small problem is settled even with no time at all.
_GRACE = 0.1


def find_rivals(margins: Array, order: Array, deadline: float) -> tuple[bool | None, Array]:
    """Whether an optimal order is unique, or None if a brief search does not settle that.

    Also returns, for each pair of neighbouring positions, whether an equally good order was found
    that moves some item across the boundary between them.
    """
    margins = margins[np.ix_(order, order)]
    crossed = _free_moves(margins) | _free_moves(-margins[::-1, ::-1])[::-1]
    settled = True
    # A component ends where no later item beats an earlier one.
    positions = np.arange(len(order))
    reach = np.where(margins < 0, positions, 0).max(axis=1)
    ends = np.flatnonzero(np.maximum.accumulate(reach) <= positions)
    for first, last in zip(np.r_[0, ends[:-1] + 1], ends, strict=True):
        if first < last and not crossed[first:last].any():
            own = margins[first : last + 1, first : last + 1]
            found = _search_component(own) if now() < deadline + _GRACE else None
            settled &= found is not None
            if found is not None:
                crossed[first:last] = crossed_boundaries(found[None])
    return (False if crossed.any() else settled or None), crossed


def crossed_boundaries(orders: Array) -> Array:
    """Between which neighbours any of these rearrangements of 0, 1, 2, ... moves an item."""
    return np.maximum.accumulate(orders.max(axis=0))[:-1] > np.arange(orders.shape[1] - 1)


def _free_moves(margins: Array) -> Array:
    """The boundaries that a single item can cross, moving down, at no loss."""
    positions = np.arange(len(margins))
    reach = positions.copy()
    for rows in blocks(len(margins), 2**16 / len(margins)):
        later = positions[rows.start :]
        passed = np.triu(margins[rows, rows.start :], 1)
        lost, gained = (np.maximum(side, 0).cumsum(axis=1) for side in (passed, -passed))
        reach[rows] = np.where(net_margin(lost, gained) == 0, later, 0).max(axis=1)
    return (np.maximum.accumulate(reach) > positions)[:-1]


def _search_component(margins: Array) -> Array | None:
    """A rival to the order 0, 1, 2, ...; that order if it has none; None if neither is shown.

    Every other order reverses some pair of neighbours, so a tiny reward for doing so makes any
    rival the strict optimum.
    """
    size = len(margins)
    if size > MAX_BRANCHED_ITEMS:
        return None
    cap, own = 2 * np.triu(-margins).clip(0).sum(), np.arange(size)
    margins = margins.clip(-cap, cap)
    reward = 1e-10 * np.abs(margins).sum() * (np.eye(size, k=-1) - np.eye(size, k=1))
    found, proved = branch_and_bound(margins + reward, 4 * MOST_NODES)
    if (found == own).all():
        return found if proved else None
    return found if excess_losses(margins, found[None], own)[0] == 0 else None
