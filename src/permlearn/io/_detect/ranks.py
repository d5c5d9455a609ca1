"""Tell whether a block of numbers holds ranks. Scores read as ranks would come out backwards."""

from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.rankings import check_rankings

#: What "nearly every row" means.
NEARLY_ALL = 0.9


class Evidence(NamedTuple):
    """Shares of the rows that are not blank."""

    perfect: float  #: exactly 1..k
    strict: float  #: distinct positions that fit the block's width
    is_ranks: bool


def classify_rows(values: Array) -> dict[str, Array]:
    """For each row, which ways of writing a ranking it fits."""
    table = check_rankings(np.clip(values, -1e9, 1e9))
    blank = np.isnan(values)
    _, start, size = table.spans

    def everywhere(holds: Array) -> Array:
        return np.asarray((holds | blank).all(axis=1))

    dense = everywhere(values == table.levels)
    sporting = everywhere(values == start + 1) | everywhere(values == start + (size + 1) / 2)
    fits = everywhere((values >= 1) & (values <= values.shape[1]) & (values == np.rint(values)))
    return {
        "perfect": dense & ~table.tied,
        "strict": fits & ~table.tied,
        "valid": (fits & ~table.tied) | dense | sporting,
        "sporting": sporting,
        "distinct": table.n_levels / np.maximum(table.n_ranked, 1),
    }


def rank_evidence(values: Array) -> Evidence:
    values = values[~np.isnan(values).all(axis=1)]
    if np.isfinite(values).sum(axis=1).max(initial=0) < 2 or (values == 1).any(axis=1).mean() < 0.5:
        return Evidence(0, 0, False)
    rows = classify_rows(values)
    # With many items and a short scale, ratings use every step, and so pass for dense ranks.
    like_ratings = rows["sporting"].mean() < NEARLY_ALL and rows["distinct"].mean() <= 0.62
    is_ranks = rows["valid"].mean() >= NEARLY_ALL and not (like_ratings and np.nanmax(values) <= 10)
    return Evidence(rows["perfect"].mean(), rows["strict"].mean(), bool(is_ranks))


def find_blocks(values: Array) -> list[tuple[slice, slice | None]]:
    """The blocks of ranks within a run of adjacent columns, each with any rival.

    A rival is a wider block that would be ranks too, where the rows cannot tell which is meant.

    A neighbouring column of small codes turns a block into a wider one with a tie in every row, so
    a block without ties is preferred to the one with ties around it.
    """
    width = values.shape[1]
    if rank_evidence(values).strict >= NEARLY_ALL:
        return [_question_edges(values, 0, width, ties=False)]
    trim = width if width <= 30 else 5
    spans = [(a, b) for a in range(trim) for b in range(width, max(a + 1, width - trim), -1)]
    evidence = {(a, b): rank_evidence(values[:, a:b]) for a, b in spans}
    valid = [span for span in spans if evidence[span].is_ranks]
    perfect = _disjoint([span for span in valid if evidence[span].perfect >= NEARLY_ALL])
    blocks = []
    for a, b in _disjoint(valid):
        cores = [slice(c, d) for c, d in perfect if c < b and a < d]
        if evidence[a, b].strict >= NEARLY_ALL or classify_rows(values[:, a:b])["sporting"].all():
            blocks.append(_question_edges(values, a, b, ties=False))
        elif cores:
            rival = slice(a, b) if len(values) < 8 and len(cores) == 1 else None
            blocks.extend((core, rival) for core in cores if (core, rival) not in blocks)
        else:
            blocks.append(_question_edges(values, a, b, ties=True))
    return blocks


def _disjoint(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The widest first."""
    chosen: list[tuple[int, int]] = []
    for a, b in sorted(spans, key=lambda span: span[0] - span[1]):
        if all(b <= c or d <= a for c, d in chosen):
            chosen.append((a, b))
    return chosen


def _question_edges(values: Array, a: int, b: int, ties: bool) -> tuple[slice, slice | None]:
    """Doubt an end column that alone keeps the rows from being 1..k, or is tied in every row."""
    block = slice(a, b)
    if len(values) < 8 or b - a < 3 or rank_evidence(values[:, block]).perfect >= NEARLY_ALL:
        return block, None
    for is_stray in (_is_always_tied, _spoils_rows) if ties else (_spoils_rows,):
        for edge, rest in ((a, slice(a + 1, b)), (b - 1, slice(a, b - 1))):
            if is_stray(values[:, edge], values[:, rest]):
                return rest, block
    return block, None


def _spoils_rows(own: Array, others: Array) -> bool:
    rows = np.isfinite(own[np.isfinite(others).any(axis=1)])
    return bool(len(rows) and rows.all() and classify_rows(others)["perfect"].all())


def _is_always_tied(own: Array, others: Array) -> bool:
    """And not just for last place."""
    is_tied = (others == own[:, None]).any(axis=1)[~np.isnan(own)].all()
    return bool(is_tied and (others > own[:, None]).any() and rank_evidence(others).is_ranks)
