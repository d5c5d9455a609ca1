import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shop import linear_choices, searches, visits
from typer.testing import CliRunner

from permlearn import load_model
from permlearn.cli._commands import app

QUICK = ["--effort", "low"]


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    X, truth = visits(np.random.default_rng(0), 700, n_persons=35)
    X["person"] = "00" + X["person"].str[1:]
    X.assign(chosen=truth["chosen"])[X["id"] < 600].to_csv(folder / "train.csv", index=False)
    X.assign(chosen=truth["chosen"])[X["id"] >= 600].to_csv(folder / "test.csv", index=False)
    X[X["id"] >= 600].sample(frac=1, random_state=0).to_csv(folder / "new.csv", index=False)
    run("fit", folder / "train.csv", "-o", folder / "shop.model", *QUICK)
    return folder


def test_evaluate_reports_strangers_and_known_persons_beside_the_logit(folder):
    arguments = "evaluate", folder / "train.csv", "--folds", 2, *QUICK
    facts = json.loads(run(*arguments, "--json").stdout)
    known = facts["known_persons"]
    assert known["log_loss"] < min(facts["log_loss"], known["baseline_log_loss"]) - 0.1
    table = run(*arguments, "--regressor", "linear").stdout
    assert "item ranker, known person" in table and "plain logit, new person" in table


def test_predict_gives_each_line_what_python_does(folder):
    run("predict", folder / "shop.model", folder / "new.csv", "-o", folder / "out.csv")
    found, new = (
        pd.read_csv(folder / name, dtype={"person": str}) for name in ("out.csv", "new.csv")
    )
    model = load_model(folder / "shop.model")
    assert list(found) == ["id", "item", "person", "position", "probability"]
    assert_allclose(found["probability"], model.predict_first(new), atol=1e-6)
    assert (found["position"] == model.predict(new)).all()
    assert np.abs(found["probability"] - model.predict_first(new.assign(person=""))).max() > 0.2
    run("predict", folder / "shop.model", folder / "new.csv", "-o", folder / "top.csv", "--top", 2)
    assert len(pd.read_csv(folder / "top.csv")) == 200


def test_predict_names_a_missing_column(folder):
    pd.read_csv(folder / "new.csv").drop(columns="price").to_csv(folder / "cut.csv", index=False)
    result = run(
        "predict", folder / "shop.model", folder / "cut.csv", "-o", folder / "no.csv", code=2
    )
    assert "'price'" in result.stderr


def test_explain_answers_its_three_questions(folder):
    explain = "explain", folder / "shop.model"
    importance = json.loads(run(*explain, folder / "test.csv", "--json").stdout)
    assert importance["lower"]["price"] > 0 and importance["lower"]["person"] > 0
    assert "any item" in run(*explain, folder / "new.csv", "--feature", "stars").stdout
    assert "against" in run(*explain, folder / "new.csv", "--row", 3).stdout


def test_titles_are_explained_by_their_words(tmp_path, rng):
    X, chosen = searches(rng, 400)

    X.assign(clicked=chosen)[:1200].to_csv(tmp_path / "train.csv", index=False)
    X.assign(clicked=chosen)[1200:].to_csv(tmp_path / "test.csv", index=False)
    layout = "--id-column", "id", "--value-column", "clicked", "--higher-is-better"
    run("fit", tmp_path / "train.csv", "-o", tmp_path / "m", *layout, *QUICK)
    explain = "explain", tmp_path / "m", tmp_path / "test.csv"
    assert "spam" in [word["word"] for word in json.loads(run(*explain, "--json").stdout)["words"]]


def test_lines_without_names_go_by_their_rows(tmp_path, rng):
    X, chosen, _ = linear_choices(rng, 100)
    X.assign(chosen=chosen).to_csv(tmp_path / "lines.csv", index=False)
    run("fit", tmp_path / "lines.csv", "-o", tmp_path / "m", *QUICK)
    explained = run("explain", tmp_path / "m", tmp_path / "lines.csv", "--row", 2, "--second", 4)
    assert "row 2 is ahead of row 4" in explained.stdout


def test_a_label_rankers_option_says_what_it_leaves_unused(folder):
    result = run("fit", folder / "test.csv", "-o", folder / "label.model", "--regressor", "knn")
    assert "does not use the items' features" in result.stderr and "LabelRanker" in result.stdout
