"""Run blocks of work on threads.

The compiled loops are serial and release the GIL. Short blocks keep Ctrl-C responsive, and a pool
that lives for one call is safe after a fork and from several threads. The pool is the standard
library's, because joblib's polls every 10 ms, which is longer than many whole Gram matrices take.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None is every core, or one inside a joblib or Dask worker."""
    if n_jobs is None:
        return 1 if _inside_worker() else _count_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero whole number, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _count_cores() + 1 + int(n_jobs))


@cache
def _count_cores() -> int:
    return joblib.cpu_count()


def _inside_worker() -> bool:
    if getattr(_local, "stop", None) or joblib.parallel.get_active_backend()[0].nesting_level:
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


def checkpoint() -> None:
    """Inside a long task, give up if the call that started it was interrupted or has failed."""
    if any(stop.is_set() for stop in getattr(_local, "stop", ())):
        raise KeyboardInterrupt


def iter_threads(
    function: Callable[[T], R], tasks: Iterable[T], n_jobs: int | None = None, ahead: int = 4
) -> Iterator[R]:
    """Yield ``function(task)`` in order, with at most ``ahead`` results a thread waiting."""
    tasks = list(tasks)
    n_threads = min(count_threads(n_jobs), len(tasks)) if len(tasks) > 1 else 1
    if n_threads == 1:
        for task in tasks:
            checkpoint()
            yield function(task)
        return
    stop = threading.Event()
    chain = (*getattr(_local, "stop", ()), stop)
    pool = ThreadPoolExecutor(n_threads, initializer=setattr, initargs=(_local, "stop", chain))
    waiting: deque[Future[R]] = deque()
    try:
        for task in tasks:
            checkpoint()
            waiting.append(pool.submit(function, task))
            if len(waiting) >= ahead * n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def map_threads(
    function: Callable[[T], R], tasks: Iterable[T], n_jobs: int | None = None
) -> list[R]:
    """Return ``[function(task) for task in tasks]``, computed on threads."""
    return list(iter_threads(function, tasks, n_jobs, ahead=64))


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
