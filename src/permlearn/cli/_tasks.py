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
_OF_CLASSIFIERS = ("signature", "pairs", "class_weight")


class Task(NamedTuple):
    data: RankingData
    y: Any  #: the column to predict from the rankings; None to predict the rankings
    metric: str  #: "kendall_tau", "accuracy" or "r2"

    @property
    def n_items(self) -> int:
        return self.data._rankings.shape[1]

    @property
    def has_scores(self) -> bool:
        """Whether the model can take raw values, in which an absent item was not measured."""
        data = self.data
        is_scored = data.scores is not None and data.higher_is_better is True
        return is_scored and data.unranked != "last"


def make_task(data: RankingData, learner: Learner) -> Task:
    of_rankers = ("embedding", "regressor", "effort", "outcomes")
    if learner.target is None:
        _refuse_flags(learner, ("kernel", "task", *_OF_CLASSIFIERS), "needs --target.")
    else:
        _refuse_flags(learner, of_rankers, "does not go with --target.")
    if is_signature(learner):
        _refuse_flags(learner, ("kernel",), "does not go with a signature.")
    if learner.outcomes and learner.embedding != Learner.embedding:
        raise InputError("--embedding does not go with --outcomes.")
    if learner.target is None:
        return Task(data, None, "kendall_tau")
    y = read_target(data, learner.target)
    is_number = y.dtype.kind in "iuf"
    if check_choice("task", learner.task, ("auto", "classify", "regress")) == "auto":
        classify = not is_number or (y.dtype.kind == "i" and y.nunique() <= _MOST_CLASSES)
    else:
        classify = learner.task == "classify"
    if classify and y.dtype.kind == "f":
        y = y.astype(str)
    if not classify:
        fault = f"is for classes, and {y.name!r} holds quantities."
        _refuse_flags(learner, _OF_CLASSIFIERS, fault, "If they are classes, give --task classify.")
    return Task(data, y, "accuracy" if classify else "r2")


def _refuse_flags(learner: Learner, names: tuple[str, ...], fault: str, advice: str = "") -> None:
    if given := [name for name in names if getattr(learner, name) != getattr(Learner, name)]:
        raise InputError(f"--{given[0].replace('_', '-')} {fault}", advice)


def is_signature(learner: Learner) -> bool:
    return learner.signature or learner.pairs is not None


def read_target(data: RankingData, name: str, classes: Any = None) -> Any:
    """The column, with its values spelled like those classes if they are text."""
    y = data._column(column_name(data, name))
    data._refuse_faults(y.name)
    if (missing := find_missing(y.to_numpy())).any():
        raise InputError(
            f"{y.name!r} has no value in {missing.sum():,} row(s), first in data row "
            f"{missing.argmax() + 1}.",
            "Fill them in or remove those rows.",
        )
    is_text = classes is not None and np.asarray(classes).dtype.kind in "OU"
    return y.astype(str) if is_text else y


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
    options: dict[str, Any] = {"random_state": learner.seed}
    if task.has_scores:
        options["input"] = "scores"
    if task.metric == "accuracy":
        options["class_weight"] = learner.class_weight
    if is_signature(learner) or (name == "signature" and task.metric == "accuracy"):
        return permlearn.rank_inputs.PairSignatureClassifier(learner.pairs or "auto", **options)
    if name in ("learned", "spectral"):
        family = "WeightedKendall"
        options["method"] = name.replace("learned", "auto")
    elif name == "suquan":
        family = "Suquan"
    else:
        family = "Ranking"
        options["kernel"] = _make_kernel(name, task.n_items)
    return getattr(permlearn.rank_inputs, family + kind)(**options)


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
