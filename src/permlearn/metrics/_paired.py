"""What the metrics share: pairing two inputs, and averaging over rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import warn
from permlearn.exceptions import DataWarning
from permlearn.metrics._entrywise import (
    Places,
    Side,
    classify_entries,
    dense_pieces,
    listed_places,
    take_rows,
)
from permlearn.rankings import (
    Rankings,
    SparseTable,
    check_paired,
    check_rankings,
    check_sparse,
    check_weights,
    classify_rows,
    is_sparse,
    share_items,
)


class Paired(NamedTuple):
    """Two aligned tables, dense or sparse, to be compared row by row."""

    x: Side
    y: Side
    single: bool

    def result(self, values: Array) -> Any:
        """One number for two 1-D inputs, or else one a row."""
        return values[0].item() if self.single else values

    def classify(self) -> Array:
        """For each row, its pairs: concordant, discordant, tied in x alone, in y alone, in both."""
        if isinstance(self.x, Rankings) and isinstance(self.y, Rankings):
            return classify_rows(self.x, self.y)
        entries, other, swapped = self._sparse_first()
        return classify_entries(entries, other)[[0, 1, 3, 2, 4] if swapped else slice(None)]

    def on_common(self, metric: Callable[[Rankings, Rankings], Array], empty: float) -> Array:
        """A metric's value for each row, on dense tables of the items that both sides rank."""
        if isinstance(self.x, Rankings) and isinstance(self.y, Rankings):
            return metric(*common_items(self.x, self.y))
        entries, other, swapped = self._sparse_first()
        values = np.full(len(entries), empty)
        for rows, a, b in dense_pieces(entries, other):
            values[rows] = metric(*common_items(*((b, a) if swapped else (a, b))))
        return values

    def on_places(self, metric: Callable[[Places], Array]) -> Array:
        """`on_common` for a metric of the top, to which the last tie of x adds only its size."""

        def on_tables(true: Rankings, predicted: Rankings) -> Array:
            spans = true.spans[1:], predicted.spans[1:]
            return metric(Places(true.levels, true.n_levels, true.n_ranked, *spans))

        x, y = self.x, self.y
        if isinstance(y, SparseTable) and y.gapped.all() and not x.gapped.any():
            warn(
                "The predicted lists say nothing of the other items, so only their own items "
                "are scored.",
                DataWarning,
                "If they are the top picks, build them with unranked='last'.",
            )
        if isinstance(x, Rankings) or len(x) < len(y):
            return self.on_common(on_tables, np.nan)
        is_short = x.tied_last & (x.lengths > 0) & (x.lengths < x.n_items - 1) & ~y.gapped
        short, others = np.flatnonzero(is_short), np.flatnonzero(~is_short)
        values = np.empty(len(x))
        for rows, places in listed_places(x[short], take_rows(y, short)):
            values[short[rows]] = metric(places)
        if len(others):
            rest = Paired(x[others], take_rows(y, others), False)
            values[others] = rest.on_common(on_tables, np.nan)
        return values

    def _sparse_first(self) -> tuple[SparseTable, Side, bool]:
        """The sparse side whose entries drive the work, the other, and whether they are y and x."""
        x, y = self.x, self.y
        swapped = isinstance(x, Rankings) or (isinstance(y, SparseTable) and len(y) > len(x))
        entries, other = (check_sparse(y), x) if swapped else (check_sparse(x), y)
        if len(entries) < len(other):
            entries = entries[np.zeros(len(other), np.int64)]
        return entries, other, swapped


def pair_up(x: Table, y: Table, *, directed: bool = False) -> Paired:
    first, second = (
        (check_sparse if is_sparse(side) else check_rankings)(
            side, allow_single=True, directed=directed
        )
        for side in (x, y)
    )
    first, second = share_items(first, second)
    second = second.align(first.names, first.n_items)
    single = check_paired(first, second) == 1 and all(
        not isinstance(side, Side) and np.ndim(side) == 1 for side in (x, y)
    )
    return Paired(first, second, single)


def common_items(x: Rankings, y: Rankings) -> tuple[Rankings, Rankings]:
    """Both sides at full length, with only the items that both rank."""
    both = (x.levels > 0) & (y.levels > 0)
    return (
        check_rankings(np.where(both, x.levels, np.nan)),
        check_rankings(np.where(both, y.levels, np.nan)),
    )


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def mean_where_defined(values: Any, sample_weight: Any) -> float:
    values = np.atleast_1d(values)
    weights = np.where(np.isnan(values), 0.0, check_weights(sample_weight, len(values)))
    if not weights.any():
        warn("The score is NaN: no row has enough ranked, untied items to score.", DataWarning)
        return float("nan")
    return float(np.average(np.nan_to_num(values), weights=weights))
