"""Settings for a process that does one job and exits, as a command does."""

import atexit
import gc

#: Whether this is such a process. It would never repay the compilation of a short loop.
is_declared = False


def declare() -> None:
    global is_declared
    is_declared = True
    # Imports and compilation make a million objects that stay. Searching them for garbage, again
    # and again and once more on exit, takes a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
