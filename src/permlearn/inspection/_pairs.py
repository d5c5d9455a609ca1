"""Which pairs of items drive a model whose input is a ranking."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count
from permlearn.exceptions import InputError
from permlearn.inspection._pair_slopes import (
    Leaders,
    has_pair_slopes,
    offer_pair_slopes,
    pairs_with,
)
from permlearn.rank_inputs import PairSignatureClassifier, Supervised
from permlearn.rankings import (
    Rankings,
    check_rankings,
    label_columns,
    observe,
    sample_rows,
)

# Asking a model about every pair costs n² predictions for each row.
_MOST_ITEMS_SWAPPED = 100
_FEWEST_ITEMS_DIFFERENTIATED = 41
_MOST_ITEMS_LISTED = 5_000


def pair_importance(
    model: Any,
    X: Table,
    *,
    top: int | None = None,
    sample_weight: Any = None,
    max_rows: int = 100,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Measure how much the order of each pair of items moves a model's output.

    In each row, the two items are brought side by side and then swapped, which changes the order of
    no other pair. The change in the output is the pair's effect in that row. It means the same for
    every kernel and solver, and under the Kendall kernel it is twice the pair's linear coefficient.

    Any model may have up to 100 items. Those with the Kendall, Mallows, top-k or multiplicative
    kernel, or a learned curve for pairs, may have tens of thousands, because past 40 their effects
    come from the derivative in each pair's sign. That is exact for Kendall on full rankings, and
    otherwise of first order. A signature may have any number, and only its own pairs are listed.

    Parameters
    ----------
    model : fitted estimator
        A model whose X is a table of ranks, such as one from `permlearn.rank_inputs` or an ``SVC``
        with a ranking kernel. Its output is ``decision_function``, or else ``predict_proba``, or
        else ``predict``.
    X : array-like or DataFrame of shape (rows, n)
        The rankings at which to measure, usually those that the model was fitted on. A model of
        scores takes scores.
    top : int, optional
        Keep only so many of the leading pairs, so that memory does not grow with all of them.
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
    feature_importance : Answers by item, which says more where thousands of pairs share the work.
    permlearn.plot.pair_importance : Draws the leading pairs.

    Examples
    --------
    >>> from permlearn.rank_inputs import RankingRegressor
    >>> ranks = np.random.default_rng(0).random((200, 6)).argsort(axis=1) + 1
    >>> model = RankingRegressor().fit(ranks, 3.0 * (ranks[:, 1] < ranks[:, 4]))
    >>> pair_importance(model, ranks).head(1).round(1)
       first  second  importance  effect
    0      1       4         3.0     3.0
    """
    check_is_fitted(model)
    names = getattr(model, "item_names_", getattr(model, "feature_names_in_", None))
    if isinstance(model, Supervised):
        model, observed = model._observe(X, sample_weight, groups=False)
        names = model.item_names_
        table = observed.table
    else:
        check = partial(check_rankings, directed=True)
        observed = observe(X, sample_weight, weight_kind="count", check=check).used()
        table = observed.table if names is None else observed.table.align_fitted(names)
    if table.n_items < 2:
        raise InputError("X has one item, and so no pairs.", "Give one column for each item.")
    if top is None and not isinstance(model, PairSignatureClassifier):
        advice = "Ask for the leading ones with " + option("top") + "."
        check_item_count(table.n_items, _MOST_ITEMS_LISTED, "A table of all pairs", advice)
        check_array_size((table.n_pairs, 24), "A table of pairs", advice)
    leaders = Leaders(table.n_pairs if top is None else check_count("top", top))
    rng = make_generator(random_state)
    rows, weights = sample_rows(observed.weights, check_count("max_rows", max_rows), rng)
    shares = weights / weights.sum()

    expansion = model._expansion() if isinstance(model, Supervised) else None
    is_long = table.n_items >= _FEWEST_ITEMS_DIFFERENTIATED
    if isinstance(model, PairSignatureClassifier):
        leaders.offer(model.pair_items_, model._pair_effects()[None], np.ones(1))
    elif is_long and expansion and has_pair_slopes(expansion):
        scale = getattr(model, "target_scale_", 1.0)
        offer_pair_slopes(leaders, expansion, scale, table[rows], shares)
    else:
        way_out = "Use feature_importance, or RankingClassifier or RankingRegressor."
        what = "For this model, pair_importance"
        check_item_count(table.n_items, _MOST_ITEMS_SWAPPED, what, way_out)
        for item, effects in enumerate(_swaps(model, table[rows], names)):
            leaders.offer(pairs_with(item, np.arange(item + 1, table.n_items)), effects, shares)
    return _tabulate(model, table.item_names if names is None else names, *leaders.best())


def _tabulate(model: Any, names: Array, pairs: Array, means: Array, squares: Array) -> pd.DataFrame:
    classes = getattr(model, "classes_", ())
    outputs = classes if len(classes) == means.shape[1] else range(means.shape[1])
    columns = ["effect"] if len(outputs) == 1 else [f"effect_{output}" for output in outputs]
    table = {"first": names[pairs[:, 0]], "second": names[pairs[:, 1]], "importance": squares**0.5}
    return pd.DataFrame(table | dict(zip(columns, means.T, strict=True)))


def _swaps(model: Any, table: Rankings, names: Array | None) -> Iterator[Array]:
    """For each item, its effects against the later ones: (rows, later items, outputs)."""
    method = next(m for m in ("decision_function", "predict_proba", "predict") if hasattr(model, m))
    ranks = table.to_ranks().astype(np.float64)
    n_rows, n_items = ranks.shape

    def outputs(values: Array) -> Array:
        moved = check_rankings(values.reshape(-1, n_items))
        if isinstance(model, Supervised):
            answers = model._answer(moved) * getattr(model, "target_scale_", 1.0)
        else:
            answers = getattr(model, method)(label_columns(moved.to_ranks(), names))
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
