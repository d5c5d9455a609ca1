"""Errors and warnings as lines on standard error, with options in their command-line spelling."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import typer

from permlearn.cli._options import Reading

_SWITCHES = {
    "header=False": "--no-header",
    "header=True": "--header",
    "higher_is_better=True": "--higher-is-better",
    "higher_is_better=False": "--lower-is-better",
    "apply unranked_last first": "give --unranked last",
    "consensus(method='borda')": "--method borda",
    "Raise time_limit": "Raise --time-limit",
    "all_optima": "--all-optima",
}
_NAMES = [*(field.name for field in fields(Reading)), "weight_kind", "method", "effort", "by"]
_OPTION = re.compile(rf"(?<![\w'-])({'|'.join(_NAMES)})=(?:'(\w+)'|(?=(['\"])))?")


def respell(message: str) -> str:
    for python, flag in _SWITCHES.items():
        message = message.replace(python, flag)

    def flag_for(found: re.Match[str]) -> str:
        value = f" {found[2]}" if found[2] else " " if found[3] else ""
        return f"--{found[1].replace('_', '-')}{value}"

    return _OPTION.sub(flag_for, message)


def printable(text: Any) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def tell(kind: str, message: Any) -> None:
    print(f"{kind}: {printable(respell(str(message)))}", file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Give each warning once, and turn bad input into one line and exit status 2."""
    seen = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            tell("Note", message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            raise
        except (ValueError, OSError, ImportError, MemoryError) as error:
            tell("Error", str(error) or "Out of memory. Use fewer rows or items.")
            raise typer.Exit(2) from None
