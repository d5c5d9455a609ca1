"""ARFF, and WEKA-LR's xarff, which adds an attribute of type RANKING."""

import re

import pandas as pd

from permlearn.io._table.columns import Column, Heading, Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_FIELD = re.compile(rf"""\s*({_QUOTED}|[^,%'"][^,%]*|)\s*(,|%.*|$)""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)


is_arff = re.compile(r"(?:\s|%.*\n)*+@(?:relation|attribute)\b", re.I).match


def read(text: str) -> Table:
    attributes: list[tuple[str, str]] = []
    declared: dict[int, list[str]] = {}
    rows, in_data = {}, False
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("%") or line.lower().startswith("@relation"):
            continue
        if in_data:
            rows[number] = fields = _split(line, number)
            if len(fields) != len(attributes) or line.startswith("{"):
                raise ValueError(
                    f"Line {number} has {len(fields)} values for {len(attributes)} attributes. "
                    "Give each a value, with ? for a missing one; sparse rows are not read."
                )
        elif found := _ATTRIBUTE.fullmatch(line):
            if listed := re.match(r"ranking\s*\{(.*)\}", found[2], re.I):
                declared[len(attributes)] = [item for item in _split(listed[1], number) if item]
            attributes.append((_unquote(found[1]), found[2].lower()))
        elif not (in_data := line.lower().startswith("@data")):
            raise ValueError(f"Line {number} should start with @attribute or @data: {line[:40]!r}.")
    if len(declared) > 1 or not rows:
        raise ValueError(
            f"The file has {len(declared)} RANKING attributes and {len(rows)} rows. It needs at "
            "most one, and rows after '@data'."
        )
    table = Table([], lambda row: f"Line {list(rows)[row]}")
    for (name, kind), cells in zip(attributes, zip(*rows.values(), strict=True), strict=True):
        column = Column(Heading(name, name), pd.Series(cells), is_nominal=kind.startswith("{"))
        table.columns.append(column)
        if kind.startswith(("numeric", "real", "integer")):
            table.require_numbers(column, column.numbers)
    for at, items in declared.items():
        table.ranking, table.layout, table.items = [table.columns[at]], "text", items
    return table


def _split(line: str, number: int) -> list[str | None]:
    fields, at = [], 0
    while found := _FIELD.match(line, at):
        fields.append(None if found[1].strip() == "?" else _unquote(found[1].strip()))
        if found[2] != ",":
            return fields
        at = found.end()
    raise ValueError(f"Line {number}, value {len(fields) + 1} has a stray quote. Close it.")


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
