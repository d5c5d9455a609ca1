"""Mixtures of ranking models."""

from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.utils.metadata_routing import UNUSED

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, check_number
from permlearn._runtime.state import Lengths, saved_as
from permlearn.exceptions import InputError
from permlearn.models._base import Checked, ParametricModel
from permlearn.models._cluster_count import choose_by_bic, choose_by_peaks
from permlearn.models._em import EM, Run, log_joint
from permlearn.models._mallows.model import Mallows
from permlearn.models._membership import set_component_errors
from permlearn.models._plackett_luce import PlackettLuce
from permlearn.rankings import Observations, Rankings, merge_rows

_RULES = {"auto": choose_by_peaks, "bic": choose_by_bic}


@saved_as("Mixture")
class Mixture(ParametricModel):
    """Clusters of voters, each with a `Mallows` or `PlackettLuce` model of its own.

    Expectation-maximisation (EM) finds a local maximum of the likelihood, so it is started several
    times, and the best start is continued.

    Parameters
    ----------
    model : Mallows or PlackettLuce, optional
        The kind of component; `PlackettLuce` by default, which here always has a weak prior. The
        components' errors allow for the memberships being unknown.
    n_components : int, "auto" or "bic", default=2
        The number of clusters. ``"auto"`` counts groups that really differ: each must lower the
        BIC and have a peak of its own, with less likely rankings between it and every other.
        ``"bic"`` adds components while the BIC falls. That predicts better, but it also splits one
        population wherever the model does not fit it exactly.
    max_components : int, default=8
        The most clusters that ``"auto"`` and ``"bic"`` try.
    n_init : int, default=10
        The number of starts.
    max_iter : int, default=1000
        The most EM steps.
    tol : float, default=1e-6
        EM stops when the log-likelihood changes by less than this share.
    random_state : int or generator, optional
        The seed of the starts.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        Each component's share of the voters, largest first.
    components_ : list
        The fitted models, in the same order.
    bic_ : float
        The Bayesian information criterion on the training data. Survey weights and related rows
        count as their effective sample size.
    converged_ : bool
        Whether EM met ``tol`` within ``max_iter`` steps.
    n_iter_ : int
        The number of EM steps that the best start took.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    Notes
    -----
    Under ``"auto"``, the log-probability must dip on the way from one cluster's most likely ranking
    to another's. Components that fail are merged and fitted again, so the attributes and the
    predictions describe the clusters that were counted. With Mallows components, a Plackett-Luce
    mixture finds the clusters first, and the BIC then says how many of them to keep.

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
        "components_": list[ParametricModel],
        "weights_": "f8 k",
        "bic_": float,
        "converged_": bool,
        "n_iter_": int,
    }

    def __init__(
        self,
        model: ParametricModel | None = None,
        n_components: int | str = 2,
        *,
        max_components: int = 8,
        n_init: int = 10,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        self.model = model
        self.n_components = n_components
        self.max_components = max_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.weight_kind = weight_kind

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
        return softmax(log_joint(self.components_, self.weights_, table), axis=1)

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
            raise InputError(f"model must be Mallows() or PlackettLuce(), not {self.model!r}.")
        (self.model or PlackettLuce())._validate(table)

    @property
    def _weight_kind(self) -> str | None:
        return self.weight_kind or getattr(self.model, "weight_kind", None)

    def _fit(self, observed: Observations) -> None:
        model = self.model or PlackettLuce()
        model._warn_as_component(observed.table, observed.weights)
        table, weights = merge_rows(observed.table, observed.as_if_independent())
        order = _sort_rows(table)  # So that the starts do not depend on the rows' order.
        em = EM(
            model,
            table[order],
            weights[order],
            check_count("n_init", self.n_init),
            check_count("max_iter", self.max_iter),
            check_number("tol", self.tol),
            make_generator(self.random_state),
        )
        run = self._choose_run(em)
        order = np.argsort(-run.shares, kind="stable")
        self.components_ = [run.components[number] for number in order]
        self.weights_ = run.shares[order]
        self.converged_ = run.converged
        self.n_iter_ = run.n_iter
        set_component_errors(self.components_, self.weights_, observed.merged())
        em.fit_draws(run)
        self.bic_ = em.bic(run)
        if not self.converged_:
            self._warn_unconverged(self.max_iter)

    def _choose_run(self, em: EM) -> Run:
        n_rankings = len(em.table)
        if isinstance(self.n_components, str):
            choose = _RULES[check_choice("n_components", self.n_components, _RULES)]
            return choose(em, min(check_count("max_components", self.max_components), n_rankings))
        count = check_count("n_components", self.n_components)
        if count > n_rankings:
            raise InputError(
                option("n_components", count)
                + f" is more than the {n_rankings} distinct rankings.",
                "Lower it.",
            )
        return em.finish(em.search(count))

    def _log_probability(self, table: Checked) -> Array:
        return logsumexp(log_joint(self.components_, self.weights_, table), axis=1)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        draws = zip(self.components_, rng.multinomial(n_samples, self.weights_), strict=True)
        return rng.permutation(np.concatenate([part._sample(n, rng) for part, n in draws if n]))

    def _count_parameters(self) -> int:
        return sum(component._count_parameters() + 1 for component in self.components_) - 1

    def _state_lengths(self) -> Lengths:
        return {"k": len(self.components_)}


def _sort_rows(table: Checked) -> Array:
    if isinstance(table, Rankings):
        return np.lexsort(table.levels.T)
    keys = np.random.default_rng(0).random(table.n_items)[table.indices] / table.levels
    return np.lexsort((table.tied_last, np.bincount(table.entry_rows, keys, len(table))))
