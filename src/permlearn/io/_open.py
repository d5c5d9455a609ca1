"""From a file to its table or its ballots, whatever the format."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from permlearn._runtime.messages import with_context
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._formats import arff, blt, delimited, json, parquet, preflib, workbook
from permlearn.io._formats.foreign import refuse_foreign_suffix
from permlearn.io._formats.source import WORKBOOK_MARKS, read_bytes, unpack
from permlearn.io._layouts.interpret import interpret
from permlearn.io._options import Options
from permlearn.io._table.columns import Table
from permlearn.rankings import RankingData

T = TypeVar("T")
_BALLOT_FORMATS = (("BLT", blt.is_blt, blt.read), ("PrefLib", preflib.is_preflib, preflib.read))
_Use = Callable[[Table], T]


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before any complaint."""
    try:
        yield
    except ValueError as error:
        raise with_context(f"{Path(path).name}: ", error) from None


def parse_rankings(content: bytes, suffix: str, options: Options) -> RankingData:
    source, notes = unpack(content, options.encoding)
    for kind, fits, read in _BALLOT_FORMATS:
        if isinstance(source, str) and fits(source, suffix):
            of_tables = vars(options).keys() - {"encoding", "unranked", "weight_kind"}
            options.refuse(f"{kind} has no columns", *sorted(of_tables))
            return read(source, notes)._with(weight_kind=options.weight_kind or "count")
    return _use_table(source, suffix, notes, options, lambda table: interpret(table, options))


def use_table(path: str | os.PathLike[str], options: Options, use: _Use[T]) -> T:
    """What ``use`` makes of the table in a file."""
    with naming(path):
        content, suffix = read_bytes(Path(path))
        source, notes = unpack(content, options.encoding)
        return _use_table(source, suffix, notes, options, use)


def _use_table(
    source: str | bytes, suffix: str, notes: list[str], options: Options, use: _Use[T]
) -> T:
    if isinstance(source, bytes):
        options.refuse("The file is not text", "sep")
        if source.startswith(WORKBOOK_MARKS):
            return _use_one_sheet(source, options, use)
    options.refuse("The file is not a workbook", "sheet")
    if isinstance(source, bytes):
        return use(parquet.read(source))
    refuse_foreign_suffix(suffix)
    if arff.is_arff(source):
        table = arff.read(source)
    elif json.is_json(source, suffix):
        options.refuse("The file is JSON", "sep", "header", "decimal")
        table = json.read(source)
    else:
        table = delimited.read(source, options)
    return use(replace(table, notes=notes + table.notes))


def _use_one_sheet(content: bytes, options: Options, use: _Use[T]) -> T:
    """The one sheet that can be read. If none can, the complaint is about the largest."""
    sheets = workbook.read_workbook(content, options)
    results = {}
    errors = {}
    for name, sheet in sheets.items():
        try:
            table = workbook.sheet_table(name, sheet, options)
            if len(sheets) > 1:
                table.note(f"Read the sheet {name!r}.", advice("`sheet=` chooses another."))
            results[name] = use(table)
        except ValueError as error:
            errors[name] = error
    if len(results) > 1:
        way_out = advice("Choose one with `sheet=`.")
        raise InputError(f"Several sheets hold rankings: {listing(results)}.", way_out)
    if not results:
        raise errors[max(sheets, key=lambda name: sum(map(len, sheets[name].grid)))]
    return results.popitem()[1]
