"""``permlearn evaluate``."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import load
from permlearn.cli._options import File, Json, Learner, Reading, Scheduler
from permlearn.cli._output import print_json, print_table, progress, range_heading, say, score_cells
from permlearn.cli._ratings import evaluate_ratings, is_for_ratings
from permlearn.cli._scheduler import connected
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.cli._tasks import Task
    from permlearn.io import RankingData

_FOLDS = 5


@command(
    "evaluate vowel.csv",
    "evaluate choices.csv --group person",
    "evaluate survey.csv --target age_group --kernel all",
    "evaluate study.csv --layout scores --target label --signature --test other-study.csv",
    "evaluate yields.csv --layout scores --outcomes --group substrate",
)
def evaluate(
    file: File,
    learner: Learner,
    reading: Reading,
    folds: Annotated[int, Option(help="The number of folds.", min=2)] = _FOLDS,
    test: Annotated[
        Path | None,
        Option(help="With --target: train on all of FILE, and score on this file.", metavar="FILE"),
    ] = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Cross-validate predicting the rankings, or with --target a column; or forecast matches."""
    from permlearn.cli._items import evaluate_items, ranks_items
    from permlearn.cli._targets import evaluate_target, read_test_study
    from permlearn.cli._tasks import make_task

    if test and learner.target is None:
        raise InputError("--test needs --target.")
    if test and (scheduler or folds != _FOLDS):
        raise InputError("--test fits once, so it takes neither --folds nor --scheduler.")
    data = load(file, reading, json, learner.target)
    if is_for_ratings(data, learner):
        return evaluate_ratings(data, learner.seed, json)
    task = make_task(data, learner)
    if test:
        return evaluate_target(
            read_test_study(task, test, reading, json), task, learner, None, json
        )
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
            evaluate_target(validate, task, learner, folds, json)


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
        (name, *score_cells(tau.score, tau.fold_scores), f"{hits.score:.1%}"),
        (baseline, *score_cells(tau.baseline, tau.fold_baselines), f"{hits.baseline:.1%}"),
    ]
    print_table(["Model", "Kendall tau", range_heading(tau), "First pick is best"], rows)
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
