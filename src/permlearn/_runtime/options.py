"""Checks of options, and the warning call, so that all messages read alike."""

import inspect
import math
import os
import warnings
from collections.abc import Callable, Collection, Iterable
from importlib import import_module
from numbers import Integral, Real
from typing import Any

from permlearn._runtime.messages import option
from permlearn.exceptions import InputError

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise _wrong(name, f"one of {listing(choices, 20)}", value)
    return value


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return ``value`` if it is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise _wrong(name, f"a whole number of at least {least}", value)
    return int(value)


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return ``value`` if it is finite and from ``low`` to ``high``; ``strict`` excludes both."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        number = float(value)
        if (low < number < high) if strict else (low <= number <= high):
            return number
    bounds = f"above {low:g}" if strict else f"of at least {low:g}"
    if high < math.inf:
        bounds += f" and below {high:g}" if strict else f" and at most {high:g}"
    raise _wrong(name, f"a number {bounds}", value)


def _wrong(name: str, wanted: str, value: Any) -> ValueError:
    return InputError(option(name, text=name) + f" must be {wanted}, not {value!r}.")


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Name some values in a message: ``'a', 'b' and 3 more``."""
    values = list(values)
    text = ", ".join(repr(value) for value in values[:most])
    return text if len(values) <= most else f"{text} and {len(values) - most:,} more"


def warn(fault: str, category: Callable[[str, str], Warning], advice: str = "") -> None:
    """Warn at the first line outside permlearn that led here."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(category(fault, advice), stacklevel=level)


def require_extra(what: str, extra: str, *modules: str) -> None:
    """Raise a one-line ``ImportError`` if an optional dependency is missing."""
    for module in modules:
        try:
            import_module(module)
        except ImportError:
            raise ImportError(
                f"{what} needs {module}. Install permlearn with its {extra!r} extra: in a clone, "
                f'pip install ".[{extra}]"'
            ) from None
