"""Write rankings to a file that reads back the same."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Table
from permlearn._runtime.messages import Message, message_of, option
from permlearn._runtime.options import check_choice, listing, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.io._advice import joined
from permlearn.io._detect.weights import WEIGHT_NAMES
from permlearn.io._formats.preflib import SUFFIXES
from permlearn.io._formats.source import file_suffix
from permlearn.io._open import parse_rankings
from permlearn.io._options import Options
from permlearn.io._table.cells import tidy
from permlearn.io._write.layouts import (
    LAYOUTS,
    add_entry_features,
    default_layout,
    lay_out,
    list_entries,
)
from permlearn.io._write.preflib import format_preflib, merge_orders
from permlearn.io._write.tables import DATA_SUFFIXES, format_table, write_content
from permlearn.rankings import (
    RankingData,
    SparseTable,
    check_names,
    check_rankings,
    check_sparse,
    check_weights,
    find_weight_kind,
    is_sparse,
)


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
    ranks : array, frame, SparseRankings or RankingData
        The rankings. The items of an array are named ``item1``, ``item2`` and so on.
    path : path
        Ends in ``.csv``, ``.tsv``, ``.xlsx`` or ``.parquet``, or in PrefLib's ``.soc``, ``.soi``,
        ``.toc`` or ``.toi``, which merge equal rows; ``.gz`` may follow.
    layout : {"ranks", "orders", "text", "scores", "long", "pairs"}, optional
        For tables. The default is ``"ranks"``; but matches stay ``"pairs"``, and short lists that
        would fill over ten million cells, or that have entry features, are written ``"long"``.
    weights : array, optional
        Whole weights are written as a ``count``, and any others as a ``survey_weight``.
    features : DataFrame, optional
        Further columns. A `RankingData` brings its own weights, features and ids.

    See Also
    --------
    read_rankings : Read the file back.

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
    path = Path(path)
    suffix = file_suffix(path)
    check_choice("The file's extension", suffix, (*DATA_SUFFIXES, *SUFFIXES))
    data = ranks if isinstance(ranks, RankingData) and weights is None else None
    entry_features = None
    if isinstance(ranks, RankingData):
        entry_features = ranks.entry_features
        weights = ranks.weights if weights is None else weights
        features = pd.concat([ranks.ids, ranks.features], axis=1) if features is None else features
        ranks = ranks._rankings
    table = _entries(ranks, directed=True)
    counts = check_weights(weights, len(table), "weights")
    weight_kind = data.weight_kind if data else find_weight_kind(counts, None)
    names = [str(name) for name in table.names or (f"item{n + 1}" for n in range(table.n_items))]
    check_names(names)
    if odd := [name for name in names if not name or name != tidy(name)]:
        fault = f"the item names {listing(odd)}, which are empty or have spaces around them"
        raise InputError(f"A file cannot hold {fault}.", "Rename them.")
    others = pd.DataFrame(index=range(len(table))) if features is None else pd.DataFrame(features)
    if len(others) != len(table):
        raise InputError(
            f"features has {len(others)} rows for {len(table)} rankings.", "Match them."
        )
    others = others.reset_index(drop=True).rename(columns=str)

    if suffix in SUFFIXES:
        if layout is not None:
            raise InputError(option("layout") + f" is for tables, not for {suffix}.", "Drop it.")
        if weight_kind != "count" and (counts != 1).any():
            raise InputError(
                "PrefLib counts voters in whole numbers, and cannot hold survey weights.",
                "Write a table.",
            )
        table, counts = merge_orders(table, counts, suffix)
        if others.shape[1]:
            warn(f"PrefLib holds rankings alone, so {listing(others)} were left out.", DataWarning)
        content = format_preflib(table, counts, names, path).encode()
        options = Options()
    else:
        usual = default_layout(table) if entry_features is None else "long"
        layout = check_choice("layout", layout or usual, LAYOUTS)
        frame, options = lay_out(table, names, counts, weight_kind, others, layout)
        if entry_features is not None and layout == "long":
            frame = add_entry_features(frame, entry_features, options)
        if data and (related := [name for name in data._group_names if name in frame]):
            options = replace(options, groups=related)
        content = format_table(frame, suffix)

    groups = set(options.groups) if isinstance(options.groups, list) else set()

    def misreading(options: Options) -> str | None:
        """What goes wrong, if anything, when the bytes are read with these options."""
        try:
            back = parse_rankings(content, suffix, options)
            same = _are_same(_entries(back._rankings), table, names)
        except ValueError as error:
            return message_of(error)
        same = same and np.allclose(back.weights, counts, 1e-12, 0)
        same = same and (
            suffix in SUFFIXES or (counts == 1).all() or back.weight_kind == weight_kind
        )
        same = same and groups <= set(back._group_names)
        return None if same else "The rankings would change."

    needs_options = misreading(Options(layout="scores" if layout == "scores" else None))
    if needs_options and (reason := misreading(options)):
        other = option("layout", "text" if layout == "ranks" else "ranks")
        raise InputError(
            f"These rankings would not read back the same from {suffix} in the "
            f"{layout or 'PrefLib'} layout, so nothing was written.",
            "Rename the items, or " + Message("try ", other, " in a table. On reading: ", reason),
        )
    write_content(content, path)
    if entry_features is not None and layout != "long":
        fault = f"{listing(entry_features)} describe each row's items, and were left out."
        warn(fault, DataWarning, "A table in the long layout holds them.")
    if needs_options:
        warn(f"To read {path.name} back the same, give " + _describe(options) + ".", DataWarning)


def _entries(ranks: Table, **options: Any) -> SparseTable:
    return list_entries((check_sparse if is_sparse(ranks) else check_rankings)(ranks, **options))


def _are_same(back: SparseTable, table: SparseTable, names: list[str]) -> bool:
    has_all = back.n_items == len(names)
    back = back.align(names, len(names))
    parts = ("indptr", "indices", "levels")
    return has_all and all(np.array_equal(getattr(back, at), getattr(table, at)) for at in parts)


def _describe(options: Options) -> str:
    given = {
        name: value for name, value in vars(options).items() if name not in ("decimal", "transpose")
    }
    if len(options.ranking or ()) > 8:
        given["ranking"] = f"{given['ranking'][0]}..{given['ranking'][-1]}"
    given["features"] = [name for name in options.features if name.casefold() in WEIGHT_NAMES]
    return joined(", ", [option(*pair) for pair in given.items() if pair[1] not in (None, [])])
