"""What the text of one cell or header means."""

import math
import re
import unicodedata
from functools import lru_cache

_MISSING = {
    "",
    *[
        r"na",
        r"n/a",
        r"#n/a",
        r"n.a.",
        r"nan",
        r"null",
        r"none",
        r"<na>",
        r"\n",
        r"-",
        r"–",
        r"—",
        r"?",
        r".",
    ],
}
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
GROUPED = {
    mark: re.compile(_THOUSANDS.replace("D", mark).replace("G", group))
    for mark, group in (".,", ",.")
}
# A number as a paper prints it: perhaps in bold, with its spread, or with a footnote's mark.
_REPORTED = re.compile(
    r"(?:\*\*|\\textbf\{|\$)?([-+−]?[0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?) ?%?(?:\*\*|\})?"
    r"(?: ?\(? ?(?:±|\+/?-|\$?\\pm\$?) ?[0-9.,e-]+ ?%?\)?| ?\([0-9.,]+%?\))?[*†‡}$]*"
)
_BAND = re.compile(r"([0-9]{1,7}) ?(?:[-–—] ?[0-9]{1,7}|\+)|T-?([0-9]{1,7})")
_DURATION = re.compile(r"(?:([0-9]{1,3}):)?([0-9]{1,3}):([0-5][0-9](?:[.,][0-9]+)?)")
#: Whether a folded text says that an item took part and failed; or that it took no part.
says_failed = re.compile(
    r"nc|dq|dsq|dnf|ret|retired|cut|disqualified|did not finish|oo[mt]|out of (memory|time)"
    r"|time[d_ ]*out|mem[_ ]?out|crash(ed)?|fail(ed|ure)?|error|diverged"
).fullmatch
says_absent = re.compile(r"dns|dnq|dnp|wd|withdrawn|did not start").fullmatch
#: Whether it is what a cast vote record puts where a voter marked nobody, or more than one.
is_ballot_mark = re.compile(r"\$?(under ?vote|over ?vote|skipped|no ranking)").fullmatch
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
#: Whether these digits would change if read as a number, as ``01234`` would.
is_code = re.compile(r"\+?0[0-9]+|\+[0-9]{7,}|[0-9]{16,}").fullmatch
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
is_date = re.compile(
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    r"|[0-9]{1,2}[ -][A-Za-z]{3,9}[ -][0-9]{2,4}|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4}"
    r"|[0-9]{1,2}\. [0-9]{1,2}\. [0-9]{4}"
    # With a weekday, an ordinal or a stop, as in Sat, 3rd of Feb. 2024.
    r"|(?i:(?:[a-z]{3,9},? )?(?:[0-9]{1,2}(?:st|nd|rd|th|\.)? (?:of )?"
    + _MONTH
    + "|"
    + _MONTH
    + r" [0-9]{1,2}(?:st|nd|rd|th)?),? [0-9]{4})"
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


@lru_cache(maxsize=2**14)  # Recognising a table folds the same few names many times.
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
    if text.endswith("-"):  # As accounts write it.
        text = "-" + text[:-1]
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip("$€£¥ ")
    if GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^0-9+\-{decimal}]", "", text)
    text = text.replace(",", ".") if decimal == "," else text
    return float(text) if _PLAIN.fullmatch(text) else None


def to_score(text: str, decimal: str) -> float | None:
    """Like `to_number`, but ``5 (best)``, ``81.2 ± 0.4`` and a time of ``1:23.45`` count too."""
    number = labelled_number(text) or to_number(text, decimal)
    if number is not None:
        return number
    if reported := _REPORTED.fullmatch(text):
        return to_number(reported[1], decimal)
    return to_seconds(text) if re.search(r"[.,][0-9]+$", text) else None


def to_position(text: str, decimal: str) -> float | None:
    """Like `to_score`, but ``1st``, ``First choice`` and ``=2`` count too."""
    return worded_position(text) or to_score(text.removeprefix("=") or text, decimal)


def to_result(text: str, decimal: str) -> float | None:
    """Like `to_position`, where a result is expected: also ``T2``, ``4-5``, ``5+`` and ``2:03``."""
    number = to_position(text, decimal)
    if number is not None:
        return number
    if band := _BAND.fullmatch(text):
        return float(band[1] or band[2])
    return to_seconds(text)


def to_seconds(text: str) -> float | None:
    if not (found := _DURATION.fullmatch(text)):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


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


def escape(name: str) -> str:
    """Protect the marks that part the items of a ranking in one cell."""
    return re.sub(r"[\\>=|<;,]", r"\\\g<0>", name)
