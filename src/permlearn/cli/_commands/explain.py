"""``permlearn explain``."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import permlearn
from permlearn._runtime.messages import fault_of, with_context
from permlearn._runtime.options import check_choice
from permlearn.cli._app import command
from permlearn.cli._files import UnknownColumn, check_output, column_name, load
from permlearn.cli._inputs import (
    inherit_layout,
    inherit_meaning,
    read_model_features,
    read_model_rankings,
    read_model_weights,
)
from permlearn.cli._options import File, Json, Model, Reading, Seed, column
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.exceptions import InputError

_MOST_LINES = 20
# Past so many items, only so many of their pairs are listed.
_MOST_ITEMS_PAIRED = 100
_MOST_PAIRS = 1000
_NEEDS_RANKINGS = "Importance needs the true rankings, which --feature and --row do not. "


@command(
    "explain ranker.model test.csv --plot importance.png",
    "explain ranker.model new.csv --feature age",
    "explain ranker.model new.csv --row 3 --first tea --second coffee",
    "explain signature.model other-study.csv --row 3",
)
def explain(
    source: Model,
    file: File,
    reading: Reading,
    feature: Annotated[str | None, column("Show how the items move with this feature.")] = None,
    row: Annotated[int | None, Option(help="Explain this data row, from 1.", min=1)] = None,
    first: Annotated[str | None, Option(help="With --row: why this item or class leads.")] = None,
    second: Annotated[str | None, Option(help="With --row: the one that it is ahead of.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the answer in a png, svg or pdf file.")] = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Say what a saved model relies on, what a feature does, or why a row is ranked so."""
    from permlearn import inspection
    from permlearn._persistence import load_with_context
    from permlearn.cli._items import read_lines
    from permlearn.label_ranking import ItemRanker, RankingsOutput
    from permlearn.rank_inputs import Supervised

    if feature is not None and row is not None:
        raise InputError("--feature and --row ask different questions.", "Give one of them.")
    if row is None and (first or second):
        raise InputError("--first and --second need --row.")
    draw = plot and _plotter(plot, file, source)
    model, context = load_with_context(source)
    is_ranker = isinstance(model, RankingsOutput | ItemRanker)
    is_about_features = (feature, row) != (None, None)
    if isinstance(model, Supervised) and feature is None:
        reading = inherit_meaning(reading, context, file)
        data, y = _read_samples(model, context, file, reading, json, wants_target=row is None)
        if row is not None and row > len(data.weights):
            raise InputError(f"--row is {row}, but {file.name} has {len(data.weights):,} rankings.")
        return _explain_by_item(model, data, y, row, [first, second], draw, seed, json)
    if not hasattr(model, "predict") or (is_about_features and not is_ranker):
        raise InputError(
            f"{source.name} holds a {type(model).__name__}, which predicts no rankings from "
            "features.",
            "Fit a model without --target.",
        )
    reading = inherit_meaning(reading, context, file)
    X: Any = []
    if isinstance(model, ItemRanker):
        X = read_lines(model, file, reading, json)
    elif is_ranker:
        X = read_model_features(model, file, reading, json)[0]
    weights = read_model_weights(model, file, reading) if is_about_features else None
    if row is not None and row > len(X):
        raise InputError(f"--row is {row}, but {file.name} has {len(X):,} data rows.")
    result: Any
    show: Callable[[Any, bool], None]
    with progress("Explaining"):
        if row is not None:
            result = _explain_row(model, X, row, [first, second], weights, seed)
            figure, show = "explanation", _show_parts
        elif feature is not None:
            result = inspection.feature_effect(
                model, X, feature, sample_weight=weights, random_state=seed
            )
            figure, show = "feature_effect", _show_effect
        elif isinstance(model, ItemRanker):
            result = _item_importance(model, context, file, reading, seed, json)
            words = inspection.word_effects(model, X, random_state=seed)
            figure, show = "feature_importance", partial(_show_importance, words=words)
        elif is_ranker:
            result = _importance(model, context, file, reading, seed, json)
            figure, show = "feature_importance", _show_importance
        else:
            data = read_model_rankings(model, context, file, reading, json)
            result = inspection.pair_importance(model, data, random_state=seed)
            figure, show = "pair_importance", _show_pairs
    if draw:
        draw(figure, result)
    show(result, json)


def _read_samples(
    model: Any,
    context: dict[str, Any],
    file: Path,
    reading: Reading,
    json: bool,
    wants_target: bool,
) -> tuple[Any, Any]:
    """The rankings that a model takes, and their targets if the file has them."""
    from permlearn.cli._tasks import read_target

    if wants_target and (target := context.get("target")):
        with suppress(UnknownColumn):
            data = read_model_rankings(model, context, file, reading, json, target)
            return data, read_target(data, target, getattr(model, "classes_", None))
    return read_model_rankings(model, context, file, reading, json), None


def _explain_by_item(
    model: Any, data: Any, y: Any, row: int | None, classes: Any, draw: Any, seed: int, json: bool
) -> None:
    """For a model whose input is a ranking: one row's parts, or the leading items and pairs."""
    from permlearn.cli._targets import show_rules

    inspection = permlearn.inspection
    if row is not None:
        with progress("Explaining"):
            why = inspection.explain(model, data, row - 1, *classes, random_state=seed)
        if draw:
            draw("explanation", why)
        return _show_parts(why, json)
    model = model._match_rows(data)[0]  # The one that answers for this file's items.
    rules = getattr(model, "pairs_", None)
    with progress("Explaining"):
        items = _unless_refused(inspection.feature_importance, model, data, y, random_state=seed)
        top = None if len(model.item_names_) <= _MOST_ITEMS_PAIRED else _MOST_PAIRS
        pairs = _unless_refused(inspection.pair_importance, model, data, top=top, random_state=seed)
    if isinstance(items, InputError):
        if isinstance(pairs, InputError):
            raise items
        say(f"Note: The items are left out. {fault_of(items)}", aside=True)
        items = None
    if isinstance(pairs, InputError):
        say(f"Note: The pairs are left out. {fault_of(pairs)}", aside=True)
        pairs = None
    if draw and rules is not None:
        draw("signature", rules)
    elif draw:
        draw(*(("pair_importance", pairs) if items is None else ("feature_importance", items)))
    if json:
        facts = {} if items is None else items.to_dict()
        for name, table in {"pairs": pairs, "rules": rules}.items():
            if table is not None:
                facts[name] = table.to_dict("records")
        return print_json(facts)
    if rules is not None:
        show_rules(rules)
    if items is not None:
        _show_items(items[items["importance"] != 0], has_target=y is not None)
    if rules is None and pairs is not None:
        _show_pairs(pairs, json)


def _unless_refused(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """The answer, or else why there is none for this model."""
    try:
        return function(*args, **options)
    except InputError as error:
        return error


def _show_items(table: Any, has_target: bool) -> None:
    against = "the target" if has_target else "the predictions, since the file gives no target"
    say(f"An item's importance is the covariance of its part with {against}.")
    rows = [
        (name, f"{importance:.3g}", f"{lower:.3g} to {upper:.3g}")
        for name, importance, lower, upper in table.itertuples()
    ]
    _print_head(["Item", "Importance", "95% interval"], rows)


def _explain_row(model: Any, X: Any, row: int, names: list[Any], weights: Any, seed: int) -> Any:
    """Lines without names go by their data rows, which the command line counts from 1."""
    is_numbered = getattr(model, "item_column_", "") is None
    if is_numbered:
        if not all(name is None or name.isdecimal() for name in names):
            raise InputError("The items have no names.", "Give --first and --second as data rows.")
        names = [name and int(name) - 1 for name in names]
    result: Any = permlearn.inspection.explain(
        model, X, row - 1, *names, sample_weight=weights, random_state=seed
    )
    if not is_numbered:
        return result
    rename = {line: f"row {line + 1}" for line in (result.first, result.second)}
    words = None if result.words is None else result.words.rename(rename, level="item")
    return replace(result, first=rename[result.first], second=rename[result.second], words=words)


def _item_importance(
    model: Any, context: dict[str, Any], file: Path, reading: Reading, seed: int, json: bool
) -> Any:
    try:
        data = load(file, inherit_layout(reading, context, []), json)
    except ValueError as error:
        raise with_context(_NEEDS_RANKINGS, error) from None
    return permlearn.inspection.feature_importance(model, data, random_state=seed)


def _importance(
    model: Any, context: dict[str, Any], file: Path, reading: Reading, seed: int, json: bool
) -> Any:
    names = model.feature_names_in_.tolist()
    try:
        data = read_model_rankings(model, context, file, reading, json, *names)
    except ValueError as error:
        raise with_context(_NEEDS_RANKINGS, error) from None
    features = data.features.rename(columns={column_name(data, name): name for name in names})
    return permlearn.inspection.feature_importance(
        model, data._with(features=features), random_state=seed
    )


def _plotter(path: Path, *inputs: Path) -> Any:
    """Check the name and the extra before the work, and return what draws and saves."""
    from permlearn import plot  # isort: skip
    from matplotlib.figure import Figure

    from permlearn._runtime.files import atomic_write

    kind = check_choice("The extension of --plot", path.suffix.lower(), (".png", ".svg", ".pdf"))
    check_output(path, *inputs)

    def draw(name: str, result: Any) -> None:
        figure = Figure(layout="constrained")
        getattr(plot, name)(result, ax=figure.add_subplot())
        with atomic_write(path) as stream:
            figure.savefig(stream, format=kind[1:], dpi=150)
        say(f"Wrote a figure to {path}.", aside=True)

    return draw


def _show_importance(table: Any, json: bool, words: Any = None) -> None:
    if json:
        return print_json(table.to_dict() | _word_facts(words))
    rows = [
        (name, f"{loss:.3g}", f"{lower:.3g} to {upper:.3g}", "yes" if lower > 0 else "not shown")
        for name, loss, lower, upper in table.itertuples()
    ]
    _print_head(["Feature", "Loss when shuffled", "95% interval", "Helps"], rows)
    _show_words(words)


def _word_facts(words: Any) -> dict[str, Any]:
    return {} if words is None or words.empty else {"words": words.reset_index().to_dict("records")}


def _show_words(words: Any) -> None:
    if words is None or words.empty:
        return
    say("A word's effect is what it adds to its line's log-odds of being first.")
    table = words.assign(effect=words["effect"].map("{:+.3f}".format)).reset_index()
    _print_head([name.capitalize() for name in table], table.to_numpy().tolist())


def _show_pairs(table: Any, json: bool) -> None:
    if json:
        return print_json({"pairs": table.to_dict("records")})
    say("An effect is the mean gain in the model's output when the first item is ahead.")
    rows = [(*row[:2], *(f"{value:.3g}" for value in row[2:])) for row in table.to_numpy()]
    _print_head([name.replace("_", " on ", 1) for name in table], rows)


def _show_effect(table: Any, json: bool) -> None:
    if json:
        facts = {"feature": table.index.name, "values": table.index.tolist()}
        return print_json(facts | {"positions": table.to_dict("list")})
    say("Each item's mean position, where 1 is best:")
    cells = zip(table.index.astype(object).fillna("missing"), table.to_numpy(), strict=True)
    rows = [(value, *(f"{position:.2f}" for position in means)) for value, means in cells]
    print_table([table.index.name, *table.columns], rows)


def _show_parts(result: Any, json: bool) -> None:
    if json:
        parts = {f"{name}s": cells for name, cells in result.parts.to_dict().items()}
        facts = {name: value for name, value in vars(result).items() if name != "words"}
        return print_json(facts | parts | _word_facts(result.words))
    is_by_item = result.parts.index.name == "item"
    if result.first is None:
        claim = f"The prediction is {result.probability:.4g} in this row, and {result.baseline:.4g}"
    else:
        relation = "rather than" if is_by_item else "is ahead of"
        claim = (
            f"{'It is ' * is_by_item}{result.first} {relation} {result.second} with probability "
            f"{result.probability:.3f} in this row, and {result.baseline:.3f}"
        )
    say(f"{claim} in the file's rows. The parts make up the difference.")
    parts = result.parts
    style = ".3f"
    header = ["Feature", "Value", "Part", "Standard error"]
    if is_by_item:  # Of thousands of items each may have a tiny part, or none.
        parts = parts[parts["part"] != 0].round({"error": 6})
        style = ".3g"
        header[:2] = "Item", "Position"
    rows = [
        (name, value, f"{part:+{style}}", f"{error:{style}}")
        for name, value, part, error in parts.fillna("missing").itertuples()
    ]
    _print_head(header, rows)
    _show_words(result.words)


def _print_head(header: list[str], rows: list[Any]) -> None:
    print_table(header, rows, _MOST_LINES)
    if len(rows) > _MOST_LINES:
        say(f"{len(rows) - _MOST_LINES:,} more matter less; --json lists them.")
