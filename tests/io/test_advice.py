"""Refusals name their cause, and the options that they suggest give the right answer."""

import pytest
from file_samples import matches, words

ARFF = "@relation r\n@attribute task string\n@attribute solver string\n@attribute runtime numeric\n"


def advised(read, text, **options):
    """The options with a value that the error names, in order."""
    with pytest.raises(ValueError) as caught:
        read(text, **options)
    parts = [part for part in caught.value.args[0].parts if not isinstance(part, str)]
    return [(part.name, part.value) for part in parts if part.value is not None]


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
            "q>r>p p>q",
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
