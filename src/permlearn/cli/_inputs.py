"""Reading a file for a saved model, as its training file was read."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import permlearn
from permlearn._runtime.options import listing
from permlearn.cli._files import load, read_options
from permlearn.cli._options import Reading
from permlearn.cli._output import say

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
)


def read_model_features(
    model: Any, file: Path, reading: Reading, json: bool
) -> tuple[Any, Any, Any]:
    """Three frames: what a label ranker takes, the file's ids, and its other columns."""
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(
            "The model was fitted without column names. Fit it on a frame, or use it from Python."
        )
    names = model.feature_names_in_.tolist()
    encoder = getattr(model, "ranker_", model).encoder_
    as_text = [names[number] for number in encoder.text_columns]
    given, of_table = read_options(reading), ("sheet", "header", "sep", "decimal", "encoding")
    options = permlearn.io.Options(**{name: given[name] for name in of_table if name in given})
    X, ids = permlearn.io.read_features(file, names, as_text, options)
    say(f"{file.name}: {len(X):,} rows with the model's {len(names)} features.", aside=json)
    return X[names], ids, X.drop(columns=names)


def read_model_rankings(
    model: Any, context: dict[str, Any], file: Path, reading: Reading, json: bool, *needed: str
) -> "RankingData":
    """Read as the training file was read, unless told otherwise, and align to the model's items."""
    items, before = model.item_names_.tolist(), context.get("reading", {})
    last = (reading.unranked or before.get("unranked")) == "last"
    if reading.layout is None and reading.ranking is None:
        inherited = {
            name: before[name]
            for name in _INHERITED
            if name in before and getattr(reading, name) is None
        }
        if isinstance(inherited.get("ranking"), str):
            inherited["ranking"] = [inherited["ranking"]]
        elif inherited.get("layout") == "scores":
            inherited["ranking"] = items
        reading = replace(reading, **inherited)
    # Gaps are filled only after alignment, so that items absent from the file join the same tie.
    data = load(file, replace(reading, unranked=None) if last else reading, json, *needed)
    if last:
        say("Unranked items are then tied last.", aside=json)
    if model.item_names_.dtype != object:
        items = list(data.ranks)
    ranks = _align(data.ranks, items)
    scores = None if data.scores is None else _align(data.scores, items)
    return replace(data, ranks=permlearn.unranked_last(ranks) if last else ranks, scores=scores)


def _align(table: Any, items: list[Any]) -> Any:
    fold = permlearn.io.fold
    known = {fold(str(item)): item for item in items}
    table = table.rename(
        columns=lambda name: name if name in items else known.get(fold(name), name)
    )
    if extra := [name for name in table if name not in items]:
        raise ValueError(
            f"The model does not know the items {listing(extra)}. It knows {listing(items)}."
        )
    return table.reindex(columns=items)
