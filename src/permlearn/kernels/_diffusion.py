"""The heat kernel on the Cayley graph of all transpositions."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse
from scipy.stats import poisson

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.limits import check_item_count
from permlearn._runtime.options import check_number
from permlearn._runtime.state import saved_as
from permlearn.kernels._base import RankingKernel
from permlearn.kernels._tiles import Plan, loop_plan
from permlearn.rankings import Rankings, Spans

# Past this, the key of a cycle type nears 64 bits and the table takes seconds to build.
MAX_DIFFUSION_ITEMS = 32


@saved_as("DiffusionKernel")
class DiffusionKernel(RankingKernel):
    """The heat kernel on the graph that joins rankings one swap apart.

    It is ``exp(-beta L)`` for that graph's Laplacian L, scaled to a unit diagonal [1]_. A swap
    exchanges any two items, however far apart, so the value depends only on the cycle type of
    σ'σ⁻¹. It takes full rankings of up to 32 items. Once a table over the cycle types is built,
    each pair of rows costs n.

    Parameters
    ----------
    beta : float
        The diffusion time. At 0 only equal rankings are alike; by ``log(n) / n`` all are somewhat.

    See Also
    --------
    MallowsKernel : Counts swaps of neighbours, and takes ties and gaps.

    References
    ----------
    .. [1] R. Kondor and M. Barbosa, "Ranking with kernels in Fourier space", COLT, 2010.

    Examples
    --------
    >>> DiffusionKernel(beta=0.3)([[1, 2, 3, 4]], [[2, 3, 1, 4]]).round(6)
    array([[0.133582]])
    """

    _takes_gaps = False

    def __init__(self, beta: float = 0.3) -> None:
        self.beta = beta

    def _refuse(self, table: Rankings) -> None:
        way_out = "MallowsKernel takes ties, gaps and any number of items."
        check_item_count(table.n_items, MAX_DIFFUSION_ITEMS, "DiffusionKernel", way_out)
        super()._refuse(table)
        table.refuse_ties("DiffusionKernel", way_out)

    def _self_products(self, x: Rankings) -> Array:
        return np.ones(len(x))

    def _plan(self, x: Rankings, y: Rankings) -> Plan:
        heat = _heat(x.n_items, check_number("beta", self.beta))
        digits, keys, _ = _swap_graph(x.n_items)

        def compare(a: Spans, b: Spans) -> Array:
            return heat[np.searchsorted(keys, _cycle_keys(a.order, b.start, digits))]

        return loop_plan(lambda table: table.spans, compare, x.n_items)


@lru_cache(maxsize=16)
def _heat(n_items: int, beta: float) -> Array:
    """The kernel's value for each cycle type.

    The character formula subtracts huge, nearly equal terms. The same matrix is the law of a random
    walk after a Poisson number of swaps, whose terms are all positive, so that even the smallest
    values keep their relative precision.
    """
    _, keys, step = _swap_graph(n_items)
    # By beta · n = 60 the walk is uniform to within rounding.
    mean_swaps = min(beta, 60 / n_items) * n_items * (n_items - 1) / 2
    walk = np.zeros(len(keys))
    walk[0] = 1.0  # The identity has the smallest key.
    heat = np.zeros(len(keys))
    n_terms = int(mean_swaps + 12 * mean_swaps**0.5) + 3 * n_items + 30
    for chance in poisson.pmf(np.arange(n_terms), mean_swaps):
        heat += chance * walk
        walk = step @ walk
    return heat / heat[0]


@lru_cache(maxsize=4)
def _swap_graph(n_items: int) -> tuple[Array, Array, sparse.csr_array]:
    """The digit of each cycle length, the sorted keys of the cycle types, and one random swap.

    A key is a mixed-radix number whose digits count the cycles of each length.
    """
    digits = [0, 1]
    for length in range(1, n_items):
        digits.append(digits[-1] * (n_items // length + 1))
    types = {sum(digits[c] for c in cycles): cycles for cycles in _partitions(n_items, n_items)}
    index = {key: number for number, key in enumerate(sorted(types))}
    swaps: Counter[tuple[int, int]] = Counter()
    for key, cycles in types.items():
        count = Counter(cycles)
        for a, b in combinations_with_replacement(count, 2):  # A swap joins two cycles,
            if ways := a * b * (count[a] * count[b] if a != b else count[a] * (count[a] - 1) // 2):
                swaps[index[key], index[key - digits[a] - digits[b] + digits[a + b]]] += ways
        for c in count:  # or splits one.
            for a in range(1, c // 2 + 1):
                ways = count[c] * (c if 2 * a < c else a)
                swaps[index[key], index[key - digits[c] + digits[a] + digits[c - a]]] += ways
    where = np.array(list(swaps), dtype=int).reshape(-1, 2).T
    chances = np.array(list(swaps.values())) / max(1, n_items * (n_items - 1) // 2)
    step = sparse.csr_array((chances, tuple(where)), shape=(len(index), len(index)))
    return np.array(digits), np.array(list(index)), step


def _partitions(total: int, largest: int) -> Iterator[tuple[int, ...]]:
    if total == 0:
        yield ()
    for part in range(min(total, largest), 0, -1):
        for rest in _partitions(total - part, part):
            yield (part, *rest)


@jit
def _cycle_keys(x_order: Array, y_start: Array, digits: Array) -> Array:
    keys = np.zeros((len(x_order), len(y_start)), np.int64)
    for i in range(len(x_order)):
        for j in range(len(y_start)):
            seen = 0
            for first in range(x_order.shape[1]):
                position, length = first, 0
                while not (seen >> position) & 1:
                    seen |= 1 << position
                    position = y_start[j, x_order[i, position]]
                    length += 1
                keys[i, j] += digits[length]
    return keys
