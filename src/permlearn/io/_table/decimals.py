"""Tell a decimal mark from a thousands separator."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest

from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, ask
from permlearn.io._table.cells import GROUPED, is_date

_NUMBER = re.compile(r"[+-]?[0-9][0-9.,' ]*(?:[eE][+-]?[0-9]+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SMALL_WHOLE = re.compile(r"[+-]?[0-9]{1,3}")
_MOST_CELLS = 10_000


def guess_decimal(rows: Sequence[Sequence[str]], separator: str) -> str:
    """The decimal mark that a file's first rows give away."""
    marks: set[str] = set()
    doubtful = []
    for cell in islice(chain(*rows), _MOST_CELLS):
        if _EITHER_WAY.fullmatch(cell):
            doubtful.append(cell)
        elif _NUMBER.fullmatch(cell) and not is_date(cell):
            marks.update(_decimal_marks(cell))
    if marks or not doubtful:
        return "," if marks == {","} else "."
    with_comma = [cell for cell in doubtful if "," in cell]
    if with_comma and separator != ",":
        raise doubt_decimal(with_comma[0])
    for cells in zip_longest(*rows, fillvalue=""):
        # A program that writes 12 without decimals would not pad 1.5 to 1.500.
        grouped = find_grouped(cells)
        if grouped and (separator == ";" or any(cell.endswith("0") for cell in grouped)):
            raise doubt_decimal(grouped[0])
    return "."


def _decimal_marks(cell: str) -> list[str]:
    marks = re.findall("[.,]", cell)
    if not marks:
        return []
    by_grouping = [mark for mark, pattern in GROUPED.items() if pattern.fullmatch(cell)]
    return by_grouping or (marks if len(marks) == 1 else [])


def find_grouped(cells: Iterable[str]) -> list[str]:
    """The cells such as ``1.500``, if all the others are whole numbers below a thousand."""
    filled = [cell for cell in cells if cell]
    others = [cell for cell in filled if not _SMALL_WHOLE.fullmatch(cell)]
    are_grouped = all("." in cell and _EITHER_WAY.fullmatch(cell) for cell in others)
    return others if are_grouped and len(others) < len(filled) else []


def doubt_decimal(cell: str) -> InputError:
    mark, other = ".," if "." in cell else ",."
    as_thousands = Offer(f"If it is {cell.replace(mark, '')}", {"decimal": other})
    as_fraction = Offer("If it has three decimals", {"decimal": mark})
    offers = [as_thousands, as_fraction] if mark == "." else [as_fraction, as_thousands]
    return ask(f"The number {cell} could have a decimal mark or a thousands separator.", offers)
