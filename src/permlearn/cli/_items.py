"""What ``evaluate``, ``fit``, ``predict`` and ``explain`` do with items that have features."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from permlearn import metrics
from permlearn._learning.words import is_text
from permlearn._runtime.options import listing
from permlearn.cli._inputs import read_columns
from permlearn.cli._options import Learner, Reading
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.io import RankingData
from permlearn.label_ranking import ITEM_REGRESSORS, ItemRanker
from permlearn.model_selection import cross_validate

_BLOCK_SETS = 5000


def ranks_items(data: RankingData, learner: Learner, intervals: bool = False) -> bool:
    """Whether the items have features, and no option asks for a ranker that cannot use them."""
    described = _describe_items(data)
    if not described or learner.target is not None:
        return False
    others = {
        "--outcomes": learner.outcomes,
        "--embedding": learner.embedding != Learner.embedding,
        f"--regressor {learner.regressor}": learner.regressor not in ITEM_REGRESSORS,
        "--intervals": intervals,
    }
    given = [flag for flag, is_given in others.items() if is_given]
    if given:
        say(
            f"Note: {given[0]} is for a label ranker, which does not use the items' features "
            f"{listing(described)}.",
            aside=True,
        )
    return not given


def _describe_items(data: RankingData) -> list[Any]:
    """The columns that do. Items that seldom recur are known only by the words of their names."""
    if data.entry_features is not None:
        return list(data.entry_features)
    n_rows, n_items = data._rankings.shape
    if data.layout == "long" and n_items > n_rows and is_text(pd.Series(data.sparse.item_names)):
        return list(data.roles["item"])
    return []


def make_item_ranker(data: RankingData, learner: Learner) -> ItemRanker:
    """The first column of groups is taken as the person, and is kept only if that helps."""
    person = next(iter(data._group_names), None)
    is_column = person in data.features or person in data.ids
    return ItemRanker(
        person_column=person if is_column else None,
        random_state=learner.seed,
        regressor=learner.regressor,
        effort=learner.effort,
    )


def evaluate_items(data: RankingData, learner: Learner, folds: int, json: bool) -> None:
    personal = make_item_ranker(data, learner)
    person = personal.person_column
    population = make_item_ranker(data, learner).set_params(person_column=None)
    with progress("Cross-validating", folds * (1 if person is None else 2)) as advance:
        validate = partial(
            cross_validate, X=data, cv=folds, random_state=learner.seed, progress=advance
        )
        facts = _describe(validate(population))
        known = None if person is None else _describe(validate(personal, groups=False))
    if json:
        return print_json(facts | {"model": f"items, {learner.regressor}", "known_persons": known})
    cases = {"": facts} if known is None else {f", new {person}": facts, f", known {person}": known}
    rows = []
    for case, own in cases.items():
        rows.append(
            (f"item ranker{case}", *_cells(own, "log_loss", "kendall_tau", "ndcg", "hit_rate"))
        )
        names = "baseline_log_loss", "baseline", "baseline_ndcg", "baseline_hit_rate"
        rows.append((f"baseline: plain logit{case}", *_cells(own, *names)))
    print_table(["Model", "Log loss", "Kendall tau", "NDCG", "First pick is best"], rows)


def _describe(tau: Any) -> dict[str, Any]:
    gain = tau.rescore(metrics.ndcg)
    hits = tau.rescore(metrics.top_k_hit_rate)
    return {
        "log_loss": tau.log_loss,
        "baseline_log_loss": tau.baseline_log_loss,
        "kendall_tau": tau.score,
        "baseline": tau.baseline,
        "folds": tau.fold_scores,
        "ndcg": gain.score,
        "baseline_ndcg": gain.baseline,
        "hit_rate": hits.score,
        "baseline_hit_rate": hits.baseline,
    }


def _cells(facts: dict[str, Any], *names: str) -> list[str]:
    return [*(f"{facts[name]:.3f}" for name in names[:-1]), f"{facts[names[-1]]:.1%}"]


def read_lines(model: ItemRanker, file: Path, reading: Reading, json: bool) -> pd.DataFrame:
    """The model's keys and features, followed by the file's other ids."""
    names: list[Any] = list(dict.fromkeys([*model._keys.names, *model.features_]))
    X, ids, _ = read_columns(names, model._text_columns, file, reading, json)
    return pd.concat([X, ids], axis=1)


def rank_lines(model: ItemRanker, X: pd.DataFrame) -> pd.DataFrame:
    """Each line's position and its chance of being first, after the columns that identify it."""
    lines = model._read(X)
    utilities = model._utilities(lines)
    result = X
    if model.item_column_ is not None:  # Otherwise only its features tell which line is which.
        result = X.drop(columns=[name for name in model.features_ if name != model.item_column_])
    added = {
        "position": lines.positions(utilities),
        "probability": lines.chances(utilities).round(6),
    }
    return result.assign(**{f"predicted {n}" if n in result else n: added[n] for n in added})


def split_lines(model: ItemRanker, X: pd.DataFrame) -> list[Any]:
    """Blocks of whole sets, for a cluster."""
    blocks = model._read(X).sets // _BLOCK_SETS
    return list(pd.Series(np.arange(len(X))).groupby(blocks).indices.values())
