"""A quick bound: the proximal point method on the linear relaxation, solved in the dual.

On real data the relaxation is usually tight, and this closes the gap in a fraction of the time that
the simplex method takes. Otherwise it hands HiGHS the triples that matter.
"""

import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import checkpoint
from permlearn.ordering._constraints import Constraints, precedence_matrix
from permlearn.ordering._odd_cycles import find_cuts
from permlearn.ordering._problem import Problem
from permlearn.ordering._triples import find_violated

# The cuts that have been found are kept, up to this many, and looked through in every round.
_MOST_CUTS = 20_000


class Pace(NamedTuple):
    """A run has stalled once ``patience`` rounds have closed less than this share of the gap."""

    patience: float
    least_share: float
    rounds_between_cuts: int | None


class DualAscent:
    """Raises a bound on the orders that meet ``fixed``, and offers the rounded solutions."""

    def __init__(self, problem: Problem, deadline: float) -> None:
        self.problem, self.deadline, pairs = problem, deadline, problem.pairs
        self.mean_margin = np.abs(pairs[pairs != 0]).mean()
        self.rate = 12 / (np.abs(pairs) + self.mean_margin)
        self.constraints = self.cuts = self.fixed = Constraints.none(len(pairs))
        self.multipliers, self.bound = np.empty(0), 0.0
        self.reduced, self.x = pairs, np.clip(1 + self.rate * pairs, 0, 1)
        self.rng = np.random.default_rng(0)

    @property
    def gap(self) -> float:
        """How far the bound must still rise for a proof."""
        return self.problem.loss - self.problem.tolerance - self.bound

    def run(self, pace: Pace) -> None:
        problem, n_items = self.problem, len(self.problem.items)
        bounds: list[float] = []
        while self.gap >= 0 and not problem.closed and now() < self.deadline:
            checkpoint()
            ahead = precedence_matrix(self.x, n_items)
            if len(bounds) % (1 + n_items // 200) == 0:
                problem.offer_rounded(ahead, self.deadline)
            found = find_violated(self.x, ahead, len(self.constraints), self.deadline)
            if now() > self.deadline:
                return
            if pace.rounds_between_cuts:
                if (len(bounds) + 1) % pace.rounds_between_cuts == 0:
                    new = find_cuts(self.x, n_items, self.rng).without(self.cuts)
                    self.cuts = (self.cuts + new)[-_MOST_CUTS:]
                found += self.fixed + self.cuts.violated_by(self.x, 1e-3)
            self.bound = max(self.bound, self._step(found))
            bounds.append(self.bound)
            if not self.fixed:
                problem.raise_bound(self.bound)
                problem.constraints = self.constraints
            if len(bounds) > 2 * pace.patience:
                gain = self.bound - bounds[-1 - int(pace.patience)]
                if gain <= pace.least_share * self.gap:
                    return

    def fixing(self, pair: int, value: float) -> "DualAscent":
        """A copy that goes on from here, among the orders in which one more x has this value."""
        child, sign = copy.copy(self), 1 - 2 * value
        row = sparse.csr_array(([sign], ([0], [pair])), (1, len(self.x)))
        child.x, child.fixed = self.x.copy(), self.fixed + Constraints(row, np.array([-value]))
        return child

    def _step(self, found: Constraints) -> float:
        """Take in more constraints, move, drop the idle constraints, and give the new bound."""
        rows = self.constraints + found.without(self.constraints)
        multipliers = np.pad(self.multipliers, (0, len(rows) - len(self.multipliers)))
        matrix, aim = rows.matrix, self.x + self.rate * self.reduced
        pulls = matrix.data * self.rate[matrix.indices]
        sizes = 1.5 / np.add.reduceat(pulls * matrix.data, matrix.indptr[:-1])
        cells = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data
        _take_steps(*cells, pulls, rows.limits, sizes, multipliers, self.x, aim)
        active = np.flatnonzero(multipliers)
        self.constraints, self.multipliers = rows[active], multipliers[active]
        self.reduced, bound = self.constraints.reduce(self.problem.pairs, self.multipliers)
        return bound


@jit
def _take_steps(
    starts: Array,
    pairs: Array,
    values: Array,
    pulls: Array,
    limits: Array,
    sizes: Array,
    multipliers: Array,
    x: Array,
    aim: Array,
) -> None:
    """A few proximal steps from x, each by a few sweeps of coordinate ascent over the constraints.

    ``aim`` is the step's centre plus ``rate`` times the reduced margins; clipped, it is the new x.
    ``pulls`` holds each coefficient times its pair's rate.
    """
    one = np.uint64(1)
    for _ in range(8):
        for _ in range(4):
            for row in range(len(limits)):
                # A `for` would set up vector steps, which nearly every row is too short for.
                at, stop, excess = np.uint64(starts[row]), np.uint64(starts[row + 1]), -limits[row]
                while at < stop:
                    excess += values[at] * min(max(aim[pairs[at]], 0.0), 1.0)
                    at += one
                change = max(sizes[row] * excess, -multipliers[row])
                multipliers[row] += change
                at = np.uint64(starts[row])
                while at < stop:
                    aim[pairs[at]] -= pulls[at] * change
                    at += one
        for pair in range(len(x)):
            moved = min(max(aim[pair], 0.0), 1.0)
            aim[pair] += moved - x[pair]
            x[pair] = moved
