"""ARFF, and WEKA-LR's xarff, which adds an attribute of type RANKING."""

import re

import pandas as pd

from permlearn.exceptions import InputError
from permlearn.io._table.columns import Column, Heading, Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_FIELD = re.compile(rf"""\s*({_QUOTED}|[^,%'"][^,%]*|)\s*(,|%.*|$)""")
_TABBED_FIELD = re.compile(rf""" *({_QUOTED}|[^\t%'"][^\t%]*) *(\t+(?!%)|\s*%.*|$)""")
_WEIGHT = re.compile(r"[,\s]\s*\{\s*([0-9.]+(?:[eE][+-]?[0-9]+)?)\s*\}\s*(?:%.*)?$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)


is_arff = re.compile(r"(?:\s|%.*\n)*+@(?:relation|attribute)\b", re.I).match


def read(text: str) -> Table:
    attributes: list[tuple[str, str]] = []
    declared: dict[int, list[str]] = {}
    rows = {}
    weights = []
    in_data = False
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("%") or line.lower().startswith("@relation"):
            continue
        if in_data:
            weighted = _WEIGHT.search(line) if "}" in line else None
            weights.append(weighted[1] if weighted else "1")
            values = line[: weighted.start()].rstrip(", \t") if weighted else line
            rows[number] = fields = _split_row(values, number, len(attributes))
            if len(fields) != len(attributes) or line.startswith("{"):
                raise InputError(
                    f"Line {number} has {len(fields)} values for {len(attributes)} attributes.",
                    "Give each a value, with ? for a missing one; sparse rows are not read.",
                )
        elif found := _ATTRIBUTE.fullmatch(line):
            if listed := re.match(r"ranking\s*\{(.*)\}", found[2], re.I):
                declared[len(attributes)] = [item for item in _split(listed[1], number) if item]
            attributes.append((_unquote(found[1]), found[2].lower()))
        elif not (in_data := line.lower().startswith("@data")):
            raise InputError(f"Line {number} should start with @attribute or @data: {line[:40]!r}.")
    if len(declared) > 1 or not rows:
        raise InputError(
            f"The file has {len(declared)} RANKING attributes and {len(rows)} rows.",
            "It needs at most one, and rows after '@data'.",
        )
    line_numbers = list(rows)
    table = Table([], lambda row: f"Line {line_numbers[row]}")
    for (name, kind), cells in zip(attributes, zip(*rows.values(), strict=True), strict=True):
        column = Column(Heading(name, name), pd.Series(cells), is_nominal=kind.startswith("{"))
        table.columns.append(column)
        if kind.startswith(("numeric", "real", "integer")):
            table.require_numbers(column, column.numbers)
    for at, items in declared.items():
        table.ranking = [table.columns[at]]
        table.layout = "text"
        table.items = items
    if set(weights) != {"1"}:
        name = "count" if all(map(str.isdigit, weights)) else "survey_weight"
        table.columns.append(Column(Heading(name, name), pd.Series(weights), is_in_file=False))
    return table


def _split_row(line: str, number: int, n_values: int) -> list[str | None]:
    """Commas or tabs part the values."""
    is_tabbed = "\t" in line and re.sub(_QUOTED, "", line).count(",") < n_values - 1
    return _split(line, number, _TABBED_FIELD if is_tabbed else _FIELD)


def _split(line: str, number: int, field: re.Pattern[str] = _FIELD) -> list[str | None]:
    fields: list[str | None] = []
    at = 0
    while found := field.match(line, at):
        value = found[1].strip()
        fields.append(None if value == "?" else _unquote(value))
        if not found[2] or "%" in found[2]:
            return fields
        at = found.end()
    raise InputError(f"Line {number}, value {len(fields) + 1} has a stray quote.", "Close it.")


def _unquote(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text[1:-1])
