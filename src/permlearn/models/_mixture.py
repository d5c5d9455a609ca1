"""Mixtures of ranking models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.utils.metadata_routing import UNUSED

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number
from permlearn._runtime.state import Lengths, saved_as
from permlearn._runtime.threads import checkpoint
from permlearn.models._base import Checked, RankingModel
from permlearn.models._luce.model import PlackettLuce
from permlearn.models._mallows.model import Mallows
from permlearn.rankings import Rankings, effective_size, merge_rows

# Every start gets this many steps, and the best one goes on.
_TRIAL_STEPS = 12


@dataclass(eq=False)
class _Run:
    """One run of expectation-maximisation."""

    components: list[RankingModel]
    membership: Array
    shares: Array
    value: float = -np.inf
    n_iter: int = 0
    converged: bool = False

    def step(self, table: Any, weights: Array, *, final: bool = False) -> None:
        checkpoint()
        votes = weights[:, None] * (self.membership + 1e-12)
        self.shares = votes.sum(axis=0) / votes.sum()
        for component, own in zip(self.components, np.ascontiguousarray(votes.T), strict=True):
            component._improve(table, own, final=final)
        joint = _log_joint(self.components, self.shares, table)
        total = logsumexp(joint, axis=1)
        self.membership = np.exp(joint - total[:, None])
        self.value = float(np.average(total, weights=weights))

    def advance(self, table: Any, weights: Array, until: int, tol: float) -> "_Run":
        while self.n_iter < until and not self.converged:
            before = self.value
            self.step(table, weights)
            self.n_iter += 1
            self.converged = abs(self.value - before) <= tol * abs(self.value)
        return self


@saved_as("Mixture")
class Mixture(RankingModel):
    """Clusters of voters, each with a `Mallows` or `PlackettLuce` model of its own.

    Expectation-maximisation (EM) finds a local maximum of the likelihood, so it is started several
    times, and the best start is continued.

    Parameters
    ----------
    model : Mallows or PlackettLuce, optional
        The kind of component; `PlackettLuce` by default, which here always has a weak prior. A
        component's standard errors take the memberships as known, and so are too small. With
        ``weight_kind="survey"``, they and ``bic_`` rest on the weights' effective sample size.
    n_components : int or "auto", default=2
        The number of clusters. ``"auto"`` adds one at a time while the BIC falls.
    max_components : int, default=8
        The most clusters that ``"auto"`` tries.
    n_init : int, default=10
        The number of starts.
    max_iter : int, default=1000
        The most EM steps.
    tol : float, default=1e-6
        EM stops when the log-likelihood changes by less than this share.
    random_state : int or generator, optional
        The seed of the starts.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        Each component's share of the voters, largest first.
    components_ : list
        The fitted models, in the same order.
    bic_ : float
        The Bayesian information criterion on the training data.
    converged_ : bool
        Whether EM met ``tol`` within ``max_iter`` steps.
    n_iter_ : int
        The number of EM steps that the best start took.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    References
    ----------
    Lu and Boutilier (2014). Effective sampling and learning for Mallows models with
    pairwise-preference data. JMLR 15.

    Zhao, Piech and Xia (2016). Learning mixtures of Plackett-Luce models. ICML.

    Examples
    --------
    >>> ranks = [[1, 2, 3, 4], [2, 1, 3, 4], [4, 3, 2, 1], [4, 3, 1, 2]]
    >>> clusters = Mixture(Mallows(), 2, random_state=0).fit(ranks, sample_weight=[50, 10, 30, 10])
    >>> clusters.weights_.round(2), clusters.predict(ranks)
    (array([0.6, 0.4]), array([0, 0, 1, 1]))
    """

    __metadata_request__predict = __metadata_request__predict_proba = {"ranks": UNUSED}

    _state = {
        "components_": list[RankingModel],
        "weights_": "f8 k",
        "bic_": float,
        "converged_": bool,
        "n_iter_": int,
    }

    def __init__(
        self,
        model: RankingModel | None = None,
        n_components: int | str = 2,
        *,
        max_components: int = 8,
        n_init: int = 10,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
    ) -> None:
        self.model = model
        self.n_components = n_components
        self.max_components = max_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def predict_proba(self, ranks: Table) -> Array:
        """The chance that each row comes from each component.

        Parameters
        ----------
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The rankings to assign.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            Probabilities that add up to 1 in each row.
        """
        table = self._check_rows(ranks)
        return softmax(_log_joint(self.components_, self.weights_, table), axis=1)

    def predict(self, ranks: Table) -> Array:
        """The most likely component of each row.

        Parameters
        ----------
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The rankings to assign.

        Returns
        -------
        ndarray of shape (n_rows,)
            Indices into ``components_``.
        """
        return self.predict_proba(ranks).argmax(axis=1)

    def _takes_sparse(self) -> bool:
        return not isinstance(self.model, Mallows)

    def _validate(self, table: Any) -> None:
        if not isinstance(self.model, Mallows | PlackettLuce | None):
            raise ValueError(f"model must be Mallows() or PlackettLuce(), not {self.model!r}.")
        (self.model or PlackettLuce())._validate(table)

    def _fit(self, table: Any, weights: Array) -> None:
        rng = make_generator(self.random_state)
        model = self.model or PlackettLuce()
        model._warn_as_component(table, weights)
        if getattr(model, "weight_kind", "count") == "survey":
            weights = weights / weights.max()
            weights *= effective_size(weights) / weights.sum()
        table, weights = merge_rows(table, weights)
        order = _sort_rows(table)  # So that the starts do not depend on the rows' order.
        table, weights = table[order], weights[order]
        rows = model._encode(table)
        if self.n_components == "auto":
            most = check_count("max_components", self.max_components)
            counts = range(1, min(most, len(table)) + 1)
        else:
            count = check_count("n_components", self.n_components)
            if count > len(table):
                raise ValueError(
                    option("n_components", count)
                    + f" is more than the {len(table)} distinct rankings. Lower it."
                )
            counts = range(count, count + 1)
        self.bic_ = np.inf
        for count in counts:
            run = self._best_run(table, rows, weights, count, rng)
            n_parameters = count * (run.components[0]._count_parameters() + 1) - 1
            bic = n_parameters * np.log(weights.sum()) - 2 * weights.sum() * run.value
            if bic >= self.bic_:
                break
            order = np.argsort(-run.shares, kind="stable")
            self.components_ = [run.components[number] for number in order]
            self.weights_, self.bic_ = run.shares[order], float(bic)
            self.converged_, self.n_iter_ = run.converged, run.n_iter
        if not self.converged_:
            self._warn_unconverged(self.max_iter)

    def _best_run(
        self, table: Checked, rows: Any, weights: Array, count: int, rng: np.random.Generator
    ) -> _Run:
        max_iter, tol = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        starts = (
            self._start(table, weights, count, rng)
            for _ in range(check_count("n_init", self.n_init) if count > 1 else 1)
        )
        trials = (run.advance(rows, weights, min(_TRIAL_STEPS, max_iter), tol) for run in starts)
        best = max(trials, key=lambda run: run.value).advance(rows, weights, max_iter, tol)
        best.step(rows, weights, final=True)
        return best

    def _start(self, table: Checked, weights: Array, count: int, rng: np.random.Generator) -> _Run:
        """Seed the clusters far apart, as k-means++ does, and lean each row towards the nearest."""
        points = _centred(table)
        squares, distances = (points * points).sum(axis=1), np.empty((len(table), 0))
        for _ in range(count):
            chances = weights * (distances.min(axis=1) + 1e-9 if distances.size else 1)
            seed = rng.choice(len(table), p=chances / chances.sum())
            overlap = points @ (np.eye(1, len(table), seed)[0] @ points)
            distances = np.column_stack(
                [distances, (squares + squares[seed] - 2 * overlap).clip(0)]
            )
        components = [clone(self.model or PlackettLuce()) for _ in range(count)]
        for component in components:
            component._learn_items(table, directed=False)
        lean = softmax(-2 * distances / (distances.std() + 1e-9), axis=1)
        return _Run(components, lean, np.full(count, 1 / count))

    def _log_probability(self, table: Checked) -> Array:
        return logsumexp(_log_joint(self.components_, self.weights_, table), axis=1)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        draws = zip(self.components_, rng.multinomial(n_samples, self.weights_), strict=True)
        return rng.permutation(np.concatenate([part._sample(n, rng) for part, n in draws if n]))

    def _count_parameters(self) -> int:
        return sum(component._count_parameters() + 1 for component in self.components_) - 1

    def _state_lengths(self) -> Lengths:
        return {"k": len(self.components_)}


def _log_joint(components: list[RankingModel], shares: Array, table: Any) -> Array:
    rows = components[0]._encode(table)
    return np.column_stack([part._log_probability(rows) for part in components]) + np.log(shares)


def _centred(table: Checked) -> Any:
    """A point for each row, with a coordinate for each item that rises with its place."""
    if isinstance(table, Rankings):
        return table.centred()
    (start, size), lengths = table.spans, table.lengths[table.entry_rows]
    is_list = table.tied_last[table.entry_rows]  # Then the listed items all stand above 0.
    lead = (lengths - 2.0 * start - size) / (lengths + 1) + 2 * is_list
    return sparse.csr_array((lead, table.indices, table.indptr), table.shape, copy=True)


def _sort_rows(table: Checked) -> Array:
    if isinstance(table, Rankings):
        return np.lexsort(table.levels.T)
    keys = np.random.default_rng(0).random(table.n_items)[table.indices] / table.levels
    return np.lexsort((table.tied_last, np.bincount(table.entry_rows, keys, len(table))))
