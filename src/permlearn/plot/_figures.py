"""The figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.linalg import eigh

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_count
from permlearn.aggregation import ConsensusResult
from permlearn.exceptions import InputError
from permlearn.kernels import KendallKernel
from permlearn.plot._drawing import INK, get_axes, name_ticks, position_axis, shorten_all
from permlearn.rankings import (
    RankingData,
    check_rankings,
    check_weights,
    choose_column,
    group_rows,
    match_names,
    sample_rows,
    with_weights,
)
from permlearn.stats import PositionIntervals

_MOST_POINTS = 1000


def consensus_intervals(
    result: ConsensusResult,
    intervals: PositionIntervals | None = None,
    *,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each item's consensus position as a dot, on a bar that shows its interval.

    Parameters
    ----------
    result : ConsensusResult
        What `permlearn.consensus` returned.
    intervals : PositionIntervals, optional
        What `permlearn.stats.position_intervals` returned. Without it, no bars are drawn.
    top : int, optional
        How many of the leading items to show. By default all are shown.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if not isinstance(result, ConsensusResult):
        raise InputError("result must be what consensus() returns.", "Pass consensus(ranks).")
    shown = np.argsort(result.ranks)[: None if top is None else check_count("top", top)]
    ax, rows = get_axes(ax), np.arange(len(shown))
    if intervals is not None:
        at = match_names(intervals.item_names.tolist(), result.item_names.tolist())[shown]
        widths = intervals.upper[at] - intervals.lower[at] + 0.6
        ax.barh(rows, widths, 0.6, intervals.lower[at] - 0.3, color="#bcd7ee")
    ax.plot(result.ranks[shown], rows, "o", color=INK, markersize=6 if len(rows) <= 40 else 2)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlim(left=0.5)
    ax.spines[["top", "right"]].set_visible(False)
    name_ticks(ax.yaxis, result.item_names[shown])
    position_axis(ax)
    return ax


def kernel_map(
    ranks: Table,
    sample_weight: Any = None,
    *,
    kernel: Any = None,
    groups: Any = None,
    random_state: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rankings on two kernel principal components, so that similar ones lie close.

    A dot's area shows its weight and its colour its entry in ``groups``. Past 1,000 distinct dots a
    random sample is drawn, and the title says so.

    Parameters
    ----------
    ranks : array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    kernel : RankingKernel, optional
        The measure of similarity. The default is `permlearn.kernels.KendallKernel`.
    groups : array of shape (n_rows,), optional
        A label for each row, which colours its dot.
    random_state : int, generator or None
        Seeds the sample, and the order in which the dots are drawn.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if isinstance(ranks, RankingData):
        groups = choose_column(ranks, groups, None)
    ranks, sample_weight = with_weights(ranks, sample_weight)
    table = check_rankings(ranks)
    weights = check_weights(sample_weight, len(table))
    labels = np.zeros(len(table)) if groups is None else np.asarray(groups, dtype=object)
    if labels.shape != (len(table),):
        raise InputError(f"groups has shape {labels.shape}; give one label a row, {len(table)}.")
    codes, names = pd.factorize(labels, sort=True, use_na_sentinel=False)
    first, dot = group_rows(np.column_stack([table.levels, codes]).astype(np.int32))
    totals, ax = np.bincount(dot, weights), get_axes(ax)
    if (n_dots := np.count_nonzero(totals)) > _MOST_POINTS:
        ax.set_title(f"A sample of {_MOST_POINTS:,} of {n_dots:,} dots", fontsize="small")
    rng = make_generator(random_state)
    kept, totals = sample_rows(totals, _MOST_POINTS, rng)
    shuffled = rng.permutation(len(kept))  # So that no group is drawn over all the others.
    rows, totals = first[kept[shuffled]], totals[shuffled]
    points = _principal_components((kernel or KendallKernel())(table[rows]), totals / totals.sum())
    areas = np.maximum(4, totals / totals.max() * min(200, 15_000 * totals.max() / totals.sum()))
    colours = np.array([f"C{code}" for code in codes[rows]])
    ax.scatter(points[:, 0], points[:, 1], s=areas, c=colours, alpha=0.55, linewidths=0)
    if groups is not None:
        keys = [ax.plot([], [], "o", color=f"C{code}")[0] for code in range(len(names))]
        legend = ax.legend(
            keys,
            shorten_all(names),
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    ax.set(xticks=[], yticks=[], xlabel="Main direction of disagreement", ylabel="Second direction")
    return ax


def position_weights(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw what a model learned about positions.

    Parameters
    ----------
    model : estimator or array
        A fitted weighted Kendall or SUQUAN estimator, or its ``position_weights_`` or
        ``quantiles_``.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    values = np.asarray(getattr(model, "position_weights_", getattr(model, "quantiles_", model)))
    if values.dtype.kind not in "iuf" or values.ndim not in (1, 2) or len(set(values.shape)) > 1:
        raise InputError("Give a fitted WeightedKendall or Suquan estimator, or a square matrix.")
    ax = get_axes(ax)
    if values.ndim == 1:
        ax.plot(np.arange(1, len(values) + 1), values, color=INK)
        ax.set_ylabel("Weight" if hasattr(model, "position_weights_") else "Learned quantile")
        position_axis(ax)
        return ax
    upper = np.where(np.tri(len(values), dtype=bool), np.nan, values)
    reach = np.abs(values).max() or 1
    edges = (0.5, len(values) + 0.5)
    image = ax.imshow(upper, "RdBu", vmin=-reach, vmax=reach, extent=(*edges, *edges[::-1]))
    ax.figure.colorbar(image, ax=ax, label="Weight")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylabel("Position of the better item")
    position_axis(ax, "Position of the worse item")
    return ax


def _principal_components(gram: Array, shares: Array) -> Array:
    centred = gram - gram @ shares - (gram @ shares)[:, None] + shares @ gram @ shares
    root, count = np.sqrt(shares), min(2, len(gram))
    spectrum, vectors = eigh(
        root[:, None] * centred * root, subset_by_index=(len(gram) - count, len(gram) - 1)
    )
    points = (vectors * np.sqrt(np.maximum(spectrum, 0)) / root[:, None])[:, ::-1]
    return np.pad(points, ((0, 0), (0, 2 - count)))
