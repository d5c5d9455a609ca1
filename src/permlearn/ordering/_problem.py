"""One hard component, with the best order and the best bound so far."""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.ordering._constraints import Constraints
from permlearn.ordering._insertion import improve, order_loss, quantise
from permlearn.ordering._precision import RESOLUTION, clip_margins, common_unit


class Problem:
    """Items are renumbered along a first good order; ``items`` maps them back."""

    def __init__(self, margins: Array, items: Array) -> None:
        self.items = items
        self.margins = np.ascontiguousarray(margins[np.ix_(items, items)])
        self.order = np.arange(len(items), dtype=np.int32)
        self.loss = order_loss(self.margins, self.order)
        self.rescale()

    def rescale(self) -> None:
        """Clip the margins to the scale of the present loss, and start the proof afresh."""
        clip_margins(self.margins, self.loss, 2.0)
        self.pairs = self.margins[~np.tri(len(self.items), dtype=bool)]
        self.steps = quantise(self.margins)
        self.bound = 0.0
        #: What the bound rests on.
        self.constraints = Constraints.none(len(self.pairs))
        sizes = np.abs(self.pairs[self.pairs != 0])
        self.largest = float(sizes.max())
        #: Every loss is a multiple of this; 0 where the margins have no common divisor.
        self.unit = common_unit(sizes)
        self._typical = self.unit or float(np.quantile(sizes, 2 / 3, method="lower"))

    @property
    def tolerance(self) -> float:
        """A gap below this is a proof."""
        return 0.999999 * self.unit or min(1e-9 * self.loss, RESOLUTION * self._typical)

    @property
    def proved(self) -> bool:
        return self.loss - self.bound < self.tolerance

    @property
    def out_of_scale(self) -> bool:
        """Whether the loss has fallen so far that it is time to `rescale`."""
        return self.largest > 3 * self.loss

    @property
    def closed(self) -> bool:
        """Whether there is no more to gain at this scale, for a proof or for want of digits."""
        return self.proved or self.loss - self.bound < 1e-12 * self.loss or self.out_of_scale

    @property
    def gap(self) -> float:
        """How much better than the present order the optimum could be."""
        if self.proved:
            return 0.0
        bound = math.ceil(self.bound / self.unit - 1e-6) * self.unit if self.unit else self.bound
        return self.loss - bound

    def offer(self, order: Array, deadline: float = math.inf) -> None:
        """Keep an order, or the local optimum that it leads to, if it is the best so far."""
        # The local search rounds the margins, so in the last digits it can make an order worse.
        for candidate in (improve(self.steps, order, deadline), order.astype(np.int32)):
            if (loss := order_loss(self.margins, candidate)) < self.loss:
                self.order, self.loss = candidate, loss

    def offer_rounded(self, ahead: Array, deadline: float) -> None:
        """`offer` the order that a fractional solution suggests."""
        self.offer(np.argsort(-ahead.sum(axis=1, dtype=np.float64), kind="stable"), deadline)

    def raise_bound(self, bound: float) -> None:
        self.bound = max(self.bound, bound)
