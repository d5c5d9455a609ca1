"""Files of matches: two sides and a result."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from file_samples import matches, words
from numpy.testing import assert_array_equal

from permlearn import SparseRankings, read_rankings, to_orders
from permlearn.io import RankingData

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


@pytest.mark.parametrize(
    "text",
    [
        matches("left,right,winner", "right", "left", "tie"),
        matches("model_a,model_b,winner", "model_b", "model_a", "tie (bothbad)"),
        matches("home_team,away_team,result", "Away", "home win", "draw"),
        matches("model_a,model_b,winner", "model_b", "model_a", "both_bad"),
        matches("model_a,model_b,winner", "model_b", "model_a", "inconclusive"),
        matches("model_a,model_b,score", "B>>A", "[[A>B]]", "A=B"),
        matches("model_a,model_b,verdict", "A<B", "B<<A", "B=A"),
        matches("home,away,points", 0, 3, 1),
        matches("white,black,white_result,black_result", "timeout,win", "win,resigned", "x,x"),
        matches("team,opponent,points,opp_points", "90,99", "101,80", "70,70"),
        matches("Team,Opponent,GF,GA", "0,2", "1,0", "1,1"),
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
    assert data.notes == ("Concluded that rows are related by 'judge' (if not, see groups=False).",)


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


def test_an_unfinished_game_has_no_result(read):
    data = read("White,Black,Result\na,b,0-1\nb,c,*\nc,a,1/2-1/2\na,c,Postponed\nb,c,1-0\n")
    assert words(data) == "b>a a=c b>c"
    assert "2 row(s) that have no result" in data.notes[0]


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


def test_ranking_data_is_dense_only_when_asked(read):
    data = read(matches("left,right,winner", "right", "left", "tie"))
    assert "3 rankings of 3 items" in repr(data) and "ranks" not in vars(data)
    assert_array_equal(pickle.loads(pickle.dumps(data)).ranks, data.ranks)
    assert_array_equal(data.ranks, [[2, 1, np.nan], [np.nan, 1, 2], [1, np.nan, 1]])
    assert words(dataclasses.replace(data, ranks=data.ranks[:1])) == "q>p"
    built = RankingData(data.ranks, data.features, data.weights, data.ids, "ranks")
    assert built.ranks is data.ranks and words(built) == words(data)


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


GAMES = [("p", "q", 2, 0), ("q", "r", 1, 1), ("r", "p", 0, 3), ("p", "q", 2, 0), ("q", "p", 0, 2)]


def log(header, respell=str):
    """Each game from the side of its visitors, and then of its hosts."""
    lines = [header]
    for day, (home, away, scored, conceded) in enumerate(GAMES, start=20):
        lines.append(f"2031-03-{day},{away},{respell(home)},Away,{conceded},{scored}")
        lines.append(f"2031-03-{day},{home},{respell(away)},Home,{scored},{conceded}")
    return "\n".join(lines)


def test_a_match_that_is_listed_from_both_sides_counts_once(read, follow):
    header = "date,team,opponent,venue,team_score,opponent_score"
    for text in (log(header), log(header).rpartition("\n")[0]):
        data = read(text)
        assert words(data) == "p>q q=r p>r p>q p>q"
        assert data.sparse._table.swapped[[0, 2, 4]].tolist() == [False, True, True]
    assert len(read(log("date,team1,team2,venue,score1,score2")).weights) == 5
    assert len(read(log("batch,team,opponent,venue,team_score,opponent_score")).weights) == 5
    respelt = log(header, lambda name: name.replace("p", "p FC"))
    assert words(follow(respelt)) == "p>q q=r p>r p>q p>q"


def test_a_judge_who_is_asked_in_both_orders_counts_twice(read):
    rows = "".join(f"{n},p,q,model_a\n{n},q,p,model_b\n" for n in range(6))
    assert len(read("question,model_a,model_b,winner\n" + rows).weights) == 12
