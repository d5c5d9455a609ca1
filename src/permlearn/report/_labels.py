"""What a reader sees in the place of a file's headers."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from permlearn._runtime.labels import one_line, short_labels, split_shared

_WIDTH = 80
_LONG_ITEM = 30
_PLAIN_NAME = re.compile(r"[^\s,?]{1,24}( [^\s,?]{1,12})?")
_PHRASE = re.compile(r"[,;:?]| (and|or) |( .+){2}")
_INSTRUCTION = re.compile(
    r"\s*\(?(please )?(select|tick|check|choose|mark) (all|any|one)\b[^.?)\[-]*[.)]*", re.I
)


@dataclass(frozen=True)
class Labels:
    """Whatever is not listed goes by its own name."""

    items: Mapping[Hashable, str] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    wording: Mapping[str, str] = field(default_factory=dict)  #: each column's whole header
    shared: str = ""  #: the wording that was taken off the items

    def item(self, name: Hashable) -> str:
        return self.items.get(name, str(name))

    def named(self, name: Hashable) -> str:
        """An item within a sentence, where a phrase needs quotation marks."""
        label = self.item(name)
        return f"“{label}”" if _PHRASE.search(label) else label

    def column(self, name: str) -> str:
        return self.columns.get(name, name)

    def stem(self, name: str) -> str:
        """A column's whole wording, with … for its label; empty if the label says it all."""
        label = self.column(name)
        whole = self.wording.get(name, name)
        if whole == label or name not in self.wording:
            return ""
        return re.sub(rf"^(.*)(?<!\w){re.escape(label)}(?!\w)", r"\1…", whole)

    def quoted(self, name: str) -> str:
        """A column within a sentence, where a question or a phrase needs quotation marks."""
        label = self.column(name)
        is_plain = label == self.wording.get(name, name) and _PLAIN_NAME.fullmatch(label)
        return label if is_plain else f"“{label}”"


def make_labels(
    items: Iterable[Hashable], columns: Iterable[str], wording: Mapping[str, str]
) -> Labels:
    """``wording`` has the questions of the columns whose names are only codes."""
    items = list(items)
    texts = [one_line(item) for item in items]
    shared = ""
    if len(texts) > 1 and max(map(len, texts)) > _LONG_ITEM:
        shared, texts = split_shared(texts)
    whole = {name: one_line(wording.get(name, name)) for name in columns}
    asked = [_INSTRUCTION.sub("", text) or text for text in whole.values()]
    short = short_labels(asked, _WIDTH, taken=texts)
    # What is left of a question is no question.
    short = [
        label if label == text else label.rstrip("?？") or label
        for label, text in zip(short, asked, strict=True)
    ]
    # A survey may put one question twice, under two codes.
    labels = {
        name: label if short.count(label) == 1 else f"{label} ({name})"
        for name, label in zip(whole, short, strict=True)
    }
    return Labels(dict(zip(items, texts, strict=True)) if shared else {}, labels, whole, shared)


def percent(share: float) -> str:
    """The one way that a share is written. Noise in its last digits must not tip the rounding."""
    if share != share:
        return "–"
    share = round(share, 9)
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share + 1e-12:.0%}"


def plus_minus(margin: float) -> str:
    """A margin in percentage points."""
    points = 100 * margin
    return f"±{points:.0f}" if points >= 0.95 else f"±{max(points, 0.1):.1f}"


def decimal(value: float, digits: int = 1) -> str:
    if value != value:
        return "–"
    return f"{round(value, 9) + 1e-12:z,.{digits}f}".replace("-", "−")


def in_a_list(values: Iterable[object], most: int = 6, joint: str = "and") -> str:
    """``a, b and c``."""
    names = [str(value) for value in values]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
