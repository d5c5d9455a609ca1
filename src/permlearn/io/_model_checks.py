"""Check a loaded model's shapes and indices, since the compiled loops check nothing."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._model_classes import PUBLIC
from permlearn.label_ranking import ConformalRanker
from permlearn.label_ranking._base import RegressionRanker
from permlearn.models._base import RankingModel
from permlearn.rank_inputs._supervised import Supervised
from permlearn.rankings._table import check_rankings

# For each class, its arrays as "type axes". A letter is one length throughout the object:
# n items, d encoded features and t targets come from the estimator around it.
_ROWS = {"targets_": "f4 m t", "weights_": "f4 m w", "mean_": "f8 t"}
_ARRAYS = {
    "Blend": {"weights_": "f8 k"},
    "Constant": {"mean_": "f8 t"},
    "Forest": _ROWS,
    "Trees": {"first": "i8 k 2", "nodes": "i4 a 3", "thresholds": "f8 a", "members": "i4 b"},
    "KernelRidge": {"centres_": "f8 m d", "coef_": "f8 m t", "intercept_": "f8 t"},
    "Linear": {"centre_": "f8 e", "coef_": "f8 e o", "intercept_": "f8 o"},
    "LocalWorths": {"X_": "f8 m d", "levels_": "i4 r n", "weights_": "f8 k"},
    "Neighbors": {"X_": "f8 m d", **_ROWS},
    "Network": {
        "first_": "f4 k e h",
        "second_": "f4 k h h",
        "last_": "f4 k h o",
        "shortcut_": "f4 k e o",
    },
    "LabelRanker": {"calibration_": "f8 2", "item_groups_": "i8 n"},
    "Mallows": {"center_": "i8 n"},
    "PlackettLuce": {"log_worth_": "f8 n", "standard_errors_": "f8 n"},
    "Mixture": {"weights_": "f8 k"},
    "ConformalRanker": {"reach_": "f8 k"},
}
for _task in ("Classifier", "Regressor"):
    _ARRAYS[f"Ranking{_task}"] = {"support_": "i4 m n", "coef_": "f8 e o", "intercept_": "f8 o"}
    _ARRAYS[f"WeightedKendall{_task}"] = {"position_weights_": "f8 n n", "intercept_": "f8 o"}
    _ARRAYS[f"Suquan{_task}"] = {"quantiles_": "f8 n", "intercept_": "f8 o"}


def check_model(model: Any) -> None:
    """Raise an error unless the arrays fit together and the model answers for one row."""
    _require(type(model) in PUBLIC.values(), "it holds no model")
    if not hasattr(model, "item_names_"):  # A kernel, or an embedding that was not fitted.
        _require(
            not isinstance(model, RegressionRanker | ConformalRanker | RankingModel | Supervised),
            "it is not fitted",
        )
        return
    n_items = len(model.item_names_)
    lengths = _check_arrays(model, {"n": n_items})
    for part in getattr(model, "components_", [model.ranker_] if hasattr(model, "ranker_") else []):
        _require(len(part.item_names_) == n_items, "its parts rank different items")
        check_model(part)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if isinstance(model, RegressionRanker):
            _check_ranker(model, n_items)
        elif isinstance(model, ConformalRanker):
            _require(lengths["k"] in (1, n_items), "reach_ has the wrong length")
        else:
            _check_input_model(model, lengths)


def _check_input_model(model: Any, lengths: dict[str, int]) -> None:
    ranks = np.arange(1, lengths["n"] + 1)[None]
    _require(model.n_features_in_ == lengths["n"], "the item names do not match the model")
    if isinstance(model, RankingModel):
        center = getattr(model, "center_", ranks[0])
        _require((np.sort(center) == ranks).all(), "center_ is no ranking")
        _require(
            len(getattr(model, "components_", ())) == lengths.get("k", 0), "weights_ does not match"
        )
        _require(np.isfinite(model.score_samples(ranks)).all(), "its parameters are not finite")
    elif isinstance(model, Supervised):
        n_classes = len(getattr(model, "classes_", ()))
        _require(lengths["o"] == (n_classes if n_classes > 2 else 1), "classes_ does not match")
        _check_levels(getattr(model, "support_", ranks))
        if len(getattr(model, "support_", ())):
            model._refuse(check_rankings(np.where(model.support_, model.support_, np.nan)))
        _require(model._evaluate(ranks).shape == (1, lengths["o"]), "its outputs do not match")
        model.predict(ranks)


def _check_ranker(model: Any, n_items: int) -> None:
    row = pd.DataFrame(np.zeros((1, model.n_features_in_)))
    lengths = {"n": n_items, "d": model.encoder_.transform(row).shape[1], "t": n_items - 1}
    regressors = getattr(model, "regressors_", None)
    if regressors is None:
        embedding = getattr(model, "embedding_", PUBLIC["KemenyEmbedding"]())
        lengths["t"] = embedding._width(n_items)
        regressors = [model.regressor_, *filter(None, [getattr(model, "tie_regressor_", None)])]
    for regressor in regressors:
        _check_regressor(regressor, lengths)
    _require(model.predict(row).shape == (1, n_items), "its predictions do not match its items")


def _check_regressor(regressor: Any, outer: dict[str, int]) -> None:
    lengths = _check_arrays(regressor, outer)
    _require(lengths.get("w", 1) in (1, outer["t"]), "weights_ does not match targets_")
    _require(1 <= getattr(regressor, "count_", 1) <= lengths.get("m", 1), "count_ is out of range")
    _require(getattr(regressor, "n_items_", 0) in (0, outer["n"]), "n_items_ does not match")
    for member in getattr(regressor, "members_", ()):
        _check_regressor(member, outer)
    if hasattr(regressor, "trees_"):
        _check_trees(regressor.trees_, outer["d"], lengths["m"])
    if hasattr(regressor, "levels_"):
        _check_levels(regressor.levels_)
        starts, rows = regressor.starts_, regressor.rows_
        _require(
            len(starts) == lengths["m"] + 1 and len(rows) == lengths["k"], "rows_ does not match"
        )
        _require(
            _within(starts, len(rows) + 1) and _within(rows, lengths["r"]), "rows_ is out of range"
        )


def _check_trees(trees: Any, n_features: int, n_rows: int) -> None:
    lengths = _check_arrays(trees, {})
    first, sizes = trees.first, np.diff(trees.first, axis=0)
    ends = [[0, 0], [lengths["a"], lengths["b"]]]
    _require(
        len(first) > 1 and first[[0, -1]].tolist() == ends and (sizes > 0).all(),
        "the trees do not line up",
    )
    tree = np.repeat(np.arange(len(sizes)), sizes[:, 0])
    own = np.arange(len(tree)) - first[tree, 0]
    feature, low, high = trees.nodes.T
    # Children come after their parent, so that every walk ends.
    splits = (
        (feature < n_features)
        & (np.minimum(low, high) > own)
        & (np.maximum(low, high) < sizes[tree, 0])
    )
    leaves = (low >= 0) & (low <= high) & (high <= sizes[tree, 1])
    _require(np.where(feature >= 0, splits, leaves).all(), "a tree index is out of range")
    _require(_within(trees.members, n_rows), "a tree index is out of range")


def _check_levels(levels: Array) -> None:
    if len(levels):
        dense = check_rankings(np.where(levels, levels, np.nan)).levels
        _require(np.array_equal(dense, levels), "its stored rankings are not dense ranks")


def _check_arrays(owner: Any, known: dict[str, int]) -> dict[str, int]:
    lengths = {"2": 2, "3": 3, **known}
    for name, description in _ARRAYS.get(type(owner).__name__, {}).items():
        kind, *axes = description.split()
        array = getattr(owner, name)
        fits = isinstance(array, np.ndarray) and array.dtype == kind and array.ndim == len(axes)
        fits = fits and all(
            lengths.setdefault(a, n) == n for a, n in zip(axes, array.shape, strict=True)
        )
        _require(fits, f"{name} has the wrong shape or type")
        _require(np.isfinite(array).all(), f"{name} is not finite")
    return lengths


def _within(indices: Array, stop: int) -> bool:
    return indices.dtype.kind == "i" and bool(((indices >= 0) & (indices < stop)).all())


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
