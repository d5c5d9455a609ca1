"""A Plackett-Luce tree, as its branches beside each subgroup's first choices."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from permlearn.exceptions import InputError
from permlearn.models import PlackettLuceTree
from permlearn.plot._drawing import get_axes, heat_map, name_ticks, shorten

_MOST_ITEMS = 12


def subgroups(tree: PlackettLuceTree, *, ax: Axes | None = None) -> Axes:
    """Draw a tree's branches, and each item's chance of being put first in each subgroup.

    Parameters
    ----------
    tree : PlackettLuceTree
        A fitted tree. Of many items, the twelve that some subgroup likes most are shown.
    ax : Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    Axes
        The figure, with a row for each subgroup.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> tree = PlackettLuceTree().fit([[0], [1]], [[1, 2, 3], [3, 1, 2]], sample_weight=[50, 50])
    >>> ax = subgroups(tree, ax=Figure().add_subplot())
    """
    if not isinstance(tree, PlackettLuceTree):
        raise InputError("tree must be a fitted PlackettLuceTree.")
    table, ax = tree.summary(), get_axes(ax)
    shown = np.argsort(-table.to_numpy().max(axis=0), kind="stable")[:_MOST_ITEMS]
    table = table.iloc[:, shown[np.argsort(-tree.shares_ @ table.to_numpy()[:, shown])]]
    heat_map(ax, table.to_numpy(), "Chance of being put first", cmap="Blues", vmin=0)
    name_ticks(ax.xaxis, table.columns, rotation=45, ha="right", rotation_mode="anchor")
    name_ticks(ax.yaxis, (f"{share:.0%}" for share in tree.shares_))
    ax.yaxis.tick_right()
    ax.set_title("The figures on the right are shares of the voters", size="small")

    paths = list(tree._paths())
    depth = max(len(path) for _, path in paths)
    step, row = len(shown) * 1.2 / max(depth, 2), float(len(table))
    children: list[float] = []
    for node, path in reversed(paths):  # So that a node comes after its branches.
        end = -0.5 - step * (depth - len(path))
        if tree.features_[node] < 0:
            height = row = row - 1
        else:
            ends = [children.pop(), children.pop()]
            ax.plot([end, end], ends, color="grey")
            height = sum(ends) / 2
        if path:
            ax.plot(
                [end - step, end if tree.features_[node] >= 0 else -0.5], [height] * 2, color="grey"
            )
            words = "\n".join(
                textwrap.wrap(" ".join(map(shorten, path[-1].split())), 18, max_lines=4)
            )
            ax.text(end - step * 0.95, height, words, va="bottom", size="x-small", parse_math=False)
        children.append(height)
    ax.set_xlim(-0.55 - step * depth, len(shown) - 0.5)
    ax.spines[:].set_visible(False)
    return ax
