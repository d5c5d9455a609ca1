"""How the reader asks: it says what is in doubt, and offers options for each reading."""

from ast import literal_eval
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from permlearn._runtime.messages import Message, option
from permlearn.exceptions import InputError


class Note(Message):
    """What the reader decided. It is text, and keeps its two parts for the warning."""

    fault: str
    advice: str

    def __new__(cls, fault: str, advice: str = "") -> "Note":
        note = cast(Note, super().__new__(cls, *((fault, " ", advice) if advice else (fault,))))
        note.fault = fault
        note.advice = advice
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.fault, self.advice


class Offer(NamedTuple):
    """One way to read a file. Its options, added to those already given, are all that it needs."""

    condition: str  #: such as "If larger is better"
    options: dict[str, Any]

    def describe(self) -> Message:
        named = [option(name, value) for name, value in self.options.items()]
        return f"{self.condition}, give " + joined(", ", named) + "."


def ask(fault: str, offers: Sequence[Offer], *remarks: str) -> InputError:
    """The question to raise. The likeliest reading comes first."""
    sentences = [offer.describe() for offer in offers]
    return InputError(fault, joined(" ", [*sentences, *remarks]))


def advice(text: str) -> Message:
    """A message that carries the options which ``text`` writes in backticks, as `header=False`.

    The text must be a literal. Join the user's data to the result with ``+``.
    """
    parts = text.split("`")
    named = (part.split("=") for part in parts[1::2])
    parts[1::2] = (option(name, literal_eval(value or "None")) for name, value in named)
    return Message(*parts)


def joined(separator: str, messages: Sequence[str]) -> Message:
    """Like `str.join`, which would lose the options."""
    return Message(*[part for message in messages for part in (separator, message)][1:])
