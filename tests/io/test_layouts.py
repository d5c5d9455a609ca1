"""How a table holds its rankings: best and worst, ballots, long and transposed tables, scores."""

import numpy as np
import pytest
from file_samples import MAXDIFF, words
from numpy.testing import assert_array_equal

from permlearn import to_orders

TRICOT = "id,kind_a,kind_b,kind_c,best,worst\n1,p,q,r,{},{}\n2,s,r,q,{},{}\n"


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
        ("1st,2nd,3rd\nq,undervote,p\novervote,p,skipped\n", "q>p p>q"),
        ("Rank 1,Rank 2,Rank 3\nq,p,q\np,p,Undervote\n", "q>p p>q"),
        ("Rank 1,Rank 2,Rank 3\nP,q,undervote\np,p,p\n", "p>q p>q"),
        (
            'Mayor Choice 2 (7),Mayor Choice 1 (4)\n"p, x","q, y"\n"q, y","r, z"\n',
            "q, y>p, x>r, z r, z>q, y>p, x",
        ),
        ("id,item,rank\n1,p,3\n1,q,2\n1,p,1\n2,$UNDERVOTE,1\n2,$UNDERVOTE,2\n2,q,3\n", "p>q q>p"),
        ("id,item,rank\n1,p,DNF\n1,q,2\n1,r,1\n1,s,DNS\n", "r>q>p"),
        ('1st,2nd,3rd\np|q,r,undervote\n"q\nr",p,q\n', "r>p=q p>q>r"),
        ("1st,2nd\np,q\np | q,q\n", "p>q q>p"),
        ("Mayor Choice 1 of 2,Mayor Choice 2 of 2\n12,11\n11,undervote\n", "12>11 11>12"),
        ("Mayor Choice 1 of 2,Mayor Choice 2 of 2\n702,701\n701,702\n", "702>701 701>702"),
        ("1st,2nd\n12,11.0\n11,undervote\n", "12>11 11>12"),
        ("user,Top 1,Top 2\na,907,15\nb,64,3310\nc,15,88\n", "907>15 64>3310 15>88"),
        ("V1,V7,Q1_1,Q1_2\nResponseID,Status,Q-p,Q-q\nR,32,2,1\nS,40,1,2\n", "q>p"),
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


def test_transposed_tables(read):
    text = "Rank,Model,Lab,Average,t1,t2\n1,q,x,5.5,9,2\n2,p,x,3,DNF,3\n3,r,y,1,1,1\n"
    data = read(text, layout="scores", transpose=True)
    assert (words(data), list(data.ranks)) == ("q>r>p p>q>r", ["q", "p", "r"])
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


def test_a_judge_typed_in_two_ways_is_noted(read):
    for item, orders in (("q", "p>q"), ("p", "p p")):
        data = read(f"judge,item,rank\nAnn,p,1\nann,{item},2\n")
        assert words(data) == orders and "both 'Ann' and 'ann'" in data.notes[0]


def test_the_long_layout(read):
    text = (
        "run,base,yield,mass,note\nr1,b,40,7,x\nr2,a,9,8,y\nr1,a,55,7,z\nr2,c,30,8,y\nr1,c,40,7,x\n"
    )
    columns = {"id_column": "run", "item_column": "base", "value_column": "yield"}
    data = read(text, layout="long", higher_is_better=True, **columns)
    assert to_orders(data.ranks) == [["a", {"b", "c"}], ["c", "a"]]
    assert (data.features.to_dict("list"), data.ids["run"].tolist()) == (
        {"mass": [7, 8]},
        ["r1", "r2"],
    )
    assert "'note'" in data.notes[0]
    assert to_orders(read(text, higher_is_better=False, **columns).ranks)[1] == ["a", "c"]


SCREENS = """ResponseID,Q1_1,Q1_2,Q1_3,Q2_1,Q2_2,Q2_3
ResponseID,{0}-p,{0}-q,{0}-r,{1}-q,{1}-r,{1}-s
{{'ImportId': 'a'}},,,,,,
R_1,1,,2,,2,1
R_2,,,,1,,2
"""


def test_screens_of_one_question_are_pooled(read):
    data = read(SCREENS.format("Best and worst (1 of 2)", "Best and worst (2 of 2)"))
    assert (words(data), data.groups.tolist()) == ("p>q>r s>q>r q>r>s", ["R_1", "R_1", "R_2"])
    with pytest.raises(ValueError, match="ranking='Q1'.*ranking='Q2'"):
        read(SCREENS.format("Best and worst taste", "Best and worst look"))
    header = ",".join(f"set{n}_{part}" for n in (1, 2) for part in ("a", "b", "c", "best", "worst"))
    data = read(header + "\np,q,r,p,r,q,r,s,s,r\nq,r,s,q,s,p,q,r,,\n")
    assert (words(data), data.groups.tolist()) == ("p>q>r s>q>r q>r>s", ["1", "1", "2"])


def test_a_filler_that_is_shown_twice(read):
    data = read("o1,o2,o3,o4,best,worst\np,x,x,q,p,q\nx,p,x,q,q,x\np,q,r,x,r,x\nq,p,r,x,r,x\n")
    assert words(data) == "p>x>q q>p>x r>p=q>x r>p=q>x"
    assert "2 repeat(s)" in data.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ['"$20,000 - $39,999"', '"$40,000 - $59,999"'],
        ['"20,000 to 39,999"', '"Under 20,000"'],
        ["x (a->b)", "x (b->a)"],
        ["Age > 65", "Age > 30"],
        ['"Leeds, UK"', '"York, UK"'],
    ],
)
def test_a_label_with_marks_in_it_is_no_ranking(follow, cells):
    rows = "".join(f"5,4,2,{cells[0]}\n2,4,4,{cells[1]}\n" for _ in range(4))
    assert words(follow("p,q,r,about\n" + rows)) == " ".join(["p>q>r q=r>p"] * 4)
