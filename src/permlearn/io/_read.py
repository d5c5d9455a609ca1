"""Read a file of rankings, whatever its kind."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import with_context
from permlearn._runtime.options import check_choice, listing, warn
from permlearn.exceptions import DataWarning
from permlearn.io._data import LAYOUTS, Options, advice
from permlearn.io._detect.roles import find_weight_kind, find_weights, is_weight
from permlearn.io._formats import arff, blt, delimited, frames, parquet, preflib, workbook
from permlearn.io._formats.source import WORKBOOK_MARKS, file_suffix, read_bytes, unpack
from permlearn.io._layouts.features import read_others, read_weights
from permlearn.io._layouts.interpret import interpret
from permlearn.io._table.columns import Table
from permlearn.rankings import WEIGHT_KINDS, RankingData, check_compact, unranked_last

T = TypeVar("T")
_BALLOT_FORMATS = (("PrefLib", preflib.is_preflib, preflib.read), ("BLT", blt.is_blt, blt.read))
_Use = Callable[[Table], T]


def read_rankings(
    path: Any,
    ranking: str | Sequence[str] | None = None,
    layout: str | None = None,
    unranked: str | None = None,
    weights: str | None = None,
    *,
    weight_kind: str | None = None,
    groups: str | Sequence[str] | bool | None = None,
    time: str | bool | None = None,
    features: str | Sequence[str] = (),
    sheet: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    id_column: str | None = None,
    item_column: str | None = None,
    value_column: str | None = None,
    higher_is_better: bool | None = None,
    sep: str | None = None,
    transpose: bool = False,
    result: str | Sequence[str] | None = None,
    wins: str | Sequence[str] | None = None,
) -> RankingData:
    """Read CSV, TSV, xlsx, Parquet, a survey export, PrefLib, BLT, KEBI, ARFF or a data frame.

    Most files need no options. Where one is ambiguous, a ``ValueError`` names the option that
    settles it; what the reader decided for itself comes as a `DataWarning`.

    Parameters
    ----------
    path : path or data frame
        The file, or a pandas, polars or Arrow table. A text file may be gzipped.
    ranking : str or list of str, optional
        Where the rankings are: a column, a list of columns, a range ``"first..last"``, or the name
        of a survey question. For pairs these are the two sides, and for best and worst the items
        shown.
    layout : {"ranks", "orders", "text", "scores", "long", "pairs", "best_worst"}, optional
        How they are written. With ``"ranks"`` each column is an item and holds its position; with
        ``"orders"`` each column is a position and holds an item; with ``"text"`` one cell holds
        ``b > a = c``; with ``"scores"``, which is never guessed, each column is an item and larger
        is better; with ``"long"`` there is a line for each judge and item; with ``"pairs"`` each
        row is a match of two sides; and with ``"best_worst"`` each row shows a few items and picks
        the best and the worst of them.
    unranked : {"unknown", "last"}, optional
        What it means that a row leaves an item out. By default it is last on a ballot, and unknown
        in matches, races, scores and label rankings. If the file does not tell, an analysis asks.
    weights : str, optional
        The column of weights; by default one named ``count`` or ``weight``.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default a ``count``
        counts, and a ``weight`` that averages 1 is a survey's. Any other must be told.
    groups : str, list of str or False, optional
        The columns whose equal values mark related rows; by default the ids that repeat, such as a
        respondent's or a prompt's. False says that the rows are unrelated.
    time : str or False, optional
        The column that says when each row happened; by default one of dates. False says that the
        rows are no time series.
    features : str or list of str
        Columns that are features even if they look like ids, groups, weights or items.
    sheet : str, optional
        The sheet of a workbook.
    header : bool, optional
        Whether the table has a header row.
    decimal : {".", ","}, optional
        The decimal mark; by default the one that the file's numbers give away.
    encoding : str, optional
        The encoding of a text file; by default UTF-8, UTF-16, UTF-32 or Windows-1252, as detected.
    id_column, item_column, value_column : str, optional
        The columns of the long layout. In a transposed table, ``item_column`` names the items.
    higher_is_better : bool, optional
        The direction of the long layout's values; for scores and the outcomes of pairs, True by
        default.
    sep : str, optional
        The character between the cells of a text file; by default the one that fits the header.
    transpose : bool
        Whether each column is a ranking: a task that scores the items in the rows, or a list.
    result : str or list of str, optional
        For pairs, the column that says who won, or the two columns of the sides' scores. For best
        and worst, the two columns that pick them.
    wins : list of str, optional
        For pairs, the columns that count the first side's wins, the second's, and perhaps the
        draws. The counts become weights.

    Returns
    -------
    RankingData
        The rankings, with the file's features, weights and ids, and what they mean.

    See Also
    --------
    write_rankings : Write a file that reads back the same.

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
    if unranked is not None:
        check_choice("unranked", unranked, ("unknown", "last"))
    if weight_kind is not None:
        check_choice("weight_kind", weight_kind, WEIGHT_KINDS)
    options = Options(
        ranking=ranking,
        layout=None if layout is None else check_choice("layout", layout, LAYOUTS),
        weights=weights,
        features=[features] if isinstance(features, str) else list(features),
        sheet=sheet,
        header=header,
        decimal=None if decimal is None else check_choice("decimal", decimal, (".", ",")),
        encoding=encoding,
        id_column=id_column,
        item_column=item_column,
        value_column=value_column,
        higher_is_better=higher_is_better,
        sep=sep,
        transpose=transpose,
        result=result,
        wins=wins,
        unranked=unranked,
        weight_kind=weight_kind,
        groups=groups,
        time=time,
    )
    if frames.is_frame(path):
        options.refuse("A frame is no file", "sheet", "header", "decimal", "encoding", "sep")
        data = interpret(frames.read(path), options)
    else:
        with _naming(path):
            data = parse_rankings(read_bytes(Path(path)), file_suffix(Path(path)), options)
    data = _read_gaps(data, unranked)
    for note in data.notes:
        warn(note, DataWarning)
    return data


def _read_gaps(data: RankingData, stated: str | None) -> RankingData:
    """Apply what the user or the file says of unlisted items, or note that neither does."""
    unranked, notes = stated or data.unranked, []
    if unranked == "unknown":
        return data._with(unranked=unranked)
    table = check_compact(data._rankings)
    is_short = table.gapped & (table.n_ranked > 0)
    if not is_short.any():
        return data._with(unranked=unranked or "unknown")
    fact = f"{is_short.sum():,} row(s) leave items out"
    if unranked is None:
        way_out = advice("Give `unranked='last'` for top-k lists, or `unranked='unknown'`.")
        return data._with(None, f"{fact}, and nothing says what that means. " + way_out)
    if stated is None:
        notes.append(
            f"{fact}, which are last on a ballot" + advice("; if not, `unranked='unknown'`.")
        )
    return data._with(unranked_last(data._rankings), *notes, unranked=unranked)


def read_features(
    path: str | os.PathLike[str], names: Sequence[str], as_text: Sequence[str], options: Options
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, the named ones among them, and the ids of a table that may hold no rankings."""

    def extract(table: Table) -> tuple[pd.DataFrame, pd.DataFrame]:
        table.refuse_short_rows()
        wanted = [table.find(name, "The model") for name in names]
        for name, column in zip(names, wanted, strict=True):
            column.heading, column.is_nominal = column.heading._replace(name=name), name in as_text
            if not column.is_nominal:
                column.cells = pd.Series(table.require_numbers(column, column.numbers))
        columns = [column for column in table.columns if not is_weight(column) or column in wanted]
        return read_others(table, columns, wanted)[:2]

    with _naming(path):
        return _use_table(*unpack(read_bytes(Path(path)), options.encoding), options, extract)


def read_row_weights(path: str | os.PathLike[str], taken: Sequence[str], options: Options) -> Array:
    """The weights of a table that may hold no rankings, among the columns that are not taken."""

    def extract(table: Table) -> Array:
        column = find_weights(table, options, [c for name in taken for c in table.matches(name)])
        if column is None:
            return np.ones(len(table))
        weights = read_weights(table, column)
        find_weight_kind(column, weights, options)  # This asks if the column may be a feature.
        return weights

    with _naming(path):
        return _use_table(*unpack(read_bytes(Path(path)), options.encoding), options, extract)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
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
    return _use_table(source, notes, options, lambda table: interpret(table, options))


def _use_table(source: str | bytes, notes: list[str], options: Options, use: _Use[T]) -> T:
    if isinstance(source, bytes):
        options.refuse("The file is not text", "sep")
        if source.startswith(WORKBOOK_MARKS):
            return _use_one_sheet(source, options, use)
    options.refuse("The file is not a workbook", "sheet")
    if isinstance(source, bytes):
        return use(parquet.read(source))
    table = arff.read(source) if arff.is_arff(source) else delimited.read(source, options)
    return use(replace(table, notes=notes + table.notes))


def _use_one_sheet(content: bytes, options: Options, use: _Use[T]) -> T:
    """The one sheet that can be read. If none can, the complaint is about the largest."""
    sheets = workbook.read_workbook(content, options)
    results, errors = {}, {}
    for name, sheet in sheets.items():
        try:
            table = workbook.sheet_table(name, sheet, options)
            note = f"Read the sheet {name!r}; " + advice("`sheet=` chooses another.")
            table.notes += [note] if len(sheets) > 1 else []
            results[name] = use(table)
        except ValueError as error:
            errors[name] = error
    if len(results) > 1:
        way_out = advice("Choose one with `sheet=`.")
        raise ValueError(f"Several sheets hold rankings: {listing(results)}. " + way_out)
    if not results:
        raise errors[max(sheets, key=lambda name: sum(map(len, sheets[name].grid)))]
    return results.popitem()[1]
