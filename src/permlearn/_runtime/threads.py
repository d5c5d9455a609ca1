"""Run blocks of work on threads.

The compiled loops are serial and release the GIL. Short blocks keep Ctrl-C responsive, and threads
that live for one call are safe after a fork and under other threads. They are plain threads because
joblib polls for results every 10 ms, which is longer than many whole Gram matrices take.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from types import SimpleNamespace
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from permlearn.exceptions import InputError

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None is every core, or one inside a joblib or Dask worker."""
    if n_jobs is None:
        return 1 if _inside_worker() else _count_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a non-zero whole number, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _count_cores() + 1 + int(n_jobs))


@cache
def _count_cores() -> int:
    return joblib.cpu_count()


def _inside_worker() -> bool:
    is_ours = any(isinstance(stop, threading.Event) for stop in getattr(_local, "stop", ()))
    if is_ours or joblib.parallel.get_active_backend()[0].nesting_level:
        return True
    get_worker = getattr(sys.modules.get("distributed"), "get_worker", None)
    try:
        return get_worker is not None and get_worker() is not None
    except ValueError:
        return False


def blocks(length: int, size: float) -> list[slice]:
    """Cut ``range(length)`` into slices of at most ``size``, and at least one element."""
    step = max(1, int(size))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


class _Abandoned(KeyboardInterrupt):
    """Unwinds a task whose result is no longer wanted."""


def checkpoint() -> None:
    """Inside a long task, give up if the call that started it was interrupted or has failed."""
    if any(stop.is_set() for stop in getattr(_local, "stop", ())):
        raise _Abandoned


def map_threads(
    function: Callable[[T], R], tasks: Iterable[T], n_jobs: int | None = None
) -> list[R]:
    """Return ``[function(task) for task in tasks]``, computed by the caller and helper threads."""
    queue = deque(enumerate(tasks))
    results: list[Any] = [None] * len(queue)
    n_threads = min(count_threads(n_jobs), len(queue)) if len(queue) > 1 else 1
    stop, outer = threading.Event(), getattr(_local, "stop", ())
    errors: list[BaseException] = []

    def work() -> None:
        _local.stop = (*outer, stop) if n_threads > 1 or n_jobs is not None else outer
        try:
            while True:
                checkpoint()
                try:
                    number, task = queue.popleft()
                except IndexError:
                    return
                results[number] = function(task)
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            _local.stop = outer

    helpers = [threading.Thread(target=work) for _ in range(n_threads - 1)]
    try:
        for helper in helpers:
            helper.start()
        work()
        for helper in helpers:
            helper.join()
    finally:
        stop.set()
    if errors:
        raise errors[0]
    return results


def run_alone(function: Callable[..., R], *args: Any) -> R:
    """Call a function as a worker would: by default it starts no threads of its own."""
    return map_threads(lambda _: function(*args), [None], n_jobs=1)[0]


def run_until(is_over: Callable[[], bool], function: Callable[[], R]) -> R | None:
    """Call a function, but give up and return None at its first `checkpoint` once time is over."""
    outer = getattr(_local, "stop", ())
    _local.stop = (*outer, SimpleNamespace(is_set=is_over))
    try:
        checkpoint()
        return function()
    except _Abandoned:
        return None
    finally:
        _local.stop = outer


def sum_threads(function: Callable[[T], R], tasks: Sequence[T], n_jobs: int | None = None) -> R:
    """Add up ``function(task)`` in the order of the tasks, holding only a few results at a time."""
    total: Any = None
    for batch in blocks(len(tasks), 2 * count_threads(n_jobs)):
        for result in map_threads(function, tasks[batch], n_jobs):
            total = result if total is None else total + result
    return total


class _SerialBlas:
    """Holds BLAS at one thread while any caller asks for that; the last one out restores it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                self._limit = _blas_controller().limit(limits=1, user_api="blas")
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limit.restore_original_limits()


@cache
def _blas_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded first.

    return ThreadpoolController()


#: Use around threads that call BLAS: they do not fight for cores, and sums keep one order.
serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset)
