"""Plackett-Luce trees."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.features import category_labels, is_categorical
from permlearn._runtime.arrays import Array, Seed, Table, fresh_generator
from permlearn._runtime.limits import check_array_size, check_item_count
from permlearn._runtime.options import check_count, check_number, listing, warn
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn.exceptions import DataWarning, InputError
from permlearn.models._covariates.base import CovariateModel, rank_worths
from permlearn.models._covariates.growth import Feature, Growth, Node
from permlearn.models._covariates.terms import finite_numbers, list_levels

MAX_TREE_ITEMS = 200


@saved_as("PlackettLuceTree")
class PlackettLuceTree(CovariateModel):
    """Subgroups of the rankers, each with Plackett-Luce worths of its own.

    A node is split only where a score test finds its worths unstable along a feature, with
    Bonferroni's correction for the features and allowing for the search among cuts, so noise
    seldom grows a branch and no pruning is needed. The cut with the largest likelihood is taken.
    Each side keeps at least 20 voters, and twice as many as there are items. The worths have the
    weak prior of `PlackettLuce`, since a small subgroup is often unanimous on some item.

    Parameters
    ----------
    significance : float
        The level of the test at each node.
    min_leaf_share : float
        The least share of all the voters that a subgroup may have.
    max_depth : int, optional
        The most splits on the way to a subgroup.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    ties : {"half", "unrecorded"}
        Whether a draw between two items is half a win for each, or says nothing. The ties of longer
        rows stand for every order that agrees with them.

    Attributes
    ----------
    log_worth_ : ndarray of shape (n_leaves, n_items)
        The log-worths of each subgroup, with mean 0.
    shares_ : ndarray of shape (n_leaves,)
        Each subgroup's share of the voters.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    See Also
    --------
    PlackettLuceRegression : The size of each feature's effect, with its error.
    permlearn.plot.subgroups : Draw the tree.

    References
    ----------
    A. Zeileis, T. Hothorn and K. Hornik, "Model-based recursive partitioning", 2008.

    H. Turner, J. van Etten, D. Firth and I. Kosmidis, "Modelling rankings in R: the PlackettLuce
    package", 2020.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [25, 25, 60, 60]})
    >>> ranks = pd.DataFrame({"radio": [2, 1, 2, 1], "web": [1, 2, 1, 2]})
    >>> print(PlackettLuceTree().fit(X, ranks, sample_weight=[80, 20, 30, 70]).to_text())
    age <= 25 (50% of the voters): web 80% > radio 20%
    age > 25 (50% of the voters): radio 70% > web 30%
    """

    _state = {
        "log_worth_": "f8 l N",
        "shares_": "f8 l",
        "columns_": list[str],
        # For each node, with a parent before its left branch: the feature that it splits on, or -1;
        # whether that is a number, and the largest that goes left; the levels that go left and
        # right, where "" is missing; and whether a value that was never seen goes left.
        "features_": "i8 k",
        "is_number_": "bool k",
        "thresholds_": "f8? k",
        "levels_": dict[int, list[list[str]]],
        "others_left_": "bool k",
        "pvalues_": "f8 k",
    }

    def __init__(
        self,
        significance: float = 0.05,
        min_leaf_share: float = 0.05,
        max_depth: int | None = None,
        *,
        weight_kind: str | None = None,
        ties: str = "half",
    ) -> None:
        self.significance = significance
        self.min_leaf_share = min_leaf_share
        self.max_depth = max_depth
        self.weight_kind = weight_kind
        self.ties = ties

    def fit(
        self,
        X: Table,
        y: Table = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), or RankingData
            Numbers and categories that describe each ranker. Values may be missing. What
            `permlearn.read_rankings` returns brings the other arguments with it.
        y : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The position of each item, 1 being best. Ties and gaps are allowed.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        groups : array-like of shape (n_rows,) or (n_rows, n_columns), optional
            A label for each row. The rankings of one person share a label, and count as one voter.
        time : array-like of shape (n_rows,), optional
            When each row happened. If the rankings drift, the rows of one period count as related.

        Returns
        -------
        self
            The fitted tree.
        """
        significance = check_number("significance", self.significance, 0, 1, strict=True)
        share = check_number("min_leaf_share", self.min_leaf_share, 0, 0.5)
        depth = np.inf if self.max_depth is None else check_count("max_depth", self.max_depth, 0)
        frame, observed = self._observe(X, y, sample_weight, groups, time)
        if frame is None:
            raise InputError("A tree needs features to split on.", "Without any, use PlackettLuce.")
        table = observed.table
        weights = observed.weights
        check_item_count(table.n_items, MAX_TREE_ITEMS, "A tree", "Keep the leading items.")
        check_array_size((4, *table.shape), "The rankings' gradients", "Use fewer rows.")
        self.columns_ = [name if isinstance(name, str) else f"x{name}" for name in frame]
        numbered = [_number_values(frame[name], observed.rows) for name in frame]
        values, features = zip(*numbered, strict=True)
        growth = Growth(observed, self.ties, list(features), significance, share * weights.sum())
        nodes = list(growth.grow(np.arange(len(observed)), depth))

        leaves = [node for node in nodes if node.feature < 0]
        self.log_worth_ = np.array([leaf.log_worth for leaf in leaves])
        self.shares_ = np.array([weights[leaf.rows].sum() for leaf in leaves]) / weights.sum()
        self.features_ = np.array([node.feature for node in nodes])
        self.pvalues_ = np.array([node.pvalue for node in nodes])
        self.thresholds_ = np.zeros(len(nodes))
        self.is_number_, self.others_left_ = np.zeros((2, len(nodes)), bool)
        self.levels_: dict[int, list[list[str]]] = {}
        for number, node in enumerate(nodes):
            if node.feature >= 0:
                self._keep_split(
                    number, node, features[node.feature], values[node.feature], weights
                )
        return self

    def apply(self, X: Table) -> Array:
        """Find the subgroup of each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            The rankers. A value that a split never saw goes to its larger side, with a warning.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's subgroup, from 0.
        """
        frame = self._check_features(X)
        leaves = np.empty(len(frame), np.int64)
        waiting = [np.arange(len(frame))]  # The rows of each branch that is still to be visited.
        n_leaves = 0
        for name, column in frame.select_dtypes("number").items():
            finite_numbers(name, column)
        for node, feature in enumerate(self.features_):
            rows = waiting.pop()
            if feature < 0:
                leaves[rows] = n_leaves
                n_leaves += 1
            else:
                left = self._goes_left(node, frame.iloc[rows, feature])
                waiting += [rows[~left], rows[left]]
        return leaves

    def _predict_log_worths(self, X: pd.DataFrame) -> Array:
        return self.log_worth_[self.apply(X)]

    def sample(self, X: Table, *, random_state: Seed = None) -> Array:
        """Draw a full ranking for each row, from its subgroup's model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            The rankers.
        random_state : int or generator, optional
            The seed of the draws.

        Returns
        -------
        ndarray of shape (n_rows, n_items)
            Ranks. The columns are ``item_names_``.
        """
        leaves = self.apply(X)
        return rank_worths(fresh_generator(random_state).gumbel(self.log_worth_[leaves]))

    def summary(self) -> pd.DataFrame:
        """Tabulate the subgroups.

        Returns
        -------
        DataFrame of shape (n_leaves, n_items)
            Each item's chance of being put first in each subgroup. The index gives the ``rule``
            that defines the subgroup, and its ``share`` of the voters.
        """
        rules = [
            " and ".join(conditions.values()) or "everyone"
            for conditions in self._leaf_conditions()
        ]
        index = pd.MultiIndex.from_arrays([rules, self.shares_], names=["rule", "share"])
        columns = pd.Index(self.item_names_.tolist(), tupleize_cols=False)
        return pd.DataFrame(softmax(self.log_worth_, axis=1), index, columns)

    def to_text(self) -> str:
        """Write the tree out, with each item's chance of being put first in each subgroup.

        Returns
        -------
        str
            A line for each branch, indented by its depth. At most ten items are listed.
        """
        lines = []
        leaves = self.summary().iterrows()
        for node, path in self._paths():
            line = "    " * (len(path) - 1) + (path[-1] if path else "everyone")
            if self.features_[node] < 0:
                (_, share), chances = next(leaves)
                order = [f"{item} {chance:.0%}" for item, chance in chances.nlargest(10).items()]
                ranking = " > ".join(order + ["..."] * (len(chances) > 10))
                lines.append(f"{line} ({share:.0%} of the voters): {ranking}")
            elif path:
                lines.append(line)
        return "\n".join(lines)

    def _keep_split(
        self, number: int, node: Node, feature: Feature, values: Array, weights: Array
    ) -> None:
        totals = np.bincount(feature.codes[node.rows], weights[node.rows], feature.n_codes)
        left = (totals > 0) & node.goes_left
        right = (totals > 0) & ~node.goes_left
        self.others_left_[number] = totals[left].sum() > totals[right].sum()
        if not feature.is_ordered:
            self.levels_[number] = [values[left].tolist(), values[right].tolist()]
            return
        # The last code stands for a missing number. If only that goes right, the threshold is inf.
        self.thresholds_[number] = np.inf
        if right[:-1].any():
            self.thresholds_[number] = values[left[:-1]].max(initial=-np.inf)
        self.levels_[number] = [[""] * int(left[-1]), [""] * int(right[-1])]
        self.is_number_[number] = True

    def _goes_left(self, node: int, column: pd.Series) -> Array:
        if self.is_number_[node]:
            values = finite_numbers(column.name, column)
            # As labels, a number is either missing ("") or known ("?"), which both sides take.
            labels = np.where(np.isnan(values), "", "?")
            known = [[*side, "?"] for side in self.levels_[node]]
            left = (values <= self.thresholds_[node]) | np.isin(labels, self.levels_[node][0])
        else:
            labels = category_labels(column)
            known = self.levels_[node]
            left = pd.Series(labels, dtype=object).isin(known[0]).to_numpy()
        unseen = ~pd.Series(labels, dtype=object).isin(known[0] + known[1]).to_numpy()
        if unseen.any():
            odd = listing(label or "missing" for label in sorted(set(labels[unseen].tolist())))
            fault = f"Column {column.name!r} holds {odd}, which a split never saw"
            warn(f"{fault}; such rows go to its larger side.", DataWarning)
        return np.where(unseen, self.others_left_[node], left)

    def _paths(self) -> Iterator[tuple[int, list[str]]]:
        """Each node, and the conditions on the way to it."""
        check_is_fitted(self)
        waiting: list[list[str]] = [[]]
        for node, feature in enumerate(self.features_):
            yield node, (path := waiting.pop())
            if feature >= 0:
                waiting += [[*path, self._condition(node, side)] for side in (1, 0)]

    def _leaf_conditions(self) -> Iterator[dict[Any, str]]:
        """Each leaf's conditions, without those that a later one on the same feature implies."""
        check_is_fitted(self)
        waiting: list[dict[Any, str]] = [{}]
        for node, feature in enumerate(self.features_):
            conditions = waiting.pop()
            if feature < 0:
                yield conditions
                continue
            for side in 1, 0:
                bound = (side, np.isinf(self.thresholds_[node])) if self.is_number_[node] else None
                waiting.append(conditions | {(feature, bound): self._condition(node, side)})

    def _condition(self, node: int, side: int) -> str:
        name = self.columns_[self.features_[node]]
        levels = self.levels_[node][side]
        if not self.is_number_[node]:
            return f"{name} is {' or '.join(level or 'missing' for level in levels)}"
        if np.isinf(self.thresholds_[node]):
            return f"{name} is {'missing' if levels else 'known'}"
        condition = f"{name} {('<=', '>')[side]} {self.thresholds_[node]:.12g}"
        return f"{condition} or missing" if levels else condition

    def _check_state(self, lengths: Lengths) -> None:
        waiting = 1 + np.where(self.features_ < 0, -1, 1).cumsum()
        is_tree = (
            waiting[-1] == 0 and (waiting[:-1] > 0).all() and lengths["k"] == 2 * lengths["l"] - 1
        )
        require(is_tree and within(self.features_ + 1, lengths["F"] + 1), "its nodes are no tree")
        require(len(self.columns_) == lengths["F"] and self.to_text(), "columns_ does not match")


def _number_values(column: pd.Series, rows: Array) -> tuple[Array, Feature]:
    """A column's distinct values, and each row's number among them."""
    if is_categorical(column) or column.dtype.kind == "b":
        levels = np.array(list_levels(column), dtype=object)
        codes = pd.Index(levels, dtype=object).get_indexer(category_labels(column))
        return levels, Feature(codes[rows], len(levels), False)
    numbers = finite_numbers(column.name, column)
    values = np.unique(numbers[~np.isnan(numbers)])
    return values, Feature(np.searchsorted(values, numbers)[rows], len(values) + 1, True)
