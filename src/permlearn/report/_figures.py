"""The figures of a page, as addresses of SVG images."""

import base64
import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from permlearn import plot
from permlearn.report._parts import Schedule
from permlearn.report._result import Analysis
from permlearn.report._subsets import LEVEL
from permlearn.stats import GroupComparison

# In inches. A narrow figure can still be read on a phone; a wide one scrolls there.
_NARROW, _WIDE = 5.2, 7.5
MOST_DRAWN = 15
_MOST_CELLS = 20_000_000


def draw_figures(analysis: Analysis, schedule: Schedule) -> dict[str, str | None]:
    """Each figure under its name, the most needed first. It is None if time ran out."""
    figures: dict[str, str | None] = {}
    items = analysis.items
    source = analysis._source

    def add(name: str, width: float, lines: float, *call: Any, **options: Any) -> None:
        size = width, 1.1 + 0.24 * lines
        draw = partial(_draw, size, *call, **options)
        is_extra = name not in ("the ratings", "the ranking")  # These are drawn however late.
        figures[name] = schedule.in_time(f"the picture of {name}", draw) if is_extra else draw()

    order = items.index[:MOST_DRAWN].tolist()
    if (result := analysis.consensus) is None:
        add("the ratings", _NARROW, len(order), plot.leaderboard, items, len(order))
    elif (items["best"] < items["worst"]).any():  # Or else it would only repeat the table.
        call = plot.consensus_intervals, result, analysis._intervals
        add("the ranking", _NARROW, len(order), *call, top=len(order))
    for name in analysis._featured:
        found = _labelled(name, analysis.comparisons[name])
        if lines := min(found.table["difference"].count(), MOST_DRAWN):
            add(f"the groups by {name}", _NARROW, lines, plot.group_differences, found, top=lines)
    if analysis.fit is not None:
        lines = min(len(analysis.fit.first_choices), MOST_DRAWN)
        add("the fit", _NARROW, lines, plot.first_choice_fit, analysis.fit, top=lines)
    if len(source.observed) * len(items) <= _MOST_CELLS:
        votes = source.observed.table, source.observed.weights
        if result is not None:
            draw = plot.position_distribution
            add("the positions", _WIDE, 2 + len(order), draw, *votes, order=order)
        add("the pairs", _WIDE, 5 + len(order), plot.pairwise_heatmap, *votes, order=order)
    return figures


def _labelled(name: str, result: GroupComparison) -> GroupComparison:
    """A comparison as the figure words it: its intervals hold jointly with the other columns'."""
    table = result.table
    if len(result.groups) == 2 and not any(map(str.isalpha, "".join(result.groups.index))):
        table = table.assign(group=f"{name} " + table["group"])
    return replace(result, table=table, confidence=1 - LEVEL)


def _draw(size: tuple[float, float], draw: Callable[..., Any], *args: Any, **options: Any) -> str:
    """A figure as the address of an SVG image, whose text the browser sets in its own fonts."""
    figure = Figure(size, layout="constrained")
    stream = io.BytesIO()
    draw(*args, ax=figure.add_subplot(), **options)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "permlearn"}):
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
