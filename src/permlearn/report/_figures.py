"""The figures of a page, as addresses of SVG images."""

import base64
import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from permlearn import plot
from permlearn.report._labels import Labels
from permlearn.report._parts import Schedule
from permlearn.report._result import Analysis
from permlearn.report._subsets import LEVEL
from permlearn.stats import GroupComparison

#: In inches. Text in a wider figure would be too small on a phone.
_WIDTH = 5.2
MOST_DRAWN = 15


def draw_figures(analysis: Analysis, schedule: Schedule) -> dict[str, str | None]:
    """Each figure under its name, the most needed first. It is None if time ran out."""
    figures: dict[str, str | None] = {}
    items = analysis.items
    labels = analysis._source.labels

    def add(name: str, lines: float, *call: Any, **options: Any) -> None:
        draw = partial(_draw, (_WIDTH, 1.1 + 0.24 * lines), *call, **options)
        is_extra = name != "the ratings"  # That one is drawn however late.
        figures[name] = schedule.in_time(f"the picture of {name}", draw) if is_extra else draw()

    n_drawn = min(len(items), MOST_DRAWN)
    if (result := analysis.consensus) is None:
        add("the ratings", n_drawn, plot.leaderboard, items.rename(index=labels.item), n_drawn)
        if (paths := analysis.history) is not None:
            paths = paths.assign(item=paths["item"].map(labels.item))
            add("the history", 9, plot.rating_history, paths)
    elif (items["best"] < items["worst"]).any():  # Or else it would only repeat the table.
        assert analysis._intervals is not None
        names = np.array([labels.items.get(name, name) for name in result.item_names], object)
        parts = replace(result, item_names=names), replace(analysis._intervals, item_names=names)
        add("the ranking", n_drawn, plot.consensus_intervals, *parts, top=n_drawn)
    for name, breakdown in analysis._breakdowns.items():
        found = _labelled(analysis.comparisons[name], breakdown.heads, labels)
        if lines := min(found.table["difference"].count(), MOST_DRAWN):
            add(f"the groups by {name}", lines, plot.group_differences, found, top=lines)
    return figures


def _labelled(result: GroupComparison, heads: dict[str, str], labels: Labels) -> GroupComparison:
    """A comparison as the figure words it: its intervals hold jointly with the other columns'."""
    if len(heads) == 2:
        heads = {
            name: f"“{name}”" if name == head else f"group {head}" for name, head in heads.items()
        }
    table = result.table.rename(index=labels.item)
    table = table.assign(group=table["group"].map(heads), versus=table["versus"].map(heads))
    return replace(result, table=table, confidence=1 - LEVEL)


def _draw(size: tuple[float, float], draw: Callable[..., Any], *args: Any, **options: Any) -> str:
    """A figure as the address of an SVG image, whose text the browser sets in its own fonts."""
    figure = Figure(size, layout="constrained")
    stream = io.BytesIO()
    draw(*args, ax=figure.add_subplot(), **options)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "permlearn"}):
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
