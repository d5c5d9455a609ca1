"""From a table of results to one score for each task and method, where larger is better."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, listing, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.io import asks_direction, names_seeds, names_tasks, read_rankings
from permlearn.rankings import RankingData, SparseRankings, to_pandas


class Results(NamedTuple):
    """A table as it was given, with a row for each run."""

    scores: pd.DataFrame
    failed: Array | bool
    labels: pd.DataFrame  #: the columns that say what each row is
    groups: Any
    higher_is_better: Any  #: None if the scores are only positions


class Tasks(NamedTuple):
    scores: Array  #: tasks by methods; NaN for no result, and minus infinity for a failure
    methods: pd.Index
    groups: Array  #: a number from 0 that related tasks share
    has_one_direction: bool
    is_measured: bool  #: or else the scores are only positions

    @property
    def weights(self) -> Array:
        """Related tasks share the weight of one."""
        return 1 / np.bincount(self.groups)[self.groups]


def gather_tasks(scores: Any, higher_is_better: Any, groups: Any, unranked: str) -> Tasks:
    """Turn each row the same way up, and average the seeds of each task."""
    check_choice("unranked", unranked, ("unknown", "last"))
    results = _read_results(scores, higher_is_better)
    is_measured = results.higher_is_better is not None
    if is_measured:
        is_higher = _settle_directions(results.higher_is_better, results.labels)
    else:
        is_higher = np.zeros(len(results.scores), bool)
    values = results.scores.to_numpy(np.float64, na_value=np.nan)
    values = np.where(results.failed, -np.inf, values * np.where(is_higher, 1, -1)[:, None])
    if unranked == "last":
        is_run = ~np.isnan(values).all(axis=1, keepdims=True)
        values[np.isnan(values) & is_run] = -np.inf

    # The rows that differ only in their seed are one task.
    related = _number_groups(results, groups)
    keys = results.labels.assign(_related=related, _direction=is_higher)
    tasks = keys.groupby(list(keys), dropna=False, sort=False, observed=True).ngroup().to_numpy()
    values = _average_seeds(values, tasks)
    first = np.unique(tasks, return_index=True)[1]

    is_task = np.count_nonzero(~np.isnan(values), axis=1) > 1
    is_method = ~np.isnan(values[is_task]).all(axis=0)
    methods = results.scores.columns
    if not is_task.any():
        raise InputError("No task has results for two methods.", "Give each task a row.")
    if not is_task.all():
        n_lone = np.count_nonzero(~is_task)
        warn(f"{n_lone:,} task(s) have fewer than two results, and were left out.", DataWarning)
    if not is_method.all():
        warn(
            f"No task compares {listing(methods[~is_method])}, so they were left out.", DataWarning
        )
    return Tasks(
        values[np.ix_(is_task, is_method)],
        methods[is_method].rename("method"),
        pd.factorize(related[first][is_task])[0],
        len(np.unique(is_higher)) == 1,
        is_measured,
    )


def _read_results(scores: Any, higher_is_better: Any) -> Results:
    if isinstance(scores, RankingData):
        return _from_data(scores, higher_is_better)
    if isinstance(scores, SparseRankings):
        return Results(scores.to_frame(), False, _number_rows(len(scores)), None, None)
    frame = _as_frame(scores)
    index = frame.index.to_frame(index=False)
    if _needs_reading(frame):
        is_named = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
        is_one = np.ndim(higher_is_better) == 0 and not isinstance(higher_is_better, Mapping)
        if is_named:
            names = [
                name or ("task" if not at else f"task {at}")
                for at, name in enumerate(frame.index.names)
            ]
            frame = frame.rename_axis(names).reset_index()
        data = read_rankings(
            frame,
            layout="benchmark",
            unranked="unknown",
            higher_is_better=higher_is_better if is_one else True,
        )
        return _from_data(data, None if is_one else higher_is_better)
    if frame.columns.has_duplicates:
        twice = listing(frame.columns[frame.columns.duplicated()])
        raise InputError(f"Two methods are named {twice}.", "Rename one.")
    labels = index[[name for name in index if not names_seeds(name)] or list(index)]
    direction = True if higher_is_better is None else higher_is_better
    if index.shape[1] == 1 and pd.api.types.is_integer_dtype(frame.index) and not frame.index.name:
        # Such numbers repeat when frames are joined, and then name no task.
        return Results(frame, False, labels.assign(_row=range(len(frame))), None, direction)
    # Under unnamed levels, the inner one may be a seed.
    outer = labels.iloc[:, 0] if labels.shape[1] > 1 and not all(frame.index.names) else None
    return Results(frame, False, labels, outer, direction)


def _as_frame(scores: Any) -> pd.DataFrame:
    scores = to_pandas(scores)
    if isinstance(scores, pd.Series) and scores.index.nlevels > 1:  # As ``groupby`` returns it.
        scores = scores.to_frame(scores.name or "score")
    if not isinstance(scores, Mapping) and np.ndim(scores) != 2:
        raise InputError(
            "The scores must be a table.", "Give a row for each task and a column for each method."
        )
    return pd.DataFrame(scores).infer_objects()


def _needs_reading(frame: pd.DataFrame) -> bool:
    """Whether a frame holds more than scores: names, words for failures, or marked directions."""
    is_numeric = all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
    has_labels = any(
        names_seeds(name) or names_tasks(name) or asks_direction(name) for name in frame
    )
    is_long = frame.shape[1] == 1 and frame.index.nlevels > 1
    is_marked = any("↓" in str(task) for task in frame.index)
    return not is_numeric or has_labels or is_long or is_marked


def _from_data(data: RankingData, higher_is_better: Any) -> Results:
    if np.ptp(data.weights):
        raise InputError(
            "The rows have weights, and every task counts once.",
            "Name the column of weights in " + option("features") + ".",
        )
    labels = pd.concat([data.ids, data.features], axis=1)
    if data.groups is None:
        labels = labels.assign(_row=range(len(labels)))
    else:
        # A number beside the scores, such as a time, describes a run and names no task.
        is_name = [name in data.ids or labels[name].dtype.kind != "f" for name in labels]
        labels = labels.loc[:, np.array(is_name, bool)]
        labels = labels[[name for name in labels if not names_seeds(name)]]
    if data.scores is None:
        if higher_is_better is not None:
            raise InputError(
                "These data hold positions, so " + option("higher_is_better") + " does not apply."
            )
        return Results(data.ranks, False, labels, data.groups, None)
    # A failed run has a place in its row, but no score.
    failed = (data.scores.isna() & data.ranks[data.scores.columns].notna()).to_numpy()
    direction = data.higher_is_better if higher_is_better is None else higher_is_better
    return Results(data.scores, failed, labels, data.groups, direction)


def _number_rows(n_rows: int) -> pd.DataFrame:
    return pd.DataFrame({"_row": range(n_rows)})


def _settle_directions(given: Any, labels: pd.DataFrame) -> Array:
    """Whether higher is better in each row."""
    asker = option("higher_is_better")
    if isinstance(given, pd.Series) and pd.api.types.is_integer_dtype(given.index):
        is_by_name = any(cells.isin(given.index).all() for _, cells in labels.items())
        given = given if is_by_name else given.tolist()
    if isinstance(given, Mapping | pd.Series):
        by_task = dict(given)
        names = max(
            (cells for _, cells in labels.items()), key=lambda cells: cells.isin(by_task).sum()
        )
        if lacking := listing(names[~names.isin(by_task)].unique().tolist()):
            raise InputError(asker + f" has no direction for {lacking}.", "Give one for each task.")
        given = [by_task[name] for name in names]
    directions = np.asarray(given)
    if directions.shape not in ((), (len(labels),)) or not np.isin(directions, (True, False)).all():
        raise InputError(
            asker
            + f" must be True or False, or hold one of those for each of the {len(labels):,} rows."
        )
    return np.broadcast_to(directions.astype(bool), len(labels))


def _number_groups(results: Results, groups: Any) -> Array:
    """A number for each row. Without any groups, the rows of one task share it."""
    groups = results.groups if groups is None else groups
    labels = results.labels
    if groups is False:
        return np.arange(len(labels))
    if groups is None:
        return (
            labels.groupby(list(labels), dropna=False, sort=False, observed=True)
            .ngroup()
            .to_numpy()
        )
    if isinstance(groups, str):
        if groups not in labels:
            raise InputError(option("groups") + f" names {groups!r}, which labels no task.")
        groups = labels[groups]
    column = pd.DataFrame(groups)
    if column.shape != (len(labels), 1):
        raise InputError(
            option("groups") + f" must be one label for each of the {len(labels):,} rows.",
            "Choose one column.",
        )
    numbers = pd.factorize(column.iloc[:, 0])[0]
    return np.where(numbers < 0, len(numbers) + np.arange(len(numbers)), numbers)


def _average_seeds(values: Array, tasks: Array) -> Array:
    """A method fails a task if all its runs do. Otherwise a failed run takes the worst score."""
    if tasks.max() + 1 == len(tasks):
        return values
    failed = values == -np.inf
    finished = pd.DataFrame(np.where(failed, np.nan, values))
    worst = finished.min(axis=1).groupby(tasks).transform("min").to_numpy()
    means = pd.DataFrame(np.where(failed, worst[:, None], values)).groupby(tasks).mean()
    never_finished = finished.groupby(tasks).count() == 0
    return np.where(never_finished & pd.DataFrame(failed).groupby(tasks).any(), -np.inf, means)
