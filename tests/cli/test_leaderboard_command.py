import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from permlearn import SparseRankings
from permlearn.cli._commands import app
from permlearn.cli._output import print_table
from permlearn.models import Ratings


@pytest.fixture
def battles(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    sides = np.array(["=ash", "elm", "$oak$"])[rng.random((300, 3)).argsort()[:, :2]]
    frame = pd.DataFrame(sides, columns=["left", "right"])
    frame["winner"] = rng.choice(["left", "right", "tie"], 300)
    frame[["prompt", "long", "short"]] = rng.integers(20, size=(300, 3))
    frame.to_csv("battles.csv", index=False)
    return frame


def run(options):
    return CliRunner().invoke(app, "leaderboard battles.csv " + options, catch_exceptions=False)


def test_the_command_gives_what_python_does(battles, tmp_path):
    outcome = battles.winner.map({"left": 1, "right": 0, "tie": 0.5})
    games = SparseRankings.from_pairs(battles.left, battles.right, outcome)
    controls = {"first side": np.ones(300), "long,short": battles.long - battles.short}
    model = Ratings(home=False).fit(games, groups=battles.prompt, controls=controls)
    board = model.summary(scale="elo")
    options = "--group prompt --home --control long,short --elo -o out.xlsx --plot out.svg"
    found = json.loads(run(options + " --json").stdout)
    for table in (pd.DataFrame(found["items"]), pd.read_excel("out.xlsx", engine="openpyxl")):
        pd.testing.assert_frame_equal(table, board.reset_index(), check_dtype=False)
    assert found["controls"]["long,short"] == pytest.approx(
        model.effects_.loc["long,short"].to_dict()
    )
    assert "$oak$" in (tmp_path / "out.svg").read_text()
    printed = run(options + " --top 2").stdout
    assert "first 2 of 3" in printed and "Effect of first side" in printed


def test_the_consensus_of_matches_points_here(battles):
    assert "permlearn leaderboard" in CliRunner().invoke(app, "consensus battles.csv").stdout


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("--ties all", "--ties must be"),
        ("--plot a.txt", "extension of --plot"),
        ("--confidence 95", "--confidence"),
    ],
)
def test_bad_options(battles, options, fault):
    result = run(options)
    assert result.exit_code == 2 and fault in result.stderr


@pytest.mark.parametrize("words", [("TRUE", "FALSE"), ("yes", "no")])
def test_a_control_may_be_true_or_false(battles, words):
    is_neutral = battles.long > 12
    battles.assign(flag=is_neutral * 1, neutral=np.where(is_neutral, *words)).to_csv("battles.csv")
    found = [json.loads(run(f"--control {name} --json").stdout) for name in ("flag", "neutral")]
    assert found[1]["controls"]["neutral"] == found[0]["controls"]["flag"]


def test_a_control_of_other_words_is_refused_by_name(battles):
    battles.assign(venue="Leeds").to_csv("battles.csv")
    assert (
        "--control takes numbers, or true and false, but 'venue'" in run("--control venue").stderr
    )


def test_matches_do_not_invite_ranking_the_other_items_last(battles):
    assert "--unranked" not in run("").output


def test_a_column_has_one_number_of_decimals(capsys):
    print_table(["a", "b", "c"], [(3.5, 2.0, 1), (3.53, -0.0, 2), ("", 7.0, 3)])
    assert capsys.readouterr().out.split()[-8:] == ["3.50", "2", "1", "3.53", "0", "2", "7", "3"]
    print_table(["unrounded"], [(1e-9,), (0.5,)])
    assert capsys.readouterr().out.split()[-2:] == ["1e-09", "0.5"]
