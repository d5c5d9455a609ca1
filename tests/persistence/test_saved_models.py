import io
import json
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import saved_examples
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from twins import ranking_task

from permlearn import LabelRanker, load_model, save_model
from permlearn._persistence import _migrations
from permlearn._runtime.state import CLASSES, fields_of
from permlearn.kernels import KendallKernel
from permlearn.models import Mallows
from permlearn.rank_inputs import RankingClassifier, SuquanClassifier, WeightedKendallClassifier

FORMAT_1 = Path(__file__).parent / "format-1"
STORED = {
    f"{path.parent.name}/{name}": answers
    for path in sorted(FORMAT_1.parent.glob("format-*/*.json"))
    for name, answers in json.loads(path.read_text()).items()
}


@pytest.mark.parametrize("name", saved_examples.EXAMPLES)
def test_predictions_after_loading_are_identical(tmp_path, name):
    model = saved_examples.fit(name)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert saved_examples.answers(loaded) == saved_examples.answers(model) != {}


@pytest.mark.parametrize("kind", [WeightedKendallClassifier, SuquanClassifier, RankingClassifier])
def test_several_classes_predict_the_same_to_the_bit(tmp_path, rng, kind):
    X, ranks = ranking_task(rng, 90, 6)
    model = kind().fit(ranks, X[:, :3].argmax(axis=1))
    save_model(model, tmp_path / "model")
    assert (load_model(tmp_path / "model").predict_proba(ranks) == model.predict_proba(ranks)).all()


@pytest.mark.parametrize("name", saved_examples.EXAMPLES)
def test_every_fitted_attribute_is_declared(name):
    model = saved_examples.fit(name)
    assert {field for field in vars(model) if field.endswith("_")} <= set(fields_of(type(model)))


@pytest.mark.parametrize("name", STORED)
def test_stored_files_still_open_and_can_be_saved_again(tmp_path, name):
    model = load_model(FORMAT_1.parent / f"{name}.model")
    check_answers(model, name)
    save_model(model, tmp_path / "model")
    check_answers(load_model(tmp_path / "model"), name)


def check_answers(model, name):
    found = saved_examples.answers(model)
    for method, stored in STORED[name].items():
        if np.asarray(stored).dtype.kind == "f":
            assert_allclose(found[method], stored, atol=1e-5)
        else:
            assert found[method] == stored


def test_migrated_blends_keep_their_members_names():
    of_signs = load_model(FORMAT_1 / "ranker-auto.model").blend_weights_
    assert list(of_signs) == ["neural", "forest", "ridge", "quadratic", "linear", "knn"]
    of_utilities = load_model(FORMAT_1.parent / "format-2/ranker-sparse.model").blend_weights_
    assert "sparse ridge" in of_utilities and sum(of_utilities.values()) == pytest.approx(1)


def test_the_stored_files_cover_every_class():
    text = "".join(
        zipfile.ZipFile(path).read("model.json").decode()
        for path in FORMAT_1.parent.glob("*/*.model")
    )
    assert [name for name in CLASSES if f'"class": "{name}"' not in text] == []


def rewrite(name, path, change):
    with (
        zipfile.ZipFile(FORMAT_1 / f"{name}.model") as source,
        zipfile.ZipFile(path, "w") as target,
    ):
        for member in source.namelist():
            target.writestr(member, change(member, source.read(member)))
    return path


def on_arrays(change, wanted=lambda array: True):
    def apply(member, content):
        if member.endswith(".json") or not wanted(array := np.load(io.BytesIO(content))):
            return content
        np.save(stream := io.BytesIO(), change(array), allow_pickle=True)
        return stream.getvalue()

    return apply


def replacing(old, new):
    return lambda member, content: content.replace(old, new)


def is_int32(array):
    return array.dtype == np.int32


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("mallows", replacing(b'"version": 1', b'"version": 9'), "newer format version 9.*Upgrade"),
        ("mallows", replacing(b'"Mallows"', b'"os.system"'), "unknown kind"),
        ("mallows", replacing(b'"exact_"', b'"fit"'), "not data"),
        ("mallows", replacing(b"(3,), }        ", b"(999999999,), }"), "shape that it declares"),
        ("mallows", on_arrays(lambda array: array * 0 + 9), "center_ is no ranking"),
        ("plackett-luce", on_arrays(lambda array: array[:2]), "log_worth_ has the wrong shape"),
        ("plackett-luce", on_arrays(lambda array: array.astype(object)), "damaged"),
        ("ranker-forest-tied", on_arrays(lambda array: array + 500, is_int32), "tree index"),
        ("ranker-forest-tied", on_arrays(lambda array: array * 0, is_int32), "tree index"),
        (
            "ranker-neural",
            on_arrays(lambda array: array[:, 1:], lambda a: a.ndim == 3),
            "wrong shape",
        ),
        ("mallows", replacing(b'"exact_": true', b'"exact_": "yes"'), "exact_ has the wrong"),
        ("mallows", replacing(b'"dispersion_"', b'"spread_"'), "dispersion_ .* is missing"),
        ("mallows", replacing(b'"time_limit": 30', b'"time_limit": []'), "time_limit has the"),
        ("ranker-auto", replacing(b'"regressor": "auto"', b'"regressor": 3'), "regressor has the"),
        ("ranker-lehmer", replacing(b'"part.Linear"', b'"part.Constant"'), "mean_ .* is missing"),
        ("regressor-top", replacing(b'"k": 2', b'"k": "2"'), "TopK.k has the wrong"),
        ("classifier", on_arrays(lambda array: array + 500, is_int32), "not dense ranks"),
        ("neighbors-luce", on_arrays(lambda array: array - 500, is_int32), "not dense ranks"),
    ],
)
def test_altered_files_are_refused(tmp_path, name, change, message):
    with pytest.raises(ValueError, match=message):
        load_model(rewrite(name, tmp_path / "model", change))


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path, rng):
    (tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match="Ridge.*joblib"):
        save_model(LabelRanker(regressor=Ridge()).fit(*ranking_task(rng)), tmp_path / "model")
    with pytest.raises(ValueError, match="not fitted"):
        save_model(Mallows(), tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


def test_an_added_argument_gets_its_default(monkeypatch):
    def init(self, distance="kendall", time_limit=30, novelty: float = 0.5):
        self.distance, self.time_limit, self.novelty = distance, time_limit, novelty

    monkeypatch.setattr(Mallows, "__init__", init)
    model = load_model(FORMAT_1 / "mallows.model")
    assert model.get_params()["novelty"] == 0.5 and repr(model) == "Mallows()"
    check_answers(model, "format-1/mallows")


def test_a_renamed_private_class_keeps_its_files_and_its_checks(request, tmp_path):
    network = CLASSES["part.Network"]
    request.addfinalizer(partial(setattr, network, "__name__", network.__name__))
    network.__name__ = "Renamed"
    check_answers(load_model(FORMAT_1 / "ranker-neural.model"), "format-1/ranker-neural")
    narrow = on_arrays(lambda array: array[:, 1:], lambda array: array.ndim == 3)
    with pytest.raises(ValueError, match="wrong shape"):
        load_model(rewrite("ranker-neural", tmp_path / "model", narrow))


def test_a_migration_runs_on_older_files_alone(monkeypatch, tmp_path):
    def double(state):
        state["k"] *= 2

    monkeypatch.setitem(_migrations.MIGRATIONS[1], "TopK", double)
    model = load_model(FORMAT_1 / "regressor-top.model")
    save_model(model, tmp_path / "model")
    assert model.kernel.weights.k == load_model(tmp_path / "model").kernel.weights.k == 4


def test_private_state_is_left_out_and_a_users_own_attribute_is_kept(tmp_path):
    model = KendallKernel(normalize=True)
    model._scratch, model.note = object(), "wave 2"
    save_model(model, tmp_path / "model")
    assert vars(load_model(tmp_path / "model")) == {"normalize": True, "note": "wave 2"}
