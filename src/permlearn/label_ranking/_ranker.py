"""Label ranking by embedding, regression and pre-image (Korba, Garcia and d'Alché-Buc 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from permlearn._learning.inputs import Inputs
from permlearn._learning.predictions import (
    PairMargins,
    PositionLaws,
    Prediction,
    Utilities,
    mask_unlinked,
)
from permlearn._learning.ranker import Question
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_number, warn
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import serial_blas
from permlearn.embeddings import Embedding, HammingEmbedding, KemenyEmbedding, LehmerEmbedding
from permlearn.exceptions import InputError, NotOptimalWarning
from permlearn.label_ranking._calibration import Calibration, calibrate
from permlearn.label_ranking._draws import draws_are_close, find_draws
from permlearn.label_ranking._fitting import Fitted, fit_learner
from permlearn.label_ranking._partial_orders import keep_transitive
from permlearn.label_ranking._regression import RegressionRanker, fit_regressor
from permlearn.label_ranking._repeats import Shrunk, for_new_inputs
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.blend import Blend
from permlearn.label_ranking.learners.catalogue import (
    BYTES_A_TARGET,
    LISTWISE_NAMES,
    choose_ranker,
)
from permlearn.label_ranking.learners.task import EFFORTS
from permlearn.metrics import mean_where_defined
from permlearn.ordering import MAX_EXACT_TIED_ITEMS, BatchSolver, check_time_limit
from permlearn.rankings import (
    Observations,
    Rankings,
    check_compact,
    check_rankings,
    check_sparse,
    is_sparse,
    label_columns,
    pair_matrices,
    pair_signs,
)

EMBEDDINGS = ("kemeny", "hamming", "lehmer")
MAX_LABELS = 100_000


@saved_as("LabelRanker")
class LabelRanker(RegressionRanker):
    """Predict a ranking from features: embed the rankings, regress, and decode exactly.

    The built-in regressors tune themselves on the training rows, scale the features, encode
    categorical columns and take missing values. Under the Kemeny embedding, training rankings may
    have ties and gaps; a pair that a row does not observe is masked.

    Where the labels are many, the rows list few of them or the features are text, learners of one
    utility for each item take part, and the ranking is the order of the utilities. They minimise
    the Plackett-Luce loss, which understands top-k lists, sets of tags and single comparisons.
    ``"linear"`` and ``"neural"`` are then of that kind, and ``"auto"`` blends every learner that
    the effort affords. `SparseRankings` and sparse features stay sparse, and a column of text is
    read as words. Past 40 items, these three always rank by utilities.

    Parameters
    ----------
    embedding : {"kemeny", "hamming", "lehmer"} or transformer
        A transformer's ``inverse_transform`` must be its pre-image. It is used as given, so a
        `KemenyEmbedding` masks gaps only with ``unranked="nan"``.
    regressor : str or scikit-learn regressor
        ``"ridge"``, which is Gaussian kernel ridge, ``"knn"``, ``"forest"``, ``"boosting"``,
        ``"neural"`` or ``"linear"``. ``"auto"`` blends them by their held-out errors. It boosts
        only at high effort, on thousands of rows. Where a few hundred rows nearly separate, it adds
        a support vector machine for each pair.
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

    Notes
    -----
    **Features.** Numbers are standardised, and grow only logarithmically past four standard
    deviations. A missing value becomes the mean, and it or a stray value is marked in a further
    column. Categories get indicators; in a column of very many, the rare ones get shrunken effects
    instead. Dates, also as ISO 8601 text, become the time elapsed in UTC, and the time of day, week
    or year where the rankings follow that cycle. ``"ridge"``, ``"knn"`` and ``"forest"`` read no
    words, and reduce more than 2,000 columns to 300 principal components.

    **Repeats.** Rows with equal features are held out together. For features that were seen in
    training, the prediction moves towards their own voters, as far as leaving out one voter shows
    that to help. A table whose counts are all multiples of one number counts once. On very few
    rows, the blend leans towards the linear model.

    **Draws.** A row that ties its only two items is half a win for each if the drawn pairs are the
    close ones. Otherwise the order is learned from the other rows. Either way, `predict_pairwise`
    gives draws their chance.

    **First place.** Under the Kemeny embedding, `predict_first` is derived from the pairs in a way
    that is exact for a Plackett-Luce model, and is then fitted to the held-out first places. The
    Hamming embedding gives only rough probabilities of pairs, and the Lehmer embedding none.

    **Other regressors** get sparse input as it is. Unless one is a ``Pipeline``, it gets dates as
    numbers and an indicator for each category, up to 2,000 in a column. With gaps, or if it has one
    output, it is fitted once for each coordinate. Weights and groups go to a pipeline's last step
    or, under metadata routing, to the steps that request them.

    **Guarantees.** With an exact pre-image, the expected loss exceeds the least possible by at most
    ``c * sqrt(excess squared error)``. For n items, ``c`` is ``sqrt(n(n-1)/2)`` under Kemeny,
    ``sqrt(2n)`` under Hamming, and ``sqrt(8)·‖U‖`` for position weights U that are not negative.
    Lehmer has no such bound: if 60% of rankings are ``[1,2,3]`` and 40% are ``[3,2,1]``, even a
    perfect regressor decodes to ``[1,3,2]``. Under Kemeny and Hamming, named items get the same
    predictions in any column order.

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
        "regressor_": Learner,
        "tie_regressor_": (Learner, None),
        "calibrated_": bool,
        "calibration_": Calibration,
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

    @property
    def blend_weights_(self) -> dict[str, float]:
        """The share of each member of the blend."""
        blend = for_new_inputs(self.regressor_)
        if self.regressor != "auto" or not isinstance(blend, Blend):
            raise AttributeError("blend_weights_ needs " + option("regressor", "auto") + ".")
        return blend.shares

    def predict_with_ties(self, X: Table) -> Any:
        """Predict rankings in which items tie where a tie is the better bet.

        The result is exact while no more than 13 items could tie with each other, and a warning
        counts any other rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n)
            The dense ranks that maximise the expected `tau_x`, as a frame after `set_output`.
        """
        is_exact: list[bool] = []

        def answer(prediction: Prediction) -> Array:
            ranks, is_proved = prediction.with_ties(self.n_jobs)
            is_exact.extend(is_proved.tolist())
            return ranks

        ranks = self._collect(X, "pairs", answer, np.int64)
        if not all(is_exact):
            warn(
                f"In {is_exact.count(False):,} of {len(is_exact):,} rows more than "
                f"{MAX_EXACT_TIED_ITEMS} items could tie, so their ties come from a local search "
                "and are not proved optimal.",
                NotOptimalWarning,
            )
        return self._name_items(ranks, X)

    def predict_partial_order(self, X: Table, confidence: float = 0.9) -> Array:
        """Predict the pairs that the ranker is sure of, and abstain on the others.

        Each row is a strict partial order that `predict` extends. A confident pair is dropped if
        it would imply one that is not.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        confidence : float
            The least probability, from 0.5 to 1, at which a pair is asserted.

        Returns
        -------
        ndarray of bool, of shape (rows, n, n)
            ``[row, i, j]`` is True where item i is asserted to be ahead of item j.
        """
        level = check_number("confidence", confidence, 0.5, 1)

        def answer(prediction: Prediction) -> Array:
            orders = np.argsort(prediction.ranks(), axis=1)
            return keep_transitive(prediction.pairwise() >= level, orders)

        return self._collect(X, "pairs", answer, np.bool_, n_axes=2)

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
        X = self._check_features(X)
        n_items = len(self.item_names_)
        if isinstance(self.embedding_, Embedding):
            shape = X.shape[0], self.embedding_._width(n_items)
            check_array_size(shape, "The result", "Predict fewer rows at a time.")
        place = np.argsort(self.item_order_)

        def to_vectors(prediction: Any) -> Array:
            if isinstance(prediction, PreImages):
                return prediction.vectors
            if isinstance(prediction, PositionLaws):
                return prediction.laws()[:, place].reshape(-1, n_items**2)
            if isinstance(prediction, PairMargins):
                signs = prediction.signs
            else:
                signs = prediction.margins_and_ties()[0]
            i, j = np.triu_indices(n_items, 1)
            return pair_matrices(signs, n_items)[:, place[i], place[j]]

        predictions = self._predictions(X, "ranks", width=n_items**2)
        return np.vstack([to_vectors(prediction) for prediction in predictions], dtype=np.float64)

    def _fit(self, X: Any, y: Table, observed: Observations) -> None:
        check_choice("effort", self.effort, EFFORTS)
        check_time_limit(self.time_limit)
        rng = make_generator(self.random_state)
        observed = self._prepare(X, observed, self.regressor)
        self.calibrated_ = False
        self.calibration_ = Calibration()
        is_default = isinstance(self.embedding, str) and self.embedding == "kemeny"
        if is_default and isinstance(self.regressor, str):
            inputs = self._fit_rankings(X, observed, rng)
        else:
            inputs = self._fit_embedding(X, observed, rng)

        # Utilities bring their own chances of ties, but pair signs need a second regressor.
        self.tie_regressor_ = None
        has_signs = self.regressor_.output == "targets" and self._has_pairs()
        if has_signs and observed.weights[observed.table.tied].any():
            signs = pair_signs(check_rankings(observed.table), mask_gaps=True, dtype=np.float32)
            is_tied = 1 - np.abs(signs)
            self.tie_regressor_ = self._regress(
                self.regressor, observed, inputs, is_tied, rng, is_minor=True
            )

    def _fit_rankings(self, X: Any, observed: Observations, rng: np.random.Generator) -> Inputs:
        """Let the built-in learners have the rankings themselves, in whatever form suits each."""
        self.embedding_.fit(np.arange(1, observed.table.n_items + 1)[None])
        takes_sparse = self.regressor in LISTWISE_NAMES
        inputs = self._encode(X, observed, self.regressor, takes_sparse)
        is_useful = observed.table.n_ranked > 1
        with serial_blas():
            draw_rate = self._find_idle_draws(observed, inputs, is_useful)
            if draw_rate > 0:  # Go on as if those rows had never been given.
                observed = replace(observed, weights=observed.weights * ~find_draws(observed.table))
                inputs = self._encode(X, observed, self.regressor, takes_sparse)
            task = self._make_task(observed, inputs, is_useful, rng)
            learner, task = choose_ranker(self.regressor, task)
            self._keep(fit_learner(learner, task, rng), rng)
        self.calibration_ = replace(self.calibration_, draw_rate=draw_rate)
        if self.regressor_.output == "utilities":
            self.ties_ = "by column"  # Among many items, the fair sort is the slowest step.
        return inputs

    def _find_idle_draws(self, observed: Observations, inputs: Inputs, is_useful: Array) -> float:
        """The share of the useful rows that are draws, if those are not worth learning from."""
        rate = float(np.average(find_draws(observed.table), weights=observed.weights * is_useful))
        if not 0 < rate < 1:
            return 0.0
        task = self._make_task(observed, inputs, is_useful, np.random.default_rng(0))
        return 0.0 if draws_are_close(task) else rate

    def _fit_embedding(self, X: Any, observed: Observations, rng: np.random.Generator) -> Inputs:
        """Regress on the vectors of an embedding."""
        self._check_embedding_size(len(observed))
        inputs = self._encode(X, observed, self.regressor)
        targets = self._embed(check_rankings(observed.table))
        if self._has_pairs() and isinstance(self.regressor, str):
            task = self._task_for_targets(observed, inputs, targets, rng, has_pair_signs=True)
            self._keep(fit_regressor(self.regressor, task, rng), rng)
        else:
            self.regressor_ = self._regress(self.regressor, observed, inputs, targets, rng)
        return inputs

    def _keep(self, fitted: Fitted, rng: np.random.Generator) -> None:
        self.regressor_ = fitted.for_all_inputs()
        self.calibration_ = calibrate(fitted, rng)
        self.calibrated_ = len(fitted.held_out) > 0

    def _predictions(
        self, X: Any, question: Question, width: int | None = None
    ) -> Iterator[Prediction]:
        n_items = len(self.item_names_)
        if question == "pairs" and not self._answers("first"):
            raise InputError(
                "Predictions about pairs need "
                + option("embedding", "kemeny")
                + ". Refit with that."
            )
        learners = [self.regressor_]
        if question == "pairs" and self.tie_regressor_:
            learners.append(self.tie_regressor_)
        is_narrow = self.regressor_.output == "utilities" and question != "pairs"
        width = width or (n_items if is_narrow else n_items**2)
        limits = self.embedding_ if self._has_pairs() and self.embedding != "kemeny" else self
        with BatchSolver(limits.time_limit, limits.n_jobs) as solver:
            for inputs, outputs in self._outputs(X, learners, width):
                keys = None if question == "ranks" else inputs.keys
                yield self._interpret(solver, keys, *outputs)

    def _interpret(
        self, solver: BatchSolver, keys: Array | None, outputs: Array, ties: Array | float = 0.0
    ) -> Prediction:
        """The prediction that a block of outputs stands for. ``keys`` are for calibration."""
        calibration = self.calibration_
        components = self.item_groups_[self.item_order_]
        fair = self.ties_ == "fair"
        power = calibration.first_power
        if self.regressor_.output == "utilities":
            tie_slopes = calibration.tie_slopes
            return Utilities(outputs, power, tie_slopes, calibration.draw_rate, components, fair)
        if type(self.embedding_) is HammingEmbedding:
            n_items = len(components)
            return PositionLaws(outputs.reshape(-1, n_items, n_items), fair)
        if not self._has_pairs():
            return PreImages(outputs, self.embedding_, len(components))
        slopes = calibration.slopes
        if keys is not None and slopes is not None and calibration.seen_slopes is not None:
            is_seen = self.regressor_.seen_.find(keys) >= 0
            slopes = np.where(is_seen[:, None], calibration.seen_slopes, slopes)
        signs = mask_unlinked(outputs, components)
        return PairMargins(signs, solver, slopes, ties, calibration.draw_rate, power, fair)

    def _answers(self, question: Question) -> bool:
        if question != "first":
            return True  # Without probabilities, a question about pairs says how to get them.
        if isinstance(self.embedding, str):
            return self.embedding != "lehmer"
        is_hamming = type(self.embedding) is HammingEmbedding
        return is_hamming or isinstance(self.embedding, KemenyEmbedding)

    def _has_pairs(self) -> bool:
        return isinstance(self.embedding_, KemenyEmbedding)

    def _score(self, X: Table, y: Table, sample_weight: Any) -> float:
        """Sparse rankings are scored a block at a time, so that no dense table is ever held."""
        if not is_sparse(y):
            return super()._score(X, y, sample_weight)
        X = self._check_features(X)
        true = check_sparse(y).align_fitted(self.item_names_)
        if len(true) != X.shape[0]:
            raise InputError(f"X has {X.shape[0]} rows but y has {len(true)} rankings.")
        true = replace(true, item_names=self.item_names_)
        true = true.align_fitted(self.item_names_[self.item_order_])
        taus = []
        start = 0
        for prediction in self._predictions(X, "ranks"):
            taus.append(prediction.tau(true[start : start + len(prediction)]))
            start += len(prediction)
        return mean_where_defined(np.concatenate(taus), sample_weight)

    def _check_rankings(self, y: Table) -> Any:
        table = check_compact(y, directed=True)
        check_item_count(table.n_items, MAX_LABELS, "A label ranker", "Drop the rarest items.")
        return table

    def _learn_items(self, observed: Observations) -> None:
        self.embedding_ = self._make_embedding()
        super()._learn_items(observed)

    def _order_items(self) -> Array:
        if type(self.embedding_) in (KemenyEmbedding, HammingEmbedding):
            return super()._order_items()
        return np.arange(len(self.item_names_))  # Other embeddings may give the columns a meaning.

    def _make_embedding(self) -> Any:
        if hasattr(self.embedding, "inverse_transform"):
            return clone(self.embedding, safe=False)
        if check_choice("embedding", self.embedding, EMBEDDINGS) == "kemeny":
            return KemenyEmbedding("nan", self.time_limit, self.n_jobs)
        return HammingEmbedding() if self.embedding == "hamming" else LehmerEmbedding()

    def _check_embedding_size(self, n_rows: int) -> None:
        n_items = len(self.item_names_)
        way_out = "The default embedding and regressor take many more, as a utility for each item."
        check_item_count(n_items, MAX_PAIRWISE_ITEMS, "Regression on an embedding", way_out)
        is_own = isinstance(self.embedding_, Embedding)
        width = self.embedding_._width(n_items) if is_own else n_items
        check_array_size((n_rows, width), "Regressing on a table", way_out, BYTES_A_TARGET)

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
            raise InputError(
                "The embedding must give one finite vector a ranking, but gave shape "
                f"{targets.shape}."
            )
        return targets

    def _state_lengths(self) -> Lengths:
        return {"T": self.embedding_._width(len(self.item_names_))}

    def _check_state(self, lengths: Lengths) -> None:
        has_seen = self.calibration_.seen_slopes is None or isinstance(self.regressor_, Shrunk)
        require(has_seen, "seen_slopes has no inputs to apply to")


@dataclass(frozen=True, eq=False)
class PreImages(Prediction):
    """The vectors of an embedding that gives no probabilities, and so answers only with ranks."""

    vectors: Array
    embedding: Any
    n_items: int

    def __len__(self) -> int:
        return len(self.vectors)

    def ranks(self) -> Array:
        decoded = check_rankings(self.embedding.inverse_transform(self.vectors), what="pre-images")
        decoded.refuse_gaps("The embedding's pre-image")
        return decoded.align(None, self.n_items).levels
