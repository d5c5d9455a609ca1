"""What the text of one cell or header means."""

import math
import re
import unicodedata
from collections.abc import Iterable

_MISSING = {"", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "<na>", "-", "–", "—", "?", "."}
_WORDS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_ORDINALS = {word: number for number, word in enumerate(_WORDS.split(), start=1)}
_NOUN = r"(?:rank(?:ing)?|choice|pos(?:ition)?|place|pref(?:erence)?|priority|pick|top)"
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
_CODE = re.compile(r"\+?0[0-9]+|\+[0-9]{7,}|[0-9]{16,}")
_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[+-]?inf", re.I)
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}(?:[G' ’][0-9]{2,3})*[G' ’][0-9]{3}(?:[D][0-9]*)?"
_GROUPED = {
    mark: re.compile(_THOUSANDS.replace("D", mark).replace("G", group))
    for mark, group in (".,", ",.")
}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_DATE = re.compile(
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    r"|[0-9]{1,2}[ -][A-Za-z]{3,9}[ -][0-9]{2,4}|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4}"
    r"|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?)(?:[ T,].*)?"
)


def tidy(text: str) -> str:
    """Without the spaces and marks around it that nobody can see."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\u200b\ufeff")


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


def worded_position(text: str) -> int | None:
    """The position in ``1st``, ``Rank 2`` or ``First choice``; None for a bare number."""
    found = _POSITION.fullmatch(text.casefold())
    if not found or text.isdigit():
        return None
    return _ORDINALS.get(found["number"]) or int(found["number"])


def mentioned_position(text: str) -> int | None:
    """The one position that a longer text mentions, as ``Your 3rd pick`` does."""
    found = ["".join(groups) for groups in _ORDINAL.findall(text.casefold())]
    return _ORDINALS.get(found[0]) or int(found[0]) if len(found) == 1 else None


def scale_end(text: str) -> int:
    """1 for words such as ``Most liked``, -1 for such as ``Least favourite``, and otherwise 0."""
    words = text.casefold().replace("_", " ")
    return -1 if _WORST.search(words) else int(bool(_BEST.search(words)))


def labelled_number(text: str) -> int | None:
    """The number at an end of a scale, as in ``1 - Most liked`` or ``5 (best)``."""
    found = _LABELLED.fullmatch(text)
    return int(found[1]) if found and scale_end(text) else None


def is_code(text: str) -> bool:
    """Whether these digits would change if read as a number, as ``01234`` would."""
    return bool(_CODE.fullmatch(text))


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def guess_decimal(cells: Iterable[str], separator: str) -> str:
    """The decimal mark that a file's numbers give away."""
    comma = point = False
    doubtful = None
    for cell in cells:
        if not re.fullmatch(r"[+-]?[0-9][0-9.,' ]*(?:[eE][+-]?[0-9]+)?", cell) or is_date(cell):
            continue
        grouped = any(pattern.fullmatch(cell) for pattern in _GROUPED.values())
        if re.fullmatch(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
            doubtful = doubtful or (cell if "," in cell else None)
        elif grouped and cell.count(",") + cell.count("."):
            comma |= bool(_GROUPED[","].fullmatch(cell))
            point |= bool(_GROUPED["."].fullmatch(cell))
        elif cell.count(",") + cell.count(".") == 1:
            comma, point = comma or "," in cell, point or "." in cell
    if doubtful and not (comma or point) and separator != ",":
        raise ValueError(
            f"The number {doubtful} could have a decimal comma or a thousands separator. "
            "Give decimal=',' or decimal='.'."
        )
    return "," if comma and not point else "."
