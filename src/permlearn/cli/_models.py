"""``permlearn fit`` and ``permlearn predict``."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._persistence import load_with_context, save_with_context
from permlearn._runtime.arrays import Array
from permlearn._runtime.options import check_choice, listing
from permlearn.cli._cluster import connected
from permlearn.cli._files import check_output, load, read_options, report_written
from permlearn.cli._options import Learner, Reading
from permlearn.cli._output import progress, say
from permlearn.cli._tasks import make_estimator, make_task
from permlearn.io import (
    TABLE_SUFFIXES,
    Options,
    file_suffix,
    fold,
    format_table,
    read_features,
    write_content,
)
from permlearn.label_ranking import ConformalRanker, RankingsOutput
from permlearn.rankings import unranked_last


def fit_file(
    file: Path, output: Path, learner: Learner, reading: Reading, coverage: float | None, json: bool
) -> None:
    check_output(output, file)
    if coverage is not None and learner.target:
        raise ValueError("--intervals is for predicting rankings, and does not go with --target.")
    data = load(file, reading, json, learner.target)
    task = make_task(data, learner)
    model = make_estimator(task, learner)
    if coverage is not None:
        model = ConformalRanker(model, coverage, learner.seed)
    with progress("Fitting"):
        model.fit(task.X, task.y, sample_weight=task.weights)
    context = {
        "target": learner.target and task.y.name,
        "reading": read_options(reading),
        "ids": list(data.ids),
    }
    save_with_context(model, output, context)
    kind = type(model).__name__
    report_written(output, f"a {kind}", json, model=kind, items=list(data.ranks))


def predict_file(
    source: Path,
    file: Path,
    output: Path,
    reading: Reading,
    intervals: bool,
    scheduler: str | None,
    json: bool,
) -> None:
    check_output(output, file, source)
    suffix = check_choice("The extension of -o", file_suffix(output), TABLE_SUFFIXES)
    model, context = load_with_context(source)
    if intervals and not isinstance(model, ConformalRanker):
        raise ValueError(
            f"{source.name} has no intervals. Fit it again with 'permlearn fit --intervals'."
        )
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{source.name} holds a {type(model).__name__}, which predicts nothing. Use it from "
            "Python."
        )
    is_ranker = isinstance(model, RankingsOutput)
    X, ids, others = (
        _features(model, file, reading, json)
        if is_ranker
        else _rankings(model, context, file, reading, json)
    )
    # A few rows are too few to recognise an id by, so those of the training file count too.
    known = {fold(name) for name in context.get("ids", ())}
    ids = ids.join(others[[name for name in others if fold(name) in known]])
    with connected(scheduler), progress("Predicting"):

        def apply(method: str) -> Array:
            return _apply_remotely(model, method, X) if scheduler else getattr(model, method)(X)

        if is_ranker:
            result = _rank_columns(
                model, apply("predict"), apply("predict_interval") if intervals else None
            )
        else:
            result = pd.DataFrame({context.get("target") or "prediction": apply("predict")})
            if hasattr(model, "classes_"):
                names = [f"probability of {label}" for label in model.classes_]
                result = result.join(pd.DataFrame(apply("predict_proba"), columns=names))
    ids = ids.rename(columns=lambda name: f"input {name}" if name in result else name)
    write_content(format_table(pd.concat([ids, result], axis=1), suffix), output)
    report_written(
        output, f"{len(result):,} predictions", json, n_rows=len(result), columns=[*ids, *result]
    )


class _Input(NamedTuple):
    X: pd.DataFrame
    ids: pd.DataFrame
    others: pd.DataFrame


def _features(model: Any, file: Path, reading: Reading, json: bool) -> _Input:
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(
            "The model was fitted without column names. Fit it on a frame, or use it from Python."
        )
    names = model.feature_names_in_.tolist()
    as_text = [names[number] for number in getattr(model, "ranker_", model).encoder_.categories_]
    options = Options(
        sheet=reading.sheet,
        header=reading.header,
        decimal=reading.decimal,
        encoding=reading.encoding,
    )
    X, ids = read_features(file, names, as_text, options)
    say(f"{file.name}: {len(X):,} rows with the model's {len(names)} features.", aside=json)
    return _Input(X[names], ids, X.drop(columns=names))


def _rankings(
    model: Any, context: dict[str, Any], file: Path, reading: Reading, json: bool
) -> _Input:
    """Read as the training file was read, unless told otherwise, and align to the model's items."""
    items, before = model.item_names_.tolist(), context.get("reading", {})
    last = (reading.unranked or before.get("unranked")) == "last"
    if reading.layout is None and reading.ranking is None:
        kept = ("layout", "id_column", "item_column", "value_column", "higher_is_better", "ranking")
        inherited = {
            name: before[name] for name in kept if name in before and getattr(reading, name) is None
        }
        if isinstance(inherited.get("ranking"), str):
            inherited["ranking"] = [inherited["ranking"]]
        elif inherited.get("layout") == "scores":
            inherited["ranking"] = items
        reading = replace(reading, **inherited)
    # Gaps are filled only after alignment, so that items absent from the file join the same tie.
    data = load(file, replace(reading, unranked=None) if last else reading, json)
    if last:
        say("Unranked items are then tied last.", aside=json)
    if model.item_names_.dtype != object:
        items = list(data.ranks)
    known = {fold(str(item)): item for item in items}
    ranks = data.ranks.rename(
        columns=lambda name: name if name in items else known.get(fold(name), name)
    )
    if extra := [name for name in ranks if name not in items]:
        raise ValueError(
            f"The model does not know the items {listing(extra)}. It knows {listing(items)}."
        )
    ranks = ranks.reindex(columns=items)
    return _Input(unranked_last(ranks) if last else ranks, data.ids, data.features)


def _rank_columns(model: Any, ranks: Array, intervals: Array | None) -> pd.DataFrame:
    names = [str(name) for name in model.item_names_]
    result = pd.DataFrame(ranks, columns=names)
    if intervals is None:
        return result
    ends = [f"{name} {end}" for name in names for end in ("best", "worst")]
    return pd.concat(
        [result, pd.DataFrame(intervals.reshape(len(ranks), -1), columns=ends)], axis=1
    )


def _apply_remotely(model: Any, method: str, X: pd.DataFrame) -> Array:
    from permlearn import distributed

    import dask.dataframe  # isort: skip  After the line above, which explains a missing extra.

    parts = dask.dataframe.from_pandas(X, chunksize=20_000)
    return np.asarray(distributed.predict(model, parts, method).compute())
