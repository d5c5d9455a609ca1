"""The Mallows distribution under the Ulam distance, which counts the items that must be moved.

The Robinson-Schensted correspondence makes a ranking into two Young tableaux of one shape, whose
first row is as long as the longest rising subsequence. So the rankings are counted by shape with
the hook-length formula, and drawn by choosing a shape and two tableaux.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.metrics import ulam_distance
from permlearn.models._mallows.moves import MOVES
from permlearn.models._mallows.search import EditDistance
from permlearn.rankings import Rankings


class Shapes(NamedTuple):
    """Young diagrams, each with the number of rankings that it stands for."""

    distances: Array
    log_counts: Array
    rows: Callable[[np.integer], Array]  #: the lengths of the rows of one diagram

    def by_distance(self, n_items: int) -> Array:
        """The logarithm of the number of rankings at each distance."""
        totals = np.full(n_items, -np.inf)
        np.logaddexp.at(totals, self.distances, self.log_counts)
        return totals


class Ulam(EditDistance):
    """The centre is searched for. The rest is exact while all the shapes can be listed."""

    kind = MOVES
    max_exact_items = 50

    def swap_cost(self, n_items: int) -> float:
        return n_items

    def measure(self, table: Rankings, center: Array) -> Array:
        return ulam_distance(table, center)

    def normaliser(self, dispersion: float, n_items: int) -> tuple[float, float]:
        logs = _count_rankings(n_items)[1] - dispersion * np.arange(n_items)
        return logsumexp(logs), softmax(logs) @ np.arange(n_items)

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        shapes = _count_rankings(shape[1])[0]
        counts = rng.multinomial(
            shape[0], softmax(shapes.log_counts - dispersion * shapes.distances)
        )
        drawn = [_draw_rankings(shapes.rows(k), counts[k], rng) for k in np.flatnonzero(counts)]
        return rng.permutation(np.concatenate(drawn))


@lru_cache(maxsize=2)
def _count_rankings(n_items: int) -> tuple[Shapes, Array]:
    shapes = all_shapes(n_items) if n_items <= Ulam.max_exact_items else random_shapes(n_items)
    return shapes, shapes.by_distance(n_items)


def all_shapes(n_items: int) -> Shapes:
    """Every partition of the items, built a row at a time."""
    rows, left, longest = np.empty((1, 0), np.int8), np.array([n_items]), np.array([n_items])
    for _ in range(n_items):
        choices = np.maximum(longest, 1)
        parent = np.repeat(np.arange(len(rows)), choices)
        length = (longest + choices.cumsum() - choices)[parent] - np.arange(len(parent))
        rows, left = np.column_stack([rows[parent], length.astype(np.int8)]), left[parent] - length
        longest = np.minimum(length, left)
    log_counts = 2 * (gammaln(n_items + 1) - np.log(_multiply_hooks(rows)))
    return Shapes(n_items - rows[:, 0], log_counts, lambda k: np.trim_zeros(rows[k]).astype(int))


def random_shapes(n_items: int) -> Shapes:
    """An unbiased stand-in for all the shapes, from a fixed seed.

    At distance d, what lies below the first row is a shape of d cells. It is drawn as the shape of
    a random ranking of d items, and weighted by the hooks of the first row.
    """
    n_paths = max(200, 10**6 // n_items)
    grown, log_hooks = _grow_shapes(n_paths, n_items, np.random.default_rng(0))
    paths, d = np.nonzero(np.isfinite(log_hooks))
    log_choices = gammaln(n_items + 1) - gammaln(n_items - d + 1) - log_hooks[paths, d]
    return Shapes(
        d,
        2 * log_choices - gammaln(d + 1) - math.log(n_paths),
        lambda k: np.append(n_items - d[k], np.bincount(grown[paths[k], : d[k]])),
    )


@jit
def _multiply_hooks(shapes: Array) -> Array:
    products = np.ones(len(shapes))
    for number, lengths in enumerate(shapes):
        height = len(lengths)
        for column in range(lengths[0]):
            while lengths[height - 1] <= column:
                height -= 1
            for row in range(height):
                products[number] *= lengths[row] - column + height - row - 1
    return products


@jit
def _grow_shapes(n_paths: int, n_items: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The row that each random insertion lengthens, and its effect on the hooks of a row above."""
    grown, log_hooks = np.zeros((n_paths, n_items), np.int16), np.full((n_paths, n_items), np.inf)
    tableau = np.empty((n_items, n_items))
    for path in range(n_paths):
        lengths, heights = np.zeros(n_items, np.int64), np.zeros(n_items, np.int64)
        for d in range(n_items):
            if lengths[0] > n_items - d:
                break
            product = 1.0
            for column in range(lengths[0]):
                product *= 1 + heights[column] / (n_items - d - column)
            log_hooks[path, d] = math.log(product)
            value, column = rng.random(), n_items
            for row in range(n_items):
                column = min(column, lengths[row])
                while column and tableau[row, column - 1] > value:
                    column -= 1
                tableau[row, column], value = value, tableau[row, column]
                if column == lengths[row]:
                    grown[path, d] = row
                    lengths[row] += 1
                    heights[column] += 1
                    break
    return grown, log_hooks


@jit
def _remove_corner(lengths: Array, n_cells: int, rng: np.random.Generator) -> int:
    """Take off the cell that holds the largest entry of a uniform tableau, by the hook walk."""
    row, column = 0, int(rng.random() * n_cells)
    while column >= lengths[row]:
        column -= lengths[row]
        row += 1
    while True:
        arm, leg = lengths[row] - column - 1, 0
        while row + leg + 1 < len(lengths) and lengths[row + leg + 1] > column:
            leg += 1
        if arm + leg == 0:
            lengths[row] -= 1
            return row
        step = 1 + int(rng.random() * (arm + leg))
        row, column = (row, column + step) if step <= arm else (row + step - arm, column)


@jit
def _draw_rankings(shape: Array, n_samples: int, rng: np.random.Generator) -> Array:
    """Fill one uniform tableau, and empty it by reverse insertion in the order of another."""
    n_items = shape.sum()
    ranks = np.empty((n_samples, n_items), np.int64)
    tableau = np.empty((len(shape), shape[0]), np.int64)
    for sample in range(n_samples):
        lengths = shape.copy()
        for n_cells in range(n_items, 0, -1):
            row = _remove_corner(lengths, n_cells, rng)
            tableau[row, lengths[row]] = n_cells
        lengths = shape.copy()
        for n_cells in range(n_items, 0, -1):
            corner = _remove_corner(lengths, n_cells, rng)
            column = lengths[corner]
            value = tableau[corner, column]
            for row in range(corner - 1, -1, -1):
                while column + 1 < lengths[row] and tableau[row, column + 1] < value:
                    column += 1
                tableau[row, column], value = value, tableau[row, column]
            ranks[sample, n_cells - 1] = value
    return ranks
