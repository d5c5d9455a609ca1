"""From confident pairs to a partial order."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit


@jit
def keep_transitive(confident: Array, orders: Array) -> Array:
    """The confident pairs that follow each order, less any that would break transitivity.

    Pairs far apart are settled first. A pair stays only if all that it implies, together with the
    pairs kept so far, was kept too.
    """
    kept = np.zeros_like(confident)
    n_items = orders.shape[1]
    for row in range(len(orders)):
        ahead = kept[row]
        for span in range(n_items - 1, 0, -1):
            for start in range(n_items - span):
                i = orders[row, start]
                j = orders[row, start + span]
                if confident[row, i, j]:
                    breaks = False
                    for k in range(n_items):
                        breaks |= (ahead[k, i] > ahead[k, j]) | (ahead[j, k] > ahead[i, k])
                    ahead[i, j] = not breaks
    return kept
