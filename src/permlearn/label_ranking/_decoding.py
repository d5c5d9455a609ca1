"""The pre-images that the rankers use, which differ only in how they settle exact ties."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from permlearn._runtime.arrays import Array
from permlearn.embeddings import assign_positions, order_by_score, order_pairs
from permlearn.rankings import order_to_ranks


class Decoders(NamedTuple):
    """Ranks from pair margins, from item × position gains, and from a score for each item."""

    pairs: Callable[..., Array]  #: of the margins and a `BatchSolver`
    positions: Callable[[Array], Array]
    scores: Callable[[Array], Array]


#: By the value of ``ties_``. Models saved in format 1 keep their answers, which go by column.
DECODERS = {
    "fair": Decoders(
        order_pairs, assign_positions, lambda scores: order_to_ranks(order_by_score(scores))
    ),
    "by column": Decoders(
        lambda margins, solver: solver.solve(margins).ranks,
        lambda gains: np.array([linear_sum_assignment(g, maximize=True)[1] + 1 for g in gains]),
        lambda scores: order_to_ranks(np.argsort(-scores, axis=1, kind="stable")),
    ),
}
