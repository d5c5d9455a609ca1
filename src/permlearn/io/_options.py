"""What a file is read with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from permlearn._runtime.messages import option
from permlearn.exceptions import InputError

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
    id_column: str | Sequence[str] | None = None
    item_column: str | None = None
    value_column: str | None = None
    higher_is_better: bool | Sequence[bool] | None = None
    sep: str | None = None
    transpose: bool = False
    result: str | Sequence[str] | None = None
    wins: str | Sequence[str] | None = None
    unranked: str | None = None
    weight_kind: str | None = None
    groups: str | Sequence[str] | bool | None = None
    time: str | bool | None = None
    day_first: bool | None = None
    status_column: str | None = None
    entry_features: str | Sequence[str] | None = None
    minimize: str | Sequence[str] | None = None
    spellings: Mapping[str, str] | None = None

    def refuse(self, reason: str, *names: str) -> None:
        """Raise if any of these options was given."""
        if given := next((name for name in names if getattr(self, name)), None):
            raise InputError(f"{reason}, so " + option(given) + " does not apply.", "Drop it.")
