"""The figures of a leaderboard."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from permlearn._runtime.options import check_count, listing
from permlearn.exceptions import InputError
from permlearn.models import Ratings
from permlearn.plot._drawing import INK, get_axes, shorten

_N_COLOURS = 10


def leaderboard(board: pd.DataFrame, top: int = 40, ax: Axes | None = None) -> Axes:
    """Draw each item's rating and its interval, best first. Inactive items are left out.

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
    if "active" in board:
        board = board[board["active"]]
    shown = board.head(check_count("top", top))
    ax = get_axes(ax)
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


def rating_history(
    history: pd.DataFrame | Ratings, items: Any = None, top: int = 5, ax: Axes | None = None
) -> Axes:
    """Draw the paths of some ratings through time, each within the band of its intervals.

    Parameters
    ----------
    history : DataFrame or Ratings
        The result of `permlearn.models.Ratings.history`, or the fitted model itself.
    items : hashable or list, optional
        The items to draw. By default, a frame's own, or a model's leaders.
    top : int, default=5
        The most items to draw, unless they are named. A frame of more than ten gives those whose
        last ratings are highest.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> from permlearn import SparseRankings
    >>> games = SparseRankings.from_pairs(list("a" * 40 + "b" * 40), list("b" * 40 + "a" * 40))
    >>> ax = rating_history(Ratings().fit(games, time=range(80)))
    """
    top = check_count("top", top)
    if isinstance(history, Ratings):
        history = history.history(history.summary().index[:top] if items is None else items)
    elif items is not None:
        items = list(items) if pd.api.types.is_list_like(items) else [items]
        if unknown := [item for item in items if not (history["item"] == item).any()]:
            raise InputError(f"The history has no item {listing(unknown)}.")
        history = history[history["item"].isin(items)]
    elif history["item"].nunique() > _N_COLOURS:
        leaders = history.groupby("item", sort=False)["rating"].last().nlargest(top).index
        history = history[history["item"].isin(leaders)]
    ax = get_axes(ax)
    lines = []
    for _, path in history.groupby("item", sort=False):
        marker = "o" if len(path) == 1 else None
        lines += ax.plot(path["time"], path["rating"], marker=marker, linewidth=1.5)
        band = path["time"], path["lower"], path["upper"]
        ax.fill_between(*band, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
    legend = ax.legend(lines, [*map(shorten, history["item"].unique())], fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    if history["time"].dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.grid(alpha=0.3)
    ax.set_ylabel("Rating, with its interval")
    return ax
