"""Worker processes on loopback give the local results."""

import json
import os

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from shop import visits
from sklearn.model_selection import cross_val_score
from twins import random_ranks, ranking_task
from typer.testing import CliRunner

import permlearn
from permlearn import ItemRanker, LabelRanker, distributed, unranked_last
from permlearn._runtime.threads import count_threads
from permlearn.cli._commands import app
from permlearn.kernels import MallowsKernel
from permlearn.models import PlackettLuce

pytestmark = pytest.mark.xdist_group("cluster")
ITEMS = list("abcde")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def votes(tmp_path, rng):
    frame = pd.DataFrame(random_ranks(rng, 600, 5, "both"), columns=ITEMS)
    frame = frame.rank(axis=1, method="min").assign(count=rng.integers(0, 4, 600))
    (tmp_path / "votes").mkdir()
    for part, rows in enumerate(np.split(np.arange(600), [90, 90, *range(150, 600, 50)])):
        frame.iloc[rows].to_parquet(tmp_path / "votes" / f"{part:02}.parquet", index=False)
    return frame, tmp_path / "votes"


def test_the_gram_matrix_is_lazy_and_equal(client, rng):
    X = pd.DataFrame(random_ranks(rng, 70, 5, "both"), columns=ITEMS)
    lazy = distributed.gram_matrix(
        MallowsKernel(), X, dd.from_pandas(X[ITEMS[::-1]], 3), chunk_rows=32
    )
    assert lazy.numblocks == (3, 3)
    assert_allclose(lazy.compute(), MallowsKernel()(X))
    assert client.submit(count_threads, None).result() == 1


def test_prediction_and_cross_validation(client, rng):
    X, ranks = ranking_task(rng, 90, 5)
    frame = pd.DataFrame(X, columns=list("xyz"))
    ranker = LabelRanker(regressor="ridge", random_state=0).fit(
        frame, pd.DataFrame(ranks, columns=ITEMS)
    )
    found = distributed.predict(ranker, dd.from_pandas(frame, 4)).compute()
    pd.testing.assert_frame_equal(found, pd.DataFrame(ranker.predict(frame), columns=ITEMS))
    chances = distributed.predict(ranker, da.from_array(X, (25, 2)), "predict_pairwise")
    assert_allclose(chances.compute(), ranker.predict_pairwise(X), atol=1e-9)
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(ranker, X, ranks, cv=3, n_jobs=-1)
    assert_allclose(scores, cross_val_score(ranker, X, ranks, cv=3))


@pytest.mark.parametrize("unranked", ["unknown", "last"])
def test_sparse_rankings(client, rng, monkeypatch, unranked):
    monkeypatch.setattr(distributed._sums, "_BLOCK_ENTRIES", 600)
    orders = rng.random((800, 20)).argsort(axis=1)[:, :3].tolist()
    ranks, weights = permlearn.SparseRankings.from_orders(orders), rng.integers(0, 4, 800)
    whole = unranked_last(ranks) if unranked == "last" else ranks
    local = permlearn.consensus(whole, "hodge", weights)
    found = distributed.consensus(ranks, "hodge", weights=weights, unranked=unranked)
    assert (found.order, found.cost) == (local.order, local.cost)
    model = distributed.plackett_luce(ranks, weights=weights, unranked=unranked)
    twin = PlackettLuce().fit(whole, sample_weight=weights)
    assert_allclose(model.log_worth_, twin.log_worth_, atol=1e-6)


@pytest.mark.parametrize("method", ["kemeny", "borda", "copeland", "hodge", "rank_centrality"])
def test_consensus(client, votes, method):
    frame, folder = votes
    local = permlearn.consensus(unranked_last(frame[ITEMS]), method, frame["count"])
    found = distributed.consensus(folder, method, weights="count", unranked="last")
    assert (found.order, found.cost) == (local.order, local.cost)


@pytest.mark.parametrize("ties", ["half", "davidson"])
@pytest.mark.filterwarnings("ignore:.*in which all items tie")
def test_plackett_luce(client, votes, ties):
    frame, folder = votes
    local = PlackettLuce(weight_kind="survey", ties=ties).fit(
        frame[ITEMS], sample_weight=frame["count"]
    )
    found = distributed.plackett_luce(
        folder, PlackettLuce(weight_kind="survey", ties=ties), weights="count"
    )
    assert_allclose(found.log_worth_, local.log_worth_)
    assert_allclose(found.standard_errors_, local.standard_errors_)
    with pytest.raises(ValueError, match="'count' the weights or an item"):
        distributed.consensus(folder)


@pytest.mark.filterwarnings("ignore:.*in which all items tie")
def test_a_leaderboard_of_parts_is_that_of_all_the_rows(client, votes):
    frame, folder = votes
    local = permlearn.leaderboard(frame[ITEMS], frame["count"])
    pd.testing.assert_frame_equal(distributed.ratings(folder, weights="count").summary(), local)


@pytest.mark.parametrize("columns", [[], ["neutral"], ["date"], ["judge"]])
def test_a_leaderboard_on_a_scheduler_is_the_all_time_one(client, tmp_path, rng, columns):
    sides = np.array(ITEMS)[rng.random((900, 5)).argsort()[:, :2]]
    frame = pd.DataFrame(sides, columns=["home", "away"])
    frame[["home_goals", "away_goals"]] = rng.poisson([2, 1], (900, 2))
    others = {"neutral": rng.random(900) < 0.3, "judge": rng.integers(30, size=900)}
    others["date"] = pd.date_range("2020-01-01", periods=900)
    frame.assign(**{name: others[name] for name in columns}).to_csv(tmp_path / "m.csv", index=False)
    words = ["leaderboard", str(tmp_path / "m.csv"), "--json"]
    here, there = (
        json.loads(CliRunner().invoke(app, words + flags, catch_exceptions=False).stdout)
        for flags in (["--all-time"], ["--scheduler", client.scheduler.address])
    )
    pd.testing.assert_frame_equal(pd.DataFrame(there["items"]), pd.DataFrame(here["items"]))
    assert there["controls"]["first side"] == pytest.approx(here["controls"]["first side"])


def test_the_command_line(client, votes, tmp_path, rng):
    def ask(*words):
        result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    (frame, folder), remote = votes, ("--scheduler", client.scheduler.address)
    local = permlearn.consensus(frame[ITEMS], sample_weight=frame["count"])
    assert ask("consensus", folder, *remote, "--unranked", "unknown")["cost"] == local.cost
    X, ranks = ranking_task(rng, 60)
    file, model = tmp_path / "task.csv", tmp_path / "model"
    permlearn.write_rankings(ranks, file, features=pd.DataFrame(X, columns=list("xyz")))
    for command in (("evaluate", file, "--regressor", "knn"), ("consensus", file)):
        assert ask(*command, *remote) == ask(*command)
    ask("fit", file, "--regressor", "knn", "-o", model)
    ask("predict", model, file, "-o", tmp_path / "here.csv")
    ask("predict", model, file, "-o", tmp_path / "there.csv", *remote)
    assert (tmp_path / "here.csv").read_text() == (tmp_path / "there.csv").read_text()


@pytest.mark.filterwarnings("ignore:.*in which all items tie")
@pytest.mark.parametrize("job", ["consensus", "plackett_luce", "gram_matrix"])
def test_a_worker_that_stops_midway(client, votes, tmp_path, job):
    (frame, folder), marker = votes, tmp_path / "stopped"

    def stop_once(part, partition_info=None):
        if partition_info and partition_info["number"] == 6 and not marker.exists():
            marker.touch()
            os._exit(1)
        return part

    source = dd.read_parquet(folder, columns=ITEMS).map_partitions(stop_once)
    if job == "consensus":
        assert_array_equal(
            distributed.consensus(source).ranks, permlearn.consensus(frame[ITEMS]).ranks
        )
    elif job == "plackett_luce":
        local = PlackettLuce(ties="half").fit(frame[ITEMS])
        found = distributed.plackett_luce(source, PlackettLuce(ties="half"))
        assert_allclose(found.log_worth_, local.log_worth_)
    else:
        found = distributed.gram_matrix(MallowsKernel(), source).compute()
        assert_allclose(found, MallowsKernel()(frame[ITEMS]))
    assert marker.exists()
    client.wait_for_workers(2)


def test_parts_must_belong_to_one_table(votes):
    frame, folder = votes
    frame[:0].to_parquet(folder / "00.parquet", index=False)
    assert (
        CliRunner().invoke(app, ["consensus", str(folder), "--unranked", "unknown"]).exit_code == 0
    )
    frame[ITEMS].to_parquet(folder / "00.parquet")
    for source in (folder, folder / "*.parquet", sorted(folder.iterdir())):
        with pytest.raises(ValueError, match="01.parquet has 'count'"):
            distributed.consensus(source)
    with pytest.raises(ValueError, match="'id' an id or an item"):
        distributed.consensus(dd.from_pandas(frame[ITEMS].assign(id=7), 2))


def test_a_cut_part_is_named(votes):
    _, folder = votes
    for part in (folder / "05.parquet", folder / "00.parquet"):
        whole = part.read_bytes()
        part.write_bytes(whole[:-40])
        with pytest.raises(ValueError, match=part.name):
            distributed.consensus(folder, weights="count")
        for source in (folder, part):
            result = CliRunner().invoke(app, ["consensus", str(source)])
            assert result.exit_code == 2 and part.name in result.stderr.splitlines()[-1]
        part.write_bytes(whole)


def test_a_partition_key_is_no_item(votes, tmp_path):
    frame, folder = votes[0], tmp_path / "waves"
    frame.assign(wave=np.arange(600) % 3).to_parquet(folder, partition_cols=["wave"])
    order = permlearn.consensus(frame[ITEMS], sample_weight=frame["count"]).order
    for source in (folder, folder / "*/*.parquet", sorted(folder.rglob("*.parquet"))):
        assert distributed.consensus(source, weights="count").order == order
    shown = (
        CliRunner()
        .invoke(app, ["consensus", str(folder), "--json", "--unranked", "unknown"])
        .stdout
    )
    assert json.loads(shown)["order"] == order
    with pytest.raises(ValueError, match="'wave' a partition key or an item"):
        distributed.consensus(dd.read_parquet(folder), weights="count")


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
@pytest.mark.parametrize(
    "meaning",
    [
        {"unranked": "last", "weight_kind": "count"},
        {"unranked": "unknown", "weight_kind": "survey"},
        {"unranked": "unknown", "weight_kind": "count", "groups": "judge"},
    ],
)
def test_the_data_bring_their_meaning(client, rng, monkeypatch, tmp_path, meaning):
    monkeypatch.setattr(distributed._sums, "_BLOCK_ENTRIES", 100)
    X, ranks = ranking_task(rng, 90, 5)
    frame = pd.DataFrame(np.where(ranks > 3, np.nan, ranks), columns=ITEMS)
    frame = frame.assign(w=rng.integers(1, 9, 90), x=X[:, 0])
    if "groups" in meaning:
        frame["judge"] = rng.integers(12, size=90)
    data = permlearn.read_rankings(frame, ranking=ITEMS, weights="w", **meaning)

    found, local = distributed.consensus(data), permlearn.consensus(data)
    assert (found.order, found.cost) == (local.order, local.cost)
    model = PlackettLuce().fit(data)
    assert_allclose(distributed.plackett_luce(data).standard_errors_, model.standard_errors_, 1e-5)
    found = distributed.predict(model, data, "score_samples").compute()
    assert_allclose(found, model.score_samples(data))
    ranker = LabelRanker(regressor="knn").fit(data)
    assert_array_equal(distributed.predict(ranker, data).compute(), ranker.predict(data))

    frame.to_csv(tmp_path / "votes.csv", index=False)
    flags = [f"--{name.replace('_', '-').rstrip('s')}={value}" for name, value in meaning.items()]
    for command in (["consensus"], ["evaluate", "--regressor", "knn"]):
        words = [*command, str(tmp_path / "votes.csv"), "--weights", "w", "--json", *flags]
        here = CliRunner().invoke(app, words)
        there = CliRunner().invoke(app, [*words, "--scheduler", client.scheduler.address])
        assert json.loads(there.stdout) == json.loads(here.stdout)


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
def test_an_item_ranker_gets_each_set_whole(client, rng, tmp_path):
    X, truth = visits(rng, 150)
    ranker = ItemRanker(item_column="item", effort="low").fit(X, truth["chosen"])
    mixed = X.sample(frac=1, random_state=0).reset_index(drop=True)
    found = distributed.predict(ranker, dd.from_pandas(mixed, 5), "predict_first").compute()
    assert_allclose(found.sort_index().squeeze(), ranker.predict_first(mixed))

    X.assign(chosen=truth["chosen"]).to_csv(tmp_path / "shop.csv", index=False)
    data = permlearn.read_rankings(tmp_path / "shop.csv")
    found = distributed.predict(ranker, data).compute()
    assert_array_equal(found.sort_index().squeeze(), ranker.predict(data))

    permlearn.save_model(ranker, tmp_path / "model")
    mixed.to_csv(tmp_path / "new.csv", index=False)
    files = tmp_path / "model", tmp_path / "new.csv", "-o", tmp_path / "out.csv"
    arguments = "predict", *files, "--scheduler", client.scheduler.address
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert_array_equal(pd.read_csv(tmp_path / "out.csv")["position"], ranker.predict(mixed))
