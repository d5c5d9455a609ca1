"""Read a file of rankings, whatever its kind."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.io._advice import Note, advice
from permlearn.io._formats import frames
from permlearn.io._formats.source import read_bytes
from permlearn.io._layouts.interpret import interpret
from permlearn.io._open import naming, parse_rankings
from permlearn.io._options import LAYOUTS, Options
from permlearn.rankings import WEIGHT_KINDS, RankingData, check_compact, unranked_last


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
    day_first: bool | None = None,
    features: str | Sequence[str] = (),
    sheet: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    id_column: str | Sequence[str] | None = None,
    item_column: str | None = None,
    value_column: str | None = None,
    higher_is_better: bool | Sequence[bool] | None = None,
    sep: str | None = None,
    transpose: bool = False,
    result: str | Sequence[str] | None = None,
    wins: str | Sequence[str] | None = None,
    status_column: str | None = None,
    entry_features: str | Sequence[str] | None = None,
    minimize: str | Sequence[str] | None = None,
    spellings: Mapping[str, str] | None = None,
) -> RankingData:
    """Read CSV, xlsx, Parquet, JSON, a survey export, PrefLib, BLT, KEBI, ARFF or a data frame.

    Most files need no options. Where one is ambiguous, an `InputError` names the options that
    settle it; what the reader decided for itself comes as a `DataWarning`.

    Parameters
    ----------
    path : path or data frame
        The file, or a pandas, polars or Arrow table. A file may be gzipped or zipped.
    ranking : str or list of str, optional
        Where the rankings are: a column, a list of columns, a range ``"first..last"``, or the name
        of a survey question. For pairs these are the two sides, and for best and worst the items
        shown.
    layout : {"ranks", "orders", "text", "scores", "long", "pairs", "best_worst", "benchmark"}
        How they are written. With ``"ranks"`` each column is an item and holds its position; with
        ``"orders"`` each column is a position and holds an item; with ``"text"`` one cell holds
        ``b > a = c``; with ``"scores"`` each column is an item and holds its score; with
        ``"long"`` there is a line for each id and item; with ``"pairs"`` each
        row is a match of two sides; and with ``"best_worst"`` each row shows a few items and picks
        the best and the worst of them. ``"benchmark"`` is a table of methods' results, for which
        the reader chooses between ``"scores"`` and ``"long"``.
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
    day_first : bool, optional
        Whether 03/04/2024 is in April, if the other dates do not tell.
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
    id_column : str or list of str, optional
        The columns that identify a ranking. In a long table, the lines that agree in all of them
        form one, and rankings that differ only in the last of them are related.
    item_column, value_column : str, optional
        In a long table, the item and its position, score or 0/1 choice. In a transposed table,
        ``item_column`` names the items.
    higher_is_better : bool or list of bool, optional
        The direction of a long table's values; for scores and the outcomes of pairs, True by
        default. A list gives one for each column of a transposed table. An arrow in a header
        overrules a single direction.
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
    status_column : str, optional
        In a long table, the column that says which runs failed. Those come last, whatever their
        value. By default, one that holds words such as ``ok``, ``timeout`` and ``crash``.
    entry_features : str or list of str, optional
        In a long table, the columns that describe each line's item. By default, all that vary
        within a ranking and restate neither the item nor the result.
    minimize : str or list of str, optional
        The measures or tasks in which lower is better: columns of a transposed table, or values of
        a column such as ``metric`` or ``task``.
    spellings : dict, optional
        For each text that stands for another, such as ``{"Leeds Utd": "Leeds United"}``, that
        other. Whole cells are replaced.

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
        layout=None if layout is None else check_choice("layout", layout, (*LAYOUTS, "benchmark")),
        weights=weights,
        features=[features] if isinstance(features, str) else list(features),
        sheet=sheet,
        header=header,
        decimal=None if decimal is None else check_choice("decimal", decimal, (".", ",")),
        encoding=encoding,
        id_column=id_column,
        item_column=item_column,
        value_column=value_column,
        higher_is_better=_check_directions(higher_is_better),
        sep=sep,
        transpose=transpose,
        result=result,
        wins=wins,
        unranked=unranked,
        weight_kind=weight_kind,
        groups=groups,
        time=time,
        day_first=day_first,
        status_column=status_column,
        entry_features=entry_features,
        minimize=minimize,
        spellings=spellings,
    )
    if frames.is_frame(path):
        options.refuse("A frame is no file", "sheet", "header", "decimal", "encoding", "sep")
        data = interpret(frames.read(path), options)
    else:
        with naming(path):
            data = parse_rankings(*read_bytes(Path(path)), options)
    data = _read_gaps(data, unranked)
    for note in data.notes:
        warn(getattr(note, "fault", note), DataWarning, getattr(note, "advice", ""))
    return data


def _check_directions(given: Any) -> bool | tuple[bool, ...] | None:
    if given is None:
        return None
    directions = np.asarray(given)
    if directions.ndim > 1 or not (directions.size and np.isin(directions, (True, False)).all()):
        way_out = advice("Give True, False or a list of them; `minimize=` takes names.")
        raise InputError(option("higher_is_better") + f" cannot be {given!r}.", way_out)
    return tuple(map(bool, directions)) if directions.ndim else bool(directions)


def _read_gaps(data: RankingData, stated: str | None) -> RankingData:
    """Apply what the user or the file says of unlisted items, or note that neither does."""
    unranked = stated or data.unranked
    if unranked == "unknown":
        return data._with(unranked=unranked)
    rankings = data._rankings
    if isinstance(rankings, pd.DataFrame) and not np.isnan(rankings.to_numpy()).any():
        return data._with(unranked=unranked or "unknown")  # This saves checking them again.
    table = check_compact(rankings)
    is_short = table.gapped & (table.n_ranked > 0)
    if not is_short.any():
        return data._with(unranked=unranked or "unknown")
    fact = f"{is_short.sum():,} row(s) leave items out"
    if unranked is None:
        way_out = advice("Give `unranked='last'` for top-k lists, or `unranked='unknown'`.")
        return data._with(None, Note(f"{fact}, and nothing says what that means.", way_out))
    way_out = advice("If they are not, give `unranked='unknown'`.")
    notes = [] if stated else [Note(f"{fact}, which are last on a ballot.", way_out)]
    return data._with(unranked_last(rankings), *notes, unranked=unranked)
