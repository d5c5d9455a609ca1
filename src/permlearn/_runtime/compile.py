"""The one way that loops are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F) -> F:
    """Compile a serial loop on first use, without the GIL, cached on disk where possible."""
    return _compile(function)


def jit_inline(function: F) -> F:
    """Like `jit`, for a small step of an inner loop, where a call would cost more than the step."""
    return _compile(function, inline="always")


def jit_reassociated(function: F) -> F:
    """Like `jit`, but sums may be reordered so that they vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: F, **options: Any) -> F:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No folder can be written.
        compiled._cache = _PackageCache(function)
    return compiled


class _PackageCache(FunctionCache):
    """A cache that any change to the package empties.

    Numba's own watches the function's file alone, though the machine code also holds callees and
    constants from other files, and pip leaves it behind on an upgrade.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base
        self._cache_file = IndexDataCacheFile(self.cache_path, name, _source_digest())


@cache
def _source_digest() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
