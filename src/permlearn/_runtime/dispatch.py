"""Numba's side of a compiled loop: its options, its cache, and what happens while it compiles."""

import hashlib
import logging
import pickle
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
        self._cache_file = _CheckedFiles(self.cache_path, name, _source_digest())

    def load_overload(self, *args: Any) -> Any:
        with now.paused():
            return super().load_overload(*args)

    def save_overload(self, *args: Any) -> None:
        with suppress(OSError):  # The disk is full, or the files are another user's.
            super().save_overload(*args)


class _CheckedFiles(IndexDataCacheFile):
    """Files that count as missing unless they hold just what was saved for this source and key.

    Damaged machine code would crash the process. And the index is written before the code, so after
    a failed write, or a race between processes, it can name a file that holds other code.
    """

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            checksum, content = super().load(key)
            if hashlib.sha256(content).digest() == checksum:
                source_stamp, saved_key, data = pickle.loads(content)
                if source_stamp == self._source_stamp and saved_key == key:
                    return data
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}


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
