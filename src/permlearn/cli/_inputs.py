"""Reading a file for a saved model, as its training file was read."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import permlearn
from permlearn._runtime.options import listing
from permlearn.cli._files import fingerprint, load, read_options
from permlearn.cli._options import Reading
from permlearn.cli._output import say
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.io import RankingData

#: The reading options of the training file that hold for new files too.
_INHERITED = (
    "layout",
    "ranking",
    "id_column",
    "item_column",
    "value_column",
    "higher_is_better",
    "result",
    "wins",
    "transpose",
    "weight_kind",
)


def read_model_features(
    model: Any, file: Path, reading: Reading, json: bool
) -> tuple[Any, Any, Any]:
    """Three frames: what a label ranker takes, the file's ids, and its other columns."""
    if not hasattr(model, "feature_names_in_"):
        raise InputError(
            "The model was fitted without column names.",
            "Fit it on a frame, or use it from Python.",
        )
    names = model.feature_names_in_.tolist()
    encoder = getattr(model, "ranker_", model).encoder_
    as_text = [names[number] for number in encoder.text_columns]
    return read_columns(names, as_text, file, reading, json)


def read_columns(
    names: list[str], as_text: list[str], file: Path, reading: Reading, json: bool
) -> tuple[Any, Any, Any]:
    """The same three frames, for a model that takes these columns."""
    X, ids = permlearn.io.read_features(file, names, as_text, _table_options(reading))
    say(f"{file.name}: {len(X):,} rows with the model's {len(names)} features.", aside=json)
    return X[names], ids, X.drop(columns=names)


def read_model_weights(model: Any, file: Path, reading: Reading) -> Any:
    """The weights of the rows that `read_model_features` reads."""
    taken = [*model.feature_names_in_.tolist(), *(reading.features or ())]
    options = _table_options(reading, "weights", "weight_kind")
    return permlearn.io.read_row_weights(file, taken, options)


def inherit_meaning(reading: Reading, context: dict[str, Any], file: Path) -> Reading:
    """The training file itself keeps the weights, groups and time that it was fitted with."""
    if context.get("file") != fingerprint(file):
        return reading
    before, changes = context.get("reading", {}), dict[str, Any]()
    for name, flag in (("weights",) * 2, ("weight_kind",) * 2, ("groups", "group"), ("time",) * 2):
        if name not in before or getattr(reading, flag) or getattr(reading, f"no_{flag}", None):
            continue
        if before[name] is False:
            changes[f"no_{flag}"] = True
        else:
            changes[flag] = (
                [before[name]]
                if flag == "group" and isinstance(before[name], str)
                else before[name]
            )
    return replace(reading, **changes)


def _table_options(reading: Reading, *more: str) -> Any:
    given, names = read_options(reading), ("sheet", "header", "sep", "decimal", "encoding", *more)
    return permlearn.io.Options(**{name: given[name] for name in names if name in given})


def inherit_layout(reading: Reading, context: dict[str, Any], items: list[Any]) -> Reading:
    """The options that found the training file's rankings, unless others are given."""
    if reading.layout is not None or reading.ranking is not None:
        return reading
    before = context.get("reading", {})
    inherited = {
        name: before[name]
        for name in _INHERITED
        if name in before and getattr(reading, name) is None
    }
    if isinstance(inherited.get("ranking"), str):
        inherited["ranking"] = [inherited["ranking"]]
    elif inherited.get("layout") == "scores":
        inherited["ranking"] = items
    return replace(reading, **inherited)


def read_model_rankings(
    model: Any, context: dict[str, Any], file: Path, reading: Reading, json: bool, *needed: str
) -> "RankingData":
    """Read as the training file was read, unless told otherwise, and align to the model's items."""
    items, before = model.item_names_.tolist(), context.get("reading", {})
    unranked = reading.unranked or before.get("unranked")
    reading = inherit_layout(reading, context, items)
    # Gaps are filled only after alignment, so that items absent from the file join the same tie.
    data = load(file, replace(reading, unranked=unranked and "unknown"), json, *needed)
    unranked = unranked or data.unranked
    if unranked == "last":
        say("Unranked items are then tied last.", aside=json)
    if model.item_names_.dtype != object:
        items = list(data.ranks)
    ranks = _align(data.ranks, items)
    scores = None if data.scores is None else _align(data.scores, items)
    ranks = permlearn.unranked_last(ranks) if unranked == "last" else ranks
    return data._with(ranks, scores=scores, unranked=unranked)


def _align(table: Any, items: list[Any]) -> Any:
    fold = permlearn.io.fold
    known = {fold(str(item)): item for item in items}
    table = table.rename(
        columns=lambda name: name if name in items else known.get(fold(name), name)
    )
    if extra := [name for name in table if name not in items]:
        raise InputError(
            f"The model does not know the items {listing(extra)}. It knows {listing(items)}."
        )
    return table.reindex(columns=items)
