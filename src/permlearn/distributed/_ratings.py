"""Pooled leaderboards of partitioned rankings. Only the distinct rows leave a worker."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import dask
import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice
from permlearn._runtime.threads import blocks
from permlearn.distributed._sums import (
    _BLOCK_ENTRIES,
    Source,
    _apply_gap_rule,
    _refuse_items,
    _split,
)
from permlearn.exceptions import InputError
from permlearn.models import Ratings
from permlearn.rankings import (
    Observations,
    RankingData,
    Rankings,
    SparseRankings,
    check_sparse,
    observe,
    unranked_last,
)


def ratings(
    source: Source,
    model: Ratings | None = None,
    *,
    items: Sequence[str] | None = None,
    weights: Any = None,
    unranked: str = "unknown",
) -> Ratings:
    """Fit `Ratings` that pool all time, in one pass. Its ``summary`` is the leaderboard.

    The workers count equal rows, so only the distinct rows need fit in memory: for matches, six for
    each pair at most. Related rows cannot be counted so, and are fitted in this process.

    Parameters
    ----------
    source : path, list of paths, Dask frame, SparseRankings or RankingData
        As in `plackett_luce`.
    model : Ratings, optional
        A model that carries the options. It is fitted in place.
    items : list of str, optional
        The columns of ranks, as in `plackett_luce`.
    weights : str or array, optional
        The column of weights, which in partitions must count voters; for rankings in memory, the
        weights themselves.
    unranked : {"unknown", "last"}, default="unknown"
        Whether nothing is known of an item that a row leaves out, or it is tied last.

    Returns
    -------
    Ratings
        The fitted model, which is that of ``fit(..., time=False)`` on all the rows.

    Examples
    --------
    >>> import dask.dataframe as dd, pandas as pd
    >>> votes = dd.from_pandas(pd.DataFrame({"a": [2, 2, 1], "b": [1, 1, 2]}), npartitions=2)
    >>> ratings(votes).summary().index.tolist()
    ['b', 'a']
    """
    if not isinstance(model, Ratings | None):
        raise InputError(f"model must be a Ratings, not {model!r}.")
    model = model or Ratings()
    if not isinstance(source, SparseRankings | RankingData):
        parts = _split(source, items, weights, unranked)
        return model.fit(parts.add_up(partial(_Distinct.count, model.weight_kind)).observed)
    _refuse_items(items)
    if isinstance(source, RankingData):
        source = _apply_gap_rule(source, unranked)
    elif check_choice("unranked", unranked, ("unknown", "last")) == "last":
        source = unranked_last(source)
    observed = observe(
        source, weights, weight_kind=model.weight_kind, time=False, check=check_sparse
    )
    # What a file says of its last ties would be lost in the counts.
    is_read = isinstance(source, RankingData) and observed.table.n_ranked.max() > 2
    if not observed.counts_voters or (is_read and observed.table.tied.any()):
        return model.fit(source, sample_weight=weights, time=False)
    pieces = blocks(len(observed), _BLOCK_ENTRIES * len(observed) / len(observed.table.indices))
    counts = [
        dask.delayed(_Distinct.merged)(dask.delayed(_Distinct(observed[rows]), traverse=False))
        for rows in pieces
    ]
    return model.fit(reduce(operator.add, dask.compute(*counts)).observed)


@dataclass(frozen=True)
class _Distinct:
    """Rows with their counts, which add up over parts of the data."""

    observed: Observations

    @classmethod
    def count(cls, weight_kind: str | None, table: Rankings, weights: Array) -> "_Distinct":
        observed = observe(table, weights, weight_kind=weight_kind, check=check_sparse)
        if not observed.counts_voters:
            raise InputError(
                "Survey weights cannot be counted in parts.",
                "Use permlearn.leaderboard; or if the weights count voters, give the model "
                + option("weight_kind", "count")
                + ".",
            )
        return cls(observed).merged()

    def merged(self) -> "_Distinct":
        observed = self.observed
        if observed.sides is None and observed.table.swapped is not None:  # Keep the sides apart.
            observed = replace(observed, sides=np.ones(len(observed)))
        return _Distinct(observed.merged())

    def __add__(self, other: "_Distinct") -> "_Distinct":
        own = self.observed

        def join(name: str) -> Any:
            first, second = map(operator.attrgetter(name), (own, other.observed))
            return None if first is None else np.concatenate([first, second])

        fields = {name: join(f"table.{name}") for name in ("indices", "levels", "tied_last")}
        indptr = np.append(0, join("table.lengths").cumsum())
        table = replace(own.table, indptr=indptr, swapped=join("table.swapped"), **fields)
        rows = {name: join(name) for name in ("weights", "rows", "sides")}
        return _Distinct(replace(own, table=table, **rows)).merged()
