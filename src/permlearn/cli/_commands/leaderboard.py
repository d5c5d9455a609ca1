"""``permlearn leaderboard``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import permlearn
from permlearn._runtime.options import check_choice
from permlearn.cli._app import command
from permlearn.cli._files import check_output, column_name, load, write_table
from permlearn.cli._options import File, Json, Reading, column
from permlearn.cli._output import print_json, print_table, progress, say

_FIGURES = (".png", ".svg", ".pdf")


@command(
    "leaderboard battles.csv --control length_a,length_b --elo -o ratings.xlsx",
    "leaderboard matches.csv --plot ratings.png",
)
def leaderboard(
    file: File,
    reading: Reading,
    ties: Annotated[
        str, Option(help="A draw is 'half' a win, 'davidson' or 'unrecorded'.")
    ] = "half",
    control: Annotated[
        list[str] | None,
        column(
            "Adjust for the first side's advantage: a column, or 'a,b' for a less b; repeatable."
        ),
    ] = None,
    home: Annotated[
        bool | None,
        Option(
            "--home/--no-home", help="Fit the first side's advantage; by default where it shows."
        ),
    ] = None,
    confidence: Annotated[float, Option(help="The level of the intervals.")] = 0.95,
    elo: Annotated[bool, Option("--elo", help="Use the Elo scale.")] = False,
    top: Annotated[int, Option(help="The most items to print or draw.", min=1)] = 100,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the whole table.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the ratings as a PNG, SVG or PDF.")] = None,
    json: Json = False,
) -> None:
    """Rate the items of matches, races or lists, with intervals."""
    from permlearn import io

    for path, flag, suffixes in [(output, "-o", io.TABLE_SUFFIXES), (plot, "--plot", _FIGURES)]:
        if path:
            check_output(path, file)
            check_choice(f"The extension of {flag}", io.file_suffix(path), suffixes)
    sides = [name.split(",", 1) for name in control or ()]
    data = load(file, reading, json, *(name for pair in sides for name in pair))
    controls = [",".join(column_name(data, name) for name in pair) for pair in sides]
    with progress("Rating"):
        model = permlearn.models.Ratings(ties, home=home).fit(data, controls=controls or None)
    board = model.summary(confidence, scale="elo" if elo else "log")
    table, effects = board.reset_index(), model.effects_.to_dict("index")
    if output:
        write_table(table, output)
    if plot:
        _draw(board, top, plot)
    if json:
        facts = {"scale": "elo" if elo else "log", "confidence": confidence, "ties": ties}
        print_json(facts | {"items": table.to_dict("records"), "controls": effects})
        return
    shown = table.head(top).round(1 if elo else 3)
    print_table([name.capitalize() for name in shown], shown.itertuples(index=False))
    if len(table) > top:
        say(f"These are the first {top:,} of {len(table):,} items; see --top and -o.")
    odds = "400 points are odds of 10" if elo else "a lead of 1 is odds of 2.7"
    say(f"Ratings: {odds} to 1. Lower and upper end a {100 * confidence:g}% interval.")
    say("Best and worst are the positions that the item could hold, at the same level.")
    for name, found in effects.items():
        say(
            "Effect of {} on the log-odds: {effect:.4g} (95%: {lower:.4g} to {upper:.4g}).".format(
                name, **found
            )
        )
    for path in filter(None, (output, plot)):
        say(f"Wrote {path}.")


def _draw(board: Any, top: int, path: Path) -> None:
    from io import BytesIO

    draw, content = permlearn.plot.leaderboard, BytesIO()  # This says if Matplotlib is missing.
    from matplotlib.figure import Figure

    figure = Figure((7, 1.2 + 0.2 * min(top, len(board))), layout="constrained")
    draw(board, top, figure.subplots())
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=150)
    permlearn.io.write_content(content.getvalue(), path)
