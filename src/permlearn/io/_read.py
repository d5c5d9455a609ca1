"""Read a file of rankings, whatever its kind."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

import pandas as pd

from permlearn._runtime.options import check_choice, listing, warn
from permlearn.exceptions import DataWarning
from permlearn.io import _arff, _binary, _preflib
from permlearn.io._bytes import decode, file_suffix, read_bytes
from permlearn.io._data import LAYOUTS, Options, RankingData
from permlearn.io._delimited import read_delimited
from permlearn.io._layouts import interpret, refuse_short_rows
from permlearn.io._roles import is_weight, read_others
from permlearn.io._sheet import Sheet
from permlearn.rankings import unranked_last

T = TypeVar("T")


def read_rankings(
    path: str | os.PathLike[str],
    ranking: str | Sequence[str] | None = None,
    layout: str | None = None,
    unranked: str = "unknown",
    weights: str | None = None,
    *,
    features: str | Sequence[str] = (),
    sheet: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    id_column: str | None = None,
    item_column: str | None = None,
    value_column: str | None = None,
    higher_is_better: bool | None = None,
) -> RankingData:
    """Read CSV, TSV, xlsx, Parquet, a survey export, PrefLib, KEBI or xarff.

    Most files need no options. Where one is ambiguous, a ``ValueError`` names the option that
    settles it; what the reader decided for itself comes as a `DataWarning`.

    Parameters
    ----------
    path : path
        Text files may be gzipped.
    ranking : str or list of str, optional
        A column, a list of columns, a range ``"first..last"``, or a survey question's name.
    layout : {"ranks", "orders", "text", "scores", "long"}, optional
        A column an item; a column a position; one cell ``b > a = c``; a column an item with larger
        better, which is never guessed; or a line for each judge and item.
    unranked : {"unknown", "last"}
        What it means that a row leaves an item out.
    weights : str, optional
        The column of weights; by default one named ``count`` or ``weight``.
    features : str or list of str
        Columns that are features even if they look like ids, weights or items.
    sheet : str, optional
        The sheet of a workbook.
    header : bool, optional
        Whether the table has a header row.
    decimal : {".", ","}, optional
    encoding : str, optional
    id_column, item_column, value_column : str, optional
        The columns of the long layout.
    higher_is_better : bool, optional
        The direction of the long layout's values; for scores, True by default.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "survey.csv")
    ...     _ = path.write_text("age,ranking\\n31,b > a = c\\n58,c > a\\n")
    ...     read_rankings(path).ranks
         a    b    c
    0  2.0  1.0  2.0
    1  2.0  NaN  1.0
    """
    check_choice("unranked", unranked, ("unknown", "last"))
    if layout is not None:
        check_choice("layout", layout, LAYOUTS)
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    features = [features] if isinstance(features, str) else list(features)
    given = locals()
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    with _naming(path):
        data = parse_rankings(read_bytes(Path(path)), file_suffix(Path(path)), options)
    for note in data.notes:
        warn(note, DataWarning)
    return replace(data, ranks=unranked_last(data.ranks)) if unranked == "last" else data


def read_features(
    path: str | os.PathLike[str], names: Sequence[str], as_text: Sequence[str], options: Options
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, the named ones among them, and the ids of a table that may hold no rankings."""

    def extract(sheet: Sheet) -> tuple[pd.DataFrame, pd.DataFrame]:
        refuse_short_rows(sheet)
        wanted = [sheet.find(name, "The model") for name in names]
        for name, column in zip(names, wanted, strict=True):
            column.heading, column.is_nominal = column.heading._replace(name=name), name in as_text
            if not column.is_nominal:
                column.cells = pd.Series(sheet.require_numbers(column, column.numbers, "a number"))
        columns = [column for column in sheet.columns if not is_weight(column) or column in wanted]
        return read_others(sheet, columns, wanted)[:2]

    with _naming(path):
        return _parse_table(read_bytes(Path(path)), options, extract)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def parse_rankings(content: bytes, suffix: str, options: Options) -> RankingData:
    start = content[:5000].replace(b"\0", b"").decode("latin-1").replace("\r", "\n").lstrip("ï»¿ÿþ")
    if suffix not in _preflib.SUFFIXES and not _preflib.is_preflib(start):
        return _parse_table(content, options, lambda sheet: interpret(sheet, options))
    unused = [name for name, value in vars(options).items() if value and name != "encoding"]
    if unused:
        raise ValueError(f"A PrefLib file has no columns, so {unused[0]}= does not apply. Drop it.")
    notes: list[str] = []
    return _preflib.read_preflib(decode(content, options.encoding, notes), notes)


def _parse_table(content: bytes, options: Options, use: Callable[[Sheet], T]) -> T:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _use_one_sheet(content, options, use)
    if options.sheet is not None:
        raise ValueError("sheet= is for workbooks, and this file is not one. Drop it.")
    if content.startswith(b"PAR1") and b"\0" in content:
        return use(_binary.read_parquet(content))
    notes: list[str] = []
    text = decode(content, options.encoding, notes)
    return use(
        _arff.read_arff(text, notes)
        if _arff.is_arff(text)
        else read_delimited(text, options, notes)
    )


def _use_one_sheet(content: bytes, options: Options, use: Callable[[Sheet], T]) -> T:
    """The one sheet that can be read. If none can, the complaint is about the largest."""
    grids = _binary.read_workbook(content, options)
    results, errors = {}, {}
    for name, grid in grids.items():
        try:
            sheet = _binary.grid_sheet(name, grid, options)
            if len(grids) > 1:
                sheet.notes.append(f"Read the sheet {name!r}; sheet= chooses another.")
            results[name] = use(sheet)
        except ValueError as error:
            errors[name] = error
    if len(results) > 1:
        raise ValueError(
            f"Several sheets hold rankings: {listing(results)}. Choose one with sheet=."
        )
    if not results:
        raise errors[max(grids, key=lambda name: len(grids[name]) * len(grids[name][0]))]
    return results.popitem()[1]
