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
    valid: float  #: those, or ties in one of the usual notations
    like_ratings: bool

    @property
    def is_ranks(self) -> bool:
        return self.valid >= NEARLY_ALL and not self.like_ratings


def judge_rows(values: Array) -> dict[str, Array]:
    """For each row, which ways of writing a ranking it fits."""
    table = check_rankings(np.clip(values, -1e9, 1e9))
    blank, (_, start, size) = np.isnan(values), table.spans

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
        "count": table.n_ranked,
    }


def weigh(values: Array) -> Evidence:
    values = values[~np.isnan(values).all(axis=1)]
    if len(values) == 0:
        return Evidence(0, 0, 0, False)
    rows = judge_rows(values)
    if rows["count"].max() < 2 or (values == 1).any(axis=1).mean() < 0.5:
        return Evidence(0, 0, 0, False)
    # With many items and a short scale, ratings use every step, and so pass for dense ranks.
    like_ratings = rows["sporting"].mean() < NEARLY_ALL and rows["distinct"].mean() <= 0.62
    like_ratings &= np.nanmax(values) <= 10
    perfect, strict, valid = (rows[kind].mean() for kind in ("perfect", "strict", "valid"))
    return Evidence(perfect, strict, valid, like_ratings)


class Block(NamedTuple):
    start: int
    stop: int
    #: A wider block that would be ranks too, where the rows cannot tell which is meant.
    rival: tuple[int, int] | None = None


def find_blocks(values: Array) -> list[Block]:
    """The blocks of ranks within a run of adjacent columns.

    A neighbouring column of small codes turns a block into a wider one with a tie in every row, so
    a block without ties is preferred to the one with ties around it.
    """
    width = values.shape[1]
    trim = width if width <= 30 else 5
    spans = [(a, b) for a in range(trim) for b in range(width, max(a + 1, width - trim), -1)]
    spans.sort(key=lambda span: span[0] - span[1])
    if width > 1 and weigh(values).strict >= NEARLY_ALL:
        return [_question_edges(values, 0, width)]
    evidence = {(a, b): weigh(values[:, a:b]) for a, b in spans}
    valid = [span for span in spans if evidence[span].is_ranks]
    perfect = _disjoint([span for span in valid if evidence[span].perfect >= NEARLY_ALL])
    blocks = []
    for a, b in _disjoint(valid):
        cores = [(c, d) for c, d in perfect if c < b and a < d]
        if evidence[a, b].strict >= NEARLY_ALL or judge_rows(values[:, a:b])["sporting"].all():
            blocks.append(_question_edges(values, a, b))
        elif cores:
            rival = (a, b) if len(values) < 8 and len(cores) == 1 else None
            blocks.extend(Block(*core, rival) for core in cores)
        elif narrower := _without_stray_edge(values, a, b):
            blocks.append(Block(*narrower, (a, b)))
        else:
            blocks.append(_question_edges(values, a, b))
    return sorted(set(blocks), key=lambda block: block.start)


def _disjoint(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    chosen: list[tuple[int, int]] = []
    for a, b in spans:
        if all(b <= c or d <= a for c, d in chosen):
            chosen.append((a, b))
    return chosen


def _question_edges(values: Array, a: int, b: int) -> Block:
    """Doubt an end column that is always filled in, and alone keeps the rows from being 1..k."""
    if len(values) >= 8 and b - a > 2 and weigh(values[:, a:b]).perfect < NEARLY_ALL:
        for edge, rest in ((a, (a + 1, b)), (b - 1, (a, b - 1))):
            others = judge_rows(values[:, slice(*rest)])
            is_filled = not np.isnan(values[others["count"] > 0, edge]).any()
            if is_filled and others["count"].any() and others["perfect"].all():
                return Block(*rest, (a, b))
    return Block(a, b)


def _without_stray_edge(values: Array, a: int, b: int) -> tuple[int, int] | None:
    """The block without an end column that is tied in every row, and not just for last place."""
    if len(values) < 8:
        return None
    for edge, rest in ((a, (a + 1, b)), (b - 1, (a, b - 1))):
        own, others = values[:, edge], values[:, slice(*rest)]
        present = ~np.isnan(own)
        always_tied = present.any() and (others == own[:, None]).any(axis=1)[present].all()
        if always_tied and (others > own[:, None]).any() and weigh(others).is_ranks:
            return rest
    return None
