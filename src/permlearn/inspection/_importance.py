"""How much a ranker's score falls when a feature is shuffled."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.inspection import permutation_importance
from sklearn.utils import _safe_indexing

from permlearn._learning.ranker import refuse_data_as_target
from permlearn._learning.routing import make_fitter
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_count, check_number
from permlearn.exceptions import InputError
from permlearn.inspection._by_item import importance_by_item, takes_rankings
from permlearn.inspection._items import Shuffler
from permlearn.inspection._lines import ranks_lines
from permlearn.inspection._probe import Probe
from permlearn.rankings import (
    Observations,
    RankingData,
    check_compact,
    is_sparse,
    label_columns,
    observe,
)

# The jackknife leaves out each of this many blocks of rows in turn.
_N_BLOCKS = 10
_N_FOLDS = 5


def feature_importance(
    ranker: Any,
    X: Table,
    y: Table = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    metric: Callable[..., float] | None = None,
    n_repeats: int = 5,
    confidence: float = 0.95,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Measure how much a ranker's score falls when each feature is shuffled among the rows.

    On its training rows, a feature that a ranker has only memorised would look important. So if
    many of the rows are among those, copies of the ranker are fitted on five folds of the given
    rows, and each row is judged by the copy that did not see it.

    A model from `permlearn.rank_inputs` is answered by item, and nothing is shuffled, since one
    item of thousands would change no score. An item's importance is the covariance of its part in
    `explain` with the standardised target, over up to 500 rows, so the importances add up to the
    covariance of the model's output with it. Without y the model's own predictions stand in, which
    shows what it relies on and not what helps.

    Parameters
    ----------
    ranker : label ranker, ItemRanker, model of rankings or pipeline
        The fitted model. For an `ItemRanker`, the other arguments are as in its ``fit``, the item
        and the person are shuffled too, and a sample of about 20,000 lines is scored.
    X : array-like, data frame or sparse matrix of shape (rows, features), or RankingData
        The features. Each column is shuffled whole, so a category or a date is one feature. What
        `permlearn.read_rankings` returns brings y, the weights and the groups with it.
    y : array-like or data frame of shape (rows, n)
        The true ranks or, for an `OutcomeRanker`, the measured outcomes. For a model of rankings,
        the class or number of each row, or the name of its column in the data.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row in the score. Values are shuffled among all rows that have any.
    groups : array-like of shape (rows,), optional
        A label for each row. The intervals treat rows that share a label as one observation.
    metric : callable, optional
        It is called as ``metric(y_true, y_pred, sample_weight=...)``, and higher must be better.
        The default is that of the ranker's ``score``: Kendall's tau, or minus the regret.
    n_repeats : int
        How many times each feature is shuffled.
    confidence : float
        The level of each interval.
    random_state : int or generator, optional
        Seeds the shuffles.

    Returns
    -------
    DataFrame
        A row for each feature, the most important first. ``importance`` is the mean fall in the
        score. ``lower`` and ``upper`` allow for the sampling of rows, by a jackknife, and for that
        of shuffles. If ``lower`` is not above 0, the rows do not show that the feature helps.

    See Also
    --------
    feature_effect : Which way a feature moves each item.
    permlearn.plot.feature_importance : Draws the result.

    References
    ----------
    Breiman (2001). Random forests. Machine Learning.

    Examples
    --------
    >>> from permlearn import LabelRanker
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["luck", "age"])
    >>> ranks = np.where(X[["age"]] < 0, [2, 3, 1], [1, 2, 3])
    >>> ranker = LabelRanker(regressor="linear").fit(X[:100], ranks[:100])
    >>> feature_importance(ranker, X[100:], ranks[100:]).query("lower > 0").index.tolist()
    ['age']
    """
    refuse_data_as_target(y)
    rng = make_generator(random_state)
    level = (1 + check_number("confidence", confidence, 0, 1, strict=True)) / 2
    check_count("n_repeats", n_repeats)
    if takes_rankings(ranker):
        if metric is not None:
            raise InputError("A model of rankings is not judged by a metric.", "Leave it out.")
        n_walks = max(n_repeats, 2)
        return importance_by_item(ranker, X, y, sample_weight, groups, n_walks, 1 - level, rng)
    if ranks_lines(ranker):
        shuffler = Shuffler(ranker, X, y, sample_weight, groups, rng)
        return _tabulate(*_fall_by_column(shuffler, metric, n_repeats, rng), level)
    probe = Probe(ranker, X)
    n_rows = probe.table.shape[0]
    data = X if isinstance(X, RankingData) else None
    y = probe.ranker._targets_in(data) if data and y is None else y
    # Rows are never split, so the kind of the weights is immaterial.
    ranks = probe.ranker._as_ranks(y)
    options = {"groups": groups, "data": data}
    observed = observe(ranks, sample_weight, weight_kind="survey", **options, check=check_compact)
    if len(observed) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(y)}.", "Give one for each row.")
    observed = observed.allow_for_drift()
    related = observed.held_out_groups
    parts = _leave_blocks_out(observed.weights, related, rng)
    used = np.flatnonzero(observed.weights)
    judges = [(probe, used)]
    if probe.was_trained_on(observed.table):
        judges = _cross_fit(probe, y, observed, rng)

    def scores(_model: Any, rows: pd.DataFrame, _y: None) -> dict[int, float]:
        predicted = np.ones((n_rows, len(probe.items)), np.int64)
        for judge, own in judges:
            columns = pd.Index(judge.items, tupleize_cols=False).get_indexer(probe.items)
            predicted[own] = judge.ranks(rows.iloc[np.searchsorted(used, own)])[:, columns]
        named = label_columns(predicted, probe.items)
        measure = metric or probe.ranker._measure
        return {at: measure(y, named, sample_weight=part) for at, part in enumerate(parts)}

    found = permutation_importance(
        probe.model,
        probe.rows(used),
        None,
        scoring=scores,
        n_repeats=n_repeats,
        random_state=rng.integers(2**31),
    )
    return _tabulate(probe.columns, [found[at].importances_mean for at in range(len(parts))], level)


def _fall_by_column(
    shuffler: Shuffler, metric: Any, n_repeats: int, rng: np.random.Generator
) -> tuple[pd.Index, list[Array]]:
    observed = shuffler.observed
    parts = _leave_blocks_out(observed.weights, observed.held_out_groups, rng)
    columns = shuffler.probe.columns
    shuffled = [
        [shuffler.score(name, parts, metric, rng) for _ in range(n_repeats)] for name in columns
    ]
    falls = shuffler.score(None, parts, metric, rng) - np.mean(shuffled, axis=1)
    return pd.Index(columns), list(falls.T)


def _tabulate(columns: pd.Index, by_part: list[Array], level: float) -> pd.DataFrame:
    """From each feature's fall on all the rows, and then without each block of them."""
    falls, *without = by_part
    freedom = len(without) - 1
    margin = stats.t.ppf(level, freedom) * np.sqrt(freedom * np.var(without, axis=0))
    table = pd.DataFrame(
        {"importance": falls, "lower": falls - margin, "upper": falls + margin},
        columns.set_names("feature"),
    )
    return table.sort_values("importance", ascending=False, kind="stable")


def _cross_fit(
    probe: Probe, y: Table, observed: Observations, rng: np.random.Generator
) -> list[tuple[Probe, Array]]:
    """Copies of the model, each with the rows that it was not fitted to."""
    logging.getLogger("permlearn").info(
        "The ranker was trained on these rows, so each is judged by a copy fitted without it."
    )
    groups = observed.held_out_groups
    if groups is not None:
        observed = replace(observed, groups=groups[:, None])
    fit = make_fitter(probe.model, observed.weights if np.ptp(observed.weights) else None, groups)
    judges = []
    for train, test in observed.folds(_N_FOLDS, rng):
        seen = np.flatnonzero(train)
        targets = y[seen] if is_sparse(y) else _safe_indexing(y, seen)
        copy = Probe(fit(probe.table, targets, seen), probe.table)
        judges.append((copy, np.flatnonzero(test)))
    return judges


def _leave_blocks_out(
    weights: Array, groups: Array | None, rng: np.random.Generator
) -> list[Array]:
    """The weights themselves, and then the same without each block of rows."""
    units = np.arange(len(weights)) if groups is None else groups
    present = rng.permutation(np.unique(units[weights > 0]))
    if len(present) < 2:
        raise InputError("Shuffling a feature needs two rows or more.", "Give more rows.")
    left_out = np.array_split(present, min(_N_BLOCKS, len(present)))
    return [weights, *(weights * ~np.isin(units, block) for block in left_out)]
