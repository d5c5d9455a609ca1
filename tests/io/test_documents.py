import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from pylatexenc.latex2text import LatexNodes2Text

from permlearn import write_rankings
from permlearn.exceptions import InputError
from permlearn.io import write_table

NAMES = [
    r"\input{x}",
    "[1] a|b",
    "*R&D* 5% #1",
    "$x_1^2$ ~y",
    "<b>k_NN</b> &amp;",
    "_a_ `b` ![c](d)",
    "β-VAE --fast",
    "007",
    "end\\",
]


def written(table, path):
    write_table(table, path)
    return path.read_text(encoding="utf-8")


def test_markdown_shows_every_name_as_it_is(tmp_path):
    text = written(
        pd.DataFrame({"a|*b*": [*NAMES, "two\nlines"], "n": range(10)}), tmp_path / "t.md"
    )
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert [cell[0].content for cell in cells[::2]] == ["a|*b*", *NAMES, "two lines"]


def test_latex_has_no_markup_of_the_users(tmp_path):
    text = written(pd.DataFrame({"a_b": NAMES, "n": range(9)}), tmp_path / "t.tex")
    lines = text.splitlines()
    cells = [line.rpartition(" & ")[0].strip() for line in lines[4:-2]]
    assert lines[0] == r"\begin{tabular}{lr}" and r"a\_b" in lines[2] and text.isascii()
    assert cells[0] == r"{\textbackslash}input\{x\}" and cells[1] == r"{}[1] a\textbar{}b"
    assert cells[2] == r"{}*R\&D* 5\% \#1" and cells[7] == "007"
    assert LatexNodes2Text().latex_to_text(cells[6]) == NAMES[6]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not on PATH")
def test_latex_compiles_without_any_package(tmp_path):
    table = pd.DataFrame({"name": NAMES, "pvalue": np.geomspace(1e-6, 1, 9)})
    write_table({"one_": table, "none": table[:0]}, tmp_path / "t.tex")
    paper = r"\documentclass{article}\begin{document}\input{t}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, timeout=60)


def test_numbers_are_rounded_for_reading(tmp_path):
    columns = {"a": [2 / 3, np.nan], "b": [1.5, 2], "c": [0.00123456, 0], "pvalue": [1e-9, 0.04]}
    table = pd.DataFrame(columns, pd.Index(["x", "y"], name="item"))
    rows = written(table, tmp_path / "t.md").replace(" ", "").splitlines()
    assert rows[2:] == ["|x|0.667|1.5|0.00123|&lt;0.001|", "|y||2.0|0.00000|0.040|"]


def test_rankings_are_not_written_where_they_cannot_be_read_back(tmp_path):
    with pytest.raises(InputError, match="extension"):
        write_rankings([[1, 2]], tmp_path / "t.md")
