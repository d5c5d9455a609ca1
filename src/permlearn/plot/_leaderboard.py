"""The figure of a leaderboard."""

import pandas as pd
from matplotlib.axes import Axes

from permlearn._runtime.options import check_count
from permlearn.plot._drawing import INK, get_axes, shorten


def leaderboard(board: pd.DataFrame, top: int = 40, ax: Axes | None = None) -> Axes:
    """Draw each item's rating and its interval, best first.

    Parameters
    ----------
    board : DataFrame
        The result of `permlearn.leaderboard`.
    top : int, default=40
        The most items to show.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import permlearn
    >>> ax = leaderboard(permlearn.leaderboard([[1, 2], [2, 1]], sample_weight=[30, 10]))
    """
    shown, ax = board.head(check_count("top", top)), get_axes(ax)
    rows = range(len(shown))
    ax.hlines(rows, shown["lower"], shown["upper"], color=INK, alpha=0.5, linewidth=2)
    ax.plot(shown["rating"], rows, "o", color=INK, markersize=4)
    size = "medium" if len(shown) <= 15 else "x-small"
    ax.set_yticks(rows, [shorten(name) for name in shown.index], parse_math=False, size=size)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.3)
    cut = f" (the first {len(shown):,} of {len(board):,})" * (len(shown) < len(board))
    ax.set_xlabel(f"Rating, with its interval{cut}")
    return ax
