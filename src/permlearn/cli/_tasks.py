"""From a file and the options to a learning task and its estimators."""

import re
from typing import Any, NamedTuple

import numpy as np

import permlearn
from permlearn._runtime.options import check_choice
from permlearn.cli._files import column_name
from permlearn.cli._options import Learner
from permlearn.exceptions import InputError
from permlearn.io import RankingData
from permlearn.label_ranking import LabelRanker, OutcomeRanker
from permlearn.rankings import find_missing

# A target with more distinct whole numbers than this is a quantity.
_MOST_CLASSES = 10


class Task(NamedTuple):
    data: RankingData
    y: Any  #: the column to predict from the rankings; None to predict the rankings
    metric: str  #: "kendall_tau", "accuracy" or "r2"

    @property
    def n_items(self) -> int:
        return self.data._rankings.shape[1]


def make_task(data: RankingData, learner: Learner) -> Task:
    of_rankers = ("embedding", "regressor", "effort", "outcomes")
    unused = ("kernel", "task") if learner.target is None else of_rankers
    if given := [name for name in unused if getattr(learner, name) != getattr(Learner, name)]:
        relation = "needs" if learner.target is None else "does not go with"
        raise InputError(f"--{given[0]} {relation} --target.")
    if learner.outcomes and learner.embedding != Learner.embedding:
        raise InputError("--embedding does not go with --outcomes.")
    if learner.target is None:
        return Task(data, None, "kendall_tau")
    y = data._column(column_name(data, learner.target))
    data._refuse_faults(y.name)
    if (missing := find_missing(y.to_numpy())).any():
        raise InputError(
            f"{y.name!r} has no value in {missing.sum():,} row(s), first in data row "
            f"{missing.argmax() + 1}.",
            "Fill them in or remove those rows.",
        )
    is_number = y.dtype.kind in "iuf"
    if check_choice("task", learner.task, ("auto", "classify", "regress")) == "auto":
        classify = not is_number or (y.dtype.kind == "i" and y.nunique() <= _MOST_CLASSES)
    else:
        classify = learner.task == "classify"
    if classify and y.dtype.kind == "f":
        y = y.astype(str)
    return Task(data, y, "accuracy" if classify else "r2")


def make_estimator(task: Task, learner: Learner, kernel: str | None = None) -> Any:
    if learner.outcomes:
        return OutcomeRanker(
            task.data.higher_is_better is not False,
            learner.seed,
            regressor=learner.regressor,
            effort=learner.effort,
        )
    if task.metric == "kendall_tau":
        return LabelRanker(
            learner.embedding, learner.regressor, None, learner.seed, effort=learner.effort
        )
    name = kernel or learner.kernel
    kind = "Classifier" if task.metric == "accuracy" else "Regressor"
    family, options = "Ranking", {}
    if name in ("learned", "spectral"):
        family, options = "WeightedKendall", {"method": name.replace("learned", "alternating")}
    elif name == "suquan":
        family = "Suquan"
    else:
        options = {"kernel": _make_kernel(name, task.n_items)}
    return getattr(permlearn.rank_inputs, family + kind)(random_state=learner.seed, **options)


def _make_kernel(name: str, n_items: int) -> Any:
    kernels = permlearn.kernels
    if found := re.fullmatch(r"(top|order)-([0-9]+)", name):
        if found[1] == "order":
            return kernels.HigherOrderKendallKernel(int(found[2]))
        return kernels.WeightedKendallKernel(kernels.TopK(int(found[2])))
    named = {
        "auto": None,
        "kendall": kernels.KendallKernel(),
        "mallows": kernels.MallowsKernel(),
        "additive": kernels.WeightedKendallKernel(kernels.Additive()),
        "multiplicative": kernels.WeightedKendallKernel(kernels.Multiplicative()),
        "average": kernels.WeightedKendallKernel(kernels.Average()),
        "spearman": kernels.SpearmanKernel(),
        "diffusion": kernels.DiffusionKernel(float(np.log(n_items) / n_items)),
    }
    if name not in named:
        others = "top-K, order-D (such as top-3), learned, spectral or suquan"
        raise InputError(f"--kernel must be {', '.join(named)}, {others}; not {name!r}.")
    return named[name]


def all_kernels(n_items: int) -> list[str]:
    fixed = ["kendall", "mallows", f"top-{max(2, n_items // 2)}", "additive", "multiplicative"]
    return [*fixed, "average", "order-3", "spearman", "diffusion", "learned", "spectral", "suquan"]
