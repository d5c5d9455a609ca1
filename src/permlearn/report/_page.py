"""One self-contained HTML page about a set of rankings, for readers who are not specialists."""

import os
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Seed, Table
from permlearn._runtime.files import atomic_write
from permlearn._runtime.messages import option
from permlearn._runtime.options import require_extra, warn
from permlearn.aggregation import swaps_in_words
from permlearn.report import _findings
from permlearn.report._analyze import MOST_MODELLED, analyze
from permlearn.report._clusters import MOST_CLUSTERS
from permlearn.report._columns import Column
from permlearn.report._parts import Schedule, taking_notes
from permlearn.report._result import Analysis, list_differences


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
    title: str = "Rankings",
    description: str = "",
    time_limit: float | None = 30,
    random_state: Seed = None,
) -> Analysis:
    """Write what `analyze` finds in a set of rankings as one HTML file. Needs the ``plot`` extra.

    The page loads nothing from elsewhere and runs no script. Any warning that the analysis gives is
    printed on it too.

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
    title : str, default="Rankings"
        The heading of the page, as plain text.
    description : str, optional
        Plain text for the notes at the foot of the page.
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
        time_limit=time_limit,
        random_state=random_state,
    )
    write_page(analysis, path, title, description)
    return analysis


def require_page() -> None:
    """Before the analysis, not after it."""
    require_extra("A report", "plot", "matplotlib", "jinja2")


def write_page(
    analysis: Analysis,
    path: str | os.PathLike[str],
    title: str,
    description: str,
    spell: Callable[[str], str] = str,
) -> None:
    """``spell`` words the options that a note names, in the way of the reader's interface."""
    import jinja2

    from permlearn.report._figures import MOST_DRAWN, draw_figures

    source = analysis._source
    schedule = Schedule(analysis._source.deadline)
    with taking_notes() as notes:
        figures = draw_figures(analysis, schedule)
        schedule.warn_of_left_out()
    observed = source.observed.used()
    result = analysis.consensus
    table = observed.table
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"listed": _findings.in_a_list, "chance": _findings.pvalue_in_words}
    template = files("permlearn.report").joinpath("report.html").read_text(encoding="utf-8")
    html = environment.from_string(template).render(
        analysis=analysis,
        describe_fit=_findings.describe_fit,
        describe_untested=_findings.describe_untested,
        figures=figures,
        title=title,
        description=description,
        n_rankings=round(observed.weights.sum())
        if observed.weight_kind == "count"
        else len(observed),
        has_ties=table.tied.any(),
        has_gaps=table.gapped.any(),
        has_last=np.any(getattr(table, "tied_last", False)),
        swaps=result and result.swappable and swaps_in_words(result.swappable),
        list_differences=list_differences,
        movers=_list_movers(analysis),
        most_drawn=MOST_DRAWN,
        most_clusters=MOST_CLUSTERS,
        most_modelled=MOST_MODELLED,
        export=spell(option("members", text="the membership table that write_report returns")),
        notes=[spell(note) for note in dict.fromkeys([*analysis.notes, *notes])],
    )
    with atomic_write(path) as stream:
        stream.write(html.encode())
    for note in notes.items():
        warn(*note)


def _list_movers(analysis: Analysis) -> list[tuple[Any, pd.DataFrame]]:
    """For each item that something moves, the clearest effect of each column, as odds."""
    if analysis.effects is None or not analysis.effects["is_finding"].any():
        return []
    found = analysis.effects[analysis.effects["is_finding"]].reset_index()
    found = found.iloc[np.argsort(-(found["effect"] / found["std_error"]).abs(), kind="stable")]
    found = found.drop_duplicates(["item", "feature"])
    columns = analysis._source.columns
    changes = [
        _name_change(row.feature, row.term, columns[row.feature]) for row in found.itertuples()
    ]
    found["change"], steps = map(list, zip(*changes, strict=True))
    ends = ["effect", "lower", "upper"]
    found[ends] = np.exp(found[ends].mul(steps, axis=0))
    rows = ((item, found[found["item"] == item]) for item in analysis.items.index[:MOST_MODELLED])
    return [(item, own) for item, own in rows if len(own)]


def _name_change(name: str, term: str, column: Column) -> tuple[str, float]:
    """What a term compares, in words, and how many of its units that is."""
    values = column.values
    level = term[len(name) + 1 : -1]
    if values.dtype.kind != "f":
        return f"{name} is {level}, not {values.cat.categories[0]}", 1
    if level:
        return f"{name} is blank", 1
    if values.nunique() == 2:
        return (
            f"{name} is {values.max():.12g}, not {values.min():.12g}",
            values.max() - values.min(),
        )
    step = float(f"{values.std():.1g}")
    return f"{name} is {step:,.12g} higher", step
