"""``permlearn predict``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import permlearn
from permlearn._runtime.options import check_choice, listing
from permlearn.cli._app import command
from permlearn.cli._files import check_output, load, read_options, report_written
from permlearn.cli._options import File, Json, Output, Reading, Scheduler
from permlearn.cli._output import progress, say
from permlearn.cli._scheduler import connected

#: Three frames: what the model takes, the file's ids, and its other columns.
_Input = tuple[Any, Any, Any]


@command("predict ranker.model new.csv -o predicted.xlsx --intervals")
def predict(
    source: Annotated[Path, Argument(metavar="MODEL", help="A file from 'permlearn fit'.")],
    file: File,
    output: Output,
    reading: Reading,
    intervals: Annotated[
        bool, Option("--intervals", help="Add each item's best and worst plausible position.")
    ] = False,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Apply a saved model to a file. Columns are matched by name, and ids are kept."""
    import pandas as pd

    from permlearn import io
    from permlearn._persistence import load_with_context
    from permlearn.label_ranking import ConformalRanker, RankingsOutput

    check_output(output, file, source)
    suffix = check_choice("The extension of -o", io.file_suffix(output), io.TABLE_SUFFIXES)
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
    if is_ranker := isinstance(model, RankingsOutput):
        X, ids, others = _features(model, file, reading, json)
    else:
        X, ids, others = _rankings(model, context, file, reading, json)
    # A few rows are too few to recognise an id by, so those of the training file count too.
    known = {io.fold(name) for name in context.get("ids", ())}
    ids = ids.join(others[[name for name in others if io.fold(name) in known]])
    # The columns that each of the model's methods fills.
    columns = {"predict": [context.get("target") or "prediction"]}
    if is_ranker:
        columns["predict"] = items = [str(name) for name in model.item_names_]
        if intervals:
            columns["predict_interval"] = [f"{i} {end}" for i in items for end in ("best", "worst")]
    elif hasattr(model, "classes_"):
        columns["predict_proba"] = [f"probability of {label}" for label in model.classes_]
    with connected(scheduler), progress("Predicting"):
        answers = [
            pd.DataFrame(_apply(model, method, X, scheduler).reshape(len(X), -1), columns=names)
            for method, names in columns.items()
        ]
    result = pd.concat(answers, axis=1)
    ids = ids.rename(columns=lambda name: f"input {name}" if name in result else name)
    io.write_content(io.format_table(pd.concat([ids, result], axis=1), suffix), output)
    report_written(
        output, f"{len(result):,} predictions", json, n_rows=len(result), columns=[*ids, *result]
    )


def _features(model: Any, file: Path, reading: Reading, json: bool) -> _Input:
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(
            "The model was fitted without column names. Fit it on a frame, or use it from Python."
        )
    names = model.feature_names_in_.tolist()
    as_text = [names[number] for number in getattr(model, "ranker_", model).encoder_.categories_]
    given, of_table = read_options(reading), ("sheet", "header", "sep", "decimal", "encoding")
    options = permlearn.io.Options(**{name: given[name] for name in of_table if name in given})
    X, ids = permlearn.io.read_features(file, names, as_text, options)
    say(f"{file.name}: {len(X):,} rows with the model's {len(names)} features.", aside=json)
    return X[names], ids, X.drop(columns=names)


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
    fold = permlearn.io.fold
    known = {fold(str(item)): item for item in items}
    ranks = data.ranks.rename(
        columns=lambda name: name if name in items else known.get(fold(name), name)
    )
    if extra := [name for name in ranks if name not in items]:
        raise ValueError(
            f"The model does not know the items {listing(extra)}. It knows {listing(items)}."
        )
    ranks = ranks.reindex(columns=items)
    return permlearn.unranked_last(ranks) if last else ranks, data.ids, data.features


def _apply(model: Any, method: str, X: Any, scheduler: str | None) -> Any:
    """A method's answers as an array, from the cluster if there is one."""
    import numpy as np

    if scheduler is None:
        return np.asarray(getattr(model, method)(X))
    import dask.dataframe

    parts = dask.dataframe.from_pandas(X, chunksize=20_000)
    return np.asarray(permlearn.distributed.predict(model, parts, method).compute())
