"""Intervals of positions with a guaranteed rate, by split conformal prediction."""

import math
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.features import as_table
from permlearn._learning.ranker import Question, RankingsOutput
from permlearn._learning.routing import make_fitter
from permlearn._learning.rows import for_tuning
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_number, warn
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks
from permlearn.embeddings import KemenyEmbedding
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.label_ranking._external import seed_unseeded, weights_to_pass
from permlearn.label_ranking._outcomes import find_outcome_ranker
from permlearn.label_ranking._ranker import LabelRanker
from permlearn.label_ranking._splits import find_units, split_units
from permlearn.rankings import (
    Observations,
    RankingData,
    effective_size,
    extract_values,
    label_columns,
    order_to_ranks,
)

# Past this many items, the ranker is not asked for the probabilities of all pairs.
_MOST_PAIRED_ITEMS = 200
# Rows that drift are cut into this many periods, since a rate needs a fair number held out.
_N_PERIODS = 60


@saved_as("ConformalRanker")
class ConformalRanker(RankingsOutput):
    """Give each item an interval of positions that holds at the stated rate.

    ``fit`` holds out some complete rankings and measures how far their true positions fall from the
    expected ones, in units of the predicted spread. The rate holds on average over new rows that
    are drawn like the training rows. An interval always holds the predicted position, so where that
    alone is right more often than asked, the coverage is higher. A true tie is broken at random.
    Groups and exact repeats are held out whole, and so are rows whatever their weight. Where these
    differ in size the rate is approximate: it is corrected for their effective number.

    Parameters
    ----------
    ranker : label ranker, optional
        ``LabelRanker()`` by default. One without `predict_pairwise` gets intervals of even width,
        as does one of more than 200 items.
        With an `OutcomeRanker`, y holds outcomes, and ``score`` is minus the regret.
    coverage : float
        The rate at which the intervals should hold, between 0 and 1.
    random_state : int or generator, optional
        Seeds the choice of the held-out rows, and a ranker that has no seed of its own.
    joint : bool
        Cover all the items of a ranking at once, rather than each on its own.
    calibration_size : float
        The share of the complete rankings that is held out.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    ranker_ : label ranker
        The ranker, fitted on the rows that were not held out.
    item_names_ : ndarray of shape (n,)
        The items, in the order of the predicted columns.

    See Also
    --------
    LabelRanker.predict_partial_order : Abstention on pairs, from probabilities alone.

    Notes
    -----
    Rows with equal features are held out together. In a table of a few discrete columns, whose
    inputs will recur, only rows whose rankings are equal too stay together, and the rows of a
    common input are split freely. Every prediction but the intervals is that of the ranker inside.

    References
    ----------
    Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018). Distribution-free predictive inference
    for regression. Journal of the American Statistical Association.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> ranks = (X + np.random.default_rng(1).normal(0, 0.5, X.shape)).argsort().argsort() + 1
    >>> ranker = ConformalRanker(LabelRanker(regressor="linear"), random_state=0).fit(X, ranks)
    >>> ranker.predict_interval([[0, 0, 3]])[0]
    array([[1, 2],
           [1, 2],
           [3, 3]])
    """

    _state = {
        "ranker": (RankingsOutput, None),
        "ranker_": RankingsOutput,
        "seed_": int,
        "uses_pairs_": bool,
        "reach_": ("f8 1", "f8 N"),
    }

    def __init__(
        self,
        ranker: Any = None,
        coverage: float = 0.9,
        random_state: Seed = None,
        *,
        joint: bool = False,
        calibration_size: float = 0.25,
        weight_kind: str | None = None,
    ) -> None:
        self.ranker = ranker
        self.coverage = coverage
        self.random_state = random_state
        self.joint = joint
        self.calibration_size = calibration_size
        self.weight_kind = weight_kind

    def _targets_in(self, data: RankingData) -> Table:
        chooser = find_outcome_ranker(self.ranker)
        return chooser._targets_in(data) if chooser else super()._targets_in(data)

    def _as_ranks(self, y: Table) -> Table:
        chooser = find_outcome_ranker(self.ranker)
        return chooser._as_ranks(y) if chooser else y

    def _fit(self, X: Any, y: Table, observed: Observations) -> None:
        """Fit the ranker on some rows and calibrate on the others."""
        coverage = check_number("coverage", self.coverage, 0, 1, strict=True)
        share = check_number("calibration_size", self.calibration_size, 0, 1, strict=True)
        rng = make_generator(self.random_state)
        table = observed.table
        weights, groups = for_tuning(observed, _N_PERIODS)
        is_complete = ~table.gapped & (weights > 0)
        if is_complete.sum() < 2:
            raise InputError(
                f"Calibration needs complete rankings, and y has {is_complete.sum()} sample(s) "
                "without a gap.",
                "If unranked means last, use "
                + option("unranked", "last", text="unranked_last")
                + ".",
            )
        units = find_units(X, table, weights, groups)
        held, rest = split_units(units, is_complete, share, rng)

        self.seed_ = int(rng.integers(2**31))
        ranker = clone(LabelRanker() if self.ranker is None else self.ranker)
        fit = make_fitter(seed_unseeded(ranker, self.seed_), weights_to_pass(observed), groups)
        if find_outcome_ranker(self.ranker):
            targets = extract_values(y, "outcomes")[0][rest]
        else:
            targets = table[rest].to_ranks()
        self.ranker_ = fit(X, label_columns(targets, self.item_names_), rest)
        embedding = getattr(last_step(self.ranker_)[0], "embedding_", None)
        is_small = table.n_items <= _MOST_PAIRED_ITEMS
        self.uses_pairs_ = is_small and isinstance(embedding, KemenyEmbedding)

        scores = self._find_scores(_safe_indexing(X, held), table.levels[held], rng)
        n_units = effective_size(np.bincount(units[held], weights[held]))
        self.reach_ = _find_reach(scores, weights[held], n_units, coverage)

    def _find_scores(self, X: Any, levels: Array, rng: np.random.Generator) -> Array:
        """The least reach at which each interval, or a whole row of them, takes in the truth."""
        true = order_to_ranks(np.argsort(levels + self._noise(rng, len(levels))))
        predicted, centre, spread = self._locate(X, rng)
        scores = np.sign(true - predicted) * (true - centre) / spread
        scores[true == predicted] = -1e9  # An interval always holds the predicted position.
        return scores.max(axis=1, keepdims=True) if self.joint else scores

    @property
    def n_features_in_(self) -> int:  # type: ignore[override]
        """The number of features."""
        return self.ranker_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:  # type: ignore[override]
        """The names of the features, if they had any."""
        return self.ranker_.feature_names_in_

    def _predict(self, X: Table, among: Any = None) -> Array:
        return np.asarray(self.ranker_.predict(X, **_if_given(among)))

    def _predict_top(self, X: Table, k: int, among: Any = None) -> Array:
        ranker, features = last_step(self.ranker_, X)
        if isinstance(ranker, RankingsOutput):
            return ranker._predict_top(features, k, among)
        return np.argsort(self._predict(X, among), axis=1, kind="stable")[:, :k]

    def _predict_first(self, X: Table, among: Any = None) -> Array:
        ranker, X = last_step(self.ranker_, X)
        return np.asarray(ranker.predict_first(X, **_if_given(among)))

    def _predict_pairwise(self, X: Table) -> Array:
        ranker, X = last_step(self.ranker_, X)
        return ranker.predict_pairwise(X)

    def _answers(self, question: Question) -> bool:
        method = {"ranks": "predict", "first": "predict_first", "pairs": "predict_pairwise"}
        return self.ranker is None or hasattr(last_step(self.ranker)[0], method[question])

    def predict_interval(self, X: Table) -> Array:
        """Predict an interval of positions for each item.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n, 2)
            Each item's best and worst plausible position. Both ends belong to the interval.
        """
        check_is_fitted(self)
        predicted, centre, spread = self._locate(as_table(X), np.random.default_rng(self.seed_))
        lower = np.clip(np.ceil(centre - self.reach_ * spread), 1, predicted)
        upper = np.clip(np.floor(centre + self.reach_ * spread), predicted, predicted.shape[1])
        return np.stack([lower, upper], axis=2).astype(np.int64)

    def _measure(self, y_true: Table, y_pred: Table, sample_weight: Any = None) -> float:
        chooser = find_outcome_ranker(self.ranker)
        if chooser:
            return chooser._measure(y_true, y_pred, sample_weight)
        return super()._measure(y_true, y_pred, sample_weight)

    def _noise(self, rng: np.random.Generator, n_rows: int) -> Array:
        """Uniform numbers that follow the items' names, whatever their columns."""
        return rng.random((n_rows, len(self.item_names_)))[:, np.argsort(self.item_order_)]

    def _locate(self, X: Any, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The predicted positions, and a continuous centre and spread for each.

        A little noise keeps equal scores apart, which would otherwise all be covered together.
        """
        ranker, X = last_step(self.ranker_, X)
        predicted = np.asarray(ranker.predict(X))
        noise = self._noise(rng, len(predicted)) - 0.5
        spread = np.ones(predicted.shape)
        if not self.uses_pairs_:
            return predicted, predicted + noise, spread
        centre = 1e-6 * noise
        n_items = predicted.shape[1]
        for rows in blocks(len(predicted), 2**23 / n_items**2):
            ahead = ranker.predict_pairwise(_safe_indexing(X, rows))
            lead = ahead - ahead.transpose(0, 2, 1)
            centre[rows] += (n_items + 1 - lead.sum(axis=2)) / 2
            spread[rows] = 0.1 + np.sqrt(np.maximum((1 - lead**2).sum(axis=2) - 1, 0)) / 2
        return predicted, centre, spread

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(LabelRanker() if self.ranker is None else self.ranker).input_tags
        return tags


def _find_reach(scores: Array, weights: Array, n_units: float, coverage: float) -> Array:
    """The quantile of the scores that covers a new row at the stated rate."""
    level = coverage * (1 + 1 / n_units) - 1e-12
    if level <= 1:
        return np.quantile(scores, level, axis=0, weights=weights, method="inverted_cdf")
    warn(
        f"A coverage of {coverage:g} needs {math.ceil(coverage / (1 - coverage) - 1e-09)} "
        f"calibration rows, and there are in effect {n_units:.0f}, so every interval spans all "
        "positions.",
        ApproximationWarning,
        "Give more rows, or raise " + option("calibration_size", text="calibration_size") + ".",
    )
    return np.full(1, 1e9)


def _if_given(among: Any) -> dict[str, Any]:
    """Another library's ranker need not know the argument."""
    return {} if among is None else {"among": among}


def last_step(ranker: Any, X: Any = None) -> tuple[Any, Any]:
    """The ranker at the end of any pipelines, and X as it arrives there."""
    while isinstance(ranker, Pipeline):
        X = X if X is None or len(ranker) == 1 else ranker[:-1].transform(X)
        ranker = ranker[-1]
    return ranker, X
