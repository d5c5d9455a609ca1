"""Evidence against a reading: tables that only look like rankings, or could be read two ways."""

import re
from collections.abc import Sequence

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice, ask
from permlearn.io._detect import words
from permlearn.io._detect.ranks import NEARLY_ALL, rank_evidence
from permlearn.io._detect.transposed import offer_transposed
from permlearn.io._options import Options
from permlearn.io._table.cells import fold, plain_words
from permlearn.io._table.columns import Column, Table, name_list, position_matrix

_NUMBERED = r"(?:v|x|c|r|p|col|column|var|field|unnamed|q ?\d+)? ?(\d{1,7})"
_THINGS = r"label|object|design"
_BOUT = re.compile(r"\S (?:vs?\.?|versus) \S", re.I)
# Up to so many rows may each be an item.
_MOST_ITEM_ROWS = 200


def row_labels(table: Table) -> Column | None:
    """The first column of text, if it gives each row a name of its own."""
    first = next((column for column in table.columns if not column.holds_numbers), None)
    return first if first and len(table) > 1 and first.cells.is_unique else None


def refuse_unread_forms(table: Table, numbers: Sequence[Column]) -> None:
    """Name the forms that some sites and offices use, and say how to reshape them."""
    names = name_list(numbers, 5)
    stems = {re.sub(r"\d+", "", column.name) for column in numbers}
    if 1 < len(stems) <= len(numbers) / 2 and all(column.is_flag for column in numbers):
        raise InputError(
            f"The columns {names} seem to tick each item at each position, a form that is not "
            "read.",
            "Reshape it so that each position has one column, which holds the item's name.",
        )
    numbered = [column for column in numbers if column.name.isdigit()]
    if len(numbered) > 1 and [int(c.name) for c in numbered] == [*range(1, len(numbered) + 1)]:
        _refuse_counts_by_position(table, numbered)
    label = row_labels(table)
    if label and numbers and {*label.coded[1]} >= {column.name for column in numbers}:
        raise InputError(
            f"The rows and the columns both name {names}.",
            advice(
                "If the cells count each row's wins over each column, reshape them into the "
                "columns winner, loser and count. If each row rates the others, see `layout=`."
            ),
        )
    for column in table.columns:
        cells = [] if column.holds_numbers else column.examples
        if cells and np.mean([bool(_BOUT.search(cell)) for cell in cells]) >= NEARLY_ALL:
            raise InputError(
                f"Column {column.name!r} holds both sides in one cell, as in {cells[0][:60]!r}.",
                "Reshape it into the columns left, right and winner.",
            )


def are_measurements(table: Table, columns: Sequence[Column]) -> bool:
    """Whether the cells under headers such as ``1st`` are no codes of items. Refuses a summary."""
    if not all(column.holds_numbers for column in columns):
        return False
    values = position_matrix(columns)
    _refuse_counts_by_position(table, columns)
    known = values[np.isfinite(values)]
    if len(table) > 2 and _never_recur(table, columns, known):
        return True
    # One or two negative numbers may be codes for no answer.
    return bool(np.count_nonzero(known % 1) > 0.2 * len(known) or len(set(known[known < 0])) > 2)


def _never_recur(table: Table, columns: Sequence[Column], known: Array) -> bool:
    """Items come up again and again, and some are often first. Measurements are not."""
    if len(table) > 10 and all(column.sample.cells.is_unique for column in columns):
        return all(column.cells.is_unique for column in columns)
    return len(table) <= _MOST_ITEM_ROWS and len(set(known)) > NEARLY_ALL * len(known)


def _refuse_counts_by_position(table: Table, columns: Sequence[Column]) -> None:
    if _are_counts_by_position(table, position_matrix(columns)):
        raise InputError(
            f"The columns {name_list(columns, 5)} seem to count how often each row's item took "
            "each position.",
            advice(
                "Such a summary does not determine the rankings, so read the answers that it "
                "was made from; or, if the numbers are items, see `layout=`."
            ),
        )


def _are_counts_by_position(table: Table, values: Array) -> bool:
    """Each item is placed equally often, and so is each position filled."""
    has_labels = len(table.columns) > values.shape[1]
    if not (has_labels and 3 <= len(table) <= _MOST_ITEM_ROWS and np.isfinite(values).all()):
        return False
    # Orders of the same few codes have equal sums too, but their codes recur.
    if len(np.unique(values)) <= max(values.shape[1] + 1, min(len(values), 0.3 * values.size)):
        return False
    tolerance = 0.15 * values.std()  # Shares are rounded.
    return bool(min(np.ptp(values.sum(axis=0)), np.ptp(values.sum(axis=1))) <= tolerance)


def refuse_rankings_in_columns(table: Table, columns: Sequence[Column]) -> None:
    """Where each column holds 1 to n, the rows may pass for rankings with ties."""
    if not 2 < len(table) <= _MOST_ITEM_ROWS:
        return
    values = position_matrix(columns)
    down = rank_evidence(values.T)
    label = row_labels(table)
    has_items = down.is_ranks and label and words.names_items(label.words)
    if has_items or down.perfect > max(0.7, rank_evidence(values).perfect):
        transposed, _ = offer_transposed(table)
        offers = [*filter(None, [transposed]), Offer("If each row is one", {"layout": "ranks"})]
        remarks = [] if transposed else [advice("If not, see `transpose=` and `item_column=`.")]
        fault = f"Each of the columns {name_list(columns, 5)} could be a ranking."
        raise ask(fault, offers, *remarks)


def refuse_summary_rows(table: Table, columns: Sequence[Column], options: Options) -> None:
    """A row labelled ``Average`` at the foot of a column of labels is no voter."""
    first = table.columns[0]
    if first.is_numeric or first in columns or fold(first.name) in map(fold, options.features):
        return
    for row in range(max(2, len(table) - 3), len(table)):
        label = str(first.cells.iloc[row])
        if words.names_summary(plain_words(label)) and first.cells.dropna().is_unique:
            raise InputError(
                f"{table.at(row, first)}: {label!r} looks like a summary of the rows above.",
                advice(
                    "Remove it; or, if it is a row like the others, name that column in "
                    "`features=`."
                ),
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
        offers = [
            Offer("If each column is an item and holds its position", {"layout": "ranks"}),
            Offer("If each is a position and holds an item", {"layout": "orders"}),
        ]
        raise ask(f"The headers {name_list(columns, 5)} do not say what the numbers are.", offers)


def _are_numbered(columns: Sequence[Column]) -> bool:
    """Whether the headers only count, with a code or with a word that could mean a position."""
    labels = [plain_words(column.heading.label) for column in columns]
    stem = labels[0].removesuffix(" 1")
    if labels == [f"{stem} {number + 1}" for number in range(len(labels))]:
        return not (
            words.names_items(stem.rpartition(" ")[2]) or re.search(rf"\b({_THINGS})$", stem)
        )
    numbers = [int(found[1]) for label in labels if (found := re.fullmatch(_NUMBERED, label))]
    if not numbers or numbers != [*range(numbers[0], numbers[0] + len(columns))]:
        return False
    return not labels[0].isdigit() or numbers[-1] < 2 * len(columns)
