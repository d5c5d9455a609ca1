"""``permlearn analyze``."""

from math import floor, log10
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import permlearn
from permlearn.cli._analysis import By, Choosing, Members, analyse_file, write_members
from permlearn.cli._app import command
from permlearn.cli._files import check_table, write_table
from permlearn.cli._options import File, Json, Reading, Seed, TimeLimit
from permlearn.cli._output import print_json, print_table, say
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.report import Analysis

_MOST_PRINTED = 40
_HEADINGS = {
    "items": "The items, best first",
    "columns": "The other columns; the p-values allow for all of them",
    "differences": "Mean positions in the two groups that differ most clearly on each item",
    "effects": "Effects on each item's log-worth; only 'is finding' allows for the many tests",
    "item_effects": "Effects of one unit of an item's own features on its log-worth",
    "subgroups": "Subgroups, with the share that put each item first",
    "clusters": "Clusters",
    "first_choices": "Shares of first choices, and what one Plackett-Luce model expects",
    "pairs": "The pairs that this model fits worst",
}


@command("analyze survey.xlsx", "analyze survey.csv --by region -o tables.xlsx")
def analyze(
    file: File,
    reading: Reading,
    choosing: Choosing,
    by: By = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write all the tables.")] = None,
    members: Members = None,
    time_limit: TimeLimit = 30,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Test which of the other columns the rankings differ by, and by how much."""
    check_table(output, "-o", file)
    check_table(members, "--members", file)
    if output and members and output.resolve() == members.resolve():
        raise InputError("-o and --members name the same file.", "Give each its own.")
    options = {"time_limit": time_limit, "random_state": seed}
    data, analysis = analyse_file(file, reading, choosing, by, json, **options)
    tables = analysis.tables()
    if output:
        write_table(tables, output)
    if not json:
        _print_analysis(analysis, tables)
    if members:
        write_members(analysis, data, members)
    if json:
        facts = {
            "findings": analysis.findings,
            "bases": analysis.bases,
            "fit_pvalue": analysis.fit and analysis.fit.pvalue,
        }
        records: dict[str, Any] = {name: [] for name in _HEADINGS}
        records |= {name: table.to_dict("records") for name, table in tables.items()}
        print_json(facts | records | {"output": output and str(output)})
    else:
        for path in filter(None, (output, members)):
            say(f"Wrote {path}.")


def _print_analysis(analysis: "Analysis", tables: dict[str, Any]) -> None:
    for name, table in tables.items():
        say(f"{_HEADINGS[name]}:")
        if name == "subgroups":
            _print_subgroups(analysis.subgroups)
            continue
        shown = _choose_rows(name, table)
        header = [column.replace("_", " ").capitalize() for column in shown]
        header = [text.replace("Pvalue", "pvalue").replace("pvalue", "p-value") for text in header]
        print_table(header, zip(*(_format(*column) for column in shown.items()), strict=True))
        if len(shown) < len(table):
            say(f"These are {len(shown):,} of {len(table):,} rows; -o writes them all.")
            say()
    for heading, text in analysis.bases.items():
        say(f"{heading}: {text}")
    if analysis.fit:
        say(permlearn.report.describe_fit(analysis.fit))
    say()
    for sentence in analysis.findings:
        say(sentence)


def _print_subgroups(subgroups: Any) -> None:
    percent = permlearn.report.percent
    say()
    for (rule, share), firsts in subgroups.iterrows():
        leading = [f"{item} {percent(own)}" for item, own in firsts.nlargest(10).items()]
        say(f"{rule} ({percent(share)} of the rankings): {', '.join(leading)}")
    say()


def _choose_rows(name: str, table: Any) -> Any:
    """As much of a table as a screen holds, with the findings first if that is not all."""
    if name == "differences":
        clarity = table["difference"].abs() / (table["upper"] - table["difference"])
        clearest = clarity.fillna(0).groupby([table["column"], table["item"]], sort=False).idxmax()
        table = table.loc[clearest]
    if name == "columns":
        table = table.drop(columns="set_aside")  # The notes have said it.
    if name == "effects":
        table = table[table["term"] != "(intercept)"].drop(columns="feature")
    if name == "item_effects":
        table = table.drop(columns="feature")
    if "std_error" in table:
        table = _show_digits(table)
    if "is_finding" in table and len(table) > _MOST_PRINTED:
        table = table.sort_values("is_finding", ascending=False, kind="stable")
    return table.head(5 if name == "pairs" else _MOST_PRINTED)


def _show_digits(effects: Any) -> Any:
    """Each row with the decimals that two digits of its error take."""
    errors = effects["std_error"].clip(1e-12, 1).fillna(1)
    decimals = [max(2, 1 - floor(log10(error))) for error in errors]
    texts = {
        name: [f"{value:z.{own}f}" for value, own in zip(effects[name], decimals, strict=True)]
        for name in ("effect", "std_error", "lower", "upper")
    }
    return effects.assign(**texts)


def _format(name: str, cells: Any) -> Any:
    if cells.dtype.kind == "b":
        return cells.map({True: "yes", False: "no"})
    if cells.dtype.kind != "f":
        return cells
    if name.endswith("pvalue"):
        return cells.map(permlearn.report.pvalue_in_words).astype(str).str.lstrip("p =")
    is_share = name.endswith(("share", "margin")) or name in ("observed", "expected", "agreement")
    pattern = "{:.1%}" if is_share else "{:,.0f}" if name == "comparisons" else "{:.2f}"
    return cells.map(pattern.format, na_action="ignore").fillna("")
