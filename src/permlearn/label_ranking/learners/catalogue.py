"""The learners by name, and which of them take part in a task."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn.label_ranking.learners.base import Constant, Learner, affordable
from permlearn.label_ranking.learners.blend import Blend
from permlearn.label_ranking.learners.boosting import Boosting
from permlearn.label_ranking.learners.borda import Borda
from permlearn.label_ranking.learners.forest import Forest
from permlearn.label_ranking.learners.linear import Linear
from permlearn.label_ranking.learners.listwise_linear import ListwiseLinear
from permlearn.label_ranking.learners.listwise_network import ListwiseNetwork
from permlearn.label_ranking.learners.machines import PairMachines
from permlearn.label_ranking.learners.neighbors import Neighbors
from permlearn.label_ranking.learners.network import Network
from permlearn.label_ranking.learners.ridge import KernelRidge
from permlearn.label_ranking.learners.scales import average_scales, learn_scales
from permlearn.label_ranking.learners.sparse_ridge import SparseRidge
from permlearn.label_ranking.learners.task import EFFORTS, Task
from permlearn.rankings import Rankings, check_rankings, pair_signs

#: The learners of target vectors that a user can name.
REGRESSORS: dict[str, Callable[[], Learner]] = {
    "ridge": KernelRidge,
    "knn": Neighbors,
    "forest": Forest,
    "neural": Network,
    "linear": Linear,
    "boosting": Boosting,
}
#: The values of ``regressor``.
NAMES = ("auto", *REGRESSORS)
#: Those that have a listwise form, which takes words and sparse matrices as they are.
LISTWISE_NAMES = ("auto", "linear", "neural")

#: What the learners of target vectors hold at once for each target of each row.
BYTES_A_TARGET = 48
# Past this many items, an exact order for each predicted row would cost more than it gains.
_MOST_ORDERED_ITEMS = 40
# A list is short if it holds a third of the items at most, and leaves out at least this many.
_LEAST_UNLISTED = 6
# What medium effort affords the regressors, over all rows. Their work grows with the rows in any
# case, so the first few targets of each row are free.
_MOST_PAIRS = 2**22
_FREE_PAIRS = 200
_MOST_POSITIONS = 2**20
_FREE_POSITIONS = 32
# Past this many tagged documents, medium effort holds out one fold.
_MANY_DOCUMENTS = 500
# On fewer rows, boosted trees double the time of a blend and leave it no more accurate.
_LEAST_BOOSTED_ROWS = 2500


def default_regressors(task: Task) -> dict[str, Learner]:
    """The members of the default blend that learn target vectors."""
    scales = learn_scales(task)
    # With few rows for each scale, held-out rows that helped to learn them flatter the ridge.
    is_small = task.is_tiny or len(task) <= min(10 * task.means.X.shape[1], 1000)
    members = {
        "neural": Network(),
        "forest": Forest(),
        "ridge": KernelRidge(average_scales(scales), scales if is_small else None),
        "quadratic": Linear(squares=True),
        "linear": Linear(),
        "knn": Neighbors(scales),
        "svm": PairMachines(),
    }
    if task.effort >= EFFORTS["high"] and len(task) >= _LEAST_BOOSTED_ROWS:
        members["boosting"] = Boosting()
    return members


def default_listwise(task: Task) -> dict[str, Learner]:
    """The members of the default blend that learn utilities from whole rankings."""
    members = {
        "sparse ridge": SparseRidge(),
        "listwise linear": ListwiseLinear(),
        "listwise neural": ListwiseNetwork(),
    }
    # Beside the ridge, the linear model adds little unless the rows are few, and it costs the most.
    is_costly = len(task.folds) == 1 or 7 * members["listwise linear"].cost(task) > 1
    if is_costly and _is_tagging(task):
        del members["listwise linear"]
    return members


def choose_regressor(name: str, task: Task) -> Learner:
    """The learner of the task's target vectors."""
    if not task.folds:
        return Constant()
    if name == "auto":
        return Blend().of(affordable(default_regressors(task), task))
    return REGRESSORS[name]()


def choose_ranker(name: str, task: Task) -> tuple[Learner, Task]:
    """The learner of the task's rankings, and the task with whatever targets it needs.

    The regressors learn the pair signs; if those cost too much, the positions; and if those do
    too, they drop out. The listwise learners cover whatever the pair signs leave out.
    """
    has_listwise_form = name in LISTWISE_NAMES
    if has_listwise_form and not _suits_regressors(task):
        if _is_tagging(task):
            task = replace(task, most_cross_validated=int(_MANY_DOCUMENTS * task.effort))
        return Blend().of(_choose_listwise(name, task)), task

    # A regressor without a listwise form has nothing to share its budget with.
    on_pairs = _pair_cost(task) <= (1 if has_listwise_form else 8)
    members: dict[str, Learner] = {}
    if has_listwise_form and (not on_pairs or _has_words(task) or _has_short_lists(task)):
        members = _choose_listwise(name, task)
        if name != "auto" or not (on_pairs or _position_cost(task) <= 1):
            return Blend().of(members), task

    task = _with_pair_signs(task) if on_pairs else _with_positions(task)
    regressor = choose_regressor(name, task)
    can_order = task.n_items <= _MOST_ORDERED_ITEMS or not has_listwise_form
    if on_pairs and can_order and not members:
        return regressor, task
    return Blend().of(members | {"pairs": Borda().of(regressor)}), task


def can_tabulate(n_rows: int, n_items: int) -> bool:
    """Whether the regressors could afford such a table of positions, at the highest effort."""
    return n_rows * (n_items - _FREE_POSITIONS) <= _MOST_POSITIONS * max(EFFORTS.values())


def centred_positions(table: Rankings) -> Array:
    """Each item's mid-rank among those that its row ranks, from -1/2 to 1/2; 0 if unranked."""
    middles = (table.spans.start + table.spans.size / 2) / np.maximum(table.n_ranked, 1)[:, None]
    return np.where(table.levels > 0, middles - 0.5, 0)


def _with_pair_signs(task: Task) -> Task:
    table = _dense_table(task, task.n_items * (task.n_items - 1) // 2)
    signs = pair_signs(table, mask_gaps=True, dtype=np.float32)
    return task.with_targets(signs, has_pair_signs=True)


def _with_positions(task: Task) -> Task:
    table = _dense_table(task, task.n_items)
    mean_signs = np.where(table.levels > 0, -2 * centred_positions(table), np.nan)
    return task.with_targets(mean_signs.astype(np.float32))


def _dense_table(task: Task, n_targets: int) -> Rankings:
    way_out = "Use fewer rows or items, or the default regressor."
    shape = len(task.observed), n_targets
    check_array_size(shape, "Regressing on a table", way_out, BYTES_A_TARGET)
    return check_rankings(task.observed.table)


def _choose_listwise(name: str, task: Task) -> dict[str, Learner]:
    if name == "linear" or not task.folds:
        return {"listwise linear": ListwiseLinear()}
    if name == "neural":
        return {"listwise neural": ListwiseNetwork()}
    return affordable(default_listwise(task), task)


def _has_words(task: Task) -> bool:
    """Whether there are features that only the listwise learners read whole."""
    return sparse.issparse(task.inputs.wide)


def _is_tagging(task: Task) -> bool:
    """Whether the ridge takes part. It needs no folds, and one is then enough for the others."""
    return _has_words(task) and SparseRidge().cost(task) <= 1


def _has_short_lists(task: Task) -> bool:
    """Whether most pairs are of two items that a row does not list, and so say nothing."""
    table = task.observed.table
    if isinstance(table, Rankings):
        n_before_last = (table.levels < table.n_levels[:, None]).sum(axis=1)
        lengths = np.where(table.gapped, table.n_ranked, n_before_last)
    else:
        lengths = table.lengths
    most_listed = min(task.n_items / 3, task.n_items - _LEAST_UNLISTED)
    return _mean_over_rows(task, lengths) <= most_listed


def _pair_cost(task: Task) -> float:
    """The cost of regressing on the pair signs, as in `Learner.cost`."""
    table = task.observed.table
    n_pairs = task.n_items * (task.n_items - 1) / 2
    cost = len(table) * (n_pairs - _FREE_PAIRS) / (_MOST_PAIRS * task.effort)
    # Each pair that has gaps is a problem of its own, and those of a short list are mostly ties.
    if _mean_over_rows(task, table.gapped) > 0 or _has_short_lists(task):
        cost *= 4
    return cost


def _position_cost(task: Task) -> float:
    """The cost of regressing on the positions. Those of short lists are never free."""
    n_targets = task.n_items if _has_short_lists(task) else task.n_items - _FREE_POSITIONS
    n_rows = max(len(task), len(task.observed) / 16)  # Merging rows costs less than fitting.
    return n_rows * n_targets / (_MOST_POSITIONS * task.effort)


def _suits_regressors(task: Task) -> bool:
    """Whether there are dense features, and the rows rank enough of the items."""
    n_ranked = _mean_over_rows(task, task.observed.table.n_ranked)
    return task.inputs.dense is not None and n_ranked >= task.n_items / 4


def _mean_over_rows(task: Task, values: Array) -> float:
    """Rounded, so that rows which are all alike give just their value."""
    return round(float((task.membership @ values).mean()), 9)
