"""The Plackett-Luce log-likelihood and its derivatives, from a utility for each entry of each row.

A row is a sequence of stages, each a single entry or a tie, that finish before all the rest. A
stage's probability depends only on ``worth / total worth of the rest``, so running sums give the
gradient in linear time.

The information matrix, which is minus the Hessian, is the Laplacian of a graph on each row's
entries. The edge from an entry a to a later entry b weighs ``factor[a] * worth[b]``, so products
with it take linear time too. Only the edges within a tie, other than the last, are stored.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from permlearn._choice.terms import Edges
from permlearn._choice.ties import integrate_tie
from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit

# Utilities this far from the middle of their range still give worths whose sums are finite.
_REACH = 690


class _Graph(NamedTuple):
    """The rows, and the edges between their entries."""

    indptr: Array
    columns: Array  #: each entry's place among the worths
    worth: Array
    weights: Array
    factor: Array
    joined: Array  #: whether an entry and the next are in one tie whose edges are stored
    tie_ends: Array  #: the two columns of each stored edge
    tie_edges: Array


class EntryLikelihood:
    """The weighted log-likelihood of rows, with its derivatives in ``utilities``.

    ``indptr`` and ``levels`` are as in a `SparseTable`. There is one utility (log-worth) for each
    entry, unless ``columns`` says which one each entry takes. A last tie is a top-k list, so one
    last entry with the ``logsumexp`` of their utilities can stand for any number of unlisted
    items. Without ``curvature``, only the value and the gradients are available.
    """

    def __init__(
        self,
        indptr: Array,
        levels: Array,
        utilities: Array,
        weights: Array,
        *,
        columns: Array | None = None,
        curvature: bool = True,
    ) -> None:
        n_entries, self.size = len(levels), len(utilities)
        if columns is None:
            columns = np.arange(n_entries, dtype=np.int32)
            if n_entries and np.ptp(utilities) > _REACH:
                utilities = _centre_rows(indptr, utilities)
        n_edges = _count_tie_edges(indptr, levels) if curvature else 0
        self._graph = _Graph(
            indptr,
            columns.view(np.uint32),
            to_worth(utilities)[0],
            np.ascontiguousarray(weights),
            np.empty(n_entries),
            np.zeros(n_entries, bool),
            np.empty((n_edges, 2), np.uint32),
            np.zeros(n_edges),
        )
        self._by_entry = np.empty(n_entries)
        self.gradient = np.zeros(self.size)
        #: Of each row, without its weight.
        self.log_probabilities = _differentiate(self._graph, levels, self._by_entry, self.gradient)
        self.value = float(np.einsum("i,i", weights, self.log_probabilities))

    @cached_property
    def diagonal(self) -> Array:
        """The diagonal of the information matrix."""
        return _sum_neighbours(self._graph, np.ones(self.size))

    def product(self, vector: Array) -> Array:
        """The information matrix times a vector."""
        return self.diagonal * vector - _sum_neighbours(self._graph, np.ascontiguousarray(vector))

    def row_gradients(self) -> sparse.csr_array:
        """The weighted gradient of each row."""
        graph = self._graph
        cells = self._by_entry, graph.columns.astype(np.int32), graph.indptr.astype(np.int32)
        return sparse.csr_array(cells, (len(graph.weights), self.size), copy=True)

    def edges(self, n_tied: Array | int = 0) -> Edges:
        """The graph whose Laplacian is the information matrix. A row of k entries has k² / 2.

        The edges of each row's last ``n_tied`` entries, which tie, are left to `tie_edges`.
        """
        graph = self._graph
        lengths = np.diff(graph.indptr) - n_tied
        most = int(lengths @ (lengths - 1)) // 2
        edges = Edges(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most))
        count = _list_edges(graph, graph.indptr[:-1] + lengths, *edges)
        return Edges(*(part[:count] for part in edges))

    def tie_edges(self, n_tied: Array) -> tuple[Array, Array]:
        """Those edges as two factors: that of a and b weighs ``u[a] * v[b] + u[b] * v[a]``."""
        graph = self._graph
        lengths = np.diff(graph.indptr)
        is_tied = np.arange(len(graph.factor)) >= np.repeat(graph.indptr[1:] - n_tied, lengths)
        u = np.repeat(graph.weights, lengths) * graph.factor * (1 - is_tied / 2)
        return u, graph.worth[graph.columns] * is_tied

    def sparse_information(self) -> sparse.csr_array:
        """The information matrix, in which a row of k entries fills k² cells."""
        first, second, weights = self.edges()
        half = sparse.csr_array((weights, (first, second)), (self.size,) * 2)
        return sparse.csr_array(sparse.diags_array(self.diagonal) - half - half.T)

    def information(self) -> Array | sparse.csr_array:
        """The information matrix, in whichever form is the cheaper to build."""
        lengths = np.diff(self._graph.indptr)
        if self.size > 512 and 16 * (lengths @ lengths) < self.size**2:
            return self.sparse_information()
        return _dense_laplacian(self._graph, self.size)

    def blocks(self, width: int) -> Array:
        """The information matrix's diagonal blocks, where no row has columns in two of them."""
        return _dense_laplacian(self._graph, width).reshape(-1, width, width)


def to_worth(utilities: Array) -> tuple[Array, float]:
    """Worths that neither overflow nor vanish, and what was taken off their logarithms."""
    low, high = (utilities.min(), utilities.max()) if len(utilities) else (0, 0)
    middle = (low + high) / 2
    return np.exp(np.clip(utilities - middle, -_REACH, _REACH)), middle


def _centre_rows(indptr: Array, utilities: Array) -> Array:
    lengths = np.diff(indptr)
    starts = indptr[:-1][lengths > 0]
    middles = (np.minimum.reduceat(utilities, starts) + np.maximum.reduceat(utilities, starts)) / 2
    return utilities - np.repeat(middles, lengths[lengths > 0])


@jit
def _count_tie_edges(indptr: Array, levels: Array) -> int:
    count = 0
    for row in range(len(indptr) - 1):
        run = 0
        end = indptr[row + 1]
        if end - indptr[row] > 2 and levels[end - 1] < end - indptr[row]:
            for at in range(indptr[row] + 1, end):
                run = run + 1 if levels[at] == levels[at - 1] != levels[end - 1] else 0
                count += run
    return count


@jit
def _differentiate(graph: _Graph, levels: Array, by_entry: Array, gradient: Array) -> Array:
    """Each row's log-probability. Fills in the gradients and the graph's edges."""
    indptr, columns, worth, weights, factor, joined, tie_ends, tie_edges = graph
    values = np.zeros(len(weights))
    edge = 0
    longest = 0
    for row in range(len(weights)):
        longest = max(longest, indptr[row + 1] - indptr[row])
    own, tail = np.empty(longest), np.empty(longest + 1)
    zero, one = np.uint64(0), np.uint64(1)  # Unsigned indices need no check for a minus sign.
    for row in range(len(weights)):
        begin, count = np.uint64(indptr[row]), np.uint64(indptr[row + 1] - indptr[row])
        # Each entry's worth, and the total worth of it and all that follow.
        total = tail[count] = 0.0
        for back in range(count):
            place = count - one - back
            own[place] = worth[columns[begin + place]]
            total += own[place]
            tail[place] = total
        # What the earlier stages add to the derivatives of the entries left, per share of worth.
        first_order = second_order = 0.0
        weight = weights[row]
        product = 1.0  # Of the single stages' shares, which saves a logarithm for each.
        first = zero
        while first < count:
            # The next stage: the entries from `first` on that share its level.
            at = begin + first
            inverse = 1 / tail[first]
            size = one
            while first + size < count and levels[at + size] == levels[at]:
                size += one
            rest = tail[first + size]
            kept = rest * inverse
            if size == one:
                share = own[first] * inverse
                if product * share < 1e-250:
                    values[row] += np.log(product) + np.log(own[first]) + np.log(inverse)
                    product = 1.0
                else:
                    product *= share
                by_entry[at] = score = weight * (kept - share * first_order)
                gradient[columns[at]] += score
                factor[at] = share * (second_order + 1) * inverse
                first_order = (first_order + 1) * kept
                second_order = (second_order + 1) * kept * kept
                first += one
                continue
            is_last = first + size == count  # Then the stage is certain.
            if not is_last:
                mixed = tie_edges[edge : edge + np.int64(size * (size - one)) // 2]
                odds = np.empty(size)
                for i in range(size):
                    odds[i] = own[first + i] / rest
                    joined[at + i] = i + one < size
                tie = slice(at, at + size)
                values[row] += integrate_tie(odds, by_entry[tie], factor[tie], mixed)
            total_score = total_hessian = 0.0
            for i in range(size):
                score, hessian = (0.0, 0.0) if is_last else (by_entry[at + i], factor[at + i])
                share = own[first + i] * inverse
                by_entry[at + i] = weight * (score - share * first_order)
                gradient[columns[at + i]] += by_entry[at + i]
                earlier = share * second_order * inverse
                factor[at + i] = earlier if is_last else earlier - hessian / rest
                if len(tie_edges) and not is_last:
                    for j in range(i):
                        tie_ends[edge, 0] = columns[at + i]
                        tie_ends[edge, 1] = columns[at + j]
                        tie_edges[edge] = weight * (tie_edges[edge] + earlier * own[first + j])
                        edge += 1
                total_score += score
                total_hessian += hessian
            first_order = first_order * kept + total_score
            second_order = second_order * kept**2 + total_hessian + total_score
            first += size
        values[row] += np.log(product)
    return values


@jit
def _sum_neighbours(graph: _Graph, vector: Array) -> Array:
    """The graph's adjacency matrix times a vector."""
    indptr, columns, worth, weights, factor, joined, tie_ends, tie_edges = graph
    sums = np.zeros(len(vector))
    for row in range(len(weights)):
        begin = indptr[row]
        end = indptr[row + 1]
        weight = weights[row]
        if end - begin == 2:
            a, b = columns[begin], columns[begin + 1]
            edge = weight * (factor[begin] * worth[b])
            sums[a] += edge * vector[b]
            sums[b] += edge * vector[a]
            continue
        earlier = total = 0.0
        for at in range(begin, end):
            sums[columns[at]] += weight * (worth[columns[at]] * earlier)
            total += factor[at] * vector[columns[at]]
            earlier = earlier if joined[at] else total
        later = total = 0.0
        for at in range(end - 1, begin - 1, -1):
            later = later if joined[at] else total
            sums[columns[at]] += weight * (factor[at] * later)
            total += worth[columns[at]] * vector[columns[at]]
    for tie in range(len(tie_edges)):
        sums[tie_ends[tie, 0]] += tie_edges[tie] * vector[tie_ends[tie, 1]]
        sums[tie_ends[tie, 1]] += tie_edges[tie] * vector[tie_ends[tie, 0]]
    return sums


@jit
def _list_edges(graph: _Graph, ends: Array, first: Array, second: Array, edges: Array) -> int:
    """Fill in each edge's two columns and its weight, and count the edges."""
    indptr, columns, worth, weights, factor, joined, tie_ends, tie_edges = graph
    count = 0
    for row in range(len(weights)):
        end = after = ends[row]
        for at in range(end - 1, indptr[row] - 1, -1):
            if not joined[at]:
                after = at + 1
            for later in range(after, end):
                first[count] = columns[at]
                second[count] = columns[later]
                edges[count] = weights[row] * (factor[at] * worth[columns[later]])
                count += 1
    for tie in range(len(tie_edges)):
        first[count] = tie_ends[tie, 0]
        second[count] = tie_ends[tie, 1]
        edges[count] = tie_edges[tie]
        count += 1
    return count


@jit
def _dense_laplacian(graph: _Graph, width: int) -> Array:
    """The diagonal blocks of this width, one below the other."""
    indptr, columns, worth, weights, factor, joined, tie_ends, tie_edges = graph
    size = len(worth)
    # Without ties, factor / worth rises along a row, so an edge is the two worths times the lesser
    # of the two ratios. That needs no order of the entries, and vectorises, if they are moderate.
    by_ratios = size == width > 16
    matrix = np.zeros((size, width))
    n_plain = 0
    n_long = min(2 * len(factor) // size, len(weights)) + 4 if by_ratios else 0
    ratios = np.zeros((n_long, (width + 15) // 16 * 16))
    for row in range(len(weights)):
        begin = indptr[row]
        end = indptr[row + 1]
        weight = weights[row]
        is_plain = is_long = by_ratios and 2 * (end - begin) > size
        if is_long:
            for at in range(np.uint64(begin), np.uint64(end)):
                ratio = weight * (factor[at] / worth[columns[at]])
                ratios[np.uint64(n_plain), columns[at]] = ratio
                is_plain &= (not joined[at]) & (1e-150 < ratio < 1e150)
        if is_plain:
            n_plain += 1
            continue
        if is_long:
            for i in range(size):
                ratios[n_plain, i] = 0.0
        after = end
        corner = 0  # The first column of the row's own diagonal block.
        if end > begin and width < size:
            corner = columns[begin] // width * width
        for at in range(end - 1, begin - 1, -1):
            after = after if joined[at] else at + 1
            own = columns[at]
            own_factor = factor[at]
            for later in range(np.uint64(after), np.uint64(end)):
                other = columns[later]
                matrix[own, np.uint64(other - corner)] += weight * (own_factor * worth[other])
    for tie in range(len(tie_edges)):
        matrix[tie_ends[tie, 0], tie_ends[tie, 1] % width] += tie_edges[tie]
    lesser = _sum_minima(ratios, n_plain)
    for corner in range(0, size, width):
        for i in range(width):
            for j in range(i):
                edge = matrix[corner + i, j] + matrix[corner + j, i]
                edge += lesser[i, j] * worth[i] * worth[j] if n_plain else 0.0
                matrix[corner + i, j] = matrix[corner + j, i] = -edge
                matrix[corner + i, i] += edge
                matrix[corner + j, j] += edge
    return matrix


@jit
def _sum_minima(values: Array, n_rows: int) -> Array:
    """Below the diagonal, the sum over rows of the lesser of two columns' values.

    It takes four rows and sixteen columns at a time, so both must be padded with zeros.
    """
    sums = np.zeros((values.shape[1], values.shape[1]))
    for row in range(0, n_rows, 4):
        a = values[row]
        b = values[row + 1]
        c = values[row + 2]
        d = values[row + 3]
        for i in range(len(sums)):
            p = a[i]
            q = b[i]
            r = c[i]
            s = d[i]
            line = sums[i]
            for j in range((i + 15) // 16 * 16):
                line[j] += (min(p, a[j]) + min(q, b[j])) + (min(r, c[j]) + min(s, d[j]))
    return sums
