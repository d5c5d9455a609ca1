"""The clock of time limits. It stands still while loops compile, which happens once an install."""

import threading
import time

from numba.core import event


class _Clock(event.Listener):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._compiling = 0
        self._paused = self._stopped_at = 0.0

    def __call__(self) -> float:
        with self._lock:
            return (self._stopped_at if self._compiling else time.monotonic()) - self._paused

    def on_start(self, _: event.Event) -> None:
        with self._lock:
            if not self._compiling:
                self._stopped_at = time.monotonic()
            self._compiling += 1

    def on_end(self, _: event.Event) -> None:
        with self._lock:
            self._compiling -= 1
            if not self._compiling:
                self._paused += time.monotonic() - self._stopped_at


#: Seconds since an arbitrary moment.
now = _Clock()
event.register("numba:compile", now)
