"""Which of the two paths a `LabelRanker` takes."""

from typing import Any

from permlearn._learning.words import is_wide
from permlearn._runtime.arrays import Array
from permlearn.label_ranking._utilities.blend import LISTWISE
from permlearn.rankings import Rankings, SparseTable, check_sparse

#: Items in a model of utilities.
MAX_LABELS = 100_000
# Items are many past the first number, or past the second if rows list at most a third of them.
_MANY_ITEMS, _MANY_FOR_LISTS = 40, 20
# Below this share of the pairs, as for single comparisons of 8 items, rows are too short for pairs.
_LEAST_OBSERVED = 0.04
# A regressor that has no listwise form keeps to the pairs up to this many targets over all rows.
_MOST_PAIR_TARGETS = 2**25


def takes_utilities(X: Any, table: Rankings | SparseTable, weights: Array, regressor: str) -> bool:
    """Whether a built-in regressor should predict a utility for each item, and not each pair."""
    n_items, n_pairs = table.n_items, table.n_items * (table.n_items - 1) / 2
    if regressor not in LISTWISE:
        return n_items > _MANY_ITEMS and len(table) * n_pairs > _MOST_PAIR_TARGETS
    if n_items > _MANY_ITEMS or is_wide(X):
        return True
    n_ranked, shares = table.n_ranked, weights * (table.n_ranked > 1)
    if shares @ (n_ranked * (n_ranked - 1) / 2) < _LEAST_OBSERVED * n_pairs * shares.sum():
        return True
    if n_items <= _MANY_FOR_LISTS:
        return False
    return bool(shares @ check_sparse(table).lengths <= n_items / 3 * shares.sum())
