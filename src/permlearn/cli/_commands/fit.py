"""``permlearn fit``."""

from typing import Annotated, Any

from typer import Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import (
    check_output,
    fingerprint,
    load,
    read_options,
    report_written,
)
from permlearn.cli._options import File, Json, Learner, Output, Reading
from permlearn.cli._output import progress
from permlearn.exceptions import InputError


@command(
    "fit train.csv -o ranker.model --intervals",
    "fit survey.csv --target vote -o vote.model",
    "fit study.csv --layout scores --target label --signature -o signature.model",
)
def fit(
    file: File,
    output: Output,
    learner: Learner,
    reading: Reading,
    intervals: Annotated[
        bool, Option("--intervals", help="Hold out a quarter of the rows to calibrate intervals.")
    ] = False,
    coverage: Annotated[float, Option(help="The rate at which the intervals hold.")] = 0.9,
    json: Json = False,
) -> None:
    """Fit a model and save it."""
    from permlearn._persistence import save_with_context
    from permlearn.cli._items import make_item_ranker, ranks_items
    from permlearn.cli._targets import show_rules
    from permlearn.cli._tasks import make_estimator, make_task

    check_output(output, file)
    if intervals and learner.target:
        raise InputError("--intervals is for predicting rankings, and does not go with --target.")
    data = load(file, reading, json, learner.target)
    task = make_task(data, learner)
    if ranks_items(data, learner, intervals):
        model: Any = make_item_ranker(data, learner)
    else:
        model = make_estimator(task, learner)
    if intervals:
        model = permlearn.label_ranking.ConformalRanker(model, coverage, learner.seed)
    with progress("Fitting"):
        model.fit(data, task.y)
    target = learner.target and task.y.name
    options = read_options(reading) | ({"unranked": "last"} if data.unranked == "last" else {})
    context = {"target": target, "reading": options, "ids": list(data.ids)}
    save_with_context(model, output, context | {"file": fingerprint(file)})
    kind = type(model).__name__
    facts = {"model": kind, "items": model.item_names_.tolist()}
    if (rules := getattr(model, "pairs_", None)) is not None:
        facts["pairs"] = rules.to_dict("records")
        if not json:
            show_rules(rules)
    report_written(output, f"{'an' if kind[0] in 'AEIOU' else 'a'} {kind}", json, **facts)
