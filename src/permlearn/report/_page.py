"""One self-contained HTML page about a set of rankings, for readers who are not specialists."""

import os
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from permlearn._runtime.arrays import Seed, Table
from permlearn._runtime.files import atomic_write
from permlearn._runtime.options import require_extra, warn
from permlearn.report import _findings, _labels, _sections
from permlearn.report._analyze import MOST_MODELLED, analyze
from permlearn.report._clusters import FEWEST_MEMBERS, MOST_CLUSTERS
from permlearn.report._parts import Schedule, taking_notes, without_options
from permlearn.report._profiles import count_rankings
from permlearn.report._result import Analysis


def write_report(
    ranks: Table,
    path: str | os.PathLike[str],
    *,
    X: Any = None,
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
    title: str = "Rankings",
    description: str = "",
    time_limit: float | None = 30,
    random_state: Seed = None,
) -> Analysis:
    """Write what `analyze` finds in a set of rankings as one HTML file. Needs the ``plot`` extra.

    The page opens with a summary and its bases, and ends with the methods and whatever the analysis
    warned of. It loads nothing from elsewhere, runs no script, and fits a phone and a printed page.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps. Matches get a leaderboard.
    path : str or path
        The file to write. An existing file is replaced only once the page is complete.
    X : array or frame of shape (n_rows, n_features), optional
        Numbers and categories that describe each row. The page shows those that the rankings
        differ by, after a correction for how many were tried.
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
        A label for each row. The page then says whether these groups, of which there may be two
        to ten, rank differently.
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
    title : str, default="Rankings"
        The heading of the page, as plain text.
    description : str, optional
        Plain text for the methods at the foot of the page, such as the source of the data.
    time_limit : float or None, default=30
        Seconds for the analysis and the figures. Parts that do not finish in time are left out,
        and the page names them.
    random_state : int, generator or None
        Seeds the resampling, the clusters and the tests.

    Returns
    -------
    Analysis
        The tables behind the page, and each row's cluster.

    See Also
    --------
    permlearn.plot : The page's figures, one at a time.
    """
    require_page()
    analysis = analyze(
        ranks,
        X,
        sample_weight=sample_weight,
        weight_kind=weight_kind,
        groups=groups,
        time=time,
        by=by,
        columns=columns,
        items=items,
        drop=drop,
        labels=labels,
        where=where,
        question=question,
        time_limit=time_limit,
        random_state=random_state,
    )
    write_page(analysis, path, title, description)
    return analysis


def require_page() -> None:
    """Before the analysis, not after it."""
    require_extra("A report", "plot", "matplotlib", "jinja2")


def write_page(
    analysis: Analysis, path: str | os.PathLike[str], title: str, description: str
) -> None:
    """Draw the figures, and fill in ``report.html``."""
    import jinja2

    from permlearn.report._figures import MOST_DRAWN, draw_figures

    source = analysis._source
    labels = source.labels
    schedule = Schedule(source.deadline)
    with taking_notes() as notes:
        grids = schedule.in_time("the positions and the pairs", _sections.make_grids, analysis)
        figures = draw_figures(analysis, schedule)
        schedule.warn_of_left_out()
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "chance": _findings.pvalue_in_words,
        "column": labels.column,
        "decimal": _labels.decimal,
        "item": labels.item,
        "listed": _labels.in_a_list,
        "named": labels.named,
        "percent": _labels.percent,
        "plus_minus": _labels.plus_minus,
        "quoted": labels.quoted,
    }
    table = source.observed.table
    caveats = dict.fromkeys(map(without_options, [*analysis._caveats, *notes]))
    template = files("permlearn.report").joinpath("report.html").read_text(encoding="utf-8")
    html = environment.from_string(template).render(
        analysis=analysis,
        title=title,
        description=description,
        wording=labels.wording,
        figures=figures,
        grids=grids,
        unranked_margins=_sections.find_unranked_margins(analysis),
        subgroup_positions=_sections.compare_subgroups(analysis),
        movers=_sections.list_movers(analysis),
        item_effects=_sections.list_item_effects(analysis),
        tests=_sections.list_tests(analysis),
        swaps=_sections.describe_swaps(analysis),
        fit=analysis.fit and _findings.describe_fit(analysis.fit, labels.named),
        describe_untested=_findings.describe_untested,
        n_rankings=count_rankings(source.observed),
        is_plain=source.observed.counts_voters,
        has_ties=table.tied.any(),
        has_gaps=table.gapped.any(),
        has_last=_sections.has_top_lists(table),
        most_drawn=MOST_DRAWN,
        most_clusters=MOST_CLUSTERS,
        fewest_members=FEWEST_MEMBERS,
        most_modelled=MOST_MODELLED,
        notes=list(filter(None, caveats)),
    )
    with atomic_write(path) as stream:
        stream.write(html.encode())
    for note in notes.items():
        warn(*note)
