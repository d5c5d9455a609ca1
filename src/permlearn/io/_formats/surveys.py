"""The headers that survey tools write, which take more than one row."""

import re
from collections.abc import Sequence
from itertools import chain, groupby, takewhile, zip_longest

import numpy as np

from permlearn.io._table.cells import fold, tidy, to_number, worded_position
from permlearn.io._table.columns import Column, Heading, Table

Rows = list[list[str]]

# A status in Qualtrics is words, or a sum of flags. These mark what no respondent gave.
_VOID_WORDS = re.compile(r"preview|spam|survey test")
_PREVIEW = 1
_TEST = 2
_SPAM = 8


def qualtrics_header(rows: Rows) -> tuple[list[Heading], int] | None:
    """The headings and the number of rows that they take, if Qualtrics wrote these rows."""
    if len(rows) < 2:
        return None
    keys, texts = rows[:2]
    ids = "".join(chain(*rows[2:3]))
    if '"ImportId"' in ids or keys[:1] + texts[:1] == ["StartDate", "Start Date"]:
        return _qualtrics(keys, texts, " - "), 2 + ("ImportId" in ids)
    if "'ImportId'" in ids or ("V1", "ResponseID") in zip(keys, texts, strict=False):  # Older.
        headings = _qualtrics(keys, texts, "-")
        for at, (key, text) in enumerate(zip(keys, texts, strict=False)):
            if re.fullmatch(r"V\d+", key):
                headings[at] = Heading(text, text, is_bookkeeping=True)
        return headings, 2 + ("ImportId" in ids)
    return None


def _qualtrics(keys: list[str], texts: list[str], dash: str) -> list[Heading]:
    def question(pair: tuple[str, str]) -> str:
        return found[1] if (found := re.fullmatch(r"(.+)[_ ]\d+(?:_TEXT|_RANK)?", pair[0])) else ""

    headings = []
    for name, group in groupby(zip(keys, [*texts, *[""] * len(keys)], strict=False), question):
        pairs = list(group)
        parts = [text.split(dash)[:-1] for key, text in pairs if not key.endswith("_TEXT")]
        shared = takewhile(lambda same: len(set(same)) == 1, zip(*parts, strict=False))
        wording = "".join(same[0] + dash for same in shared)  # What all of them begin with.
        for key, text in pairs:
            label = text[len(wording) :].strip() or key
            words = text.replace(" - Selected Choice", "")
            if re.search(r"_TEXT$|_DO(_|$)|^DO[- ]|^Status$|^LocationAccuracy$", key, re.I):
                headings.append(Heading(key, key, is_bookkeeping=True))
            elif name:
                is_item = label.startswith("Choice ") or not worded_position(label)
                headings.append(Heading(key, label, name, False, is_item, wording, words))
            else:
                headings.append(Heading(key, key, text=words))
    return headings


def find_question(columns: Sequence[Column]) -> str:
    """The wording of the one question that these columns answer, if their headers give it."""
    first = columns[0].heading
    if len({column.heading.question for column in columns}) > 1:
        return ""
    if first.wording:
        return tidy(first.wording.replace(" - Selected Choice", "").removesuffix("-").rstrip(" -"))
    asked = first.question if len(columns) > 1 else first.text or first.name
    # A single word is a code or a name, such as "Q3" or "ranking".
    is_sentence = len(asked.split()) > 1 or asked.endswith(("?", "？"))
    return tidy(asked) if is_sentence else ""


def clean_qualtrics(table: Table) -> Table:
    """Blank the code for a question that was seen but not answered, and drop the previews."""
    table.columns = [c.transform(lambda v: v.mask(v.isin([-99, "-99"]))) for c in table.columns]
    for status in table.matches("Status")[:1]:
        codes, texts = status.coded
        is_void = np.array([_is_void(text) for text in texts])[codes]
        if is_void.all():
            table.note("Every response is a preview, a test or spam.", "They were all kept.")
        elif is_void.any():
            fault = f"is no respondent. Left out {is_void.sum():,} preview, test or spam row(s)."
            table.note(table.quote(status, is_void) + fault)
            return table.take(np.flatnonzero(~is_void))
    return table


def _is_void(status: str) -> bool:
    if re.fullmatch("[0-9]{1,4}", status):
        return bool(int(status) & (_PREVIEW | _TEST | _SPAM))
    return bool(_VOID_WORDS.search(fold(status)))


def starts_two_rows(rows: Rows, number: int) -> bool:
    """SurveyMonkey: a question over its first column only, and the items in the row below."""
    if number + 1 >= len(rows) or len(rows[number]) != len(rows[number + 1]):
        return False
    top, below, *data = rows[number:]
    while len(top) > 1 and not (top[-1] or below[-1]):  # Trailing separators.
        top = top[:-1]
        below = below[:-1]
    alone = ["" if question else name for question, name in zip(top, below, strict=True)]
    return (
        bool(top[0])
        and sum(map(bool, top)) > 1
        and any(b and not a for a, b in zip(top, below, strict=True))
        and (not below[0] or not all(top))
        and all(a or b for a, b in zip(top, below, strict=True))
        and not all(below)
        and all(to_number(cell) is None for cell in below if cell)
        and (names_numbers(alone, data) or not {*filter(None, below)} & {*chain(*data)})
    )


def names_numbers(row: list[str], data: Rows) -> bool:
    """Whether a row has a word above a column of numbers, as no row of data would."""
    columns = ([to_number(cell) for cell in cells if cell] for cells in zip_longest(*data))
    return any(
        to_number(name) is None and None not in values and any(v == v for v in values)
        for name, values in zip(row, columns, strict=False)
    )


def survey_monkey(questions: list[str], items: list[str]) -> list[Heading]:
    headings = []
    question = ""
    for number, (top, item) in enumerate(zip(questions, items, strict=True)):
        question = top or question
        goes_on = any(items[number + 1 : number + 2]) and not questions[number + 1]
        if (top and not goes_on) or not (top or item):
            headings.append(Heading(top, top))
        else:
            is_item = not (item.isdigit() or worded_position(item))
            headings.append(Heading(f"{question} [{item}]", item, question, is_item=is_item))
    return headings
