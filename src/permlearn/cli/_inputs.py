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
    items = model.item_names_.tolist()
    if model.item_names_.dtype != object:
        return read_items(items, context, file, reading, json, *needed, by_position=True)
    if getattr(model, "input", None) != "scores":
        return read_items(items, context, file, reading, json, *needed)
    return read_platform(items, context, file, reading, json, *needed)


def read_items(
    items: list[Any],
    context: dict[str, Any],
    file: Path,
    reading: Reading,
    json: bool,
    *needed: str,
    by_position: bool = False,
) -> "RankingData":
    """Rankings of these items and no others."""
    unranked = reading.unranked or context.get("reading", {}).get("unranked")
    reading = inherit_layout(reading, context, items)
    # Gaps are filled only after alignment, so that items absent from the file join the same tie.
    data = load(file, replace(reading, unranked=unranked and "unknown"), json, *needed)
    unranked = unranked or data.unranked
    if unranked == "last":
        say("Unranked items are then tied last.", aside=json)
    if by_position:
        items = list(data.ranks)
    ranks = _align(data.ranks, items)
    scores = None if data.scores is None else _align(data.scores, items)
    ranks = permlearn.unranked_last(ranks) if unranked == "last" else ranks
    return data._with(ranks, scores=scores, unranked=unranked)


def read_platform(
    items: list[Any],
    context: dict[str, Any],
    file: Path,
    reading: Reading,
    json: bool,
    *needed: str,
) -> "RankingData":
    """Scores of these items, in a file that may have only some of them, and others too."""
    picked = reading.ranking
    if not reading.transpose:
        reading = inherit_layout(reading, context, items)
    reading = replace(reading, layout=reading.layout or "scores", ranking=picked)
    is_narrowed = reading.layout == "scores" and not (reading.transpose or picked)
    if is_narrowed:
        names = [str(item) for item in items]
        found = permlearn.io.find_columns(file, names, _table_options(reading))
        reading = replace(reading, ranking=found)
    data = load(file, reading, json, *needed)
    n_others = len(data.features.columns.difference([*needed, context.get("target")], sort=False))
    if is_narrowed and (n_others or len(found) < len(items)):
        note = f"Note: {len(found):,} of the model's {len(items):,} items matched a column"
        if n_others:
            note += f"; {n_others:,} other column(s) are not used"
        say(note + ".", aside=True)
    scores = None if data.scores is None else _rename(data.scores, items)
    return data._with(_rename(data.ranks, items), scores=scores)


def _rename(table: Any, items: list[Any]) -> Any:
    """The columns, spelled as the model spells its items."""
    fold = permlearn.io.fold
    known = set(items)
    absent = {fold(str(item)): item for item in known.difference(table.columns)}
    return table.rename(
        columns=lambda name: name if name in known else absent.get(fold(name), name)
    )


def _align(table: Any, items: list[Any]) -> Any:
    table = _rename(table, items)
    if extra := table.columns.difference(items, sort=False).tolist():
        raise InputError(
            f"The model does not know the items {listing(extra)}. It knows {listing(items)}."
        )
    return table.reindex(columns=items)
