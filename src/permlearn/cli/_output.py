"""Results on standard output, and progress on standard error."""

import errno
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

#: The header and the rows of a table.
Printed = tuple[list[str], list[Any]]
_recorders: list[list[Printed]] = []


def _printable(text: Any, stream: TextIO | None) -> str:
    """Users' text without control characters, and with escapes for what the stream cannot hold."""
    plain = "".join(c if c.isprintable() else " " for c in str(text))
    encoding = stream.encoding if stream else None
    return plain.encode(encoding, "backslashreplace").decode(encoding) if encoding else plain


def _emit(text: str, stream: TextIO | None) -> None:
    """Write to a stream. If its reader has left, as ``head`` does, the files must still be made."""
    if stream is None:  # It was closed from the start.
        return
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL, errno.EBADF):  # Windows gives EINVAL.
            raise
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def say(text: str = "", *, aside: bool = False) -> None:
    stream = sys.stderr if aside else sys.stdout
    _emit(_printable(text, stream) + "\n", stream)


def in_words(order: list[Any], most: int = 15) -> str:
    places = [
        " = ".join(sorted(map(str, tie))) if isinstance(tie, set) else str(tie) for tie in order
    ]
    return " > ".join(places[:most] + ["..."] * (len(places) > most)) or "(nothing ranked)"


def print_json(result: dict[str, Any]) -> None:
    plain = json.dumps(result, default=lambda value: value.tolist())
    without_nan = json.loads(plain, parse_constant=lambda _: None)
    _emit(json.dumps(without_nan) + "\n", sys.stdout)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], most: int | None = None
) -> None:
    """Print up to ``most`` rows. Whatever is `recording` gets them all."""
    even = list(zip(*map(_even_decimals, zip(*rows, strict=True)), strict=True))
    for recorder in _recorders:
        recorder.append((list(header), even))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(Text(_printable(name, sys.stdout)), overflow="fold")
    for row in even[:most]:
        table.add_row(*(Text(_printable(cell, sys.stdout)) for cell in row))
    console = Console(width=None if sys.stdout and sys.stdout.isatty() else 160)
    with console.capture() as captured:
        console.print(table)
    _emit(captured.get(), sys.stdout)


@contextmanager
def recording() -> Iterator[list[Printed]]:
    """Keep the tables that are printed within the block."""
    _recorders.append([])
    try:
        yield _recorders[-1]
    finally:
        _recorders.pop()


def _even_decimals(column: Sequence[Any]) -> Sequence[Any]:
    """If a column's floats are rounded, give them as many decimals as the longest of them has."""
    numbers = [cell for cell in column if isinstance(cell, float)]
    for decimals in range(5):
        if all(round(number, decimals) == number for number in numbers):
            return [f"{c:z.{decimals}f}" if isinstance(c, float) else c for c in column]
    return column


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and one line elsewhere. Call what it yields after each step."""
    console = Console(stderr=True)
    if not console.is_terminal:
        say(f"{label}...", aside=True)
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    quiet = not console.is_terminal
    with Progress(
        *columns, console=console, transient=True, disable=quiet, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)


def range_heading(result: Any) -> str:
    return f"Range over {len(result.fold_scores)} folds"


def score_cells(score: float, folds: Iterable[float]) -> tuple[str, str]:
    """A cross-validated score, and its range over the folds."""
    known = [value for value in folds if not math.isnan(value)]
    return f"{score:.3f}", f"{min(known):.3f} to {max(known):.3f}" if known else ""
