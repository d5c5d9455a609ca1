"""``permlearn evaluate``."""

import math
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import permlearn
from permlearn._runtime.messages import fault_of
from permlearn.cli._app import command
from permlearn.cli._files import load
from permlearn.cli._options import File, Json, Learner, Reading, Scheduler
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.cli._ratings import evaluate_ratings, is_for_ratings
from permlearn.cli._scheduler import connected
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.cli._tasks import Task
    from permlearn.io import RankingData

#: Each metric's heading, and what its baseline always answers.
_WORDS = {
    "accuracy": ("Accuracy", "the commonest class"),
    "r2": ("R²", "the mean"),
}
# --kernel all leaves out the models with n² weights past this many items.
_MOST_ITEMS_LEARNED = 100


@command(
    "evaluate vowel.csv",
    "evaluate choices.csv --group person",
    "evaluate survey.csv --target age_group --kernel all",
    "evaluate yields.csv --layout scores --outcomes --group substrate",
)
def evaluate(
    file: File,
    learner: Learner,
    reading: Reading,
    folds: Annotated[int, Option(help="The number of folds.", min=2)] = 5,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Cross-validate predicting the rankings, or with --target a column; or forecast matches."""
    from permlearn.cli._items import evaluate_items, ranks_items
    from permlearn.cli._tasks import make_task

    data = load(file, reading, json, learner.target)
    if is_for_ratings(data, learner):
        return evaluate_ratings(data, learner.seed, json)
    task = make_task(data, learner)
    validate = partial(
        permlearn.model_selection.cross_validate,
        X=data,
        y=task.y,
        cv=folds,
        random_state=learner.seed,
    )
    with connected(scheduler):
        if ranks_items(data, learner):
            evaluate_items(data, learner, folds, json)
        elif learner.target is None:
            _evaluate_ranker(validate, task, learner, data, folds, json)
        else:
            _evaluate_kernels(validate, task, learner, folds, json)


def _evaluate_ranker(
    validate: Any, task: "Task", learner: Learner, data: "RankingData", folds: int, json: bool
) -> None:
    from permlearn import metrics
    from permlearn.cli._tasks import make_estimator

    with progress("Cross-validating", folds) as advance:
        result = validate(make_estimator(task, learner), progress=advance)
    ranks = data.ranks if learner.outcomes else None
    tau = result.rescore(metrics.kendall_tau_score, ranks)
    hits = result.rescore(metrics.top_k_hit_rate, ranks)
    name = f"{'outcomes' if learner.outcomes else learner.embedding}, {learner.regressor}"
    facts = {"kendall_tau": tau.score, "baseline": tau.baseline, "model": name}
    facts |= {"folds": tau.fold_scores, "hit_rate": hits.score, "baseline_hit_rate": hits.baseline}
    picks = {} if data.scores is None else _compare_picks(validate, result, learner, data)
    if json:
        return print_json(facts | picks)
    constant = "the order of mean outcomes" if learner.outcomes else "the consensus"
    baseline = f"baseline: always {constant}"
    rows = [
        (name, *_cells(tau.score, tau.fold_scores), f"{hits.score:.1%}"),
        (baseline, *_cells(tau.baseline, tau.fold_baselines), f"{hits.baseline:.1%}"),
    ]
    print_table(["Model", "Kendall tau", _range_heading(tau), "First pick is best"], rows)
    if picks:
        _show_picks(name, picks, learner, bool(data.higher_is_better))


def _compare_picks(
    validate: Any, result: Any, learner: Learner, data: "RankingData"
) -> dict[str, float]:
    """The regret of the model and of the single best item, and the oracle's mean outcome."""
    import numpy as np
    import pandas as pd

    scores: Any = data.scores
    upwards, compared = bool(data.higher_is_better), scores.count(axis=1).to_numpy() > 1
    regret = partial(permlearn.metrics.regret, higher_is_better=upwards)
    own = single = result.rescore(regret, scores)
    if not learner.outcomes:  # Only the baseline is wanted, and the folds are the same.
        blind = permlearn.OutcomeRanker(upwards, learner.seed, regressor="linear", effort="low")
        nothing = data._with(features=pd.DataFrame({"constant": np.zeros(len(scores))}))
        single = validate(blind, X=nothing, y=scores).rescore(regret)
    best = scores.max(axis=1) if upwards else scores.min(axis=1)
    return {
        "regret": own.score,
        "single_best_regret": single.baseline,
        "gap_closed": 1 - own.score / single.baseline if single.baseline else math.nan,
        "oracle_outcome": np.average(best[compared], weights=data.weights[compared]),
    }


def _show_picks(name: str, picks: dict[str, float], learner: Learner, upwards: bool) -> None:
    regrets = {
        name: picks["regret"],
        "the single best item": picks["single_best_regret"],
        "an oracle": 0,
    }
    best, sign = picks["oracle_outcome"], -1 if upwards else 1
    rows = [(who, f"{gap:,.5g}", f"{best + sign * gap:,.5g}") for who, gap in regrets.items()]
    outcome = f"Mean outcome ({'higher' if upwards else 'lower'} is better)"
    print_table(["First pick by", "Regret", outcome], rows)
    if (share := picks["gap_closed"]) > 0:
        say(f"The model closes {share:.0%} of the gap from the single best item to the oracle.")
    else:
        say("The model does no better than always picking the single best item.")
    if not learner.outcomes:
        say("It learned from the ranks alone. With --outcomes, it aims at the least regret.")


def _evaluate_kernels(
    validate: Any, task: "Task", learner: Learner, folds: int, json: bool
) -> None:
    from permlearn.cli._tasks import all_kernels, make_estimator

    n_items = task.n_items
    names = all_kernels(n_items) if learner.kernel == "all" else [learner.kernel]
    results, errors = {}, {}
    with progress("Cross-validating", len(names) * folds) as advance:
        for name in names:
            try:
                is_slow = name in ("learned", "spectral") and n_items > _MOST_ITEMS_LEARNED
                if is_slow and len(names) > 1:
                    raise InputError(f"Slow on so many items; ask for it with --kernel {name}.")
                estimator = make_estimator(task, learner, name)
                results[name] = validate(estimator, progress=advance)
            except ValueError as error:
                errors[name] = error
    if not results:
        raise errors[names[0]]
    skipped = {name: str(fault_of(error)).removesuffix(".") for name, error in errors.items()}
    winner, best = max(results.items(), key=lambda entry: entry[1].score)
    if json:
        facts = {task.metric: best.score, "baseline": best.baseline, "model": winner}
        compared = {"kernels": {name: r.score for name, r in results.items()}, "skipped": skipped}
        print_json(facts | {"folds": best.fold_scores} | (compared if len(names) > 1 else {}))
        return
    title, constant = _WORDS[task.metric]
    rows = [(name, *_cells(r.score, r.fold_scores)) for name, r in results.items()]
    rows.append((f"baseline: always {constant}", *_cells(best.baseline, best.fold_baselines)))
    print_table(["Kernel", title, _range_heading(best)], rows)
    for name, reason in skipped.items():
        say(f"Skipped {name}: {reason}")


def _range_heading(result: Any) -> str:
    return f"Range over {len(result.fold_scores)} folds"


def _cells(score: float, folds: Iterable[float]) -> tuple[str, str]:
    known = [value for value in folds if not math.isnan(value)]
    return f"{score:.3f}", f"{min(known):.3f} to {max(known):.3f}" if known else ""
