"""Walk two rankings with ties together.

A *cell* is a set of items that are tied with each other in both rankings. In the order of x's ties,
and of y's within each, every cell comes after all those that are ahead of it or level with it.
"""

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.rankings import Spans


@jit
def list_cells(x: Spans, i: int, y: Spans, j: int, item_at: Array, count_at: Array) -> None:
    """Sort the items that way, and give each cell's size at its first position."""
    n_items = len(item_at)
    count_at[:] = 0
    for position in range(n_items):
        item = y.order[j, position]
        first = x.start[i, item]
        item_at[first + count_at[first]] = item
        count_at[first] += 1
    count_at[n_items - 1] = 1
    for position in range(n_items - 2, -1, -1):
        a, b = item_at[position], item_at[position + 1]
        same = x.start[i, a] == x.start[i, b] and y.start[j, a] == y.start[j, b]
        count_at[position] = count_at[position + 1] + 1 if same else 1
