"""The weighted Kendall model, with the position weights learned (Jiao and Vert 2018)."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Seed
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks
from permlearn.embeddings import item_pair_features, position_pair_features
from permlearn.rank_inputs._bilinear import Bilinear
from permlearn.rank_inputs._supervised import Classifier, Regressor
from permlearn.rankings import Rankings, pair_matrices


class _WeightedKendall(Bilinear):
    _state = {"position_weights_": "f8 N N", "item_weights_": ("f8 N N", "f8 o N N")}

    def __init__(
        self,
        method: str = "alternating",
        *,
        alpha: float | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.weight_kind = weight_kind

    def _learn(self, data: Rows) -> None:
        factors = self._fit_factors(data)
        n_items = data.X.n_items
        self.position_weights_ = pair_matrices(factors.U, n_items, mirror=0)
        weights = factors.B.T.copy().reshape(-1, n_items, n_items)
        self.item_weights_ = weights[0] if len(weights) == 1 else weights

    def _outputs(self, table: Rankings) -> Array:
        B = self.item_weights_.reshape(-1, table.n_items**2)
        return item_pair_features(table, self.position_weights_) @ B.T + self.intercept_

    def _cost_of_row(self) -> int:
        return self.n_features_in_**2

    def _alternates(self) -> bool:
        return check_choice("method", self.method, ("alternating", "spectral")) == "alternating"

    def _item_features(self, table: Rankings, U: Array) -> Array:
        return item_pair_features(table, pair_matrices(U, table.n_items, mirror=0))

    def _position_features(self, table: Rankings, B: Array) -> Array:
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
    refused. Time and memory grow as rows × n².

    Parameters
    ----------
    method : {"alternating", "spectral"}
        Fit B and U in turn from ``U = 1``; or take U from the leading singular vector of the
        features' covariance with the target, and fit B once.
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
    position_weights_ : ndarray of shape (n, n)
        U, strictly upper triangular with a mean square of 1. `PositionMatrix` takes it as it is.
    item_weights_ : ndarray of shape (n, n), or (classes, n, n) for more than two
        B, the weight of item i being ahead of item j.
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
    WeightedKendallRegressor : The same model for a numeric target.
    SuquanClassifier : Learns one weight for each position, and suits many more items.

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


@saved_as("WeightedKendallRegressor")
class WeightedKendallRegressor(Regressor, _WeightedKendall):
    """Predict a number from a ranking, and learn which pairs of positions and of items matter.

    The model is ``b + Σ B[i, j] · U[σ(i), σ(j)]`` under squared error, where U weighs pairs of
    positions and B pairs of items [1]_. Ties are averaged, and unranked items are refused. Time
    and memory grow as rows × n².

    Parameters
    ----------
    method : {"alternating", "spectral"}
        Fit B and U in turn from ``U = 1``; or take U from the leading singular vector of the
        features' covariance with the target, and fit B once.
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
    position_weights_ : ndarray of shape (n, n)
        U, strictly upper triangular with a mean square of 1. `PositionMatrix` takes it as it is.
    item_weights_ : ndarray of shape (n, n)
        B, the weight of item i being ahead of item j, in standard deviations of the target.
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
    WeightedKendallClassifier : The same model for classes.
    SuquanRegressor : Learns one weight for each position, and suits many more items.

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
