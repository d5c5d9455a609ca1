"""The linear ordering problem: order the items of a matrix to maximise the sum above its diagonal.

One solver serves the Kemeny pre-image, the Kemeny consensus and the centre of a Mallows model.
"""

from permlearn.ordering._batch import BatchSolver, OrderingBatch, count_items, solve_orderings
from permlearn.ordering._components import order_matrix
from permlearn.ordering._insertion import improve, quantise, walk_plateau
from permlearn.ordering._optima import all_optimal_orders
from permlearn.ordering._precision import net_margin
from permlearn.ordering._solve import (
    RAISE_TIME_LIMIT,
    OrderingResult,
    check_orderable,
    check_time_limit,
    solve_ordering,
)
from permlearn.ordering._uniqueness import crossed_boundaries, find_rivals
from permlearn.ordering._weak_orders import MAX_EXACT_TIED_ITEMS, tie_rankings

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["OrderingBatch", "OrderingResult", "solve_ordering", "solve_orderings"]
