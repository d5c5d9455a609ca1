"""Write rankings to a file that reads back the same."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import Message, message_of, option
from permlearn._runtime.options import check_choice, listing, warn
from permlearn.exceptions import DataWarning
from permlearn.io._data import LAYOUTS, Options, RankingData, advice, joined
from permlearn.io._detect.roles import WEIGHT_NAMES
from permlearn.io._formats.preflib import SUFFIXES
from permlearn.io._formats.source import file_suffix
from permlearn.io._layouts.text import escape
from permlearn.io._read import parse_rankings
from permlearn.io._table.cells import tidy
from permlearn.io._write.preflib import format_preflib, merge_orders
from permlearn.io._write.tables import TABLE_SUFFIXES, format_table, write_content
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
        The rankings. The items of an array are named ``item1``, ``item2`` and so on.
    path : path
        Ends in ``.csv``, ``.tsv``, ``.xlsx`` or ``.parquet``, or in PrefLib's ``.soc``, ``.soi``,
        ``.toc`` or ``.toi``, which merge equal rows; ``.gz`` may follow.
    layout : {"ranks", "orders", "text", "scores", "long"}, optional
        For tables; ``"ranks"`` by default.
    weights : array, optional
        How many voters each row stands for.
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
    path, suffix = Path(path), file_suffix(Path(path))
    check_choice("The file's extension", suffix, (*TABLE_SUFFIXES, *SUFFIXES))
    if isinstance(ranks, RankingData):
        weights = ranks.weights if weights is None else weights
        features = pd.concat([ranks.ids, ranks.features], axis=1) if features is None else features
        ranks = ranks.ranks
    table = check_rankings(ranks, directed=True)
    counts = check_weights(weights, len(table), "weights")
    names = [str(name) for name in table.names or (f"item{n + 1}" for n in range(table.n_items))]
    check_names(names)
    if odd := [name for name in names if not name or name != tidy(name)]:
        fault = f"the item names {listing(odd)}, which are empty or have spaces around them"
        raise ValueError(f"A file cannot hold {fault}. Rename them.")
    others = pd.DataFrame(index=range(len(table))) if features is None else pd.DataFrame(features)
    if len(others) != len(table):
        raise ValueError(f"features has {len(others)} rows for {len(table)} rankings. Match them.")
    others = others.reset_index(drop=True).rename(columns=str)

    if suffix in SUFFIXES:
        if layout is not None:
            raise ValueError(option("layout") + f" is for tables, not for {suffix}. Drop it.")
        table, counts = merge_orders(table, counts, suffix)
        if others.shape[1]:
            warn(f"PrefLib holds rankings alone, so {listing(others)} were left out.", DataWarning)
        content, options = format_preflib(table, counts, names, suffix).encode(), Options()
    else:
        layout = check_choice("layout", layout or "ranks", LAYOUTS)
        frame, options = _lay_out(table, names, counts, others, layout)
        content = format_table(frame, suffix)

    def misreading(options: Options) -> str | None:
        """What goes wrong, if anything, when the bytes are read with these options."""
        try:
            back = parse_rankings(content, suffix, options)
            levels = check_rankings(back.ranks).align(names, len(names)).levels
        except ValueError as error:
            return message_of(error)
        same = np.array_equal(levels, table.levels) and np.allclose(back.weights, counts, 1e-12, 0)
        return None if same else "The rankings would change."

    needs_options = misreading(Options(layout="scores" if layout == "scores" else None))
    if needs_options and (reason := misreading(options)):
        other = option("layout", "text" if layout == "ranks" else "ranks")
        raise ValueError(
            f"These rankings would not read back the same from {suffix} in the "
            f"{layout or 'PrefLib'} layout, so nothing was written. Rename the items, or "
            + Message("try ", other, " in a table. On reading: ", reason)
        )
    write_content(content, path)
    if needs_options:
        warn(f"To read {path.name} back the same, give " + _describe(options) + ".", DataWarning)


def ranking_columns(table: Rankings, names: list[str], layout: str) -> pd.DataFrame:
    """The columns of any layout but the long one."""
    _, start, size = table.spans
    if layout in ("ranks", "scores"):
        # A tie takes its best position (1, 1, 3), and a score counts the items beaten from 0, so
        # that neither can be taken for the other.
        values = start + 1 if layout == "ranks" else table.n_ranked[:, None] - start - size
        return pd.DataFrame(values, columns=names, dtype="Int64").mask(table.levels == 0)
    texts = [escape(name) if layout == "text" else name for name in names]

    def spell(tie: set[int] | int) -> str:
        return " = ".join(texts[i] for i in sorted(tie)) if isinstance(tie, set) else texts[tie]

    rows = [[*map(spell, order)] for order in to_orders(Rankings.from_levels(table.levels))]
    if layout == "text":
        return pd.DataFrame({"ranking": [" > ".join(row) or None for row in rows]})
    header = [f"Rank {position + 1}" for position in range(max(2, table.n_levels.max()))]
    padded = [row + [None] * (len(header) - len(row)) for row in rows]
    return pd.DataFrame(padded, columns=header, dtype=object)


def _lay_out(
    table: Rankings, names: list[str], weights: Array, others: pd.DataFrame, layout: str
) -> tuple[pd.DataFrame, Options]:
    """The table, and the options that read it back."""
    if layout in ("text", "orders") and not table.levels.any(axis=0).all():
        unranked = listing(np.array(names, dtype=object)[~table.levels.any(axis=0)])
        fault = f"The {layout} layout cannot hold {unranked}, which no row ranks. "
        raise ValueError(fault + advice("Use `layout='ranks'`."))
    own = ranking_columns(table, names, "ranks" if layout == "long" else layout)
    taken = {name.casefold() for name in [*others, *([] if layout == "long" else own)]}
    kept, others = list(others), others.copy()

    def unused(name: str) -> str:
        return unused(f"row_{name}") if name in taken else name

    if weight := unused("weight") if (weights != 1).any() else None:
        is_whole = (weights % 1 == 0).all() and weights.max() < 2**53
        others[weight] = weights.astype(np.int64) if is_whole else weights
    judge = unused("id")
    if layout == "long" or (others.isna().all(axis=1).to_numpy() & (table.n_ranked == 0)).any():
        # A wholly empty row would be skipped.
        others.insert(0, judge, np.arange(1, len(table) + 1))
    options = Options(list(own), layout, weight, kept, header=True, decimal=".")
    if layout != "long":
        return pd.concat([others, own], axis=1), options
    item, value = unused("item"), unused("rank")
    lines = others.loc[others.index.repeat(len(names))].reset_index(drop=True)
    lines[item] = np.tile(np.array(names, dtype=object), len(table))
    lines[value] = pd.array(own.to_numpy(np.float64, na_value=np.nan).ravel(), dtype="Int64")
    options = replace(options, id_column=judge, item_column=item, value_column=value)
    return lines, replace(options, ranking=None, higher_is_better=False)


def _describe(options: Options) -> str:
    given = {name: value for name, value in vars(options).items() if name != "decimal"}
    if len(options.ranking or ()) > 8:
        given["ranking"] = f"{given['ranking'][0]}..{given['ranking'][-1]}"
    given["features"] = [name for name in options.features if name.casefold() in WEIGHT_NAMES]
    return joined(", ", [option(*pair) for pair in given.items() if pair[1] not in (None, [])])
