import re

import numpy as np
import pytest
from shop import linear_choices, visits
from typer.testing import CliRunner

from permlearn import read_rankings
from permlearn.cli._commands import app
from permlearn.report import analyze, write_report

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    """Air costs more and is liked more, so a model without worths would find that cost attracts."""
    rng = np.random.default_rng(0)
    table = linear_choices(rng, 900, (0,), size=3)[0].rename(columns={"x0": "noise"})
    table["item"] = ["train", "air", "bus"] * 900
    table["cost"] = rng.uniform(1000, 3000, 2700).round() + 4000 * (table["item"] == "air")
    table["region"] = rng.choice(["east", "west"], 900).repeat(3)
    drawn = rng.gumbel(5 * (table["item"] == "air") - table["cost"] / 1000).reshape(-1, 3)
    table["chosen"] = (drawn == drawn.max(axis=1, keepdims=True)).ravel() * 1
    path = tmp_path_factory.mktemp("trips") / "trips.csv"
    table.to_csv(path, index=False)
    return path


def test_the_items_features_get_effects_beside_their_worths(trips):
    analysis = analyze(read_rankings(trips), random_state=0)
    effects = analysis.item_effects
    assert effects["lower"]["cost"] < -0.001 < effects["upper"]["cost"] < -0.0008
    assert effects["is_finding"].to_dict() == {"noise": False, "cost": True}
    assert "An item's chances fall with its cost." in analysis.findings
    assert analysis.clusters is None


def test_the_features_can_be_chosen_and_renamed_and_their_rows_filtered(trips):
    data = read_rankings(trips)
    options = {"drop": "noise", "labels": {"cost": "fare", "air": "plane"}, "where": "region=east"}
    effects = analyze(data, **options, random_state=0).item_effects
    assert effects.index.tolist() == ["fare"]
    assert effects["lower"]["fare"] < -0.001 < effects["upper"]["fare"] < -0.0007
    assert analyze(data, columns="region", random_state=0).item_effects is None


def test_small_effects_are_printed_with_digits_to_read(trips):
    printed = CliRunner().invoke(app, ["analyze", str(trips)]).stdout
    assert re.search(r"cost +-0\.00(09|10|11)\d+ +0\.0000\d\d ", printed)


def test_the_page_gives_odds_for_many_items_with_fixed_features(rng, tmp_path):
    X, truth = visits(rng, 400, n_items=32, sizes=(10, 16))
    X.assign(rank=truth["rank"]).to_csv(tmp_path / "shop.csv", index=False)
    write_report(read_rankings(tmp_path / "shop.csv"), tmp_path / "page.html", random_state=0)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.search(r"price is 6 higher</td><td[^>]*>▼ ×?0\.[45]", page)
    assert re.search(r"stars is 1 higher</td><td[^>]*>▲", page)
