"""Tables as people save and type them."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from file_samples import workbook
from numpy.testing import assert_array_equal
from twins import random_ranks

from permlearn import read_rankings, to_orders, write_rankings
from permlearn.exceptions import DataWarning

ORDERS = [
    ["thé", "cola", "milk"],
    ["milk", "thé", "cola"],
    ["cola", "milk", "thé"],
    ["thé", "milk", "cola"],
]
CLEAN = {
    "ranks": "age,cola,milk,thé\n30.5,2,3,1\n41.25,3,1,2\n52,1,2,3\n19,3,2,1\n",
    "orders": "age,1st,2nd,3rd\n30.5,thé,cola,milk\n41.25,milk,thé,cola\n"
    "52,cola,milk,thé\n19,thé,milk,cola\n",
    "text": "age,drinks\n30.5,thé > cola > milk\n41.25,milk>thé>cola\n"
    "52,cola>milk>thé\n19,thé>milk>cola\n",
}
SAVED = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Drinks survey\n\n" + text,
    "padded title": lambda text: "Drinks" + "," * text.split("\n")[0].count(",") + "\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n") + ",\n",
    "index column": lambda text: pd.read_csv(io.StringIO(text)).to_csv(),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "spaces": lambda text: text.replace(",", " , ").replace("\n", " \n"),
    "all quoted": lambda text: pd.read_csv(io.StringIO(text)).to_csv(index=False, quoting=1),
    "code fence": lambda text: f"```csv\n{text}```\n",
    "gzip": lambda text: gzip.compress(text.encode()),
    "Parquet": lambda text: pd.read_csv(io.StringIO(text)).to_parquet(),
    "workbook": lambda text: workbook(
        Empty=[], Data=[["Drinks"], [], *(r.split(",") for r in text.split("\n"))]
    ),
}


def block(values, **beside):
    frame = pd.DataFrame(values).rename(columns=lambda number: f"item {chr(97 + number)}")
    return frame.assign(**beside).to_csv(index=False)


@pytest.mark.parametrize("layout", CLEAN)
@pytest.mark.parametrize("saved", SAVED)
def test_every_way_of_saving_gives_the_same(read, layout, saved):
    data = read(SAVED[saved](CLEAN[layout]), "FILE.CSV")
    assert (data.layout, to_orders(data.ranks)) == (layout, ORDERS)
    assert data.features.to_dict("list") == {"age": [30.5, 41.25, 52, 19]}


@pytest.mark.parametrize(
    ("text", "orders"),
    [
        ("a,b,c\n2nd,3rd,1st\n1.0,2.0,3.0\n", ["cab", "abc"]),
        ("a,b,c,d\n,2,1,4\nNA,1,,\n", ["cbd", "b"]),
        ("ranking\nB;A;C;\nC;B;\n", ["BAC", "CB"]),
        ("Question\nB;A;C\nC;B;A\n", ["BAC", "CBA"]),
        ("ranking\nb, a, c\nc, b, a\n", ["bac", "cba"]),
        ('id,order\n1,"b, a, c"\n2,"c, b, a"\n', ["bac", "cba"]),
        ("ranking\nb>a>c\nC > b > a\nc>a\n", ["bac", "cba", "ca"]),
        ("Title\nranking\nb\nb -> a\n", ["b", "ba"]),
        ("ranking\nb>a\nａ>b.\n", ["ba", "ab"]),
        ("b>a>c\nc>b>a\n", ["bac", "cba"]),
        ("b,a,c\nc,b,a\na,c,b\n", ["bac", "cba", "acb"]),
        ("Rank 2,Rank 1,Rank 3\na,b,c\nb,c\n", ["bac", "cb"]),
        ("Rank 1,Rank 2,Rank 3\n2,3,1\n3,1,\n", ["231", "31"]),
        ("winner,loser\na,b\nb,c\nc,a\n", ["ab", "bc", "ca"]),
        ("1,2,3\n2,1,3\n3,2,1\n", ["213", "321"]),
        ("ranking\nc>ab\nb>a>c\n", [["c", {"a", "b"}], "bac"]),
        ("ranking\nab>a>b\nb>ab>a\n", [["ab", "a", "b"], ["b", "ab", "a"]]),
        ("ranking\nb > a = c\na = b = c\n", [["b", {"a", "c"}], [{"a", "b", "c"}]]),
        ("ranking\n007>NA>None\n", [["007", "NA", "None"]]),
        (
            "1st,2nd,3rd\n007,NA,TRUE\n7,None,FALSE\n",
            [["007", "NA", "TRUE"], ["7", "None", "FALSE"]],
        ),
        ("ranking\na>A>b\nA>b>a\n", ["aAb", "Aba"]),
        ("Favourite,2nd,3rd\nb,a,c\nb,c,a\nc,a,b\n", ["bac", "bca", "cab"]),
        ("1st,2nd,Last\nb,a,c\nc,b,a\n", ["bac", "cba"]),
        ("1st chioce,2nd choice,3rd choice\nb,a,c\nc,b,a\n", ["bac", "cba"]),
        ("Q [Most],Q [2nd],Q [3rd],Q [Least]\nb,a,c,d\nc,d,b,a\n", ["bacd", "cdba"]),
        ("1st,2nd,age,3rd\nb,a,31,c\nc,b,45,a\n", ["bac", "cba"]),
        ("1st,2nd,3rd,Usual\nb,a,c,a\nc,b,a,c\n", ["bac", "cba"]),
        ("Your 3rd pick,Your 2nd pick,Your 1st pick\nb,a,c\nc,b,a\n", ["cab", "abc"]),
        ("rank_0,rank_1,rank_2\nb,c,a\n", ["bca"]),
        ("a,b,c\n1=,1=,3\n3,1,2\n", [[{"a", "b"}, "c"], "bca"]),
        ("ranking\na,b,c\n2,3,1\n1,3,2\n", ["cab", "acb"]),
        ("Top 1,Top 2,Top 3\n2,3,1\n", ["231"]),
        ("1st,2nd,3rd\nb,a,-\nc,N/A,N/A\na,c,b\n", ["ba", "c", "acb"]),
        ("Q\n>1 h;a;b;\nb;>1 h;a;\n", [[">1 h", "a", "b"], ["b", ">1 h", "a"]]),
        ("id,Q\n1,x > 1;a;b\n2,b;x > 1;a\n", [["x > 1", "a", "b"], ["b", "x > 1", "a"]]),
        ("ranking\nE=m;a;b;\n", [["E=m", "a", "b"]]),
        ("ranking\nc=a;b;\nb;c;a;\n", [[{"a", "c"}, "b"], "bca"]),
        ("ranking\nb ≻ c ≻ a\n", ["bca"]),
        ('ranking\n"1. b, 2. c, 3. a"\n"1. c, 2. a"\n', ["bca", "ca"]),
        ("ranking\n2. b;1. a;\n1. a;2. b;\n", [["2. b", "1. a"], ["1. a", "2. b"]]),
        ("Size [10],Size [20],Size [30]\n2,3,1\n", [["30", "10", "20"]]),
        ("Q [a],Q [b],Q [c]\n2,3 - Least liked,1 - Most liked\n1 (best),2,3\n", ["cab", "abc"]),
        ("a,b,c\n02,03,01\n", ["cab"]),
        ("a,b,c\n1.5,1.5,3\n3,1,1\n", [[{"a", "b"}, "c"], [{"b", "c"}, "a"]]),
    ],
)
def test_ways_of_typing(read, text, orders):
    assert to_orders(read(text).ranks) == [list(order) for order in orders]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,c\n42,48,47\n50,41,43\n", {}, "scores or ranks.*layout='scores'"),
        ("a,b,c\n0,1,2\n2,0,1\n", {}, "layout='scores'"),
        ("1,2,3\n2,3,1\n", {}, "layout='ranks'.*layout='orders'"),
        ("V1,V2,V3\n2,3,1\n", {}, "do not say"),
        ("2,3,1\n1,2,3\n", {}, "header=False"),
        ("x,y\na>b,c>d\nb>a,d>c\n", {}, "ranking='x'.*ranking='y'"),
        ("a,b,c,x,y\n2,3,1,1,2\n1,2,3,2,1\n", {}, "ranking='a..c'.*ranking='x..y'"),
        ("price,weight,size\n2,3,1\n1,2,3\n3,1,2\n", {}, "'weight' is named like a weight"),
        ("ranking\na>b\n\nb>a>b\n", {}, "Line 4, column 'ranking': item 'b' is listed twice"),
        ("1st,2nd,3rd\na,b,c\na,A,b\n", {}, "Line 3, column '2nd': item 'a' is listed twice"),
        ("ranking\na>b\na>>b\n", {}, "Line 3.*missing"),
        ("ranking\na>b>c\nb;a;c\n", {}, "Line 3.*another mark"),
        ("ranking\na<b<c\n", {}, "Line 2.*best first"),
        ("a,b,c\n1,2,3\n2,x,1\n3,1,2\n", {}, "Line 3, column 'b': 'x' is not a position"),
        ("a,b,c\n1,2,3\n2,1\n3,1,2\n", {}, "Line 3 has 2 cells"),
        ("a,b,c\n1,2,3\n2,1,3,4\n3,1,2\n", {}, "Line 3 has 4 cells"),
        ("a,b,c\n" + "1,2,3\n" * 300 + "2,1,3,4\n", {}, "Line 302 has 4 cells"),
        ("a,b,c\n" + "1,2,3\n" * 300 + "2,0,1\n", {}, "Line 302, column 'b': 0 is not a position"),
        ('x,ranking\n"one\ntwo",a>b\n"three,b>a\n', {}, "Line 4 opens a quote"),
        ("ranking,count\na>b,3\nb>a,-1\n", {}, "Line 3, column 'count'"),
        ("x;ranking\n1,234;a>b\n", {}, "decimal=','"),
        ("a,b,c\n" + "2,3,1\n" * 30 + "60,90,30\n", {}, "Line 32 holds no ranking"),
        ("a,a,b\n1,2,3\n", {}, "'a' is used twice"),
        ("2nd,3rd\nb,a\nc,b\n", {}, "best first in ranking="),
        ("Worst,Middle,Best\nb,a,c\nc,b,a\n", {}, "best first in ranking="),
        ("R1,R2,R3\n2,3,1\n", {}, "do not say"),
        ("id,ranking\n1,BAC\n2,CAB\n", {}, "Line 2.*no mark between items"),
        ("ranking\nb a c\nc a b\n", {}, "no mark between items"),
        ("ranking\n40: a>b>c\n7: b>a>c\n", {}, "Line 2.*'count'"),
        ('id,ranking\n1,"a > {b, c}"\n', {}, "Line 2.*'=' for a tie"),
        ('id,ranking\n1,"a, (b, c)"\n', {}, "Line 2.*brackets"),
        ("Q [a],Q [b],Q [c]\nMiddle,Most,Least\nMost,Least,Middle\n", {}, "places rather than"),
        ("Q [a],Q [b],Q [c]\n2,3 (best),1 (worst)\n", {}, "Line 2.*larger is better"),
        ("a,b,c\n1,2,0\n1,0,2\n", {}, "If 0 means unranked"),
        ("who,a,b,c\nx,2,3,1\ny,1,2,3\nMean,1.5,2.5,2\n", {"layout": "scores"}, "Line 4.*summary"),
        ("id,item,rank\n1,a,95.5\n1,b,20.1\n", {}, "higher_is_better"),
        ("a,b,c,mood\n" + "2,1,,4\n,1,2,4\n1,,2,3\n" * 3, {}, "'mood' could be items"),
        ("sex,a,b,c\n" + "1,1,,\n2,,1,\n2,,,1\n" * 3, {}, "'sex' could be items"),
        ("score_a,score_b,score_c\n3,1,2\n", {}, "larger is better"),
        ("Rank (2 = best) [a],Rank (2 = best) [b]\n2,1\n", {}, "larger is better"),
        ("who,1st,2nd\nx,a,b\nwho,1st,2nd\ny,b,a\n", {}, "Line 3 repeats the header"),
        ("a,b\n1,2\na,b\n2,1\n", {}, "Line 3 repeats the header"),
        ("", {}, "empty"),
        ("a,b,c\n", {}, "no rows"),
        ("a,b\n1,2\n", {"ranking": ["a", "z"]}, "'z', which is no column"),
        (
            "s,m,v\n1,a,5\n1,b,6\n",
            {"id_column": "s", "item_column": "m", "value_column": "v"},
            "higher_is_better",
        ),
        ("id,item,rank\n1,a,1\n1,a,2\n", {}, "Line 3, column 'item': item 'a' is listed twice"),
    ],
)
def test_doubts_and_faults_are_named(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize("n_items", [3, 5, 8, 25])
def test_ratings_are_never_taken_for_ranks(read, rng, n_items):
    ratings = rng.integers(1, 6, (60, n_items))
    with pytest.raises(ValueError, match="layout='scores'"):
        read(block(ratings))
    assert_array_equal(
        read(block(ratings), layout="scores").ranks.to_numpy().argmin(1), ratings.argmax(1)
    )


@pytest.mark.parametrize("kind", ["full", "top three", "some ties"])
@pytest.mark.parametrize("name", ["flag", "Progress", "Duration", "age", "site", "count"])
def test_a_neighbouring_column_is_no_item(read, rng, kind, name):
    ranks = random_ranks(rng, 60, 5)
    ranks = {"full": ranks, "top three": np.where(ranks > 3, np.nan, ranks)}.get(kind, ranks)
    if kind == "some ties":
        ranks[:4] = np.minimum(ranks[:4], 4)
    low, high = {"flag": (0, 2), "Progress": (100, 101), "age": (18, 80), "site": (1, 4)}.get(
        name, (1, 7)
    )
    data = read(block(ranks, **{name: rng.integers(low, high, 60)}))
    assert_array_equal(data.ranks, ranks)
    assert (name in data.features) == (name in ("flag", "age", "site"))


def test_weights_and_ids_are_announced(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text(
        "Respondent ID,when,x,ranking,Count\n007,2026-01-05,1,a>b,3\n008,2026-01-06,,b,2\n"
    )
    with pytest.warns(DataWarning) as caught:
        data = read_rankings(path, unranked="last")
    assert "'Respondent ID', 'when'" in str(caught[0].message)
    assert "'Count' holds counts of voters" in str(caught[1].message)
    assert (data.weights.tolist(), list(data.features)) == ([3, 2], ["x"])
    assert data.ids["Respondent ID"].tolist() == ["007", "008"]
    assert data.ranks.to_numpy().tolist() == [[1, 2], [2, 1]]
    kept = read_rankings(
        path, weights="count", time=False, unranked="last", features=["when", "respondent id"]
    )
    assert list(kept.features) == ["Respondent ID", "when", "x"]


@pytest.mark.parametrize(
    ("text", "options", "note"),
    [
        ("a,b,c,wave\n" + "2,3,1,4\n1,2,3,4\n" * 4, {}, "'wave' went in with the items"),
        ("gender,a,b\n1,5,2\n2,1,4\n", {"layout": "scores"}, "'gender' went in with the items"),
        ("a,b,c\n1,2,0\n1,0,2\n", {"layout": "ranks"}, "0 was read as first place"),
        ("1st,2nd,Owns\na,b,c\nc,d,a\n", {}, "'Owns' names items too"),
        ("1st,2nd\na,b\nb,NA\n", {}, "'NA' was read as an item"),
        (
            "1st,2nd,3rd\na,b,c\nb,c,a\n\nCollected in May\n",
            {},
            "last row names 'Collected in May'",
        ),
        ('ranking\n"2,3,1"\n', {}, "read as items, listed best first"),
        ('age,Pets\n1,"cat, dog"\n2,"cat, eel"\n3,"dog, eel"\n', {}, "ticked boxes"),
        ("ranking,votes,x\na>b,40,1\nb>a,7,2\n", {}, "weights='votes'"),
        ("ranking,buys\na>b,Yes\nb>a,yes\n", {}, "both 'Yes' and 'yes'"),
        ("ranking,price\na>b,$5\nb>a,$7\n", {}, "'$5' lost their unit"),
    ],
)
def test_what_may_be_a_misreading_is_noted(read, text, options, note):
    notes = read(text, unranked="unknown", **options).notes
    assert [note in own for own in notes] == [True]


def test_codes_stay_as_typed(read):
    codes = {
        "zip": ["01234", "90210"],
        "tel": ["+4412345", "5"],
        "iban": ["1" * 20, "1" * 19 + "2"],
    }
    text = pd.DataFrame(codes).assign(ranking="a>b").to_csv(index=False)
    assert read(text).features.to_dict("list") == codes


def test_options_settle_the_doubts(read):
    assert to_orders(read("ranking\nab\nc\n", layout="text").ranks) == [["ab"], ["c"]]
    assert to_orders(read("Worst,Best\na,b\n", ranking=["Best", "Worst"]).ranks) == [["b", "a"]]
    assert to_orders(read("a,b,c\n2,3 (best),1 (worst)\n", layout="scores").ranks) == [list("bac")]
    assert len(read("row_id,id,item,rank\n1,7,a,1\n1,7,b,2\n2,7,a,1\n").ranks) == 2
    assert to_orders(read("V1,V2,V3\n2,3,1\n", layout="ranks").ranks) == [["V3", "V1", "V2"]]
    assert to_orders(read("2,3,1\n", layout="orders", header=False).ranks) == [list("231")]
    assert to_orders(read("a,b,c,ok\n42,48,47,1\n1,2,3,0\n", layout="scores").ranks) == [
        list("bca"),
        list("cba"),
    ]
    assert list(read("a,b,c,x,y\n2,3,1,1,2\n", ranking="x..y").ranks) == ["x", "y"]
    assert read("x;ranking\n1,234;a>b\n", decimal=",").features["x"][0] == 1.234
    assert read("x;ranking\n1.234,5;a>b\n1.234;b>a\n").features["x"].tolist() == [1234.5, 1234]


def test_rows_past_those_that_settle_the_dialect(read):
    text = "kind,a,b\n" + "007,2,1\n" * 210 + "\n\n\n\nx,1,\n,1,2\n\n\n\n"
    data = read(text, features="kind")
    assert to_orders(data.ranks)[-3:] == [["b", "a"], ["a"], ["a", "b"]]
    assert data.features["kind"].fillna("").tolist()[-3:] == ["007", "x", ""]
    with pytest.raises(ValueError, match="Line 212 has 4 cells"):
        read(text.replace("\n\n", "\nx,1,2,3\n", 1))


@pytest.mark.parametrize("layout", ["ranks", "text", "orders"])
@pytest.mark.parametrize("n_items", [5, 130])
def test_long_and_wide_files(tmp_path, rng, layout, n_items):
    ranks = pd.DataFrame(random_ranks(rng, 700, n_items)).add_prefix("é")
    ranks.iloc[-1] = [1, 1, 2, *[np.nan] * (n_items - 3)]
    features = pd.DataFrame({"size": np.arange(700) // 20})
    write_rankings(ranks, tmp_path / "a.csv", layout, features=features)
    data = read_rankings(tmp_path / "a.csv", unranked="unknown")
    pd.testing.assert_frame_equal(data.ranks, ranks)
    pd.testing.assert_frame_equal(data.features, features)


def test_sep_overrides_the_guess(read):
    text = "who:ranking\nx, y:b>a\nz, w:a>b\n"
    assert to_orders(read(text, sep=":").ranks) == [["b", "a"], ["a", "b"]]
    with pytest.raises(ValueError, match="not one mark"):
        read(text, sep="::")
    with pytest.raises(ValueError, match="sep= does not apply"):
        read(workbook(Data=[["a", "b"], [2, 1]]), sep=",")


def test_floats_survive_exactly(read, rng):
    frame = pd.DataFrame({"x": rng.normal(size=300), "ranking": "a>b"})
    assert_array_equal(read(frame.to_csv(index=False)).features["x"], frame["x"])


def test_errors_and_notes_carry_their_options(read):
    def spelt(message):
        return message.spell(lambda option: f"<{option.name} {option.value}>")

    with pytest.raises(ValueError, match="file.csv") as caught:
        read("sort by=name,sheet=2\n42,48\n50,41\n")
    message = spelt(caught.value.args[0])
    assert "'sort by=name', 'sheet=2'" in message and "<layout scores>" in message
    notes = read("ranking,votes,x\nthé>b,40,1\nb>thé,7,2\n".encode("cp1252")).notes
    assert "<encoding None>" in spelt(notes[0]) and "<weights votes>" in spelt(notes[1])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_known_unless_it_is_a_few_characters(read, encoding):
    for text in (CLEAN["orders"], CLEAN["ranks"]):
        assert to_orders(read(text.encode(encoding)).ranks) == ORDERS
    with pytest.raises(ValueError, match=f"encoding=.*{encoding}"):
        read("a>b\n".encode(encoding))
    assert to_orders(read(CLEAN["ranks"].encode(encoding), encoding=encoding).ranks) == ORDERS


def test_blank_rows_among_often_repeated_names_are_left_out(read):
    data = read("1st,2nd,3rd\n" + 'b,c,a\n,,\n\t,\t,\t\n" "," "," "\n\n,a,b\n' * 30)
    assert to_orders(data.sparse) == [list("bca"), list("ab")] * 30
