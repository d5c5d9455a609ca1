"""The label rankers of format 2, as today's encoders, learners and calibration.

Format 2 had one blend of pair signs and another of utilities, each with its own calibration, and
three kinds of encoder. Parts are made by their tags, so that their classes are free to move.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import CLASSES, TAGS, check_state, require

State = dict[str, Any]

_PAIR_MEMBERS = ("neural", "forest", "ridge", "quadratic", "linear", "knn")
_UTILITY_MEMBERS = {
    "part.LinearUtilities": "listwise linear",
    "part.NetworkUtilities": "listwise neural",
    "part.RidgeUtilities": "sparse ridge",
    "part.Borda": "pairs",
}


def _make(tag: str, **state: Any) -> Any:
    part = CLASSES[tag]()
    vars(part).update(state)
    return part


def _blend(state: State) -> None:
    """The members had no names, only a fixed order."""
    weights = dict(zip(_PAIR_MEMBERS, state["weights_"].tolist(), strict=True))
    names = [name for name, weight in weights.items() if weight > 0]
    state.update(weights_=weights, members_=dict(zip(names, state["members_"], strict=True)))


def _borda_scores(state: State) -> Any:
    """The scores were always linear in the signs."""
    require(isinstance(state["width_"], int), "width_ has the wrong type")
    return _make(
        "part.Borda",
        learner_=state["regressor_"],
        n_items_=state["n_items_"],
        paired_=state["paired_"],
        certainty_=0.0,
    )


def _utilities(state: State) -> SimpleNamespace:
    """It held the blend, the seen inputs and the calibration. `_label_ranker` takes them apart."""
    names = [_UTILITY_MEMBERS[TAGS[type(member)]] for member in state["members_"]]
    learner = _make(
        "part.Blend",
        members_=dict(zip(names, state["members_"], strict=True)),
        weights_=dict(zip(names, state["slopes_"].tolist(), strict=True)),
    )
    if state["seen_"] is not None:
        learner = _make("part.Shrunk", regressor_=learner, seen_=state["seen_"])
    require(isinstance(state["calibrated_"], bool), "calibrated_ has the wrong type")
    calibration = {"tie_slopes": state["tie_slopes_"], "first_power": state["first_power_"]}
    return SimpleNamespace(learner=learner, calibration=calibration)


def _word_encoder(state: State) -> Any:
    """It held the encoder of the other columns, which saw none of its own."""
    dense = state["others_"]
    n_columns = len(state["idf_"])
    if dense is not None:
        n_columns += dense._state_lengths()["D"]
        # Beside words, the regressors were given one more column, which was as good as 0.
        dense.effects_ = np.zeros((dense.effects_.shape[0], 1))
    words = _make(
        "part.Words", **{name: state[name] for name in ("vocabularies_", "split_", "idf_")}
    )
    return _input_encoder(dense, list(state["vocabularies_"]), words, _sines(n_columns))


def _input_encoder(dense: Any, skipped: list[int], words: Any, projection: Array | None) -> Any:
    return _make(
        "part.InputEncoder", dense_=dense, skipped_=skipped, sparse_=words, projection_=projection
    )


def _sines(n_columns: int) -> Array:
    """The projection under which format 2 knew the sparse inputs that it had seen."""
    return np.sin(np.outer(np.arange(1, n_columns + 1), np.sqrt([2, 3, 5])))


def _ranker(state: State) -> None:
    """The encoder stood alone."""
    encoder: Any = state.get("encoder_")
    tag = TAGS.get(type(encoder))
    if tag == "part.FeatureEncoder":
        state["encoder_"] = _input_encoder(encoder, [], None, None)
    elif tag == "part.SparseEncoder":
        state["encoder_"] = _input_encoder(None, [], encoder, _sines(len(encoder.scale_)))


def _label_ranker(state: State) -> None:
    """The calibration was spread over the ranker and its blend of utilities."""
    if "item_names_" not in state:
        return
    _ranker(state)
    state["calibration_"] = CLASSES["part.Calibration"](
        slopes=state["calibration_"],
        seen_slopes=state.pop("seen_calibration_"),
        first_power=state.pop("first_power_"),
    )
    blend = state["regressor_"]
    if isinstance(blend, SimpleNamespace):
        require(state["ties_"] == "fair", "ties_ is unknown")
        check_state(state["calibration_"])
        calibration = CLASSES["part.Calibration"](**blend.calibration)
        state.update(regressor_=blend.learner, calibration_=calibration, ties_="by column")


def _conformal_ranker(state: State) -> None:
    """It asked for the chances of pairs wherever there were any, but for very many utilities."""
    if "ranker_" not in state:
        return
    ranker = state["ranker_"]
    has_pairs = TAGS.get(type(getattr(ranker, "embedding_", None))) == "KemenyEmbedding"
    is_too_large = (
        len(ranker.item_names_) > 200 and has_pairs and ranker.regressor_.output == "utilities"
    )
    state["uses_pairs_"] = has_pairs and not is_too_large


#: The steps from format 2, by tag.
STEPS: dict[str, Callable[[State], None]] = {
    "ConformalRanker": _conformal_ranker,
    "LabelRanker": _label_ranker,
    "LabelwiseRanker": _ranker,
    "NeighborsLabelRanker": _ranker,
    "OutcomeRanker": _ranker,
    "part.Blend": _blend,
}
#: What replaces each part whose tag is no longer written.
RETIRED: dict[str, Callable[[State], Any]] = {
    "part.BordaScores": _borda_scores,
    "part.Utilities": _utilities,
    "part.WordEncoder": _word_encoder,
}
