"""The analysis behind a report."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from permlearn._choice import errors_within
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.clock import now
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning
from permlearn.models import Ratings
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
    is_sparse,
    labels_are_groups,
    observe,
)
from permlearn.report import _clusters, _effects, _findings, _overall, _subgroups
from permlearn.report._bases import describe_bases
from permlearn.report._columns import (
    MOST_COMPARED_CELLS,
    Source,
    as_column,
    as_frame,
    check_by,
    check_columns,
    compare_columns,
)
from permlearn.report._groups import break_down
from permlearn.report._item_effects import check_item_features, estimate_item_effects
from permlearn.report._parts import Schedule, taking_notes
from permlearn.report._profiles import Profile, make_profile
from permlearn.report._result import Analysis
from permlearn.report._selection import Selection
from permlearn.report._subsets import LEVEL, leading_items

#: Groups are compared on so many of the leading items, and models are fitted to so many.
MOST_COMPARED = 300
MOST_MODELLED = 30
# A shorter limit counts as this, which is all that a small file needs.
_LEAST_SECONDS = 1.0
_MOST_PATHS = 5


def analyze(
    ranks: Table,
    X: Any = None,
    *,
    sample_weight: Any = None,
    weight_kind: str | None = None,
    groups: Any = None,
    time: Any = None,
    by: Any = None,
    columns: Any = None,
    items: Any = None,
    drop: Any = None,
    labels: Mapping[Any, str] | None = None,
    where: Any = None,
    question: str | None = None,
    time_limit: float | None = 30,
    random_state: Seed = None,
) -> Analysis:
    """Find the overall ranking, who ranks differently and by how much, and any clusters.

    The groups of each column of ``X`` are compared, with Bonferroni's correction for the number of
    columns, so that unrelated columns yield a finding at most one time in twenty. Only columns that
    pass are given effects and subgroups. If no row ranks more than two of the items, the rows are
    matches: they get a leaderboard, and only ``by`` is tried. The ``entry_features`` of a long
    file get effects too.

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
    columns, items : name or list of names, optional
        The only columns to try, and the only items to keep. Here and below, a name may also be a
        survey's wording or its short label, or a pattern such as ``"Q5_*"``.
    drop : name or list of names, optional
        Columns and items to leave out.
    labels : dict, optional
        New names for columns and items, and for a column's values, as in
        ``{"Q2": "Age", "Q3=1": "Women"}``.
    where : str, list of str, dict or array of bool, optional
        The rows to keep, as in ``["region=north", "age>=30"]`` or ``{"region": ["east", "west"]}``.
        Every condition must hold, but several ``=`` on one column are alternatives.
    question : str, optional
        The wording of the question that the rankings answer; by default that in a survey's export.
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
    seconds = max(check_time_limit(time_limit), _LEAST_SECONDS)
    rng = make_generator(random_state)
    schedule = Schedule(start + 1.2 * seconds)
    data = ranks if isinstance(ranks, RankingData) else None
    with taking_notes() as notes:
        # Settle what the rankings mean, and keep what was chosen.
        check = partial(_check_as_given, is_top_k=data is not None and data.unranked == "last")
        given = observe(
            ranks, sample_weight, weight_kind=weight_kind, groups=groups, time=time, check=check
        )
        given.require_whole_counts()
        if data is None and (n_empty := np.count_nonzero(given.table.n_ranked == 0)):
            warn(f"{n_empty:,} row(s) rank nothing, and were left out.", DataWarning)
        known, features = _gather_columns(X, data, len(given))
        by = by if by is None or isinstance(by, str) else as_column(by, len(given))
        selection = Selection(columns, items, drop, labels, where)
        wording, described = (data.wording, data.entry_features) if data else ({}, None)
        selected = selection.apply(given, known, features, by, wording, described)

        # Make groups of the columns.
        observed = replace(selected.observed, table=check_compact(selected.observed.table))
        is_league = _overall.are_matches(observed.table)
        asked = check_by(selected.by, observed.weights)
        source = Source(
            selected.observed,
            check_columns(None if is_league else selected.X, asked, observed.weights),
            asked=next(iter(asked), None),
            is_about_groups=labels_are_groups(selected.whole_by, ranks, groups),
            unranked="unknown" if data is not None and data.unranked else "auto",
            deadline=start + 1.6 * seconds,
            labels=selected.labels,
            described=check_item_features(selected.described),
        )

        whole = make_profile(source.observed)
        if is_league:
            _warn_of_untried(selected.X, source.asked)
            analysis = _rate_matches(source, observed, seconds, schedule, rng)
        else:
            analysis = _study_rankings(source, observed, whole, seconds, schedule, rng)
        schedule.warn_of_left_out()
    if analysis.membership is not None and len(selected.rows) < len(given):
        membership = analysis.membership.astype({"cluster": "Int64"}).set_axis(selected.rows)
        analysis.membership = membership.reindex(range(len(given)))
    if question is None:
        question = data.question if data else ""
    relations = data._group_names if data and groups is None else []
    analysis.bases = describe_bases(given, selected, whole, question, relations)
    analysis.findings += _findings.describe(analysis)
    analysis.notes += [*(data.notes if data else ()), *notes]
    analysis._caveats += notes
    for note in notes.items():
        warn(*note)
    return analysis


def _gather_columns(
    X: Any, data: RankingData | None, n_rows: int
) -> tuple[pd.DataFrame, list[str]]:
    """Every column that an argument may name, and the names of those to try by default."""
    own = as_frame(X, n_rows)
    if data is None:
        return own, list(own)
    features = as_frame(data.features, n_rows)
    known = pd.concat([own, features, as_frame(data.ids, n_rows)], axis=1)
    tried = [name for name in features if name not in data._group_names] if X is None else list(own)
    return known.loc[:, ~known.columns.duplicated()], tried


def _check_as_given(ranks: Table, is_top_k: bool) -> Rankings | SparseTable:
    """Only entries have sides, and remember what a list left out once that counts as last."""
    return check_positions(ranks, check_sparse if is_top_k or is_sparse(ranks) else check_rankings)


def _rate_matches(
    source: Source,
    observed: Observations,
    seconds: float,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Analysis:
    with errors_within(seconds):
        model = Ratings().fit(source.observed)
    board = model.summary()
    shown = board.loc[:, :"comparisons"]
    if "active" in board and board["active"].sum() > 2:
        shown = shown[board["active"]]
    leader = shown.index[0] if shown["worst"].iloc[0] == 1 else None
    findings = _findings.describe_board(shown, leader, source.labels)
    findings += _findings.describe_time(board, len(shown), model.drifts_)
    analysis = Analysis(source, shown, findings, leader)
    if model.drifts_:
        analysis.history = model.history(shown.index[:_MOST_PATHS])
    if source.columns:
        ranks = board.index.get_indexer(observed.table.item_names) + 1
        _compare(analysis, _compared_items(observed.allow_for_drift(), ranks), schedule, rng)
    _weigh_item_features(analysis, observed, schedule, rng)
    return analysis


def _study_rankings(
    source: Source,
    observed: Observations,
    whole: Profile,
    seconds: float,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Analysis:
    columns = source.columns
    labels = source.labels
    in_time = schedule.in_time

    # The overall ranking.
    method, result, intervals = _overall.rank_items(observed, seconds, rng)
    items = _overall.tabulate_items(result, intervals, source.observed, whole)
    compared = _compared_items(observed, result.ranks)
    lead = _overall.check_lead(compared, items.index)
    leader = items.index[0] if lead.pvalue <= LEVEL else None
    findings = [_findings.describe_lead(items, lead, labels)]
    analysis = Analysis(source, items, findings, leader, result)
    analysis._intervals = intervals
    analysis._method = method

    # The groups. A column that drifts would seem to explain rankings that drift.
    if columns:
        compared = compared.allow_for_drift()
        _compare(analysis, compared, schedule, rng)
    differing = {name: columns[name] for name in analysis.differing}

    # The models.
    modelled = leading_items(observed, result.ranks, MOST_MODELLED)
    modelled = replace(modelled, groups=compared.groups, time=None)
    arguments = modelled, source.observed, differing, labels, rng
    if columns:
        analysis.effects = in_time(
            "the effects", _effects.estimate_effects, modelled, columns, list(differing), rng
        )
    _weigh_item_features(analysis, replace(observed, groups=compared.groups), schedule, rng)
    if differing and (grown := in_time("the subgroups", _subgroups.grow_tree, *arguments)):
        analysis.tree, analysis._subgroups = grown
        analysis.subgroups = _subgroups.tabulate_subgroups(analysis._subgroups)
    if _clusters.can_show_clusters(modelled) and (
        clusters := in_time("the clusters", _clusters.find_clusters, *arguments)
    ):
        analysis.clusters, analysis.membership, analysis._cluster_profiles = clusters
    analysis.fit = in_time(
        "the check of the model", _effects.check_fit, modelled, schedule.deadline, rng
    )
    return analysis


def _compare(
    analysis: Analysis, compared: Observations, schedule: Schedule, rng: np.random.Generator
) -> None:
    source = analysis._source
    analysis.comparisons = compare_columns(compared, source, schedule, rng)
    for name in analysis._featured:
        column = source.columns[name]
        observed = source.observed
        if name == source.asked and source.is_about_groups:
            observed = observed.apart_from(column.groups.cat.codes.to_numpy(np.int64))
        analysis._breakdowns[name] = break_down(observed, column, analysis.comparisons[name])


def _weigh_item_features(
    analysis: Analysis, observed: Observations, schedule: Schedule, rng: np.random.Generator
) -> None:
    source = analysis._source
    if source.described is None:
        return
    controls = None
    if observed.table.n_items <= MOST_MODELLED:
        fitted = () if analysis.effects is None else set(analysis.effects["feature"])
        controls = {name: source.columns[name] for name in analysis.differing if name in fitted}
    observed = replace(observed, rows=np.arange(len(observed)))
    analysis.item_effects = schedule.in_time(
        "the effects of the items' features",
        estimate_item_effects,
        observed,
        source.described,
        controls,
        rng,
    )


def _compared_items(observed: Observations, ranks: Array) -> Observations:
    most = np.clip(MOST_COMPARED_CELLS // len(observed), MOST_MODELLED, MOST_COMPARED)
    return leading_items(observed, ranks, int(most))


def _warn_of_untried(X: pd.DataFrame, asked: str | None) -> None:
    if names := [name for name in X if name != asked]:
        warn(
            f"A leaderboard does not use {listing(names)}.",
            DataWarning,
            "To compare the groups of one column, give it as " + option("by") + ".",
        )
