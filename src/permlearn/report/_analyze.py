"""The analysis behind a report."""

from dataclasses import replace
from functools import partial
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
    Observations,
    RankingData,
    Rankings,
    SparseTable,
    check_compact,
    check_positions,
    check_rankings,
    check_sparse,
    choose_column,
    is_sparse,
    labels_are_groups,
    observe,
)
from permlearn.report import _clusters, _effects, _findings, _overall
from permlearn.report._columns import (
    MOST_COMPARED_CELLS,
    Source,
    check_by,
    check_columns,
    compare_columns,
)
from permlearn.report._parts import Schedule, taking_notes
from permlearn.report._result import Analysis
from permlearn.report._subsets import LEVEL, leading_items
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
    weight_kind: str | None = None,
    groups: Any = None,
    time: Any = None,
    by: Any = None,
    time_limit: float | None = 30,
    random_state: Seed = None,
) -> Analysis:
    """Find the overall ranking, who ranks differently and by how much, and any clusters.

    The groups of each column of ``X`` are compared, with Bonferroni's correction for the number of
    columns, so that unrelated columns yield a finding at most one time in twenty. Only columns that
    pass are given effects and subgroups. If no row ranks more than two of the items, the rows are
    matches: they get a leaderboard, and only ``by`` is tried.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps. What `permlearn.read_rankings` returns brings
        its features, weights, groups and time, and ``by`` may name one of its columns.
    X : array or frame of shape (n_rows, n_features), optional
        Numbers and categories that describe each row. To make groups, a number with more than ten
        values is cut into quarters, and rare categories are merged.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    groups : array of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as one person's, or a column for each such relation.
    time : array of shape (n_rows,), optional
        When each row happened. If the rankings drift, the rows of one period count as related.
    by : array of shape (n_rows,), or str, optional
        A label for each row, which makes two to ten groups of special interest. They are reported
        whether or not they differ, and get half of the level of the tests to themselves.
    time_limit : float or None, default=30
        Seconds for the whole analysis. The consensus and its intervals get up to a quarter each.
        Later parts that do not finish in time are left out, and a warning names them.
    random_state : int, generator or None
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
    start = now()
    seconds = check_time_limit(time_limit)
    rng = make_generator(random_state)
    schedule = Schedule(start + max(1.2 * seconds, _LEAST_SECONDS))
    data = ranks if isinstance(ranks, RankingData) else None
    if data is not None:
        by = choose_column(data, by, None)
        features = data.features.drop(columns=data._group_names, errors="ignore")
        X = features if X is None and features.shape[1] else X
    with taking_notes() as notes:
        check = partial(_check_as_given, is_top_k=data is not None and data.unranked == "last")
        given = observe(
            ranks, sample_weight, weight_kind=weight_kind, groups=groups, time=time, check=check
        )
        given.require_whole_counts()
        if data is None and (n_empty := np.count_nonzero(given.table.n_ranked == 0)):
            warn(f"{n_empty:,} row(s) rank nothing, and were left out.", DataWarning)
        observed = replace(given, table=check_compact(given.table))
        asked = check_by(by, given.weights)
        is_league = _overall.are_matches(observed.table)
        columns = check_columns(None if is_league else X, asked, given.weights)
        source = Source(
            given,
            columns,
            asked=next(iter(asked), None),
            is_about_groups=labels_are_groups(by, ranks, groups),
            unranked="unknown" if data is not None and data.unranked else "auto",
            deadline=start + max(1.6 * seconds, 2 * _LEAST_SECONDS),
        )
        if is_league:
            _warn_of_untried(X, source.asked)
            analysis = _rate_matches(source, observed, schedule, rng)
        else:
            analysis = _study_rankings(source, observed, seconds, schedule, rng)
        schedule.warn_of_left_out()
    analysis.findings += _findings.describe(analysis)
    analysis.notes += [*(data.notes if data else ()), *notes]
    for note in notes.items():
        warn(*note)
    return analysis


def _check_as_given(ranks: Table, is_top_k: bool) -> Rankings | SparseTable:
    """Only entries have sides, and remember what a list left out once that counts as last."""
    return check_positions(ranks, check_sparse if is_top_k or is_sparse(ranks) else check_rankings)


def _rate_matches(
    source: Source, observed: Observations, schedule: Schedule, rng: np.random.Generator
) -> Analysis:
    board = leaderboard(source.observed)
    leader = board.index[0] if board["worst"].iloc[0] == 1 else None
    analysis = Analysis(source, board, _findings.describe_board(board, leader), leader)
    if source.columns:
        ranks = board.index.get_indexer(observed.table.item_names) + 1
        compared = _compared_items(observed.allow_for_drift(), ranks)
        analysis.comparisons = compare_columns(compared, source, schedule, rng)
    return analysis


def _study_rankings(
    source: Source,
    observed: Observations,
    seconds: float,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Analysis:
    columns = source.columns
    in_time = schedule.in_time
    result = consensus(observed, time_limit=seconds / 4)
    intervals = position_intervals(observed, time_limit=seconds / 4, random_state=rng)
    items = _overall.tabulate_items(result, intervals, _overall.share_not_ranked(source.observed))
    compared = _compared_items(observed, result.ranks)
    lead = _overall.check_lead(compared, items.index)
    leader = items.index[0] if lead.pvalue <= LEVEL else None
    analysis = Analysis(source, items, [_findings.describe_lead(items, lead)], leader, result)
    analysis._intervals = intervals

    if columns:  # A column that drifts would seem to explain rankings that drift.
        compared = compared.allow_for_drift()
        analysis.comparisons = compare_columns(compared, source, schedule, rng)
    differing = {name: columns[name] for name in analysis.differing}
    modelled = leading_items(observed, result.ranks, MOST_MODELLED)
    modelled = replace(modelled, groups=compared.groups, time=None)
    if columns:
        analysis.effects = in_time(
            "the effects", _effects.estimate_effects, modelled, columns, list(differing), rng
        )
    if differing and (
        found := in_time("the subgroups", _effects.grow_tree, modelled, observed, differing, rng)
    ):
        analysis.tree, analysis.subgroups = found
    if clusters := in_time("the clusters", _clusters.find_clusters, modelled, differing, rng):
        analysis.clusters, analysis.membership = clusters
    analysis.fit = in_time(
        "the check of the model", _effects.check_fit, modelled, schedule.deadline, rng
    )
    return analysis


def _compared_items(observed: Observations, ranks: Array) -> Observations:
    most = np.clip(MOST_COMPARED_CELLS // len(observed), MOST_MODELLED, MOST_COMPARED)
    return leading_items(observed, ranks, int(most))


def _warn_of_untried(X: Any, asked: str | None) -> None:
    if X is not None and (names := [n for n in getattr(X, "columns", ["X"]) if n != asked]):
        warn(
            f"A leaderboard does not use {listing(names)}.",
            DataWarning,
            "To compare the groups of one column, give it as " + option("by") + ".",
        )
