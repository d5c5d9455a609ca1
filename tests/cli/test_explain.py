import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from permlearn.cli._commands import app


def run(command, status=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"luck": rng.normal(size=160), "zone": rng.choice(["01", "x"], 160)})
    frame.loc[::7, "luck"] = np.nan
    frame["day"] = rng.choice(pd.date_range("2024-01-01", periods=90).strftime("%Y-%m-%d"), 160)
    frame["ranking"] = np.where(frame["zone"] == "x", "b>c>a", "a>b>c")
    frame[:100].to_csv("train.csv", index=False)
    frame[100:].to_csv("test.csv", index=False)
    frame[100:].drop(columns="ranking").to_csv("new.csv", index=False)
    run("fit train.csv -o m.model --regressor linear --effort low --features day")


def test_the_three_questions():
    found = json.loads(run("explain m.model test.csv --json --plot i.svg").stdout)
    assert [name for name, lower in found["lower"].items() if lower > 0] == ["zone"]
    assert "zone" in Path("i.svg").read_text(encoding="utf-8")
    found = json.loads(run("explain m.model new.csv --feature zone --json").stdout)
    assert found["values"] == ["01", "x"]
    assert found["positions"]["a"] == pytest.approx([1, 3], abs=0.1)
    found = json.loads(run("explain m.model new.csv --row 6 --first c --second a --json").stdout)
    assert found["baseline"] + sum(found["parts"].values()) == pytest.approx(found["probability"])
    assert next(iter(found["parts"])) == "zone" and found["values"]["luck"] is None
    assert "missing" in run("explain m.model new.csv --row 6").stdout
    assert "missing" in run("explain m.model new.csv --feature luck").stdout


def test_it_knows_the_training_file_and_names_bad_options(caplog):
    caplog.set_level("INFO", "permlearn")
    run("explain m.model test.csv")
    assert "trained on these rows" not in caplog.text
    run("explain m.model train.csv")
    assert "trained on these rows" in caplog.text
    for options, message in {
        "--row 61": "60 data rows",
        "--first a": "need --row",
        "--row 1 --feature day": "Give one",
        "--feature age": "no feature 'age'",
        "--plot a.doc": "extension of --plot",
        "": "true rankings",
    }.items():
        assert message in run(f"explain m.model new.csv {options}", 2).stderr


def test_a_model_of_rankings_is_explained_by_its_pairs(rng):
    ranks = pd.DataFrame(rng.random((60, 4)).argsort(axis=1) + 1, columns=[*"abcd"])
    ranks.assign(gain=2.5 * (ranks["b"] < ranks["d"])).to_csv("gains.csv", index=False)
    run("fit gains.csv --ranking a..d --target gain -o g.model")
    top = json.loads(run("explain g.model gains.csv --json").stdout)["pairs"][0]
    assert (top["first"], top["second"], round(top["effect"], 1)) == ("b", "d", 2.5)
    assert "importance" in run("explain g.model gains.csv --plot p.png").stdout
    assert "without --target" in run("explain g.model gains.csv --feature a", 2).stderr
    why = json.loads(run("explain g.model gains.csv --row 1 --json --plot r.png").stdout)
    assert why["probability"] == pytest.approx(2.5 * (ranks["b"] < ranks["d"])[0], abs=0.05)


def test_a_date_column_is_read_for_the_model_as_it_was_in_training():
    run("predict m.model new.csv -o out.csv")
    days = json.loads(run("explain m.model new.csv --feature day --json").stdout)["values"]
    assert days == sorted(days) and days[0] < "2024-01-15" and days[-1] > "2024-03-15"
