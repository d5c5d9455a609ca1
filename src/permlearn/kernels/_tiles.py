"""Fill a Gram matrix tile by tile, on threads, within a fixed amount of working memory."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.rankings import Rankings

_PANEL_BYTES = 96 * 2**20
_Block = tuple[slice, Any]


@dataclass(frozen=True)
class Plan:
    """One algorithm for one kernel."""

    prepare: Callable[[Rankings], Any]  #: a block of rows in the form that ``compare`` reads
    compare: Callable[[Any, Any], Array]  #: the tile for two prepared blocks
    block_rows: float  #: the rows in a block, at most
    row_bytes: float  #: the size of one prepared row
    uses_blas: bool = False
    mirror: bool = True  #: False where computing a tile is cheaper than writing its transpose


def feature_plan(features: Callable[[Rankings], Array], n_features: int) -> Plan:
    """Explicit features and matrix products."""
    return Plan(features, lambda a, b: a @ b.T, 512, 8 * n_features, uses_blas=True)


def loop_plan(
    prepare: Callable[[Rankings], Any], compare: Callable[[Any, Any], Array], steps: float
) -> Plan:
    """A compiled loop of about ``steps`` steps a pair, in tiles of a few milliseconds."""
    return Plan(prepare, compare, min(256, (2**19 / steps) ** 0.5), 48 * steps)


def check_gram_size(shape: tuple[int, ...]) -> None:
    check_array_size(
        shape,
        "A Gram matrix",
        "Use RankingClassifier or RankingRegressor, which never form it, Nystroem, or "
        "permlearn.distributed.gram_matrix.",
    )


def fill_gram(
    plan: Plan,
    x: Rankings,
    y: Rankings | None,
    divisor: float = 1.0,
    finish: Callable[[Array, slice, slice], Array] = lambda tile, rows, columns: tile,
) -> Array:
    """The matrix of ``finish(tile, rows, columns) / divisor``. With ``y`` None, x meets itself."""
    other = x if y is None else y
    mirror = y is None and plan.mirror
    gram = np.empty((len(x), len(other)))
    size = max(1, int(min(plan.block_rows, _PANEL_BYTES / (plan.row_bytes + 1))))
    per_panel = _PANEL_BYTES / (size * (plan.row_bytes + 1))

    def panels(table: Rankings) -> list[list[slice]]:
        row_blocks = blocks(len(table), size)
        return [row_blocks[panel] for panel in blocks(len(row_blocks), per_panel)]

    def prepare(table: Rankings, panel: list[slice]) -> list[_Block]:
        return map_threads(lambda rows: (rows, plan.prepare(table[rows])), panel)

    def fill(tiles: list[tuple[_Block, _Block]]) -> None:
        for (rows, a), (columns, b) in tiles:
            tile = finish(plan.compare(a, b), rows, columns)
            _store(tile, float(divisor), gram, rows.start, columns.start, mirror)

    def fill_panels(left: list[_Block], right: list[_Block]) -> None:
        tiles = [(a, b) for a in left for b in right if not mirror or a[0].start >= b[0].start]
        # Cheap tiles go a whole strip to a thread, so that each page of memory has one writer.
        tasks = blocks(len(tiles), 1 if plan.mirror else len(right))
        map_threads(fill, [tiles[task] for task in tasks])

    with serial_blas() if plan.uses_blas else nullcontext():
        for i, x_panel in enumerate(panels(x)):
            left = prepare(x, x_panel)
            for j, y_panel in enumerate(panels(other)[: i + 1 if mirror else None]):
                fill_panels(left, left if y is None and i == j else prepare(other, y_panel))
    return gram


@jit
def _store(tile: Array, divisor: float, gram: Array, row: int, column: int, mirror: bool) -> None:
    for i in range(tile.shape[0]):
        target = gram[row + i, column:]
        for j in range(tile.shape[1]):
            target[j] = tile[i, j] / divisor
    if mirror:
        for j in range(tile.shape[1]):
            target = gram[column + j, row:]
            for i in range(np.uint64(j if row == column else 0), np.uint64(tile.shape[0])):
                target[i] = tile[i, j] / divisor


def fill_diagonal(plan: Plan, x: Rankings) -> Array:
    """Each row compared with itself."""

    def diagonal(rows: slice) -> Array:
        prepared = plan.prepare(x[rows])
        return plan.compare(prepared, prepared).diagonal().astype(np.float64)

    return np.concatenate([diagonal(rows) for rows in blocks(len(x), plan.block_rows / 16)])
