"""Reading for every command, and ``inspect`` and ``convert``."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from permlearn._runtime.options import listing
from permlearn.cli._options import Reading
from permlearn.cli._output import print_json, print_table, say
from permlearn.io import RankingData, fold, read_rankings, write_rankings
from permlearn.rankings import check_rankings, to_orders


def read_options(reading: Reading) -> dict[str, Any]:
    options = {
        name: value for name, value in asdict(reading).items() if value not in (None, [], ())
    }
    if len(options.get("ranking", ())) == 1:
        options["ranking"] = options["ranking"][0]
    return options


def load(file: Path, reading: Reading, json: bool, *needed: str | None) -> RankingData:
    """Read a file, keeping the ``needed`` columns as features, and say how it was understood."""
    reading = replace(reading, features=[*(reading.features or ()), *filter(None, needed)])
    data = read_rankings(file, **read_options(reading))
    say(summarise(file, data, reading), aside=json)
    return data


def take_column(data: RankingData, name: str) -> pd.Series:
    """A feature that `load` kept, under its name as the reader matches it."""
    if name not in data.features:
        name = next(column for column in data.features if fold(column) == fold(name))
    return data.features[name]


def unranked_rule(reading: Reading, has_gaps: bool) -> str:
    if reading.unranked == "last":
        return "unranked items are tied last"
    return "unranked items are unknown (see --unranked last)" if has_gaps else "no unranked items"


def summarise(file: Path, data: RankingData, reading: Reading) -> str:
    table = check_rankings(data.ranks)
    rule = unranked_rule(reading, bool(table.gapped.any()))
    voters = f" weighing {data.weights.sum():,.10g}" if (data.weights != 1).any() else ""
    return (
        f"{file.name}: {len(table):,} rankings{voters} of {table.n_items:,} items "
        f"({listing(data.ranks, 6)}), {data.layout} layout; {table.tied.sum():,} with ties; "
        f"{rule}; {data.features.shape[1]} features."
    )


def in_words(order: list[Any], most: int = 15) -> str:
    places = [
        " = ".join(sorted(map(str, tie))) if isinstance(tie, set) else str(tie) for tie in order
    ]
    return " > ".join(places[:most] + ["..."] * (len(places) > most)) or "(nothing ranked)"


def show(file: Path, reading: Reading, json: bool) -> None:
    data = load(file, reading, json)
    table, orders = check_rankings(data.ranks), to_orders(data.ranks.head())
    kinds = {
        name: "number" if cells.dtype.kind in "iuf" else "category"
        for name, cells in data.features.items()
    }
    if json:
        print_json(
            {
                "layout": data.layout,
                "columns": data.columns,
                "n_rankings": len(table),
                "total_weight": data.weights.sum(),
                "items": list(data.ranks),
                "rows_with_ties": table.tied.sum(),
                "rows_with_gaps": table.gapped.sum(),
                "features": kinds,
                "ids": list(data.ids),
                "first_rankings": [in_words(order, table.n_items) for order in orders],
                "notes": data.notes,
            }
        )
        return
    facts = {
        "Layout": data.layout + (f", from {listing(data.columns, 6)}" if data.columns else ""),
        "Items": listing(data.ranks, 30),
        "Rows with ties": f"{table.tied.sum():,}",
        "Rows with gaps": f"{table.gapped.sum():,}",
        "Numeric features": listing([n for n in kinds if kinds[n] == "number"], 30) or "none",
        "Categorical features": listing([n for n in kinds if kinds[n] != "number"], 30) or "none",
        "Set aside": listing(data.ids, 30) or "nothing",
    }
    print_table(["What", "As understood"], facts.items())
    say("The first rankings, best first:")
    for order, weight in zip(orders, data.weights, strict=False):
        say(f"  {in_words(order)}" + (f"  (weight {weight:g})" if weight != 1 else ""))


def check_output(output: Path, *inputs: Path) -> None:
    """Before the work, not after it."""
    if any(output.exists() and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"-o would overwrite the input {output.name}. Choose another name.")
    if not output.resolve().parent.is_dir():
        raise ValueError(f"The folder of {output} does not exist. Create it first.")


def report_written(output: Path, what: str, json: bool, **facts: Any) -> None:
    if json:
        print_json({"output": str(output), **facts})
    else:
        say(f"Wrote {what} to {output}.")


def convert_file(
    file: Path, output: Path, reading: Reading, layout: str | None, json: bool
) -> None:
    check_output(output, file)
    data = load(file, reading, json)
    try:
        write_rankings(data, output, layout)
    except ValueError as error:
        raise ValueError(
            str(error).replace("layout='ranks'", "--to ranks").replace("layout=", "--to")
        ) from None
    report_written(output, f"{len(data.ranks):,} rankings", json, n_rankings=len(data.ranks))
