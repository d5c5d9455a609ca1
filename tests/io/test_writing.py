import csv
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from twins import KINDS, random_ranks

from permlearn import SparseRankings, read_rankings, to_orders, write_rankings
from permlearn.exceptions import DataWarning
from permlearn.rankings._table import check_rankings

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")

LAYOUTS = ("ranks", "orders", "text", "scores", "long")
NAMES = ["=1+1", "007", "NA", 'say "x", y; z', "thé 緑", "a>b", "'@x", "-2", "tab\there", "back\\"]
TABLES = [
    (suffix, layout) for suffix in (".csv", ".tsv.gz", ".xlsx", ".parquet") for layout in LAYOUTS
]


def sample(rng, kind):
    ranks = np.vstack([np.arange(1, 7), random_ranks(rng, 14, 6, kind)])
    return pd.DataFrame(ranks, columns=rng.choice(NAMES, 6, replace=False).tolist())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("suffix", "layout"), [*TABLES, (".toi", None)])
def test_round_trips(tmp_path, kind, suffix, layout):
    rng = np.random.default_rng([KINDS.index(kind), len(suffix), len(layout or "")])
    ranks, path = sample(rng, kind), tmp_path / f"out{suffix}"
    ranks = ranks[~pd.DataFrame(check_rankings(ranks).levels).duplicated()]
    ranks = ranks if layout else ranks.dropna(how="all")
    weights = rng.integers(0, 9, len(ranks)) / 4 if layout else rng.integers(1, 9, len(ranks))
    features = (
        pd.DataFrame({"x": rng.normal(size=len(ranks)).round(3), "@kind": "=cmd"})
        if layout
        else None
    )
    write_rankings(ranks, path, layout, weights=weights, features=features)
    back = (
        read_rankings(path, layout="scores", features="x")
        if layout == "scores"
        else read_rankings(path)
    )
    assert sorted(back.ranks) == sorted(ranks)
    assert_array_equal(back.ranks[list(ranks)], check_rankings(ranks).to_ranks())
    assert_array_equal(back.weights, weights)
    assert features is None or back.features.to_dict("list") == features.to_dict("list")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_names_never_become_formulas(tmp_path, layout):
    ranks = pd.DataFrame([[1, 2, 3], [2, 3, 1]], columns=["=1+1", "+x", "@y"])
    for name in ("out.csv", "out.xlsx"):
        write_rankings(ranks, tmp_path / name, layout)
    cells = [
        cell for row in csv.reader((tmp_path / "out.csv").read_text().splitlines()) for cell in row
    ]
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} <= {"s", "n"}


def test_rows_that_rank_nothing_and_merged_orders(tmp_path):
    ranks = [[2, 1], [np.nan, np.nan], [2, 1]]
    write_rankings(ranks, tmp_path / "out.csv")
    assert_array_equal(read_rankings(tmp_path / "out.csv").ranks, ranks)
    with pytest.warns(DataWarning, match="2 such row"):
        write_rankings([*ranks, [1, 2]], tmp_path / "out.soi", weights=[1, 1, 1, 0])
    assert read_rankings(tmp_path / "out.soi").weights.tolist() == [2]


@pytest.mark.parametrize(
    ("ranks", "name", "options", "message"),
    [
        ([[1, 1]], "out.soi", {}, "cannot hold a tie"),
        ([[1, None]], "out.toc", {}, "cannot hold a gap"),
        ([[1, 2]], "out.soc", {"weights": [0.5]}, "whole numbers"),
        ([[1, 2, None]], "out.csv", {"layout": "text"}, "cannot hold 'item3'"),
        (
            pd.DataFrame({"a = b": [1], "c": [2]}),
            "out.csv",
            {"layout": "orders"},
            "would not read back",
        ),
        (pd.DataFrame({"a\nb": [1], "c": [2]}), "out.soc", {}, "would not read back"),
        (pd.DataFrame({" a": [1], "c": [2]}), "out.csv", {}, "spaces around"),
        ([[1, 2]], "out.doc", {}, "extension"),
    ],
)
def test_what_a_format_cannot_hold(tmp_path, ranks, name, options, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        write_rankings(ranks, tmp_path / name, **options)
    assert (tmp_path / name).read_text() == "old"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left")

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_rankings([[1, 2]], tmp_path / "out.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


@pytest.mark.parametrize(
    ("suffix", "layout"),
    [*TABLES[:5], (".xlsx", None), (".parquet", None), (".csv.gz", None), (".toi", None)],
)
def test_a_mutated_file_reads_or_gives_a_value_error(tmp_path, read, rng, suffix, layout):
    write_rankings(sample(rng, "both"), tmp_path / f"out{suffix}", layout, weights=np.arange(15))
    original, refused = (tmp_path / f"out{suffix}").read_bytes(), 0
    for _ in range(int(os.environ.get("PERMLEARN_MUTATIONS", 60))):
        content = bytearray(original)
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(content) + 1)
            pieces = [b"", b'"', b"\n", b",", b">", b"{", b"\0", b"9" * 30, b"=", rng.bytes(1)]
            content[at : at + rng.choice([0, 1, 1, 7, 10**6])] = pieces[rng.integers(len(pieces))]
        try:
            data = read(bytes(content), f"mutated{suffix}", layout=layout)
            assert len(data.ranks) == len(data.weights) == len(data.features)
        except ValueError as error:
            assert f"mutated{suffix}: " in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["Choice 1", "Choice 2", "Choice 3"], {}),
        (["Price", "Weight", "Colour"], {"weights": [2, 3]}),
        (["a", "b", "c"], {"features": pd.DataFrame({"wave": [4, 4]})}),
        (["a", "b", "c"], {"layout": "long", "features": pd.DataFrame({"rank": [7, 8]})}),
    ],
)
def test_a_file_that_needs_options_names_them(tmp_path, names, options):
    ranks = pd.DataFrame([[2, 3, 1], [1, 3, 2]], columns=names)
    with pytest.warns(DataWarning, match="back the same") as caught:
        write_rankings(ranks, tmp_path / "out.csv", **options)
    advice = eval(f"dict({str(caught[0].message).partition('give ')[2][:-1]})")
    pd.testing.assert_frame_equal(read_rankings(tmp_path / "out.csv", **advice).ranks, ranks)


def test_a_lone_text_column_holds_any_mark(tmp_path):
    ranks = pd.DataFrame([[2, 3, 1], [1, 3, 2]], columns=["a = b", "a>b", "c;d"])
    write_rankings(ranks, tmp_path / "out.csv", "text")
    pd.testing.assert_frame_equal(read_rankings(tmp_path / "out.csv").ranks, ranks)


@pytest.mark.parametrize("layout", [None, "long", "text", "orders", "pairs", ".toi"])
def test_short_rows_never_become_dense(tmp_path, monkeypatch, rng, layout):
    first = rng.permutation(4000)
    names = np.array([f"n{number}" for number in range(4001)], dtype=object)
    games = SparseRankings.from_pairs(
        names[first], names[first + 1], rng.integers(3, size=4000) / 2
    )
    monkeypatch.setenv("PERMLEARN_MAX_GIB", "0.01")
    path = tmp_path / ("out.toi" if layout == ".toi" else "out.csv")
    write_rankings(games, path, None if layout == ".toi" else layout)
    data = read_rankings(path)
    assert to_orders(data.sparse) == to_orders(games)
    if layout in (None, "pairs"):
        assert_array_equal(data.sparse._table.swapped, games._table.swapped)
    assert not read_rankings(path, unranked="last").sparse._table.gapped.any()
    with pytest.raises(ValueError, match="limit"):
        _ = data.ranks


def test_preflib_output_meets_its_specification(tmp_path):
    ranks = pd.DataFrame([[2, 3, 1], [1, 1, 2], [2, 3, 1]], columns=list("abc"))
    write_rankings(ranks, tmp_path / "poll.toi", weights=[1, 0, 2])
    *header, order = (tmp_path / "poll.toi").read_text().splitlines()
    header = dict(line[2:].split(": ") for line in header)
    assert (header["FILE NAME"], header["DATA TYPE"], order) == ("poll.soc", "soc", "3: 3,1,2")
    assert {"TITLE", "DESCRIPTION", "MODIFICATION TYPE", "RELATES TO", "RELATED FILES"} < {*header}
    assert header["PUBLICATION DATE"] == header["MODIFICATION DATE"]


def test_the_features_of_entries_are_written_or_missed(tmp_path, read):
    data = read("case,alt,price,chosen\n7,p,2.5,1\n7,q,4,0\n9,p,3,0\n9,q,6,1\n")
    write_rankings(data, tmp_path / "out.csv")
    back = read_rankings(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(back.entry_features, data.entry_features)
    with pytest.warns(DataWarning, match="'price' describe each row's items, and were left out"):
        write_rankings(data, tmp_path / "out.csv", "text")
