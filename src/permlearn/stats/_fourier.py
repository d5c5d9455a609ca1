"""The Fourier transform on the symmetric group, for few items, in Young's orthogonal form.

A standard tableau is written as its contents: for each of 1..n, its cell's column less its row.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from permlearn._runtime.arrays import Array

Partition = tuple[int, ...]


@cache
def partitions(total: int, largest: int | None = None) -> tuple[Partition, ...]:
    """From ``(total,)`` down to ``(1, ..., 1)``."""
    firsts = range(min(total, largest or total), 0, -1)
    return tuple(
        (first, *rest) for first in firsts for rest in partitions(total - first, first)
    ) or ((),)


@cache
def kostka(shape: Partition, sizes: Partition) -> int:
    """The dimension of the part of a representation that shuffles within these ties leave fixed.

    With no ties, that is the dimension of the whole representation.
    """
    if not sizes:
        return 1
    total = 0
    for lower in product(
        *(range(b, a + 1) for a, b in zip(shape[1:], (*shape[2:], 0), strict=False))
    ):
        first = sum(sizes[1:]) - sum(lower)  # One tie comes off as a horizontal strip.
        if (*shape, 0)[1] <= first <= shape[0]:
            total += kostka(tuple(row for row in (first, *lower) if row), sizes[1:])
    return total


def squared_norms(codes: Array, weights: Array) -> dict[Partition, float]:
    """``‖f̂(λ)‖²`` for the function that gives these Lehmer codes these weights (Clausen's FFT)."""
    n_items = codes.shape[1]
    cells = np.ravel_multi_index(tuple(codes.T[::-1]), range(n_items, 0, -1))
    counts = np.bincount(cells, weights, math.factorial(n_items))
    transforms: dict[Partition, Array] = {(1,): counts[:, None, None]}
    for size in range(2, n_items + 1):
        transforms = {shape: _add_item(shape, transforms) for shape in partitions(size)}
    return {shape: float((matrix**2).sum()) for shape, matrix in transforms.items()}


def _add_item(shape: Partition, smaller: dict[Partition, Array]) -> Array:
    """Join the transforms of the cosets in which the last item passes 0, 1, ... of the others."""
    size, width = sum(shape), len(_tableaux(shape))
    restricted, at = np.zeros((len(smaller[(size - 1,)]), width, width)), 0
    for rest, _ in _corners(shape):
        stop = at + len(_tableaux(rest))
        restricted[:, at:stop, at:stop], at = smaller[rest], stop
    moves = [np.eye(width)]
    for position in range(size - 2, -1, -1):
        moves.append(_swap_matrix(shape, position) @ moves[-1])
    return (np.array(moves) @ restricted.reshape(-1, size, width, width)).sum(axis=1)


def _corners(shape: Partition) -> Iterator[tuple[Partition, int]]:
    """Each shape that has one cell fewer, and the content of that cell."""
    for row, (length, below) in enumerate(zip(shape, (*shape[1:], 0), strict=False)):
        if length > below:
            rest = (*shape[:row], length - 1, *shape[row + 1 :])
            yield tuple(part for part in rest if part), length - 1 - row


@cache
def _tableaux(shape: Partition) -> list[tuple[int, ...]]:
    return [(*t, content) for rest, content in _corners(shape) for t in _tableaux(rest)] or [()]


def _swap_matrix(shape: Partition, position: int) -> Array:
    """The matrix that exchanges a position with the next."""
    number = {tableau: at for at, tableau in enumerate(_tableaux(shape))}
    matrix = np.zeros((len(number), len(number)))
    for tableau, at in number.items():
        a, b = tableau[position : position + 2]
        matrix[at, at] = 1 / (b - a)
        if abs(b - a) > 1:
            swapped = (*tableau[:position], b, a, *tableau[position + 2 :])
            matrix[at, number[swapped]] = (1 - 1 / (b - a) ** 2) ** 0.5
    return matrix
