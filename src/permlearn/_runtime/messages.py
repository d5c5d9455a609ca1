"""Messages that carry the options they name, so that each interface can spell them its own way.

``"Choose one with " + option("sheet") + "."`` is an ordinary string that reads ``sheet=``. Raised
or warned with, it lets the command line print ``--sheet`` without searching the text, which may
quote a user's data.
"""

from collections.abc import Callable
from typing import Any, NamedTuple


class Option(NamedTuple):
    """An argument that a message names, perhaps with a value, and how Python users write it."""

    name: str
    value: Any
    text: str


class Message(str):
    """Text made of plain strings and options. Join with ``+``; an f-string loses the options."""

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
