"""A long table with its targets, as observations: a ranking for each set."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from permlearn._learning.provenance import keep_sketch
from permlearn._learning.ranker import refuse_data_as_target
from permlearn._learning.routing import final_estimator, make_fitter
from permlearn._learning.words import is_text
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.label_ranking._conformal import last_step
from permlearn.label_ranking.items.lines import Keys, Lines, as_long_frame
from permlearn.label_ranking.items.long_form import to_long_form
from permlearn.label_ranking.items.targets import read_targets
from permlearn.rankings import (
    Observations,
    RankingData,
    SparseRankings,
    SparseTable,
    named_columns,
    number_times,
    observe,
)


@dataclass(frozen=True, eq=False)
class Sets:
    """The rows of the observations are the sets, in the order in which their ids first occur."""

    frame: pd.DataFrame  #: the keys and the features
    keys: Keys
    lines: Lines
    observed: Observations
    order: Array  #: the line of each of the observations' entries

    def digests(self, with_answers: bool) -> Array:
        """For each set, a hash of its lines in any order. The sums wrap around."""
        table = self.observed.table
        digests = self.lines.digests[self.order] + table.levels.astype(np.uint64) * with_answers
        totals = np.append(np.uint64(0), pd.util.hash_array(digests).cumsum())
        return np.diff(totals[table.indptr])

    def signatures(self) -> Array:
        """What a model recognises its training sets by."""
        return np.unique(self.digests(with_answers=True).view(np.int64))

    def sketch(self) -> Array:
        return keep_sketch(self.signatures())

    def fit_copy(self, estimator: Any, weights: Array) -> Any:
        """Fit a copy of a ranker, or of what holds one, to the sets under these weights."""
        copy = clone(estimator)
        ranker = final_estimator(copy)
        ranker.set_params(id_column=self.keys.ids, item_column=self.keys.item, unranked="unknown")
        observed = self.observed
        levels = np.full(len(self.lines), np.nan)
        levels[self.order] = (
            -observed.table.levels if ranker.higher_is_better else observed.table.levels
        )
        by_set = {
            "sample_weight": weights if (weights[weights > 0] != 1).any() else None,
            "groups": observed.held_out_groups,
            "time": None if observed.time is None else number_times(observed.time),
        }
        by_line = [None if own is None else own[self.lines.sets] for own in by_set.values()]
        seen = np.flatnonzero(weights[self.lines.sets])
        return make_fitter(copy, *by_line)(self.frame, levels[seen], seen)

    def compare(self, utilities: Array) -> tuple[SparseRankings, SparseRankings, Array]:
        """The true rankings, the predicted ones, and each true entry's chance to be first."""
        table = self.observed.table
        positions = self.lines.positions(utilities)[self.order]
        predicted = SparseTable.from_entries(
            table.entry_rows, table.indices, positions, len(table), table.item_names
        )
        chances = self.lines.chances(utilities)[self.order]
        return SparseRankings(table), SparseRankings(predicted), chances


def observe_sets(
    ranker: Any,
    X: Table,
    y: Any,
    sample_weight: Any,
    groups: Any,
    time: Any,
    fitted: tuple[Keys, list[Hashable]] | None = None,
) -> Sets:
    """Settle what the arguments of a fit mean, or with the ``fitted`` columns those of a test."""
    refuse_data_as_target(y)
    data = X if isinstance(X, RankingData) else None
    if data is not None:
        if y is not None:
            raise InputError("A RankingData brings its own targets.", "Leave y out.")
        unused = named_columns(data, groups, sample_weight)
        form = to_long_form(data, ranker.person_column, unused)
        keys, features = fitted or (form.keys, form.features)
        frame = form.as_fitted(keys)
        lines = Lines.read(frame, keys, features)
        meaning = observe(
            data, sample_weight, weight_kind=ranker.weight_kind, groups=groups, time=time
        )[form.rows[lines.first_lines]]
        table, order = lines.rank(form.positions)
        observed = replace(meaning, table=table, rows=np.arange(len(table)), sides=None)
    else:
        frame = as_long_frame(X) if fitted is None else ranker._as_fitted(X)
        y = _find_targets(ranker, frame, y)
        keys, features = fitted or _find_columns(ranker, frame, y)
        lines = Lines.read(frame, keys, features)
        values = read_targets(y, lines, ranker.higher_is_better, ranker.unranked)
        table, order = lines.rank(values)
        observed = observe(
            table,
            lines.by_set(sample_weight, "sample_weight"),
            weight_kind=ranker.weight_kind,
            groups=lines.by_set(groups, "groups"),
            time=lines.by_set(time, "time"),
            check=lambda checked: checked,
        )
    if lines.persons is not None and groups is not False:
        observed = observed.related_by(_number_persons(lines))
    used = [name for name in frame if name in features or name in keys.names]
    return Sets(frame[used], keys, lines, observed, order)


def _find_targets(ranker: Any, frame: pd.DataFrame, y: Any) -> Any:
    if y is None:
        raise InputError(
            f"{type(ranker).__name__} requires y to be passed, but the target y is None."
        )
    if not isinstance(y, str):
        return y
    if y not in frame:
        raise InputError(f"The table has no column {y!r} for y, but {listing(frame, 12)}.")
    return frame[y]


def _find_columns(ranker: Any, frame: pd.DataFrame, y: Any) -> tuple[Keys, list[Hashable]]:
    """The keys and the features. A copy of the target is no feature, whatever its name."""
    ids = ranker.id_column
    ids = list(ids) if isinstance(ids, list | tuple) else [ids]
    keys = Keys(ids, ranker.item_column, ranker.person_column)
    features = [name for name in frame if name not in keys.names]
    if keys.item in frame and is_text(frame[keys.item]):
        features.append(keys.item)
    targets = pd.Series(np.asarray(y).ravel())
    for name in list(features):
        column = frame[name].reset_index(drop=True)
        if len(column) != len(targets) or column.dtype.kind not in "biuf":
            continue
        if ((column == targets) | (column.isna() & targets.isna())).fillna(False).all():
            features.remove(name)
            if name != getattr(y, "name", None):
                warn(f"Column {name!r} equals y, so it is not taken as a feature.", DataWarning)
    return keys, features


def _number_persons(lines: Lines) -> Array:
    """For each set. One without a person is a stranger's, and unrelated to any other."""
    persons = np.asarray(lines.persons)[lines.first_lines]
    numbers = pd.factorize(persons, sort=True)[0]
    is_nobody = persons == ""
    numbers[is_nobody] = numbers.max() + 1 + np.arange(is_nobody.sum())
    return numbers


def predict_utility(model: Any, frame: pd.DataFrame) -> Array:
    """From an item ranker, or from a pipeline or a search that ends in one."""
    ranker, features = last_step(getattr(model, "best_estimator_", model), frame)
    if hasattr(ranker, "best_estimator_"):
        return predict_utility(ranker, features)
    return ranker.predict_utility(features)
