"""The weighted Kendall model, with the position weights learned (Jiao and Vert 2018)."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Seed
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, check_number, warn
from permlearn._runtime.state import ABSENT, saved_as
from permlearn._runtime.threads import blocks
from permlearn.embeddings import item_pair_features, position_pair_features
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.kernels import RankingKernel
from permlearn.rank_inputs._bilinear import Bilinear
from permlearn.rank_inputs._classifier import Classifier
from permlearn.rank_inputs._curve import learn_curve, plain_kernel, weighted_kernel
from permlearn.rank_inputs._kernel_ridge import MOST_TUNED, Expansion, fit_kernel
from permlearn.rank_inputs._regressor import Regressor
from permlearn.rankings import Rankings, pair_matrices

# A weight for each pair of positions and of items is the default up to this many items.
_MOST_ITEMS_PAIRED = 100
_MAX_SUPPORT = 2000


class _WeightedKendall(Bilinear):
    _state = {
        "position_weights_": ("f8 N N", "f8 N"),
        "item_weights_": ("f8 N N", "f8 o N N", ABSENT),
        "expansion_": (Expansion, ABSENT),
    }

    def __init__(
        self,
        method: str = "auto",
        *,
        order: int = 2,
        input: str = "ranks",
        alpha: float | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        self.method = method
        self.order = order
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.input = input
        self.random_state = random_state
        self.weight_kind = weight_kind

    @property
    def kernel_(self) -> RankingKernel:
        """Under the method ``"curve"``, the kernel with the learned weights."""
        return self.expansion_.kernel_

    def _choose_method(self) -> str:
        method = check_choice("method", self.method, ("auto", "alternating", "spectral", "curve"))
        order = check_count("order", self.order, 2)
        if method == "auto":
            is_small = order == 2 and self.n_features_in_ <= _MOST_ITEMS_PAIRED
            return "alternating" if is_small else "curve"
        if order > 2 and method != "curve":
            raise InputError(
                option("method", method) + " weighs pairs alone.",
                "For " + option("order", order) + ", use " + option("method", "curve") + ".",
            )
        return method

    def _learn(self, data: Rows) -> None:
        self.__dict__.pop("item_weights_", None)
        self.__dict__.pop("expansion_", None)
        if self._choose_method() == "curve":
            self._learn_curve(data)
        else:
            self._learn_matrices(data)

    def _learn_curve(self, data: Rows) -> None:
        penalty = None
        if self.alpha is not None:
            penalty = len(data) * check_number("alpha", self.alpha, strict=True)
        kernel = plain_kernel(self.order)
        kernel._refuse(data.X)
        sample = data.sample(MOST_TUNED)
        gram = kernel._gram(sample.X, None)
        curve = learn_curve(sample, self.order, gram, check_count("max_iter", self.max_iter))
        if not curve.converged:
            fault = f"The position weights did not converge in {self.max_iter} steps."
            warn(fault, ApproximationWarning, "Raise " + option("max_iter", text="max_iter") + ".")
        if curve.weights is None:
            self.position_weights_ = np.ones(data.X.n_items)
            fit = fit_kernel(kernel, data, _MAX_SUPPORT, gram, penalty)
        else:
            self.position_weights_ = curve.weights
            kernel = weighted_kernel(curve.weights, self.order)
            fit = fit_kernel(kernel, data, _MAX_SUPPORT, None, penalty)
        self.expansion_ = fit.calibrated(self, data)
        self.intercept_ = self.expansion_.intercept_
        self.alpha_ = fit.penalty / len(data)
        self.objective_history_ = np.array(curve.history, np.float64)
        self.n_iter_ = max(len(curve.history) - 1, 1)

    def _learn_matrices(self, data: Rows) -> None:
        factors = self._fit_factors(data)
        n_items = data.X.n_items
        self.position_weights_ = pair_matrices(factors.U, n_items, mirror=0)
        weights = factors.B.T.copy().reshape(-1, n_items, n_items)
        self.item_weights_ = weights[0] if len(weights) == 1 else weights

    def _expansion(self) -> Expansion | None:
        return getattr(self, "expansion_", None)

    def _outputs(self, table: Rankings) -> Array:
        if expansion := self._expansion():
            return expansion.outputs(table)
        B = self.item_weights_.reshape(-1, table.n_items**2)
        return item_pair_features(table, self.position_weights_) @ B.T + self.intercept_

    def _item_terms(self, table: Rankings) -> Array | None:
        if self._expansion():
            return None
        shape = (-1, table.n_items, table.n_items)
        features = item_pair_features(table, self.position_weights_).reshape(shape)
        B = self.item_weights_.reshape(shape)
        return (np.einsum("rij,oij->rio", features, B) + np.einsum("rij,oij->rjo", features, B)) / 2

    def _cost_of_row(self) -> int:
        expansion = self._expansion()
        return len(expansion.coef_) if expansion else self.n_features_in_**2

    def _alternates(self) -> bool:
        return self._choose_method() == "alternating"

    def _item_features(self, table: Rankings, U: Array) -> Array:
        return item_pair_features(table, pair_matrices(U, table.n_items, mirror=0))

    def _position_basis(self, data: Rows) -> sparse.csc_array:
        return sparse.eye_array(data.X.n_pairs, format="csc")

    def _position_features(self, table: Rankings, B: Array, basis: Any = None) -> Array:
        return position_pair_features(table, B.reshape(table.n_items, -1).copy())

    def _start(self, data: Rows) -> Array:
        ones = np.ones(data.X.n_pairs)
        return ones if self._alternates() or len(ones) == 1 else self._leading_weights(data)

    def _leading_weights(self, data: Rows) -> Array:
        """The leading singular vector of the rows' ``Π ⊗ Π``, summed with centred targets.

        For classes that sum is each class's mean less the others', up to scale.
        """
        table = data.X
        centre = np.average(data.targets, axis=0, weights=data.weights)
        contrasts = data.weights[:, None] * (data.targets - centre)
        parts = [(table[at], contrasts[at]) for at in blocks(len(table), 2**21 / table.n_items**2)]

        def multiply(U: Array) -> Array:
            B = np.sum(
                [own.T @ self._item_features(part, U.ravel()) for part, own in parts], axis=0
            )
            result = np.zeros(table.n_pairs)
            for part, own in parts:
                for column, weights in zip(own.T, B, strict=True):
                    result += column @ self._position_features(part, weights)
            return result

        start = np.linspace(2, 1, table.n_pairs)
        if not multiply(start).any():  # Nothing tells the rows apart.
            return np.ones(table.n_pairs)
        square = LinearOperator((table.n_pairs,) * 2, multiply, dtype=np.float64)
        U = eigsh(square, 1, v0=start, tol=1e-8)[1][:, 0]
        return U * np.copysign(len(U) ** 0.5, U.sum())


@saved_as("WeightedKendallClassifier")
class WeightedKendallClassifier(Classifier, _WeightedKendall):
    """Classify rankings, and learn which pairs of positions and of items matter.

    The log-odds are ``b + Σ B[i, j] · U[σ(i), σ(j)]``, where U weighs pairs of positions and B
    pairs of items [1]_. Several classes share one U. Ties are averaged, and unranked items are
    refused.

    Parameters
    ----------
    method : {"auto", "alternating", "spectral", "curve"}
        Fit B and U in turn from ``U = 1``; or take U from the leading singular vector of the
        features' covariance with the target, and fit B once. Both cost rows × n². Or learn a
        smooth curve u with ``U[a, b] = u[a] · u[b]``, and fit B by kernel ridge regression, at
        n log n for each pair of rows. The curve stays flat unless that is clearly worse on held-out
        rows. The default alternates for pairs of up to 100 items, and otherwise learns a curve.
    order : int
        The size of the sets of items whose order is a feature. Above 2 it needs a curve.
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
        The most rounds of alternation, or steps in refining a curve.
    tol : float
        The alternation stops when a round lowers the objective by less than this share.
    random_state : int or generator, optional
        Draws the folds.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    position_weights_ : ndarray of shape (n, n), or (n,) for a curve
        U, strictly upper triangular with a mean square of 1, which `PositionMatrix` takes as it is.
        Or u, whose largest value is 1, which `Multiplicative` takes.
    item_weights_ : ndarray of shape (n, n), or (classes, n, n) for more than two
        B, the weight of item i being ahead of item j. A curve's model does not form it.
    objective_history_ : ndarray
        The penalised loss after each half round, or each step of a curve. It never rises.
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
    WeightedKendallRegressor : The same model for a numeric target.
    SuquanClassifier : Learns a value for each position, in a linear model of the items.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The weighted Kendall and high-order kernels for permutations",
           ICML, 2018.

    Examples
    --------
    >>> ranks = np.random.default_rng(0).random((300, 5)).argsort(axis=1) + 1
    >>> model = WeightedKendallClassifier().fit(ranks, ranks[:, 0] <= 2)
    >>> model.predict([[2, 1, 3, 4, 5], [3, 1, 2, 4, 5]])
    array([ True, False])
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        order: int = 2,
        input: str = "ranks",
        class_weight: str | dict | None = None,
        alpha: float | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        super().__init__(
            method,
            order=order,
            input=input,
            alpha=alpha,
            max_iter=max_iter,
            tol=tol,
            random_state=random_state,
            weight_kind=weight_kind,
        )
        self.class_weight = class_weight


@saved_as("WeightedKendallRegressor")
class WeightedKendallRegressor(Regressor, _WeightedKendall):
    """Predict a number from a ranking, and learn which pairs of positions and of items matter.

    The model is ``b + Σ B[i, j] · U[σ(i), σ(j)]`` under squared error, where U weighs pairs of
    positions and B pairs of items [1]_. Ties are averaged, and unranked items are refused.

    Parameters
    ----------
    method : {"auto", "alternating", "spectral", "curve"}
        Fit B and U in turn from ``U = 1``; or take U from the leading singular vector of the
        features' covariance with the target, and fit B once. Both cost rows × n². Or learn a
        smooth curve u with ``U[a, b] = u[a] · u[b]``, and fit B by kernel ridge regression, at
        n log n for each pair of rows. The curve stays flat unless that is clearly worse on held-out
        rows. The default alternates for pairs of up to 100 items, and otherwise learns a curve.
    order : int
        The size of the sets of items whose order is a feature. Above 2 it needs a curve.
    input : {"ranks", "scores"}
        With ``"scores"``, X holds measured values, and each row is ranked with its highest first.
        The model then keeps its training rows' ranks and targets, so that it can take data with
        other columns: extra ones are ignored, and it refits itself if some are missing.
    alpha : float, optional
        The penalty on half the squared norm of the item weights. By default cross-validation
        chooses it, and also stops the alternation early where further rounds overfit.
    max_iter : int
        The most rounds of alternation, or steps in refining a curve.
    tol : float
        The alternation stops when a round lowers the objective by less than this share.
    random_state : int or generator, optional
        Draws the folds.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    position_weights_ : ndarray of shape (n, n), or (n,) for a curve
        U, strictly upper triangular with a mean square of 1, which `PositionMatrix` takes as it is.
        Or u, whose largest value is 1, which `Multiplicative` takes.
    item_weights_ : ndarray of shape (n, n)
        B, the weight of item i being ahead of item j, in standard deviations of the target. A
        curve's model does not form it.
    objective_history_ : ndarray
        The penalised loss after each half round, or each step of a curve. It never rises.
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
    WeightedKendallClassifier : The same model for classes.
    SuquanRegressor : Learns a value for each position, in a linear model of the items.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The weighted Kendall and high-order kernels for permutations",
           ICML, 2018.

    Examples
    --------
    >>> ranks = np.random.default_rng(0).random((300, 5)).argsort(axis=1) + 1
    >>> y = 1 / ranks[:, 0]
    >>> WeightedKendallRegressor().fit(ranks, y).score(ranks, y) > 0.99
    True
    """
