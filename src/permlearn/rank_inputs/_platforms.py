"""Scores from another platform, which measures more items than the model knows, or fewer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import listing, warn
from permlearn._runtime.state import ABSENT, Lengths, require, saved_as
from permlearn.exceptions import ApproximationWarning, DataWarning, InputError
from permlearn.rankings import (
    RankingData,
    Rankings,
    check_levels,
    check_rankings,
    find_input_kind,
    is_sparse,
    reverse,
    settle_gaps,
)

#: The least share of its items on which a model is refitted.
LEAST_OVERLAP = 0.1
# A row with less than this share of the usual items gets a refit, for so many sets of items.
_LEAST_COVERAGE = 0.9
_MOST_PLATFORMS = 10


@saved_as("part.TrainingRows")
class TrainingRows:
    """The distinct training rankings, kept so that a model can be refitted on some of its items."""

    _state = {
        "levels_": "i4 r N",
        "targets_": "f8 r t",
        "weights_": "f8 r",
        "groups_": ("i8 r", ABSENT),
    }
    #: The last refit and its columns. It is never saved.
    _last: tuple[bytes, Any] = (b"", None)

    def keep(self, data: Rows) -> "TrainingRows":
        self.levels_ = data.X.levels
        self.targets_ = data.targets
        self.weights_ = data.weights
        if data.groups is not None:
            self.groups_ = data.groups.astype(np.int64)
        return self

    def on(self, columns: Array) -> Rows:
        """The rows as they would be if only these items had been measured."""
        table = take_items(Rankings.from_levels(self.levels_), columns)
        rows = Rows(table, self.targets_, self.weights_, getattr(self, "groups_", None))
        return rows[np.flatnonzero(table.n_ranked)]

    def remember(self, columns: Array, refit: Callable[[Array], Any]) -> Any:
        """``refit(columns)``, which is not done twice in a row."""
        key, model = self._last
        if key != columns.tobytes():
            model = refit(columns)
            self._last = columns.tobytes(), model
        return model

    def find_platforms(self, table: Rankings, lacks_items: Array) -> list[Array]:
        """Of the rows that lack items, the much shorter ones, in sets that measure the same."""
        shortest = np.count_nonzero(self.levels_, axis=1).min()
        n_measured = table.levels.any(axis=0).sum()
        is_assay = n_measured < max(3, LEAST_OVERLAP * table.n_items)
        # A model that was trained on short rows has learned to answer for them.
        if is_assay or shortest < _LEAST_COVERAGE * self.levels_.any(axis=0).sum():
            return []
        short = np.flatnonzero(lacks_items & (table.n_ranked < _LEAST_COVERAGE * n_measured))
        patterns = [row.tobytes() for row in np.packbits(table.levels[short] > 0, axis=1)]
        which = pd.factorize(np.array(patterns, object))[0]
        commonest = np.argsort(-np.bincount(which), kind="stable")[:_MOST_PLATFORMS]
        if len(rest := short[~np.isin(which, commonest)]):
            warn(
                f"{len(rest):,} rows (first: {rest[0]}) each lack other items, and are predicted "
                "without a refit, so their answers are too cautious.",
                ApproximationWarning,
                "Keep only the items that all the rows measure.",
            )
        return [short[which == pattern] for pattern in commonest]

    def _check_state(self, lengths: Lengths) -> None:
        check_levels(self.levels_)
        require((self.weights_ > 0).all(), "a training row has no weight")


def rank_scores(X: Table) -> tuple[Rankings, str | None]:
    """Each row ranked with its highest value first, and what kind of values they look like."""
    if isinstance(X, RankingData | Rankings) or is_sparse(X):  # These are rankings already.
        scores = getattr(X, "scores", None)
        kind = None if scores is None else find_input_kind(scores.to_numpy(np.float64))
        return check_rankings(settle_gaps(X)), kind
    kinds = []
    table = check_rankings(X, on_scores=lambda v: kinds.append(find_input_kind(v)), what="scores")
    return reverse(table), kinds[0]


def rank_known_scores(X: Table, item_names: Array) -> tuple[Rankings, str | None, int]:
    """`rank_scores` with a column for each of the items, and the number of other columns."""
    n_others = 0
    if isinstance(X, pd.DataFrame) and item_names.dtype == object:  # They need not be numbers.
        is_known = X.columns.isin(item_names)
        if not is_known.any():
            raise too_few_matches(np.zeros(len(item_names), bool), item_names)
        n_others = int((~is_known).sum())
        X = X.loc[:, is_known]
    table, kind = rank_scores(X)
    if table.names is None or item_names.dtype != object:
        return table, kind, n_others
    found = pd.Index(table.names, tupleize_cols=False).get_indexer(item_names)
    n_others += table.n_items - int((found >= 0).sum())
    return take_items(table, found), kind, n_others


def take_items(table: Rankings, columns: Array) -> Rankings:
    """The rankings among some of the items. A column of -1 is an item that no row ranks."""
    levels = table.levels[:, columns]
    return check_rankings(np.where((levels > 0) & (columns >= 0), levels, np.float32("nan")))


def refuse_empty_rows(table: Rankings) -> None:
    if (is_empty := table.n_ranked == 0).any():
        raise InputError(
            f"Row {is_empty.argmax()} ranks none of the model's items, so there is nothing "
            "to predict from.",
            "Leave it out, or check that its items are named as in training.",
        )


def too_few_matches(is_measured: Array, missing: Array, row: int | None = None) -> InputError:
    place = "" if row is None else f" in row {row}"
    return InputError(
        f"Only {is_measured.sum():,} of the model's {len(is_measured):,} items matched{place}, "
        "and it needs a tenth of them and at least two. Missing are "
        f"{listing(missing.tolist(), 4)}.",
        "Name the columns as in training, with the same kind of identifier.",
    )


def note_matches(
    is_measured: Array, n_others: int, is_refitted: bool, rows: Array | None = None
) -> None:
    note = f"{is_measured.sum():,} of the model's {len(is_measured):,} items matched"
    if rows is not None:
        note += f" in {len(rows):,} row(s) (first: {rows[0]})"
    if is_refitted:
        note += ", so it was refitted on those"
    if n_others:
        note += f"; {n_others:,} other column(s) were ignored"
    warn(note + ".", DataWarning)


def doubt_positions(table: Rankings, training: TrainingRows) -> None:
    """For values that look like positions, given to a model that was fitted on scores."""
    fault = "The model was fitted on scores, but these values look like positions"
    advice = "Give the measured values, which the model ranks itself."
    usual = Rankings.from_levels(training.levels_[:200]).centred().mean(axis=0)
    given = table[:200].centred().mean(axis=0)
    if usual @ given < -0.5 * np.linalg.norm(usual) * np.linalg.norm(given):
        raise InputError(f"{fault}, and each row would be read backwards.", advice)
    warn(f"{fault}. The highest is being put first.", DataWarning, advice)
