"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F) -> F:
    """Compile a serial loop on first use, without the GIL, cached on disk where possible.

    The cache notices edits to the function's own file only: after changing a compiled function that
    another file calls, run ``make clean``.
    """
    return _compile(function)


def jit_inline(function: F) -> F:
    """Like `jit`, for a small step of an inner loop, where a call would cost more than the step."""
    return _compile(function, inline="always")


def jit_reassociated(function: F) -> F:
    """Like `jit`, but sums may be reordered so that they vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: F, **options: Any) -> F:
    options.update(nogil=True, error_model="numpy")
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder can be written.
        return numba.njit(**options)(function)
