"""A damaged file of any format is refused when it is loaded."""

import io
import json
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import saved_examples

from permlearn import load_model

HERE = Path(__file__).parent
STORED = sorted(f"{path.parent.name}/{path.stem}" for path in HERE.glob("format-*/*.model"))
# The rankers' files share their parts, so a few stand for all.
RANKERS = ("ranker-forest-tied", "ranker-words-repeats", "ranker-sparse", "outcomes-repeats")


def read(name):
    with zipfile.ZipFile(HERE / f"{name}.model") as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def write(members, path):
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return path


def fields(value, path=()):
    """The path to each fitted field, and to each part of a calibration."""
    if isinstance(value, dict) and "class" in value:
        is_all_fitted = value["class"] == "part.Calibration"
        names = [name for name in value["state"] if is_all_fitted or name.endswith("_")]
        yield from ((*path, "state", name) for name in names)
    for key in range(len(value)) if isinstance(value, list) else value:
        if isinstance(value[key], dict | list):
            yield from fields(value[key], (*path, key))


@pytest.mark.parametrize("name", [n for n in STORED if "/ranker" not in n or n.endswith(RANKERS)])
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


@pytest.mark.parametrize("name", STORED)
def test_cut_files_are_refused(tmp_path, name):
    content = (HERE / f"{name}.model").read_bytes()
    for length in np.linspace(0, len(content) - 1, 10).astype(int):
        (tmp_path / "model").write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut short"):
            load_model(tmp_path / "model")
