"""From the state that an older format stored to the state that today's classes declare."""

from collections.abc import Callable
from typing import Any

import numpy as np

from permlearn._persistence import _old_rankers
from permlearn.rankings import by_name

State = dict[str, Any]

FORMAT_VERSION = 3


def _encoder_1(state: State) -> None:
    """No rare categories, dates or stray values."""
    bounds = np.outer([-np.inf, np.inf], np.ones(len(state["centre_"])))
    state.update(rare_={}, effects_=np.zeros((1, 0)), cycles_={}, bounds_=bounds)


def _ranker_1(**added: Any) -> Callable[[State], None]:
    def step(state: State) -> None:
        """A fitted ranker works on the items in the order of the columns."""
        if "item_names_" in state:
            state.update(added, item_order_=np.arange(len(state["item_names_"]), dtype=np.int64))

    return step


def _learner_1(state: State) -> None:
    """A model of rankings as input kept nothing for the rankings that it had seen."""
    if "item_names_" in state:
        state["seen_"] = None


def _mallows_1(state: State) -> None:
    """The dispersion had no standard error."""
    if "item_names_" in state:
        state["standard_error_"] = np.nan


def _mixture_1(state: State) -> None:
    """The BIC alone chose the number of clusters."""
    if state.get("n_components") == "auto":
        state["n_components"] = "bic"


def _tree_2(state: State) -> None:
    """Items of equal worth were told apart in the order of their names."""
    if "item_names_" in state:
        state["item_order_"] = by_name(state["item_names_"]).astype(np.int64)


#: For each older version, and each tag whose state changed in the next: a function that updates
#: the state in place. Its parts are already up to date. A new argument needs no entry, as long as
#: its default keeps the old behaviour.
MIGRATIONS: dict[int, dict[str, Callable[[State], None]]] = {
    1: {
        "ConformalRanker": _ranker_1(),
        "LabelRanker": _ranker_1(ties_="by column", seen_calibration_=None, first_power_=1.0),
        "LabelwiseRanker": _ranker_1(ties_="by column"),
        "Mallows": _mallows_1,
        "Mixture": _mixture_1,
        "PlackettLuce": lambda state: state.setdefault("ties", "unrecorded"),
        "NeighborsLabelRanker": _ranker_1(ties_="by column"),
        "RankingClassifier": _learner_1,
        "RankingRegressor": _learner_1,
        "SuquanClassifier": _learner_1,
        "SuquanRegressor": _learner_1,
        "WeightedKendallClassifier": _learner_1,
        "WeightedKendallRegressor": _learner_1,
        "part.FeatureEncoder": _encoder_1,
    },
    2: {
        "PlackettLuceRegression": _ranker_1(
            crossings_=np.zeros((0, 2), np.int64), crossed_coef_=np.zeros(0), taste_law_=None
        ),
        "PlackettLuceTree": _tree_2,
        **_old_rankers.STEPS,
    },
}


#: For each tag that was last written in format 2: a function from its state to what replaces it.
RETIRED: dict[str, Callable[[State], Any]] = {**_old_rankers.RETIRED}


def is_retired(tag: str, version: int) -> bool:
    return version <= 2 and tag in RETIRED


def migrate(tag: str, state: State, version: int) -> None:
    for older in range(version, FORMAT_VERSION):
        if step := MIGRATIONS[older].get(tag):
            step(state)
