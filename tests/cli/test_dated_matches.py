"""The commands on matches that have dates."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from permlearn import SparseRankings
from permlearn.cli._commands import app
from permlearn.models import Ratings

TEAMS = np.array(["Ash", "Elm", "Fir", "Oak", "Yew"])


@pytest.fixture(autouse=True)
def matches(tmp_path, monkeypatch, rng):
    """Ash declines, Yew rises, and Fir leaves after a year."""
    monkeypatch.chdir(tmp_path)
    truth = np.linspace([3, 0, 0, 0, -2], [-1, 0, 0, 0, 2], 1200)
    day = np.arange(1200)
    a, b = rng.random((1200, 5)).argsort()[:, :2].T
    lead = truth[day, a] - truth[day, b] + 0.5
    goals = rng.poisson(1.5 * np.exp([lead / 4, -lead / 4]))
    frame = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=1200)})
    frame = frame.assign(home=TEAMS[a], away=TEAMS[b], home_goals=goals[0], away_goals=goals[1])
    frame = frame[(day < 365) | ((a != 2) & (b != 2))]
    frame.to_csv("matches.csv", index=False)
    return frame


def run(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def answer(command):
    result = run(command + " --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_the_table_is_of_the_last_day_unless_a_flag_says_otherwise(tmp_path):
    flags = "", "--all-time", "--as-of 2020-06"
    tables = [answer("leaderboard matches.csv " + flag) for flag in flags]
    assert [table["items"][0]["item"] for table in tables] == ["Yew", "Ash", "Ash"]
    assert tables[2]["as_of"] == "2020-06-30"
    printed = run("leaderboard matches.csv --versus yew ash --history paths.svg").stdout
    assert "the latest table" in printed and "1 inactive" in printed and "Yew less Ash" in printed
    assert "Yew" in (tmp_path / "paths.svg").read_text()


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"])
def test_dates_are_read_as_people_write_them(matches, form):
    matches.assign(date=matches.date.dt.strftime(form)).to_csv("written.csv", index=False)
    assert answer("leaderboard written.csv") == answer("leaderboard matches.csv")


def test_a_day_that_could_be_a_month_is_asked_about_only_where_time_counts(matches):
    early = matches[matches.date.dt.day <= 12].sample(frac=1, random_state=0)
    early.to_csv("matches.csv", index=False)
    early.assign(date=early.date.dt.strftime("%d/%m/%Y")).to_csv("written.csv", index=False)
    assert run("inspect written.csv").exit_code == 0
    assert run("leaderboard written.csv --all-time").exit_code == 0
    refused = run("leaderboard written.csv")
    assert refused.exit_code == 2 and "--day-first" in refused.stderr
    assert answer("leaderboard written.csv --day-first") == answer("leaderboard matches.csv")


def test_the_forecast_is_that_of_python(matches, tmp_path):
    lines = "date,home,away,neutral\n2023-06-01,yew,Ash,no\n2023-06-02,Elm,Yew,yes\n"
    (tmp_path / "fixtures.csv").write_text(lines)
    run("forecast matches.csv fixtures.csv --margin home_goals,away_goals -o chances.csv")
    margins = matches.home_goals - matches.away_goals
    games = SparseRankings.from_pairs(matches.home, matches.away, np.sign(margins) / 2 + 0.5)
    model = Ratings().fit(games, time=matches.date, margins=margins)
    expected = model.predict_proba(
        ["Yew", "Elm"], ["Ash", "Yew"], ["2023-06-01", "2023-06-02"], neutral=[False, True]
    )
    np.testing.assert_allclose(pd.read_csv("chances.csv").iloc[:, -3:], expected, atol=1e-4)


def test_the_evaluation_is_forward_and_beside_elo():
    found = answer("evaluate matches.csv")
    assert found["since"] > "2022"
    assert max(found["log_loss"], found["elo_log_loss"]) < found["baseline"]


def test_the_next_matches_leave_out_the_inactive_and_take_in_the_new():
    proposed = answer("next matches.csv -n 8 --size 3 --items Box")["comparisons"]
    assert np.shape(proposed) == (8, 3) and "Box" in proposed[0] and "Fir" not in np.ravel(proposed)
    assert "not yet settled" in run("next --items a,b,c").stdout


def test_the_report_shows_the_history(tmp_path):
    assert run("report matches.csv -o page.html").exit_code == 0
    assert "ratings through time" in (tmp_path / "page.html").read_text(encoding="utf-8")
