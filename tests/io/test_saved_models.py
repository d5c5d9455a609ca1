import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import saved_examples
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from twins import ranking_task

from permlearn import LabelRanker, load_model, save_model
from permlearn.io._model_classes import CLASSES
from permlearn.models import Mallows
from permlearn.rank_inputs import RankingClassifier, SuquanClassifier, WeightedKendallClassifier

FORMAT_1 = Path(__file__).parent / "format-1"
STORED = json.loads((FORMAT_1 / "answers.json").read_text())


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


@pytest.mark.parametrize("name", STORED)
def test_format_1_still_opens(name):
    found = saved_examples.answers(load_model(FORMAT_1 / f"{name}.model"))
    for method, stored in STORED[name].items():
        if np.asarray(stored).dtype.kind == "f":
            assert_allclose(found[method], stored, atol=1e-5)
        else:
            assert found[method] == stored


def test_the_stored_files_cover_every_class():
    text = "".join(
        zipfile.ZipFile(path).read("model.json").decode() for path in FORMAT_1.glob("*.model")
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
        ("mallows", replacing(b'"version": 1', b'"version": 2'), "newer format version 2.*Upgrade"),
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
        ("classifier", on_arrays(lambda array: array + 500, is_int32), "not dense ranks"),
        ("neighbors-luce", on_arrays(lambda array: array - 500, is_int32), "not dense ranks"),
    ],
)
def test_altered_files_are_refused(tmp_path, name, change, message):
    with pytest.raises(ValueError, match=message):
        load_model(rewrite(name, tmp_path / "model", change))


def test_cut_files_are_refused(tmp_path):
    content = (FORMAT_1 / "ranker-ridge-tied.model").read_bytes()
    for length in range(0, len(content), 499):
        (tmp_path / "model").write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut short"):
            load_model(tmp_path / "model")


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path, rng):
    (tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match="Ridge.*joblib"):
        save_model(LabelRanker(regressor=Ridge()).fit(*ranking_task(rng)), tmp_path / "model")
    with pytest.raises(ValueError, match="not fitted"):
        save_model(Mallows(), tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"
