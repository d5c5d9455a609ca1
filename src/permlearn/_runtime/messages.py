"""Messages that carry the options they name, so that each interface can spell them its own way.

``"Choose one with " + option("sheet") + "."`` is an ordinary string that reads ``sheet=``. Raised
or warned with, it lets the command line print ``--sheet`` without searching the text, which may
quote a user's data.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from permlearn.exceptions import InputError


class Option(NamedTuple):
    """An argument that a message names, perhaps with a value, and how Python users write it."""

    name: str
    value: Any
    text: str


class Message(str):
    """Text made of plain strings and options. Join it with ``+``."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> "Message":
        flat = [piece for part in parts for piece in getattr(part, "parts", (part,))]
        text = "".join(p if isinstance(p, str) else p.text for p in flat)
        message = super().__new__(cls, text)
        message.parts = tuple(flat)
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __format__(self, form: str) -> str:
        """An f-string would lose the options, so within permlearn it is an error."""
        is_ours = sys._getframe(1).f_globals.get("__name__", "").startswith("permlearn.")
        if is_ours and self.options:
            raise TypeError("A message that names an option must be joined with +.")
        return super().__format__(form)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts

    @property
    def options(self) -> list[Option]:
        return [part for part in self.parts if isinstance(part, Option)]

    def spell(self, spelling: Callable[[Option], str]) -> str:
        """The text, with each option written by ``spelling``."""
        return "".join(part if isinstance(part, str) else spelling(part) for part in self.parts)


def option(name: str, value: Any = None, *, text: str | None = None) -> Message:
    """Name an option: ``name=`` or ``name='value'``, unless ``text`` words it otherwise."""
    written = f"{name}=" if value is None else f"{name}={value!r}"
    return Message(Option(name, value, text or written))


def message_of(error: BaseException | str) -> Message:
    """What an error or a warning says, with any options that it carries."""
    first = error.args[0] if isinstance(error, BaseException) and error.args else error
    return Message(first if isinstance(first, Message) else str(error))


def fault_of(error: BaseException) -> Message:
    """What is wrong, without the advice."""
    return Message(getattr(error, "fault", None) or message_of(error))


def with_context(context: str, error: BaseException) -> InputError:
    """The same error, with its fault preceded by where it arose."""
    return InputError(context + fault_of(error), getattr(error, "advice", ""))
