"""The reading options that a message proposes work when pasted."""

import json
import re

import pytest
from typer.testing import CliRunner

from permlearn.cli._commands import app

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("model,t1,t2\np,0.3,0.9\nq,0.6,0.1\n", "q > p"),
        ("Race no,Pos,Driver\nx,2,p\nx,1,q\ny,1,p\ny,2,q\n", "q > p"),
        ("left,right,label\np,q,0\nq,r,1\nr,p,1\n", "q > p"),
        ("v1,v2,v3,a_best,a_worst,b_best,b_worst\np,q,r,B,A,C,A\n", "q > r > p"),
    ],
)
def test_proposed_flags(tmp_path, monkeypatch, text, first):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(text)
    refusal = " ".join(CliRunner().invoke(app, "inspect in.csv").output.split())
    flags = re.search(r"(--.*?)(\.( |$)|;)", refusal)[1]
    found = json.loads(CliRunner().invoke(app, f"inspect in.csv --json {flags}").stdout)
    assert found["first_rankings"][0] == first
    converted = CliRunner().invoke(app, f"convert in.csv -o out.csv {flags}")
    assert f"layout from {found['columns'][0]!r}" in " ".join(converted.output.split())
    back = json.loads(CliRunner().invoke(app, "inspect out.csv --json").stdout)
    assert back["first_rankings"] == found["first_rankings"]
