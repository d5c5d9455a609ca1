"""Why one item is ahead of another in one row: Shapley values of the probability that it is."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from permlearn._learning.features import as_table
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_count, listing
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.inspection._by_item import explain_by_item, takes_rankings
from permlearn.inspection._items import Rivals
from permlearn.inspection._lines import LineProbe, ranks_lines
from permlearn.inspection._probe import Probe, as_frame, find_name, row_weights
from permlearn.inspection._words import leave_words_out, list_words
from permlearn.rankings import sample_rows

# A walk has a row for each feature, so its cost is the square of their number.
MAX_EXPLAINED_FEATURES = 2000


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `explain` found. ``baseline`` and the parts add up to ``probability``.

    Attributes
    ----------
    first : item name
        The item whose lead is explained. For a model of rankings it is a class, or None.
    second : item name
        The item that it is compared with.
    probability : float
        The ranker's probability that ``first`` is ahead of ``second`` in this row. For a model of
        rankings, that of the first class against the second, or the predicted number.
    baseline : float
        The mean of that probability over the rows that this one is compared with.
    parts : DataFrame
        A row for each feature, the largest part first: its ``value`` in this row, its ``part``,
        which is positive if it favours ``first``, and the standard ``error`` due to sampling.
        For a model of rankings the rows are items, and the value is the item's position.
    words : DataFrame or None
        For an `ItemRanker` that reads text, a row for each ``item``, ``feature`` and ``word`` of
        the two lines: the ``effect`` of the word on its line's log-odds of being first.
    """

    first: Hashable
    second: Hashable
    probability: float
    baseline: float
    parts: pd.DataFrame
    words: pd.DataFrame | None = None


def explain(
    ranker: Any,
    X: Table,
    row: Any,
    first: Hashable | None = None,
    second: Hashable | None = None,
    *,
    sample_weight: Any = None,
    n_samples: int = 100,
    random_state: Seed = None,
) -> Explanation:
    """Say which features put one item ahead of another in one row, in parts that add up.

    The parts are Shapley values of the probability that the first item is ahead, with a tie as
    half. Without `predict_pairwise`, or past 200 items, that probability is 0 or 1. A walk starts
    from a row of X and takes over this row's features one at a time, in random order, and each
    feature is credited with the change that it makes. So the parts add up exactly, although each
    is an estimate.

    A model from `permlearn.rank_inputs` is explained by item, for any number of items. Each of its
    terms is shared equally among the items in it, and the parts say why one class is likelier than
    another, or why the predicted number differs from the usual one. The baseline is then the
    probability at the mean log-odds.

    Parameters
    ----------
    ranker : label ranker, ItemRanker, model of rankings or pipeline
        The fitted model. For an `ItemRanker`, ``row`` is the position of a line in X, which is by
        default ``first``, and features are taken over from other sets. Lines without names go by
        their positions.
    X : array-like, data frame or sparse matrix of shape (rows, features), or RankingData
        The typical rows that this one is compared with, of at most 2,000 features, or the
        rankings or scores that a model of rankings takes.
    row : int, mapping, series or table of one row
        The row to explain: its position in X, counted from 0, or its features.
    first, second : item names, optional
        The items or classes to compare. Each is by default the best other one for this row.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row of X.
    n_samples : int
        How many orders are walked, each forwards and backwards. If X has more rows than this, a
        random sample of them is used.
    random_state : int or generator, optional
        Seeds the rows and the orders.

    Returns
    -------
    Explanation
        The probability in this row, its mean over X, and each feature's part of the difference.

    See Also
    --------
    feature_effect : A feature's effect over all rows.
    permlearn.plot.explanation : Draws the result.

    References
    ----------
    Štrumbelj and Kononenko (2014). Explaining prediction models and individual predictions with
    feature contributions. Knowledge and Information Systems.

    Examples
    --------
    >>> from permlearn import LabelRanker, from_orders
    >>> X = pd.DataFrame({"season": ["summer", "winter"] * 50, "floor": [1, 1, 2, 2] * 25})
    >>> ranks = from_orders([["juice", "tea"], ["tea", "juice"]] * 50)
    >>> why = explain(LabelRanker(regressor="linear").fit(X, ranks), X, 1)
    >>> why.first, round(why.baseline, 1), round(why.probability, 1)
    ('tea', 0.5, 1.0)
    >>> why.parts["part"].abs().round(1).to_dict()
    {'season': 0.5, 'floor': 0.0}
    """
    rng = make_generator(random_state)
    check_count("n_samples", n_samples, 2)
    if takes_rankings(ranker):
        found = explain_by_item(ranker, X, row, (first, second), sample_weight, n_samples, rng)
        return Explanation(**found)
    if ranks_lines(ranker):
        return _explain_line(
            LineProbe(ranker, X, sample_weight), row, [first, second], n_samples, rng
        )
    probe = Probe(ranker, X)
    if len(probe.columns) > MAX_EXPLAINED_FEATURES:
        raise InputError(
            f"explain takes at most {MAX_EXPLAINED_FEATURES:,} features, and X has "
            f"{len(probe.columns):,}. Explain a pipeline on the columns that they are made from."
        )
    weights = row_weights(X, sample_weight, probe.table.shape[0])
    drawn, shares = sample_rows(weights, n_samples, rng)
    rows = pd.concat([_take_row(probe, row), probe.rows(drawn)], ignore_index=True)
    pair = _choose_items(probe, rows.iloc[:1], first, second)
    values = rows.iloc[:1].astype(object).to_numpy()[0]
    return _share_out(probe, rows, shares, pair, probe.items[pair].tolist(), values, n_samples, rng)


def _explain_line(
    probe: LineProbe, line: Any, names: list[Any], n_samples: int, rng: np.random.Generator
) -> Explanation:
    n_lines = len(probe.frame)
    if not isinstance(line, int | np.integer) or not -n_lines <= line < n_lines:
        raise InputError(f"X has no line {line!r}.", f"Give a position from 0 to {n_lines - 1}.")
    others, shares = sample_rows(probe.weights[probe.lines.first_lines], n_samples, rng)
    rivals = Rivals(probe, int(line) % n_lines, names, others, rng)
    lenders = pd.DataFrame({name: range(len(others) + 1) for name in probe.columns})
    found = _share_out(
        rivals, lenders, shares, rivals.pair, rivals.names, rivals.values(), n_samples, rng
    )
    words = list_words(probe, rivals.lines)
    if words.empty:
        return found
    words["effect"] = leave_words_out(probe, words)
    words["item"] = words.pop("line").map(dict(zip(rivals.lines, rivals.names, strict=True)))
    words = words.set_index(["item", "feature", "word"])
    return replace(found, words=words.sort_values("effect", key=np.abs, ascending=False))


def _share_out(
    probe: Any,
    rows: pd.DataFrame,
    shares: Array,
    pair: list[int],
    names: list[Any],
    values: Any,
    n_samples: int,
    rng: np.random.Generator,
) -> Explanation:
    """Walk to row 0 from the other rows, which have these shares, by the probe's ``chance``."""
    n_rounds = -(-n_samples // len(shares))
    starts = np.tile(np.arange(1, len(rows)), n_rounds)
    shares = np.tile(shares, n_rounds) / (n_rounds * shares.sum())
    turns = rng.random((len(starts), rows.shape[1])).argsort(axis=1)
    credits = sum(_walk(probe, rows, starts, way, pair) for way in (turns, turns.max() - turns)) / 2
    parts = shares @ credits
    chances = probe.chance(rows, *pair)
    table = pd.DataFrame(
        {
            "value": values,
            "part": parts,
            "error": np.sqrt(shares**2 @ (credits - parts) ** 2),
        },
        rows.columns.set_names("feature"),
    )
    first, second = names
    return Explanation(
        first=first,
        second=second,
        probability=float(chances[0]),
        baseline=float(shares @ chances[starts]),
        parts=table.sort_values("part", key=np.abs, ascending=False, kind="stable"),
    )


def _walk(probe: Probe, rows: pd.DataFrame, starts: Array, turns: Array, pair: list[int]) -> Array:
    """The change that each feature makes on each walk to row 0, in which it has the given turn."""
    n_features = rows.shape[1]
    steps = np.arange(n_features + 1)[:, None]
    chances = []
    for walks in blocks(len(starts), 2**21 / n_features**2):
        sources = np.where(turns[walks, None] < steps, 0, starts[walks, None, None])
        mixed = {
            name: column.take(source.ravel()).reset_index(drop=True)
            for (name, column), source in zip(rows.items(), np.moveaxis(sources, 2, 0), strict=True)
        }
        chances.append(probe.chance(pd.DataFrame(mixed), *pair).reshape(len(sources), -1))
    return np.take_along_axis(np.diff(np.concatenate(chances)), turns, axis=1)


def _take_row(probe: Probe, row: Any) -> pd.DataFrame:
    n_rows = probe.table.shape[0]
    columns = probe.columns
    if isinstance(row, int | np.integer):
        if not -n_rows <= row < n_rows:
            raise InputError(f"X has no row {row}.", f"Give a position from 0 to {n_rows - 1}.")
        return probe.rows(np.array([row]))
    if isinstance(row, Mapping | pd.Series):
        row = pd.DataFrame([row])
    frame = as_frame(as_table([list(row)] if np.ndim(row) == 1 else row)).infer_objects()
    if frame.columns.equals(pd.RangeIndex(len(columns))):
        frame = frame.set_axis(columns, axis=1)
    if len(frame) != 1 or not columns.isin(frame.columns).all():
        raise InputError(f"row must be one row with the columns of X: {listing(columns)}.")
    return frame[columns]


def _choose_items(probe: Probe, row: pd.DataFrame, *names: Hashable | None) -> list[int]:
    given = [None if name is None else find_name(name, probe.items, "item") for name in names]
    others = (item for item in np.argsort(probe.ranks(row)[0]) if item not in given)
    pair = [next(others) if item is None else item for item in given]
    if pair[0] == pair[1]:
        raise InputError(f"Both items are {names[0]!r}. Compare two different items.")
    return pair
