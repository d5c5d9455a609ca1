"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Seed = Annotated[int, Option(help="Seeds everything random.", min=0, max=2**32 - 1)]


def column(help: str) -> Any:
    return Option(help=help, metavar="COLUMN")


def _reading(*names: str, help: str, metavar: str | None = None) -> Any:
    return Option(
        *names, help=help, metavar=metavar, rich_help_panel="Reading the file", show_default=False
    )


@dataclass(frozen=True)
class Reading:
    """The arguments of ``read_rankings``. A command that takes one gets them all as options."""

    ranking: Annotated[
        list[str] | None,
        _reading(help="A column, a question, a range 'a..f' or a list 'a,b,c'.", metavar="COLUMNS"),
    ] = None
    layout: Annotated[
        str | None, _reading(help="ranks, orders, text, scores, long, pairs or best_worst.")
    ] = None
    unranked: Annotated[
        str | None,
        _reading(help="A left-out item is 'unknown' or 'last', if the file does not say."),
    ] = None
    weights: Annotated[str | None, _reading(help="The column of weights.", metavar="COLUMN")] = None
    weight_kind: Annotated[
        str | None, _reading(help="The weights 'count' voters, or are 'survey' weights.")
    ] = None
    group: Annotated[
        list[str] | None,
        _reading(
            help="Rows that share this column are related; repeat for more.", metavar="COLUMN"
        ),
    ] = None
    no_group: Annotated[
        bool | None, _reading("--no-group", help="The rows are unrelated, whatever ids repeat.")
    ] = None
    time: Annotated[str | None, _reading(help="When each row happened.", metavar="COLUMN")] = None
    no_time: Annotated[
        bool | None,
        _reading("--no-time", help="The rows are no time series, whatever their dates."),
    ] = None
    day_first: Annotated[
        bool | None, _reading("--day-first/--month-first", help="How to read 03/04/2024.")
    ] = None
    features: Annotated[
        list[str] | None,
        _reading(help="Keep a column as a feature; repeat for more.", metavar="COLUMN"),
    ] = None
    sheet: Annotated[str | None, _reading(help="The sheet of a workbook.")] = None
    header: Annotated[
        bool | None, _reading("--header/--no-header", help="Is there a header row?")
    ] = None
    sep: Annotated[str | None, _reading(help=r"The character between cells; \t is a tab.")] = None
    transpose: Annotated[
        bool | None, _reading("--transpose", help="Each column is a ranking, not each row.")
    ] = None
    result: Annotated[
        list[str] | None,
        _reading(help="The winner, two scores, or the best and the worst.", metavar="COLUMNS"),
    ] = None
    wins: Annotated[
        list[str] | None,
        _reading(help="The counts of each side's wins, and of draws.", metavar="COLUMNS"),
    ] = None
    decimal: Annotated[str | None, _reading(help="The decimal mark, '.' or ','.")] = None
    encoding: Annotated[str | None, _reading(help="The text encoding.")] = None
    id_column: Annotated[
        list[str] | None,
        _reading(help="What identifies a ranking; repeat for more.", metavar="COLUMN"),
    ] = None
    item_column: Annotated[
        str | None, _reading(help="Long or transposed: the item.", metavar="COLUMN")
    ] = None
    value_column: Annotated[
        str | None, _reading(help="Long layout: the position, score or choice.", metavar="COLUMN")
    ] = None
    status_column: Annotated[
        str | None, _reading(help="Long layout: which runs failed.", metavar="COLUMN")
    ] = None
    entry_features: Annotated[
        list[str] | None,
        _reading(help="Long layout: what describes an item; repeat for more.", metavar="COLUMN"),
    ] = None
    higher_is_better: Annotated[
        bool | None, _reading("--higher-is-better/--lower-is-better", help="The values' direction.")
    ] = None
    minimize: Annotated[
        list[str] | None,
        _reading(
            help="A task or measure in which lower is better; repeat for more.", metavar="NAME"
        ),
    ] = None
    spellings: Annotated[
        list[str] | None,
        _reading(help="Read one name as another; repeat for more.", metavar="OLD=NEW"),
    ] = None


@dataclass(frozen=True)
class Learner:
    """Which model ``evaluate`` and ``fit`` use."""

    target: Annotated[str | None, column("Predict this column from the rankings.")] = None
    embedding: Annotated[str, Option(help="kemeny, hamming or lehmer.")] = "kemeny"
    regressor: Annotated[
        str, Option(help="auto, ridge, knn, forest, boosting, neural or linear.")
    ] = "auto"
    effort: Annotated[str, Option(help="low, medium or high: time against accuracy.")] = "medium"
    outcomes: Annotated[
        bool, Option("--outcomes", help="Learn from the scores themselves, for the least regret.")
    ] = False
    kernel: Annotated[
        str,
        Option(
            help="With --target: auto, kendall, mallows, top-K, additive, multiplicative, average, "
            "order-D, spearman, diffusion, learned, spectral or suquan; evaluate also takes all."
        ),
    ] = "auto"
    signature: Annotated[
        bool, Option("--signature", help="With --target: classify by a few pairs of items.")
    ] = False
    pairs: Annotated[
        int | None, Option(help="A signature of so many pairs; by default it chooses.", min=1)
    ] = None
    class_weight: Annotated[
        str | None, Option(help="With --target: 'balanced' makes all classes weigh the same.")
    ] = None
    task: Annotated[str, Option(help="With --target: auto, classify or regress.")] = "auto"
    seed: Seed = 0


File = Annotated[
    Path, Argument(metavar="FILE", help="A table, JSON, survey export, PrefLib, BLT or ARFF file.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from 'permlearn fit'.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
TimeLimit = Annotated[float, Option(help="Seconds for the analysis, once the file is read.")]
Scheduler = Annotated[str | None, Option(help="Run on this Dask scheduler.", metavar="ADDRESS")]
