"""The linear and integer programmes, in HiGHS."""

import threading
from typing import Any

import highspy
import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.threads import checkpoint
from permlearn.ordering._constraints import Constraints, precedence_matrix
from permlearn.ordering._problem import Problem
from permlearn.ordering._triples import find_violated

_Status = highspy.HighsModelStatus


def prove(problem: Problem, deadline: float) -> None:
    """Solve the relaxation, fix pairs by their reduced margins, and branch if a gap remains."""
    programme = _Programme(problem, deadline)
    if (reduced := programme.relax()) is not None:
        programme.branch(*reduced)


class _Programme:
    """Minimises the loss, in units of ``scale``, over the constraints added so far."""

    def __init__(self, problem: Problem, deadline: float) -> None:
        self.problem, self.deadline = problem, deadline
        # HiGHS has absolute tolerances, so it is given costs of at most 1e7, and its own bounds
        # are trusted to ten digits of the largest.
        self.scale = max(problem.unit or np.abs(problem.pairs).mean() / 1e3, problem.largest / 1e7)
        self.doubt = 1e-10 * problem.largest
        self.columns = np.arange(len(problem.pairs), dtype=np.int32)
        self.rows = Constraints.none(len(problem.pairs))
        self.highs: Any = highspy.Highs()
        self._set(output_flag=False, mip_rel_gap=0.0)
        count = len(self.columns)
        _require(self.highs.addVars(count, np.zeros(count), np.ones(count)))
        _require(self.highs.changeColsCost(count, self.columns, -problem.pairs / self.scale))
        _require(self.highs.changeObjectiveOffset(np.maximum(problem.pairs, 0).sum() / self.scale))
        self._add(problem.constraints)

    def relax(self) -> tuple[Array, float] | None:
        """The final reduced margins and their bound; None once closed or out of time."""
        problem, previous = self.problem, -np.inf
        while not problem.closed and self._run(self.highs.getRunTime()) == _Status.kOptimal:
            solution = self.highs.getSolution()
            multipliers = np.maximum(-self.scale * np.array(solution.row_dual), 0)
            reduced, bound = self.rows.reduce(problem.pairs, multipliers)
            problem.raise_bound(bound)
            violated = self._examine(solution)
            if len(violated) == 0:
                return None if problem.closed else (reduced, bound)
            is_slack = np.array(solution.row_value) < self.rows.limits - 1e-4
            slack = np.flatnonzero(is_slack).astype(np.int32)
            if bound > previous + 1e-6 * self.scale:  # Dropping rows at a standstill could cycle.
                _require(self.highs.deleteRows(len(slack), slack))
                self.rows = self.rows[np.flatnonzero(~is_slack)]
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
            violated = self._examine(solution) if solution.value_valid else self.rows[np.arange(0)]
            if status != _Status.kOptimal or (len(violated) == 0 and problem.loss == loss):
                return
            self._add(violated)

    def _examine(self, solution: Any) -> Constraints:
        x = np.clip(solution.col_value, 0, 1)
        ahead = precedence_matrix(x, len(self.problem.items))
        self.problem.offer_rounded(ahead, self.deadline)
        return find_violated(x, ahead, len(self.rows), self.deadline).without(self.rows)

    def _add(self, rows: Constraints) -> None:
        matrix, lower = rows.matrix, np.full(len(rows), -highspy.kHighsInf)
        cells = matrix.indptr[:-1].astype(np.int32), matrix.indices.astype(np.int32), matrix.data
        _require(self.highs.addRows(len(rows), lower, rows.limits, matrix.nnz, *cells))
        self.rows += rows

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
        # HiGHS's workers must stop before their thread does, or Windows can deadlock.
        highspy.Highs.resetGlobalScheduler(False)
        finished.set()


def _require(status: Any) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the model. Please report this, with the matrix.")
