"""What the figures share: axes, heat maps, and users' names as plain text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from permlearn._runtime.arrays import Array
from permlearn._runtime.labels import short_labels

INK = "#1f5f99"
_MOST_LABELS = 40
_LABEL_WIDTH = 30


def get_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Only here, since it picks a window system.

    return pyplot.subplots(layout="constrained")[1]


def heat_map(ax: Axes, shares: Array, label: str, first_column: int = 0, **style: Any) -> None:
    n_rows, n_columns = shares.shape
    extent = (first_column - 0.5, first_column + n_columns - 0.5, n_rows - 0.5, -0.5)
    image = ax.imshow(shares, aspect="auto", extent=extent, interpolation="nearest", **style)
    ax.figure.colorbar(image, ax=ax, label=label, format=PercentFormatter(1, 0))
    if n_columns <= 12:
        for row, column in np.argwhere(~np.isnan(shares)):
            is_dark = np.mean(image.to_rgba(shares[row, column])[:3]) < 0.55
            text, colour = f"{shares[row, column]:z.0%}", "white" if is_dark else "black"
            ax.text(
                column + first_column,
                row,
                text,
                ha="center",
                va="center",
                color=colour,
                size="small",
            )


def name_ticks(axis: Any, names: Iterable[Any], **style: Any) -> None:
    labels = shorten_all(names)
    step = -(-len(labels) // _MOST_LABELS)
    size = "medium" if len(labels) <= 20 else "x-small"
    axis.set_ticks(
        range(0, len(labels), step), labels[::step], parse_math=False, size=size, **style
    )


def shorten_all(names: Iterable[Any]) -> list[str]:
    """Labels for names that are drawn together, which keep the part that tells them apart."""
    return short_labels(names, _LABEL_WIDTH)


def shorten(name: Any) -> str:
    return shorten_all([name])[0]


def position_axis(ax: Axes, label: str = "Position (1 is best)") -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(label)
