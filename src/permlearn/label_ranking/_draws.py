"""Whether drawn comparisons are worth learning from.

If close items are the ones that draw, a draw says as much as a win does, and counts as half a win
for each side. If draws strike any pair alike, as when a judge skips a question, they are noise.
"""

from dataclasses import replace

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.label_ranking.learners.listwise_linear import ListwiseLinear
from permlearn.label_ranking.learners.task import EFFORTS, Task
from permlearn.rankings import Rankings, SparseTable

# The standard errors by which the drawn pairs must be closer than the decided ones.
_LEAST_EVIDENCE = 2.0


def find_draws(table: Rankings | SparseTable) -> Array:
    """Which rows compare just two items, and tie them."""
    return (table.n_ranked == 2) & (table.n_levels == 1)


def draws_are_close(task: Task) -> bool:
    """Whether a quick linear model, on rows that it has not seen, finds the drawn pairs closer.

    Where it cannot be asked, the rows are too uniform or too many for the draws to do harm.
    """
    task = replace(task, effort=EFFORTS["low"])
    pilot = ListwiseLinear()
    if not task.folds or pilot.cost(task) > 1:
        return True
    utilities = pilot.fit(task, np.random.default_rng(0))

    lists = task.checked_lists
    lists = lists[np.flatnonzero(lists.targets.n_ranked == 2)]
    table = lists.targets
    first, second = 0, 1  # Of just two items in all, those that come last may go unlisted.
    if task.n_items > 2:
        first, second = table.indices.reshape(-1, 2).T
    distances = np.abs(utilities[lists.groups, first] - utilities[lists.groups, second])
    is_draw = find_draws(table)
    if is_draw.all() or not is_draw.any():
        return True

    # The score test of a correlation between being drawn and being close.
    terms = lists.weights * (is_draw - np.average(is_draw, weights=lists.weights))
    terms *= np.average(distances, weights=lists.weights) - distances
    return bool(terms.sum() > _LEAST_EVIDENCE * np.linalg.norm(terms))
