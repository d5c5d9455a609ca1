"""Numba's side of a compiled loop: its options, its cache, and what happens while it compiles."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

from permlearn._runtime.clock import now


def make_dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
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

    def load_overload(self, *args: Any) -> Any:
        with now.paused():
            return super().load_overload(*args)


@cache
def _source_digest() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class _Watcher(event.Listener):
    def on_start(self, started: event.Event) -> None:
        now.pause()
        if started.data["dispatcher"].py_func.__module__.startswith("permlearn."):
            _announce()

    def on_end(self, _: event.Event) -> None:
        now.resume()


@cache
def _announce() -> None:
    logging.getLogger("permlearn").info(
        "Compiling for this processor. It takes some seconds, and is kept for later runs."
    )


event.register("numba:compile", _Watcher())
