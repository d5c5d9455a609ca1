"""``permlearn forecast``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import check_table, read_options, write_table
from permlearn.cli._options import Json, Reading
from permlearn.cli._output import print_json, print_table, say
from permlearn.cli._ratings import Rating, fit_ratings, load_results, show_time

_MOST_PRINTED = 100
_FOR_BOTH_FILES = {"encoding", "decimal", "day_first", "spellings"}


@command(
    "forecast results.csv fixtures.csv",
    "forecast results.csv fixtures.csv --margin home_goals,away_goals -o chances.csv",
)
def forecast(
    file: Annotated[Path, Argument(metavar="RESULTS", help="The matches or races so far.")],
    fixtures: Annotated[
        Path,
        Argument(metavar="FIXTURES", help="Two columns of sides; perhaps a date and 'neutral'."),
    ],
    reading: Reading,
    rating: Rating,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the table.")] = None,
    json: Json = False,
) -> None:
    """Give the chances of a win, a draw and a loss in matches that are yet to be played."""
    import numpy as np
    import pandas as pd

    from permlearn.models import OUTCOMES, look_up_controls

    check_table(output, "-o", file, fixtures)
    data = load_results(file, reading, rating, json)
    given = read_options(reading)
    shared = {name: given[name] for name in given.keys() & _FOR_BOTH_FILES}
    columns = [*dict.fromkeys(p for name in rating.control or () for p in name.split(",", 1))]
    planned = permlearn.io.read_fixtures(fixtures, data, columns, permlearn.io.Options(**shared))
    model = fit_ratings(data, rating)

    # The model takes the home side first.
    is_away = planned.venues[:, None] < 0
    first, second = np.where(is_away, planned.sides.iloc[:, ::-1], planned.sides).T
    controls = None
    if rating.control:
        values = look_up_controls(rating.control, planned.controls.__getitem__)
        controls = np.column_stack([values[name] for name in rating.control])
    chances = model.predict_proba(
        first, second, planned.time, controls, neutral=planned.venues == 0
    )
    chances = np.where(is_away, chances[:, ::-1], chances)

    table = planned.sides
    if planned.time is not None and planned.time.dtype.kind != "O":
        table.insert(0, str(planned.time.name), planned.time.astype(object).map(show_time))
    shares = pd.DataFrame(chances, columns=OUTCOMES)
    if output:
        write_table(table.join(shares), output)
    if json:
        return print_json({"fixtures": table.join(shares).to_dict("records")})
    shown = table.join(shares.map("{:.1%}".format)).head(_MOST_PRINTED)
    print_table([*table, "First wins", "Draw", "Second wins"], shown.itertuples(index=False))
    if len(table) > len(shown):
        say(f"These are the first {len(shown):,} of {len(table):,} fixtures; see -o.")
    if "first side" in model.effects_.index:
        say("The first side has the home advantage, unless a column 'neutral' says otherwise.")
    if output:
        say(f"Wrote {output}.")
