"""Heat maps of the shares of voters: by pair of items, and by position."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patches import Rectangle

from permlearn._runtime.arrays import Array, Table
from permlearn.ordering import check_orderable
from permlearn.plot._drawing import get_axes, heat_map, name_ticks, position_axis
from permlearn.rankings import (
    Rankings,
    check_rankings,
    check_sparse,
    check_weights,
    is_sparse,
    match_names,
    pairwise_counts,
    with_weights,
)


def pairwise_heatmap(
    ranks: Table, sample_weight: Any = None, *, order: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the share of voters with a preference who put each item ahead of each other one.

    A pair that no voter puts in order, such as two items that never met, is hatched.

    Parameters
    ----------
    ranks : array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    order : list, optional
        The items to show, first to last. By default all are shown, by mean position.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = pairwise_heatmap([[1, 2, 3], [2, 3, 1]], ax=Figure().add_subplot())
    """
    ranks, sample_weight = with_weights(ranks, sample_weight)
    table, weights, shown = _prepare(ranks, sample_weight, order)
    wins = pairwise_counts(table, weights)[np.ix_(shown, shown)]
    shares = wins / np.where(wins + wins.T > 0, wins + wins.T, np.nan)
    ax = get_axes(ax)
    heat_map(ax, shares, "Prefer the row to the column", cmap="RdBu", vmin=0, vmax=1)
    # An empty cell would show the white background, which is also the colour of an even split.
    blank = Rectangle((0, 0), 1, 1, transform=ax.transAxes, zorder=-1, hatch="///", linewidth=0)
    blank.set(facecolor="#d9d9d9", edgecolor="#999999")
    ax.add_patch(blank)
    if np.isnan(shares).sum() > len(shown):
        ax.set_title("Hatched: neither was ever put ahead of the other", fontsize="small")
    name_ticks(ax.yaxis, table.item_names[shown])
    name_ticks(ax.xaxis, table.item_names[shown], rotation=45, ha="right", rotation_mode="anchor")
    return ax


def position_distribution(
    ranks: Table, sample_weight: Any = None, *, order: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw, for each item, the share of voters who put it at each position.

    A tie spreads over its positions, but an item that was left out is given none: it counts in a
    column "Not ranked", so that each row adds up to 100%. Once `permlearn.unranked_last` has filled
    a table's gaps, they look like any tie for last place, so such ties get a column too.
    `SparseRankings` remember what was listed, and need no such column. They also tell an only
    omitted item from one that was ranked last, which a filled table cannot.

    Parameters
    ----------
    ranks : array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    order : list, optional
        The items to show, first to last. By default all are shown, by mean position.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    ranks, sample_weight = with_weights(ranks, sample_weight)
    table, weights, shown = _prepare(ranks, sample_weight, order)
    n_items, weights, shares = table.n_items, weights / weights.sum(), []
    unplaced = _find_unplaced(ranks, table)
    is_placed = ~np.any(list(unplaced.values()), axis=0)
    for item in shown:
        start, size = table.spans.start[:, item], table.spans.size[:, item]
        height = weights * is_placed[:, item] / size
        steps = np.bincount(start, height, n_items + 1) - np.bincount(
            start + size, height, n_items + 1
        )
        shares.append(np.maximum(steps.cumsum()[:-1], 0))
    # Over many positions the shares are thin, and a square-root scale keeps them visible.
    ax, norm = get_axes(ax), PowerNorm(1 if n_items <= 20 else 0.5, vmin=0)
    heat_map(ax, np.array(shares), "Share of the rankings", first_column=1, cmap="Blues", norm=norm)
    name_ticks(ax.yaxis, table.item_names[shown])
    position_axis(ax)
    apart = {name: weights @ cells[:, shown] for name, cells in unplaced.items()}
    _add_columns(ax, n_items, {name: column for name, column in apart.items() if column.any()})
    return ax


def _find_unplaced(ranks: Table, table: Rankings) -> dict[str, Array]:
    """The cells to which the voter gave no position, under the name of their column."""
    if is_sparse(ranks):
        entries, unlisted = check_sparse(ranks), np.ones(table.levels.shape, bool)
        unlisted[entries.entry_rows, entries.indices] = False
        return {"Not\nranked": unlisted}
    is_last = (table.levels == table.n_levels[:, None]) & ~table.gapped[:, None]
    is_last &= table.n_levels[:, None] > 1  # A row that ties every item puts them all first.
    return {
        "Not\nranked": table.levels == 0,
        "Not ranked,\nor tied last": is_last & (table.spans.size > 1),
    }


def _add_columns(ax: Axes, n_positions: int, columns: dict[str, Array]) -> None:
    """Grey columns of shares, to the right of the positions."""
    width = max(1.4, n_positions / 6)
    ticks = [tick for tick in ax.get_xticks() if 1 <= tick <= n_positions]
    labels, left = [f"{tick:.0f}" for tick in ticks], n_positions + 0.5
    for name, shares in columns.items():
        left += width / 8
        middle, extent = left + width / 2, (left, left + width, len(shares) - 0.5, -0.5)
        style: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest", "extent": extent}
        ax.imshow(shares[:, None], "Greys", vmin=0, vmax=2, **style)
        if len(shares) <= 25:
            for row, share in enumerate(shares):
                ax.text(middle, row, f"{share:.0%}", ha="center", va="center", size="small")
        ticks.append(middle)
        labels.append(name)
        left += width
    ax.set_xticks(ticks, labels)
    ax.set_xlim(0.5, left)


def _prepare(ranks: Table, sample_weight: Any, order: Any) -> tuple[Rankings, Array, Array]:
    table = check_rankings(ranks, directed=True)
    check_orderable(table.n_items)
    weights = check_weights(sample_weight, len(table))
    if order is None:
        return table, weights, np.argsort(-weights @ table.centred(), kind="stable")
    names, shown = table.item_names.tolist(), list(order)
    rest = [name for name in names if name not in set(shown)]
    return table, weights, match_names(names, shown + rest)[: len(shown)]
