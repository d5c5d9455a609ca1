"""From one study's raw scores to another study's predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from twins import profiles, top_matters
from typer.testing import CliRunner

from permlearn import load_model, save_model
from permlearn.cli._commands import app
from permlearn.rank_inputs import RankingClassifier

STUDY = "first.csv --layout scores --target label"
SHARED = [f"g{number}" for number in range(0, 120, 4)]


def run(command, status=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def ask(command):
    return json.loads(run(command + " --json").stdout)


@pytest.fixture(autouse=True)
def studies(tmp_path, monkeypatch, rng):
    """The second has another scale, a quarter of the genes, and columns of its own among them."""
    monkeypatch.chdir(tmp_path)
    X, y = profiles(rng, 140, 120, shift=0.7, share=0.3)
    frame = X.assign(label=np.where(y, "ill", "well"))
    frame[:80].to_csv("first.csv", index=False)
    second = np.exp(X[SHARED][80:]).assign(other=rng.random(60), label=frame["label"])
    second.insert(9, "site", "Leiden")
    second.insert(0, "id", [f"S{row}" for row in range(60)])
    second.to_csv("second.csv", index=False)
    return frame[:80], second


def chances():
    return pd.read_csv("out.csv")["probability of ill"]


def test_another_study_is_scored_and_predicted_as_by_a_refit(studies):
    first, second = studies
    model = RankingClassifier(input="scores", class_weight="balanced", random_state=0)
    expected = model.fit(first[SHARED], first["label"]).predict_proba(second[SHARED])[:, 0]
    scores = ask(f"evaluate {STUDY} --class-weight balanced --test second.csv")
    is_ill = second["label"] == "ill"
    assert scores["auc"] == pytest.approx(roc_auc_score(is_ill, expected)) and scores["auc"] > 0.8
    assert scores["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(is_ill, expected > 0.5)
    )
    assert scores["baseline"] == pytest.approx(1 - is_ill.mean())

    run(f"fit {STUDY} --class-weight balanced -o model")
    assert (
        "30 of the model's 120 items matched" in run("predict model second.csv -o out.csv").stderr
    )
    assert_allclose(chances(), expected)
    assert pd.read_csv("out.csv")["id"].tolist() == second["id"].tolist()
    second.set_index("id")[[*SHARED, "other"]].T.rename(str.upper).rename_axis("gene").to_csv(
        "genes.csv"
    )
    assert "--transpose" in run("predict model genes.csv -o out.csv", 2).stderr
    run("predict model genes.csv --transpose -o out.csv")
    assert_allclose(chances(), expected)
    (-second[SHARED]).to_csv("cycles.csv", index=False)
    run("predict model cycles.csv --lower-is-better -o out.csv")
    assert_allclose(chances(), expected)
    second[SHARED[:11]].to_csv("few.csv", index=False)
    assert "Only 11 of the model's 120" in run("predict model few.csv -o out.csv", 2).stderr


def test_a_model_from_python_needs_no_options(studies):
    first, _ = studies
    model = RankingClassifier(input="scores").fit(first.drop(columns="label"), first["label"])
    save_model(model, "model")
    run("predict model first.csv -o out.csv")
    assert_allclose(chances(), model.predict_proba(first.drop(columns="label"))[:, 0])


def test_a_signature_is_printed_assayed_and_explained(studies):
    first, _ = studies
    rules = pd.DataFrame(ask(f"fit {STUDY} --pairs 3 -o model")["pairs"])
    genes = [*rules["first"], *rules["second"]]
    assert len(set(genes) & set(SHARED[:6])) >= 3
    first[genes].to_csv("assay.csv", index=False)
    run("predict model assay.csv -o out.csv")
    assert_allclose(chances(), load_model("model").predict_proba(first[genes])[:, 0])
    why = ask("explain model assay.csv --row 2 --first ill")
    assert why["probability"] == pytest.approx(chances()[1])
    assert {gene for gene, part in why["parts"].items() if part} == set(genes)
    assert f"{genes[0]} > {genes[3]}" in run("explain model first.csv --plot rules.svg").stdout
    assert genes[0] in Path("rules.svg").read_text(encoding="utf-8")
    first[genes[1:]].to_csv("assay.csv", index=False)
    assert f"Missing are {genes[0]!r}." in run("predict model assay.csv -o out.csv", 2).stderr
    assert "Picked in resamples" in run(f"fit {STUDY} --signature -o model").stdout


def test_the_markers_lead_the_explanation_with_or_without_labels(studies):
    run(f"fit {STUDY} -o model")
    studies[1].drop(columns="label").to_csv("new.csv", index=False)
    for file in ("first.csv", "second.csv", "new.csv"):
        assert set(list(ask(f"explain model {file}")["importance"])[:3]) < set(SHARED[:6])
    assert "gives no target" in run("explain model new.csv").stdout


def test_cross_validation_keeps_the_highest_scores_on_top(rng):
    X, y = top_matters(rng, 80, 60)
    pd.DataFrame(X).add_prefix("g").assign(label=y).to_csv("first.csv", index=False)
    assert ask(f"evaluate {STUDY} --kernel top-12")["auc"] > 0.9


def test_options_that_do_not_apply_are_named(studies):
    studies[1].replace("ill", "sick").to_csv("renamed.csv", index=False)
    for options, message in {
        "--signature --kernel mallows": "--kernel does not go with a signature",
        "--pairs 70": "--pairs 70 is too many",
        "--class-weight even": "--class-weight must be",
        "--test second.csv --folds 3": "neither --folds",
        "--test renamed.csv": "classes 'sick'",
    }.items():
        assert message in run(f"evaluate {STUDY} {options}", 2).stderr
    assert "--test needs --target" in run("evaluate first.csv --test second.csv", 2).stderr
    assert (
        "is for classes"
        in run("evaluate first.csv --layout scores --target g0 --signature", 2).stderr
    )
    assert "also training rows" in run(f"evaluate {STUDY} --test first.csv").stderr
