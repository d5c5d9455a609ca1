"""The clock of time limits. It stands still while loops are compiled or loaded."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses = 0
        self._paused = self._stopped_at = 0.0

    def __call__(self) -> float:
        with self._lock:
            return (self._stopped_at if self._pauses else time.monotonic()) - self._paused

    def pause(self) -> None:
        with self._lock:
            if not self._pauses:
                self._stopped_at = time.monotonic()
            self._pauses += 1

    def resume(self) -> None:
        with self._lock:
            self._pauses -= 1
            if not self._pauses:
                self._paused += time.monotonic() - self._stopped_at

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()


#: Seconds since an arbitrary moment.
now = _Clock()
