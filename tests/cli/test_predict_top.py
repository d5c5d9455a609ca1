import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from permlearn import SparseRankings, load_model
from permlearn.cli._commands import app


def run(command, status=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(-1, 1, 40)
    ranks = pd.DataFrame(np.where(x[:, None] < 0, [2, 3, 1], [3, 1, 2]), columns=["c", "a", "b"])
    ranks.assign(x=x).to_csv("ranks.csv", index=False)


def test_the_best_item_follows_the_positions_or_the_top():
    run("fit ranks.csv --regressor knn -o m.model")
    run("predict m.model ranks.csv -o all.csv")
    run("predict m.model ranks.csv -o top.csv --top 2")
    full, top, added = (
        pd.read_csv("all.csv"),
        pd.read_csv("top.csv"),
        ["best item", "probability of best item"],
    )
    assert list(full) == ["c", "a", "b", *added]
    assert list(top) == ["choice 1", "choice 2", *added]
    assert top.iloc[[0, -1], :3].to_numpy().tolist() == [["b", "c", "b"], ["a", "b", "a"]]
    chances = load_model("m.model").predict_first(pd.read_csv("ranks.csv")[["x"]])
    assert full[added[1]][0] == top[added[1]][0] == round(chances[0, 2], 4)
    assert "only 3 items" in run("predict m.model ranks.csv -o top.csv --top 4", 2)


def test_a_model_without_probabilities_still_names_the_best_item():
    run("fit ranks.csv --regressor knn --embedding lehmer -o m.model")
    run("predict m.model ranks.csv -o all.csv")
    assert list(pd.read_csv("all.csv"))[3:] == ["best item"]


def test_battles_are_never_made_dense(monkeypatch, rng):
    sides = rng.random((300, 40)).argsort()[:, :2]
    battles = pd.DataFrame(
        [[f"m{side}" for side in row] for row in sides], columns=["left", "right"]
    )
    winner = np.where(sides[:, 0] < sides[:, 1], "left", "right")
    battles.assign(winner=winner, length=rng.random(300)).to_csv("battles.csv", index=False)
    monkeypatch.delattr(SparseRankings, "to_frame")
    options = "battles.csv --features length --regressor linear --effort low"
    assert "Kendall tau" in run(f"evaluate {options} --folds 2")
    run(f"fit {options} -o m.model")
    assert int(load_model("m.model").predict_top([[0.5]])[0, 0][1:]) < 10
