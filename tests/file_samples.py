"""Small files that several tests of the readers share, and a short way to write rankings."""

import io

import openpyxl

from permlearn import to_orders

MAXDIFF = """ResponseID,Q1_1,Q1_2,Q1_3,Q1_5,DO-Q-Q1
ResponseID,Soup-p,Soup-q,Soup-r,Soup-s,Display Order
{'ImportId': 'a'},{'ImportId': 'b'},{'ImportId': 'c'},{'ImportId': 'd'},{'ImportId': 'e'},{}
R_1,2,,1,,3|1|2
R_2,,,2,1,5|3|2
"""


def words(data):
    """The rows as 'b>a=c'."""
    spell = lambda tie: "=".join(sorted(tie)) if isinstance(tie, set) else tie  # noqa: E731
    return " ".join(">".join(map(spell, order)) or "-" for order in to_orders(data.sparse))


def matches(header, *outcomes):
    """p meets q, q meets r, and r meets p."""
    rows = zip(("p,q", "q,r", "r,p"), outcomes, strict=True)
    return header + "\n" + "".join(f"{sides},{outcome}\n" for sides, outcome in rows)


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name.startswith("_") else "visible"
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def offers(error):
    """The sets of options that an error proposes, in order. Commas join those of one set."""
    found, is_joined = [], False
    for part in getattr(error.advice, "parts", ()):
        if isinstance(part, str):
            is_joined = is_joined and part == ", "
        elif part.value is not None:
            found += [] if is_joined else [{}]
            found[-1][part.name] = part.value
            is_joined = True
    return found
