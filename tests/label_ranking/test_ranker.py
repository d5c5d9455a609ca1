import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from twins import completions, random_ranks, ranking_task

from permlearn import LabelRanker, from_scores, read_rankings
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.label_ranking import LabelwiseRanker, NeighborsLabelRanker
from permlearn.label_ranking._baselines import position_law
from permlearn.metrics import kendall_tau_scorer, tau_x_scorer
from permlearn.rankings._table import check_rankings

BUILT_IN = ["auto", "ridge", "knn", "forest", "neural", "linear"]


def quick(*args, **options):
    return LabelRanker(*args, **{"effort": "low", "random_state": 0} | options)


@pytest.mark.parametrize("embedding", ["kemeny", "hamming", "lehmer"])
@pytest.mark.parametrize("regressor", [*BUILT_IN, SVR(), ExtraTreesRegressor(20)], ids=str)
def test_every_embedding_with_every_regressor(rng, embedding, regressor):
    X, ranks = ranking_task(rng)
    ranker = quick(embedding, regressor).fit(X[:220], ranks[:220])
    assert ranker.score(X[220:], ranks[220:]) > (0.8 if embedding == "kemeny" else 0.6)
    assert_array_equal(np.sort(ranker.predict(X)), np.sort(ranks))


@pytest.mark.parametrize(
    "ranker",
    [
        *(quick(regressor=regressor) for regressor in [*BUILT_IN, Ridge()]),
        NeighborsLabelRanker("plackett_luce"),
        NeighborsLabelRanker("mallows", n_neighbors=15),
        LabelwiseRanker(),
    ],
    ids=repr,
)
def test_training_on_gaps_and_ties(rng, ranker):
    X, ranks = ranking_task(rng, 500, 5)
    seen = np.where(rng.random(ranks.shape) < 0.4, np.nan, np.minimum(ranks, 4))
    assert ranker.fit(X[:400], seen[:400]).score(X[400:], ranks[400:]) > 0.72


def test_unobserved_pairs_are_masked_not_filled(rng):
    # The rare rows that rank item 2 put it first. Filling in would pull it to the middle.
    ranks = np.where(np.arange(100)[:, None] % 10, [1, 2, np.nan], [2, 3, 1])
    for regressor in BUILT_IN:
        ranker = quick(regressor=regressor).fit(rng.normal(size=(100, 2)), ranks)
        assert ranker.predict_pairwise([[0, 0]])[0, 2, 0] > 0.9


def test_the_blend_is_reproducible_whatever_n_jobs_is(rng):
    X, ranks = ranking_task(rng, 150, noise=1)
    one, three = (quick(n_jobs=n_jobs).fit(X, ranks) for n_jobs in (1, 3))
    assert_array_equal(one.predict_pairwise(X), three.predict_pairwise(X))
    assert sum(one.blend_weights_.values()) == pytest.approx(1)
    assert one.blend_weights_["linear"] > one.blend_weights_["forest"] >= 0


def test_weights_are_repeats(rng):
    X, ranks = ranking_task(rng, 80, noise=1)
    counts = rng.integers(0, 4, 80)
    weighted = quick().fit(X, ranks, counts).predict_pairwise(X)
    repeated = (
        quick().fit(X.repeat(counts, axis=0), ranks.repeat(counts, axis=0)).predict_pairwise(X)
    )
    assert weighted == pytest.approx(repeated, abs=0.02)
    for regressor in ("auto", Ridge(), make_pipeline(StandardScaler(), SVR())):
        ranker = quick(regressor=regressor).fit(
            np.zeros((3, 1)), [[1, 2], [1, 2], [2, 1]], [1, 1, 5]
        )
        assert ranker.predict([[0]]).tolist() == [[2, 1]]


@pytest.mark.parametrize("regressor", ["auto", Ridge()], ids=str)
def test_frames_with_categories(rng, regressor):
    X = pd.DataFrame({"size": rng.normal(size=90), "kind": rng.choice(["x", "y", "NA"], 90)})
    ranks = pd.DataFrame(np.where(X[["kind"]] == "NA", [2, 3, 1], [1, 2, 3]), columns=list("abc"))
    ranker = quick(regressor=regressor).fit(X, ranks)
    assert list(ranker.item_names_) == list("abc")
    assert ranker.score(X[["kind", "size"]].astype({"kind": "category"}), ranks[list("cab")]) == 1
    assert ranker.score(pl.DataFrame(X.to_dict("list")), pl.DataFrame(ranks.to_dict("list"))) == 1
    with pytest.warns(DataWarning, match="'kind' holds 'z'"):
        assert ranker.predict(X.assign(kind="z")).shape == (90, 3)
    with pytest.raises(ValueError, match="Missing: 'size'"):
        ranker.predict(X[["kind"]])


def test_missing_values_and_wild_scales(rng):
    X, ranks = ranking_task(rng, 400)
    X = np.column_stack([X * [1e9, 1e-9, 1] + [0, 0, 1e6], np.ones(400), np.full(400, np.nan)])
    X[rng.random(X.shape) < 0.03] = np.nan
    assert quick().fit(X[:300], ranks[:300]).score(X[300:], ranks[300:]) > 0.85


def test_sparse_features(rng):
    X, ranks = ranking_task(rng, 400)
    dense = quick(regressor="knn").fit(X, ranks).predict(X)
    assert_array_equal(
        quick(regressor="knn").fit(sparse.csc_array(X), ranks).predict(sparse.coo_array(X)), dense
    )
    wide = sparse.hstack([X, 0.1 * sparse.random(400, 3000, 0.002, random_state=0)])
    assert quick(regressor=Ridge()).fit(wide, ranks).score(wide, ranks) > 0.85
    with pytest.warns(ApproximationWarning, match="principal components"):
        assert quick(regressor="ridge").fit(wide, ranks).score(wide, ranks) > 0.85


def test_scikit_learn_tools(rng):
    X, ranks = ranking_task(rng, 150)
    frame = pd.DataFrame(
        np.where(rng.random(ranks.shape) < 0.2, np.nan, ranks), columns=list("abcd")
    )
    pipeline = make_pipeline(StandardScaler(), quick(regressor=KNeighborsRegressor()))
    assert cross_val_score(pipeline, X, frame, cv=3).min() > 0.6
    grid = {"labelranker__regressor__n_neighbors": [5, 50]}
    search = GridSearchCV(pipeline, grid, scoring=tau_x_scorer, cv=3).fit(X, frame)
    assert search.best_params_ == {"labelranker__regressor__n_neighbors": 5}
    assert kendall_tau_scorer(search, X, frame[list("dcab")]) == kendall_tau_scorer(
        search, X, frame
    )


def test_a_pipeline_regressor_gets_the_raw_frame():
    X = pd.DataFrame({"kind": ["x", "y"] * 5})
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), Ridge())
    assert LabelRanker(regressor=own).fit(X, [[2, 3, 1], [1, 2, 3]] * 5).predict(
        X[:1]
    ).tolist() == [[2, 3, 1]]


def test_an_embedding_of_ones_own(rng):
    X, ranks = ranking_task(rng)
    negated = FunctionTransformer(np.negative, from_scores)
    assert quick(negated, "ridge").fit(X, ranks).score(X, ranks) > 0.85


@pytest.mark.parametrize("n_rows", [1, 2, 3, 6])
def test_very_few_rows(rng, n_rows):
    X, ranks = rng.normal(size=(n_rows, 2)), np.tile([2, 3, 1], (n_rows, 1))
    for ranker in (quick(), NeighborsLabelRanker(), LabelwiseRanker()):
        assert_array_equal(ranker.fit(X, ranks).predict(X + 0.1), ranks)


def test_many_rows_and_many_items(rng):
    X, ranks = ranking_task(rng, 4400)
    ranker = quick(regressor="ridge").fit(X[:4200], ranks[:4200])
    assert len(ranker.regressor_.centres_) < 2000
    assert ranker.score(X[4200:], ranks[4200:]) > 0.88
    X, ranks = ranking_task(rng, 160, 45)
    assert quick().fit(X[:140], ranks[:140]).score(X[140:], ranks[140:]) > 0.88


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regressor": "trees"}, "must be one of 'auto'"),
        ({"embedding": "kendall"}, "must be one of 'kemeny'"),
        ({"effort": 3}, "effort must be"),
        ({"embedding": "lehmer"}, "row 1 leaves item 'b' unranked"),
        ({"regressor": KNeighborsRegressor()}, "takes no sample_weight"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        LabelRanker(**options).fit([[0], [1]], pd.DataFrame({"a": [1, 1], "b": [2, None]}), [1, 2])


def test_the_labelwise_targets_are_the_law_of_the_position(rng):
    ranks = random_ranks(rng, 25, 5, "both")
    law = position_law(check_rankings(ranks), 1)
    for row, found in zip(ranks, law, strict=True):
        twin = (completions(row)[:, [1]] <= np.arange(1, 5)).mean(axis=0) + 0 * row[1]
        assert found == pytest.approx(twin, nan_ok=True, abs=1e-6)


def test_vowel(data_dir):
    data = read_rankings(data_dir / "label_ranking" / "vowel.csv")
    test = np.arange(528) % 5 == 0
    ranker = quick().fit(data.features[~test], data.ranks[~test])
    assert ranker.score(data.features[test], data.ranks[test]) > 0.91
