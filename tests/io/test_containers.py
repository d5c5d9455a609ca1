"""JSON, nested columns, archives, and formats that are not read."""

import bz2
import io
import json
import pickle
import zipfile

import pandas as pd
import polars as pl
import pytest
from file_samples import words

from permlearn import read_rankings
from permlearn.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")

BATTLES = pd.DataFrame(
    {
        "model_a": ["p", "q", "r"],
        "model_b": ["q", "r", "p"],
        "winner": ["model_b", "model_a", "tie"],
        "turns": [1, 2, None],
    }
)
NESTED = BATTLES.assign(
    chat=[[{"role": "user", "text": "a > b"}]] * 3,
    tags=[["x", "y"], ["y", "x"], []],
    tokens=[{"a": 1, "b": 2}, {"a": 2, "b": 1}, None],
)


def zipped(**files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["votes.json", "votes.txt"])
@pytest.mark.parametrize(
    "text",
    [
        *(BATTLES.to_json(orient=own) for own in ("records", "columns", "split", "index")),
        BATTLES.to_json(orient="records", indent=1),
        BATTLES.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
        json.dumps(BATTLES.to_dict("list")),
        f"```json\n{BATTLES.to_json(orient='records')}\n```\n",
        json.dumps({"version": 2, "votes": BATTLES.to_dict("records")}),
    ],
)
def test_every_shape_of_json(read, text, name):
    data = read(text, name)
    assert words(data) == "q>p q>r p=r"
    assert data.features.fillna(0).to_dict("list") == {"turns": [1, 2, 0]}


@pytest.mark.parametrize(
    "text",
    [
        '["q", "a>b", "r"]\n["r", ["q", "a>b"]]\n',
        '[["q", "a>b", "r"], ["r", ["q", "a>b"]]]',
        '{"order": ["q", "a>b", "r"], "x": 1}\n{"order": ["r", ["q", "a>b"]]}',
        '{"by": {"q": 1, "a>b": 2, "r": 3}}\n{"by": {"q": 2, "r": 1, "a>b": 2}}',
    ],
)
def test_rankings_within_json(read, text):
    assert words(read(text, "a.jsonl")) == "q>a>b>r r>a>b=q"


def test_lists_by_name_and_lists_of_numbers(read, follow):
    assert words(read('{"ann": ["p", "q"], "bo": ["q", "p"]}')) == "p>q q>p"
    assert words(follow("[[2, 3, 1], [1, 3, 2]]", 1)) == "2>3>1 1>3>2"
    assert words(follow('{"ranking": [2, 3, 1]}\n{"ranking": [1, 3]}', 1)) == "2>3>1 1>3"


@pytest.mark.parametrize("form", ["json", "parquet", "pandas", "polars"])
def test_nested_columns_that_are_not_needed(read, form):
    if form in ("json", "parquet"):
        data = read(NESTED.to_json(orient="records") if form == "json" else NESTED.to_parquet())
    else:
        data = read_rankings(NESTED if form == "pandas" else pl.from_pandas(NESTED))
    assert (words(data), list(data.features)) == ("q>p q>r p=r", ["turns"])
    assert data.roles["left_out"] == ("chat", "tags", "tokens")


def test_plain_ranks_outweigh_a_list_of_tags(read):
    frame = pd.DataFrame({"p": [2, 1], "q": [1, 3], "r": [3, 2], "tags": [["x", "y"], ["y", "x"]]})
    assert words(read(frame.to_parquet())) == "q>p>r p>r>q"


def test_a_zipped_file(read):
    files = {"data/votes.csv": "ranking\nq>p\n", "__MACOSX/data/._votes.csv": "\0"}
    assert words(read(zipped(**files), "votes.zip")) == "q>p"


def test_a_very_long_cell(read):
    data = read(f'prompt,winner,loser\n"{"word, " * 40_000}",p,q\nhi,q,p\n')
    assert words(data) == "p>q q>p"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2,}\n', "Line 2, column .* is not valid JSON"),
        ('{"a": 1}\n[1]\n', "Record 2 is \\[1\\]"),
        ('{"a": [{"x": 1}], "b": [{"x": 1}, {"x": 2}]}', "several tables"),
        ('{"a": ' + "[" * 100_000, "nested too deeply"),
        (zipped(a="x", b="y"), "holds 2 files"),
        (zipped(**{"word/document.xml": "x"}), "Word document"),
        ("1,4 2:1 7:0.5\n3 1:1 9:1\n", "svmlight"),
        ("2 qid:1 1:0.3 2:1\n0 qid:1 1:0.1 2:0\n", "svmlight"),
        ("301 Q0 D1 1 12.5 run\n301 Q0 D2 2 11 run\n", "TREC"),
        ("<!DOCTYPE html>\n<p>a > b</p>\n<p>b > a</p>", "HTML"),
        ("\\begin{tabular}{lr}\na & 1 \\\\\n", "LaTeX"),
        ('[Event "Club night"]\n[White "p"]\n', "PGN"),
        (bz2.compress(b"ranking\na>b\n"), "bzip2"),
        (pickle.dumps([1]), "pickle"),
        (b"SQLite format 3\0", "SQLite"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_format(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_extension_may_name_the_format(read):
    with pytest.raises(InputError, match="YAML"):
        read("votes:\n  - a > b\n  - b > a\n", "votes.yaml")
