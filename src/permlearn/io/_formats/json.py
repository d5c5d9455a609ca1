"""JSON and JSON Lines: records, columns, or lists of items."""

import json
import re
from typing import Any

import pandas as pd

from permlearn.exceptions import InputError
from permlearn.io._formats import frames
from permlearn.io._table.columns import Table

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_START = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{]|\[\s*"[^\n]*\]\s*(\n\s*\[|\Z))')
_SPACE = re.compile(r"\s*")


def is_json(text: str, suffix: str) -> bool:
    return suffix in _SUFFIXES or bool(_START.match(text))


def read(text: str) -> Table:
    values = _parse(text)
    frame = _to_frame(_find_rows(values[0]) if len(values) == 1 else values)
    if frame.empty:
        raise InputError("The file is empty.", "It needs a record for each ranking.")
    return frames.tabulate(frame, lambda row: f"Record {row + 1}")


def _parse(text: str) -> list[Any]:
    """The values that follow one another: one in JSON, and one a line in JSON Lines."""
    decoder = json.JSONDecoder()
    values = []
    end = 0
    try:
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            values.append(value)
    except json.JSONDecodeError as error:
        place = f"Line {error.lineno}, column {error.colno}"
        raise InputError(f"{place} is not valid JSON ({error.msg}).", "Correct it.") from None
    except RecursionError:
        raise InputError("The JSON is nested too deeply.", "Write a record for each row.") from None
    return values


def _find_rows(document: Any) -> Any:
    """The rows of a lone document, out of any wrapper such as ``{"data": [...]}``."""
    if isinstance(document, list):
        has_rows = all(isinstance(row, list | dict) for row in document)
        return document if has_rows else [document]
    if not isinstance(document, dict):
        return [document]
    if {"columns", "data"} <= document.keys():  # As pandas writes it with orient="split".
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    parts = list(document.values())
    if parts and all(isinstance(part, dict) for part in parts):
        return _from_mapping(document)
    if len(parts) > 1 and all(isinstance(part, list) for part in parts):
        if _are_named_orders(parts):
            return [{"id": name, "ranking": order} for name, order in document.items()]
        if len(set(map(len, parts))) == 1:
            return document
    tables = [name for name, part in document.items() if _is_table(part)]
    if len(tables) > 1:
        raise InputError(f"The file holds several tables, under {tables}.", "Save one by itself.")
    return document[tables[0]] if tables else [document]


def _is_table(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and all(isinstance(r, list | dict) for r in part)


def _are_named_orders(lists: list[list[Any]]) -> bool:
    """Whether each list names items once each, and the lists share them. Columns would not."""
    if not all(isinstance(name, str) for names in lists for name in names):
        return False
    sets = [set(names) for names in lists]
    are_distinct = list(map(len, sets)) == list(map(len, lists))
    return are_distinct and len(set().union(*sets)) < sum(map(len, sets))


def _from_mapping(document: dict[str, dict[str, Any]]) -> Any:
    """Records by name; or columns by row number, which is how pandas writes a frame."""
    inner = next(iter(document.values()))
    if all(map(str.isdigit, inner)) and not all(map(str.isdigit, document)):
        return document
    return [{"": name, **record} for name, record in document.items()]


def _to_frame(rows: Any) -> pd.DataFrame:
    if isinstance(rows, dict) or all(isinstance(row, dict) for row in rows):
        return pd.DataFrame(rows, dtype=object)
    kind = dict if isinstance(rows[0], dict) else list
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, kind):
            raise InputError(
                f"Record {number} is {json.dumps(row)[:40]}.",
                "Make every record an object, or every record a list of items.",
            )
    if all(isinstance(cell, int | float | None) for row in rows for cell in row):
        # Numbers may be positions or items, and numbered headers make the reader ask.
        return pd.DataFrame(rows, dtype=object).rename(columns=lambda number: number + 1)
    return pd.DataFrame({"ranking": pd.Series(rows, dtype=object)})
