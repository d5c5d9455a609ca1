"""``permlearn evaluate``."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import warn
from permlearn.aggregation import consensus
from permlearn.cli._cluster import connected
from permlearn.cli._files import load, take_column
from permlearn.cli._options import Learner, Reading
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.cli._tasks import Task, all_kernels, make_estimator, make_task
from permlearn.exceptions import DataWarning
from permlearn.metrics import kendall_tau_score

_METRICS: dict[str, tuple[str, Callable[..., float], str]] = {
    "kendall_tau": ("Kendall tau", kendall_tau_score, "always the consensus"),
    "accuracy": ("Accuracy", accuracy_score, "always the commonest class"),
    "r2": ("R²", r2_score, "always the mean"),
}
# --kernel all leaves out the models with n² weights past this many items.
_MOST_ITEMS_LEARNED = 100


def run(
    file: Path,
    learner: Learner,
    reading: Reading,
    n_folds: int,
    group: str | None,
    weight_kind: str,
    scheduler: str | None,
    json: bool,
) -> None:
    data = load(file, reading, json, learner.target, group)
    task = make_task(data, learner, group)
    groups = take_column(data, group) if group else None
    held = list(split(task, n_folds, groups, learner.seed, weight_kind))
    title, _, constant = _METRICS[task.metric]
    names = all_kernels(task.X.shape[1]) if learner.kernel == "all" else [learner.kernel]
    if learner.target is None:
        names = [f"{learner.embedding}, {learner.regressor}"]
    scores, skipped = {}, {}
    with connected(scheduler), progress("Cross-validating", len(names) * len(held)) as advance:
        for name in names:
            try:
                if (
                    len(names) > 1
                    and name in ("learned", "spectral")
                    and task.X.shape[1] > _MOST_ITEMS_LEARNED
                ):
                    raise ValueError(f"Slow on so many items; ask for it with --kernel {name}.")
                estimator = make_estimator(task, learner, name)
                scores[name] = cross_validate(estimator, task, held, advance, bool(scheduler))
            except ValueError as error:
                if len(names) == 1:
                    raise
                skipped[name] = str(error).partition(". ")[0]
    if not scores:
        raise ValueError(next(iter(skipped.values())))
    baseline = cross_validate(None, task, held)
    best = max(scores, key=lambda name: scores[name][0])
    if json:
        result = {
            task.metric: scores[best][0],
            "baseline": baseline[0],
            "model": best,
            "folds": scores[best][1],
        }
        compared = {
            "kernels": {name: score for name, (score, _) in scores.items()},
            "skipped": skipped,
        }
        print_json(result | (compared if len(names) > 1 else {}))
        return
    rows = [(name, *_cells(*score)) for name, score in scores.items()]
    header = [
        "Model" if learner.target is None else "Kernel",
        title,
        f"Range over {len(held)} folds",
    ]
    print_table(header, [*rows, (f"baseline: {constant}", *_cells(*baseline))])
    for name, reason in skipped.items():
        say(f"Skipped {name}: {reason}")


def _cells(score: float, folds: list[float]) -> tuple[str, str]:
    known = [value for value in folds if not np.isnan(value)]
    return f"{score:.3f}", f"{min(known):.3f} to {max(known):.3f}" if known else ""


def split(
    task: Task, n_folds: int, groups: pd.Series | None, seed: int, weight_kind: str = "count"
) -> Iterator[Array]:
    """For each fold, the weight of each row that is held out.

    Where whole weights count voters, a row's voters are dealt to the folds like separate rows.
    """
    weights, rng = task.weights, np.random.default_rng(seed)
    used = np.flatnonzero(weights)
    is_counts = groups is None and weight_kind == "count" and not (weights % 1).any()
    if is_counts and weights.max() > 1:
        warn(
            "The weights are taken to count voters, so copies of one row are both trained and "
            "tested on. If a row is one respondent, that flatters the score: give "
            "weight_kind='survey'.",
            DataWarning,
        )
    codes = used if groups is None else pd.factorize(groups, use_na_sentinel=False)[0][used]
    n_units = weights.sum() if is_counts else len(np.unique(codes))
    if n_units < n_folds:
        unit = "rows" if groups is None else "groups"
        raise ValueError(
            f"{n_units:g} {unit} cannot fill {n_folds} folds. Lower --folds, or give more."
        )
    if groups is not None:
        for _, test in GroupKFold(n_folds, shuffle=True, random_state=seed).split(
            used, groups=codes
        ):
            yield weights * np.isin(np.arange(len(weights)), used[test])
        return
    order = rng.permutation(len(weights))
    if task.metric == "accuracy":  # Dealing class by class stratifies the folds.
        order = order[np.argsort(pd.factorize(task.y)[0][order], kind="stable")]
    counts = weights.astype(np.int64) if is_counts else (weights > 0).astype(np.int64)
    ends = np.empty_like(counts)
    ends[order] = counts[order].cumsum()
    for fold in range(n_folds):
        dealt = (ends + fold) // n_folds - (ends - counts + fold) // n_folds
        yield dealt * (1.0 if is_counts else weights)


def cross_validate(
    estimator: Any,
    task: Task,
    held: list[Array],
    advance: Callable[[], None] = lambda: None,
    remote: bool = False,
) -> tuple[float, list[float]]:
    """The score over all held-out rows together, and that of each fold. None is the baseline."""
    calls = [joblib.delayed(_predict_fold)(estimator, task, test) for test in held]
    results = joblib.Parallel()(calls) if remote else (call(*args) for call, args, _ in calls)
    metric, parts = _METRICS[task.metric][1], []
    for test, predicted in zip(held, results, strict=True):
        parts.append((task.y[test > 0].to_numpy(), predicted, test[test > 0]))
        advance()
    pooled = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
    scores = [float(metric(true, found, sample_weight=w)) for true, found, w in [pooled, *parts]]
    return scores[0], scores[1:]


def _predict_fold(estimator: Any, task: Task, test: Array) -> Array:
    weights, X = task.weights - test, task.X[test > 0]
    if estimator is not None:
        # Rows of weight 0 stay, so that messages count rows as the file does.
        return clone(estimator).fit(task.X, task.y, sample_weight=weights).predict(X)
    if task.metric == "kendall_tau":
        return np.tile(consensus(task.y, sample_weight=weights, time_limit=2).ranks, (len(X), 1))
    if task.metric == "r2":
        return np.full(len(X), np.average(task.y, weights=weights))
    return np.array(
        [pd.Series(weights).groupby(task.y).sum().idxmax()] * len(X), task.y.to_numpy().dtype
    )
