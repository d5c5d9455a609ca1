"""Run the parts of a report against a deadline, and keep what they warn of."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from permlearn._runtime.clock import now
from permlearn._runtime.messages import Message, fault_of, message_of
from permlearn._runtime.options import warn
from permlearn._runtime.threads import run_until
from permlearn.exceptions import ApproximationWarning, DataWarning, NotOptimalWarning
from permlearn.ordering import RAISE_TIME_LIMIT

T = TypeVar("T")

_OURS = (ApproximationWarning, DataWarning, NotOptimalWarning)
_OWN_OPTIONS = ("by", "groups", "time", "time_limit", "unranked", "weight_kind")
_MOST_NAMED = 12


@dataclass
class Schedule:
    """A deadline, and the parts that missed it."""

    deadline: float
    left_out: list[str] = field(default_factory=list)

    def in_time(self, name: str, part: Callable[..., T], *args: Any, **options: Any) -> T | None:
        """The part's answer, or None if time runs out or it refuses these rankings."""
        try:
            found = run_until(lambda: now() > self.deadline, lambda: [part(*args, **options)])
        except ValueError as error:
            warn(f"This report goes without {name}. " + message_of(error), DataWarning)
            return None
        if found is None:
            self.left_out.append(name)
        return found[0] if found else None

    def warn_of_left_out(self) -> None:
        names = self.left_out
        n_more = len(self.left_out) - _MOST_NAMED
        if n_more > 1:  # The first are columns, and the last are whole sections.
            names = [f"{n_more:,} comparisons", *names[n_more:]]
        if names:
            message = f"The time limit left no room for: {'; '.join(names)}. "
            warn(message + RAISE_TIME_LIMIT + " for a whole report.", ApproximationWarning)


@contextmanager
def taking_notes() -> Iterator[dict[Message, type[Warning]]]:
    """Hold warnings back. After the block, what it yields has each of permlearn's once."""
    notes: dict[Message, type[Warning]] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield notes
    for note in caught:
        if note.category in _OURS:
            notes[_without_foreign_advice(note.message)] = note.category


def without_options(note: str) -> str:
    """A note for the reader of a page, who runs nothing: no sentence of it names an option."""
    marked = Message(note).spell(lambda _: "\0")
    return " ".join(part for part in re.split(r"(?<=\.) (?=[A-Z\0])", marked) if "\0" not in part)


def _without_foreign_advice(note: Any) -> Message:
    """A report has few options. Advice that names another is left out, or cut down to the time."""
    named = {own.name for own in Message(note.advice).options}
    if named <= set(_OWN_OPTIONS):
        return message_of(note)
    return fault_of(note) + (" " + RAISE_TIME_LIMIT + "." if "time_limit" in named else "")
