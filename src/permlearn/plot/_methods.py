"""The figures of a comparison of methods."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.optimize import isotonic_regression

from permlearn._runtime.arrays import Array
from permlearn._runtime.labels import cut_labels
from permlearn.plot._drawing import INK, get_axes
from permlearn.stats import MethodComparison

_GREY = "#8a949e"
_LABEL_WIDTH = 44
# The diagram is laid out in lines of text. This is the distance between two bars.
_BAR = 0.45
_LINE_INCHES = 0.2
_LETTER_INCHES = 0.075
_MOST_COUNTED = 10
_MOST_NAMED = 100


def critical_difference(result: MethodComparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's mean rank, and join the methods that the tests do not separate.

    Two methods have a dot on the same bar just when their p-value is too large to separate them.
    Where a bar passes over a method that is not on it, it is thin and has no dot. The lines of
    methods with nearly the same rank fan out, so that each dot belongs to one line.

    Parameters
    ----------
    result : MethodComparison
        The result of `permlearn.stats.compare_methods`.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made, of a size that fits the methods.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    ranks = result.mean_ranks.to_numpy()
    n_methods = len(ranks)
    names = cut_labels(result.mean_ranks.index, _LABEL_WIDTH)
    columns = _fan_out(ranks)
    cliques = [result.mean_ranks.index.get_indexer(members) for members in result.cliques]
    levels = _stack(cliques)
    n_left = (n_methods + 1) // 2
    first_name = 1.7 + _BAR * (max(levels, default=-1) + 1)
    if ax is None:
        ax = get_axes(None)
        letters = max(map(len, names[:n_left])) + max(map(len, names[n_left:])) + 14
        width = max(3.6, 0.13 * n_methods) + _LETTER_INCHES * letters
        ax.figure.set_size_inches(width, 0.7 + _LINE_INCHES * (first_name + n_left))  # type: ignore[union-attr]

    # A line runs from each rank down to the method's name: the better half go to the left.
    ends = 1 - 0.03 * (n_methods - 1), n_methods + 0.03 * (n_methods - 1)
    for number, (name, rank, column) in enumerate(zip(names, ranks, columns, strict=True)):
        is_left = number < n_left
        row = first_name + (number if is_left else n_methods - 1 - number)
        end = ends[0] if is_left else ends[1]
        ax.plot([rank, column, column, end], [0, 0.8, row, row], color=_GREY, linewidth=0.7)
        ax.annotate(
            f"{name}  {rank:.2f}" if is_left else f"{rank:.2f}  {name}",
            (end, row),
            (-3 if is_left else 3, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            size=9,
            parse_math=False,
            annotation_clip=False,
        )
    for members, level in zip(cliques, levels, strict=True):
        _draw_bar(ax, members, columns, 1.2 + _BAR * level)

    ticks = MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]).tick_values(1, n_methods)
    inner = [tick for tick in ticks if 1 + n_methods / 20 < tick < n_methods * 0.95]
    ax.set_xticks([1, *inner, n_methods])
    ax.set(xlim=ends, ylim=(first_name + n_left - 0.5, 0), yticks=[])
    ax.xaxis.set_ticks_position("top")
    ax.xaxis.set_label_position("top")
    ax.set_xlabel("Mean rank (1 is best)")
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.spines["top"].set_bounds(1, n_methods)
    return ax


def method_pairs(result: MethodComparison, *, ax: Axes | None = None) -> Axes:
    """Draw a matrix of the pairs of methods, in which those that the tests separate have colour.

    A cell is blue if the method of its row is clearly better, and red if it is clearly worse. It is
    darker the more of the tasks that method wins. With up to ten methods, each cell also gives the
    row's wins, ties and losses, and the p-value.

    Parameters
    ----------
    result : MethodComparison
        The result of `permlearn.stats.compare_methods`.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made, of a size that fits the methods.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    methods = result.mean_ranks.index
    n_methods = len(methods)
    names = cut_labels(methods, _LABEL_WIDTH)
    is_counted = n_methods <= _MOST_COUNTED
    if ax is None:
        ax = get_axes(None)
        side = max(3.5, 0.8 * n_methods if is_counted else 0.16 * min(n_methods, _MOST_NAMED))
        room = _LETTER_INCHES * max(map(len, names))
        ax.figure.set_size_inches(side + room + 0.6, side * (0.6 if is_counted else 1) + 1)  # type: ignore[union-attr]

    pairs = result.pairs
    first = methods.get_indexer(pairs["first"])
    second = methods.get_indexer(pairs["second"])
    is_clear = pairs.index.isin(result.separated.index)
    share = ((pairs["wins"] + 0.5) / (pairs["wins"] + pairs["losses"] + 1)).to_numpy()
    depth = 0.12 + 0.6 * (share - 0.5).clip(0)
    colours = np.ones((n_methods, n_methods, 4))
    for cells, side_of_white in (((first, second), 1), ((second, first), -1)):
        shades = colormaps["RdBu"](0.5 + side_of_white * depth)
        colours[cells] = np.where(is_clear[:, None], shades, (0.9, 0.9, 0.9, 1))
    edges = np.arange(n_methods + 1) - 0.5
    ax.pcolormesh(edges, edges, colours, edgecolors="white", linewidth=0.5 * (n_methods <= 60))
    if is_counted:
        for a, b, pair in zip(first, second, pairs.itertuples(), strict=True):
            _write_cell(ax, a, b, (pair.wins, pair.ties, pair.losses), pair.pvalue, colours)
            _write_cell(ax, b, a, (pair.losses, pair.ties, pair.wins), pair.pvalue, colours)

    # The columns go by the rows' numbers, which leaves the room to the cells.
    shown = range(0, n_methods, -(-n_methods // _MOST_NAMED))
    size = 9 if is_counted else 7
    ax.set_yticks(shown, [f"{names[at]}  {at + 1}" for at in shown], size=size, parse_math=False)
    ax.set_xticks(shown, [str(at + 1) for at in shown], size=size)
    ax.set(xlim=(-0.5, n_methods - 0.5), ylim=(n_methods - 0.5, -0.5))
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    key = "Blue: the row is clearly better. Red: worse. Grey: not separated."
    ax.set_xlabel(key + "\nWins–ties–losses of the row." * is_counted, size=8)
    return ax


def _fan_out(ranks: Array) -> Array:
    """The places nearest to the sorted ranks that are far enough apart to tell from each other."""
    n_methods = len(ranks)
    steps = np.arange(n_methods) * (n_methods - 1) / max(40, 1.15 * n_methods)
    return isotonic_regression(ranks - steps).x.clip(1, n_methods - steps[-1]) + steps


def _stack(cliques: list[Array]) -> list[int]:
    """For each bar, the highest level on which it is clear of the others."""
    ends: list[int] = []
    levels = []
    for members in cliques:
        level = next((at for at, end in enumerate(ends) if end + 1 < members[0]), len(ends))
        ends[level : level + 1] = [members[-1]]
        levels.append(level)
    return levels


def _draw_bar(ax: Axes, members: Array, columns: Array, height: float) -> None:
    x = columns[members]
    ax.plot(x, np.full(len(x), height), "o-", color=INK, linewidth=0.6, markersize=4, gid="clique")
    are_neighbours = np.diff(members) == 1
    ax.hlines(
        [height] * are_neighbours.sum(),
        x[:-1][are_neighbours],
        x[1:][are_neighbours],
        INK,
        linewidth=2.2,
        zorder=3,
    )


def _write_cell(
    ax: Axes, row: int, column: int, counts: Any, pvalue: float, colours: Array
) -> None:
    chance = "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"
    ink = "white" if colours[row, column, :3].mean() < 0.55 else "black"
    text = "–".join(map(str, counts)) + "\n" + chance
    ax.text(column, row, text, ha="center", va="center", size=8, color=ink)
