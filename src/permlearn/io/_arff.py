"""WEKA-LR's xarff: ARFF with an attribute of type RANKING."""

import re

import pandas as pd

from permlearn.io._sheet import Column, Heading, Sheet

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_FIELD = re.compile(rf"""\s*({_QUOTED}|[^,%'"][^,%]*|)\s*(,|%.*|$)""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)


def is_arff(text: str) -> bool:
    return bool(re.match(r"(?:\s|%.*\n)*+@(?:relation|attribute)\b", text, re.I))


def read_arff(text: str, notes: list[str]) -> Sheet:
    names: list[str] = []
    kinds: list[str] = []
    declared: dict[int, list[str]] = {}
    rows, numbers, in_data = [], [], False
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("%") or line.lower().startswith("@relation"):
            continue
        if in_data:
            fields = _split(line, number)
            if len(fields) != len(names) or line.startswith("{"):
                raise ValueError(
                    f"Line {number} has {len(fields)} values for {len(names)} attributes. Give "
                    "each a value, with ? for a missing one; sparse rows are not read."
                )
            rows.append(fields)
            numbers.append(number)
        elif found := _ATTRIBUTE.fullmatch(line):
            if listed := re.match(r"ranking\s*\{(.*)\}", found[2], re.I):
                declared[len(names)] = [item for item in _split(listed[1], number) if item]
            names.append(_unquote(found[1]))
            kinds.append(found[2].lower())
        elif not (in_data := line.lower().startswith("@data")):
            raise ValueError(f"Line {number} should start with @attribute or @data: {line[:40]!r}.")
    if len(declared) != 1 or not rows:
        raise ValueError(
            f"The file has {len(declared)} RANKING attributes and {len(rows)} rows. It needs one, "
            "such as '@attribute L RANKING {L1,L2}', and rows after '@data'."
        )
    columns = [
        Column(Heading(name, name), pd.Series(cells, dtype=object), is_nominal=kind.startswith("{"))
        for name, kind, cells in zip(names, kinds, zip(*rows, strict=True), strict=True)
    ]
    [(at, items)] = declared.items()
    sheet = Sheet(columns, lambda row: f"Line {numbers[row]}", notes, [columns[at]], "text", items)
    for column, kind in zip(columns, kinds, strict=True):
        if kind.startswith(("numeric", "real", "integer")):
            sheet.require_numbers(column, column.numbers, "a number")
    return sheet


def _split(line: str, number: int) -> list[str | None]:
    fields, at = [], 0
    while found := _FIELD.match(line, at):
        fields.append(None if found[1].strip() == "?" else _unquote(found[1].strip()))
        if found[2] != ",":
            return fields
        at = found.end()
    raise ValueError(
        f"Line {number}, value {len(fields) + 1} has a stray quote. Close or remove it."
    )


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
