"""Figures of what `permlearn.inspection` finds."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from permlearn._runtime.options import check_count
from permlearn.exceptions import InputError
from permlearn.inspection import Explanation
from permlearn.plot._drawing import INK, get_axes, name_ticks, shorten

_AGAINST = "#b2453a"


def feature_importance(table: pd.DataFrame, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the most important features as bars, with their intervals.

    Parameters
    ----------
    table : DataFrame
        What `permlearn.inspection.feature_importance` returned.
    top : int
        How many features to show.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if not {"importance", "lower", "upper"} <= set(getattr(table, "columns", ())):
        raise InputError("table must be what inspection.feature_importance() returns.")
    shown, ax = table.head(check_count("top", top)), get_axes(ax)
    label = "Loss in score when the feature is shuffled"
    if table.index.name == "item":
        label = "Covariance of the item's part with the target"
    _bars(ax, shown.index, shown["importance"], label)
    ax.hlines(range(len(shown)), shown["lower"], shown["upper"], color="black", linewidth=1)
    return ax


def feature_effect(table: pd.DataFrame, *, top: int = 10, ax: Axes | None = None) -> Axes:
    """Draw each item's mean position against a feature, with the best position at the top.

    Parameters
    ----------
    table : DataFrame
        What `permlearn.inspection.feature_effect` returned.
    top : int
        How many items to show: those that move the most.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError("table must be what inspection.feature_effect() returns.")
    moving = (table.max() - table.min()).nlargest(check_count("top", top)).index
    shown, ax = table.loc[:, table.columns.isin(moving)], get_axes(ax)
    values, missing = table.index, table.index.isna()
    if values.dtype.kind in "iufM":
        lines = ax.plot(values[~missing].to_numpy(), shown[~missing].to_numpy(), marker=".")
        if missing.any():  # A missing value has no place on the scale, so it sits at the edge.
            colours, edge = [line.get_color() for line in lines], ax.get_yaxis_transform()
            heights = shown[missing].iloc[0]
            ax.scatter([1] * len(lines), heights, c=colours, transform=edge, clip_on=False)
            ax.text(1, 1.01, "missing", transform=ax.transAxes, ha="center", size="small")
        ax.tick_params("x", rotation=30 * (values.dtype.kind == "M"))
    else:
        lines = ax.plot(shown.to_numpy(), marker="o", linestyle=":")
        name_ticks(ax.xaxis, map(_in_words, values), rotation=45, ha="right")
    legend = ax.legend(
        lines, map(shorten, shown.columns), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.set_xlabel(shorten(values.name), parse_math=False)
    # The whole scale, so that a small effect looks small.
    ax.set(ylabel="Mean position (1 is best)", ylim=(np.ceil(shown.max(axis=None)) + 0.1, 0.9))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def explanation(result: Explanation, *, top: int = 10, ax: Axes | None = None) -> Axes:
    """Draw the steps from the typical probability that one item is ahead to that in one row.

    Parameters
    ----------
    result : Explanation
        What `permlearn.inspection.explain` returned.
    top : int
        How many features get a bar of their own. The others share one.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if not isinstance(result, Explanation):
        raise InputError("result must be what inspection.explain() returns.")
    shown, rest = result.parts.head(check_count("top", top)), result.parts["part"].iloc[top:]
    is_by_item = result.parts.index.name == "item"
    if is_by_item:
        names = [f"{name} {_place_in_words(place)}" for name, place in shown["value"].items()]
    else:
        names = [f"{name} = {_in_words(value)}" for name, value in shown["value"].items()]
    parts = shown["part"].tolist()
    if len(rest):
        names, parts = [*names, f"{len(rest):,} more"], [*parts, rest.sum()]
    ax, starts = get_axes(ax), result.baseline + np.cumsum(parts) - parts
    label = f"Probability that {shorten(result.first)} is ahead of {shorten(result.second)}"
    if result.first is None:
        label = "Predicted value"
    elif is_by_item:
        label = f"Probability of {shorten(result.first)} against {shorten(result.second)}"
    _bars(ax, names, parts, label, starts)
    marks = [
        ax.axvline(result.baseline, color="grey", linestyle=":", label="Typical rows"),
        ax.axvline(result.probability, color="black", linewidth=1, label="This row"),
    ]
    ax.legend(handles=marks, frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    if result.first is not None:
        ax.update_datalim([(0, 0), (1, 0)])
    ax.autoscale_view(scaley=False)
    return ax


def _bars(ax: Axes, names: Any, lengths: Any, label: str, starts: Any = 0) -> None:
    colours = [INK if length >= 0 else _AGAINST for length in lengths]
    ax.barh(range(len(names)), lengths, 0.7, starts, color=colours, alpha=0.8)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlabel(label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    name_ticks(ax.yaxis, names)


def _in_words(value: Any) -> str:
    return "missing" if pd.isna(value) else f"{value:.4g}" if type(value) is float else str(value)


def _place_in_words(place: float) -> str:
    return "unranked" if np.isnan(place) else f"in place {place:,g}"
