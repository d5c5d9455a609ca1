"""Sheets, and cells whose value is not stored."""

import io
import zipfile

import openpyxl
import pytest
from file_samples import workbook

from permlearn import to_orders


def test_sheets(read):
    rows = [["a", "b"], [2, 1]]
    assert to_orders(read(workbook(_Hidden=rows, Notes=[["hello"]], Data=rows)).ranks) == [
        ["b", "a"]
    ]
    with pytest.raises(ValueError, match="'One', 'Two'.*sheet="):
        read(workbook(One=rows, Two=rows))
    with pytest.raises(ValueError, match="Row 3 of 'Two', column 'b': '#DIV/0!' is not"):
        read(workbook(One=rows, Two=[*rows, [1, "#DIV/0!"], [1, 2]]), sheet="Two")
    with pytest.raises(ValueError, match="^file.csv: There is no sheet='Six'"):
        read(workbook(One=rows), sheet="Six")
    assert len(read(workbook(One=rows, Two=[*rows, [1, 2]]), sheet="Two").ranks) == 2


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_cells_whose_value_is_not_stored(read):
    def saved(edit):
        book, stream = openpyxl.Workbook(), io.BytesIO()
        for row in [["Title"], ["a", "b", "c"], [2, 3, 1], [1, 2, 3]]:
            book.active.append(row)
        book.active.merge_cells("A1:C1")
        edit(book.active)
        book.save(stream)
        return read(stream.getvalue()).notes[1:]

    assert saved(lambda sheet: None) == ()
    assert "cell B4, is merged" in saved(lambda sheet: sheet.merge_cells("A4:B4"))[0]
    assert "cell B4, holds a formula" in saved(lambda sheet: sheet.cell(4, 2, "=1+1"))[0]

    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    error = text.replace(">", ' office:string-value="" x:value-type="error">', 1)
    rows = [map(text.format, "ab"), map(text.format, "21"), [error.format("#N/V"), text.format(1)]]
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    spaces = " ".join(f'xmlns:{name}="{name}"' for name in ("office", "table", "text", "x"))
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="s">{body}</table:table>'
        archive.writestr("content.xml", f"<office:body {spaces}>{table}</office:body>")
    with pytest.raises(ValueError, match="Row 3 of 's', column 'a': '#N/V'"):
        read(stream.getvalue())
