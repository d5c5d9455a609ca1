"""Write rankings to a file that reads back the same."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_choice, listing, warn
from permlearn.exceptions import DataWarning
from permlearn.io import _preflib
from permlearn.io._bytes import file_suffix
from permlearn.io._cells import tidy
from permlearn.io._data import LAYOUTS, Options, RankingData
from permlearn.io._export import TABLE_SUFFIXES, format_table, write_content
from permlearn.io._read import parse_rankings
from permlearn.io._roles import WEIGHT_NAMES
from permlearn.io._text import escape
from permlearn.rankings import Rankings, check_names, check_rankings, check_weights, to_orders


def write_rankings(
    ranks: Table | RankingData,
    path: str | os.PathLike[str],
    layout: str | None = None,
    *,
    weights: Any = None,
    features: pd.DataFrame | None = None,
) -> None:
    """Write rankings with their names, ties, gaps and weights, or say what the format cannot hold.

    The bytes are read back and compared before they replace the file. In CSV and TSV, text that a
    spreadsheet would run as a formula gets a leading ``'``, which `read_rankings` removes.

    Parameters
    ----------
    ranks : array, frame or RankingData
        The items of an array are named ``item1``, ``item2`` and so on.
    path : path
        Ends in ``.csv``, ``.tsv``, ``.xlsx`` or ``.parquet``, or in PrefLib's ``.soc``, ``.soi``,
        ``.toc`` or ``.toi``, which merge equal rows; ``.gz`` may follow.
    layout : {"ranks", "orders", "text", "scores", "long"}, optional
        For tables; ``"ranks"`` by default.
    weights : array, optional
    features : DataFrame, optional
        Further columns. A `RankingData` brings its own weights, features and ids.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "votes.csv")
    ...     write_rankings(pd.DataFrame({"a": [2], "b": [1], "c": [2]}), path, "text")
    ...     print(path.read_text())
    ranking
    b > a = c
    """
    path, suffix = Path(path), file_suffix(Path(path))
    check_choice("The file's extension", suffix, (*TABLE_SUFFIXES, *_preflib.SUFFIXES))
    if isinstance(ranks, RankingData):
        weights = ranks.weights if weights is None else weights
        features = pd.concat([ranks.ids, ranks.features], axis=1) if features is None else features
        ranks = ranks.ranks
    table = check_rankings(ranks, directed=True)
    counts = check_weights(weights, len(table), "weights")
    names = [str(name) for name in table.names or (f"item{n + 1}" for n in range(table.n_items))]
    check_names(names)
    if odd := [name for name in names if not name or name != tidy(name)]:
        raise ValueError(
            f"A file cannot hold the item names {listing(odd)}, which are empty or have spaces "
            "around them. Rename them."
        )
    others = pd.DataFrame(index=range(len(table))) if features is None else pd.DataFrame(features)
    if len(others) != len(table):
        raise ValueError(
            f"features has {len(others)} rows for {len(table)} rankings. Give one each."
        )
    others = others.reset_index(drop=True).rename(columns=str)

    if suffix in _preflib.SUFFIXES:
        if layout is not None:
            raise ValueError(f"layout= is for tables, and {suffix} is PrefLib. Drop it.")
        _preflib.check_holds(table, counts, suffix)
        if others.shape[1]:
            warn(f"PrefLib holds rankings alone, so {listing(others)} were left out.", DataWarning)
        table, counts = _preflib.merge_orders(table, counts)
        content, options = _preflib.format_preflib(table, counts, names, suffix).encode(), Options()
    else:
        frame, options = _lay_out(
            table, names, counts, others, check_choice("layout", layout or "ranks", LAYOUTS)
        )
        content = format_table(frame, suffix)
    misreading = partial(_misreading, content, suffix, table, names, counts)
    needs_options = misreading(Options(layout="scores" if layout == "scores" else None))
    if needs_options and (reason := misreading(options)):
        other = "text" if options.layout == "ranks" else "ranks"
        raise ValueError(
            f"These rankings would not read back the same from {suffix} in the "
            f"{options.layout or 'PrefLib'} layout, so nothing was written. Rename the items, or "
            f"try layout={other!r} in a table. On reading: {reason}"
        )
    write_content(content, path)
    if needs_options:
        warn(f"To read {path.name} back the same, give {_describe(options)}.", DataWarning)


def ranking_columns(table: Rankings, names: list[str], layout: str) -> pd.DataFrame:
    """The columns of any layout but the long one."""
    _, start, size = table.spans
    if layout in ("ranks", "scores"):
        # A tie takes its best position (1, 1, 3), and a score counts the items beaten from 0, so
        # that neither can be taken for the other.
        values = start + 1 if layout == "ranks" else table.n_ranked[:, None] - start - size
        return pd.DataFrame(values, columns=names, dtype="Int64").mask(table.levels == 0)
    texts = [escape(name) if layout == "text" else name for name in names]
    orders = to_orders(Rankings.from_levels(table.levels))
    rows = [
        [
            " = ".join(texts[i] for i in sorted(tie)) if isinstance(tie, set) else texts[tie]
            for tie in order
        ]
        for order in orders
    ]
    if layout == "text":
        return pd.DataFrame({"ranking": [" > ".join(row) or None for row in rows]})
    positions = range(max(2, table.n_levels.max()))
    frame = pd.DataFrame([row + [None] * (len(positions) - len(row)) for row in rows], dtype=object)
    return frame.set_axis([f"Rank {position + 1}" for position in positions], axis=1)


def _lay_out(
    table: Rankings, names: list[str], weights: Array, others: pd.DataFrame, layout: str
) -> tuple[pd.DataFrame, Options]:
    """The table, and the options that read it back."""
    if layout in ("text", "orders") and not table.levels.any(axis=0).all():
        unranked = listing(np.array(names, dtype=object)[~table.levels.any(axis=0)])
        raise ValueError(
            f"The {layout} layout cannot hold {unranked}, which no row ranks. Use layout='ranks'."
        )
    own = ranking_columns(table, names, "ranks" if layout == "long" else layout)
    taken = {name.casefold() for name in [*others, *([] if layout == "long" else own)]}
    kept, others = list(others), others.copy()

    def unused(name: str) -> str:
        return unused(f"row_{name}") if name in taken else name

    weight = unused("weight") if (weights != 1).any() else None
    if weight:
        others[weight] = (
            weights.astype(np.int64)
            if (weights % 1 == 0).all() and weights.max() < 2**53
            else weights
        )
    judge = unused("id")
    if layout == "long" or (others.isna().all(axis=1).to_numpy() & (table.n_ranked == 0)).any():
        # A wholly empty row would be skipped.
        others.insert(0, judge, np.arange(1, len(table) + 1))
    if layout != "long":
        options = Options(list(own), layout, weight, kept, header=True, decimal=".")
        return pd.concat([others, own], axis=1), options
    lines = others.loc[others.index.repeat(len(names))].reset_index(drop=True)
    item, value = unused("item"), unused("rank")
    lines[item] = np.tile(np.array(names, dtype=object), len(table))
    lines[value] = pd.array(own.to_numpy(np.float64, na_value=np.nan).ravel(), dtype="Int64")
    columns: dict[str, Any] = {"id_column": judge, "item_column": item, "value_column": value}
    return lines, Options(
        None, layout, weight, kept, decimal=".", higher_is_better=False, **columns
    )


def _misreading(
    content: bytes, suffix: str, table: Rankings, names: list[str], weights: Array, options: Options
) -> str | None:
    """What goes wrong, if anything, when the bytes are read with these options."""
    try:
        back = parse_rankings(content, suffix, options)
        same = check_rankings(back.ranks).align(names, len(names)).levels
    except ValueError as error:
        return str(error)
    if np.array_equal(same, table.levels) and np.allclose(back.weights, weights, 1e-12, 0):
        return None
    return "The rankings would change."


def _describe(options: Options) -> str:
    given = {name: value for name, value in vars(options).items() if value and name != "decimal"}
    if len(options.ranking or ()) > 8:
        given["ranking"] = f"{given['ranking'][0]}..{given['ranking'][-1]}"
    given["features"] = [name for name in options.features if name.casefold() in WEIGHT_NAMES]
    if options.layout == "long":
        given["higher_is_better"] = False
    return ", ".join(f"{name}={value!r}" for name, value in given.items() if value != [])
