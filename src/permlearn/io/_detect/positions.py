"""Which place in an order each column of names stands for."""

from collections import Counter
from collections.abc import Sequence

from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect.candidates import header_position, header_positions
from permlearn.io._detect.ranks import NEARLY_ALL
from permlearn.io._table.cells import fold, mentioned_position, scale_end
from permlearn.io._table.columns import Column, Table, name_list, without


def gather_positions(table: Table, found: list[Column], reserved: Sequence[Column]) -> list[Column]:
    """Add to the columns that were found any that continue them; ask if their order is in doubt."""
    others = without(table.columns, *found, *reserved)
    rows = [set(map(fold, row)) for row in zip(*(c.sample.texts for c in found), strict=True)]
    added = _find_continuing(found, rows, others)
    n_items = len({fold(text) for c in [*found, *added] for text in c.examples})
    # After a top-k list, such a column may as well answer another question.
    if len(found) + len(added) < n_items and header_position(found[0]) in (None, 1):
        if doubtful := [column for column in added if not _position(column)]:
            way_out = advice("If it is a position, list all the positions in `ranking=`.")
            table.note(f"{name_list(doubtful)} names items too.", way_out)
        added = [column for column in added if _position(column)]
    chosen = {*found, *added}
    columns = [column for column in table.columns if column in chosen]
    named = [_position(column) for column in columns]
    positions = column_positions(columns)
    span = table.columns[table.columns.index(columns[0]) : table.columns.index(columns[-1])]
    is_scattered = added and any(c not in chosen and not c.heading.is_bookkeeping for c in span)
    ends = [scale_end(column.heading.label) for column in columns]
    if header_positions(columns) or named == positions:
        is_clear = min(positions) == 1
    else:
        agrees = all(own in (None, at) for own, at in zip(named, positions, strict=True))
        is_clear = agrees and not is_scattered and ends[0] >= 0 and 1 not in ends[-1:]
    if not is_clear:
        fault = f"The headers {name_list(columns)} do not run plainly from first place to last."
        raise InputError(fault, advice("List the columns best first in `ranking=`."))
    return columns


def are_plainly_orders(columns: list[Column]) -> bool:
    """Whether a header names a place, or the rows order the same few items."""
    if any(map(_position, columns)) or scale_end(columns[0].heading.label) > 0:
        return True
    cells = (text for column in columns for text in column.examples)
    counts = Counter(fold(name) for text in cells for name in text.split(" = "))
    usual = sum(count for _, count in counts.most_common(len(columns)))
    return usual >= NEARLY_ALL * counts.total()


def _find_continuing(
    found: list[Column], rows: list[set[str]], others: list[Column]
) -> list[Column]:
    """The other columns that draw on the same items, and repeat none of the sampled ``rows``."""
    taken = set(map(header_position, found)) - {None}
    items = set().union(*rows)
    added = []
    for column in others:
        place = header_position(column)
        is_apart = column.heading.question != found[0].heading.question or column.is_nested
        if place in taken or is_apart or column.heading.is_bookkeeping:
            continue
        if column.holds_numbers and not place:
            continue
        texts = zip(column.sample.texts, rows, strict=True)
        cells = [(fold(text), row) for text, row in texts if text]
        n_known = sum(text in items for text, _ in cells)
        n_new = sum(text not in row for text, row in cells)
        if n_known > 0.2 * len(cells) and n_new >= NEARLY_ALL * len(cells):
            added.append(column)
    return added


def _position(column: Column) -> int | None:
    return header_position(column) or mentioned_position(column.heading.label)


def column_positions(columns: list[Column]) -> list[int]:
    """Those that the headers name, or else the order of the columns."""
    mentioned = [mentioned_position(column.heading.label) or 0 for column in columns]
    is_whole = sorted(mentioned) == (plain := list(range(1, len(columns) + 1)))
    return header_positions(columns) or (mentioned if is_whole else plain)
