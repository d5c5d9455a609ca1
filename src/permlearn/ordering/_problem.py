"""One hard component, with the best order and the best bound so far."""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.ordering._insertion import improve, order_loss, quantise


class Problem:
    """Items are renumbered along a first good order; ``items`` maps them back."""

    def __init__(self, margins: Array, items: Array) -> None:
        self.items = items
        self.margins = np.ascontiguousarray(margins[np.ix_(items, items)])
        self.pairs = self.margins[~np.tri(len(items), dtype=bool)]
        self.steps = quantise(self.margins)
        self.order = np.arange(len(items), dtype=np.int32)
        self.loss = order_loss(self.margins, self.order)
        self.bound = 0.0
        #: The triples that the bound rests on.
        self.triples: Array = np.empty((0, 3), np.int32)
        total = float(np.abs(self.pairs).sum())
        is_whole = total < 2**52 and not (self.pairs % 1).any()
        #: Every loss is a multiple of this; 0 where the margins are not whole numbers.
        self.unit = float(np.gcd.reduce(self.pairs.astype(np.int64))) if is_whole else 0.0
        self._rounding = 1e-14 * total + 1e-6 * self.unit

    @property
    def target(self) -> float:
        """The largest loss that would count as better than the present order's."""
        return self.loss - (self.unit or 1e-9 * self.loss) + self._rounding * bool(self.unit)

    @property
    def proved(self) -> bool:
        return self.bound > self.target or self.bound >= self.loss

    @property
    def gap(self) -> float:
        """How much better than the present order the optimum could be."""
        if self.proved:
            return 0.0
        bound = self.bound - self._rounding
        return self.loss - (math.ceil(bound / self.unit) * self.unit if self.unit else bound)

    def offer(self, order: Array) -> None:
        """Keep the local optimum of an order if it is the best so far."""
        order = improve(self.steps, order)
        if (loss := order_loss(self.margins, order)) < self.loss:
            self.order, self.loss = order, loss

    def offer_rounded(self, ahead: Array) -> None:
        """`offer` the order that a fractional solution suggests."""
        self.offer(np.argsort(-ahead.sum(axis=1, dtype=np.float64), kind="stable"))

    def raise_bound(self, bound: float) -> None:
        self.bound = max(self.bound, bound)
