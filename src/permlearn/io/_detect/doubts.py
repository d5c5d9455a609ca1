"""When no layout is recognised: say what the table looks like, and which options would read it."""

import re
from collections.abc import Sequence

import numpy as np

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice
from permlearn.io._detect.candidates import share_names
from permlearn.io._detect.long import names_items, suggest_long
from permlearn.io._detect.ranks import classify_rows, rank_evidence
from permlearn.io._detect.roles import names_summary
from permlearn.io._table.cells import fold, plain_words
from permlearn.io._table.columns import Column, Table, name_list, position_matrix

_NUMBERED = r"(?:v|x|c|r|p|col|column|var|field|unnamed|q ?\d+)? ?(\d{1,7})"
_THINGS = r"item|label|option|alternative|candidate|object|product|design|model|team|player"


def other_shape(table: Table) -> str | None:
    """The advice for a table whose rows are not rankings at all."""
    if way_out := suggest_long(table):
        return "No row holds a whole ranking. " + way_out
    texts = [column for column in table.columns if not column.holds_numbers]
    are_lists = 1 < len(texts) < len(table) and all(c.cells.dropna().is_unique for c in texts)
    if are_lists and share_names(texts):
        fault = f"The columns {name_list(texts)} share their names, and none repeats one. "
        return fault + advice("If each column is a list, best first, give `transpose=True`.")
    return None


def doubt_names(table: Table, columns: list[Column]) -> str:
    return other_shape(table) or (
        f"The columns {name_list(columns)} share their names, but no header names a position. "
        + advice("If each row lists them best first, give `layout='orders'`. If other columns ")
        + advice("pick the winner, or the best and the worst, name those in `result=`.")
    )


def doubt_numbers(table: Table, columns: list[Column]) -> str:
    names, stems = name_list(columns, 5), {re.sub(r"\d+", "", column.name) for column in columns}
    if all(column.is_flag for column in columns) and 1 < len(stems) <= len(columns) / 2:
        return (
            f"The columns {names} seem to tick each item at each position, a form that is not "
            "read. Reshape it so that each position has one column, which holds the item's name."
        )
    for column in columns:
        table.require_numbers(column, column.positions, "a number or a position")
    values = np.column_stack([column.positions.values[:1000] for column in columns])
    rows = classify_rows(values)
    row = int(np.argmin(rows["valid"] if not rows["valid"].all() else rows["strict"]))
    shown = ", ".join(f"{value:g}" for value in values[row, :8])
    message = f"The columns {names} hold numbers that could be scores or ranks "
    message += f"({table.place(row)} has {shown}). "
    is_ranks, transposed = rank_evidence(values.T).is_ranks, ""
    if label := row_labels(table):
        if {*label.coded[1]} >= {column.name for column in columns}:
            message += "If they count each row's wins over each column, write them as the columns "
            message += "winner, loser and count. "
        transposed = f"If each row is an item, named in {label.name!r}, and "
        transposed += "1 is best" if is_ranks else "larger is better"
        transposed += ", give " + option("layout", "ranks" if is_ranks else "scores")
        transposed += ", " + option("transpose", True) + "."
        if is_ranks or names_items(label):
            return message + transposed + " If the columns are the items, do not transpose."
    return (
        message
        + advice("If larger is better, give `layout='scores'`; if they are positions with 1 best, ")
        + advice("`layout='ranks'`; if they are item codes, `layout='orders'`. ")
        + ("If 0 means unranked, empty those cells. " if (values == 0).any() else "")
        + (transposed and transposed + " ")
        + advice("`ranking=` picks the columns, and `layout='long'` reads a line for each item.")
    )


def row_labels(table: Table) -> Column | None:
    """The first column of text, if it gives each row a name of its own."""
    first = next((column for column in table.columns if not column.holds_numbers), None)
    return first if first and len(table) > 1 and first.cells.is_unique else None


def refuse_summary_rows(table: Table, columns: Sequence[Column], options: Options) -> None:
    """A row labelled ``Average`` at the foot of a column of labels is no voter."""
    first = table.columns[0]
    if first.is_numeric or first in columns or fold(first.name) in map(fold, options.features):
        return
    for row in range(max(2, len(table) - 3), len(table)):
        if names_summary(label := str(first.cells.iloc[row])) and first.cells.dropna().is_unique:
            raise ValueError(
                f"{table.at(row, first)}: {label!r} looks like a summary of the rows above. Remove "
                + advice("it; or, if it is a row like the others, name that column in `features=`.")
            )


def refuse_numbered_headers(columns: list[Column]) -> None:
    """A row reads the same as ranks and as an order only if it is its own inverse."""
    if columns[0].heading.is_item or not _are_numbered(columns):
        return
    values = np.column_stack([column.positions.values for column in columns])
    has_ties = rank_evidence(position_matrix(columns)).strict < 0.5  # No order repeats an item.
    at = np.clip(np.nan_to_num(values, nan=1), 1, len(columns)).astype(int) - 1
    back = np.take_along_axis(values, at, axis=1)
    if not has_ties and not ((back == np.arange(1, len(columns) + 1)) | np.isnan(values)).all():
        raise ValueError(
            f"The headers {name_list(columns, 5)} do not say what the numbers are. If each column "
            + advice("is an item and holds its position, give `layout='ranks'`; if each is a ")
            + advice("position and holds an item, `layout='orders'`.")
        )


def _are_numbered(columns: Sequence[Column]) -> bool:
    """Whether the headers only count, with a code or with a word that could mean a position."""
    labels = [plain_words(column.heading.label) for column in columns]
    stem = labels[0].removesuffix(" 1")
    if labels == [f"{stem} {number + 1}" for number in range(len(labels))]:
        return not re.search(rf"\b({_THINGS})$", stem)
    numbers = [int(found[1]) for label in labels if (found := re.fullmatch(_NUMBERED, label))]
    if not numbers or numbers != [*range(numbers[0], numbers[0] + len(columns))]:
        return False
    return not labels[0].isdigit() or numbers[-1] < 2 * len(columns)
