import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from permlearn.cli._commands import app

READ = "runs.csv --layout scores --ranking a..c --lower-is-better --regressor knn --effort low"


def run(command, status=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def ask(command):
    return json.loads(run(command + " --json").stdout)


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch, rng):
    """'a' usually wins, but on big problems it fails too often. 'b' has the best mean."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"kind": ["big", "small"] * 100, "a": 1.0, "b": 3.0, "c": 5.0})
    frame.loc[::8, "a"], frame.loc[::7, "c"] = 101, np.nan
    frame.to_csv("runs.csv", index=False)
    return frame


def test_evaluate_sets_regret_beside_the_single_best_and_the_oracle():
    by_ranks, by_outcomes = ask(f"evaluate {READ}"), ask(f"evaluate {READ} --outcomes")
    for found in (by_ranks, by_outcomes):
        assert found["oracle_outcome"] == pytest.approx(1.25)
        assert found["single_best_regret"] == pytest.approx(1.75)
    assert (by_ranks["regret"], by_ranks["hit_rate"]) == pytest.approx((98 / 8, 7 / 8))
    assert (by_outcomes["regret"], by_outcomes["hit_rate"]) == pytest.approx((0.75, 5 / 8))
    assert by_ranks["kendall_tau"] > by_outcomes["kendall_tau"]
    assert "closes 57%" in run(f"evaluate {READ} --outcomes").stdout
    assert "no better" in (text := run(f"evaluate {READ}").stdout) and "--outcomes" in text


@pytest.mark.parametrize("extra", ["", "--intervals"])
def test_a_fitted_model_predicts_and_is_explained(extra):
    run(f"fit {READ} --outcomes -o m.model {extra}")
    run("predict m.model runs.csv -o out.csv")
    assert pd.read_csv("out.csv")[["a", "b", "c"]][:2].idxmin(axis=1).tolist() == ["b", "a"]
    assert ask("explain m.model runs.csv")["importance"]["kind"] > 3


def test_the_single_best_is_judged_on_the_models_folds_of_groups(runs, rng):
    noisy = runs.assign(
        site=np.arange(200) % 7, b=rng.exponential(4, 200), c=rng.exponential(4, 200)
    )
    noisy.to_csv("runs.csv", index=False)
    found = [ask(f"evaluate {READ} --group site --folds 2 {flag}") for flag in ("", "--outcomes")]
    assert found[0]["single_best_regret"] == found[1]["single_best_regret"] > 0


def test_options_that_do_not_go_with_outcomes(runs):
    runs.assign(ranking="a>b").drop(columns=[*"abc"]).to_csv("ranks.csv", index=False)
    for options, message in {
        "ranks.csv": "--layout scores",
        f"{READ} --embedding hamming": "--embedding does not go",
        f"{READ} --unranked last": "what a failure is worth",
        "ranks.csv --target kind": "does not go with --target",
    }.items():
        assert message in run(f"evaluate {options} --outcomes", 2).stderr
