"""Scorers for scikit-learn's searches and cross-validation."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from permlearn._runtime.arrays import Table
from permlearn.metrics._choice import first_place_loss
from permlearn.metrics._paired import mean_where_defined
from permlearn.metrics._scores import kendall_tau_score, tau_x_score
from permlearn.metrics._top import ndcg
from permlearn.rankings import (
    SparseRankings,
    check_rankings,
    check_sparse,
    check_weights,
    is_sparse,
    label_columns,
    match_names,
    to_pandas,
    wrap_like,
)


def make_ranking_scorer(
    metric: Callable[..., Any], *, greater_is_better: bool = True, **options: Any
) -> Callable[..., float]:
    """Turn a metric into a ``scoring=`` argument for scikit-learn.

    Unlike scikit-learn's ``make_scorer``, it puts named true rankings in the order of the
    items that the ranker was fitted on, so the metric gets two tables that line up. For a
    `permlearn.ItemRanker`, it gets a ranking for each id.

    Parameters
    ----------
    metric : callable
        Called as ``metric(y_true, y_pred, sample_weight=..., **options)``. One that takes no
        ``sample_weight``, such as `kendall_distance`, gives a value for each row, and those are
        averaged.
    greater_is_better : bool
        False for a loss, whose sign is then flipped.
    **options
        Further arguments for the metric.

    Returns
    -------
    callable
        ``scorer(estimator, X, y_true, sample_weight=None)``. Under metadata routing it asks for
        ``sample_weight``, unless its ``set_score_request`` says otherwise.

    Examples
    --------
    >>> from permlearn.metrics import top_k_hit_rate
    >>> make_ranking_scorer(top_k_hit_rate, k=2)
    make_ranking_scorer(top_k_hit_rate, k=2)
    """
    return _RankingScorer(metric, greater_is_better, options)


class _RankingScorer:
    """A class of its own, since a metric under ``make_scorer`` never sees the fitted items."""

    def __init__(self, metric: Callable[..., Any], is_gain: bool, options: dict[str, Any]) -> None:
        self._metric, self._is_gain, self._options = metric, is_gain, options
        self._requests: dict[str, Any] = {"sample_weight": True}

    def __call__(
        self, estimator: Any, X: Table, y_true: Table, sample_weight: Any = None, **metadata: Any
    ) -> float:
        options = self._options | metadata
        if _ranks_lines(estimator):
            ranker, X = _last_step(estimator, X)
            *tables, _, sample_weight = ranker._judge(X, y_true, sample_weight)
        else:
            tables = list(_line_up(estimator, X, y_true))
        parameters = inspect.signature(self._metric).parameters.values()
        if any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
            score = self._metric(*tables, sample_weight=sample_weight, **options)
        else:
            score = mean_where_defined(self._metric(*tables, **options), sample_weight)
        return score if self._is_gain else -score

    def __repr__(self) -> str:
        options = ({} if self._is_gain else {"greater_is_better": False}) | self._options
        listed = "".join(f", {name}={value!r}" for name, value in options.items())
        return f"make_ranking_scorer({getattr(self._metric, '__name__', self._metric)}{listed})"

    def set_score_request(self, **requests: bool | str | None) -> Self:
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _accept_sample_weight(self) -> bool:
        """With routing off, a search with several scorers asks each of them this."""
        return True


class _LogLossScorer(_RankingScorer):
    def __call__(
        self, estimator: Any, X: Table, y_true: Table, sample_weight: Any = None, **metadata: Any
    ) -> float:
        ranker, X = _last_step(estimator, X)
        if _ranks_lines(ranker):
            true, _, chances, sample_weight = ranker._judge(X, y_true, sample_weight)
            table = check_sparse(true)
            return -first_place_loss(table.entry_rows, table.levels, chances, sample_weight)
        levels = check_rankings(y_true, directed=True).align_fitted(ranker.item_names_).levels
        cells = np.nonzero(levels)
        # A row with gaps shows the first of its own items. One without any is skipped.
        shown = (levels > 0) | ~np.any(levels, axis=1, keepdims=True)
        chances = np.asarray(ranker.predict_first(X, among=shown))
        weights = check_weights(sample_weight, len(levels))
        return -first_place_loss(cells[0], levels[cells], chances[cells], weights)

    def __repr__(self) -> str:
        return "log_loss_scorer"


def _last_step(estimator: Any, X: Table = None) -> tuple[Any, Table]:
    """The ranker within any fitted pipelines and searches, and X as it arrives there."""
    while hasattr(estimator, "steps") or hasattr(estimator, "best_estimator_"):
        if hasattr(estimator, "steps") and X is not None and len(estimator) > 1:
            X = estimator[:-1].transform(X)
        estimator = estimator[-1] if hasattr(estimator, "steps") else estimator.best_estimator_
    return estimator, X


def _ranks_lines(estimator: Any) -> bool:
    """Whether it is an item ranker, which alone knows how its lines make up rankings."""
    return hasattr(_last_step(estimator)[0], "_judge")


def _line_up(estimator: Any, X: Table, y_true: Table) -> tuple[Table, Table]:
    """The true and the predicted table; for a frame, with the same columns and index."""
    y_true = to_pandas(y_true)
    names = getattr(_last_step(estimator)[0], "item_names_", None)
    predicted = label_columns(estimator.predict(X), names)
    if hasattr(predicted, "columns") and is_sparse(y_true):
        names = list(predicted.columns)
        return SparseRankings(check_sparse(y_true).align(names, len(names))), predicted
    if not hasattr(predicted, "columns") or not hasattr(y_true, "columns"):
        return y_true, predicted
    match_names(list(y_true.columns), list(predicted.columns))
    y_true = y_true[list(predicted.columns)]
    return y_true, wrap_like(np.asarray(predicted), y_true)


#: `kendall_tau_score` as a ``scoring=`` argument.
kendall_tau_scorer = make_ranking_scorer(kendall_tau_score)
#: `tau_x_score` as a ``scoring=`` argument.
tau_x_scorer = make_ranking_scorer(tau_x_score)
#: `ndcg` as a ``scoring=`` argument.
ndcg_scorer = make_ranking_scorer(ndcg)
#: Minus the mean log loss of ``predict_first`` on the truly first item, as a ``scoring=`` argument.
log_loss_scorer = _LogLossScorer(first_place_loss, False, {})
