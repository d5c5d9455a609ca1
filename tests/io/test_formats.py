"""PrefLib, BLT, KEBI and xarff; and the public files."""

import gzip

import pytest
from file_samples import words
from numpy.testing import assert_array_equal

from permlearn import consensus, read_rankings, to_orders

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")

CURRENT = """# NUMBER ALTERNATIVES: 4
# ALTERNATIVE NAME 1: 007
# ALTERNATIVE NAME 2: b: "x", {y}
# ALTERNATIVE NAME 3: a
# ALTERNATIVE NAME 4: nobody
3: 2,{1, 3}
0: 3
"""
LEGACY = '4\n0,007 \n1,b: "x", {y}\n2,a\n3,nobody\n9,9,7\n3,1,{},{0,2},\n0,2\n'
XARFF = """% A comment
@relation r
@attribute 'the kind' {1,'2, b'}
@attribute x NUMERIC
@attribute L RANKING {L3,L1,L2}
@data
'2, b',\t?,\tL2>L3>L1 % Another
"1",0.5,L1>L3
"""


@pytest.mark.parametrize("content", [CURRENT, LEGACY, gzip.compress(CURRENT.encode("utf-16"))])
def test_preflib(read, content):
    data = read(content, "votes.TOI.gz")
    assert list(data.ranks) == ["007", 'b: "x", {y}', "a", "nobody"]
    assert to_orders(data.ranks) == [['b: "x", {y}', {"007", "a"}], ["a"]]
    assert data.weights.tolist() == [3, 0]
    assert read(content, "votes.toi", unranked="last").ranks.iloc[1].tolist() == [2, 2, 1, 2]


def test_xarff_and_kebi(read):
    data = read(XARFF)
    assert list(data.ranks) == ["L3", "L1", "L2"]
    assert to_orders(data.ranks) == [["L2", "L3", "L1"], ["L1", "L3"]]
    assert data.features.fillna(9).to_dict("list") == {"the kind": ["2, b", "1"], "x": [9, 0.5]}
    kebi = read("A1\tL1\tL2\tL3\nDOUBLE\tNUMERIC\tNUMERIC\tNUMERIC\n\n4\t2\t3\t1\n", "set.txt")
    assert (to_orders(kebi.ranks), list(kebi.features)) == ([["L3", "L1", "L2"]], ["A1"])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CURRENT + "1: 3,{1,3}\n", "a.toi", "Line 8, column 6: item 3 .* twice"),
        (CURRENT + "1: 3,5\n", "a.toi", "Line 8, column 6: item 5 is undeclared"),
        (CURRENT + "1: 3,{1\n", "a.toi", "Line 8, column 6: expected"),
        (CURRENT + "x: 3\n", "a.toi", "Line 8, column 1"),
        (LEGACY.replace("3,nobody", "2,nobody"), "a.toi", "Line 5 declares id 2 again"),
        (XARFF + "1,2,L1>L2|L3>L2\n", "a.xarff", "Line 9.*partial order"),
        (XARFF + "1,2,L1>L9\n", "a.xarff", "Line 9.*'L9' is not declared"),
        (XARFF + "1,two,L1\n", "a.xarff", "Line 9, column 'x'"),
        (XARFF + "1,L1\n", "a.xarff", "Line 9 has 2 values"),
    ],
)
def test_malformed_files(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_every_public_file_reads(data_dir):
    for path in [*data_dir.glob("preflib/*"), *data_dir.glob("preflib_legacy/*")]:
        data = read_rankings(path)
        assert len(data.notes) == (data.unranked is None) == data.ranks.isna().any(axis=None)
    for path in data_dir.glob("label_ranking/*"):
        data, text = read_rankings(path), path.read_text().splitlines()
        written = [
            ">".join("".join(sorted(tie)) for tie in order) for order in to_orders(data.ranks)
        ]
        assert written == [line.rpartition(",")[2] for line in text[1:]]
        assert data.features.shape[1] == text[0].count(",")
    for path in data_dir.glob("preflib_malformed/*"):
        with pytest.raises(ValueError, match=r"Line \d+"):
            read_rankings(path)


def test_public_samples(data_dir):
    def shape(name, **options):
        data = read_rankings(data_dir / name, **options)
        return *data.ranks.shape, data.features.shape[1]

    vowel = read_rankings(data_dir / "label_ranking/vowel.csv").ranks
    for name in ("vowel_dense.txt", "vowel_dense.xarff"):
        assert_array_equal(read_rankings(data_dir / "formats" / name).ranks, vowel)
    assert shape("rank_inputs/eurobarometer_55_2.csv") == (12216, 6, 3)
    assert shape("rank_inputs/colon_alon.csv", layout="scores") == (62, 2000, 1)
    assert shape("formats/qualtrics_fruit_veg.csv", ranking="Vegetable")[:2] == (26, 5)
    assert shape("formats/qualtrics_fruit_veg.csv", ranking="Fruits")[:2] == (26, 7)
    assert shape("formats/msforms_data.xlsx", ranking="Question")[:2] == (2, 3)
    assert shape("formats/german2005.xarff") == (402, 5, 29)
    for name, message in [
        ("rank_inputs/colon_alon.csv", "scores"),
        ("formats/qualtrics_fruit_veg.csv", "Fruits"),
    ]:
        with pytest.raises(ValueError, match=message):
            shape(name)


@pytest.mark.parametrize(
    ("name", "cost"),
    [("skate_00006-00000003", 32), ("tennis_00045-00000001", 13596), ("web_00011-00000001", 15705)],
)
def test_known_kemeny_costs(data_dir, name, cost):
    data = read_rankings(data_dir / "preflib" / f"{name}.soc")
    result = consensus(data.ranks, sample_weight=data.weights, time_limit=None)
    assert (result.cost, result.optimal) == (cost, True)


BLT = (
    '4 1\n-2\n(x) 3 4 2 1 0\n1.5 3 - 1=4 0 # A tie\n0\n"p" "Party"\n"q"\n"r ""R"""\n"s"\n"Title"\n'
)


def test_blt(read):
    data = read(BLT, "votes.txt")
    assert (words(data), data.weights.tolist()) == ('s>p>r "R" r "R">p=s', [3, 1.5])
    assert (data.layout, data.unranked, data.notes[0]) == (
        "blt",
        "last",
        "Left out 'q', who withdrew.",
    )
    for wrong, message in [
        ("3 4 2 5 0", "item 5 is undeclared"),
        ("3 4 two 1 0", "should be a weight"),
    ]:
        with pytest.raises(ValueError, match=f"Line 3.*{message}"):
            read(BLT.replace("3 4 2 1 0", wrong), "votes.blt")


@pytest.mark.parametrize(
    ("ballots", "names"),
    [
        ("(a) 2 1 0\n(b) 2 1 0\n(c) 3 0", '"p"\n"q"\n"r"\n"Title"'),
        ("(a) 2 2 1 0\n(b) 1 3 0", '"p" "Red"\n"q" "Blue"\n"r" ""\n"Title"'),
        ("2 2 1\n1 3", '"p" "q" "r"\n"Title"\n"Source"\n"Remark"'),
        ("2 2 0 1 0\n1 0 0 3 0", '"p" "q"\n"r"\n"Title"'),
        ("2 2 1 0\n1 3 0", "p q r Title"),
        ("2 2 1 0\n1 3 0", '# "p"\n# "q"\n# "r"\n"Title"'),
        ("2 2 1 0\n1 3 0", "".join(f"# ALTERNATIVE NAME {n}: {'_pqr'[n]}\n" for n in (1, 2, 3))),
    ],
)
def test_dialects_of_blt(read, ballots, names):
    data = read(f"3 1\n{ballots}\n0\n{names}\n", "votes.blt")
    rows = zip(words(data).split(), data.weights, strict=True)
    assert [order for order, n in rows for _ in range(int(n))] == ["q>p>r", "q>p>r", "r>p=q"]


@pytest.mark.parametrize("mark", [",", "\t", ",\t"])
def test_arff_with_tabs_weights_and_escapes(read, mark):
    rows = [["'one,\\ntwo'", "3", "L2>L1", "{5}"], ["1", "?", "L1>L2"]]
    data = read(XARFF.partition("@data")[0] + "@data\n" + "\n".join(map(mark.join, rows)))
    assert (words(data), data.weights.tolist()) == ("L2>L1 L1>L2", [5, 1])
    assert data.features["the kind"].tolist() == ["one,\ntwo", "1"]
