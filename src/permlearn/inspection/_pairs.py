"""Which pairs of items drive a model whose input is a ranking."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size, check_item_count
from permlearn._runtime.options import check_count
from permlearn.exceptions import InputError
from permlearn.kernels import KendallKernel, MallowsKernel
from permlearn.rank_inputs import RankingClassifier, RankingRegressor
from permlearn.rankings import (
    Rankings,
    check_rankings,
    check_weights,
    label_columns,
    observe,
    sample_rows,
)

# Asking a model about every pair costs n² predictions for each row.
_MOST_ITEMS_SWAPPED = 100
_FEWEST_ITEMS_DIFFERENTIATED = 41


def pair_importance(
    model: Any,
    X: Table,
    *,
    sample_weight: Any = None,
    max_rows: int = 100,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Measure how much the order of each pair of items moves a model's output.

    In each row, the two items are brought side by side and then swapped, which changes the order of
    no other pair. The change in the output is the pair's effect in that row. It means the same for
    every kernel and solver, and under the Kendall kernel it is twice the pair's linear coefficient.

    Any model may have up to 100 items. `RankingClassifier` and `RankingRegressor` with the Kendall
    or the Mallows kernel may have thousands, because past 40 their effects come from the derivative
    in each pair's sign. That is exact for Kendall on full rankings, and otherwise of first order.

    Parameters
    ----------
    model : fitted estimator
        A model whose X is a table of ranks, such as one from `permlearn.rank_inputs` or an ``SVC``
        with a ranking kernel. Its output is ``decision_function``, or else ``predict_proba``, or
        else ``predict``.
    X : array-like or DataFrame of shape (rows, n)
        The rankings at which to measure, usually those that the model was fitted on.
    sample_weight : array-like of shape (rows,), optional
        How many times each row counts.
    max_rows : int
        With more rows than this, a random sample of them is used.
    random_state : int or generator, optional
        Draws that sample.

    Returns
    -------
    DataFrame
        One row for each pair, the most important first. ``first`` and ``second`` name the items.
        ``effect`` is the mean gain in the output when the first is ahead; a model with several
        outputs has ``effect_<class>`` for each. ``importance`` is the root mean square of the
        effects, so it also finds a pair whose effect changes sign from row to row.

    See Also
    --------
    permlearn.plot.pair_importance : Draws the leading pairs.

    Examples
    --------
    >>> ranks = np.random.default_rng(0).random((200, 6)).argsort(axis=1) + 1
    >>> model = RankingRegressor().fit(ranks, 3.0 * (ranks[:, 1] < ranks[:, 4]))
    >>> pair_importance(model, ranks).head(1).round(1)
       first  second  importance  effect
    0      1       4         3.0     3.0
    """
    check_is_fitted(model)
    observed = observe(
        X, sample_weight, weight_kind="count", check=partial(check_rankings, directed=True)
    ).used()
    table = observed.table
    sample_weight = observed.weights
    names = getattr(model, "item_names_", getattr(model, "feature_names_in_", None))
    if names is not None:
        table = table.align_fitted(names)
    if table.n_items < 2:
        raise InputError("X has one item, and so no pairs.", "Give one column for each item.")
    check_array_size((table.n_pairs, 8), "A table of pairs", "Fit the model on fewer items.")
    rows, weights = sample_rows(
        check_weights(sample_weight, len(table)),
        check_count("max_rows", max_rows),
        make_generator(random_state),
    )
    is_long = table.n_items >= _FEWEST_ITEMS_DIFFERENTIATED
    if is_long and _has_pair_signs(model):
        effects = _derivatives(model, table[rows])
    else:
        way_out = "Use RankingClassifier or RankingRegressor, with the Kendall or Mallows kernel."
        what = "For this model, pair_importance"
        check_item_count(table.n_items, _MOST_ITEMS_SWAPPED, what, way_out)
        effects = _swaps(model, table[rows], names)
    moments = [np.average([e, e**2], 1, weights if len(e) > 1 else None) for e in effects]
    means, squares = np.concatenate(moments, axis=1)
    return _tabulate(model, table.item_names if names is None else names, means, squares)


def _tabulate(model: Any, names: Array, means: Array, squares: Array) -> pd.DataFrame:
    classes = getattr(model, "classes_", ())
    outputs = classes if len(classes) == means.shape[1] else range(means.shape[1])
    columns = ["effect"] if len(outputs) == 1 else [f"effect_{output}" for output in outputs]
    i, j = np.triu_indices(len(names), 1)
    pairs = {"first": names[i], "second": names[j], "importance": squares.mean(axis=1) ** 0.5}
    frame = pd.DataFrame(pairs | dict(zip(columns, means.T, strict=True)))
    return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _swaps(model: Any, table: Rankings, names: Array | None) -> Iterator[Array]:
    """For each item, its effects against the later ones: (rows, later items, outputs)."""
    method = next(m for m in ("decision_function", "predict_proba", "predict") if hasattr(model, m))
    ranks = table.to_ranks().astype(np.float64)
    n_rows, n_items = ranks.shape

    def outputs(values: Array) -> Array:
        moved = check_rankings(values.reshape(-1, n_items)).to_ranks()
        answers = getattr(model, method)(moved if names is None else label_columns(moved, names))
        return np.reshape(answers, (*values.shape[:2], -1)).astype(np.float64)

    for item in range(n_items - 1):
        # The pair meets at the better of its places in half the rows, and at the worse in the rest.
        own, others = ranks[:, [item]], ranks[:, item + 1 :]
        is_even = np.arange(n_rows)[:, None] % 2 == 0
        place = np.where(is_even, np.fmin(own, others), np.fmax(own, others))
        place = np.where(np.isnan(place), table.n_ranked[:, None] / 2, place)
        later = np.arange(n_items - item - 1)
        ahead = ranks[:, None].repeat(len(later), axis=1)
        ahead[:, later, item + 1 + later] = place + 0.2
        behind = ahead.copy()
        ahead[:, :, item] = place + 0.1
        behind[:, :, item] = place + 0.3
        yield outputs(ahead) - outputs(behind)


def _has_pair_signs(model: Any) -> bool:
    is_machine = isinstance(model, RankingClassifier | RankingRegressor)
    return is_machine and isinstance(model.kernel_, KendallKernel | MallowsKernel)


def _derivatives(model: Any, table: Rankings) -> Iterator[Array]:
    """The same from the coefficients, as twice the derivative in each pair's sign.

    The Kendall kernel's effects are the same in every row, so it gives one row for all.
    """
    coef = model.coef_ * getattr(model, "target_scale_", 1.0)
    n_items = table.n_items
    if model.solver_ == "features":
        yield 2 * coef[None] / table.n_pairs**0.5
        return
    support = Rankings.from_levels(model.support_)
    if isinstance(model.kernel_, MallowsKernel):
        slopes = model.kernel_.gamma * model.kernel_(table, support)
    else:
        slopes = np.full((1, len(support)), 2 / table.n_pairs)
    levels = support.levels
    lead = support.centred()
    for item in range(n_items - 1):
        own, others = levels[:, [item]], levels[:, item + 1 :]
        expected = lead[:, [item]] - lead[:, item + 1 :]
        signs = np.where((own > 0) & (others > 0), np.sign(others - own), expected)
        yield np.stack([slopes * column @ signs for column in coef.T], axis=2)
