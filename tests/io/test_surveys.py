"""Exports from survey tools."""

import pytest

from permlearn import to_orders

QUALTRICS = """StartDate,Status,Progress,Q1_1,Q1_2,Q1_2_TEXT,Q1_7,Q2
Start Date,Response Type,Progress,"Rank these,
please - Tea - hot","Rank these,
please - Other","Rank these,
please - Other - Text","Rank these,
please - Cola",Age
"{""ImportId"":""startDate""}",{},{},"{""ImportId"":""QID1_1""}",{},{},{},{}
2026-01-05 10:00,0,100,2,3,juice,1,31
2026-01-05 11:00,0,100,1,-99,,3,-99
"""


@pytest.mark.parametrize(
    ("text", "orders", "features"),
    [
        (QUALTRICS, [["Cola", "Tea - hot", "Other"], ["Tea - hot", "Cola"]], ["Q2"]),
        (
            "Timestamp,Q [a],Q [b],Q [c]\n1/5/2026 10:00,Second choice,Third choice,First choice\n",
            ["cab"],
            [],
        ),
        ("Timestamp,Q [First choice],Q [Second choice]\n1/5/2026 10:00,b,a\n", ["ba"], []),
        (
            "Respondent ID,Rank them,,,Age\n,a,b,c,Response\n101,2,3,1,31\n102,1,2,3,40\n",
            ["cab", "abc"],
            ["Age"],
        ),
        (
            "Respondent ID,Rank them,,,Usual,\n,a,b,c,Response,\n101,2,3,1,c,\n102,1,2,3,a,\n",
            ["cab", "abc"],
            ["Usual"],
        ),
        (
            '\ufeff"id";"Q1[1]";"Q1[2]";"Q1[3]"\n"1";"2";"3";"1"\n"2";"1";"3";""\n',
            ["231", "13"],
            [],
        ),
        ("id;lastpage;Drinks [Rank 1];Drinks [Rank 2]\n1;1;b;a\n", ["ba"], []),
    ],
    ids=[
        "Qualtrics",
        "Google by item",
        "Google by position",
        "SurveyMonkey",
        "SurveyMonkey with items as answers",
        "Lime codes",
        "Lime text",
    ],
)
def test_survey_exports(read, text, orders, features):
    data = read(text)
    assert (to_orders(data.ranks), list(data.features)) == ([*map(list, orders)], features)
