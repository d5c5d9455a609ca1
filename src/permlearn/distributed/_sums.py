"""Summaries of partitioned rankings. Only sums of n × n numbers leave a worker."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.messages import option, with_context
from permlearn._runtime.options import check_choice, listing
from permlearn._runtime.threads import blocks, run_alone
from permlearn.aggregation import METHODS, NEED_VOTES, ConsensusResult, apply_rule, tally_votes
from permlearn.distributed._parquet import open_parts
from permlearn.exceptions import InputError
from permlearn.io import WEIGHT_NAMES, names_bookkeeping
from permlearn.models import PlackettLuce
from permlearn.ordering import check_orderable, check_time_limit
from permlearn.rankings import (
    RankingData,
    Rankings,
    SparseRankings,
    SparseTable,
    check_compact,
    check_positions,
    check_rankings,
    check_sparse,
    check_weights,
    observe,
    unranked_last,
    with_weights,
)

Source = Any
_BLOCK_ENTRIES = 2**20


def consensus(
    source: Source,
    method: str = "kemeny",
    *,
    items: Sequence[str] | None = None,
    weights: Any = None,
    unranked: str = "unknown",
    time_limit: float | None = 30,
) -> ConsensusResult:
    """Find the consensus in one pass over data that need not fit in memory.

    Parameters
    ----------
    source : path, list of paths, Dask frame, SparseRankings or RankingData
        A folder, a glob or a list of Parquet files, or a Dask frame, with a column of ranks for
        each item. `SparseRankings` are sent to the workers in blocks of rows, and stay sparse. So
        is what `permlearn.read_rankings` returns, which brings its weights and its rule for gaps.
    method : str, default="kemeny"
        Any method of `permlearn.consensus` but ``"lehmer"``, ``"rrf"`` and ``"rra"``.
    items : list of str, optional
        The columns of ranks. The default is every column but the weights and the keys of Hive
        partitions, such as ``wave`` in a folder named ``wave=1``.
    weights : str or array, optional
        The column of weights; for `SparseRankings`, the weights themselves.
    unranked : {"unknown", "last"}, default="unknown"
        Whether nothing is known of an item that a row leaves out, or it is tied last.
    time_limit : float or None, default=30
        Seconds for the whole call. The pass over the data always finishes, and the Kemeny search,
        which runs in this process, gets what is left.

    Returns
    -------
    ConsensusResult
        The same result as `permlearn.consensus` gives on all the rows.

    Examples
    --------
    >>> votes = dd.from_pandas(pd.DataFrame({"a": [2, 2, 1], "b": [1, 1, 2]}), npartitions=2)
    >>> consensus(votes).order
    ['b', 'a']
    """
    check_choice("method", method, [name for name in METHODS if name not in NEED_VOTES])
    deadline = now() + check_time_limit(time_limit)
    if isinstance(source, RankingData):
        rankings, weights = with_weights(_apply_gap_rule(source, unranked), weights)
        source = SparseRankings(rankings)
    parts = _split(source, items, weights, unranked)
    tally = parts.add_up(partial(tally_votes, method=method))
    return apply_rule(tally, parts.blank.item_names, method, deadline - now())


def plackett_luce(
    source: Source,
    model: PlackettLuce | None = None,
    *,
    items: Sequence[str] | None = None,
    weights: Any = None,
    unranked: str = "unknown",
) -> PlackettLuce:
    """Fit a `PlackettLuce` model, with one pass over the partitions for each Newton step.

    The data are read again on every pass, unless you give a persisted Dask frame. Two kinds are
    fitted in this process: more than 5,000 items, which would need hundreds of passes, and related
    rows, whose errors are no sum over blocks.

    Parameters
    ----------
    source : path, list of paths, Dask frame, SparseRankings or RankingData
        A folder, a glob or a list of Parquet files, or a Dask frame, with a column of ranks for
        each item. `SparseRankings` are sent to the workers in blocks of rows, and stay sparse. So
        is what `permlearn.read_rankings` returns, which brings its weights and its rule for gaps.
    model : PlackettLuce, optional
        A model that carries the options. It is fitted in place.
    items : list of str, optional
        The columns of ranks. The default is every column but the weights and the keys of Hive
        partitions, such as ``wave`` in a folder named ``wave=1``.
    weights : str or array, optional
        The column of weights; for `SparseRankings`, the weights themselves.
    unranked : {"unknown", "last"}, default="unknown"
        Whether nothing is known of an item that a row leaves out, or it is tied last.

    Returns
    -------
    PlackettLuce
        The fitted model.

    Examples
    --------
    >>> votes = dd.from_pandas(pd.DataFrame({"a": [2, 2, 1], "b": [1, 1, 2]}), npartitions=2)
    >>> plackett_luce(votes).log_worth_.round(3)
    array([-0.347,  0.347])
    """
    if not isinstance(model, PlackettLuce | None):
        raise InputError(f"model must be a PlackettLuce, not {model!r}.")
    model = model or PlackettLuce()
    weight_kind = model.weight_kind
    if isinstance(source, RankingData):
        data = _apply_gap_rule(source, unranked)
        observed = observe(data, weights, weight_kind=weight_kind)
        if observed.groups is not None or observed.table.n_items > MAX_PAIRWISE_ITEMS:
            _refuse_items(items)
            return model.fit(data, sample_weight=weights)
        source = SparseRankings(observed.table)
        weights = observed.weights
        weight_kind = observed.weight_kind
    parts = _split(source, items, weights, unranked)
    if parts.blank.n_items > MAX_PAIRWISE_ITEMS:  # Only SparseRankings can have so many.
        ranks = unranked_last(source) if unranked == "last" else source
        return model.fit(ranks, sample_weight=weights)
    model._validate(model._learn_items(parts.blank, directed=False))
    model._fit_parts(parts.add_up, weight_kind)
    return model


def _apply_gap_rule(data: RankingData, unranked: str) -> RankingData:
    if check_choice("unranked", unranked, ("unknown", "last")) == "last":
        return data._with(unranked_last(data._rankings), unranked="last")
    return data


def _refuse_items(items: Sequence[str] | None) -> None:
    if items is not None:
        raise InputError("These rankings name their own items.", "Drop " + option("items") + ".")


@dataclass(frozen=True)
class _Partitions:
    blank: Rankings | SparseTable  #: one row, for the items
    parts: list[Any]  #: delayed
    summarise: Callable[..., Any]  #: of a statistic, a part and its number

    def add_up(self, statistic: Callable[[Any, Array], Any]) -> Any:
        summarise = dask.delayed(partial(self.summarise, statistic))
        sums = [summarise(part, number) for number, part in enumerate(self.parts)]
        while len(sums) > 1:
            sums = [dask.delayed(_add)(*sums[group]) for group in blocks(len(sums), 8)]
        if (total := sums[0].compute()) is None:
            raise InputError(
                "No partition holds a row with a positive weight.", "Check the source."
            )
        return total


def _split(source: Source, items: Sequence[str] | None, weights: Any, unranked: str) -> _Partitions:
    check_choice("unranked", unranked, ("unknown", "last"))
    if not isinstance(source, SparseRankings):
        return _split_frame(source, items, weights, unranked)
    _refuse_items(items)
    table = check_sparse(unranked_last(source) if unranked == "last" else source)
    counts = check_weights(weights, len(table), "weights")
    used = np.flatnonzero(counts)
    pieces = np.array_split(used, min(len(used), 1 + len(table.indices) // _BLOCK_ENTRIES))
    parts = [dask.delayed((table[rows], counts[rows]), traverse=False) for rows in pieces]
    return _Partitions(table[:1], parts, _summarise_sparse)


def _split_frame(
    source: Source, items: Sequence[str] | None, weights: str | None, unranked: str
) -> _Partitions:
    is_frame = isinstance(source, dd.DataFrame)
    frame, stored = (source, source.columns) if is_frame else open_parts(source)
    if items is None:
        items = [name for name in stored if name != weights]
        for name in items:
            _check_item(name, frame.dtypes[name])
    columns = [*items, *([] if weights is None else [weights])]
    if missing := [name for name in columns if name not in frame.columns]:
        raise InputError(f"There is no column {listing(missing)} among {listing(frame.columns)}.")
    check_orderable(len(items))
    blank = check_rankings(pd.DataFrame([[1] * len(items)], columns=items))
    summarise = partial(_summarise_frame, list(items), weights, unranked)
    return _Partitions(blank, frame[columns].to_delayed(), summarise)


def _check_item(name: str, dtype: Any) -> None:
    """Ask about a column that the user did not name, if it looks like something else."""
    if str(name).casefold() in WEIGHT_NAMES:
        choice = option("weights") + " or " + option("items")
        raise InputError(f"Is {name!r} the weights or an item?", "Name it in " + choice + ".")
    is_key = isinstance(dtype, pd.CategoricalDtype)  # Dask reads Hive keys as categories.
    if is_key or names_bookkeeping(str(name)):
        question = f"Is {name!r} {'a partition key' if is_key else 'an id'} or an item?"
        raise InputError(question + " Name the items in " + option("items") + ".")


def _summarise_sparse(
    statistic: Callable[..., Any], part: tuple[SparseTable, Array], _: int
) -> Any:
    return run_alone(statistic, check_compact(part[0]), part[1])


def _summarise_frame(
    items: list[str],
    weights: str | None,
    unranked: str,
    statistic: Callable[[Rankings, Array], Any],
    frame: pd.DataFrame,
    number: int,
) -> Any:
    def summarise(rows: slice) -> Any:
        part = frame.iloc[rows]
        if weights is not None and (part[weights] == 0).all():
            return None
        try:
            ranks = unranked_last(part[items]) if unranked == "last" else part[items]
            counts = check_weights(None if weights is None else part[weights], len(part), "weights")
            return statistic(check_positions(ranks, check_rankings), counts)
        except ValueError as error:
            where = f"Partition {number}, counting from row {rows.start}: "
            raise with_context(where, error) from None

    return reduce(
        _add,
        (run_alone(summarise, rows) for rows in blocks(len(frame), _BLOCK_ENTRIES / len(items))),
        None,
    )


def _add(*sums: Any) -> Any:
    present = [value for value in sums if value is not None]
    return reduce(operator.add, present) if present else None
