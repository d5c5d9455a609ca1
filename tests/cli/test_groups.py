import numpy as np
import pandas as pd
import pytest
from twins import ranking_task
from typer.testing import CliRunner

from permlearn import load_model
from permlearn.cli._commands import app


def test_fit_holds_groups_out_together(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, ranks), homes = ranking_task(rng, 30, noise=1), np.arange(90) // 3
    X = pd.DataFrame(X[homes] + rng.normal(0, 0.01, (90, 3)), columns=list("xyz"))
    orders = [">".join("abcd"[item] for item in np.argsort(row)) for row in ranks[homes]]
    X.assign(home=homes, ranking=orders).to_csv("homes.csv", index=False)
    result = CliRunner().invoke(app, "fit homes.csv -o model --regressor ridge --group home")
    assert result.exit_code == 0, result.output
    model = load_model("model")
    found = model.predict_pairwise(X)
    assert found == pytest.approx(model.fit(X, ranks[homes], groups=homes).predict_pairwise(X))
    assert found != pytest.approx(model.fit(X, ranks[homes]).predict_pairwise(X))
