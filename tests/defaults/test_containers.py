"""Arrow tables, dicts and series mean what the same pandas frame means."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from twins import random_ranks

from permlearn import LabelRanker, consensus, from_orders, read_rankings
from permlearn.exceptions import InputError
from permlearn.inspection import explain
from permlearn.metrics import kendall_tau, kendall_tau_scorer
from permlearn.model_selection import cross_validate

ITEMS = list("pqr")


@pytest.fixture
def task(rng):
    X = pd.DataFrame(
        {
            "town": pd.Categorical(rng.choice(["Ayr", "Bath", None], 60)),
            "code": pd.Categorical(rng.choice([5, 7, 9], 60)),
            "age": rng.normal(size=60),
        }
    )
    ranks = np.where(X[["town"]].isna(), [2, 3, 1], random_ranks(rng, 60, 3))
    return X, pd.DataFrame(ranks, columns=ITEMS)


def in_arrow(frame):
    return pa.Table.from_pandas(frame).replace_schema_metadata()


def arrow_backed(frame):
    return in_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("convert", [in_arrow, arrow_backed])
def test_dictionary_columns_are_categories_and_keep_their_gaps(task, convert):
    X, y = task
    ranker = LabelRanker(regressor="linear")
    expected = ranker.fit(X, y).predict_pairwise(X)
    assert_allclose(ranker.fit(convert(X), convert(y)).predict_pairwise(convert(X)), expected)
    scores = [
        cross_validate(ranker, form(X), form(y), cv=2).score for form in (convert, pd.DataFrame)
    ]
    assert scores[0] == scores[1]

    data = read_rankings(convert(X.join(y)), ranking=ITEMS)
    assert_array_equal(data.features["town"].isna(), X["town"].isna())
    gapped = pd.DataFrame({"a": pd.Categorical([1, 2, None]), "b": [2, 1, 1]})
    assert consensus(convert(gapped)).mean_positions[0] == 1.5
    with pytest.raises(InputError, match="no label in row"):
        ranker.fit(X, y, groups=convert(X[["town"]]))


def test_an_arrow_table_in_a_scorer_and_as_orders(task):
    X, y = task
    ranker = LabelRanker(regressor="linear").fit(X, y)
    assert kendall_tau_scorer(ranker, in_arrow(X), in_arrow(y[ITEMS[::-1]])) == ranker.score(X, y)
    orders = pd.DataFrame([list("bca"), list("abc")], columns=["1st", "2nd", "3rd"])
    assert from_orders(in_arrow(orders)).equals(from_orders(orders))


def test_predict_takes_every_row_that_explain_takes(task):
    X, y = task
    ranker = LabelRanker(regressor="linear").fit(X, y)
    expected = ranker.predict_first(X[:2])
    records = X[:2].to_dict("records")
    for row in (dict(reversed(records[0].items())), X.iloc[0]):
        assert_allclose(ranker.predict_first(row), expected[:1])
        assert explain(ranker, X, row, n_samples=2).first == ITEMS[ranker.predict(row).argmin()]
    for rows in (records, X[:2].to_dict("list")):
        assert_allclose(ranker.predict_first(rows), expected)
    with pytest.raises(InputError, match="Missing: 'age'"):
        ranker.predict({"town": "Ayr", "code": 5})
    with pytest.raises(InputError, match="differ in length"):
        ranker.predict({"town": ["Ayr"], "code": [5, 7], "age": [0, 1]})


def test_a_dictionary_of_keys_is_still_a_matrix(task):
    X = sparse.dok_array(task[0][["age"]].to_numpy())
    assert LabelRanker(regressor="linear").fit(X, task[1]).predict(X).shape == (60, 3)


def test_evenly_spaced_ids_name_the_items_of_a_series():
    backwards = pd.Series([3, 2, 1], pd.RangeIndex(3, 0, -1))
    assert kendall_tau(backwards, pd.Series({1: 1, 2: 2, 3: 3})) == 1
