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
        ("Race no,Time,Driver\nx,2,p\nx,1,q\ny,1,p\ny,2,q\n", "q > p"),
        (
            "task,seed,model,score\n"
            + "".join(f"{t},{s},p,1\n{t},{s},q,2\n" for t in "xy" for s in (41, 42)),
            "q > p",
        ),
        ("model,word error,maths\np,0.3,0.9\nq,0.2,0.1\n", "q > p"),
        (
            "date,team,opponent,result\n"
            + "".join(f"2031-03-2{day},q,p,W\n2031-03-2{day},p,q FC,L\n" for day in "12"),
            "q > p",
        ),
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


def test_inspect_shows_the_roles(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("case,alt,price,chosen,age\n1,p,2,1,30\n1,q,4,0,30\n2,p,3,0,41\n2,q,6,1,41\n")
    lines = [
        " ".join(line.split())
        for line in CliRunner().invoke(app, ["inspect", str(path)]).stdout.splitlines()
    ]
    assert {
        "id 'case' --id-column",
        "value 'chosen' --value-column",
        "feature (number) 'age' --features",
        "entry feature 'price' --entry-features",
    } <= set(lines)
