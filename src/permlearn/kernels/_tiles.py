"""Fill a Gram matrix tile by tile, on threads, within a fixed amount of working memory."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.rankings._table import Rankings

_PANEL_BYTES = 96 * 2**20


@dataclass(frozen=True)
class Plan:
    """One algorithm for one kernel."""

    prepare: Callable[[Rankings], Any]  #: a block of rows in the form that ``compare`` reads
    compare: Callable[[Any, Any], Array]  #: the tile for two prepared blocks
    block_rows: float  #: the rows in a block, at most
    row_bytes: float  #: the size of one prepared row
    uses_blas: bool = False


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
    plan: Plan, x: Rankings, y: Rankings | None, finish: Callable[[Array, slice, slice], Array]
) -> Array:
    """The matrix of ``finish(tile, rows, columns)``. With ``y`` None, half is a mirror image."""
    other = x if y is None else y
    gram = np.empty((len(x), len(other)))
    size = max(1, int(min(plan.block_rows, _PANEL_BYTES / (plan.row_bytes + 1))))
    per_panel = _PANEL_BYTES / (size * (plan.row_bytes + 1))

    def panels(table: Rankings) -> list[list[slice]]:
        row_blocks = blocks(len(table), size)
        return [row_blocks[panel] for panel in blocks(len(row_blocks), per_panel)]

    def prepare(table: Rankings, panel: list[slice]) -> list[tuple[slice, Any]]:
        return map_threads(lambda rows: (rows, plan.prepare(table[rows])), panel)

    def fill(task: tuple[tuple[slice, Any], tuple[slice, Any]]) -> None:
        (rows, a), (columns, b) = task
        tile = finish(plan.compare(a, b), rows, columns)
        if y is None and rows == columns:
            tile = np.where(np.tri(len(tile), dtype=bool), tile, tile.T)
        elif y is None:
            gram[columns, rows] = tile.T
        gram[rows, columns] = tile

    with serial_blas() if plan.uses_blas else nullcontext():
        for i, x_panel in enumerate(panels(x)):
            left = prepare(x, x_panel)
            for j, y_panel in enumerate(panels(other)[: i + 1 if y is None else None]):
                right = left if y is None and i == j else prepare(other, y_panel)
                tasks = product(left, right)
                map_threads(fill, (t for t in tasks if y is not None or _in_lower_half(t)))
                del right, tasks
    return gram


def fill_diagonal(plan: Plan, x: Rankings) -> Array:
    """Each row compared with itself."""

    def diagonal(rows: slice) -> Array:
        prepared = plan.prepare(x[rows])
        return plan.compare(prepared, prepared).diagonal().astype(np.float64)

    return np.concatenate([diagonal(rows) for rows in blocks(len(x), plan.block_rows / 16)])


def _in_lower_half(task: tuple[tuple[slice, Any], tuple[slice, Any]]) -> bool:
    (rows, _), (columns, _) = task
    return rows.start >= columns.start
