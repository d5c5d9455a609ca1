"""Rows at the top of a table that could be a header or data."""

import pytest
from file_samples import MAXDIFF, matches, words

from permlearn import to_orders


@pytest.mark.parametrize("rows", ["b>c>a,3\nc>a>b,2\n", '"b,c,a",3\n"c,a,b",2\n'])
def test_a_row_above_the_one_that_names_the_ranking_is_a_title(read, rows):
    data = read("Favourite fruit,Votes\nranking,count\n" + rows)
    assert to_orders(data.sparse) == [list("bca"), list("cab")]
    assert data.weights.tolist() == [3, 2]
    assert "Favourite fruit" in data.notes[0]


@pytest.mark.parametrize(
    "text", ["Fruit,Votes\norder,n\nb>c>a,3\nc>a>b,2\n", "Q1,Q2,Q3\nTea,Milk,Cola\n2,3,1\n3,1,2\n"]
)
def test_any_other_second_header_is_named(read, text):
    with pytest.raises(ValueError, match="second header"):
        read(text)


def test_a_first_row_of_words_can_be_data(read):
    text = "ranking,age\nd,unknown\nb>a,30\na>b,41\n"
    with pytest.raises(ValueError, match="header=True"):
        read(text)
    assert to_orders(read(text, header=True).sparse)[0] == ["d"]
    assert len(read(text.replace("d,", "a,")).weights) == 3
    assert len(read("topic,order\nranking,b>a\nvoting,a>b\n").weights) == 2


def test_rows_may_be_labelled_with_the_names_of_the_columns(read):
    peers = read(",Ann,Bob,Cy,Di\nAnn,,2,3,1\nBob,3,,1,2\nCy,2,1,,3\nDi,1,3,2,\n")
    assert to_orders(peers.sparse)[0] == ["Di", "Bob", "Cy"]
    with pytest.raises(ValueError, match="wins over each column"):
        read(",Ann,Bob,Cy\nAnn,0,5,7\nBob,2,0,4\nCy,1,9,0\n")


def test_lines_around_the_headers_of_matches_and_surveys(read):
    text = "Votes\n" + matches("left,right,winner", "right", "left", "tie")
    assert words(read(text)) == "q>p q>r p=r"
    assert words(read(MAXDIFF.replace("\n", "\n\n"))) == "r>q>p s>q>r"
