"""How an estimator that takes rankings as X remembers and checks their items."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.state import ABSENT, Lengths
from permlearn.exceptions import InputError
from permlearn.rankings import (
    check_compact,
    check_rankings,
    check_sparse,
    find_input_kind,
    is_sparse,
    settle_gaps,
    warn_of_scores,
)


class RankingsInput(BaseEstimator):
    """An estimator whose X is a table of ranks. Frames are aligned to the fitted items by name."""

    item_names_: Array

    _state: dict[str, Any] = {
        "item_names_": "any N",
        "n_features_in_": int,
        "input_kind_": (str, ABSENT),
        "feature_names_in_": ("O N", ABSENT),
        "_sklearn_output_config": (dict[str, str], ABSENT),
    }

    def _check_table(self, X: Table, directed: bool, what: str) -> tuple[Any, str | None]:
        """The checked table, and whether its values were positions or scores, if that is plain."""
        kinds: list[str | None] = ["positions" if is_sparse(X) else None]

        def look_at(values: Array) -> None:
            kinds.append(find_input_kind(values) if what == "ranks" else None)
            if directed:
                warn_of_scores(values)

        check = check_compact if self._takes_sparse() else check_rankings
        return check(X, on_scores=look_at, what=what), kinds[-1]

    def _learn_items(self, X: Table, *, directed: bool, what: str = "ranks") -> Any:
        table, kind = self._check_table(X, directed, what)
        self.__dict__.pop("input_kind_", None)
        if kind:
            self.input_kind_ = kind
        self.item_names_ = table.item_names
        self.n_features_in_ = table.n_items
        self.__dict__.pop("feature_names_in_", None)
        if table.names and all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        return table

    def _match_items(self, X: Table, *, directed: bool, what: str = "ranks") -> Any:
        X = settle_gaps(X)
        if is_sparse(X) and hasattr(self, "item_names_"):  # It may name only some of the items.
            X = check_sparse(X).align_fitted(self.item_names_)
        table, kind = self._check_table(X, directed, what)
        if not hasattr(self, "item_names_"):
            return table
        if table.names is None and table.n_items != self.n_features_in_:
            raise InputError(
                f"X has {table.n_items} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: one column an item, NaN if unranked."
            )
        if kind and kind != (fitted := getattr(self, "input_kind_", kind)):
            raise InputError(
                f"{type(self).__name__} was fitted on {fitted}, but these values look like "
                f"{kind}, so each row might be read backwards.",
                "Prepare them as the training rows were: from_scores turns scores into positions.",
            )
        return table.align_fitted(self.item_names_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps()
        return tags

    def _takes_sparse(self) -> bool:
        """Whether the estimator may be handed a `SparseTable` instead of `Rankings`."""
        return False

    def _takes_gaps(self) -> bool:
        return False

    def _state_lengths(self) -> Lengths:
        return {"N": self.n_features_in_}
