"""Does a fitted model reproduce the rankings?"""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.ranker import RankingsOutput
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.clock import now
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import check_count, warn
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.models import differ_by_row, take_item_features
from permlearn.ordering import RAISE_TIME_LIMIT, check_time_limit
from permlearn.rankings import (
    Observations,
    RankingData,
    Rankings,
    check_rankings,
    observe,
    pairwise_counts,
)
from permlearn.stats._patterns import Patterns, find_patterns, impose
from permlearn.stats._populations import check_dense

# The simulation stops once so many data sets have fitted as badly as the real one.
_ENOUGH_AS_BAD = 20
# Expected counts are means over this many simulated data sets, or more for the tables.
_COPIES = 3
_BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class GoodnessOfFit:
    """The answer of `goodness_of_fit`.

    Attributes
    ----------
    pvalue : float
        How often rankings drawn from the model would stray this far from what it expects.
    statistic : float
        The mean Freeman-Tukey discrepancy ``4 (√observed - √expected)²`` of the first-choice
        counts, plus that of the pair wins.
    first_choices : DataFrame
        For each item, the ``observed`` and the ``expected`` share of the voters who put it first.
        Items that tie for first place share that vote.
    pairs : DataFrame
        For each ``item`` and ``versus`` that some row orders, the ``observed`` and the ``expected``
        share of those ``comparisons`` that ``item`` wins. The worst fit comes first.
    n_simulations : int
        The number of simulated data sets behind the p-value.
    """

    pvalue: float
    statistic: float
    first_choices: pd.DataFrame
    pairs: pd.DataFrame
    n_simulations: int


def goodness_of_fit(
    model: Any,
    ranks: Table,
    sample_weight: Any = None,
    *,
    X: Any = None,
    item_features: Any = None,
    weight_kind: str | None = None,
    groups: Any = None,
    refit: bool = True,
    n_simulations: int = 199,
    time_limit: float | None = 60,
    random_state: Seed = None,
) -> GoodnessOfFit:
    """Compare the first choices and pair wins in the data with those that a model expects.

    Data sets are drawn from the model, and each simulated row is given the gaps and ties of a real
    one. A model lies closer to the rows that it was fitted to than to new ones, so it is fitted
    again to each simulated set: a parametric bootstrap. The simulation stops early once the p-value
    is plainly large [1]_. A Bayesian model, whose fit is itself a long simulation, is not fitted
    again, which makes its p-value somewhat too large.

    A gap is taken as a skipped item, as the models take it. For top-k lists, apply
    `permlearn.unranked_last` before fitting and testing.

    Parameters
    ----------
    model : estimator
        A fitted model from `permlearn.models`, or any with the same ``fit`` and ``sample``.
    ranks : RankingData, SparseRankings, array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    X : array or frame of shape (n_rows, n_features), optional
        The features of each row, for a model that takes them.
    item_features : array or frame, optional
        The features of the items, for a model that takes them.
    weight_kind : {"count", "survey"}, optional
        Whether the weights count voters, or are sampling weights of one respondent each. The
        default is the model's own setting; or else whole weights are counts.
    groups : array of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as one person's, or a column for each such relation.
        The discrepancy is then divided by their design effect, which is approximate.
    refit : bool, default=True
        Whether the model was fitted to these rows. Pass False to test its parameters as they stand
        on other rows, which is also faster.
    n_simulations : int, default=199
        The most data sets to simulate. The smallest p-value is ``1 / (n_simulations + 1)``.
    time_limit : float or None, default=60
        The seconds after which no more data sets are simulated, with a warning.
    random_state : int, generator or None
        Seeds the simulation.

    Returns
    -------
    GoodnessOfFit
        The p-value, and tables of what was observed and expected.

    See Also
    --------
    permlearn.plot.first_choice_fit : Draws the observed and expected first choices.

    References
    ----------
    .. [1] J. Besag and P. Clifford, "Sequential Monte Carlo p-values", Biometrika 78(2), 1991.

    Examples
    --------
    Item 0 is always first or last, which Plackett-Luce cannot express.

    >>> from permlearn.models import PlackettLuce
    >>> ranks = [[1, 2, 3], [1, 3, 2], [3, 1, 2], [3, 2, 1]] * 50
    >>> result = goodness_of_fit(PlackettLuce().fit(ranks), ranks, n_simulations=99)
    >>> result.pvalue, result.first_choices["observed"].tolist()
    (0.01, [0.5, 0.25, 0.25])
    """
    deadline = now() + check_time_limit(time_limit)
    rng = make_generator(random_state)
    n_simulations = check_count("n_simulations", n_simulations)
    if not hasattr(model, "sample"):
        raise InputError(f"{type(model).__name__} cannot draw rankings.", "Use permlearn.models.")
    check_is_fitted(model)
    weight_kind = weight_kind or getattr(model, "_weight_kind", getattr(model, "weight_kind", None))
    if isinstance(ranks, RankingData) and isinstance(model, RankingsOutput):
        X = ranks._predictors() if X is None and model.n_features_in_ else X
        if item_features is None and hasattr(model, "item_coef_") and len(model.item_coef_):
            item_features = ranks.entry_features
    data = observe(ranks, sample_weight, weight_kind=weight_kind, groups=groups, check=check_dense)
    data = replace(data, table=data.table.align_fitted(model.item_names_))
    data.require_whole_counts()
    table = data.table
    observed = _count(table, data.weights)
    if not observed.wins.any():
        raise InputError("No row puts one item ahead of another, so there is nothing to test.")
    study = _design_study(data, X, item_features)
    refit = refit and not hasattr(model, "dispersion_samples_")
    statistic = _discrepancy(observed, study.expect(model, _COPIES, rng))
    # The simulated voters are unrelated, and so stray less than related ones would (Rao and Scott).
    design_effect = max(map(data.design_effect, (table.centred(), table.levels == 1)))
    threshold = statistic / design_effect * (1 - 1e-9)

    done = as_bad = 0
    while done < n_simulations and as_bad < _ENOUGH_AS_BAD:
        checkpoint()
        if done and now() > deadline:
            fault = f"The p-value rests on only {done} of {n_simulations} simulations."
            warn(fault, ApproximationWarning, RAISE_TIME_LIMIT + ".")
            break
        drawn = study.draw(model, np.arange(len(study.rows)), rng)
        fitted = study.refit(model, drawn, rng) if refit else model
        expected = study.expect(fitted, _COPIES, rng)
        as_bad += _discrepancy(_count(drawn, study.weights), expected) >= threshold
        done += 1
    pvalue = as_bad / done if as_bad == _ENOUGH_AS_BAD else (as_bad + 1) / (done + 1)

    copies = max(_COPIES, _BLOCK_CELLS // (len(study.rows) * table.n_items))
    expected = study.expect(model, copies, rng)
    items = pd.Index(model.item_names_, name="item", tupleize_cols=False)
    return GoodnessOfFit(pvalue, statistic, *_tabulate(observed, expected, items), done)


class _Counts(NamedTuple):
    first: Array
    wins: Array


@dataclass(frozen=True)
class _Study:
    """All that a simulated data set shares with the real one. Each entry is one voter."""

    rows: Array  #: the voter's row in the data
    weights: Array
    patterns: Patterns
    X: Any
    item_features: Any

    def draw(self, model: Any, voters: Array, rng: np.random.Generator) -> Rankings:
        """A ranking for each of these voters, with that voter's gaps and ties."""
        args, options = self._features(voters)
        if not args or (self.X is None and not differ_by_row(self.item_features)):
            options["n_samples"] = len(voters)
        full = check_rankings(model.sample(*args, **options, random_state=rng))
        return impose(Patterns(*(mask[self.rows[voters]] for mask in self.patterns)), full)

    def expect(self, model: Any, copies: int, rng: np.random.Generator) -> _Counts:
        """The mean counts of so many simulated data sets."""
        n_voters = len(self.rows)
        n_items = self.patterns.listed.shape[1]
        first, wins = np.zeros(n_items), np.zeros((n_items, n_items))
        for part in blocks(copies * n_voters, _BLOCK_CELLS / n_items):
            voters = np.arange(part.start, part.stop) % n_voters
            counts = _count(self.draw(model, voters, rng), self.weights[voters])
            first += counts.first
            wins += counts.wins
        return _Counts(first / copies, wins / copies)

    def refit(self, model: Any, drawn: Rankings, rng: np.random.Generator) -> Any:
        """A model with the same options, fitted to a simulated data set."""
        fresh = clone(model)
        options = model.get_params(deep=False)
        if "random_state" in options:
            fresh.set_params(random_state=int(rng.integers(2**31)))
        if options.get("n_components") == "auto":
            fresh.set_params(n_components=len(model.components_))
        names = tuple(model.item_names_) if model.item_names_.dtype == object else None
        args, features = self._features(np.arange(len(self.rows)))
        with warnings.catch_warnings():  # They would be about data that the user never sees.
            warnings.simplefilter("ignore")
            try:
                return fresh.fit(
                    *args, replace(drawn, names=names), sample_weight=self.weights, **features
                )
            except ValueError:  # This draw has no estimate. Keeping the model errs towards a fit.
                return model

    def _features(self, voters: Array) -> tuple[list[Any], dict[str, Any]]:
        """The arguments that give a regression these voters' features."""
        if self.X is None and self.item_features is None:
            return [], {}
        rows = self.rows[voters]
        X = self.X
        of_items = self.item_features
        if X is not None:
            X = X.iloc[rows] if hasattr(X, "iloc") else X[rows]
        of_items = take_item_features(of_items, rows)
        return [X], {} if of_items is None else {"item_features": of_items}


def _design_study(data: Observations, X: Any, item_features: Any) -> _Study:
    table = data.table
    weights = data.weights
    if X is not None and len(X := X if hasattr(X, "shape") else np.asarray(X)) != len(table):
        raise InputError(
            f"X has {len(X):,} rows for {len(table):,} rankings.", "Give one for each."
        )
    if data.weight_kind == "count":
        shape = int(weights.sum()), table.n_items
        check_array_size(shape, "A simulated data set", "Use a sample of the voters.", itemsize=40)
        rows = np.repeat(np.arange(len(table)), weights.astype(np.int64))
        return _Study(rows, np.ones(len(rows)), find_patterns(table), X, item_features)
    rows = np.flatnonzero(weights)
    return _Study(rows, weights[rows], find_patterns(table), X, item_features)


def _count(table: Rankings, weights: Array) -> _Counts:
    is_first = (table.levels == 1) & (table.n_levels > 1)[:, None]
    first = weights / np.maximum(is_first.sum(axis=1), 1) @ is_first
    return _Counts(first, pairwise_counts(table, weights))


def _freeman_tukey(observed: Array, expected: Array) -> Array:
    return 4 * (np.sqrt(observed) - np.sqrt(expected)) ** 2


def _discrepancy(observed: _Counts, expected: _Counts) -> float:
    met = observed.wins + observed.wins.T + expected.wins + expected.wins.T > 0
    first = _freeman_tukey(observed.first, expected.first)[met.any(axis=1)]
    return float(first.mean() + _freeman_tukey(observed.wins, expected.wins)[met].mean())


def _tabulate(
    observed: _Counts, expected: _Counts, items: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    sides = {"observed": observed, "expected": expected}
    first = {name: counts.first / counts.first.sum() for name, counts in sides.items()}
    misfit = _freeman_tukey(observed.wins, expected.wins)
    i, j = np.nonzero(np.triu(observed.wins + observed.wins.T))
    worst = np.argsort(-misfit[i, j] - misfit[j, i], kind="stable")
    i = i[worst]
    j = j[worst]
    pairs = pd.DataFrame({"item": items[i], "versus": items[j]})
    for name, (_, wins) in sides.items():
        pairs[name] = pd.Series(wins[i, j]) / (wins[i, j] + wins[j, i])
    pairs["comparisons"] = observed.wins[i, j] + observed.wins[j, i]
    return pd.DataFrame(first, items), pairs
