"""``permlearn evaluate``."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Annotated

from typer import Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import load, take_column
from permlearn.cli._options import File, Json, Learner, Reading, Scheduler, WeightKind, column
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.cli._scheduler import connected

#: Each metric's heading, and what its baseline always answers.
_WORDS = {
    "kendall_tau": ("Kendall tau", "the consensus"),
    "accuracy": ("Accuracy", "the commonest class"),
    "r2": ("R²", "the mean"),
}
# --kernel all leaves out the models with n² weights past this many items.
_MOST_ITEMS_LEARNED = 100


@command(
    "evaluate vowel.csv",
    "evaluate survey.csv --target age_group --kernel all",
    "evaluate yields.csv --layout scores --group substrate",
)
def evaluate(
    file: File,
    learner: Learner,
    reading: Reading,
    folds: Annotated[int, Option(help="The number of folds.", min=2)] = 5,
    group: Annotated[str | None, column("Keep rows that share this column in one fold.")] = None,
    weight_kind: WeightKind = "count",
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Cross-validate predicting the rankings, or with --target a column from them."""
    from permlearn.cli._tasks import all_kernels, make_estimator, make_task

    data = load(file, reading, json, learner.target, group)
    task, n_items = make_task(data, learner, group), data.ranks.shape[1]
    validate = partial(
        permlearn.model_selection.cross_validate,
        sample_weight=data.weights,
        weight_kind=weight_kind,
        groups=take_column(data, group) if group else None,
        cv=folds,
        random_state=learner.seed,
    )
    names = all_kernels(n_items) if learner.kernel == "all" else [learner.kernel]
    if learner.target is None:
        names = [f"{learner.embedding}, {learner.regressor}"]
    results, errors = {}, {}
    with connected(scheduler), progress("Cross-validating", len(names) * folds) as advance:
        for name in names:
            try:
                is_slow = name in ("learned", "spectral") and n_items > _MOST_ITEMS_LEARNED
                if is_slow and len(names) > 1:
                    raise ValueError(f"Slow on so many items; ask for it with --kernel {name}.")
                estimator = make_estimator(task, learner, name)
                results[name] = validate(estimator, task.X, task.y, progress=advance)
            except ValueError as error:
                errors[name] = error
    if not results:
        raise errors[names[0]]
    skipped = {name: str(error).partition(". ")[0] for name, error in errors.items()}
    winner, best = max(results.items(), key=lambda entry: entry[1].score)
    if json:
        facts = {task.metric: best.score, "baseline": best.baseline, "model": winner}
        compared = {"kernels": {name: r.score for name, r in results.items()}, "skipped": skipped}
        print_json(facts | {"folds": best.fold_scores} | (compared if len(names) > 1 else {}))
        return
    title, constant = _WORDS[task.metric]
    rows = [(name, *_cells(r.score, r.fold_scores)) for name, r in results.items()]
    rows.append((f"baseline: always {constant}", *_cells(best.baseline, best.fold_baselines)))
    print_table(["Kernel" if learner.target else "Model", title, f"Range over {folds} folds"], rows)
    for name, reason in skipped.items():
        say(f"Skipped {name}: {reason}")


def _cells(score: float, folds: Iterable[float]) -> tuple[str, str]:
    known = [value for value in folds if not math.isnan(value)]
    return f"{score:.3f}", f"{min(known):.3f} to {max(known):.3f}" if known else ""
