"""What a file is read with."""

from ast import literal_eval
from collections.abc import Sequence
from dataclasses import dataclass

from permlearn._runtime.messages import Message, option

LAYOUTS = ("ranks", "orders", "text", "scores", "long", "pairs", "best_worst")


@dataclass(frozen=True)
class Options:
    """The arguments of `read_rankings`."""

    ranking: str | Sequence[str] | None = None
    layout: str | None = None
    weights: str | None = None
    features: Sequence[str] = ()
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    id_column: str | None = None
    item_column: str | None = None
    value_column: str | None = None
    higher_is_better: bool | None = None
    sep: str | None = None
    transpose: bool = False
    result: str | Sequence[str] | None = None
    wins: str | Sequence[str] | None = None
    unranked: str | None = None
    weight_kind: str | None = None
    groups: str | Sequence[str] | bool | None = None
    time: str | bool | None = None

    def refuse(self, reason: str, *names: str) -> None:
        """Raise if any of these options was given."""
        if given := next((name for name in names if getattr(self, name)), None):
            raise ValueError(f"{reason}, so " + option(given) + " does not apply. Drop it.")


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
