"""What the text of one cell or header means."""

import math
import re
import unicodedata
from collections.abc import Iterable

from permlearn.io._data import advice

_MISSING = {"", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "<na>", "-", "–", "—", "?", "."}
_WORDS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_ORDINALS = {word: number for number, word in enumerate(_WORDS.split(), start=1)}
_NOUN = (
    r"(?:rank(?:ing)?|choice|pos(?:ition)?|place|pref(?:erence)?|priority|pick|top|platz|rang|wahl"
    r"|choix|classement|puesto|lugar|posici[oó]n|posizione|scelta|plaats|keuze)"
)
_POSITION = re.compile(
    rf"(?P<before>{_NOUN}[ _.#-]*|#)?(?P<number>[0-9]{{1,7}}|{'|'.join(_ORDINALS)})"
    rf"(?P<ending>st|nd|rd|th|\.|º|°|=)?(?P<after>[ _-]*{_NOUN})?(?: *\(.*\))?"
)
_ORDINAL = re.compile(
    rf"\b(?:([0-9]{{1,7}})(?:st|nd|rd|th)|({'|'.join(_ORDINALS)})|{_NOUN}[ _.#-]*([0-9]{{1,7}}))\b"
)
_BEST = re.compile(r"\b(?:best|most|highest|top|first|favou?rite|winner)\b|^high$")
_WORST = re.compile(r"\b(?:worst|least|lowest|bottom|last|loser)\b|^low$")
_LABELLED = re.compile(r"([0-9]{1,7}) *(?:\(.*\)|[-–=:] *\D.*)")
_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[+-]?inf", re.I)
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}(?:[G' ’][0-9]{2,3})*[G' ’][0-9]{3}(?:[D][0-9]*)?"
_GROUPED = {
    mark: re.compile(_THOUSANDS.replace("D", mark).replace("G", group))
    for mark, group in (".,", ",.")
}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
#: What stands in place of a result, for an item that came last and for one that took no part.
FAILED = re.compile(r"nc|dq|dsq|dnf|ret|retired|cut|disqualified|did not finish")
ABSENT = re.compile(r"dns|dnq|dnp|wd|withdrawn|did not start")
#: Whether these digits would change if read as a number, as ``01234`` would.
is_code = re.compile(r"\+?0[0-9]+|\+[0-9]{7,}|[0-9]{16,}").fullmatch
is_date = re.compile(
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    r"|[0-9]{1,2}[ -][A-Za-z]{3,9}[ -][0-9]{2,4}|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4}"
    r"|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?)(?:[ T,].*)?"
).fullmatch


def tidy(text: str) -> str:
    """Without the spaces and marks around it that nobody can see."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\u200b\ufeff")


def cell_text(cell: object) -> str:
    """A cell as a spreadsheet shows it: 2.0 is ``2``."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15
    return f"{cell:.0f}" if is_whole else tidy(str(cell))


def plain_words(name: str) -> str:
    """``ResponseId`` and ``response_id`` both become ``response id``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def header_words(name: str) -> tuple[str, ...]:
    """Like `plain_words`, but ``player1`` is two words."""
    return tuple(re.findall(r"\d+|[^\d ]+", plain_words(name)))


def fold(text: str) -> str:
    """The form in which two typings of one name agree."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def protect(text: str) -> str:
    """Put a quote before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_number(text: str, decimal: str = ".") -> float | None:
    """The number; NaN for a missing one; None for other text."""
    if text.casefold() in _MISSING:
        return math.nan
    text = unicodedata.normalize("NFKC", text).strip("$€£¥% ").replace("−", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip("$€£¥ ")
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^0-9+\-{decimal}]", "", text)
    text = text.replace(",", ".") if decimal == "," else text
    return float(text) if _PLAIN.fullmatch(text) else None


def to_score(text: str, decimal: str) -> float | None:
    """Like `to_number`, but ``5 (best)`` counts too."""
    return labelled_number(text) or to_number(text, decimal)


def to_position(text: str, decimal: str) -> float | None:
    """Like `to_score`, but ``1st`` and ``First choice`` count too."""
    return worded_position(text) or to_score(text, decimal)


def list_items(cell: str) -> list[str]:
    return [fold(item) for item in re.split(r"->|[>=;,|]", cell) if item.strip()]


def worded_position(text: str) -> int | None:
    """The position in ``1st``, ``Rank 2`` or ``First choice``; None for a bare number."""
    found = _POSITION.fullmatch(text.casefold())
    return _count(found["number"]) if found and not text.isdigit() else None


def _count(word: str) -> int:
    return _ORDINALS.get(word) or int(word)


def mentioned_position(text: str) -> int | None:
    """The one position that a longer text mentions, as ``Your 3rd pick`` does."""
    found = ["".join(groups) for groups in _ORDINAL.findall(text.casefold())]
    return _count(found[0]) if len(found) == 1 else None


def without_positions(text: str) -> str:
    return re.sub("[0-9]+", "", _ORDINAL.sub("", text.casefold()))


def lone_number(text: str) -> int | None:
    """The number beside a word in any language, as in ``Sija 4``."""
    found = re.fullmatch(r"\D+ ([0-9]{1,7})|([0-9]{1,7})\.? ?\D+", text)
    return int(found[1] or found[2]) if found else None


def scale_end(text: str) -> int:
    """1 for words such as ``Most liked``, -1 for such as ``Least favourite``, and otherwise 0."""
    words = text.casefold().replace("_", " ")
    return -1 if _WORST.search(words) else int(bool(_BEST.search(words)))


def labelled_number(text: str) -> int | None:
    """The number at an end of a scale, as in ``1 - Most liked`` or ``5 (best)``."""
    found = _LABELLED.fullmatch(text)
    return int(found[1]) if found and scale_end(text) else None


def guess_decimal(cells: Iterable[str], separator: str) -> str:
    """The decimal mark that a file's numbers give away."""
    marks: set[str] = set()
    doubtful = None
    for cell in cells:
        if not re.fullmatch(r"[+-]?[0-9][0-9.,' ]*(?:[eE][+-]?[0-9]+)?", cell) or is_date(cell):
            continue
        if re.fullmatch(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
            doubtful = doubtful or (cell if "," in cell else None)
        elif own := re.findall("[.,]", cell):
            grouped = [mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(cell)]
            marks.update(grouped or (own if len(own) == 1 else ()))
    if doubtful and not marks and separator != ",":
        raise ValueError(
            f"The number {doubtful} could have a decimal comma or a thousands separator. "
            + advice("Give `decimal=','` or `decimal='.'`.")
        )
    return "," if marks == {","} else "."
