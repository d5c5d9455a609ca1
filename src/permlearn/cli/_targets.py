"""What ``evaluate`` and ``fit`` do with ``--target``, when the rankings are the input."""

import math
from pathlib import Path
from typing import Any

from permlearn._runtime.messages import fault_of
from permlearn.cli._files import read_options
from permlearn.cli._inputs import read_items, read_platform
from permlearn.cli._options import Learner, Reading
from permlearn.cli._output import (
    print_json,
    print_table,
    progress,
    range_heading,
    say,
    score_cells,
)
from permlearn.cli._tasks import Task, all_kernels, is_signature, make_estimator, read_target
from permlearn.exceptions import InputError
from permlearn.model_selection import external_validate

#: Each metric's heading, and what its baseline always answers.
_WORDS = {
    "accuracy": ("Accuracy", "the commonest class"),
    "r2": ("R²", "the mean"),
}
# --kernel all leaves out the model with n² weights past this many items.
_MOST_ITEMS_SPECTRAL = 100


def read_test_study(task: Task, file: Path, reading: Reading, json: bool) -> Any:
    """A function that fits an estimator to the task, and scores it on this file."""
    items = task.data.ranks.columns.tolist()
    context = {"reading": read_options(reading) | {"unranked": task.data.unranked}}
    shared = Reading(sep=reading.sep, decimal=reading.decimal, encoding=reading.encoding)
    read = read_platform if task.has_scores else read_items
    data = read(items, context, file, shared, json, task.y.name)
    y = read_target(data, task.y.name, task.y)

    def validate(estimator: Any, progress: Any) -> Any:
        result = external_validate(estimator, task.data, task.y, data, y)
        progress()
        return result

    return validate


def evaluate_target(
    validate: Any, task: Task, learner: Learner, folds: int | None, json: bool
) -> None:
    """Score one model or all of them, on so many folds or else on a test study."""
    names = ["signature" if is_signature(learner) else learner.kernel]
    if names == ["all"]:
        names = all_kernels(task.n_items)
    results = {}
    errors = {}
    with progress("Cross-validating" if folds else "Testing", len(names) * (folds or 1)) as advance:
        for name in names:
            try:
                if name == "spectral" and task.n_items > _MOST_ITEMS_SPECTRAL and len(names) > 1:
                    raise InputError(f"Slow on so many items; ask for it with --kernel {name}.")
                results[name] = validate(make_estimator(task, learner, name), progress=advance)
            except ValueError as error:
                errors[name] = error
    if not results:
        raise errors[names[0]]
    skipped = {name: str(fault_of(error)).removesuffix(".") for name, error in errors.items()}
    criterion = "balanced_accuracy" if learner.class_weight else "score"
    winner = max(results, key=lambda name: getattr(results[name], criterion))
    best = results[winner]
    if json:
        facts = {task.metric: best.score, "baseline": best.baseline, "model": winner}
        facts["folds"] = best.fold_scores
        if task.metric == "accuracy":
            facts |= {"auc": best.auc, "balanced_accuracy": best.balanced_accuracy}
        if len(names) > 1:
            facts |= {"kernels": {name: r.score for name, r in results.items()}, "skipped": skipped}
        return print_json(facts)
    _show_scores(results, best, task, has_folds=folds is not None)
    for name, reason in skipped.items():
        say(f"Skipped {name}: {reason}")


def _show_scores(results: dict[str, Any], best: Any, task: Task, has_folds: bool) -> None:
    title, constant = _WORDS[task.metric]
    header = ["Model", title, range_heading(best)]
    rows = [[name, *score_cells(r.score, r.fold_scores)] for name, r in results.items()]
    rows.append([f"baseline: always {constant}", *score_cells(best.baseline, best.fold_baselines)])
    if task.metric == "accuracy":
        header += ["AUC", "Balanced accuracy"]
        scores = [(result.auc, result.balanced_accuracy) for result in results.values()]
        scores.append((0.5, 1 / task.y.nunique()))
        for row, own in zip(rows, scores, strict=True):
            row += ["" if math.isnan(score) else f"{score:.3f}" for score in own]
    if not has_folds:
        for row in (header, *rows):
            del row[2]
    print_table(header, rows)


def show_rules(rules: Any) -> None:
    """A signature's ``pairs_``."""
    rates = rules.filter(regex="^rate_")
    header = [f"Holds in {name.removeprefix('rate_')}" for name in rates]
    rows = [
        (
            f"{rule['first']} > {rule['second']}",
            rule["class"],
            *(f"{rule[name]:.0%}" for name in rates),
            f"{rule['effect']:+.2f}",
            f"{rule['frequency']:.0%}",
        )
        for rule in rules.to_dict("records")
    ]
    print_table(["Rule", "Speaks for", *header, "Log-odds", "Picked in resamples"], rows)
