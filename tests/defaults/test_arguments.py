"""No weight, group or flag is lost on its way."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from twins import ranking_task
from typer.testing import CliRunner

from permlearn import LabelRanker, from_scores, read_rankings
from permlearn._runtime.messages import option
from permlearn.cli._commands import app
from permlearn.exceptions import InputError
from permlearn.metrics import kendall_tau_score, make_ranking_scorer
from permlearn.model_selection import cross_validate
from permlearn.models import PlackettLuceRegression
from permlearn.rankings import check_weights

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


def run(command):
    return CliRunner().invoke(app, command.split())


def searched(ranker, **options):
    return GridSearchCV(ranker, {"effort": ["low"]}, error_score="raise", **options)


@pytest.mark.parametrize(
    "wrap",
    [
        make_pipeline,
        lambda ranker: make_pipeline(StandardScaler(), make_pipeline(ranker)),
        searched,
        lambda ranker: searched(ranker, cv=2, scoring=make_ranking_scorer(kendall_tau_score)),
        lambda ranker: make_pipeline(StandardScaler(), searched(ranker)),
        lambda ranker: GridSearchCV(make_pipeline(StandardScaler(), ranker), {}),
    ],
)
def test_weights_and_groups_reach_the_ranker(rng, monkeypatch, wrap):
    (X, ranks), calls, fit = ranking_task(rng, 60), [], LabelRanker._fit
    monkeypatch.setattr(LabelRanker, "_fit", lambda *args: calls.append(args[-1]) or fit(*args))
    model = wrap(LabelRanker(regressor="linear"))
    before = repr(clone(model))
    cross_validate(model, X, ranks, sample_weight=rng.random(60), groups=np.arange(60) // 4, cv=2)
    assert len(calls) >= 2 and repr(model) == before
    for observed in calls:
        assert np.ptp(observed.weights) > 0 and set(np.bincount(observed.groups[:, 0])) <= {0, 4}


def test_explanations_use_the_counts_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": [0, 0, 1, 1], "z": [0, 1, 0, 1], "count": [90, 10, 90, 10]})
    frame.assign(ranking=["a>b", "b>a"] * 2).to_csv("a.csv", index=False)
    run("fit a.csv -o m.model --regressor linear")
    effect = json.loads(run("explain m.model a.csv --feature x --json").stdout)
    assert_allclose(effect["positions"]["a"], 1.1, atol=0.03)
    row = json.loads(run("explain m.model a.csv --row 1 --json").stdout)
    assert row["baseline"] == pytest.approx(0.9, abs=0.03)


def test_an_index_from_0_names_the_items(rng):
    features = pd.DataFrame({"price": rng.normal(size=12)})
    ranks = from_scores(pd.DataFrame(rng.gumbel(-features["price"], size=(300, 12))))
    shuffled = ranks[rng.permutation(12)]
    model = PlackettLuceRegression(fit_intercept=False).fit(None, shuffled, item_features=features)
    assert model.item_coef_.item() == pytest.approx(-1, abs=0.1)
    assert_allclose(model.predict(None, features), model.predict())


def test_a_folder_s_hidden_and_stale_files_are_passed_over(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    from permlearn import distributed

    folder, agree = tmp_path / "votes", pd.DataFrame({"a": [1] * 4, "b": [2] * 4})
    dd.from_pandas(agree, 2).to_parquet(folder, write_metadata_file=True, write_index=False)
    pd.DataFrame({"a": [2] * 5, "b": [1] * 5}).to_parquet(folder / "late.parquet")
    (folder / "_temporary").mkdir()
    for copy in ("_temporary/part.0.parquet", ".part.0.parquet"):
        shutil.copy(folder / "part.0.parquet", folder / copy)
    for source in (folder, folder / "*"):
        found = distributed.consensus(str(source))
        assert (found.order, found.cost) == (["b", "a"], 4)
    assert json.loads(run(f"consensus {folder} --json").stdout)["cost"] == 4


def test_flags_add_up_or_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        {"p": np.arange(24) % 3, "q": np.arange(24) % 4, "ranking": ["a>b", "b>a"] * 12}
    )
    frame.to_csv("a.csv", index=False)
    assert "related by 'p' and 'q'" in run("leaderboard a.csv --group p --group q").stdout
    for flags in ("--method borda --method kemeny", "--header --no-header", "--group p --no-group"):
        assert run(f"consensus a.csv {flags}").exit_code == 2
    assert run("consensus a.csv --json --json").exit_code == 0


def test_frames_are_read_as_files_are(tmp_path):
    frame = pd.DataFrame(
        {
            "judge": pd.Categorical(list("xxyy")),
            "age": pd.array([31, None, 58, 58], "Int64"),
            "date": pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-05", "2024-04-01"]),
            "ranking": ["b > c > a", "c > a = b", None, "a > b > c"],
        }
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    wanted, polars = read_rankings(tmp_path / "a.csv"), pytest.importorskip("polars")
    for source in (
        frame,
        frame.set_index("judge"),
        frame.set_axis([9, 3, 5, 1]),
        polars.from_pandas(frame),
    ):
        data = read_rankings(source)
        for name in ("ranks", "features"):
            pd.testing.assert_frame_equal(getattr(data, name), getattr(wanted, name))
        assert data.groups.tolist() == list("xxyy") and data.time.tolist() == wanted.time.tolist()


def test_an_error_keeps_its_fault_and_its_advice_apart():
    with pytest.raises(InputError) as caught:
        check_weights([1, -2.5], 2)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.fault == "sample_weight is -2.5 in row 1."
    assert str(error) == f"{error.fault} {error.advice}" and error.advice.startswith("Use finite")


def test_an_f_string_cannot_lose_an_option():
    names = {"message": "Give " + option("sheet") + "."}
    assert eval('f"{message}"', names | {"__name__": "a_user"}) == "Give sheet=."
    with pytest.raises(TypeError, match="joined with"):
        eval('f"{message}"', names | {"__name__": "permlearn.io"})
