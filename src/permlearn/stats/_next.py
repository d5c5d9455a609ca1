"""Which comparisons to make next."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Seed, Table, make_generator
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number, listing
from permlearn._runtime.threads import serial_blas
from permlearn.exceptions import InputError
from permlearn.models import believe
from permlearn.stats._design import Design, measure_doubt

# Up to this many items, the choice allows for the covariances of their strengths.
_MOST_DENSE = 200


def next_comparisons(
    ranks: Table | None,
    n: int = 1,
    *,
    goal: str | int = "order",
    size: int = 2,
    confidence: float = 0.95,
    items: Iterable[Hashable] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Propose the comparisons that will teach most, and say whether more are needed.

    The model is that of `permlearn.leaderboard`. Each comparison is chosen as if the ones above it
    had been made, so the first few rows are a good batch too. Groups of items that never met are
    linked first. If dated results show drift, inactive items are left out.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array-like, DataFrame or None
        The results so far. With none, give None and the ``items``, or a table without rows.
    n : int, default=1
        How many comparisons to propose. The same one may come more than once.
    goal : {"order", "best"} or int, default="order"
        What to find out: the whole order, the best item, or which items are the top k.
    size : int, default=2
        How many items are to be ranked in each comparison.
    confidence : float, default=0.95
        How sure the answer must be to count as settled. That holds even if you look after each
        result, and stop as soon as it is settled.
    items : list, optional
        Items to add to those of ``ranks``.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    groups : array-like of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as their prompt or their judge.
    time : array-like of shape (n_rows,) or False, optional
        The date of each row, as in `permlearn.leaderboard`.
    random_state : int or generator, optional
        The seed that breaks ties, and deals the items of each comparison to its sides.

    Returns
    -------
    DataFrame
        ``n`` rows, the most useful first. The names are in ``first`` and ``second``, or for larger
        sets in ``item_1``, ``item_2`` and so on. Two columns are alike in every row: ``doubt``
        bounds the chance that the results so far answer the goal wrongly, and ``settled`` says
        whether that is within the ``confidence``. Items of equal strength keep a goal open.

    Examples
    --------
    Little is left to learn about c.

    >>> from permlearn import SparseRankings
    >>> games = SparseRankings.from_pairs(list("abac"), list("baca"))
    >>> proposed = next_comparisons(games, goal="best", sample_weight=[6, 5, 40, 2])
    >>> sorted(proposed.iloc[0, :2]), proposed["settled"].item()
    (['a', 'b'], False)
    """
    n = check_count("n", n)
    size = check_count("size", size, 2)
    level = 1 - check_number("confidence", confidence, 0, 1, strict=True)
    meaning = {"sample_weight": sample_weight, "groups": groups, "time": time}
    belief = believe(ranks, items, _MOST_DENSE, **meaning)
    n_items = len(belief.names)
    if size > n_items:
        raise InputError(
            f"A comparison takes {size} items, and there are {n_items}: "
            f"{listing(belief.names.tolist()) or 'none'}.",
            "Name more in " + option("items") + ".",
        )
    top = _check_goal(goal, n_items)
    doubt = measure_doubt(belief, top)
    if doubt <= level and _MOST_DENSE < n_items <= MAX_PAIRWISE_ITEMS:  # Worth making sure of.
        doubt = measure_doubt(believe(ranks, items, n_items, **meaning), top)

    # The votes so far vary the seed, or else a fixed one would deal every batch's sides alike.
    seed = int(make_generator(random_state).integers(2**32))
    rng = np.random.default_rng([seed, int(1e6 * np.abs(belief.means).sum())])
    design = Design(belief, top, rng)
    with serial_blas():
        chosen = rng.permuted([design.choose(size) for _ in range(n)], axis=1)
    columns = ["first", "second"] if size == 2 else [f"item_{at + 1}" for at in range(size)]
    named = {name: belief.names[own].tolist() for name, own in zip(columns, chosen.T, strict=True)}
    return pd.DataFrame(named).assign(doubt=doubt, settled=doubt <= level)


def _check_goal(goal: Any, n_items: int) -> int | None:
    """How many leading items are to be found, or None for the whole order."""
    if isinstance(goal, str) and goal in ("order", "best"):
        return 1 if goal == "best" else None
    if isinstance(goal, bool) or not isinstance(goal, Integral) or not 0 < int(goal) < n_items:
        raise InputError(
            option("goal", text="goal") + f" is {goal!r}.",
            f"Use 'order', 'best', or a number of leading items from 1 to {n_items - 1}.",
        )
    return int(goal)
