"""Refusals name their cause, and the options that they suggest give the right answer."""

import pickle

import pytest
from file_samples import matches, offers, words

from permlearn import read_rankings
from permlearn.exceptions import DataWarning, InputError

CROSSED = "u,v,w\nx,p,5\nx,q,7\nx,r,1\ny,p,9\ny,q,8\ny,r,2.5\n"
RUNS = "task,solver,runtime,status\nx,p,1,odd\nx,q,2,ok\ny,p,3,ok\ny,q,4,ok\n"
PASSES = "task,pass,model,loss\n" + "".join(
    f"{task},{step},p,{step}\n{task},{step},q,1.5\n" for task in "xy" for step in (1, 2)
)
COLUMNS = {"id_column": "u", "item_column": "v", "value_column": "w"}


@pytest.mark.parametrize(
    ("text", "options", "answers"),
    [
        # Numbers in rows.
        ("p,q,r\n4,8,7\n5,1,3\n", {}, ["q>r>p p>r>q", "p>r>q q>r>p", "p>r>q q>r>p", "4>8>7 5>1>3"]),
        ("who,p,q\nann,7.5,3\nbo,9,10\n", {}, ["p>q q>p", "q>p p>q", "bo>ann bo>ann"]),
        ("p time,q time\n1.5,2\n3,2.5\n", {}, ["p time>q time q time>p time"]),
        ("x,y,cost_p,cost_q\n9,8,1.5,2\n1,2,3,2.5\n", {}, ["cost_p>cost_q cost_q>cost_p"]),
        ("x_a,x_b,y_p,y_q\n9,8,1.5,2\n1,2,3,2.5\n", {}, ["y_q>y_p y_p>y_q"]),
        ("metric,p,q\naccuracy,.9,.8\nloss,.1,.2\n", {}, ["p>q p>q"]),
        ("score_p,score_q\n2,1\n", {}, ["score_p>score_q", "score_q>score_p"]),
        ("Q [p],Q [q]\n2 (best),1 (worst)\n", {}, ["p>q", "q>p"]),
        ("p,q,r\n" + "1,2,3\n" * 30 + "2,0,1\n", {}, ["r>q>p " * 30 + "p>r>q"]),
        ("id,G1Q2_1,G1Q2_2,G1Q2_3\n9,2,3,1\n", {}, ["G1Q2_3>G1Q2_1>G1Q2_2", "2>3>1"]),
        ("Sija 1,Sija 2,Sija 3\n2,3,1\n", {}, ["Sija 3>Sija 1>Sija 2", "2>3>1"]),
        ("Designs [1],Designs [2],Designs [3]\n2,3,1\n", {}, ["3>1>2", "2>3>1"]),
        ("Q [p],Q [q],Q [r]\nSija 2,Sija 3,Sija 1\nSija 1,Sija 2,Sija 3\n", {}, ["r>p>q p>q>r"]),
        ("a,b,c,x,y\n2,3,1,1,2\n1,2,3,2,1\n", {}, ["c>a>b a>b>c", "x>y y>x"]),
        ("p,q,r,mood\n" + "2,1,,4\n,1,2,4\n1,,2,3\n" * 3, {}, [" ".join(["q>p q>r p>r"] * 3)]),
        ("p,weight,r\n2,3,1\n1,2,3\n3,1,2\n", {}, ["r>p>weight p>weight>r weight>r>p"]),
        ("2,3,1\n1,2,3\n", {"layout": "orders"}, ["2>3>1 1>2>3", "1>2>3"]),
        ("p;q\n1,234;2\n", {"layout": "scores"}, ["q>p", "p>q"]),
        ("p;q\n1.500;2\n3;4\n", {"layout": "scores"}, ["p>q q>p", "q>p q>p"]),
        ("p,q\n1.500,2\n3,4\n", {"layout": "scores"}, ["p>q q>p", "q>p q>p"]),
        ("dataset,N,p,q\nx,150,.9,.8\ny,40,.6,.7\n", {}, ["p>q q>p"]),
        ("heat,p,q\nx,1:02.4,59.8\ny,1:00.1,1:03.5\n", {}, ["q>p p>q"]),
        # Names in rows.
        ("x,y,z\np,q,r\nq,s,t\np,t,q\n", {}, ["p>q>r q>s>t p>t>q"]),
        ("x,y\np>q,r>s\nq>p,s>r\n", {}, ["p>q q>p", "r>s s>r"]),
        ("ranking\npq\nr\n", {}, ["pq r"]),
        ("v1,v2,v3,a_best,a_worst,b_best,b_worst\np,q,r,A,B,C,A\n", {}, ["p>r>q", "r>q>p"]),
        # Rankings in columns.
        ("model,t1,t2\np <x>,0.3,0.9\nq,0.6,0.1\n", {}, ["q>p <x> p <x>>q", "p <x>>q q>p <x>"]),
        ("name,ann,bo\np,2,3\nq,3,1\nr,1,2\n", {}, ["r>p>q q>r>p"]),
        ("who,J1,J2,J3,J4\np,1,2,1,3\nq,2,1,3,1\nr,3,3,2,2\n", {}, ["p>q>r q>p>r p>r>q q>r>p"]),
        (
            "who,A,B,C,D,E\np,1,1,2,3,1\nq,3,2,3,1,3\nr,2,3,1,2,2\n",
            {},
            ["p>r>q p>q>r r>p>q q>r>p p>r>q"],
        ),
        ("item,rank1,rank2\np,.3,.9\nq,.6,.1\n", {}, ["q>p p>q"]),
        ("model,maths,word error\np,.9,.1\nq,.6,.3\n", {}, ["p>q p>q"]),
        ("model,maths,loss\np,.9,.1\nq,.6,.3\n", {"transpose": True}, ["p>q p>q", "q>p p>q"]),
        (
            "model,maths,loss\np,.9,.1\nq,.6,.3\n",
            {"transpose": True, "layout": "scores"},
            ["p>q p>q", "p>q q>p"],
        ),
        ("kind,probe,s1,s2\nx,p,1.5,9\nx,q,2.5,3\n", {}, ["q>p p>q"]),
        ("kind,probe,s1\nx,p,1.5\nx,q,2.5\n", {"transpose": True, "layout": "scores"}, ["q>p"]),
        ("X,Y\np,q\nq,r\nr,p\ns,t\n", {}, ["p>q>r>s q>r>p>t"]),
        ("X,Y,Z\np,p,p\nq,r,q\nr,q,s\ns,,r\n", {}, ["p>q>r>s p>r>q p>q>s>r"]),
        ("name,elo,quiz\np,1250,8.1\nq,1150,9.3\n", {}, ["p>q q>p"]),
        ("Entry,ann,bo\n101,1,2\n102,2,1\n103,3,3\n", {}, ["101>102>103 102>101>103"]),
        ("gene,rank_1,rank_2\np,12,40\nq,3,1\nr,55,21\n", {}, ["r>p>q p>r>q"]),
        # Long tables.
        (CROSSED, {}, ["q>p>r p>q>r", "y>x y>x y>x"]),
        (CROSSED, {"layout": "long"}, ["q>p>r p>q>r", "y>x y>x y>x"]),
        (CROSSED, COLUMNS, ["q>p>r p>q>r", "r>p>q r>q>p"]),
        (CROSSED.replace("u,v,w", "round,player,score"), {}, ["q>p>r p>q>r"]),
        (CROSSED.replace("u,v,w", "race,runner,time"), {}, ["r>p>q r>q>p"]),
        (
            "task,model,time,accuracy\nx,p,1,.5\nx,q,2,.7\ny,p,1,.9\ny,q,2,.8\n",
            {},
            ["q>p p>q", "p>q p>q"],
        ),
        (
            "model,t1,t2,t3,speed,Average WER\np,1,3,8,20,4\nq,2,4,9,40,5\nr,4,7,10,90,7\n",
            {},
            ["p>q>r p>q>r p>q>r"],
        ),
        ("metric,model,value\nf1,p,.5\nf1,q,.7\nrmse,p,.9\nrmse,q,.8\n", {}, ["q>p q>p"]),
        (
            "task,model,metric,result\nx,p,auc,.5\nx,q,auc,.7\ny,p,auc,.6\ny,q,auc,.8\n"
            "z,p,logloss,.9\nz,q,logloss,.4\n",
            {},
            ["q>p q>p q>p"],
        ),
        (RUNS.replace("runtime", "time"), {}, ["q>p p>q"]),
        (RUNS, {}, ["q>p p>q", "p>q p>q"]),
        (PASSES, {"id_column": "task", "item_column": "model"}, ["p>q q>p p>q q>p"]),
        # Matches.
        (matches("left,right,label", 0, 1, 1), {}, ["q>p q>r r>p", "p>q r>q p>r"]),
        (matches("left,right,label", -2, 1, 0), {}, ["q>p q>r p=r"]),
        (matches("left,right,Sieger", "q", "q", "r"), {}, ["q>p q>r r>p"]),
        (matches("home,away,crowd", 10, 20, 30), {}, ["p>q q>r r>p"]),
        (
            matches("a,b,a sets,b sets,a points,b points", *["0,2,9,8"] * 3),
            {},
            ["q>p r>q p>r", "p>q q>r r>p", "p>q q>r r>p"],
        ),
        (matches("left,right,winner,model_a,model_b", *["left,x,y"] * 3), {}, ["p>q q>r r>p"]),
    ],
)
def test_each_offer_gives_the_reading_that_it_describes(follow, text, options, answers):
    assert [words(follow(text, at, **options)) for at in range(len(answers))] == answers


def test_the_offers_about_weights(follow):
    text = "ranking,weight\np>q,70\nq>p,80\n"
    assert [follow(text, at).weight_kind for at in (0, 1)] == ["count", "survey"]
    assert follow(text, 2).features["weight"].tolist() == [70, 80]
    late = "ranking,count\n" + "p>q,1\n" * 300 + "q>p,1.500\n"
    assert [follow(late, at).weights.sum() for at in (0, 1)] == [1800, 301.5]


def test_a_swap_shows_the_items_of_both_readings(read):
    with pytest.raises(InputError, match="To rank 'p', 'q', 'r' by.*To rank 'x', 'y' by"):
        read(CROSSED)


def test_errors_and_notes_keep_their_advice_apart(tmp_path):
    path = tmp_path / "a. b.csv"
    path.write_text("ranking\nSt. Ives>b>St. Ives\n")
    with pytest.raises(InputError) as caught:
        read_rankings(path)
    assert caught.value.fault.endswith("item 'St. Ives' is listed twice.")
    assert caught.value.advice == "Keep one."
    path.write_text("ranking\na>b>c\nb\n")
    with pytest.warns(DataWarning) as warned:
        data = read_rankings(path)
    assert offers(warned[0].message)[0] == {"unranked": "last"}
    assert pickle.loads(pickle.dumps(data)).notes == (str(warned[0].message),)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("O1:1:p,O2:1:q,O3:2:p,O4:2:q\n1,0,0,1\n0,1,1,0\n", {}, "tick each item.*not read"),
        ("A\tL1\tRANKED\tp\tq\tr\nB\tL2\tRANKED\tq\nB\tL3\tRANKED\tr\tp\n", {}, "own form"),
        ("who,a,b,c\nx,2,3,1\ny,1,2,3\nTotal,3,5,4\n", {}, "Line 4.*'Total' looks like a summary"),
        (matches("home,away,result", 3, 7, 9), {}, "'result' holds '3', '7', '9'"),
        ("J1,J2,J3,J4\n1,2,1,3\n2,1,3,1\n3,3,2,2\n", {}, "could be a ranking|scores or ranks"),
        ("age,pay\n" + '30,"$20,000 - $39,999"\n' * 4, {}, "No rankings were found"),
        ("bout,outcome\np vs. q,W/L\nq vs. r,L/W\n", {}, "both sides in one cell.*Reshape"),
        ("who,p,q,r\np,,4,3\nq,1,,5\nr,2,0,\n", {}, "winner, loser and count"),
        ("winner1,winner2,loser1,loser2\np,q,r,s\nr,p,q,s\ns,p,q,r\n", {}, "teams are not read"),
        ("what,1st,2nd,3rd\np,21,11,8\nq,12,19,9\nr,7,10,23\n", {}, "count how often"),
        ("what,1,2,3,Score\np,21,11,8,2.3\nq,12,19,9,2.1\nr,7,10,23,1.6\n", {}, "count how often"),
        ("what,1st,2nd\np,52.5,27.5\nq,30,47.5\nr,17.5,25\n", {}, "count how often"),
        ("p,q\n1,2\n", {"higher_is_better": ["p"]}, "minimize= takes names"),
        ("p,q\n1,2\n", {"layout": "scores", "minimize": "p"}, "needs a transposed table"),
        ("ranking\np>q\n", {"spellings": {"z": "p"}}, "'z', which no cell holds"),
        (
            "p,q\n1,2\n",
            {"layout": "ranks", "entry_features": "p"},
            "entry_features= does not apply",
        ),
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
