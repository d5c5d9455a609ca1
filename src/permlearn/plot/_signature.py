"""The figure of a signature's rules."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from permlearn.exceptions import InputError
from permlearn.plot._drawing import get_axes, shorten


def signature(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how often each rule of a signature holds in each class, and how often it is picked.

    Parameters
    ----------
    model : PairSignatureClassifier or DataFrame
        The fitted classifier, or its ``pairs_``.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    rules = getattr(model, "pairs_", model)
    if not {"first", "second", "frequency"} <= set(getattr(rules, "columns", ())):
        raise InputError("Give a fitted PairSignatureClassifier, or its pairs_.")
    ax = get_axes(ax)
    rows = np.arange(len(rules))
    rates = rules.filter(regex="^rate_")
    ax.hlines(rows, rates.min(axis=1), rates.max(axis=1), color="lightgrey", zorder=1)
    dots = [
        ax.scatter(rates[column], rows, marker="osD^v"[number % 5], clip_on=False)
        for number, column in enumerate(rates)
    ]
    labels = [shorten(column.removeprefix("rate_")) for column in rates]
    legend = ax.legend(
        dots, labels, frameon=False, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1)
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    names = rules["first"].map(shorten) + " > " + rules["second"].map(shorten)
    ax.set_yticks(rows, names, parse_math=False)
    ax.set(xlim=(-0.03, 1.03), ylim=(len(rules) - 0.5, -0.5))
    ax.set_xlabel("Training rows in which the rule holds")
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    right = ax.secondary_yaxis("right")
    right.set_yticks(rows, [f"{share:.0%}" for share in rules["frequency"]])
    right.set_ylabel("Resamples that pick the pair")
    return ax
