"""The label rankers of every format: whole after migration, and refused when damaged."""

import io
import json
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import saved_examples

from permlearn import load_model, save_model

HERE = Path(__file__).parent
RANKERS = sorted(
    f"{path.parent.name}/{path.stem}"
    for start in ("ranker", "outcomes", "neighbors", "labelwise", "conformal")
    for path in HERE.glob(f"format-*/{start}*.model")
)


def read(name):
    with zipfile.ZipFile(HERE / f"{name}.model") as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def write(members, path):
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return path


@pytest.mark.parametrize("name", RANKERS)
def test_an_old_ranker_can_be_saved_again(tmp_path, name):
    model = load_model(HERE / f"{name}.model")
    save_model(model, tmp_path / "model")
    assert saved_examples.answers(load_model(tmp_path / "model")) == saved_examples.answers(model)


def test_migrated_blends_keep_their_members_names():
    of_signs = load_model(HERE / "format-1/ranker-auto.model").blend_weights_
    assert list(of_signs) == ["neural", "forest", "ridge", "quadratic", "linear", "knn"]
    of_utilities = load_model(HERE / "format-2/ranker-sparse.model").blend_weights_
    assert "sparse ridge" in of_utilities and sum(of_utilities.values()) == pytest.approx(1)


def fields(value, path=()):
    """The path to each fitted field, and to each part of a calibration."""
    if isinstance(value, dict) and "class" in value:
        is_all_fitted = value["class"] == "part.Calibration"
        names = [name for name in value["state"] if is_all_fitted or name.endswith("_")]
        yield from ((*path, "state", name) for name in names)
    for key in range(len(value)) if isinstance(value, list) else value:
        if isinstance(value[key], dict | list):
            yield from fields(value[key], (*path, key))


@pytest.mark.parametrize(
    "name",
    [
        "format-1/ranker-forest-tied",
        "format-2/ranker-words-repeats",
        "format-2/ranker-sparse",
        "format-2/outcomes-repeats",
        "format-3/ranker-words-repeats",
    ],
)
def test_every_field_of_the_wrong_type_is_refused(tmp_path, name):
    members = read(name)
    for *steps, field in fields(json.loads(members["model.json"])):
        manifest = json.loads(members["model.json"])
        reduce(getitem, steps, manifest)[field] = {"tuple": ["x"]}
        path = write(members | {"model.json": json.dumps(manifest)}, tmp_path / "model")
        with pytest.raises(ValueError, match="damaged"):
            load_model(path)


@pytest.mark.parametrize("name", ["format-2/ranker-words-repeats", "format-3/ranker-words-repeats"])
def test_an_array_of_the_wrong_length_is_refused_if_it_matters(tmp_path, name):
    members = read(name)
    answers = saved_examples.answers(load_model(HERE / f"{name}.model"))
    n_harmless = 0
    for member in (member for member in members if member.endswith(".npy")):
        array = np.load(io.BytesIO(members[member]))
        stream = io.BytesIO()
        np.save(stream, np.concatenate([array, array[-1:]]))
        try:
            model = load_model(write(members | {member: stream.getvalue()}, tmp_path / "model"))
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert saved_examples.answers(model) == answers
            n_harmless += 1
    assert n_harmless < len(members) / 5


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("format-2/ranker-utilities", '"version": 2', '"version": 3', "unknown kind"),
        ("format-3/ranker-words-repeats", '"draw_rate": 0.0', '"draw_rate": 2', "draw_rate"),
        ("format-3/ranker-words-repeats", '"certainty_": 0.95', '"certainty_": 1', "certainty_"),
        ("format-3/ranker-words-repeats", '"part.Borda"', '"part.BordaScores"', "unknown kind"),
    ],
)
def test_altered_files_are_refused(tmp_path, name, old, new, message):
    members = read(name)
    members["model.json"] = members["model.json"].decode().replace(old, new)
    with pytest.raises(ValueError, match=message):
        load_model(write(members, tmp_path / "model"))


@pytest.mark.parametrize("name", ["format-2/ranker-sparse", "format-3/ranker-words-repeats"])
def test_cut_files_are_refused(tmp_path, name):
    content = (HERE / f"{name}.model").read_bytes()
    for length in np.linspace(0, len(content) - 1, 30).astype(int):
        (tmp_path / "model").write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut short"):
            load_model(tmp_path / "model")
