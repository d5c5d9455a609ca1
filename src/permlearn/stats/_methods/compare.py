"""Which methods do better than which, over the tasks of a benchmark?"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array, Seed, make_generator
from permlearn._runtime.limits import check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_number, listing, warn
from permlearn.exceptions import DataWarning
from permlearn.rankings import by_name
from permlearn.stats._methods.pairs import find_cliques, signed_rank_terms, step_down
from permlearn.stats._methods.ranks import (
    Contests,
    find_concordance,
    find_mean_ranks,
    friedman_test,
    hold_contests,
)
from permlearn.stats._methods.tasks import Tasks, gather_tasks

#: The work grows with the square of this.
MAX_METHODS = 500
# Tasks whose scores differ in size by more than this factor are taken to have different units.
_SAME_UNITS = 30
# So many tables of tasks by pairs are held at once.
_COPIES = 10


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison:
    """The answer of `compare_methods`.

    Attributes
    ----------
    table : DataFrame
        A row for each method, best first: its ``mean_rank`` with the ``lower`` and ``upper`` end of
        an interval, how many ``tasks`` it has, and how many methods it is clearly ``better_than``
        and ``worse_than``.
    mean_ranks : Series
        That table's ``mean_rank``, where 1 is best.
    pairs : DataFrame
        A row for each two methods, ``first`` and ``second``: the tasks that the first ``wins``,
        ``ties`` and loses (``losses``), and a ``pvalue`` that allows for all the pairs. Where the
        test separates the two, ``first`` is the better. Elsewhere it has the better mean rank.
    cliques : list of lists
        Sets of methods of which no two are separated. Any two that are not separated share a set.
    statistic : float
        Friedman's chi-squared, corrected for ties.
    pvalue : float
        Friedman's test of whether the methods differ at all.
    concordance : float
        Kendall's W, from 0 if the mean ranks are equal to 1 if all the tasks agree on one order.
    n_tasks : int
        How many tasks there are, once seeds have been averaged.
    confidence : float
        The level of each interval. A pair is separated if its p-value is at most 1 less this.
    differences : {"scores", "ranks"}
        What the tests of the pairs took differences of.
    """

    table: pd.DataFrame
    pairs: pd.DataFrame
    cliques: list[list[Hashable]]
    statistic: float
    pvalue: float
    concordance: float
    n_tasks: int
    confidence: float
    differences: str

    @property
    def mean_ranks(self) -> pd.Series:
        """Each method's mean rank, best first."""
        return self.table["mean_rank"]

    @property
    def separated(self) -> pd.DataFrame:
        """The rows of ``pairs`` in which the first method is clearly better."""
        return self.pairs[self.pairs["pvalue"] <= _level(self.confidence)]

    def __repr__(self) -> str:
        return (
            f"{self.table.round(2)}\n{self.n_tasks:,} tasks separate {len(self.separated):,} of "
            f"{len(self.pairs):,} pairs. Friedman's p = {self.pvalue:.2g}, and Kendall's W = "
            f"{self.concordance:.2f}."
        )


def compare_methods(
    scores: Any,
    higher_is_better: Any = None,
    *,
    margin: float = 0.0,
    groups: Any = None,
    unranked: str = "unknown",
    differences: str = "auto",
    confidence: float = 0.95,
    random_state: Seed = None,
) -> MethodComparison:
    """Rank methods over the tasks of a benchmark, and test every pair of them.

    Each pair gets Wilcoxon's signed-rank test [1]_, on the tasks that both methods have. The
    p-values allow for all the pairs by flipping the signs of whole tasks and stepping down on the
    largest statistic [2]_. That is exact for up to 15 tasks, and uses 16,384 random flips for more.
    It separates more pairs than Holm's correction, since it knows how the pairs are related.

    Where cells are missing, a mean rank adds up how often each rival is ahead on their common
    tasks. It thus stays on the scale of all the methods, and gains nothing from easy tasks or weak
    company. Friedman's test then takes Prentice's form [3]_.

    Parameters
    ----------
    scores : array or frame of shape (n_tasks, n_methods), or RankingData
        The results, with NaN where a method was not run. An infinitely bad score, or a word such as
        ``OOM``, is a failure, which is last on its task. A frame may also be long, with a line for
        each task, method and seed, as `permlearn.read_rankings` reads it with
        ``layout="benchmark"``. Rows that name the same task are seeds, and are averaged. If only
        some of a method's seeds fail, those take the worst score of the task.
    higher_is_better : bool, list of bool or dict, optional
        The direction of all the scores, of each row, or of each task by name. By default higher is
        better, unless the data say otherwise.
    margin : float, default=0
        Two scores that differ by less than this count as equal.
    groups : array of shape (n_rows,), str or False, optional
        A label that related rows share, such as several measures on one data set. They count as one
        task in the mean ranks and the tests. With False, every row is a task of its own.
    unranked : {"unknown", "last"}, default="unknown"
        Whether a missing cell says nothing, or is a failure.
    differences : {"auto", "scores", "ranks"}, default="auto"
        Whether the tests take differences of the scores, or of the ranks within each task.
        ``"auto"`` takes ranks where the tasks seem to have different units: their directions
        differ, or the size of their scores does by a factor of over 30.
    confidence : float, default=0.95
        The level of each interval, and the chance that no two equal methods are separated.
    random_state : int, generator or None
        Seeds the flips.

    Returns
    -------
    MethodComparison
        The mean ranks, Friedman's test, Kendall's W and the table of pairs.

    See Also
    --------
    permlearn.plot.critical_difference : Draws the ranks, and joins the methods that are alike.
    permlearn.plot.method_pairs : Draws the table of pairs.

    References
    ----------
    .. [1] J. Demšar, "Statistical comparisons of classifiers over multiple data sets", JMLR 7,
       2006.
    .. [2] P. H. Westfall and S. S. Young, "Resampling-based multiple testing", Wiley, 1993.
    .. [3] M. J. Prentice, "On the problem of m incomplete rankings", Biometrika 66(1), 1979.

    Examples
    --------
    >>> scores = pd.DataFrame({"new": [0.9, 0.8, 0.7, 0.8] * 2, "old": [0.7, 0.7, 0.6, 0.8] * 2})
    >>> result = compare_methods(scores)
    >>> result.mean_ranks.to_dict()
    {'new': 1.125, 'old': 1.875}
    >>> result.pairs
      first second  wins  ties  losses   pvalue
    0   new    old     6     2       0  0.03125
    """
    rng = make_generator(random_state)
    level = _level(check_number("confidence", confidence, 0, 1, strict=True))
    margin = check_number("margin", margin, 0)
    check_choice("differences", differences, ("auto", "scores", "ranks"))
    tasks = gather_tasks(scores, higher_is_better, groups, unranked)
    n_tasks, n_methods = tasks.scores.shape
    check_item_count(n_methods, MAX_METHODS, "compare_methods", "The methods go in the columns.")
    shape = n_tasks, n_methods * (n_methods - 1) // 2
    check_array_size(shape, "A table of tasks by pairs", "Compare fewer methods.", 8 * _COPIES)
    _warn_of_gaps(tasks)

    # The methods.
    contests = hold_contests(tasks.scores, margin)
    centred = contests.centred_ranks()
    mean_ranks, reach = find_mean_ranks(contests, tasks, level)
    names = by_name(tasks.methods.to_numpy())
    order = names[np.argsort(mean_ranks[names].round(10), kind="stable")]

    # The pairs.
    if differences == "auto":
        differences = "scores" if _have_one_unit(tasks) else "ranks"
    leads = contests.leads
    if differences == "ranks":
        leads = np.sign(leads) * np.abs(centred[:, contests.first] - centred[:, contests.second])
    terms = signed_rank_terms(leads, tasks)
    pvalues = step_down(terms, rng)
    is_separated = pvalues <= level
    place = np.argsort(order)
    is_ahead = place[contests.first] < place[contests.second]
    is_ahead = np.where(is_separated, terms.sum(axis=0) > 0, is_ahead)
    pairs = _tabulate_pairs(contests, is_ahead, pvalues, place)
    if 2.0 ** (1 - len(terms)) > level:
        warn(
            f"With only {len(terms)} independent task(s), no test can separate two methods.",
            DataWarning,
        )

    # From here on the methods are numbered by their place.
    beats = np.zeros((n_methods, n_methods), bool)
    beats[pairs["first"], pairs["second"]] = pairs["pvalue"] <= level
    methods = tasks.methods[order]
    columns = {
        "mean_rank": mean_ranks[order],
        "lower": (mean_ranks - reach).clip(1)[order],
        "upper": (mean_ranks + reach).clip(max=n_methods)[order],
        "tasks": np.count_nonzero(~np.isnan(tasks.scores), axis=0)[order],
        "better_than": beats.sum(axis=1),
        "worse_than": beats.sum(axis=0),
    }
    return MethodComparison(
        pd.DataFrame(columns, methods),
        pairs.assign(
            first=methods[pairs["first"]].tolist(), second=methods[pairs["second"]].tolist()
        ),
        [methods[members].tolist() for members in find_cliques(~(beats | beats.T))],
        *friedman_test(centred, tasks),
        find_concordance(mean_ranks, centred, tasks),
        n_tasks,
        confidence,
        differences,
    )


def _level(confidence: float) -> float:
    return round(1 - confidence, 12)


def _have_one_unit(tasks: Tasks) -> bool:
    sizes = np.max(np.abs(tasks.scores), axis=1, where=np.isfinite(tasks.scores), initial=0)
    are_alike = sizes.max() <= _SAME_UNITS * sizes.min(where=sizes > 0, initial=np.inf)
    return tasks.is_measured and tasks.has_one_direction and bool(are_alike)


def _tabulate_pairs(
    contests: Contests, is_ahead: Array, pvalues: Array, place: Array
) -> pd.DataFrame:
    """The pairs in order of rank, with each method given by its place."""
    leads = np.where(is_ahead, contests.leads, -contests.leads)
    columns = {
        "first": place[np.where(is_ahead, contests.first, contests.second)],
        "second": place[np.where(is_ahead, contests.second, contests.first)],
        "wins": np.count_nonzero(leads > 0, axis=0),
        "ties": np.count_nonzero(leads == 0, axis=0),
        "losses": np.count_nonzero(leads < 0, axis=0),
        "pvalue": pvalues,
    }
    return pd.DataFrame(columns).sort_values(["first", "second"], ignore_index=True)


def _warn_of_gaps(tasks: Tasks) -> None:
    gaps = np.isnan(tasks.scores)
    if gaps.any():
        warn(
            f"{gaps.sum():,} of the {gaps.size:,} results are missing, for "
            f"{listing(tasks.methods[gaps.any(axis=0)])}. Each pair of methods was compared on the "
            "tasks that both have.",
            DataWarning,
            "If a missing result is a failure, give " + option("unranked", "last") + ".",
        )
