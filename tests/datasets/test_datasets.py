import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import datasets as bundled
from sklearn.utils import Bunch

from permlearn import datasets


@pytest.mark.parametrize("name", ["iris", "wine", "digits"])
def test_the_true_class_usually_leads(name):
    data = datasets.load_label_ranking(name)
    assert "model-labelled" in data.DESCR
    assert (
        data.target.to_numpy().argmin(axis=1) == getattr(bundled, f"load_{name}")().target
    ).mean() > 0.9


@pytest.mark.parametrize("declared", [["L1", "L2", "L3"], []])
def test_openml_ranks_arrive_as_text_or_categories(monkeypatch, declared):
    frame = pd.DataFrame(
        {"A1": [0.5, 1.5], "L1": ["2", "1"], "L2": pd.Categorical(["3", "2"]), "L3": ["1", "3"]}
    )

    def fetch(data_id, as_frame):
        assert (data_id, as_frame) == (42851, True)
        return Bunch(frame=frame, target_names=declared, DESCR="")

    monkeypatch.setattr(bundled, "fetch_openml", fetch)
    X, ranks = datasets.fetch_label_ranking("iris", return_X_y=True)
    assert (list(X), list(ranks)) == (["A1"], ["L1", "L2", "L3"])
    assert_array_equal(ranks, np.array([[2, 3, 1], [1, 2, 3]]), strict=True)
    frame["L1"] = ["40", "70"]
    with pytest.raises(ValueError, match="no columns of ranks"):
        datasets.fetch_label_ranking("iris")
