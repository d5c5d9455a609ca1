"""The one way that loops are compiled. Numba is not even imported until one of them needs it."""

import threading
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from permlearn._runtime import one_shot
from permlearn._runtime.clock import now

F = TypeVar("F", bound=Callable[..., Any])

# About a tenth of a second in the interpreter. Starting Numba takes longer than that.
_MOST_INTERPRETED_STEPS = 60_000
_building = threading.RLock()


def jit(function: F) -> F:
    """Compile a serial loop on first use, without the GIL, cached on disk where possible."""
    return cast(F, Loop(function))


def jit_inline(function: F) -> F:
    """Like `jit`, for a small step of an inner loop, where a call would cost more than the step."""
    return cast(F, Loop(function, inline="always"))


def jit_reassociated(function: F) -> F:
    """Like `jit`, but sums may be reordered so that they vectorise. NaN keeps its meaning."""
    return cast(F, Loop(function, fastmath={"reassoc", "contract", "nsz"}))


def jit_if_long(count_steps: Callable[..., float]) -> Callable[[F], F]:
    """Like `jit`, but a process that does `one_shot` interprets the loop while its work is small.

    ``count_steps`` takes the loop's arguments. The loop and its callees must give the very same
    result on NumPy's scalars, which do not widen as Numba's do.
    """
    return cast(Callable[[F], F], partial(Loop, count_steps=count_steps))


def machine_operation(function: F) -> F:
    """Compiled loops call the intrinsic of this name, and interpreted ones this function."""
    return cast(F, _Operation(function))


class Loop:
    """A function that is compiled or interpreted together with the loops that it calls."""

    def __init__(
        self, function: Any, count_steps: Callable[..., float] | None = None, **options: Any
    ) -> None:
        update_wrapper(self, function)
        self._function, self._count_steps, self._options = function, count_steps, options
        self._compiled: Any = None
        self._steps = 0.0

    def __call__(self, *args: Any) -> Any:
        if self._compiled is None and self._count_steps and one_shot.is_declared:
            self._steps += self._count_steps(*args)
            if self._steps <= _MOST_INTERPRETED_STEPS:
                return self.interpret(*args)
        return self.compiled(*args)

    def interpret(self, *args: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.interpreted(*args)

    @cached_property
    def interpreted(self) -> Any:
        return self._with_callees("interpreted")

    @property
    def compiled(self) -> Any:
        if self._compiled is None:
            with _building, now.paused():
                self._compiled = self._compiled or self._build()
        return self._compiled

    def _build(self) -> Any:
        from permlearn._runtime.dispatch import make_dispatcher

        return make_dispatcher(self._with_callees("compiled"), **self._options)

    def _with_callees(self, form: str) -> Any:
        """A copy of the function, in which each loop that it names stands for one of its forms."""
        code, names = self._function.__code__, dict(self._function.__globals__)
        for name in code.co_names:
            if isinstance(names.get(name), Loop):
                names[name] = getattr(names[name], form)
        return FunctionType(code, names)

    def __reduce__(self) -> str:
        return self._function.__qualname__


class _Operation(Loop):
    def _build(self) -> Any:
        from permlearn._runtime import intrinsics

        return getattr(intrinsics, self._function.__name__)
