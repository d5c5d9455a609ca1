"""``permlearn fit``."""

from typing import Annotated

from typer import Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import (
    check_output,
    fingerprint,
    load,
    read_options,
    report_written,
    take_column,
)
from permlearn.cli._options import File, Json, Learner, Output, Reading, column
from permlearn.cli._output import progress


@command("fit train.csv -o ranker.model --intervals", "fit survey.csv --target vote -o vote.model")
def fit(
    file: File,
    output: Output,
    learner: Learner,
    reading: Reading,
    intervals: Annotated[
        bool, Option("--intervals", help="Hold out a quarter of the rows to calibrate intervals.")
    ] = False,
    coverage: Annotated[float, Option(help="The rate at which the intervals hold.")] = 0.9,
    group: Annotated[str | None, column("Hold out rows that share this column together.")] = None,
    json: Json = False,
) -> None:
    """Fit a model and save it."""
    from permlearn._persistence import save_with_context
    from permlearn.cli._tasks import make_estimator, make_task

    check_output(output, file)
    if intervals and learner.target:
        raise ValueError("--intervals is for predicting rankings, and does not go with --target.")
    data = load(file, reading, json, learner.target, group)
    task = make_task(data, learner, group)
    model = make_estimator(task, learner)
    if intervals:
        model = permlearn.label_ranking.ConformalRanker(model, coverage, learner.seed)
    groups = take_column(data, group) if group else None
    with progress("Fitting"):
        model.fit(task.X, task.y, sample_weight=data.weights, groups=groups)
    target = learner.target and task.y.name
    context = {"target": target, "reading": read_options(reading), "ids": list(data.ids)}
    save_with_context(model, output, context | {"file": fingerprint(file)})
    kind = type(model).__name__
    report_written(
        output,
        f"{'an' if kind[0] in 'AEIOU' else 'a'} {kind}",
        json,
        model=kind,
        items=model.item_names_.tolist(),
    )
