import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from permlearn.cli._commands import app
from permlearn.stats import compare_methods


def run(command, status=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.stderr


@pytest.fixture(autouse=True)
def scores(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    values = rng.normal([0.7, 0.8, 0.72], 0.03, (12, 3)).round(3)
    index = pd.Index([3 * number for number in range(12)], name="dataset")
    frame = pd.DataFrame(values, index, ["k_NN", "R&D", "tree"])
    frame.to_csv("wide.csv")
    Path("votes.csv").write_text("ranking\na_1>b>c\nb>a_1>c\na_1>c>b\n")
    return frame


def test_every_form_of_file_gives_what_python_does(scores):
    named = scores.rename(index="set {}".format)
    named.T.rename_axis("model").to_csv("turned.csv")
    (1 - named).to_csv("errors.csv")
    named.assign(samples=range(900, 912)).iloc[:, [3, 0, 1, 2]].to_csv("sized.csv")
    long = named.reset_index().melt("dataset", var_name="model", value_name="score")
    pd.concat([long.assign(run=1), long.assign(run=2)]).to_csv("long.csv", index=False)
    long.to_csv("one_run.csv", index=False)
    long.rename(columns={"model": "who"}).to_csv("unnamed.csv", index=False)
    expected = compare_methods(scores)
    for file in (
        "wide.csv",
        "turned.csv --transpose",
        "errors.csv --lower-is-better",
        "sized.csv",
        "long.csv",
        "one_run.csv",
        "unnamed.csv",
    ):
        found = json.loads(run(f"compare {file} --json"))
        assert found["pairs"] == expected.pairs.to_dict("records"), file
        assert found["mean_ranks"] == pytest.approx(expected.mean_ranks.to_dict())


@pytest.fixture
def mixed(scores):
    """The same results, with the first five tasks as errors."""
    named = scores.rename(index="set {}".format)
    named.iloc[:5] = 1 - named.iloc[:5]
    return named


def assert_compares_like(scores, arguments):
    found = json.loads(run(f"compare {arguments} --json"))
    expected = compare_methods(scores, differences="ranks")
    assert found["pairs"] == expected.pairs.to_dict("records")


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(
    ("header", "lower", "higher"),
    [
        ("higher_is_better", False, True),
        ("greater_is_better", 0, 1),
        ("Lower is better?", "yes", "no"),
        ("direction", "min", "max"),
        ("goal", "Minimize", "Maximize"),
        ("better", "↓", "↑"),
    ],
)
def test_a_column_gives_each_task_its_direction(scores, mixed, is_long, header, lower, higher):
    frame = mixed.assign(**{header: [lower] * 5 + [higher] * 7})
    if is_long:
        frame = frame.melt(header, var_name="model", value_name="score", ignore_index=False)
    frame.to_csv("mixed.csv")
    assert_compares_like(scores, "mixed.csv")
    assert compare_methods(frame).pairs.equals(compare_methods(scores, differences="ranks").pairs)


def test_tasks_to_minimize_can_be_named(scores, mixed):
    mixed.to_csv("mixed.csv")
    mixed.melt(var_name="model", value_name="score", ignore_index=False).to_csv("long.csv")
    flags = " ".join(f"--minimize '{name}'" for name in mixed.index[:5])
    for file in ("mixed.csv", "long.csv"):
        assert_compares_like(scores, f"{file} {flags}")
        assert "'set 1'. Choose from 'set 0'" in run(f"compare {file} --minimize 'set 1'", status=2)


def test_a_doubtful_direction_is_not_guessed(mixed):
    mixed.rename(index={"set 3": "WER"}).to_csv("named.csv")
    assert "If so, give --minimize WER" in run("compare named.csv", status=2)
    marked = mixed.assign(goal=["min"] * 5 + ["max"] * 6 + ["mx"])
    marked.to_csv("typo.csv")
    assert "Line 13, column 'goal': 'mx'" in run("compare typo.csv", status=2)
    long = mixed.melt(var_name="model", value_name="accuracy", ignore_index=False)
    long.assign(goal=["min"] + ["max"] * 35).to_csv("long.csv")
    assert "two directions for one 'dataset'" in run("compare long.csv", status=2)
    long.assign(goal=["Minimize"] + ["min"] * 35).to_csv("long.csv")
    assert "lower is better" in run("compare long.csv")


@pytest.mark.parametrize("other", [0.5, "OOM"])
def test_an_infinite_error_in_a_file_is_a_failure(scores, other):
    errors = (1 - scores).astype(object).rename(index="set {}".format)
    errors.iloc[:2, 1] = float("inf"), other
    errors.to_csv("errors.csv")
    errors.T.rename_axis("model").to_csv("turned.csv")
    errors.melt(var_name="model", value_name="score", ignore_index=False).to_csv("long.csv")
    expected = compare_methods(errors.replace("OOM", "inf").astype(float), False)
    for file in ("errors.csv", "turned.csv --transpose", "long.csv"):
        found = json.loads(run(f"compare {file} --lower-is-better --json"))
        assert found["pairs"] == expected.pairs.to_dict("records"), file
        assert "an infinitely good result" in run(f"compare {file}", status=2)


def test_a_plain_table_is_read_without_a_note(scores):
    scores.rename(index="set {}".format).to_csv("named.csv")
    assert CliRunner().invoke(app, "compare named.csv").stderr == ""


def test_a_table_of_ranks_is_not_read_upside_down(scores):
    scores.rank(axis=1, ascending=False, method="first").to_csv("ranks.csv")
    assert "If 1 is best, give --lower-is-better" in run("compare ranks.csv", status=2)


def test_tables_and_figures_are_written():
    shown = run("compare wide.csv -o t.tex --pairs p.md --plot d.svg --matrix m.png")
    assert "2 of the 3 pairs are separated" in shown and "on 12 tasks; higher is better" in shown
    assert r"R\&D" in Path("t.tex").read_text() and "| k_NN" in Path("p.md").read_text()
    assert "Mean rank" in Path("d.svg").read_text("utf-8") and Path("m.png").stat().st_size > 5000
    assert "same file" in run("compare wide.csv -o t.md --pairs t.md", status=2)


@pytest.mark.parametrize("command", ["consensus", "leaderboard", "inspect"])
def test_every_command_writes_markdown_and_latex(command):
    run(f"{command} votes.csv -o t.md")
    run(f"{command} votes.csv -o t.tex")
    assert "a_1" in Path("t.md").read_text() and r"a\_1" in Path("t.tex").read_text()


def test_robust_aggregation_shows_its_pvalues():
    items = json.loads(run("consensus votes.csv --method rra --json"))["items"]
    assert items[0]["item"] == "a_1" and items[0]["pvalue"] == pytest.approx(3 * 7 / 27)


@pytest.mark.skipif(os.name == "nt", reason="The shell closes the stream")
@pytest.mark.parametrize("redirection", ["", ">&-"])
def test_a_closed_standard_output_does_not_lose_the_file(redirection):
    reader, writer = os.pipe()
    os.close(reader)
    line = f'"{sys.executable}" -u -m permlearn consensus votes.csv -o t.csv {redirection}'
    done = subprocess.run(line, shell=True, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 0
    assert done.stderr in ("Searching...\n", "Searching...\n\n")  # Older Rich adds the blank line.
    assert pd.read_csv("t.csv")["item"].tolist() == ["a_1", "b", "c"]
