"""Every example in the README and the docs runs."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest
from typer.testing import CliRunner

from permlearn.cli._commands import app

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.M | re.S)
PAGES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (examples := EXAMPLE.findall(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_examples(page, tmp_path, monkeypatch, request):
    if any("PERMLEARN_DATA" in code for _, code in PAGES[page]):
        request.getfixturevalue("data_dir")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}
    for language, code in PAGES[page]:
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for command in re.findall(r"^\$ permlearn (.*)", code, re.M):
            result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
            assert result.exit_code == 0, result.output
