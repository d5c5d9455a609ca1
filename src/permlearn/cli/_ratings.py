"""What the commands on matches share: the options of `Ratings`, its fit, and its evaluation."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import permlearn
from permlearn._runtime.options import listing
from permlearn.cli._files import column_name, load
from permlearn.cli._options import Learner, Reading, column
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.io import RankingData
    from permlearn.models import Ratings


@dataclass(frozen=True)
class Rating:
    """How the results are rated."""

    ties: Annotated[str, Option(help="A draw is 'half' a win, 'davidson' or 'unrecorded'.")] = (
        "half"
    )
    control: Annotated[
        list[str] | None,
        column(
            "Adjust for the first side's advantage: a column, or 'a,b' for a less b; repeatable."
        ),
    ] = None
    margin: Annotated[
        str | None, column("Learn from the margins too: a column, or 'a,b' for the two scores.")
    ] = None
    home: Annotated[
        bool | None,
        Option(
            "--home/--no-home", help="Fit the first side's advantage; by default where it shows."
        ),
    ] = None
    all_time: Annotated[
        bool, Option("--all-time", help="Pool all the results, whatever their dates.")
    ] = False


def load_results(file: Path, reading: Reading, rating: Rating, json: bool) -> "RankingData":
    named = [*(rating.control or ()), *filter(None, [rating.margin])]
    return load(file, reading, json, *(part for name in named for part in name.split(",", 1)))


def fit_ratings(data: "RankingData", rating: Rating) -> "Ratings":
    def as_read(name: str) -> str:
        return ",".join(column_name(data, part) for part in name.split(",", 1))

    with progress("Rating"):
        return permlearn.models.Ratings(rating.ties, home=rating.home).fit(
            data,
            controls=[*map(as_read, rating.control or ())] or None,
            time=False if rating.all_time else None,
            margins=rating.margin and as_read(rating.margin),
        )


def find_item(items: list[Any], name: str) -> Any:
    """The item that a user means by this text."""
    for spell in (str, permlearn.io.fold):
        for item in items:
            if spell(str(item)) == spell(name):
                return item
    raise InputError(f"There is no item {name!r}.", f"The items are {listing(items)}.")


def show_time(time: Any) -> Any:
    """A date as text and a number as it is, or None for no time."""
    import pandas as pd

    if pd.isna(time):
        return None
    if isinstance(time, pd.Timestamp):
        return time.date().isoformat()
    return int(time) if time == int(time) else time


def is_for_ratings(data: "RankingData", learner: Learner) -> bool:
    """Whether ``evaluate`` should forecast the rows, since it was asked for no other model."""
    if learner != Learner(seed=learner.seed):
        return False
    is_dated = data.time is not None
    features = set(data.features) - {getattr(data.time, "name", None), *data._group_names}
    if data.layout == "pairs":
        return is_dated or not features
    return is_dated and not features and data.entry_features is None


def evaluate_ratings(data: "RankingData", seed: int, json: bool) -> None:
    with progress("Forecasting"):
        scores = permlearn.models.evaluate_forecasts(data, random_state=seed)
    n_rows = int(scores["n_rows"].iloc[0])
    since = show_time(scores["since"].iloc[0]) if "since" in scores else None
    if json:
        own, elo, base = scores["log_loss"]
        facts = {"log_loss": own, "elo_log_loss": elo, "baseline": base, "model": "ratings"}
        facts |= {"accuracy": scores["accuracy"].iloc[0], "n_rows": n_rows, "since": since}
        return print_json(facts)
    names = ["ratings", "Elo, tuned", "baseline: every item alike"]
    rows = [
        (name, f"{row.log_loss:.4f}", f"{row.accuracy:.1%}")
        for name, row in zip(names, scores.itertuples(), strict=True)
    ]
    print_table(["Model", "Log loss", "Accuracy"], rows)
    if since is None:
        say(f"The rows have no time, so {n_rows:,} were forecast in a random order.")
    else:
        say(f"The {n_rows:,} rows since {since} were each forecast from the earlier days alone.")
    say("A lower log loss is better.")
