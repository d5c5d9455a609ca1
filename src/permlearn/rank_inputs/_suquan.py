"""Supervised quantile normalisation (Le Morvan and Vert 2017)."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.optimize import isotonic_regression
from scipy.special import ndtri
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Seed, Table
from permlearn._runtime.compile import jit, jit_reassociated
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import checkpoint
from permlearn.rank_inputs._bilinear import Bilinear, Objective
from permlearn.rank_inputs._classifier import Classifier
from permlearn.rank_inputs._regressor import Regressor
from permlearn.rankings import Rankings, Spans

# A free quantile for each of more positions than there are rows would fit any noise.
_FEWEST_KNOTS = 12
_ROWS_A_KNOT = 10


class _Suquan(OneToOneFeatureMixin, TransformerMixin, Bilinear):
    _state = {"quantiles_": "f8 N", "item_weights_": ("f8 N", "f8 o N")}

    def __init__(
        self,
        monotone: bool = False,
        *,
        input: str = "ranks",
        alpha: float | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        self.monotone = monotone
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.input = input
        self.random_state = random_state
        self.weight_kind = weight_kind

    def transform(self, X: Table) -> Array:
        """Replace each rank by its learned quantile.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings of the items seen in `fit`. A frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (rows, n)
            Each item's quantile. Tied items get the mean of the quantiles that they cover.
        """
        model, table = self._check_rows(X)
        return self._item_features(table, model.quantiles_)

    def _learn(self, data: Rows) -> None:
        factors = self._fit_factors(data)
        self.quantiles_ = factors.U
        self.item_weights_ = factors.B[:, 0] if factors.B.shape[1] == 1 else factors.B.T

    def _outputs(self, table: Rankings) -> Array:
        weights = np.atleast_2d(self.item_weights_).T
        return self._item_features(table, self.quantiles_) @ weights + self.intercept_

    def _item_terms(self, table: Rankings) -> Array:
        weights = np.atleast_2d(self.item_weights_).T
        return self._item_features(table, self.quantiles_)[:, :, None] * weights

    def _cost_of_row(self) -> int:
        return self.n_features_in_

    def _start(self, data: Rows) -> Array:
        quantiles = -_normal_quantiles(data.X.n_items)
        return quantiles / quantiles.std()

    def _item_features(self, table: Rankings, U: Array) -> Array:
        # NumPy asks for huge pages, and so a large array fills much faster than one of Numba's.
        features = np.empty(table.levels.shape)
        _to_items(U.copy(), table.spans.start, table.spans.size, features)
        return features

    def _position_basis(self, data: Rows) -> sparse.csc_array:
        n_knots = max(_FEWEST_KNOTS, len(data) // _ROWS_A_KNOT)
        return _interpolation(data.X.n_items, data.X.n_items if self.monotone else n_knots)

    def _position_features(self, table: Rankings, B: Array, basis: sparse.csc_array) -> Array:
        firsts = basis.indices[basis.indptr[:-1]].astype(np.int64)
        columns = firsts, basis.indptr.astype(np.int64), basis.data
        return _to_knots(B.copy(), table.spans, table.tied, *columns)

    def _minimise_positions(self, objective: Objective, start: Array, n_steps: int) -> Array:
        if self.monotone:
            return _descend_monotone(objective, start, n_steps)
        return super()._minimise_positions(objective, start, n_steps)


def _normal_quantiles(n_items: int) -> Array:
    return ndtri((np.arange(n_items) + 0.5) / n_items)


@lru_cache(4)
def _interpolation(n_items: int, n_knots: int) -> sparse.csc_array:
    """Linear interpolation between positions that are densest at the ends, in unit columns."""
    if n_knots >= n_items:
        return sparse.eye_array(n_items, format="csc")
    places = _normal_quantiles(n_items)
    knots = np.unique(places[np.searchsorted(places, np.linspace(places[0], places[-1], n_knots))])
    basis = BSpline.design_matrix(places, np.pad(knots, 1, "edge"), 1)
    return (basis @ sparse.diags_array(basis.power(2).sum(axis=0) ** -0.5)).tocsc()


@jit
def _to_items(values: Array, start: Array, size: Array, features: Array) -> None:
    """Give each item of each row the value of its position, or the mean over its tie."""
    sums = np.zeros(len(values) + 1)
    for position in range(len(values)):
        sums[position + 1] = sums[position] + values[position]
    for row in range(len(start)):
        for item in range(len(values)):
            first, many = np.uint32(start[row, item]), np.uint32(size[row, item])
            if many == 1:
                features[row, item] = values[first]
            else:
                features[row, item] = (sums[first + many] - sums[first]) / many


@jit_reassociated
def _to_knots(
    values: Array, spans: Spans, is_tied: Array, firsts: Array, bounds: Array, heights: Array
) -> Array:
    """The reverse, times a basis. Each column is a run of heights from its first position."""
    placed = np.empty(len(values))
    features = np.empty((len(is_tied), len(firsts)))
    for row in range(len(is_tied)):
        order = spans.order[row]
        for position in range(len(values)):
            placed[position] = values[np.uint32(order[position])]
        first = 0
        while is_tied[row] and first < len(values):
            stop = first + spans.size[row, order[first]]
            if stop > first + 1:
                placed[first:stop] = placed[first:stop].mean()
            first = stop
        for knot in range(len(firsts)):
            begin, at = np.uint64(bounds[knot]), np.uint64(firsts[knot])
            total = 0.0
            for step in range(np.uint64(bounds[knot + 1] - bounds[knot])):
                total += heights[begin + step] * placed[at + step]
            features[row, knot] = total
    return features


def _descend_monotone(objective: Objective, start: Array, n_steps: int) -> Array:
    """Accelerated projected gradient over falling sequences. Unhelpful steps are undone."""
    best = start
    least, gradient = objective(start)
    rate = 10 * np.linalg.norm(start) / (np.linalg.norm(gradient) + 1e-30)
    point = best
    value = least
    streak = 0
    for _ in range(n_steps):
        checkpoint()
        for _ in range(60):
            trial = isotonic_regression(point - rate * gradient, increasing=False).x
            step = trial - point
            reached = objective(trial)[0]
            if reached <= value + gradient @ step + step @ step / (2 * rate):
                break
            rate /= 2
        if reached < least * (1 - 1e-8):
            point = trial + streak / (streak + 3) * (trial - best)
            streak = streak + 1
            best, least = trial, reached
        elif streak == 0:
            break
        else:
            point, streak = best, 0
        value, gradient = objective(point)
    return best


@saved_as("SuquanClassifier")
class SuquanClassifier(Classifier, _Suquan):
    """Classify rankings by a logistic model after a learned quantile normalisation.

    The log-odds are ``b + Σ beta[i] · w[σ(i)]``, and the quantiles w start as normal ones [1]_.
    Time and memory grow as rows × n, so it suits expression profiles of many thousand genes; rank
    those with `from_scores`. Ties are averaged, and unranked items are refused.

    Parameters
    ----------
    monotone : bool
        Keep the quantiles falling from the best position to the worst. Otherwise they are free at
        one position for every ten distinct rows, and at least twelve, and interpolated between.
    input : {"ranks", "scores"}
        With ``"scores"``, X holds measured values, and each row is ranked with its highest first.
        The model then keeps its training rows' ranks and targets, so that it can take data with
        other columns: extra ones are ignored, and it refits itself if some are missing.
    class_weight : "balanced" or dict, optional
        A factor for the weight of each class. With ``"balanced"`` all classes weigh the same, and
        the probabilities are those for equally common classes.
    alpha : float, optional
        The penalty on half the squared norm of the item weights. By default cross-validation
        chooses it, and also stops the alternation early where further rounds overfit.
    max_iter : int
        The most rounds of alternation.
    tol : float
        The fit stops when a round lowers the objective by less than this share.
    random_state : int or generator, optional
        Draws the folds.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    quantiles_ : ndarray of shape (n,)
        w, best position first, with a mean square of 1.
    item_weights_ : ndarray of shape (n,), or (classes, n) for more than two
        beta, the weight of each item's quantile.
    objective_history_ : ndarray
        The penalised loss after each half round. It never rises.
    alpha_ : float
        The penalty that was used.
    n_iter_ : int
        The number of rounds that were run.
    classes_ : ndarray
        The classes, in sorted order.
    seen_ : object or None
        Where repeats of a ranking show more than the model has learned, the predictions for the
        rankings seen in `fit`, each moved towards the mean of its own rows.
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    SuquanRegressor : The same model for a numeric target.
    WeightedKendallClassifier : Learns weights for pairs of positions.

    References
    ----------
    .. [1] M. Le Morvan and J.-P. Vert, "Supervised quantile normalisation", 2017.

    Examples
    --------
    >>> ranks = np.random.default_rng(0).random((300, 5)).argsort(axis=1) + 1
    >>> model = SuquanClassifier(monotone=True).fit(ranks, ranks[:, 0] <= 2)
    >>> int(np.diff(model.quantiles_).argmin()) + 1  # The step comes after position 2.
    2
    """

    def __init__(
        self,
        monotone: bool = False,
        *,
        input: str = "ranks",
        class_weight: str | dict | None = None,
        alpha: float | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        super().__init__(
            monotone,
            input=input,
            alpha=alpha,
            max_iter=max_iter,
            tol=tol,
            random_state=random_state,
            weight_kind=weight_kind,
        )
        self.class_weight = class_weight


@saved_as("SuquanRegressor")
class SuquanRegressor(Regressor, _Suquan):
    """Predict a number from a ranking by a linear model after a learned quantile normalisation.

    The model is ``b + Σ beta[i] · w[σ(i)]`` under squared error, and the quantiles w start as
    normal ones [1]_. Time and memory grow as rows × n. Ties are averaged, and unranked items are
    refused.

    Parameters
    ----------
    monotone : bool
        Keep the quantiles falling from the best position to the worst. Otherwise they are free at
        one position for every ten distinct rows, and at least twelve, and interpolated between.
    input : {"ranks", "scores"}
        With ``"scores"``, X holds measured values, and each row is ranked with its highest first.
        The model then keeps its training rows' ranks and targets, so that it can take data with
        other columns: extra ones are ignored, and it refits itself if some are missing.
    alpha : float, optional
        The penalty on half the squared norm of the item weights. By default cross-validation
        chooses it, and also stops the alternation early where further rounds overfit.
    max_iter : int
        The most rounds of alternation.
    tol : float
        The fit stops when a round lowers the objective by less than this share.
    random_state : int or generator, optional
        Draws the folds.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    quantiles_ : ndarray of shape (n,)
        w, best position first, with a mean square of 1.
    item_weights_ : ndarray of shape (n,)
        beta, the weight of each item's quantile, in standard deviations of the target.
    objective_history_ : ndarray
        The penalised loss after each half round. It never rises.
    alpha_ : float
        The penalty that was used.
    n_iter_ : int
        The number of rounds that were run.
    seen_ : object or None
        Where repeats of a ranking show more than the model has learned, the predictions for the
        rankings seen in `fit`, each moved towards the mean of its own rows.
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    SuquanClassifier : The same model for classes.
    WeightedKendallRegressor : Learns weights for pairs of positions.

    References
    ----------
    .. [1] M. Le Morvan and J.-P. Vert, "Supervised quantile normalisation", 2017.

    Examples
    --------
    >>> ranks = np.random.default_rng(0).random((300, 5)).argsort(axis=1) + 1
    >>> y = 1 / ranks[:, 0] - 2 / ranks[:, 1]
    >>> SuquanRegressor().fit(ranks, y).score(ranks, y) > 0.99
    True
    """
