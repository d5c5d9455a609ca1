"""The analysis behind a report."""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.clock import now
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing, warn
from permlearn.aggregation import consensus
from permlearn.exceptions import DataWarning
from permlearn.ordering import check_time_limit
from permlearn.rankings import (
    Rankings,
    SparseTable,
    check_compact,
    check_rankings,
    check_sparse,
    check_voters,
    check_weights,
    is_sparse,
)
from permlearn.report import _clusters, _effects, _findings, _overall
from permlearn.report._columns import MOST_COMPARED_CELLS, check_by, check_columns, compare_columns
from permlearn.report._parts import Schedule, taking_notes
from permlearn.report._result import Analysis, Source
from permlearn.report._votes import LEVEL, Votes, leading_items
from permlearn.stats import leaderboard, position_intervals

#: Groups are compared on so many of the leading items, and models are fitted to so many.
MOST_COMPARED = 300
MOST_MODELLED = 30
# However short the limit, the later parts get this long, which is all that a small file needs.
_LEAST_SECONDS = 2.0


def analyze(
    ranks: Table,
    X: Any = None,
    *,
    sample_weight: Any = None,
    weight_kind: str = "count",
    by: Any = None,
    time_limit: float | None = 30,
    random_state: Seed = 0,
) -> Analysis:
    """Find the overall ranking, who ranks differently and by how much, and any clusters.

    The groups of each column of ``X`` are compared, with Bonferroni's correction for the number of
    columns, so that unrelated columns yield a finding at most one time in twenty. Only columns that
    pass are given effects and subgroups. Rows are taken to be independent. If no row ranks more
    than two of the items, the rows are matches: they get a leaderboard, and only ``by`` is tried.

    Parameters
    ----------
    ranks : array, frame or SparseRankings of shape (n_rows, n_items)
        The rankings, which may have ties and gaps.
    X : array or frame of shape (n_rows, n_features), optional
        Numbers and categories that describe each row. To make groups, a number with more than ten
        values is cut into quarters, and rare categories are merged.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    weight_kind : {"count", "survey"}, default="count"
        Whether the weights count voters, or are sampling weights of one respondent each.
    by : array of shape (n_rows,), optional
        A label for each row, which makes two to ten groups of special interest. They are reported
        whether or not they differ, and get half of the level of the tests to themselves.
    time_limit : float or None, default=30
        Seconds for the whole analysis. The consensus and its intervals get up to a quarter each.
        Later parts that do not finish in time are left out, and a warning names them.
    random_state : int, generator or None, default=0
        Seeds the resampling, the clusters and the tests.

    Returns
    -------
    Analysis
        The findings in words, and the tables and models behind them.

    See Also
    --------
    write_report : The same analysis as an HTML page.

    Examples
    --------
    >>> import pandas as pd
    >>> ranks = pd.DataFrame([[1, 2], [2, 1]] * 2, columns=["tea", "cola"])
    >>> X = pd.DataFrame({"age": ["old", "old", "young", "young"]})
    >>> analysis = analyze(ranks, X, sample_weight=[80, 20, 30, 70])
    >>> analysis.differing
    ['age']
    >>> analysis.comparisons["age"].positions.loc["tea"].tolist()
    [1.2, 1.7]
    """
    start, seconds, rng = now(), check_time_limit(time_limit), make_generator(random_state)
    schedule = Schedule(start + max(1.2 * seconds, _LEAST_SECONDS))
    with taking_notes() as notes:
        given = (check_sparse if is_sparse(ranks) else check_rankings)(ranks, directed=True)
        table, weights = check_compact(given), check_weights(sample_weight, len(given))
        check_voters(weights, weight_kind)
        if weight_kind == "survey":
            weights /= weights[weights > 0].mean()
        asked, is_league = check_by(by, weights), _overall.are_matches(table)
        columns = check_columns(None if is_league else X, asked, weights)
        deadline = start + max(1.6 * seconds, 2 * _LEAST_SECONDS)
        source = Source(given, weights, columns, next(iter(asked), None), deadline)
        if is_league:
            _warn_of_untried(X, source.asked)
            analysis = _rate_matches(source, table, weight_kind, schedule, rng)
        else:
            analysis = _study_rankings(source, table, weight_kind, seconds, schedule, rng)
        schedule.warn_of_left_out()
    analysis.findings += _findings.describe(analysis)
    analysis.notes += notes
    for note in notes.items():
        warn(*note)
    return analysis


def _rate_matches(
    source: Source,
    table: Rankings | SparseTable,
    weight_kind: str,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Analysis:
    respondents = np.arange(len(table)) if weight_kind == "survey" else None
    board = leaderboard(table, source.weights, groups=respondents)
    leader = board.index[0] if board["worst"].iloc[0] == 1 else None
    analysis = Analysis(source, board, _findings.describe_board(board, leader), leader)
    if source.columns:
        ranks = board.index.get_indexer(table.item_names) + 1
        votes = Votes(_compared_items(table, ranks), source.weights, weight_kind)
        analysis.comparisons = compare_columns(votes, source.columns, source.asked, schedule, rng)
    return analysis


def _study_rankings(
    source: Source,
    table: Rankings | SparseTable,
    weight_kind: str,
    seconds: float,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Analysis:
    weights, columns, in_time = source.weights, source.columns, schedule.in_time
    result = consensus(table, "kemeny", weights, seconds / 4)
    intervals = position_intervals(
        table, "kemeny", weights, weight_kind=weight_kind, time_limit=seconds / 4, random_state=rng
    )
    not_ranked = _overall.share_not_ranked(source.ranks, weights)
    items = _overall.tabulate_items(result, intervals, not_ranked)
    votes = Votes(_compared_items(table, result.ranks), weights, weight_kind)
    lead = _overall.check_lead(votes, items.index)
    leader = items.index[0] if lead.pvalue <= LEVEL else None
    analysis = Analysis(source, items, [_findings.describe_lead(items, lead)], leader, result)
    analysis.comparisons = compare_columns(votes, columns, source.asked, schedule, rng)
    differing = {name: columns[name] for name in analysis.differing}

    votes = Votes(leading_items(table, result.ranks, MOST_MODELLED), weights, weight_kind)
    if columns:
        analysis.effects = in_time(
            "the effects", _effects.estimate_effects, votes, columns, list(differing), rng
        )
    if differing:
        analysis.tree = in_time("the subgroups", _effects.grow_tree, votes, differing, rng)
    if found := in_time("the clusters", _clusters.find_clusters, votes, differing, rng):
        analysis.clusters, analysis.membership = found
    analysis.fit = in_time(
        "the check of the model", _effects.check_fit, votes, schedule.deadline, rng
    )
    return analysis


def _compared_items(table: Rankings | SparseTable, ranks: Array) -> Rankings:
    most = np.clip(MOST_COMPARED_CELLS // len(table), MOST_MODELLED, MOST_COMPARED)
    return leading_items(table, ranks, int(most))


def _warn_of_untried(X: Any, asked: str | None) -> None:
    if X is not None and (names := [n for n in getattr(X, "columns", ["X"]) if n != asked]):
        warn(
            f"A leaderboard does not use {listing(names)}. To compare the groups of one column, "
            "give it as " + option("by") + ".",
            DataWarning,
        )
