"""The linear ordering problem: order the items of a matrix to maximise the sum above its diagonal.

One solver serves the Kemeny pre-image, the Kemeny consensus and the centre of a Mallows model.
It splits the majority graph into components, and each goes only as far down this list as it must:

1. Insertion moves, then a brief branch and bound with a table of subsets, for up to 62 items.
2. A compiled dual ascent on the relaxation by triples, which proves most real instances. Past 600
   items it is the only source of a bound.
3. Branch and cut, by the same ascent, with {0, ½}-cuts found as short odd cycles.
4. HiGHS, where the ascent stalls on margins of very different sizes: first on the relaxation, and
   then with its own branching, after fixing pairs by reduced cost.

A memetic search runs beside any slow proof. Where step 2 leaves a gap that no proof would close in
time, a second search takes the place of the later steps. The searches' orders are used only if time
runs out, which keeps finished runs repeatable.

Where the margins have a common divisor, as counts and shares of voters do, a gap below it is a
proof. No better order goes against a margin that exceeds the present loss, so such margins are
clipped. Bounds from multipliers allow for their own rounding, and a bound from HiGHS's branching is
trusted to ten digits of the largest margin.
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
