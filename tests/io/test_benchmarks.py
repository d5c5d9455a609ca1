"""Tables of results, with an item in each row and a task in each column."""

from datetime import time, timedelta

import pytest
from file_samples import words, workbook

from permlearn.exceptions import InputError

SCORES = {"layout": "scores", "transpose": True}
MIXED = "model,maths,slips,delay\np,.9,.1,20\nq,.8,.2,30\n"


def test_marks_give_each_column_its_direction(read):
    text = "name,maths ↑,slips (↓),delay (lower is better)\np,.9,.1,20\nq,.8,.2,30\n"
    for options in ({}, SCORES, SCORES | {"higher_is_better": True}):
        data = read(text, **options)
        assert (words(data), data.higher_is_better) == ("p>q p>q p>q", (True, False, False))
        assert data.scores["q"].tolist() == [0.8, 0.2, 30]


@pytest.mark.parametrize(
    "options", [{"higher_is_better": [True, False, False]}, {"minimize": ["Slips", "delay"]}]
)
def test_options_give_each_column_its_direction(read, options):
    assert words(read(MIXED, **SCORES, **options)) == "p>q p>q p>q"


def test_directions_must_fit_the_columns(read):
    with pytest.raises(InputError, match="2 directions for the 3 rankings"):
        read(MIXED, higher_is_better=[True, False], **SCORES)
    with pytest.raises(InputError, match="minimize= names 'speed'"):
        read(MIXED, minimize="speed", **SCORES)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Rank", ["1", "", "-"]),
        ("#Params (M)", [7, 70, 9]),
        ("Downloads", [7, 70, 9]),
        ("Release year", [2030, 2031, 2029]),
        ("Avg. (3 tasks)", [1, 2, 3]),
        ("t1 std", [1, 2, 3]),
        ("Elo-ish", [80.3, 70.0, 45.7]),
        ("Punkte", [241, 210, 137]),
        ("Score", [99, 52, 51]),
    ],
)
def test_columns_that_are_no_tasks(read, name, cells):
    rows = zip("pqr", cells, ["90,70,81", "85,75,50", "40,45,52"], strict=True)
    text = f"model,{name},t1,t2,t3\n" + "".join("{},{},{}\n".format(*row) for row in rows)
    data = read(text, **SCORES)
    assert (words(data), data.roles["left_out"]) == ("p>q>r q>p>r p>r>q", (name,))
    assert len(read(text, ranking=f"{name}..t3", **SCORES).weights) == 4


@pytest.mark.parametrize(
    "cell",
    [
        "81.2 ± 0.4",
        "81.2±0.4",
        "81.2 +/- .4",
        "81.2 (0.4)",
        "**81.2**",
        "81.2†",
        "1:21.2",
        r"\textbf{81.2}",
        r"$81.2 \pm 0.4$",
        "81.2% ± 1%",
    ],
)
def test_results_as_papers_print_them(read, cell):
    data = read(f"model,t1,t2\np,{cell},OOM\nq,80,OOM\nr,OOM,3\n", **SCORES)
    assert (words(data), data.scores["p"][0]) == ("p>q>r r>p=q", 81.2)


def test_a_markdown_table(follow):
    text = "| Model | t1 | t2 |\n|:--|--:|:-:|\n| p (a->b) | 1.5 | 9 |\n| q | 2.5 | 3 |\n"
    assert words(follow(text)) == "q>p (a->b) p (a->b)>q"


def test_brackets_in_one_header_make_no_question(read):
    assert words(read("task,p,q,r [12]\nx,.7,.8,.9\n", layout="scores")) == "r [12]>q>p"


def test_one_measure_after_the_features_is_read_unasked(read):
    text = "a,b,c,runtime_p,runtime_q,runtime_r\n1.5,20,300,9,2,5\n"
    data = read(text)
    assert (words(data), list(data.features)) == ("runtime_q>runtime_r>runtime_p", list("abc"))


@pytest.mark.parametrize(
    "cells",
    [
        [time(0, 1, 2, 450000), time(0, 0, 59, 500000)],
        [timedelta(seconds=62.45), timedelta(seconds=59.5)],
        ["1:02.45", time(0, 0, 59, 500000)],
    ],
)
def test_times_in_a_sheet_are_seconds(read, cells):
    content = workbook(Heats=[["runner", "heat"], ["p", cells[0]], ["q", cells[1]], ["r", "DNF"]])
    data = read(content, higher_is_better=False, **SCORES)
    assert (words(data), data.scores["p"][0]) == ("q>p>r", pytest.approx(62.45))


def test_an_average_shows_which_columns_are_tasks(follow):
    rows = ["x,p,70,60,80,a,120", "y,q,66,70,62,a,15", "x,r,45,40,50,b,900"]
    data = follow("\n".join(["Kind,Model,Average ⬆️,t1,t2,Precision,Likes", *rows]))
    assert (words(data), data.columns) == ("q>p>r p>q>r", ("t1", "t2"))


def test_seeds_in_a_wide_table_are_related_rows(follow):
    data = follow("dataset,seed,p,q\nx,1,.5,.7\nx,2,.6,.8\ny,1,.9,.2\ny,2,.8,.3\n")
    assert (words(data), data.groups.tolist()) == ("q>p q>p p>q p>q", list("xxyy"))
