import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from twins import ranking_task
from typer.testing import CliRunner

from permlearn import read_rankings, to_orders
from permlearn.cli._commands import app
from permlearn.cli._evaluate import split
from permlearn.cli._tasks import Task, all_kernels

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def ask(command):
    return json.loads(run(command + " --json").stdout)


@pytest.fixture(autouse=True)
def survey(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    X, ranks = ranking_task(rng, 120)
    frame = pd.DataFrame(X.round(3), columns=["x", "y", "z"])
    frame.insert(0, "id", [f"{row:04}" for row in range(120)])
    frame["site"] = np.array(["north", "south", "=east", "west", "hub"])[np.arange(120) % 5]
    frame["side"] = np.where(ranks[:, 0] < ranks[:, 1], "left", "right")
    frame["ranking"] = [">".join(order) for order in to_orders(ranks, ["a", "[b]", "c", "@d"])]
    frame.to_csv("survey.csv", index=False)
    (tmp_path / "votes.csv").write_text("ranking,count\na>b>c,3\nb>c>a,2\n")
    return frame


def test_help_is_light_and_has_examples():
    code = (
        "import sys, permlearn.cli\ntry: permlearn.cli.main()\nfinally: print(sorted(sys.modules))"
    )
    output = subprocess.run(
        [sys.executable, "-c", code, "--help"], capture_output=True, text=True
    ).stdout
    assert "consensus" in output and "'typer'" in output
    assert not re.search("'(numba|sklearn|numpy|pandas)'", output)
    for command in app.registered_commands:
        assert (
            f"permlearn {command.name}"
            in run(f"{command.name} --help").stdout.partition("Examples")[2]
        )


def test_demo():
    assert "naive Bayes" in run("demo").stdout
    result = ask("demo")
    assert result["digits"]["kendall_tau"] > 0.85 and result["breast_cancer"]["accuracy"] > 0.9


def test_inspect(survey):
    result = ask("inspect survey.csv")
    assert (result["layout"], result["ids"], result["features"]["site"]) == (
        "text",
        ["id"],
        "category",
    )
    assert survey["ranking"][0].replace(">", " > ") in run("inspect survey.csv").stdout


def test_evaluate_both_directions():
    ranked = ask("evaluate survey.csv --regressor linear --group site")
    assert ranked["kendall_tau"] > 0.8 > ranked["baseline"]
    assert (
        ask("evaluate survey.csv --embedding lehmer --regressor knn --seed 1")["kendall_tau"] > 0.4
    )
    assert ask("evaluate survey.csv --target side")["accuracy"] > 0.95
    assert ask("evaluate survey.csv --target X --kernel top-3")["r2"] > 0
    compared = ask("evaluate survey.csv --target side --kernel all --folds 2")
    assert list(compared["kernels"]) == all_kernels(4)
    shown = run("evaluate survey.csv --target side").stdout
    assert "120 rankings of 4 items" in shown and "baseline" in shown


def test_folds_keep_groups_together_and_deal_out_voters():
    task = Task(None, None, np.array([7.0, 1, 0, 2, 5, 1]), "r2")
    dealt = np.array(list(split(task, 4, None, 0)))
    assert dealt.sum(axis=0).tolist() == task.weights.tolist() and set(dealt.sum(axis=1)) == {4}
    whole = np.array(list(split(task, 4, None, 0, "survey")))
    assert whole.max(axis=0).tolist() == whole.sum(axis=0).tolist() == task.weights.tolist()
    grouped = np.array(list(split(task, 2, pd.Series(list("aabbcc")), 0))) > 0
    assert (grouped[:, [0, 4]] == grouped[:, [1, 5]]).all() and grouped.sum() == 5


def test_fit_and_predict_rankings(survey):
    run("fit survey.csv -o model --regressor linear --intervals")
    survey[["z", "side", "id", "site", "y", "x"]].assign(site="new").to_csv(
        "new.csv", sep=";", index=False
    )
    assert "'new', not seen" in run("predict model new.csv -o out.xlsx --intervals").stderr
    out = pd.read_excel("out.xlsx", engine="openpyxl", dtype={"id": str})
    assert out["id"].tolist() == survey["id"].tolist()
    true = read_rankings("survey.csv").ranks
    assert (out[list(true)] == true).mean(axis=None) > 0.7
    assert ((out["a best"] <= out["a"]) & (out["a"] <= out["a worst"])).all()
    survey.drop(columns="y").to_csv("short.csv")
    assert "'y'" in run("predict model short.csv -o out.csv", 2).stderr


def test_fit_and_predict_a_target(survey, tmp_path):
    run("fit survey.csv --target side --unranked last -o model")
    (tmp_path / "new.csv").write_text("id,1st,2nd\n01,A,[b]\n02,[b],\n03,a,\n")
    run("predict model new.csv -o out.csv")
    out = pd.read_csv("out.csv", dtype={"id": str})
    assert out[["id", "side"]].to_numpy().tolist() == [
        ["01", "left"],
        ["02", "right"],
        ["03", "left"],
    ]
    assert out["probability of left"][0] > 0.5


def test_weights_that_are_no_counts_do_not_leak(survey, rng):
    noise = survey.assign(ranking=rng.permutation(survey["ranking"]), weight=5)
    noise.to_csv("noise.csv", index=False)
    command = "evaluate noise.csv --regressor knn"
    assert "--weight-kind survey" in run(command).stderr
    assert ask(command + " --weight-kind survey")["kendall_tau"] < 0.3


@pytest.mark.parametrize("options", ["--regressor knn", "--target side"])
def test_predict_keeps_an_id_known_only_from_training(survey, options):
    named = survey.drop(columns="id").assign(customer="C" + survey["id"])
    named.to_csv("named.csv", index=False)
    named[:3].to_csv("few.csv", index=False)
    run(f"fit named.csv -o model {options}")
    run("predict model few.csv -o out.csv")
    assert pd.read_csv("out.csv")["customer"].tolist() == ["C0000", "C0001", "C0002"]


def test_consensus():
    result = ask("consensus votes.csv --intervals --all-optima")
    assert [result[key] for key in ("order", "cost", "lower_bound", "optimal")] == [
        list("abc"),
        4,
        4,
        True,
    ]
    assert result["optima"] == [list("abc")] and result["items"][0]["worst"] == 3
    assert ask("consensus votes.csv --method borda --weights count")["order"] == list("bac")
    shown = run("consensus survey.csv --unranked last")
    assert all(text in shown.stdout for text in ("[b]", "Proved optimal", "tied last"))


def test_convert_and_report(tmp_path):
    run("convert votes.csv -o votes.soc")
    run("convert votes.soc -o back.xlsx --to long")
    assert ask("consensus back.xlsx")["cost"] == 4
    run("report survey.csv -o page.html --by side")
    assert "<strong>Yes.</strong>" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect nothing.csv", "Check the path"),
        ("inspect survey.csv --ranking x,y,z", "--layout scores"),
        ("consensus votes.csv --method best", "method must be one of"),
        ("evaluate votes.csv", "no features"),
        ("evaluate survey.csv --target age", "'age', which is no column"),
        ("evaluate survey.csv --kernel mallows", "--kernel needs --target"),
        ("evaluate survey.csv --target side --kernel rbf", "--kernel must be"),
        ("evaluate survey.csv --group side", "2 groups cannot fill 5 folds"),
        ("fit survey.csv -o survey.csv", "overwrite the input"),
        ("fit survey.csv -o nowhere/model", "does not exist"),
        ("predict votes.csv survey.csv -o out.csv", "no permlearn model"),
        ("report survey.csv -o page.pdf", "'.html'"),
        ("report survey.csv --by x", "--by makes"),
    ],
)
def test_bad_input_is_one_line(command, message):
    assert message in run(command, 2).stderr.splitlines()[-1]


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "permlearn.plot", raising=False)
    assert 'pip install ".[plot]"' in run("report votes.csv", 2).stderr.splitlines()[-1]
