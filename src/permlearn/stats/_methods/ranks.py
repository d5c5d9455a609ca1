"""Mean ranks with their intervals, Friedman's test and Kendall's W.

A method's rank on a task is 1, plus the rivals that beat it, plus half of those that tie with it.
So its mean rank is 1 plus the sum of each rival's share of wins against it. Each share is taken
over the tasks that the two have in common, which makes the sum fair where cells are missing.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing, warn
from permlearn.aggregation import label_components
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.rankings import group_sums, t_quantile
from permlearn.stats._methods.tasks import Tasks

# Scores that agree to so many digits are equal, as 0.1 + 0.2 is to 0.3.
DIGITS = 12


class Contests(NamedTuple):
    """A column for each pair of methods, and a row for each task."""

    first: Array
    second: Array
    leads: Array  #: the first's score less the second's; 0 for a tie, and NaN if either has none

    def net(self, values: Array) -> Array:
        """Add each pair's values to its first method, and take them off its second."""
        n_pairs = len(self.first)
        cells = np.tile(np.arange(n_pairs), 2), np.append(self.first, self.second)
        return values @ sparse.csr_array((np.repeat([1.0, -1.0], n_pairs), cells))

    def centred_ranks(self) -> Array:
        """On each task, how many places each method is above the middle; 0 if it has no result."""
        return self.net(np.nan_to_num(np.sign(self.leads))) / 2


def hold_contests(scores: Array, margin: float) -> Contests:
    first, second = np.triu_indices(scores.shape[1], 1)
    a = scores[:, first]
    b = scores[:, second]
    with np.errstate(invalid="ignore"):
        leads = np.where(a == b, 0, a - b)  # Two failures tie.
    noise = 10.0**-DIGITS * np.minimum(np.abs(a), np.abs(b))
    is_tie = np.isfinite(leads) & ((np.abs(leads) <= noise) | (np.abs(leads) < margin - noise))
    leads[is_tie] = 0
    return Contests(first, second, leads)


def find_mean_ranks(contests: Contests, tasks: Tasks, level: float) -> tuple[Array, Array]:
    """Each method's mean rank, and the half-width of its interval."""
    n_methods = len(tasks.methods)
    is_held = ~np.isnan(contests.leads)
    signs = np.nan_to_num(np.sign(contests.leads))
    weights = tasks.weights[:, None] * is_held
    totals = weights.sum(axis=0)
    weights /= totals.clip(1e-300)
    margins = (weights * signs).sum(axis=0)
    if not totals.all():
        margins = _fill_unmet(contests, margins, totals, tasks)
    mean_ranks = (n_methods + 1 - contests.net(margins)) / 2

    # Each independent task's part in the error of a mean rank.
    by_group = group_sums(tasks.groups)
    n_common = np.count_nonzero(by_group @ is_held, axis=0)
    residuals = by_group @ (weights * (signs - margins))
    residuals *= np.sqrt(n_common / (n_common - 1).clip(1))
    variances = (contests.net(residuals / 2) ** 2).sum(axis=0)
    # A pair that met once or never has no residual, and its share could be anything.
    is_blind = n_common < 2
    blind = np.append(contests.first[is_blind], contests.second[is_blind])
    variances += np.bincount(blind, minlength=n_methods) / 4
    n_tasks = np.count_nonzero(by_group @ ~np.isnan(tasks.scores), axis=0)
    reach = np.sqrt(variances) * [t_quantile(max(n - 1, 1), level / 2) for n in n_tasks]
    # A rank that never varied could still be one place off on this share of all such tasks.
    reach = np.maximum(reach, 1 - (level / 2) ** (1 / n_tasks))
    return mean_ranks, np.where(n_tasks > 1, reach, n_methods)


def _fill_unmet(contests: Contests, margins: Array, totals: Array, tasks: Tasks) -> Array:
    """A pair that never met gets the margin that least squares expects from the other pairs."""
    methods = tasks.methods
    met = np.zeros((len(methods), len(methods)))
    met[contests.first, contests.second] = totals
    met += met.T
    if (parts := label_components(sparse.csr_array(met), "weak")).any():
        raise InputError(
            f"No task links {listing(methods[parts != parts[0]])} with "
            f"{listing(methods[parts == parts[0]])}.",
            "Compare the two sets of methods separately.",
        )
    warn(
        f"{np.count_nonzero(totals == 0):,} pair(s) of methods have no task in common. Their part "
        "in the mean ranks was estimated from the other pairs.",
        ApproximationWarning,
    )
    laplacian = np.diag(met.sum(axis=1)) - met
    strengths = np.linalg.solve(laplacian + 1, contests.net(totals * margins))
    expected = (strengths[contests.first] - strengths[contests.second]).clip(-1, 1)
    return np.where(totals > 0, margins, expected)


def friedman_test(centred: Array, tasks: Tasks) -> tuple[float, float]:
    """The statistic and its p-value, in Prentice's form for tasks that lack some methods.

    The variance is that of shuffling each task's ranks, so it allows for ties. Related tasks are
    taken to agree fully, which errs on the safe side.
    """
    is_run = ~np.isnan(tasks.scores)
    sizes = is_run.sum(axis=1)
    scores = centred / (sizes[:, None] + 1)
    sums = tasks.weights @ scores
    spreads = tasks.weights * (scores**2).sum(axis=1) / (sizes - 1)
    covariance = np.diag(spreads @ is_run) - (is_run.T * (spreads / sizes)) @ is_run
    solution, _, freedom, _ = np.linalg.lstsq(covariance, sums, rcond=1e-10)
    statistic = float(sums @ solution)
    return statistic, float(chdtrc(freedom, statistic)) if freedom else 1.0


def find_concordance(mean_ranks: Array, centred: Array, tasks: Tasks) -> float:
    """Kendall's W: the spread of the mean ranks, as a share of that within the tasks."""
    n_methods = len(mean_ranks)
    sizes = np.count_nonzero(~np.isnan(tasks.scores), axis=1)
    # Ties leave this share of the spread that the ranks of the tasks would have.
    untied = tasks.weights @ (centred**2).sum(axis=1) / (tasks.weights @ ((sizes**3 - sizes) / 12))
    between = ((mean_ranks - (n_methods + 1) / 2) ** 2).sum()
    most = untied * (n_methods**3 - n_methods) / 12
    return float(min(between / most, 1)) if most else 0.0
