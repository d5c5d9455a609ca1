"""``permlearn predict``."""

from typing import Annotated, Any

from typer import Option

import permlearn
from permlearn._runtime.options import check_choice
from permlearn.cli._app import command
from permlearn.cli._files import check_output, report_written
from permlearn.cli._inputs import read_model_features, read_model_rankings
from permlearn.cli._options import File, Json, Model, Output, Reading, Scheduler
from permlearn.cli._output import progress
from permlearn.cli._scheduler import connected


@command("predict ranker.model new.csv -o predicted.xlsx --intervals")
def predict(
    source: Model,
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
        X, ids, others = read_model_features(model, file, reading, json)
    else:
        data = read_model_rankings(model, context, file, reading, json)
        X, ids, others = data.ranks, data.ids, data.features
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


def _apply(model: Any, method: str, X: Any, scheduler: str | None) -> Any:
    """A method's answers as an array, from the cluster if there is one."""
    import numpy as np

    if scheduler is None:
        return np.asarray(getattr(model, method)(X))
    import dask.dataframe

    parts = dask.dataframe.from_pandas(X, chunksize=20_000)
    return np.asarray(permlearn.distributed.predict(model, parts, method).compute())
