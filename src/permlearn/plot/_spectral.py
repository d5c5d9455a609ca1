"""The tables of a spectral analysis, as heat maps."""

import numpy as np
from matplotlib.axes import Axes

from permlearn.exceptions import InputError
from permlearn.plot._drawing import get_axes, heat_map, name_ticks, position_axis
from permlearn.stats import SpectralAnalysis


def spectral_effects(result: SpectralAnalysis, order: int = 1, *, ax: Axes | None = None) -> Axes:
    """Draw the effects of single items or of pairs, as shares of the voters.

    Parameters
    ----------
    result : SpectralAnalysis
        What `spectral_analysis` returned.
    order : {1, 2}
        1 for each item in each position; 2 for each pair of items in each pair of positions.
    ax : Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    Axes
        The figure. Its title gives the size of effect that sampling alone seldom exceeds.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from permlearn.stats import spectral_analysis
    >>> result = spectral_analysis([[1, 2, 3, 4], [3, 4, 2, 1]], [30, 20])
    >>> ax = spectral_effects(result, 2, ax=Figure().add_subplot())
    """
    if not isinstance(result, SpectralAnalysis):
        raise InputError("result must be what spectral_analysis() returns.")
    if order not in (1, 2):
        raise InputError(f"order must be 1 or 2, not {order!r}.")
    table = result.first_order if order == 1 else result.second_order
    error = result.first_order_error if order == 1 else result.second_order_error
    ax, shares = get_axes(ax), table.to_numpy() / result.total_weight
    reach = max(np.abs(shares).max(), 4 * error / result.total_weight, 1e-9)
    label = "Share of voters beyond " + ("an even spread" if order == 1 else "the first order")
    heat_map(ax, shares, label, first_column=2 - order, cmap="RdBu", vmin=-reach, vmax=reach)
    ax.set_title(
        f"Sampling moves a cell by up to about {2 * error / result.total_weight:.1%}", size="small"
    )
    if order == 1:
        name_ticks(ax.yaxis, table.index)
        position_axis(ax)
    else:
        name_ticks(ax.yaxis, (f"{a}, {b}" for a, b in table.index))
        name_ticks(ax.xaxis, (f"{a}, {b}" for a, b in table.columns), rotation=90)
        ax.set_xlabel("Pair of positions")
    return ax
