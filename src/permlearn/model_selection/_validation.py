"""Score a model, and the best constant answer, on the same held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import indexable

from permlearn._learning.estimator import RankingsInput
from permlearn._learning.ranker import refuse_data_as_target
from permlearn._learning.routing import final_estimator, make_fitter
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import warn
from permlearn.aggregation import consensus
from permlearn.exceptions import DataWarning, InputError
from permlearn.label_ranking import ItemRanker, OutcomeRanker, find_outcome_ranker, observe_sets
from permlearn.metrics import kendall_tau_score
from permlearn.model_selection._classes import predict_classes, score_classes
from permlearn.model_selection._entries import predict_entries, score_entries
from permlearn.model_selection._folds import split_weights
from permlearn.model_selection._items import log_losses, predict_sets, split_sets
from permlearn.models import PlackettLuceRegression, take_item_features
from permlearn.rank_inputs import Supervised
from permlearn.rankings import (
    RankingData,
    SparseTable,
    check_compact,
    check_sparse,
    check_weights,
    is_sparse,
    named_columns,
    number_times,
    observe,
    settle_gaps,
    to_pandas,
)

Baseline = Callable[[Any, Array], Any]
#: A fold's rows, their weights, and the model's and the baseline's answers for them.
HeldOut = tuple[Array, Array, Array, Array]
# Past this many items, the baseline's consensus is Borda's.
_MOST_KEMENY_ITEMS = 500


def _order_by_consensus(y: Table, weights: Array) -> Array:
    method = "kemeny" if y.shape[1] <= _MOST_KEMENY_ITEMS else "borda"
    return consensus(y, method, weights, time_limit=2).ranks


#: For each kind of target, the default metric and the constant answer that suits it.
TARGETS: dict[str, tuple[Callable[..., float], Baseline]] = {
    "rankings": (kendall_tau_score, _order_by_consensus),
    "classes": (accuracy_score, lambda y, w: pd.Series(w).groupby(y).sum().idxmax()),
    "numbers": (r2_score, lambda y, w: np.average(y, weights=w)),
}


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """The scores that `cross_validate` found.

    Attributes
    ----------
    score : float
        The metric over the held-out rows of all folds together.
    fold_scores : array of shape (n_folds,)
        The metric in each fold.
    baseline : float
        The score of always giving the training rows' consensus, commonest class or mean, or the
        order of their mean outcomes, which puts the single best item first.
    fold_baselines : array of shape (n_folds,)
        The baseline's score in each fold.
    log_loss : float or None
        For an `ItemRanker`, the mean log loss of first place.
    baseline_log_loss : float or None
        The same for its baseline, which is a plain logit.
    auc : float or None
        For a classifier with scores, the area under the ROC curve of each class against the rest,
        averaged over the classes. Rows are compared within their folds. Chance gives 0.5.
    balanced_accuracy : float or None
        For a classifier, the mean over the classes of the share of their rows that it gets right.
    """

    score: float
    fold_scores: Array
    baseline: float
    fold_baselines: Array
    _true: Any = field(repr=False)
    _held_out: list[HeldOut] = field(repr=False)
    log_loss: float | None = None
    baseline_log_loss: float | None = None
    auc: float | None = None
    balanced_accuracy: float | None = None

    def rescore(self, metric: Callable[..., float], y: Table = None) -> "CrossValidationResult":
        """Score the same held-out predictions by another metric, without fitting again.

        Parameters
        ----------
        metric : callable
            It is called as ``metric(y_true, y_pred, sample_weight=...)``.
        y : array or frame, optional
            Another truth for the same rows and columns, such as the outcomes behind the ranks.
            It needs predictions of every item, which are not kept for `SparseRankings`.

        Returns
        -------
        CrossValidationResult
            The scores under that metric.
        """
        if y is not None and is_sparse(self._true):
            raise InputError("To score against another y, cross-validate on y.to_frame().")
        true = self._true if y is None else np.asarray(y)
        if true.shape != self._true.shape:
            raise InputError(f"y has shape {true.shape}; give one of shape {self._true.shape}.")
        kept = ("log_loss", "baseline_log_loss", "auc", "balanced_accuracy")
        scores = score_folds(metric, true, self._held_out)
        return replace(scores, **{name: getattr(self, name) for name in kept})


def cross_validate(
    estimator: Any,
    X: Table,
    y: Table = None,
    *,
    sample_weight: Any = None,
    weight_kind: str | None = None,
    groups: Any = None,
    time: Any = None,
    item_features: Any = None,
    cv: Any = 5,
    metric: Callable[..., float] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    progress: Callable[[], object] | None = None,
) -> CrossValidationResult:
    """Score an estimator on held-out rows, beside a baseline that ignores the features.

    Unlike scikit-learn's function of this name, it uses the weights in splitting, fitting and
    scoring alike, and pools the held-out rows, so that a light fold counts less than a heavy one.

    Parameters
    ----------
    estimator : estimator
        A label ranker, classifier or regressor, or a pipeline or a search that ends in one. It is
        cloned for each fold. If there are weights, its ``fit`` must take ``sample_weight``.
        For an `ItemRanker`, the rows are the lines of a long table, and an id is never split.
        Persons are held out whole, unless ``groups=False`` asks how well known ones are predicted.
    X : array or frame of shape (n_rows, n_features), or RankingData
        What the estimator predicts from: features, or ranks. What `permlearn.read_rankings` returns
        brings its weights, groups and time. Without y its rankings are predicted from its features,
        and with y, which may name one of its columns, that is predicted from its rankings.
    y : array or frame of shape (n_rows,) or (n_rows, n_items), or str
        What it predicts. A table is taken to hold ranks, or outcomes for an `OutcomeRanker`.
        `SparseRankings` stay sparse. If they are top-k lists with over four million cells, they are
        scored in blocks: the metric must be a mean over rows, and rows that tie all are skipped.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    weight_kind : {"count", "survey"}, optional
        Counts stand for that many voters, who are dealt to the folds like separate rows. A row with
        a survey weight stays in one fold. By default whole weights are counts, with a warning.
    groups : array of shape (n_rows,) or (n_rows, n_columns), optional
        No test row shares a label with a training row, and there are no more folds than groups. An
        estimator whose ``fit`` takes ``groups``, as permlearn's do, is given those of its rows.
    time : array of shape (n_rows,), optional
        When each row happened. If the rankings drift, the folds are periods of the later half of
        the rows, each predicted from all the earlier ones.
    item_features : array or frame, optional
        For a `permlearn.models.PlackettLuceRegression`, as in its ``fit``. X may then be None.
    cv : int, splitter or iterable, default=5
        The number of folds, which are stratified for a classifier of unrelated rows.
        A scikit-learn splitter, or pairs of training and test indices, is followed as it is.
    metric : callable, optional
        It is called as ``metric(y_true, y_pred, sample_weight=...)``. The default is Kendall's tau
        for rankings, minus the regret for outcomes, accuracy for a classifier, and R² otherwise.
    n_jobs : int, optional
        How many folds joblib fits at once. The default is one, unless ``joblib.parallel_config``
        says otherwise.
    random_state : int, generator or None
        Seeds the folds. Calls with the same number compare estimators on the same folds.
    progress : callable, optional
        It is called without arguments after each fold.

    Returns
    -------
    CrossValidationResult
        The pooled score and that of each fold, for the estimator and for the baseline.

    See Also
    --------
    permlearn.metrics.make_ranking_scorer : Scores rankings in scikit-learn's own searches.

    Examples
    --------
    >>> from permlearn import LabelRanker, datasets
    >>> X, ranks = datasets.load_label_ranking("iris", return_X_y=True)
    >>> result = cross_validate(LabelRanker(regressor="linear"), X, ranks, cv=3)
    >>> result.score > 0.7 > result.baseline
    True
    """
    refuse_data_as_target(y)
    if isinstance(ranker := final_estimator(estimator), ItemRanker):
        ranker = clone(ranker).set_params(weight_kind=weight_kind or ranker.weight_kind)
        sets = observe_sets(ranker, X, y, sample_weight, groups, time)
        folds = split_sets(cv, sets, make_generator(random_state))
        parts = _run(partial(predict_sets, estimator, sets), folds, n_jobs, progress)
        scores = score_folds(
            metric or kendall_tau_score, sets.observed.table, [p[:4] for p in parts]
        )
        return replace(scores, **log_losses(sets, parts))
    data = X if isinstance(X, RankingData) else None
    weight_kind = weight_kind or getattr(final_estimator(estimator), "weight_kind", None)
    if data and item_features is None and isinstance(estimator, PlackettLuceRegression):
        item_features = data.entry_features
    if data:
        X, y = _split_data(estimator, data, y, named_columns(data, groups, sample_weight))
    X, y = indexable(to_pandas(X), to_pandas(y))
    if (item_features is not None or X is None) and is_sparse(y):
        y = y.to_frame()
    if y is None:
        raise InputError(
            "y is None.", "Give what is to be predicted, or a RankingData in place of X."
        )
    true: Any = check_sparse(y) if is_sparse(y) else np.asarray(y)
    if (n_axes := len(true.shape)) not in (1, 2):
        raise InputError("y must hold one value or one ranking for each row of X.")
    kind = "classes" if is_classifier(estimator) else "rankings" if n_axes == 2 else "numbers"
    default, baseline = TARGETS[kind]
    if chooser := find_outcome_ranker(estimator):
        default = chooser._measure
        baseline = partial(_order_by_outcome, chooser.higher_is_better)
    classes = pd.factorize(true, use_na_sentinel=False)[0] if kind == "classes" else None
    if kind == "rankings":
        ranks = chooser._as_ranks(y) if chooser else y
    else:  # Only rankings can be empty or drift, and other features stand for one ranked item.
        ranks = X if data or isinstance(estimator, RankingsInput) else np.ones((len(true), 1))
    options = {"weight_kind": weight_kind, "groups": groups, "time": time, "data": data}
    observed = observe(ranks, sample_weight, **options, check=check_compact)
    has_unit = sample_weight is not None and not isinstance(sample_weight, str | bool)
    if has_unit and weight_kind is None and not (data and data.weight_kind == "survey"):
        # Another library's penalty may depend on the weights' unit, so they keep it.
        given = check_weights(sample_weight, len(true))
        observed = replace(observed, weights=given * (observed.weights > 0))
    is_guess = sample_weight is not None and weight_kind is None and isinstance(cv, Integral)
    if is_guess and observed.counts_voters and observed.weights.max() > 1:
        warn(
            "The weights are taken to count voters, so copies of one row are both trained and "
            "tested on.",
            DataWarning,
            "If a row is one respondent, give " + option("weight_kind", "survey") + ".",
        )
    folds = split_weights(cv, observed, classes, make_generator(random_state))
    related = observed.held_out_groups
    times = None if observed.time is None else number_times(observed.time)
    predict = partial(_predict_fold, estimator, baseline, X, y, related, times, item_features)
    parts = _run(predict, folds, n_jobs, progress)
    scores = score_folds(metric or default, true, [part[:4] for part in parts])
    return replace(scores, **score_classes(true, parts)) if _has_classes(estimator, y) else scores


def _has_classes(estimator: Any, y: Table) -> bool:
    return is_classifier(estimator) and not is_sparse(y) and np.ndim(y) == 1


def _run(
    predict: Callable[..., Any],
    folds: Iterable[tuple[Array, Array]],
    n_jobs: int | None,
    progress: Callable[[], object] | None,
) -> list[Any]:
    calls = (delayed(predict)(*fold) for fold in folds)
    parts = []
    for part in Parallel(n_jobs, return_as="generator")(calls):
        parts.append(part)
        if progress:
            progress()
    return parts


def _split_data(estimator: Any, data: RankingData, y: Any, unused: list[str]) -> tuple[Table, Any]:
    """What is predicted from, which is none of the ``unused`` columns, and what is predicted."""
    if isinstance(y, str):
        data._refuse_faults(y)
        y = data._column(y)
    if np.ndim(y) == 1:
        last = final_estimator(estimator)
        takes_scores = isinstance(last, Supervised) and last.input == "scores"
        return last._as_input(settle_gaps(data)) if takes_scores else settle_gaps(data), y
    if y is None and (chooser := find_outcome_ranker(estimator)):
        y = chooser._targets_in(data)
    elif y is None:
        y = settle_gaps(data) if data.scores is None else data.ranks
    if isinstance(estimator, PlackettLuceRegression):
        features = data.features.drop(columns=unused, errors="ignore")
        if estimator.person_column is not None:
            features[estimator.person_column] = data._column(estimator.person_column)
        return estimator._features_in(data._with(features=features)), y
    return data._require_predictors(*unused), y


def _order_by_outcome(higher_is_better: bool, y: Array, weights: Array) -> Array:
    """Without features, the ranker goes by mean outcomes, and allows for holes."""
    blind = np.zeros((len(y), 1))
    return OutcomeRanker(higher_is_better).fit(blind, y, weights).predict(blind[:1])[0]


def score_folds(
    metric: Callable[..., float], true: Any, parts: list[HeldOut]
) -> CrossValidationResult:
    def measure(rows: Array, answer: Array, weights: Array) -> float:
        if isinstance(true, SparseTable):
            return score_entries(metric, true[rows], answer, weights)
        return metric(true[rows], answer, sample_weight=weights)

    pooled = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
    model, constant = np.transpose(
        [
            [measure(rows, answer, held) for answer in answers]
            for rows, held, *answers in [pooled, *parts]
        ]
    )
    return CrossValidationResult(
        float(model[0]), model[1:], float(constant[0]), constant[1:], true, parts
    )


def _predict_fold(
    estimator: Any,
    baseline: Baseline,
    X: Table,
    y: Table,
    groups: Array | None,
    times: Array | None,
    item_features: Any,
    train: Array,
    test: Array,
) -> tuple[Any, ...]:
    """A `HeldOut`, followed for a classifier by its scores for each class."""
    scores = None
    seen, held = np.flatnonzero(train), np.flatnonzero(test)
    fit = make_fitter(estimator, train if (train[seen] != 1).any() else None, groups, times)

    def of_items(rows: Array | None = None) -> dict[str, Any]:
        taken = item_features if rows is None else take_item_features(item_features, rows)
        return {} if item_features is None else {"item_features": taken}

    try:
        model = fit(X, _take(y, seen), seen, **of_items(seen))
        if is_sparse(y):
            predicted = predict_entries(model, _take(X, held), check_sparse(y[held]))
        elif _has_classes(estimator, y):
            predicted, scores = predict_classes(model, _take(X, held))
        else:
            predicted = np.asarray(model.predict(_take(X, held), **of_items(held)))
            if X is None:  # Then there may be one answer for all the rows.
                predicted = np.broadcast_to(predicted, (len(held), predicted.shape[1]))
    except ValueError:
        # If a row is at fault, this counts it as the caller does.
        clone(estimator).fit(X, y, **of_items())
        raise
    if is_sparse(y):
        constant = np.asarray(baseline(y[seen], train[seen]))
        return held, test[held], predicted, constant[check_sparse(y[held]).indices]
    constant = baseline(np.asarray(y)[seen], train[seen])
    return held, test[held], predicted, np.array([constant] * len(held)), scores


def _take(table: Table, rows: Array) -> Table:
    if table is None:
        return None
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]
