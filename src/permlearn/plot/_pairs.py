"""The figure of the pairs that drive a model."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from permlearn._runtime.options import check_count
from permlearn.plot._drawing import INK, get_axes, shorten


def pair_importance(importances: pd.DataFrame, top: int = 15, *, ax: Axes | None = None) -> Axes:
    """Draw the most important pairs of items as bars.

    With one output, each pair is named in the order that raises it on average.

    Parameters
    ----------
    importances : DataFrame
        The result of `permlearn.inspection.pair_importance`.
    top : int
        The number of pairs to show.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    shown = importances.nlargest(check_count("top", top), "importance")
    first, second = shown["first"].map(shorten), shown["second"].map(shorten)
    names = first + " and " + second
    if "effect" in shown:
        names = (first + " ahead of " + second).where(
            shown["effect"] >= 0, second + " ahead of " + first
        )
    ax = get_axes(ax)
    ax.barh(np.arange(len(shown)), shown["importance"], color=INK)
    ax.set_yticks(np.arange(len(shown)), names, parse_math=False)
    ax.set(xlabel="Effect of a swap on the output", ylim=(len(shown) - 0.5, -0.5))
    return ax
