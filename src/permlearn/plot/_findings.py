"""Figures of what the tests found."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from permlearn._runtime.options import check_count
from permlearn.exceptions import InputError
from permlearn.plot._drawing import INK, get_axes, name_ticks, shorten_all
from permlearn.stats import GoodnessOfFit, GroupComparison

_GREY = "#8a949e"


def group_differences(
    result: GroupComparison, *, top: int | None = 20, ax: Axes | None = None
) -> Axes:
    """Draw how much more one group likes each item than another does, with an interval.

    Each item shows the two groups that differ most clearly on it, and is grey if its interval
    includes 0. With more than two groups, the two are named on the right.

    Parameters
    ----------
    result : GroupComparison
        What `permlearn.stats.compare_groups` returned.
    top : int or None, default=20
        How many items to show, the clearest difference first. None shows them all.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if not isinstance(result, GroupComparison):
        raise InputError("result must be what compare_groups() returns.")
    table = result.table.dropna(subset="difference")
    table = table.iloc[: None if top is None else check_count("top", top)]
    if table.empty:
        raise InputError("The groups have no items in common, so there is no difference to draw.")
    ax, rows = get_axes(ax), np.arange(len(table))
    colours = np.where((table["lower"] > 0) | (table["upper"] < 0), INK, _GREY).tolist()
    # A smaller position is better, so the signs are turned to put "likes it more" on the right.
    ax.hlines(rows, -table["upper"], -table["lower"], colours)
    ax.scatter(-table["difference"], rows, c=colours, zorder=3)
    ax.axvline(0, color=_GREY, linewidth=0.8)
    _item_rows(ax, table.index)
    names = shorten_all([*table["group"], *table["versus"]])
    pairs = list(zip(names[: len(table)], names[len(table) :], strict=True))
    first, second = pairs[0]
    if len(result.groups) > 2:
        first, second = "the first group", "the second"
        side = ax.secondary_yaxis("right")
        texts = [f"{a} vs {b}" if len(a + b) <= 14 else f"{a}\nvs {b}" for a, b in pairs]
        size = "x-small" if any("\n" in text for text in texts) else "small"
        side.set_ticks(rows, texts, parse_math=False, size=size)
        side.tick_params(length=0)
        side.spines["right"].set_visible(False)
    label = f"Places higher in {first}\nthan in {second} ({100 * result.confidence:g}% intervals)"
    ax.set_xlabel(label, parse_math=False, size="small")
    return ax


def first_choice_fit(
    result: GoodnessOfFit, *, top: int | None = 20, ax: Axes | None = None
) -> Axes:
    """Draw each item's share of the first choices as a bar, and what a model expects as a mark.

    Parameters
    ----------
    result : GoodnessOfFit
        What `permlearn.stats.goodness_of_fit` returned.
    top : int or None, default=20
        How many items to show, the most chosen first. None shows them all.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if not isinstance(result, GoodnessOfFit):
        raise InputError("result must be what goodness_of_fit() returns.")
    table = result.first_choices.sort_values("observed", ascending=False, kind="stable")
    table = table.iloc[: None if top is None else check_count("top", top)]
    ax, rows = get_axes(ax), np.arange(len(table))
    ax.barh(rows, table["observed"], 0.6, color="#bcd7ee", label="Observed")
    ax.plot(table["expected"], rows, "D", color=INK, label="Expected by the model")
    _item_rows(ax, table.index)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Share of first choices")
    ax.legend(frameon=False, loc="lower right")
    return ax


def _item_rows(ax: Axes, names: pd.Index) -> None:
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
    name_ticks(ax.yaxis, names)
