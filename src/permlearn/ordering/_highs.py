"""The linear and integer programmes, in HiGHS."""

import threading
from typing import Any

import highspy
import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.threads import checkpoint
from permlearn.ordering._problem import Problem
from permlearn.ordering._triples import SIGNS, find_violated, precedence_matrix, reduce_margins

_Status = highspy.HighsModelStatus


def prove(problem: Problem, deadline: float) -> None:
    """Solve the relaxation, fix pairs by their reduced margins, and branch if a gap remains."""
    programme = _Programme(problem, deadline)
    if (reduced := programme.relax()) is not None:
        programme.branch(*reduced)


class _Programme:
    """Minimises the loss, in units of ``scale``, over the triples added so far."""

    def __init__(self, problem: Problem, deadline: float) -> None:
        self.problem, self.deadline = problem, deadline
        # HiGHS has absolute tolerances, so it is given costs of at most 1e7, and its own bounds
        # are trusted to ten digits of the largest.
        self.scale = max(problem.unit or np.abs(problem.pairs).mean() / 1e3, problem.largest / 1e7)
        self.doubt = 1e-10 * problem.largest
        self.columns = np.arange(len(problem.pairs), dtype=np.int32)
        self.triples: Array = np.empty((0, 3), np.int32)
        self.highs: Any = highspy.Highs()
        self._set(output_flag=False, mip_rel_gap=0.0)
        count = len(self.columns)
        _require(self.highs.addVars(count, np.zeros(count), np.ones(count)))
        _require(self.highs.changeColsCost(count, self.columns, -problem.pairs / self.scale))
        _require(self.highs.changeObjectiveOffset(np.maximum(problem.pairs, 0).sum() / self.scale))
        self._add(problem.triples)

    def relax(self) -> tuple[Array, float] | None:
        """The final reduced margins and their bound; None once closed or out of time."""
        problem, previous = self.problem, -np.inf
        while not problem.closed and self._run(self.highs.getRunTime()) == _Status.kOptimal:
            solution = self.highs.getSolution()
            multipliers = -self.scale * np.array(solution.row_dual)
            reduced, bound = reduce_margins(problem.pairs, self.triples, multipliers)
            problem.raise_bound(bound)
            violated = self._examine(solution)
            if len(violated) == 0:
                return None if problem.closed else (reduced, bound)
            activity = np.array(solution.row_value)
            slack = np.flatnonzero((activity > 1e-4) & (activity < 1 - 1e-4)).astype(np.int32)
            if bound > previous + 1e-6 * self.scale:  # Dropping rows at a standstill could cycle.
                _require(self.highs.deleteRows(len(slack), slack))
                self.triples = np.delete(self.triples, slack, axis=0)
            previous = bound
            self._add(violated)
        return None

    def branch(self, reduced: Array, bound: float) -> None:
        """Look for a strictly better order; that there is none is the proof."""
        problem, count = self.problem, len(self.columns)
        integer = np.full(count, highspy.HighsVarType.kInteger.value, np.uint8)
        _require(self.highs.changeColsIntegrality(count, self.columns, integer))
        while not problem.closed and problem.loss - problem.bound > 4 * self.doubt:
            loss = problem.loss
            cutoff = loss - max(problem.tolerance / 2, 2 * self.doubt)
            allowance = loss - problem.tolerance - bound + self.doubt
            lower, upper = (reduced > allowance) * 1.0, (reduced >= -allowance) * 1.0
            _require(self.highs.changeColsBounds(count, self.columns, lower, upper))
            self._set(objective_bound=cutoff / self.scale)
            status = self._run(0.0)
            if status in (_Status.kInfeasible, _Status.kObjectiveBound):
                problem.raise_bound(cutoff - self.doubt)
            if status not in (_Status.kOptimal, _Status.kTimeLimit, _Status.kInterrupt):
                return
            info, solution = self.highs.getInfo(), self.highs.getSolution()
            problem.raise_bound(min(cutoff, info.mip_dual_bound * self.scale) - self.doubt)
            violated = self._examine(solution) if solution.value_valid else self.triples[:0]
            if status != _Status.kOptimal or (len(violated) == 0 and problem.loss == loss):
                return
            self._add(violated)

    def _examine(self, solution: Any) -> Array:
        ahead = precedence_matrix(np.clip(solution.col_value, 0, 1), len(self.problem.items))
        self.problem.offer_rounded(ahead, self.deadline)
        return find_violated(ahead, self.triples, 1e-4, self.deadline)

    def _add(self, triples: Array) -> None:
        count = len(triples)
        starts = np.arange(0, 3 * count, 3, dtype=np.int32)
        entries = 3 * count, starts, triples.ravel(), np.tile(SIGNS, count)
        _require(self.highs.addRows(count, np.zeros(count), np.ones(count), *entries))
        self.triples = np.concatenate([self.triples, triples])

    def _set(self, **options: Any) -> None:
        for name, value in options.items():
            _require(self.highs.setOptionValue(name, value))

    def _run(self, time_counted: float) -> Any:
        """Run on a thread, so that Ctrl-C works and an overrun can be left to wind down alone.

        HiGHS counts its limit from the first linear solve, but afresh for each integer one.
        """
        if (left := self.deadline - now()) <= 0:
            return None
        self._set(time_limit=time_counted + left)
        # An event, since Ctrl-C inside join() makes Python forget the thread and abort at exit.
        stop, finished = threading.Event(), threading.Event()
        threading.Thread(target=_run_until, args=(self.highs, stop, finished)).start()
        try:
            while not finished.wait(0.05) and now() < self.deadline + 0.1:
                checkpoint()
        finally:
            stop.set()
        return self.highs.getModelStatus() if finished.is_set() else None


def _run_until(highs: Any, stop: threading.Event, finished: threading.Event) -> None:
    def poll(event: Any) -> None:
        event.interrupt(stop.is_set())

    callbacks = (highs.cbSimplexInterrupt, highs.cbMipInterrupt)
    for callback in callbacks:
        callback.subscribe(poll)
    try:
        highs.run()
    finally:
        for callback in callbacks:
            callback.unsubscribe(poll)
        finished.set()


def _require(status: Any) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the model. Please report this, with the matrix.")
