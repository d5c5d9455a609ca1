"""The Bayesian Mallows model."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number, warn
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import map_threads
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.models._base import RankingModel
from permlearn.models._mallows.chain import Chain, Posterior
from permlearn.models._mallows.convergence import MAX_RHAT, MIN_ESS, diagnose
from permlearn.models._mallows.distance import MAX_DISPERSION
from permlearn.models._mallows.model import find_distance
from permlearn.models._mallows.panel import gather_panel
from permlearn.rankings import Observations, RankingData, Rankings, choose_column

MAX_ITEMS = 500
# thinning="auto" doubles up to this, and only while one chain's run weighs at most so many swaps.
_MAX_THINNING, _MAX_SWAPS = 64, 1e8
# The draws that the posterior predictive distribution averages over.
_N_PREDICTIVE = 200


@saved_as("BayesianMallows")
class BayesianMallows(RankingModel):
    """The posterior of a `Mallows` model's centre and dispersion, for small panels of judges.

    The centre has a uniform prior. Under every distance, a judge may give a full ranking, a top-k
    list, ties, gaps or a set of pairs: the full ranking behind these is sampled with the
    parameters. Nothing is approximate but the sampling, except that the normaliser is estimated,
    with a warning, past 14 items for the Spearman distance and 50 for Ulam's.

    `sample` and `score_samples` use the posterior predictive distribution, as an average over 200
    of the draws. `score_samples` takes the rows that `Mallows` takes under the same distance.

    Parameters
    ----------
    distance : {"footrule", "kendall", "spearman", "hamming", "cayley", "ulam"}, default="footrule"
        The distance between rankings. The default is that of Vitelli et al.
    random_state : int or generator, optional
        The seed of the chains. The draws do not depend on ``n_jobs``.
    n_draws : int, default=1000
        The draws kept from each chain, after a warm-up of half that length.
    n_chains : int, default=4
        The number of independent chains.
    thinning : int or "auto", default="auto"
        The sweeps between two draws. ``"auto"`` starts at 1, and while the chains have not
        converged, continues them at twice the thinning, within a fixed amount of work.
    prior_rate : float, default=0.001
        The rate of the exponential prior on the dispersion times the number of items, which
        Vitelli et al. call alpha.
    n_jobs : int, optional
        The threads that run the chains. By default, all the cores.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    center_samples_ : ndarray of shape (n_chains * n_draws, n_items)
        Draws of the centre's ranks, chain after chain.
    dispersion_samples_ : ndarray of shape (n_chains * n_draws,)
        The draws of the dispersion that go with them.
    center_ : ndarray of shape (n_items,)
        The ranks of the consensus. Position k goes to the remaining item that is likeliest to be in
        the top k.
    dispersion_ : float
        The posterior mean.
    rhat_, ess_ : float
        The dispersion's rank-normalised split R-hat, and its bulk effective sample size.
    center_rhat_, center_ess_ : ndarray of shape (n_items,)
        The same for each item's position.
    converged_ : bool
        Whether every R-hat is at most 1.05, and every effective sample size at least 400. If not,
        `fit` warns.
    thinning_ : int
        The thinning of the kept draws.
    exact_ : bool
        Whether the normaliser is exact.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    See Also
    --------
    Mallows : The maximum-likelihood fit, which is faster on many judges.

    Notes
    -----
    Under the Kendall, footrule, Spearman and Hamming distances, full rankings are summed once, and
    their number does not slow the chains. Under Cayley and Ulam, every sweep visits every distinct
    ranking, and thousands can take minutes. An incomplete ranking is visited once for each judge
    who gave it.

    References
    ----------
    Vitelli, Sørensen, Crispino, Frigessi and Arjas (2018). Probabilistic preference learning with
    the Mallows rank model. JMLR 18.

    Examples
    --------
    >>> ranks = [[2, 3, 1, 4], [2, 4, 1, 3], [3, 2, 1, 4], [1, 3, 2, 4], [2, 3, 1, 3]]
    >>> model = BayesianMallows(random_state=0).fit(ranks)
    >>> model.center_, model.converged_
    (array([2, 3, 1, 4]), True)
    >>> int(model.top_k_probabilities(1).idxmax())
    2
    """

    _state = {
        "center_samples_": "i8 s N",
        "dispersion_samples_": "f8 s",
        "center_": "i8 N",
        "dispersion_": float,
        "rhat_": float,
        "ess_": float,
        "center_rhat_": "f8? N",
        "center_ess_": "f8 N",
        "converged_": bool,
        "thinning_": int,
        "exact_": bool,
        "_n_chains": int,
    }

    def __init__(
        self,
        distance: str = "footrule",
        random_state: Seed = None,
        *,
        n_draws: int = 1000,
        n_chains: int = 4,
        thinning: int | str = "auto",
        prior_rate: float = 0.001,
        n_jobs: int | None = None,
        weight_kind: str | None = None,
    ) -> None:
        self.distance = distance
        self.random_state = random_state
        self.n_draws = n_draws
        self.n_chains = n_chains
        self.thinning = thinning
        self.prior_rate = prior_rate
        self.n_jobs = n_jobs
        self.weight_kind = weight_kind

    def fit(
        self, ranks: Table, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Draw from the posterior.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The position of each item, 1 being best. A tie is an order that was not recorded, and an
            unranked item (NaN) may be anywhere.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row. Survey weights count as their effective sample size.
        groups : array-like of shape (n_rows,), optional
            The judge of each row. A judge's rows, such as pairwise preferences, are parts of one
            ranking. If some judge orders one pair both ways, the rows are instead repeated answers,
            which count as their effective number. By default each row is a judge.

        Returns
        -------
        self
            The fitted model.
        """
        observed = self._observe(ranks, sample_weight, groups, self._learn_items)
        distance = find_distance(self.distance)
        n_items = observed.table.n_items
        check_item_count(n_items, MAX_ITEMS, "BayesianMallows", "Use Mallows or PlackettLuce.")
        self._n_chains = check_count("n_chains", self.n_chains)
        shape = self._n_chains * check_count("n_draws", self.n_draws, 8), n_items
        check_array_size(shape, "A table of draws", "Lower n_draws, and raise thinning instead.")
        thinning = 1 if self.thinning == "auto" else check_count("thinning", self.thinning)
        rate = n_items * check_number("prior_rate", self.prior_rate, strict=True)
        panel = gather_panel(
            observed, _name_judges(ranks, groups, observed), make_generator(self.random_state)
        )
        self.exact_ = distance.check_exact(n_items)
        self._run_chains(Posterior(panel, distance, rate), thinning)
        self.dispersion_ = float(self.dispersion_samples_.mean())
        self.center_ = _fill_from_the_top(self.position_probabilities().to_numpy())
        if not self.converged_:
            self._warn_unmixed()
        if self.dispersion_samples_.max() > MAX_DISPERSION:
            warn(
                "The judges disagree too little to bound the dispersion, so its posterior "
                "follows the prior.",
                DataWarning,
                "Raise " + option("prior_rate", text="prior_rate") + " to say what you expect.",
            )
        return self

    def position_probabilities(self) -> pd.DataFrame:
        """The posterior probability that the centre has each item in each position.

        Returns
        -------
        DataFrame of shape (n_items, n_items)
            A row for each item, and a column for each position from 1.
        """
        check_is_fitted(self)
        n_samples, n_items = self.center_samples_.shape
        counts = [np.bincount(ranks - 1, minlength=n_items) for ranks in self.center_samples_.T]
        items = pd.Index(self.item_names_.tolist(), name="item", tupleize_cols=False)
        return (
            pd.DataFrame(counts, items, pd.RangeIndex(1, n_items + 1, name="position")) / n_samples
        )

    def top_k_probabilities(self, k: int) -> pd.Series:
        """The posterior probability that each item is among the best k of the centre.

        Parameters
        ----------
        k : int
            The number of positions that count.

        Returns
        -------
        Series of shape (n_items,)
            Indexed by item, in the order of the columns.
        """
        return self.position_probabilities().iloc[:, : check_count("k", k)].sum(axis=1).clip(0, 1)

    def posterior_draws(self) -> dict[str, Array]:
        """The draws by chain, in the form that ArviZ takes for a posterior.

        Returns
        -------
        dict
            ``"dispersion"`` has the shape (n_chains, n_draws), and ``"center"`` adds an axis
            of items.
        """
        check_is_fitted(self)
        return {
            "dispersion": self.dispersion_samples_.reshape(self._n_chains, -1),
            "center": self.center_samples_.reshape(self._n_chains, -1, self.n_features_in_),
        }

    def _run_chains(self, posterior: Posterior, thinning: int) -> None:
        def start(rng: np.random.Generator) -> Chain:
            chain = Chain(posterior, rng)
            chain.draw(self.n_draws // 2, thinning)
            return chain

        seeds = make_generator(self.random_state).integers(2**63, size=self.n_chains)
        chains = map_threads(start, map(np.random.default_rng, seeds), self.n_jobs)
        most = min(_MAX_THINNING, _MAX_SWAPS / self.n_draws / posterior.sweep_cost)
        self._keep_draws(chains, thinning)
        while self.thinning == "auto" and not self.converged_ and 2 * self.thinning_ <= most:
            self._keep_draws(chains, 2 * self.thinning_)

    def _keep_draws(self, chains: list[Chain], thinning: int) -> None:
        draws = map_threads(lambda chain: chain.draw(self.n_draws, thinning), chains, self.n_jobs)
        self.dispersion_samples_, self.center_samples_ = map(
            np.concatenate, zip(*draws, strict=True)
        )
        dispersions, centers = self.posterior_draws().values()
        rhat, ess = np.array(
            [diagnose(own) for own in (dispersions, *centers.transpose(2, 0, 1))]
        ).T
        self.rhat_ = float(rhat[0])
        self.center_rhat_ = rhat[1:]
        self.ess_ = float(ess[0])
        self.center_ess_ = ess[1:]
        self.converged_ = bool(rhat.max() <= MAX_RHAT and ess.min() >= MIN_ESS)
        self.thinning_ = thinning

    def _warn_unmixed(self) -> None:
        rhat = max(self.rhat_, *self.center_rhat_)
        ess = min(self.ess_, *self.center_ess_)
        warn(
            f"The chains have not converged: R-hat reaches {min(rhat, 99):.2f} (at most "
            f"{MAX_RHAT} is wanted) and the effective sample size falls to {ess:.0f} (at least "
            f"{MIN_ESS}).",
            ApproximationWarning,
            "Raise "
            + option("n_draws", text="n_draws")
            + ", or set "
            + option("thinning", text="thinning")
            + f" above {self.thinning_}. If R-hat stays high, the judges may form clusters: try "
            "Mixture.",
        )

    def _predictive_draws(self) -> tuple[Array, Array]:
        step = max(1, len(self.dispersion_samples_) // _N_PREDICTIVE)
        return self.center_samples_[::step], self.dispersion_samples_[::step]

    def _validate(self, table: Rankings) -> None:
        find_distance(self.distance).validate(table)

    def _log_probability(self, table: Rankings) -> Array:
        distance = find_distance(self.distance)
        centers, dispersions = self._predictive_draws()
        total = np.full(len(table), -np.inf)
        for center, dispersion in zip(centers, dispersions, strict=True):
            total = np.logaddexp(total, distance.log_probability(table, center, dispersion))
        return total - np.log(len(centers))

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        distance = find_distance(self.distance)
        centers, dispersions = self._predictive_draws()
        counts = np.bincount(rng.integers(len(centers), size=n_samples))
        parts = [
            distance.sample(dispersions[k], (counts[k], centers.shape[1]), rng)[:, centers[k] - 1]
            for k in np.flatnonzero(counts)
        ]
        return rng.permutation(np.concatenate(parts))

    def _check_state(self, lengths: Lengths) -> None:
        centers = np.vstack([self.center_, self.center_samples_])
        require(
            (np.sort(centers) == np.arange(1, lengths["N"] + 1)).all(), "a centre is no ranking"
        )
        require((self.dispersion_samples_ >= 0).all(), "a dispersion is negative")
        is_even = 0 < self._n_chains <= lengths["s"] and lengths["s"] % self._n_chains == 0
        require(is_even, "its chains differ in length")


def _name_judges(ranks: Table, groups: Any, observed: Observations) -> Array | None:
    """Each row's label. Even a single one says that the rows are parts of one ranking."""
    if isinstance(ranks, RankingData):
        groups = choose_column(ranks, groups, ranks.groups)
    if groups is None or groups is False:
        return None
    if np.ndim(groups) > 1:
        return observed.held_out_groups
    return np.asarray(groups, object)[observed.rows]


def _fill_from_the_top(probabilities: Array) -> Array:
    """The cumulative-probability consensus. Equal chances go to the better mean position."""
    in_top = probabilities.cumsum(axis=1)
    ranks = np.zeros(len(in_top), np.int64)
    for position, chances in enumerate(in_top.T, 1):
        ranks[np.lexsort((in_top.sum(axis=1), chances, ranks == 0))[-1]] = position
    return ranks
