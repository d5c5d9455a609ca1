"""``permlearn predict``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from permlearn._runtime.options import check_choice
from permlearn.cli._app import command
from permlearn.cli._files import check_output, report_written
from permlearn.cli._inputs import read_model_features, read_model_rankings
from permlearn.cli._options import File, Json, Model, Output, Reading, Scheduler
from permlearn.cli._output import progress
from permlearn.cli._scheduler import connected
from permlearn.exceptions import InputError


@command(
    "predict ranker.model new.csv -o predicted.xlsx --intervals",
    "predict tagger.model articles.csv -o tags.csv --top 5",
)
def predict(
    source: Model,
    file: File,
    output: Output,
    reading: Reading,
    intervals: Annotated[
        bool, Option("--intervals", help="Add each item's best and worst plausible position.")
    ] = False,
    scheduler: Scheduler = None,
    json: Json = False,
    top: Annotated[
        int | None,
        Option(
            help="Name the first K items, instead of every item's position.", metavar="K", min=1
        ),
    ] = None,
) -> None:
    """Apply a saved model to a file. Columns are matched by name, and ids are kept."""
    import pandas as pd

    from permlearn import io
    from permlearn._persistence import load_with_context
    from permlearn.label_ranking import ConformalRanker, ItemRanker, RankingsOutput
    from permlearn.rankings import settle_gaps

    check_output(output, file, source)
    suffix = check_choice("The extension of -o", io.file_suffix(output), io.TABLE_SUFFIXES)
    model, context = load_with_context(source)
    if intervals and not isinstance(model, ConformalRanker):
        raise InputError(
            f"{source.name} has no intervals.", "Fit it again with 'permlearn fit --intervals'."
        )
    if not hasattr(model, "predict"):
        raise InputError(
            f"{source.name} holds a {type(model).__name__}, which predicts nothing.",
            "Use it from Python.",
        )
    if isinstance(model, ItemRanker):
        result = _rank_lines(model, file, reading, top, scheduler, json)
        return _write(result, output, suffix, json)
    is_ranker = isinstance(model, RankingsOutput)
    if top and not is_ranker:
        raise InputError(f"--top is for predicted rankings, and {source.name} predicts a column.")
    if top and top > len(model.item_names_):
        raise InputError(f"--top is {top:,}, but there are only {len(model.item_names_):,} items.")
    if is_ranker:
        X, ids, others = read_model_features(model, file, reading, json)
    else:
        data = read_model_rankings(model, context, file, reading, json)
        X, ids, others = settle_gaps(data), data.ids, data.features
        if getattr(model, "input", None) == "scores":
            X = model._as_input(X)
    # A few rows are too few to recognise an id by, so those of the training file count too.
    known = {io.fold(name) for name in context.get("ids", ())}
    ids = ids.join(others[[name for name in others if io.fold(name) in known]])
    if is_ranker:
        answer = partial(_rank_rows, model, top=top, intervals=intervals)
    else:
        answer = partial(_predict_column, model, name=context.get("target") or "prediction")
    with connected(scheduler), progress("Predicting"):
        result = _apply(answer, X, scheduler)
    ids = ids.rename(columns=lambda name: f"input {name}" if name in result else name)
    _write(pd.concat([ids, result], axis=1), output, suffix, json)


def _write(result: Any, output: Path, suffix: str, json: bool) -> None:
    from permlearn import io

    io.write_content(io.format_table(result, suffix), output)
    what = f"{len(result):,} predictions"
    report_written(output, what, json, n_rows=len(result), columns=list(result))


def _rank_lines(
    model: Any, file: Path, reading: Reading, top: int | None, scheduler: str | None, json: bool
) -> Any:
    """A line for each of the file's, or with ``top`` for the first few of each id."""
    from permlearn.cli._items import rank_lines, read_lines, split_lines

    X = read_lines(model, file, reading, json)
    with connected(scheduler), progress("Predicting"):
        parts = None if scheduler is None else split_lines(model, X)
        result = _apply(partial(rank_lines, model), X, scheduler, parts)
    return result if top is None else result[result.iloc[:, -2] <= top]


def _rank_rows(model: Any, X: Any, top: int | None, intervals: bool) -> Any:
    """Each item's position or the first few items, any intervals, and the best item."""
    import numpy as np
    import pandas as pd

    from permlearn._runtime.threads import blocks

    items = pd.Index([str(name) for name in model.item_names_])
    if top:
        firsts = model.predict_top(X, top)
        names = [f"choice {place}" for place in range(1, top + 1)]
        parts = [pd.DataFrame(firsts, columns=names)]
        best = pd.Index(model.item_names_, tupleize_cols=False).get_indexer(firsts[:, 0])
    else:
        ranks = np.asarray(model.predict(X))
        parts, best = [pd.DataFrame(ranks, columns=items)], ranks.argmin(axis=1)
    if intervals:
        names = [f"{item} {end}" for item in items for end in ("best", "worst")]
        parts.append(pd.DataFrame(model.predict_interval(X).reshape(len(X), -1), columns=names))
    result = pd.concat(parts, axis=1)
    added = {"best item": items[best]}
    if hasattr(model, "predict_first"):
        chances = [
            np.asarray(model.predict_first(X.iloc[rows]))[np.arange(len(best[rows])), best[rows]]
            for rows in blocks(len(X), 2**24 / len(items))
        ]
        added["probability of best item"] = np.concatenate(chances).round(4)
    renamed = {f"predicted {name}" if name in result else name: added[name] for name in added}
    return pd.concat([result, pd.DataFrame(renamed)], axis=1)


def _predict_column(model: Any, X: Any, name: str) -> Any:
    import numpy as np
    import pandas as pd

    parts = [pd.DataFrame(np.asarray(model.predict(X)).reshape(len(X), -1), columns=[name])]
    if hasattr(model, "classes_"):
        names = [f"probability of {label}" for label in model.classes_]
        parts.append(pd.DataFrame(np.asarray(model.predict_proba(X)), columns=names))
    return pd.concat(parts, axis=1)


def _apply(answer: Any, X: Any, scheduler: str | None, parts: Any = None) -> Any:
    """``answer(X)``, from the cluster if there is one. ``parts`` are the rows of each task."""
    import numpy as np
    import pandas as pd

    if scheduler is None:
        return answer(X)
    import dask

    from permlearn._runtime.threads import blocks, run_alone

    parts = parts or [np.arange(rows.start, rows.stop) for rows in blocks(len(X), 20_000)]
    shared = dask.delayed(answer, traverse=False)
    tasks = [dask.delayed(run_alone)(shared, X.iloc[rows]) for rows in parts]
    return pd.concat(dask.compute(*tasks)).set_axis(np.concatenate(parts)).sort_index()
