"""Matches, best and worst, long and transposed tables, ballots; and the advice that reads them."""

import dataclasses
import io
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from permlearn import SparseRankings, read_rankings, to_orders, write_rankings
from permlearn.io import RankingData

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


def words(data):
    """The rows as 'b>a=c'."""
    spell = lambda tie: "=".join(sorted(tie)) if isinstance(tie, set) else tie  # noqa: E731
    return " ".join(">".join(map(spell, order)) or "-" for order in to_orders(data.sparse))


def advised(read, text, **options):
    """The options with a value that the error names, in order."""
    with pytest.raises(ValueError) as caught:
        read(text, **options)
    parts = [part for part in caught.value.args[0].parts if not isinstance(part, str)]
    return [(part.name, part.value) for part in parts if part.value is not None]


def matches(header, *outcomes):
    """p meets q, q meets r, and r meets p."""
    rows = zip(("p,q", "q,r", "r,p"), outcomes, strict=True)
    return header + "\n" + "".join(f"{sides},{outcome}\n" for sides, outcome in rows)


@pytest.mark.parametrize(
    "text",
    [
        matches("left,right,winner", "right", "left", "tie"),
        matches("model_a,model_b,winner", "model_b", "model_a", "tie (bothbad)"),
        matches("home_team,away_team,result", "Away", "home win", "draw"),
        matches("HomeTeam,AwayTeam,FTR", "A", "H", "D"),
        matches("White,Black,Result", "0-1", "1-0", "½-½"),
        matches("White,Black,Result", "0-1", "1-0", "1/2-1/2"),
        matches("home,away,score", "2:10", "3:1", "2:2"),
        matches("team,opponent,result", "L", "W", "T"),
        matches("player1,player2,winner", "q", "Q", "draw"),
        matches("player1,player2,loser", "p", "r", "draw"),
        matches("player1,player2,winner", "2", "1", "X"),
        matches("top_item,bottom_item,choice", "bottom", "top", "neither"),
        matches("first,second,outcome", 0, 1, 0.5),
        matches("north,south,winner", "q", "q", "tie"),
        matches("home,away,away_win", 1, 0, 0.5),
        matches("team1,team2,score1,score2", "0,2", "10,9", "1,1"),
        matches(
            "home,away,home_goals,away_goals,home_shots,away_shots", "0,2,9,1", "1,0,1,9", "1,1,3,4"
        ),
        matches(
            "model_a,model_b,winner_model_a,winner_model_b,winner_tie", "0,1,0", "1,0,0", "0,0,1"
        ),
        matches("team1,team2,toss_winner,winner", "p,q", "r,q", "p,tie"),
        "loser,winner,draw\np,q,0\nr,q,0\np,r,1\n",
        "winner,right,left\nright,q,p\nleft,r,q\ntie,p,r\n",
    ],
)
def test_ways_of_saying_who_won(read, text):
    data = read(text)
    assert (data.layout, words(data), data.weights.tolist()) == ("pairs", "q>p q>r p=r", [1, 1, 1])


def test_a_column_goes_by_name_or_by_side(read):
    assert words(read("model_a,model_b,winner\nB,A,A\nC,B,C\nA,C,C\n")) == "A>B C>B C>A"
    assert words(read("model_a,model_b,winner\nB,A,A\nC,D,B\nD,C,A\n")) == "B>A D>C D>C"
    assert words(read("item1,item2,choice\n2,1,1\n3,4,2\n4,5,1\n")) == "2>1 4>3 4>5"
    assert words(read("id,winner_id,loser_id\n1,07,9\n2,9,11\n")) == "07>9 9>11"


def test_matches_keep_their_features_and_their_sides(read):
    data = read("judge,left,right,winner,length\nx,b,a,right,3\nx,b,c,tie,4\ny,c,a,left,5\n")
    assert data.columns == ("left", "right", "winner")
    assert data.features.to_dict("list") == {"judge": ["x", "x", "y"], "length": [3, 4, 5]}
    assert data.sparse._table.swapped.tolist() == [True, False, False]
    assert data.notes == ()


def test_counts_of_wins_become_weights(read):
    text = "home,away,home wins,away wins,draws,wet,count\np,q,3,0,1,1,2\nq,p,0,2,0,0,1\n"
    data = read(text)
    assert (words(data), data.weights.tolist()) == ("p>q p=q p>q", [6, 2, 2])
    assert data.features["wet"].tolist() == [1, 1, 0]
    named = read("u,v,x,y\n1,2,3,1\n", ranking="u,v", wins=["x", "y"])
    assert (words(named), named.weights.tolist()) == ("1>2 2>1", [3, 1])


def test_rows_that_are_no_match_are_counted(read):
    rows = "p,q,left,1\nq,q,left,2\n,p,left,3\nq,r,,4\nr,q,right,5\nr,p,tie,6\n"
    data = read("left,right,winner,x\n" + rows)
    assert (words(data), data.features["x"].tolist()) == ("p>q q>r p=r", [1, 5, 6])
    assert [note[-9:] for note in data.notes] == [f" Line {line})." for line in (4, 3, 5)]
    with pytest.raises(ValueError, match="Line 8, column 'winner': 'lft' names neither side"):
        read("left,right,winner,x\n" + rows + "p,q,lft,7\n")


TRICOT = "id,kind_a,kind_b,kind_c,best,worst\n1,p,q,r,{},{}\n2,s,r,q,{},{}\n"
MAXDIFF = """ResponseID,Q1_1,Q1_2,Q1_3,Q1_5,DO-Q-Q1
ResponseID,Soup-p,Soup-q,Soup-r,Soup-s,Display Order
{'ImportId': 'a'},{'ImportId': 'b'},{'ImportId': 'c'},{'ImportId': 'd'},{'ImportId': 'e'},{}
R_1,2,,1,,3|1|2
R_2,,,2,1,5|3|2
"""


@pytest.mark.parametrize(
    "text",
    [
        TRICOT.format("C", "A", "a", "b"),
        TRICOT.format("r", "p", "s", "r"),
        TRICOT.format(3, 1, 1, 2),
        TRICOT.format("kind_c", "kind_a", "kind_a", "kind_b"),
        MAXDIFF,
    ],
)
def test_best_and_worst(read, text):
    data = read(text)
    assert (data.layout, words(data)) == ("best_worst", "r>q>p s>q>r")


def test_the_items_between_best_and_worst_tie(read):
    text = "o1,o2,o3,o4,most,least\np,q,r,s,q,p\np,q,r,t,t,\nq,r,s,t,s,s\nt,s,p,,p,t\n"
    data = read(text)
    assert words(data) == "q>r=s>p t>p=q=r - p>s>t"
    assert "Line 4, column 'most': 's' is both best and worst" in data.notes[0]
    with pytest.raises(ValueError, match="Line 6, column 'least': 'z' is none of the items"):
        read(text + "p,q,r,s,q,z\n")
    top_two = MAXDIFF.replace("3|1|2", "3|1|2|5").replace("5|3|2", "5|3|2|1")
    assert words(read(top_two)) == "r>p s>r"


@pytest.mark.parametrize(
    ("text", "orders"),
    [
        ("1st,2nd,3rd\nq,undervote,p\novervote,p,skipped\n", "q>p p"),
        ("Rank 1,Rank 2,Rank 3\nq,p,q\np,p,Undervote\n", "q>p p"),
        ("Rank 1,Rank 2,Rank 3\nP,q,undervote\np,p,p\n", "p>q p"),
        (
            'Mayor Choice 2 (7),Mayor Choice 1 (4)\n"p, x","q, y"\n"q, y","r, z"\n',
            "q, y>p, x r, z>q, y",
        ),
        ("id,item,rank\n1,p,3\n1,q,2\n1,p,1\n2,$UNDERVOTE,1\n2,$UNDERVOTE,2\n2,q,3\n", "p>q q"),
        ("id,item,rank\n1,p,DNF\n1,q,2\n1,r,1\n", "r>q"),
        ("Zeit,Q [p],Q [q],Q [r]\n1,Platz 2,Platz 3,Platz 1\n", "r>p>q"),
        ("x,y,z\nq,r,p\nr,p,q\nq,p,r\n", "q>r>p r>p>q q>p>r"),
        ("Item 1,Item 2,Item 3\n2,3,1\n", "Item 3>Item 1>Item 2"),
        ("V1,V7,Q1_1,Q1_2,Q1_3\nResponseID,Status,Q-p,Q-q,Q-r\nR,0,2,3,1\nS,1,1,2,3\n", "r>p>q"),
        (
            "StartDate,Status,Q_1,Q_2,Q_3\nStart Date,Type,Q - Choice 1,Q - Choice 2,Q - Choice 3\n"
            "x,Spam,1,2,3\nx,IP Address,2,3,1\nx,Survey Preview,1,2,3\n",
            "Choice 3>Choice 1>Choice 2",
        ),
    ],
)
def test_ballots_and_forms_that_need_no_options(read, text, orders):
    assert words(read(text)) == orders


ARFF = "@relation r\n@attribute task string\n@attribute solver string\n@attribute runtime numeric\n"


@pytest.mark.parametrize(
    ("text", "follow", "orders"),
    [
        (
            "model,t1,t2\np <x> v1,0.3,0.9\nq <x> v1,0.6,0.1\n",
            slice(9),
            "q <x> v1>p <x> v1 p <x> v1>q <x> v1",
        ),
        ("name,ann,bo\np,2,3\nq,3,1\nr,1,2\n", slice(9), "r>p>q q>r>p"),
        ("who,ann,bo\np,7.5,3\nq,9,1\n", slice(3, 5), "q>p p>q"),
        ("X,Y\np,q\nq,r\nr,p\ns,t\n", slice(9), "p>q>r>s q>r>p>t"),
        ("X,Y,Z\np,p,p\nq,r,q\nr,q,s\ns,,r\n", slice(9), "p>q>r>s p>r>q p>q>s>r"),
        (
            "Track,Pos,Driver,Laps\nx,1,q,9\nx,NC,p,2\nx,2,r,9\ny,1,p,8\ny,2,q,8\n",
            slice(9),
            "q>r p>q",
        ),
        ("ballot,rank,name\nb,1,q\nb,2,p\nc,1,p\nc,2,q\nd,1,q\n", slice(9), "q>p p>q q"),
        (ARFF + "@data\nx,p,9\nx,q,2\ny,p,1\ny,q,4\n", slice(9), "q>p p>q"),
        ("task,model,accuracy\nx,p,.5\nx,q,.7\ny,p,.9\ny,q,.8\n", slice(9), "q>p p>q"),
        ("id,G1Q2_1,G1Q2_2,G1Q2_3\n9,2,3,1\n", slice(1, 2), "2>3>1"),
        ("Sija 1,Sija 2,Sija 3\n2,3,1\n", slice(1, 2), "2>3>1"),
        ("Designs [1],Designs [2],Designs [3]\n2,3,1\n", slice(1), "3>1>2"),
        ("Designs [1],Designs [2],Designs [3]\n2,3,1\n", slice(1, 2), "2>3>1"),
        (
            "Q [p],Q [q],Q [r]\nSija 2,Sija 3,Sija 1\nSija 1,Sija 2,Sija 3\n",
            slice(1),
            "r>p>q p>q>r",
        ),
        ("x,y,z\np,q,r\nq,s,t\np,t,q\n", slice(1), "p>q>r q>s>t p>t>q"),
        (matches("left,right,label", 0, 1, 1), slice(1), "q>p q>r r>p"),
        (matches("left,right,label", 0, 1, 1), slice(2), "p>q r>q p>r"),
        (matches("left,right,label", -2, 1, 0), slice(1), "q>p q>r p=r"),
        (matches("left,right,Sieger", "q", "q", "r"), slice(1), "q>p q>r r>p"),
        (matches("home,away,crowd", 10, 20, 30), slice(1), "p>q q>r r>p"),
        (
            matches("a,b,a sets,b sets,a points,b points", *["0,2,9,8"] * 3),
            slice(1, 2),
            "p>q q>r r>p",
        ),
        (
            "v1,v2,v3,size_best,size_worst,taste_best,taste_worst\np,q,r,A,B,C,A\n",
            slice(2, 4),
            "r>q>p",
        ),
    ],
)
def test_the_advice_gives_the_right_answer(read, text, follow, orders):
    assert words(read(text, **dict(advised(read, text)[follow]))) == orders


def test_transposed_tables(read):
    text = "Rank,Model,Lab,Average,t1,t2\n1,q,x,5.5,9,2\n2,p,x,3,DNF,3\n3,r,y,1,1,1\n"
    data = read(text, layout="scores", transpose=True)
    assert (words(data), list(data.ranks)) == ("q>r p>q>r", ["q", "p", "r"])
    assert (data.columns, data.ids["column"].tolist()) == (("t1", "t2"), ["t1", "t2"])
    assert "Left out 'Rank', 'Lab', 'Average'" in data.notes[1]
    options = {"layout": "scores", "transpose": True, "higher_is_better": False}
    assert words(read(text, ranking="t2", **options)) == "r>q>p"
    assert "transpose=True" in read("Model,t1,t2\nq,9,2\np,3,4\n", layout="scores").notes[0]
    assert words(read("#,X,Y\n1,p,q\n2,q,p\n3,r\n", transpose=True)) == "p>q>r q>p"
    with pytest.raises(ValueError, match="Line 4, column 'Model': item 'q' is listed twice"):
        read(text.replace("3,r", "3,q"), **options)


def test_a_driver_without_a_result_may_be_last(read):
    assert words(read("id,item,rank\n1,p,DQ\n1,q,2\n1,r,1\n", unranked="last")) == "r>q>p"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("O1:1:p,O2:1:q,O3:2:p,O4:2:q\n1,0,0,1\n0,1,1,0\n", {}, "tick each item.*not read"),
        ("A\tL1\tRANKED\tp\tq\tr\nB\tL2\tRANKED\tq\nB\tL3\tRANKED\tr\tp\n", {}, "own form"),
        ("who,a,b,c\nx,2,3,1\ny,1,2,3\nTotal,3,5,4\n", {}, "Line 4.*'Total' looks like a summary"),
        ("1st,2nd\np,q\nq,q\n", {}, "'q' is listed twice"),
        ("x,y\n1,2\n", {"layout": "pairs"}, "two sides.*ranking="),
        ("x,y,z\np,q,r\nq,p,r\n", {"layout": "best_worst"}, "ranking=.*result="),
        (matches("a,b,c", 1, 0, 1), {"layout": "ranks", "result": "c"}, "result= does not apply"),
        (matches("left,right,label", 1, 0, 1), {"ranking": "left,right"}, "result='label'"),
        (matches("a,b,x", 1, 0, 1), {"wins": "x"}, "wins= takes 2 or 3"),
        (matches("a,b,x,y", "1,-1", "1,1", "1,1"), {"wins": "x,y"}, "Line 2.*not a count"),
    ],
)
def test_refusals_name_the_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


BLT = (
    '4 1\n-2\n(x) 3 4 2 1 0\n1.5 3 - 1=4 0 # A tie\n0\n"p" "Party"\n"q"\n"r ""R"""\n"s"\n"Title"\n'
)


def test_blt(read):
    data = read(BLT, "votes.txt")
    assert (words(data), data.weights.tolist()) == ('s>p r "R">p=s', [3, 1.5])
    assert (data.layout, data.notes) == ("blt", ("Left out 'q', who withdrew.",))
    for wrong, message in [
        ("3 4 2 5 0", "item 5 is undeclared"),
        ("3 4 2 1", "should be a weight"),
    ]:
        with pytest.raises(ValueError, match=f"Line 3.*{message}"):
            read(BLT.replace("3 4 2 1 0", wrong), "votes.blt")


def test_cells_whose_value_is_not_stored(read):
    def saved(edit):
        book, stream = openpyxl.Workbook(), io.BytesIO()
        for row in [["Title"], ["a", "b", "c"], [2, 3, 1], [1, 2, 3]]:
            book.active.append(row)
        book.active.merge_cells("A1:C1")
        edit(book.active)
        book.save(stream)
        return read(stream.getvalue()).notes[1:]

    assert saved(lambda sheet: None) == ()
    assert "cell B4, is merged" in saved(lambda sheet: sheet.merge_cells("A4:B4"))[0]
    assert "cell B4, holds a formula" in saved(lambda sheet: sheet.cell(4, 2, "=1+1"))[0]

    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    error = text.replace(">", ' office:string-value="" x:value-type="error">', 1)
    rows = [map(text.format, "ab"), map(text.format, "21"), [error.format("#N/V"), text.format(1)]]
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    spaces = " ".join(f'xmlns:{name}="{name}"' for name in ("office", "table", "text", "x"))
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="s">{body}</table:table>'
        archive.writestr("content.xml", f"<office:body {spaces}>{table}</office:body>")
    with pytest.raises(ValueError, match="Row 3 of 's', column 'a': '#N/V'"):
        read(stream.getvalue())


def test_ranking_data_is_dense_only_when_asked(read):
    data = read(matches("left,right,winner", "right", "left", "tie"))
    assert "3 rankings of 3 items" in repr(data) and "ranks" not in vars(data)
    assert_array_equal(pickle.loads(pickle.dumps(data)).ranks, data.ranks)
    assert_array_equal(data.ranks, [[2, 1, np.nan], [np.nan, 1, 2], [1, np.nan, 1]])
    assert words(dataclasses.replace(data, ranks=data.ranks[:1])) == "q>p"
    built = RankingData(data.ranks, data.features, data.weights, data.ids, "ranks")
    assert built.ranks is data.ranks and words(built) == words(data)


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


def test_public_matches(data_dir):
    votes = pd.read_csv(data_dir / "comparisons/llmfao.csv")
    points = votes["winner"].map({"left": 1, "right": 0, "tie": 0.5})
    data = read_rankings(data_dir / "comparisons/llmfao.csv")
    assert to_orders(data.sparse) == to_orders(
        SparseRankings.from_pairs(votes["left"], votes["right"], points)
    )
    assert list(data.features) == ["prompt", "worker"]
    for name, n_items, n_games in [
        ("comparisons/football", 337, 49_520),
        ("models/beach_preferences", 15, 1442),
        ("models/baseball", 7, 273),
        ("models/pudding", 6, 745),
    ]:
        data = read_rankings(data_dir / f"{name}.csv")
        assert (data.layout, data.sparse.shape[1], data.weights.sum()) == (
            "pairs",
            n_items,
            n_games,
        )


@pytest.mark.parametrize("higher", [True, False])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("p,q\n7.5,0\n,2\n", {"layout": "scores"}),
        ("model,t1,t2\np,7.5,\nq,0,2\n", {"layout": "scores", "transpose": True}),
        ("id,item,time\n1,q,0\n1,p,7.5\n2,q,2\n", {"value_column": "time"}),
    ],
)
def test_scores_are_kept_as_measured(read, text, options, higher):
    data = read(text, higher_is_better=higher, unranked="last", **options)
    assert (list(data.scores), data.higher_is_better) == (["p", "q"], higher)
    assert_array_equal(data.scores, [[7.5, 0], [np.nan, 2]])
    assert read("p,q\n2,1\n").scores is None


@pytest.mark.parametrize(
    ("text", "options", "orders"),
    [
        ("white,black,red,x,vote\n2,3,1,9,1\n3,1,2,8,2\n", {}, "red>white>black black>red>white"),
        ("a,b,x,label\n2,1,9,1\n1,2,8,2\n", {"ranking": "a,b"}, "b>a a>b"),
        ("Rank 1,Rank 2,label\np,q,1\nq,r,2\nr,p,2\n", {}, "p>q q>r r>p"),
        ("Rank 1,Rank 2,label\np,q,1\nq,r,0\nr,p,0\n", {}, "p>q q>r r>p"),
        ("a,b,label,ranking\n4,7,1,p>q\n5,9,2,q>p\n", {}, "p>q q>p"),
        ("1st,2nd,3rd,best,worst\np,q,r,p,r\nq,r,s,q,s\n", {}, "p>q>r q>r>s"),
    ],
)
def test_columns_that_only_look_like_sides(read, text, options, orders):
    data = read(text, **options)
    assert words(data) == orders and data.layout in ("ranks", "orders", "text")


def test_lines_around_the_headers_of_matches_and_surveys(read):
    text = "Votes\n" + matches("left,right,winner", "right", "left", "tie")
    assert words(read(text)) == "q>p q>r p=r"
    assert words(read(MAXDIFF.replace("\n", "\n\n"))) == "r>q>p s>q>r"


def test_a_judge_typed_in_two_ways_is_noted(read):
    assert "both 'Ann' and 'ann'" in read("judge,item,rank\nAnn,p,1\nann,q,2\n").notes[0]


def test_an_unfinished_game_has_no_result(read):
    data = read("White,Black,Result\na,b,0-1\nb,c,*\nc,a,1/2-1/2\na,c,Postponed\nb,c,1-0\n")
    assert words(data) == "b>a a=c b>c"
    assert "2 row(s) that have no result" in data.notes[0]
