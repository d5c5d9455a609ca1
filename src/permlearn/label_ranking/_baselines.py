"""Two classic label rankers, for comparison."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom

from permlearn._choice import fit_local_worths
from permlearn._learning.inputs import Inputs
from permlearn._learning.predictions import PairMargins, PositionLaws, Prediction, Utilities
from permlearn._learning.ranker import Question
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_choice, check_count
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn._runtime.threads import blocks
from permlearn.label_ranking._fitting import fit_learner
from permlearn.label_ranking._regression import RegressionRanker
from permlearn.label_ranking.learners.base import Constant, Learner
from permlearn.label_ranking.learners.neighbors import Neighbors, closeness, neighbor_finder
from permlearn.label_ranking.learners.task import Task
from permlearn.ordering import BatchSolver
from permlearn.rankings import Observations, Rankings, check_levels, pair_matrices, pair_signs


@saved_as("NeighborsLabelRanker")
class NeighborsLabelRanker(RegressionRanker):
    """The most likely ranking under a model fitted to the nearest training rows.

    Features, ties and gaps are handled as in `LabelRanker`.

    Parameters
    ----------
    model : {"plackett_luce", "mallows"}
        Sort by the local worths, under a weak prior; or take the local Kemeny consensus.
    n_neighbors : int, optional
        By default it is chosen, like the weighting by distance, by leave-one-out error on the
        pairwise preferences. Rows with equal features count as one neighbour, and features
        that were seen in training are answered by their own voters too. With a given number,
        nothing is tuned, and a neighbour weighs the inverse of its squared distance.
    n_jobs : int, optional
        The number of threads; every core by default. The result does not depend on it.
    random_state : int or generator, optional
        Seeds the folds and the regressors, so that a fit can be repeated.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items, in the order of the predicted columns.
    n_neighbors_ : int
        The number of neighbours that a prediction uses.

    See Also
    --------
    LabelRanker : The default ranker, which is usually more accurate.

    References
    ----------
    Cheng, Hühn and Hüllermeier (2009). Decision tree and instance-based learning for label
    ranking. ICML.

    Cheng, Dembczyński and Hüllermeier (2010). Label ranking methods based on the Plackett-Luce
    model. ICML.

    Examples
    --------
    >>> X = np.arange(6.0)[:, None]
    >>> NeighborsLabelRanker().fit(X, np.where(X < 3, [2, 3, 1], [1, 2, 3])).predict([[0.5]])
    array([[2, 3, 1]])
    """

    _state = {"n_neighbors_": int, "regressor_": Learner}

    def __init__(
        self,
        model: str = "plackett_luce",
        n_neighbors: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        *,
        weight_kind: str | None = None,
    ) -> None:
        self.model = model
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.weight_kind = weight_kind

    def _fit(self, X: Any, y: Table, observed: Observations) -> None:
        """Keep the training rows, and choose how many neighbours to ask."""
        check_choice("model", self.model, ("plackett_luce", "mallows"))
        count = None if self.n_neighbors is None else check_count("n_neighbors", self.n_neighbors)
        rng = make_generator(self.random_state)
        observed = self._prepare(X, observed, "knn")
        inputs = self._encode(X, observed, "knn")
        signs = pair_signs(observed.table, mask_gaps=True, dtype=np.float32)
        task = self._task_for_targets(observed, inputs, signs, rng, has_pair_signs=True)
        fitted = fit_learner(Neighbors(count=count) if task.folds else Constant(), task, rng)
        self.n_neighbors_ = getattr(fitted.learner, "count_", 1)
        if self.model == "plackett_luce":
            power = getattr(fitted.learner, "power_", 0)
            fitted = fitted._replace(learner=LocalWorths().keep(task, self.n_neighbors_, power))
            if fitted.repeats:  # Net margins stand in for the worths at a seen input.
                net = pair_matrices(fitted.repeats.means, task.n_items).sum(axis=2)
                fitted = fitted._replace(repeats=fitted.repeats._replace(means=net))
        self.regressor_ = fitted.for_all_inputs()

    def _predictions(self, X: Any, question: Question) -> Iterator[Prediction]:
        fair = self.ties_ == "fair"
        with BatchSolver(30, self.n_jobs) as solver:
            for _, (outputs,) in self._outputs(X, [self.regressor_], len(self.item_names_) ** 2):
                if self.regressor_.output == "utilities":
                    # Worths that differ by the error of their fit alone are equal.
                    yield Utilities(outputs.round(9), fair=fair)
                else:
                    yield PairMargins(outputs, solver, fair=fair)

    def _answers(self, question: Question) -> bool:
        return question == "ranks"

    def _state_lengths(self) -> Lengths:
        return {"T": math.comb(len(self.item_names_), 2)}


@saved_as("part.LocalWorths")
class LocalWorths(Learner):
    """Plackett-Luce log-worths from the rankings at the nearest feature rows."""

    output = "utilities"
    _state = {
        "X_": "f8 m D",
        "levels_": "i4 r N",
        "starts_": "any s",
        "rows_": "any k",
        "weights_": "f8 k",
        "count_": int,
        "power_": int,
    }

    def keep(self, task: Task, count: int, power: int) -> Self:
        self.X_ = task.means.X
        self.levels_ = task.observed.table.levels
        self.starts_ = task.membership.indptr
        self.rows_ = task.membership.indices
        self.weights_ = task.membership.data
        self.count_ = count
        self.power_ = power
        return self

    def predictor(self) -> Callable[[Inputs], Array]:
        find = neighbor_finder(self.X_, self.count_)
        table = Rankings.from_levels(self.levels_)
        shape = len(self.X_), len(table)
        membership = sparse.csr_array((self.weights_, self.rows_, self.starts_), shape)
        # The entries that a row's fit holds, were its neighbours those with the most voters.
        n_entries = np.sort(np.diff(self.starts_))[-self.count_ :].sum() * table.n_items

        def predict(inputs: Inputs) -> Array:
            distances, points = find(inputs.dense)
            starts = np.arange(len(inputs) + 1) * self.count_
            cells = closeness(distances, self.power_).ravel(), points.ravel(), starts
            mixing = sparse.csr_array(cells, (len(inputs), len(self.X_)))
            parts = blocks(len(inputs), 2**16 / (n_entries + table.n_items**2))
            return np.vstack([fit_local_worths(table, mixing[part] @ membership) for part in parts])

        return predict

    def _check_state(self, lengths: Lengths) -> None:
        check_levels(self.levels_)
        require(1 <= self.count_ <= lengths["m"] == lengths["s"] - 1, "count_ is out of range")
        is_inside = within(self.starts_, lengths["k"] + 1) and within(self.rows_, lengths["r"])
        is_inside &= bool((np.diff(self.starts_) >= 0).all())
        require(is_inside, "rows_ is out of range")


@saved_as("LabelwiseRanker")
class LabelwiseRanker(RegressionRanker):
    """One model of its position for each item, joined by an assignment.

    Each model estimates ``P(position ≤ a)``, and the assignment minimises the expected total
    displacement. A row with gaps gives its ranked items the positions that they could have, and is
    left out for the others.

    Parameters
    ----------
    regressor : str or scikit-learn regressor
        As in `LabelRanker`; each item gets its own.
    n_jobs : int, optional
        The number of threads; every core by default. The result does not depend on it.
    random_state : int or generator, optional
        Seeds the folds and the regressors, so that a fit can be repeated.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items, in the order of the predicted columns.
    regressors_ : list
        The fitted regressor of each item.

    See Also
    --------
    LabelRanker : The default ranker, which is usually more accurate.

    References
    ----------
    Cheng, Henzgen and Hüllermeier (2013). Labelwise versus pairwise decomposition in label
    ranking. LWA.

    Examples
    --------
    >>> X = np.arange(6.0)[:, None]
    >>> LabelwiseRanker().fit(X, np.where(X < 3, [2, 3, 1], [1, 2, 3])).predict([[0.5]])
    array([[2, 3, 1]])
    """

    _state = {"regressor": str, "regressors_": list[Learner]}

    def __init__(
        self,
        regressor: Any = "knn",
        n_jobs: int | None = None,
        random_state: Seed = None,
        *,
        weight_kind: str | None = None,
    ) -> None:
        self.regressor = regressor
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.weight_kind = weight_kind

    def _fit(self, X: Any, y: Table, observed: Observations) -> None:
        """Fit one regressor for each item."""
        rng = make_generator(self.random_state)
        observed = self._prepare(X, observed, self.regressor)
        inputs = self._encode(X, observed, self.regressor)
        self.regressors_ = []
        for item in range(observed.table.n_items):
            law = position_law(observed.table, item)
            self.regressors_.append(self._regress(self.regressor, observed, inputs, law, rng))

    def _predictions(self, X: Any, question: Question) -> Iterator[Prediction]:
        for _, laws in self._outputs(X, self.regressors_, len(self.item_names_) ** 2):
            # One step further back costs P(position ≤ a) - P(position > a) in displacement.
            steps = np.pad(2 * np.stack(laws, axis=1) - 1, ((0, 0), (0, 0), (1, 0)))
            yield PositionLaws(-steps.cumsum(axis=2), fair=self.ties_ == "fair")

    def _answers(self, question: Question) -> bool:
        return question == "ranks"  # Its gains are displacements, and no probabilities.

    def _state_lengths(self) -> Lengths:
        return {"N": len(self.regressors_), "T": len(self.regressors_) - 1}


def position_law(table: Rankings, item: int) -> Array:
    """``P(position ≤ a)`` for a = 1..n-1, over each row's completions; NaN if it is unranked."""
    n_items = table.n_items
    ranked = table.levels[:, item] > 0
    law = np.full((len(table), n_items - 1), np.nan, np.float32)
    for count in np.unique(table.n_ranked[ranked]):
        rows = ranked & (table.n_ranked == count)
        # The r-th ranked item is within a if the first a positions hold r ranked items or more.
        within = np.arange(count)[:, None] < np.arange(1, n_items)
        if count < n_items:
            within = hypergeom.sf(np.arange(count)[:, None], n_items, count, np.arange(1, n_items))
        totals = np.pad(within.cumsum(axis=0), ((1, 0), (0, 0)))
        start = table.spans.start[rows, item]
        size = table.spans.size[rows, item]
        law[rows] = (totals[start + size] - totals[start]) / size[:, None]
    return law
