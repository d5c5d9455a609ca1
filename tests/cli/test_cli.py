import json
import os
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from twins import ranking_task
from typer.testing import CliRunner

from permlearn import read_rankings, to_orders
from permlearn._runtime.messages import option
from permlearn.cli._commands import app
from permlearn.cli._tasks import all_kernels
from permlearn.model_selection import cross_validate
from permlearn.rank_inputs import RankingRegressor

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


def run(command, status=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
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
    assert ask("evaluate survey.csv --target side --kernel top-4")["accuracy"] > 0.95
    compared = ask("evaluate survey.csv --target side --kernel all --folds 2")
    assert list(compared["kernels"]) == all_kernels(4)
    shown = run("evaluate survey.csv --target side").stdout
    assert "120 rankings of 4 items" in shown and "baseline" in shown


def test_evaluate_finds_what_the_ranking_explains(survey, rng):
    side = (survey["side"] == "left") * 2.0
    survey.assign(amount=side + rng.normal(size=120) * side.std() / 2).to_csv("a.csv", index=False)
    result = ask("evaluate a.csv --target AMOUNT")
    assert result["r2"] == pytest.approx(0.8, abs=0.08) and -0.1 < result["baseline"] <= 0
    data = read_rankings("a.csv")
    model = RankingRegressor(random_state=0)
    assert result["r2"] == cross_validate(model, data.ranks, data.features["amount"]).score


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
    assert "--weight-kind survey" in run(command, 2).stderr
    assert ask(command + " --weight-kind survey")["kendall_tau"] < 0.3


@pytest.mark.parametrize("options", ["--regressor knn", "--target side"])
def test_predict_keeps_an_id_known_only_from_training(survey, options):
    named = survey.drop(columns="id").assign(customer="C" + survey["id"])
    named.to_csv("named.csv", index=False)
    named[:3].to_csv("few.csv", index=False)
    run(f"fit named.csv -o model {options}")
    run("predict model few.csv -o out.csv")
    assert pd.read_csv("out.csv")["customer"].tolist() == ["C0000", "C0001", "C0002"]


@pytest.mark.parametrize(("sep", "typed"), [("^", "^"), ("\t", r"'\t'")])
def test_a_given_separator(survey, sep, typed):
    survey.to_csv("odd.txt", sep=sep, index=False)
    assert ask(f"inspect odd.txt --sep {typed}") == ask("inspect survey.csv")
    run("fit survey.csv -o model --regressor linear")
    assert ask(f"predict model odd.txt -o out.csv --sep {typed}")["n_rows"] == 120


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


def test_consensus_says_what_could_swap_and_writes_its_table(tmp_path):
    (tmp_path / "tied.csv").write_text("ranking\nA > B > C\nA > C > B\n")
    result = ask("consensus tied.csv -o order.csv")
    assert (result["unique"], result["swappable"]) == (False, [["B", "C"]])
    assert pd.read_csv(tmp_path / "order.csv").to_dict("list") == {
        "position": [1, 2, 3],
        "item": ["A", "B", "C"],
        "first_choice_share": [1, 0, 0],
        "mean_position": [1, 2.5, 2.5],
    }
    shown = run("consensus tied.csv").stdout
    assert "B and C could swap" in shown and "A beats every other item head to head" in shown


def test_convert():
    run("convert votes.csv -o votes.soc")
    run("convert votes.soc -o back.xlsx --to long")
    assert ask("consensus back.xlsx")["cost"] == 4


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect nothing.csv", "Check the path"),
        ("inspect survey.csv --ranking x,y,z", "--layout scores"),
        ("consensus votes.csv --method best", "--method must be one of"),
        ("evaluate votes.csv", "no features"),
        ("evaluate survey.csv --target age", "An option names 'age', which is no column"),
        ("evaluate survey.csv --features age", "--features names 'age', which is no column"),
        ("evaluate survey.csv --kernel mallows", "--kernel needs --target"),
        ("evaluate survey.csv --target side --kernel rbf", "--kernel must be"),
        ("evaluate survey.csv --folds 500", "120 rows cannot fill 500 folds. Lower --folds,"),
        ("fit survey.csv -o survey.csv", "overwrite the input"),
        ("fit survey.csv -o nowhere/model", "does not exist"),
        ("predict votes.csv survey.csv -o out.csv", "no permlearn model"),
        ("convert votes.csv -o out.csv --to rows", "--to must be one of"),
        ("convert votes.csv -o out.csv --layout rows", "--layout must be one of"),
        ("report survey.csv -o page.pdf", "'.html'"),
        ("analyze survey.csv -o out.pdf", "The extension of -o"),
        ("analyze survey.csv --members survey.csv", "--members would overwrite"),
        ("report survey.csv --by x", "--by makes"),
    ],
)
def test_bad_input_is_one_line(command, message):
    assert message in run(command, 2).stderr.splitlines()[-1]


@pytest.mark.parametrize("name", ["sort by=name", "x header=False", "all_optima"])
def test_a_users_text_is_not_taken_for_an_option(survey, name):
    survey.assign(**{name: ["a"] * 119 + [None]}).to_csv("odd.csv", index=False)
    assert f"{name!r} has no value" in run(f"evaluate odd.csv --target {name!r}", 2).stderr


@pytest.mark.parametrize(
    ("command", "named", "spelled"),
    [
        ("inspect", option("sheet"), "--sheet"),
        ("inspect", option("sheet", "Wave 2"), '--sheet "Wave 2"'),
        ("inspect", option("sheet", "$5 off"), "--sheet '$5 off'"),
        ("inspect", option("header", False), "--no-header"),
        ("inspect", option("higher_is_better", True), "--higher-is-better"),
        ("inspect", option("higher_is_better"), "--higher-is-better/--lower-is-better"),
        ("inspect", option("features", ["a", "b"]), "--features a --features b"),
        ("inspect", option("method", "borda"), "method='borda'"),
        ("consensus", option("method", "borda"), "--method borda"),
        ("consensus", option("all_optima", True), "--all-optima"),
        ("consensus", option("random_state", 1), "--seed 1"),
    ],
)
def test_options_are_spelled_as_the_commands_flags(monkeypatch, command, named, spelled):
    def read(*_, **__):
        warnings.warn("Try " + named + ".", stacklevel=1)
        raise ValueError("'by=x' needs " + named + ".")

    monkeypatch.setattr("permlearn.io.read_rankings", read)
    lines = run(f"{command} votes.csv", 2).stderr.splitlines()
    assert lines == [f"Note: Try {spelled}.", f"Error: 'by=x' needs {spelled}."]


def test_every_command_survives_a_narrow_encoding(survey):
    survey = survey.replace({"left": "Łódź"}).rename(columns={"side": "Łuk"})
    survey.assign(ranking=survey["ranking"].str.replace("a", "Łódź")).to_csv("Ł.csv", index=False)
    commands = [
        "inspect Ł.csv",
        "consensus Ł.csv --all-optima",
        "evaluate Ł.csv --regressor linear --folds 2",
        "fit Ł.csv --target Łuk -o Ł.model",
        "predict Ł.model Ł.csv -o Ł.tsv",
        "convert Ł.csv -o Ł.xlsx",
        "report Ł.csv -o Ł.html",
    ]
    narrow, escaped = CliRunner(charset="cp1252"), r"\u0141ód\u017a"
    for command in commands:
        shown = narrow.invoke(app, command)
        assert shown.exit_code == 0 and escaped in shown.stdout, shown.output
    result = narrow.invoke(app, "consensus Ł.csv --json")
    assert "Łódź" in json.loads(result.stdout)["order"] and escaped in result.stderr
    assert "Łódź" in pd.read_csv("Ł.tsv", sep="\t")["Łuk"].tolist()
    real = subprocess.run(
        [sys.executable, "-m", "permlearn", "inspect", "Ł.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert real.returncode == 0 and real.stdout.decode("cp1252").count(escaped) == 7


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "permlearn.report", raising=False)
    assert 'pip install ".[plot]"' in run("report votes.csv", 2).stderr.splitlines()[-1]
