"""``permlearn leaderboard``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import permlearn
from permlearn._runtime.options import check_choice, listing
from permlearn.cli._app import command
from permlearn.cli._files import check_output, check_table, write_table
from permlearn.cli._options import File, Json, Reading, Scheduler
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.cli._ratings import Rating, find_item, fit_ratings, load_results, show_time
from permlearn.cli._scheduler import connected
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    import pandas as pd

    from permlearn.models import Ratings

_FIGURES = (".png", ".svg", ".pdf")
_MOST_PATHS = 5


@command(
    "leaderboard battles.csv --control length_a,length_b --elo -o ratings.xlsx",
    "leaderboard matches.csv --as-of 2010-12-31 --versus Spain Brazil",
    "leaderboard matches.csv --plot ratings.png --history paths.png",
)
def leaderboard(
    file: File,
    reading: Reading,
    rating: Rating,
    as_of: Annotated[
        str | None, Option(help="Give the table as it stood on this date.", metavar="DATE")
    ] = None,
    versus: Annotated[
        tuple[str, str] | None, Option(help="Test one item against another.", metavar="A B")
    ] = None,
    confidence: Annotated[float, Option(help="The level of the intervals.")] = 0.95,
    elo: Annotated[bool, Option("--elo", help="Use the Elo scale.")] = False,
    top: Annotated[int, Option(help="The most items to print or draw.", min=1)] = 100,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the whole table.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the ratings as a PNG, SVG or PDF.")] = None,
    history: Annotated[
        Path | None, Option(help="Draw the paths of the leaders, or of the --versus items.")
    ] = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Rate the items of matches, races or lists, with intervals. Dated ones get today's table."""
    check_table(output, "-o", file)
    for path, flag in [(plot, "--plot"), (history, "--history")]:
        if path:
            check_output(path, file, flag=flag)
            check_choice(f"The extension of {flag}", permlearn.io.file_suffix(path), _FIGURES)
    if (as_of or history) and (rating.all_time or scheduler):
        raise InputError("--all-time and --scheduler pool all time.", "Drop --as-of and --history.")
    if scheduler and (rating.control or rating.margin):
        raise InputError("--control and --margin do not go with --scheduler.")
    data = load_results(file, reading, rating, json)
    pair = [find_item(data.sparse.item_names.tolist(), name) for name in versus or ()]
    if scheduler:
        with connected(scheduler), progress("Rating"):
            model = permlearn.models.Ratings(rating.ties, home=rating.home)
            permlearn.distributed.ratings(data, model)
    else:
        model = fit_ratings(data, rating)

    view: dict[str, Any] = {"confidence": confidence, "scale": "elo" if elo else "log"}
    board = model.summary(**view, as_of=as_of)
    test = model.compare(*pair, **view, as_of=as_of).to_dict() if pair else None
    table = board.reset_index()
    last = None
    if "last_played" in board:
        last = show_time(board["last_played"].max())
        table["last_played"] = table["last_played"].astype(object).map(show_time).astype(object)
    if history:
        paths = model.history(pair or board.index[: min(top, _MOST_PATHS)], **view)
        _draw(history, 4, permlearn.plot.rating_history, paths)
    if output:
        write_table(table, output)
    if plot:
        _draw(plot, 1.2 + 0.2 * min(top, len(board)), permlearn.plot.leaderboard, board, top)
    effects = model.effects_.to_dict("index")
    if json:
        facts = view | {"ties": rating.ties, "as_of": last, "drifts": model.drifts_, "versus": test}
        return print_json(facts | {"items": table.to_dict("records"), "controls": effects})

    if last is not None:
        _say_when(model, last, as_of)
    elif data.time is not None:
        say("This is the all-time table, which pools the results of every date.")
    _print_board(table, top, elo, confidence)
    for name, found in effects.items():
        say(
            "Effect of {} on the log-odds: {effect:.4g} (95%: {lower:.4g} to {upper:.4g}).".format(
                name, **found
            )
        )
    if test:
        say(
            "{} less {}: {difference:.4g} ({:g}%: {lower:.4g} to {upper:.4g}), "
            "p = {pvalue:.2g}.".format(*pair, 100 * confidence, **test)
        )
    for path in filter(None, (output, plot, history)):
        say(f"Wrote {path}.")


def _say_when(model: "Ratings", last: Any, as_of: str | None) -> None:
    which = "the latest table" if as_of is None else "the table"
    if model.drifts_:
        say(f"Strengths change over time, so this is {which}, as of {last}.")
    else:
        say(f"Strengths show no sign of change, so this pools all the results, as of {last}.")
    say("--all-time pools every date, and --as-of DATE gives an earlier table.")


def _print_board(table: "pd.DataFrame", top: int, elo: bool, confidence: float) -> None:
    inactive = table[:0]
    if "active" in table:
        inactive = table[~table["active"]]
        table = table[table["active"]].drop(columns="active")
    shown = table.head(top).round(1 if elo else 3)
    headings = [name.capitalize().replace("_", " ") for name in shown]
    print_table(headings, shown.itertuples(index=False))
    if len(table) > top:
        say(f"These are the first {top:,} of {len(table):,} items; see --top and -o.")
    if len(inactive):
        names = listing(inactive["item"].tolist(), 5)
        say(f"{len(inactive):,} inactive item(s) are set apart, and -o lists them last: {names}.")
    odds = "400 points are odds of 10" if elo else "a lead of 1 is odds of 2.7"
    say(f"Ratings: {odds} to 1. Lower and upper end a {100 * confidence:g}% interval.")
    say("Best and worst are the positions that the item could hold, at the same level.")


def _draw(path: Path, height: float, draw: Any, *arguments: Any) -> None:
    from io import BytesIO

    from matplotlib.figure import Figure

    figure = Figure((7, height), layout="constrained")
    draw(*arguments, ax=figure.subplots())
    content = BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=150)
    permlearn.io.write_content(content.getvalue(), path)
