"""Label ranking by embedding, regression and pre-image (Korba, Garcia and d'Alché-Buc 2018)."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from permlearn._learning.features import FeatureEncoder
from permlearn._learning.words import fit_sparse_encoder
from permlearn._runtime.arrays import Array, Seed, Table
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.embeddings import (
    Embedding,
    HammingEmbedding,
    KemenyEmbedding,
    LehmerEmbedding,
)
from permlearn.label_ranking import _first, _pairwise
from permlearn.label_ranking._pair_answers import PairAnswers
from permlearn.label_ranking._regression import Examples
from permlearn.label_ranking._regressors.base import Regressor
from permlearn.label_ranking._regressors.blend import MEMBERS, Blend
from permlearn.label_ranking._regressors.fitting import (
    BUILT_IN,
    EFFORTS,
    Shrunk,
    Tuned,
    for_new_inputs,
)
from permlearn.label_ranking._utilities import sorting
from permlearn.label_ranking._utilities.blend import LISTWISE, Utilities
from permlearn.label_ranking._utilities.choice import MAX_LABELS, takes_utilities
from permlearn.metrics import mean_where_defined
from permlearn.ordering import check_time_limit
from permlearn.rankings import (
    Rankings,
    check_compact,
    check_rankings,
    check_sparse,
    label_columns,
    pair_matrices,
    pair_signs,
)

EMBEDDINGS = ("kemeny", "hamming", "lehmer")
# What the regressors hold at once for each target of each row.
_BYTES_A_TARGET = 48


@saved_as("LabelRanker")
class LabelRanker(PairAnswers):
    """Predict a ranking from features: embed the rankings, regress, and decode exactly.

    The built-in regressors tune themselves on the training rows, scale the features, encode
    categorical columns and take missing values. Under the Kemeny embedding, training rankings may
    have ties and gaps; a pair that a row does not observe is masked.

    Where the labels are many, the rows list few of them or the features are text, the built-in
    regressors predict one utility for each item instead of a sign for each pair, and the ranking is
    their order. ``"linear"`` and ``"neural"`` then minimise the Plackett-Luce loss, which
    understands top-k lists, sets of tags and single comparisons, and ``"auto"`` blends those two
    with the other regressors where these are affordable. `SparseRankings` and sparse features stay
    sparse, and a column of text is read as words.

    Parameters
    ----------
    embedding : {"kemeny", "hamming", "lehmer"} or transformer
        A transformer's ``inverse_transform`` must be its pre-image. It is used as given, so a
        `KemenyEmbedding` masks gaps only with ``unranked="nan"``.
    regressor : {"auto", "ridge", "knn", "forest", "neural", "linear"} or scikit-learn regressor
        ``"auto"`` blends the others by their held-out errors. ``"ridge"`` is Gaussian kernel ridge.
    n_jobs : int, optional
        The number of threads; every core by default. The result does not depend on it.
    random_state : int or generator, optional
        Seeds the folds and the regressors, so that a fit can be repeated.
    effort : {"low", "medium", "high"}
        Trades accuracy for time in the built-in regressors.
    time_limit : float or None
        The seconds that one call may spend on the hard rows of the ``"kemeny"`` pre-image.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items, in the order of the predicted columns.
    item_groups_ : ndarray of shape (n,)
        A label for each group of items that the training rows connect; usually all 0. Between
        groups, every probability is even.
    blend_weights_ : dict
        With ``regressor="auto"``, the share of each member. A blend of utilities has some of
        ``"listwise linear"``, ``"listwise neural"``, ``"sparse ridge"`` and ``"pairs"``.
    calibrated_ : bool
        Whether the probabilities were calibrated, as they are for the built-in regressors.

    See Also
    --------
    ConformalRanker : Intervals of positions around a ranker's predictions.

    References
    ----------
    Korba, Garcia and d'Alché-Buc (2018). A structured prediction approach for label ranking.
    NeurIPS.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 40)[:, None]
    >>> ranks = np.where(X < 0, [2, 3, 1], [1, 2, 3])
    >>> LabelRanker(random_state=0).fit(X, ranks).predict([[-0.5], [0.5]])
    array([[2, 3, 1],
           [1, 2, 3]])
    """

    _state = {
        "embedding": (str, Embedding),
        "regressor": str,
        "embedding_": Embedding,
        "regressor_": Regressor,
        "tie_regressor_": (Regressor, None),
        "calibrated_": bool,
        "calibration_": "f8 2",
        "seen_calibration_": ("f8 2", None),
        "first_power_": float,
    }

    def __init__(
        self,
        embedding: Any = "kemeny",
        regressor: Any = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        *,
        effort: str = "medium",
        time_limit: float | None = 30,
        weight_kind: str | None = None,
    ) -> None:
        self.embedding = embedding
        self.regressor = regressor
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.effort = effort
        self.time_limit = time_limit
        self.weight_kind = weight_kind

    def _fit(self, X: Table, y: Table, sample_weight: Any, groups: Any) -> None:
        effort = EFFORTS[check_choice("effort", self.effort, EFFORTS)]
        check_time_limit(self.time_limit)
        self.embedding_ = self._make_embedding()
        examples = self._read(X, y, sample_weight, groups, self.regressor)
        self.calibrated_, self.calibration_ = False, np.array(_pairwise.IDENTITY)
        self.seen_calibration_ = None
        self.tie_regressor_, self.first_power_ = None, 1.0
        is_default = isinstance(self.embedding, str) and self.embedding == "kemeny"
        is_built_in = is_default and isinstance(self.regressor, str)
        if is_built_in and takes_utilities(*examples[:3], self.regressor):
            self._fit_utilities(examples, effort)
        else:
            self._fit_embedding(examples, effort)

    def _fit_utilities(self, examples: Examples, effort: float) -> None:
        X, table, weights = examples[:3]
        self.embedding_.fit(np.arange(1, table.n_items + 1)[None])
        fit_encoder = fit_sparse_encoder if self.regressor in LISTWISE else FeatureEncoder(True).fit
        self.encoder_ = fit_encoder(X, weights)
        encoded = self.encoder_.transform(X)
        problem = self._pose(examples, encoded, encoded, effort)
        n_dense = encoded.shape[1] - self.encoder_.n_sparse
        self.regressor_ = Utilities().tune(problem, check_sparse(table), self.regressor, n_dense)
        self.calibrated_ = self.regressor_.calibrated_

    def _fit_embedding(self, examples: Examples, effort: float) -> None:
        n_rows, n_items, embedding = len(examples.table), examples.table.n_items, self.embedding_
        way_out = "The default embedding and regressor take many more, as a utility for each item."
        check_item_count(n_items, MAX_PAIRWISE_ITEMS, "Regression on an embedding", way_out)
        width = embedding._width(n_items) if isinstance(embedding, Embedding) else n_items
        check_array_size((n_rows, width), "Regressing on a table", way_out, _BYTES_A_TARGET)
        table = check_rankings(examples.table)
        problem = self._encode(examples._replace(table=table), self.regressor, effort)
        targets, is_kemeny = self._embed(table), isinstance(embedding, KemenyEmbedding)
        if is_kemeny and isinstance(self.regressor, str):
            tuned = problem.tune(BUILT_IN[self.regressor](), targets, table.n_items)
            self.regressor_ = tuned.shrunk()
            self._calibrate(tuned, table)
        else:
            self.regressor_ = problem.fit(self.regressor, targets)
        if is_kemeny and problem.weights[table.tied].any():
            is_tied = 1 - np.abs(pair_signs(table, mask_gaps=True, dtype=np.float32))
            self.tie_regressor_ = problem.fit(self.regressor, is_tied)

    @property
    def blend_weights_(self) -> dict[str, float]:
        """The share of each member of the blend."""
        if self._predicts_utilities and self.regressor == "auto":
            return self.regressor_.shares
        if not isinstance(blend := for_new_inputs(self.regressor_), Blend):
            raise AttributeError("blend_weights_ needs " + option("regressor", "auto") + ".")
        return dict(zip(MEMBERS, blend.weights_.tolist(), strict=True))

    @property
    def _predicts_utilities(self) -> bool:
        return isinstance(self.regressor_, Utilities)

    def _check_rankings(self, y: Table) -> Any:
        table = check_compact(y, directed=True)
        check_item_count(table.n_items, MAX_LABELS, "A label ranker", "Drop the rarest items.")
        return table

    def _predict(self, X: Table) -> Array:
        if self._predicts_utilities:
            return self._collect(X, [self.regressor_], sorting.to_ranks)
        if type(self.embedding_) is not KemenyEmbedding:
            return self._collect(X, [self.regressor_], self._decode)
        with self._solver() as solver:
            return self._collect(X, [self.regressor_], partial(self._decoders.pairs, solver=solver))

    def _predict_top(self, X: Table, k: int) -> Array:
        if self._predicts_utilities:
            return self._collect_top(X, self.regressor_, k, partial(sorting.first_items, k=k))
        return super()._predict_top(X, k)

    def _has_first_chances(self) -> bool:
        if isinstance(self.embedding, str):
            return self.embedding != "lehmer"
        return (
            isinstance(self.embedding, KemenyEmbedding) or type(self.embedding) is HammingEmbedding
        )

    @available_if(_has_first_chances)
    def _predict_first(self, X: Table) -> Array:
        n_items = len(self.item_names_)

        def from_pairs(*predictions: Array) -> Array:
            log_worths = _first.couple_pairs(self._margins(*predictions)[0], n_items)
            return _first.first_chances(log_worths, self.first_power_)

        def from_positions(gains: Array) -> Array:
            firsts = _first.nearest_position_laws(gains.reshape(-1, n_items, n_items))[:, :, 0]
            return firsts / firsts.sum(axis=1, keepdims=True)

        if self._predicts_utilities:
            answer = partial(_first.first_chances, power=self.regressor_.first_power_)
            return self._collect(X, [self.regressor_], answer, np.float64)
        if type(self.embedding_) is HammingEmbedding:
            return self._collect(X, [self.regressor_], from_positions, np.float64)
        return self._collect(X, self._pair_regressors(), from_pairs, np.float64)

    def _score(self, X: Table, y: Table, sample_weight: Any) -> float:
        if not self._predicts_utilities:
            return super()._score(X, y, sample_weight)
        X, true = self._check_features(X), sorting.align(y, self.item_names_, self.item_order_)
        if len(true) != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows but y has {len(true)} rankings.")
        found = self._regress(X, [self.regressor_], true.n_items)
        taus = [sorting.tau(true[rows], utilities) for rows, (utilities,) in found]
        return mean_where_defined(np.concatenate(taus), sample_weight)

    def predict_embedding(self, X: Table) -> Array:
        """Predict the vectors whose pre-images `predict` gives.

        Under ``"kemeny"`` they hold the expected sign of each pair i < j. Under ``"hamming"`` they
        are brought to the nearest true probabilities, so that, reshaped to ``(rows, n, n)``,
        ``[row, i, a]`` is the probability that item i holds position a + 1.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, coordinates)
            The coordinates are those that the embedding gives to the columns ``item_names_``.
        """
        X, n_items = self._check_features(X), len(self.item_names_)
        column = np.argsort(self.item_order_)
        way_out = "Predict fewer rows at a time."
        if isinstance(self.embedding_, Embedding):
            check_array_size((X.shape[0], self.embedding_._width(n_items)), "The result", way_out)

        def restore(vectors: Array) -> Array:
            if type(self.embedding_) is KemenyEmbedding:
                signs = self._margins(vectors)[0] if self._predicts_utilities else vectors
                i, j = np.triu_indices(n_items, 1)
                return pair_matrices(signs, n_items)[:, column[i], column[j]]
            if type(self.embedding_) is HammingEmbedding:
                laws = _first.nearest_position_laws(vectors.reshape(-1, n_items, n_items))
                return laws[:, column].reshape(vectors.shape)
            return vectors

        found = self._regress(X, [self.regressor_], n_items**2)
        return np.vstack([restore(vectors) for _, (vectors,) in found], dtype=np.float64)

    def _order_items(self) -> Array:
        if type(self.embedding_) in (KemenyEmbedding, HammingEmbedding):
            return super()._order_items()
        return np.arange(len(self.item_names_))  # Other embeddings may give the columns a meaning.

    def _calibrate(self, tuned: Tuned, table: Rankings) -> None:
        """One map for new inputs and one for seen inputs, each from its held-out predictions."""
        self.calibrated_ = len(tuned.held_out) > 0
        if self.calibrated_:
            known = tuned.data.targets, tuned.data.weights, tuned.data.groups
            self.calibration_ = _pairwise.fit_calibration(tuned.held_out, *known)
            count = min(len(tuned.held_out), 2**18 // table.n_pairs + 100)
            margins, summing = (
                _pairwise.calibrate(tuned.held_out[:count], self.calibration_),
                tuned.summing[:count],
            )
            firsts = summing[:, summing.indices] @ _first.share_first(table.levels[summing.indices])
            self.first_power_ = _first.fit_power(
                _first.couple_pairs(margins, table.n_items), firsts
            )
        if seen := tuned.repeats:
            self.seen_calibration_ = _pairwise.fit_calibration(
                seen.held_out, seen.targets, seen.weights
            )

    def _make_embedding(self) -> Any:
        if hasattr(self.embedding, "inverse_transform"):
            return clone(self.embedding, safe=False)
        if check_choice("embedding", self.embedding, EMBEDDINGS) == "kemeny":
            return KemenyEmbedding("nan", self.time_limit, self.n_jobs)
        return HammingEmbedding() if self.embedding == "hamming" else LehmerEmbedding()

    def _embed(self, table: Rankings) -> Array:
        if isinstance(self.embedding, str) and self.embedding == "kemeny":
            self.embedding_.fit(table)
            return pair_signs(table, mask_gaps=True, dtype=np.float32)
        ranks = table.to_ranks()
        if isinstance(self.embedding, str):  # So that a refusal can name the item.
            ranks = label_columns(ranks, self.item_names_[self.item_order_])
        self.embedding_.fit(ranks)
        targets = np.asarray(self.embedding_.transform(ranks), dtype=np.float32)
        if targets.ndim != 2 or len(targets) != len(table) or np.isinf(targets).any():
            raise ValueError(
                "The embedding must give one finite vector a ranking, but gave shape "
                f"{targets.shape}."
            )
        return targets

    def _decode(self, vectors: Array) -> Array:
        if type(self.embedding_) is HammingEmbedding:
            return self._decoders.positions(
                vectors.reshape(len(vectors), *self.item_names_.shape * 2)
            )
        decoded = check_rankings(self.embedding_.inverse_transform(vectors), what="pre-images")
        decoded.refuse_gaps("The embedding's pre-image")
        return decoded.align(None, len(self.item_names_)).levels

    def _state_lengths(self) -> Lengths:
        return {"T": self.embedding_._width(len(self.item_names_))}

    def _check_state(self, lengths: Lengths) -> None:
        has_seen = self.seen_calibration_ is None or isinstance(self.regressor_, Shrunk)
        require(has_seen, "seen_calibration_ has no inputs to apply to")
