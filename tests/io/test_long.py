"""Long tables: a line for each id and item."""

import numpy as np
import pandas as pd
import pytest
from file_samples import words

from permlearn import read_rankings
from permlearn.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


def crossed(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def choices(rng, n=60, items=("bus", "car", "rail")):
    lines = crossed(case=range(n), alt=items)
    lines["price"] = rng.uniform(1, 5, len(lines))
    utility = rng.gumbel(size=len(lines)) - lines["price"]
    lines["chosen"] = (utility == utility.groupby(lines["case"]).transform("max")).astype(int)
    return lines


def winners(data):
    return data.ranks.idxmin(axis=1).tolist()


@pytest.mark.parametrize(
    ("text", "orders"),
    [
        ("Track,Pos,Driver,Laps\nx,1,q,9\nx,NC,p,2\nx,2,r,9\ny,1,p,8\ny,2,q,8\n", "q>r>p p>q"),
        ("ballot,rank,name\nb,1,q\nb,2,p\nc,1,p\nc,2,q\nd,1,q\n", "q>p p>q q>p"),
        ("classifier,dataset,accuracy\np,x,.5\np,y,.9\nq,x,.7\nq,y,.8\n", "q>p p>q"),
        ("solver,file,runtime\np,x,9\np,y,1\nq,x,2\nq,y,4\n", "q>p p>q"),
        ("task,model,f1\nx,p,5.1 ± 0.3\nx,q,OOM\ny,p,1 (0.2)\ny,q,**4**\n", "p>q q>p"),
        (
            "year,name,rank\n1,p,1\n1,q,=2\n1,r,=2\n1,s,4-5\n2,s,1\n2,r,T2\n2,p,3+\n",
            "p>q=r>s s>r>p",
        ),
        ("who,mode,choice\n1,p,no\n1,q,yes\n2,p,yes\n2,q,no\n3,p,yes\n3,q,no\n", "q>p p>q p>q"),
        ("id,item,position,chosen\n1,p,1,0\n1,q,2,1\n2,p,1,0\n2,q,2,1\n3,p,2,1\n3,q,1,0\n", None),
        ("set,name,response\n1,p,−1\n1,q,1\n1,r,0\n2,p,1\n2,q,0\n2,s,(1)\n", "q>r>p p>q>s"),
        (
            "set,item,best,worst\n1,p,0,1\n1,q,1,0\n1,r,0,0\n2,p,1,0\n2,q,0,0\n2,s,0,1\n",
            "q>r>p p>q>s",
        ),
        ("set,name,response\n1,p,-1\n1,q,1\n1,r,0\n2,p,1\n2,q,0\n2,s,-1\n", "q>r>p p>q>s"),
    ],
)
def test_marked_tables_need_no_options(read, follow, text, orders):
    if orders is None:  # The place on the screen is a position too.
        assert words(follow(text)) == "q>p q>p p>q"
    else:
        assert words(read(text)) == orders


@pytest.mark.parametrize("order", [["case"], ["alt"], ["price"]])
def test_choices_in_any_order_of_lines(rng, order):
    lines = choices(rng, 5000).sort_values(order, kind="stable")
    data = read_rankings(lines.rename(columns={"alt": "way"}))  # Only the shape can tell.
    picked = lines[lines["chosen"] == 1].set_index("case")["alt"]
    assert winners(data) == picked[data.ids["case"].astype(int)].tolist()
    assert (data.scores, data.unranked) == (None, "unknown")
    rows = (
        data.ids["case"].astype(int).to_numpy()[data.entry_features.index.get_level_values("row")]
    )
    items = data.entry_features.index.get_level_values("item")
    prices = lines.set_index(["case", "alt"])["price"]
    assert (
        data.entry_features["price"].tolist()
        == prices[list(zip(rows, items, strict=True))].tolist()
    )


def test_columns_get_their_roles(rng):
    lines = choices(rng)
    lines["person"] = lines["case"] // 3
    lines["income"] = lines["person"] * 1.5
    lines["alt_id"] = lines["alt"].map({"bus": 7, "car": 3, "rail": 12})
    lines["seats"] = lines["alt"].map({"bus": 50, "car": 4, "rail": 300})
    lines["is_car"] = (lines["alt"] == "car").astype(int)
    lines["duration"] = rng.integers(10, 90, len(lines))
    lines["paid"] = lines["chosen"] * lines["price"]
    lines["verdict"] = np.where(lines["chosen"], "taken", "refused")
    data = read_rankings(lines)
    assert data.roles == {
        "id": ("case",),
        "item": ("alt",),
        "value": ("chosen",),
        "group": ("person",),
        "feature": ("person", "income"),
        "entry_feature": ("price", "seats", "is_car", "duration"),
        "left_out": ("alt_id", "paid", "verdict"),
    }
    assert list(read_rankings(lines, entry_features=["paid"]).entry_features) == ["paid"]
    with pytest.raises(InputError, match="'price' must have one value for each 'case'"):
        read_rankings(lines, features="price")


def test_a_race_keeps_what_was_known_before_it(rng):
    lines = crossed(race=range(30), driver=list("pqrst"))
    lines["position"] = np.concatenate([rng.permutation(5) + 1 for _ in range(30)])
    lines["grid"] = np.concatenate([rng.permutation(5) + 1 for _ in range(30)])
    lines["points"] = lines["position"].map({1: 10, 2: 6}).fillna(0)
    lines["millis"] = 1000 * lines["race"] + 7 * lines["position"]
    lines["status"] = rng.choice(["Finished", "+1 Lap", "Engine"], 150)
    data = read_rankings(lines)
    assert data.ranks.to_numpy().ravel().tolist() == lines["position"].tolist()
    assert data.roles["left_out"] == ("points", "millis", "status")
    assert list(data.entry_features) == ["grid"]


def test_alternatives_without_names_are_numbered(rng):
    lines = choices(rng)
    data = read_rankings(lines.drop(columns="alt"))
    expected = lines[lines["chosen"] == 1]["alt"].map({"bus": "1", "car": "2", "rail": "3"})
    assert winners(data) == expected.tolist()


@pytest.mark.parametrize(
    "options", [{}, {"id_column": "dataset"}, {"id_column": ["dataset", "seed", "fold"]}]
)
def test_seeds_and_folds_are_related_rows(rng, options):
    lines = crossed(seed=[1, 2], fold=[1, 2], model=list("pqr"), dataset=list("wxyz"))
    lines["accuracy"] = lines["model"].map({"p": 0.5, "q": 0.9, "r": 0.7}) + rng.random(48) / 9
    named = {"item_column": "model", "value_column": "accuracy"} if options else {}
    data = read_rankings(lines, **options, **named)
    assert words(data) == " ".join(["q>r>p"] * 16)
    assert data.groups.tolist() == data.ids["dataset"].tolist() == list("wxyz") * 4
    assert data.higher_is_better is True and data.scores.shape == (16, 3)


def test_the_outer_parts_of_an_id_group_its_rows(rng):
    lines = crossed(year=[2030, 2031], site=["hill", "bog"], rep=[1, 2], variety=list("pqr"))
    lines["yield"] = rng.random(24)
    data = read_rankings(lines)
    assert data.groups.value_counts().to_dict() == {
        f"{year} × {site}": 2 for year in (2030, 2031) for site in ("hill", "bog")
    }
    assert read_rankings(lines, groups=False).groups is None


def test_a_failed_run_is_last_however_quick(read):
    text = "task,solver,runtime,how\nx,p,1,crash\nx,q,9,ok\nx,r,5,ok\ny,p,2,ok\ny,q,9,timeout\n"
    data = read(text + "y,r,1,memout\n")
    assert (words(data), data.roles["status"]) == ("r>q>p p>q=r", ("how",))
    assert np.isnan(data.scores["p"][0]) and data.entry_features is None
    assert words(read(text + "y,r,1,DNS\n")) == "r>q>p p>q"


def test_a_wide_table_is_not_taken_for_a_long_one(rng):
    ranks = pd.DataFrame([rng.permutation(3) + 1 for _ in range(12)], columns=list("pqr"))
    beside = crossed(site=range(4), team=list("xyz")).assign(accuracy=rng.random(12))
    assert read_rankings(pd.concat([beside, ranks], axis=1)).layout == "ranks"


def test_an_id_can_be_named_in_any_layout(read):
    data = read("code,p,q,r\n3,2,3,1\n1,1,2,3\n", id_column="code")
    assert (words(data), list(data.ids), list(data.features)) == ("r>p>q p>q>r", ["code"], [])


@pytest.mark.parametrize("flag", ["solved,no,yes", "timeout,1,0"])
def test_a_flag_may_mark_the_failures(read, flag):
    name, bad, good = flag.split(",")
    lines = [f"x,p,1,{bad}", f"x,q,9,{good}", f"y,p,2,{good}", f"y,q,3,{good}"]
    assert words(read("\n".join([f"task,solver,runtime,{name}", *lines]))) == "q>p p>q"


def test_a_choice_may_name_the_item(rng):
    lines = choices(rng)
    picked = lines[lines["chosen"] == 1].set_index("case")["alt"]
    data = read_rankings(lines.assign(chosen=lines["case"].map(picked)))
    assert (winners(data), list(data.features)) == (picked.tolist(), [])


def test_a_flag_for_the_winner_does_not_replace_the_positions(read):
    text = "race,horse,won,place\n1,p,0,3\n1,q,1,1\n1,r,0,2\n2,p,0,2\n2,q,0,3\n2,s,1,1\n"
    data = read(text)
    assert (words(data), data.roles["left_out"]) == ("q>r>p s>p>q", ("won",))


def test_replicates_that_no_column_counts(follow):
    lines = crossed(site=["hill", "bog"], variety=list("pq"), plot=[1, 2]).drop(columns="plot")
    data = follow(lines.assign(**{"yield": [1, 4, 2, 3, 7, 8, 5, 6]}).to_csv(index=False))
    assert (words(data), data.groups.tolist()) == ("q>p p>q p>q p>q", ["hill"] * 2 + ["bog"] * 2)


def test_a_dose_may_be_part_of_the_id(follow, rng):
    lines = crossed(block=["I", "II"], variety=list("pqr"), dose=[0.2, 0.4])
    lines["height"] = lines["variety"].map({"p": 5, "q": 9, "r": 7}) + rng.random(12)
    assert words(follow(lines.to_csv(index=False))) == " ".join(["q>r>p"] * 4)


def test_each_query_may_have_items_of_its_own(follow):
    assert words(follow("qid,doc,relevance\n1,p,0\n1,q,2\n2,r,3\n2,s,1\n")) == "q>p r>s"


def test_items_may_be_called_product_and_place(read):
    data = read("wave,Product,Place,Price\n11,2,1,3\n11,1,2,3\n12,3,1,2\n12,1,3,2\n")
    assert (data.layout, list(data.features)) == ("ranks", ["wave"])
