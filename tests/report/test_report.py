import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from twins import random_ranks

from permlearn import SparseRankings, read_rankings, report
from permlearn.exceptions import ApproximationWarning


@pytest.fixture
def write(tmp_path):
    def write(ranks, time_limit=None, **options):
        report.write_report(ranks, tmp_path / "page.html", time_limit=time_limit, **options)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return write


def words(page):
    return " ".join(html.unescape(re.sub("(?s)<style.*</style>|<[^>]*>", " ", page)).split())


def figures(page):
    images = [base64.b64decode(data) for data in re.findall(r'src="data:[^,]*,([^"]*)"', page)]
    return [" ".join("".join(ElementTree.fromstring(i).itertext()).split()) for i in images]


def test_the_report_is_self_contained_and_keeps_text_as_text(write, rng):
    names = ["<script>x</script>", "$\\bad{$", "a & b", "緑\x07", "{{ 7 * 7 }}", *"fghij"]
    scores = np.repeat([np.arange(10), -np.arange(10)], 60, axis=0) + rng.gumbel(size=(120, 10))
    ranks = pd.DataFrame((-scores / 2).argsort().argsort() + 1, columns=names)
    groups = pd.Series(np.repeat(["<b>", "_y", "z"], 40), name="<u>")
    page = write(ranks, by=groups, title="<i>")
    assert not re.search("<script|<b>|<i>|<u>|https?:", page)
    assert "&lt;script&gt;" in page and "{{ 7 * 7 }}" in page and "into 2 clusters" in page
    texts = figures(page)
    assert len(texts) == page.count("<img") == 2
    assert names[0] in texts[0] and names[1] in texts[1]
    assert "…" not in page and page.count("›") % 9 == 0  # No order of ten items is cut short.
    assert "Who is in it <u> is “<b>”" in words(page) and "What moves each item" in page
    assert "voter" not in words(page) + "".join(texts)


def test_the_page_on_pure_noise_reports_nothing(write, rng):
    X = pd.DataFrame(rng.normal(size=(300, 8))).assign(side=rng.choice(list("abc"), 300))
    text = words(write(random_ranks(rng, 300, 5, "full"), X=X))
    for nothing in "No item is clearly first", "No clear difference", "No separate clusters":
        assert nothing in text
    for claim in "Yes.", "What moves", "Subgroups", "does not fit", "differ by", "comes first":
        assert claim not in text


@pytest.mark.filterwarnings("ignore:No finite estimate exists for the effects")
def test_the_page_names_only_the_group_that_differs(write):
    page = write([[1, 2, 3], [2, 3, 1], [1, 2, 3]], sample_weight=[30] * 3, by=list("abc"))
    assert "Only b differs from every other group" in page and "p < 0.001" in words(page)


def test_an_item_that_was_left_off_is_not_ranked(write):
    ballots = SparseRankings.from_orders([["a"], ["b", "a"], ["a", "b", "c"]], unranked="last")
    page = write(ballots, sample_weight=[50, 30, 20])
    assert "Not ranked" in page and re.search(r"3 c 3 0% ±4 [\d.]+ 80%", words(page))
    assert "a 70% ±10 30% ±10 0% ±4 b 30% ±10 20% ±9 0% ±4 c 0% ±4 0% ±4 20% ±9" in words(page)


def test_matches_get_a_leaderboard(write):
    games = SparseRankings.from_pairs(list("aabbac"), list("bbccca"), [1, 0, 1, 0, 1, 1])
    text = words(write(games, sample_weight=[90, 20, 40, 10, 45, 5]))
    assert "210 matches between 3 items" in text and "a comes first" in text
    assert "The leaderboard" in text and "clusters" not in text


def test_parts_that_run_out_of_time_are_named_and_left_out(write, monkeypatch):
    clock, find_clusters = [0.0], report._clusters.find_clusters

    def slow_clusters(*args):
        clock[0] = 40.0
        return find_clusters(*args)

    for module in report._analyze, report._parts:
        monkeypatch.setattr(module, "now", lambda: clock[0])
    monkeypatch.setattr(report._clusters, "find_clusters", slow_clusters)
    left_out = "no room for: the clusters; the check of the model. Raise"
    with pytest.warns(ApproximationWarning, match=left_out):
        page = write([[1, 2, 3], [1, 3, 2]] * 20, time_limit=30)
    assert left_out.removesuffix(" Raise") in page and "time_limit" not in page
    assert "1 and 2 could swap" in page
    assert "Are there clusters" not in page and page.count("<img") == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_short_limit_spares_a_large_league_the_inverse(rng, monkeypatch):
    first = rng.integers(1600, size=20_000)
    games = SparseRankings.from_pairs(first, (first + rng.integers(1, 1600, 20_000)) % 1600)
    exact = report.analyze(games)
    monkeypatch.setattr("permlearn._choice.inference.covariance_matrix", None)
    quick = report.analyze(games, time_limit=1)
    note = "the standard errors are approximate. Raise time_limit"
    assert note in " ".join(quick.notes) and note not in " ".join(exact.notes)
    ratios = quick.items.eval("upper - lower") / exact.items.eval("upper - lower")
    assert ratios.between(0.9, 1.1).all() and quick.items["rating"].equals(exact.items["rating"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("n_rows", "n_items", "kind"), [(1, 2, "full"), (9, 45, "both")])
def test_reports_of_awkward_sizes(write, rng, n_rows, n_items, kind):
    page = write(random_ranks(rng, n_rows, n_items, kind), time_limit=0.2)
    assert page.count('<tr><td class="number">') == n_items and "method=" not in page


@pytest.mark.filterwarnings("ignore:The effects leave out 'age_40_plus'")
def test_the_eurobarometer_headline(data_dir, monkeypatch):
    monkeypatch.setattr(report._clusters, "find_clusters", lambda *_: None)
    monkeypatch.setattr(report._effects, "N_SIMULATIONS", 1)
    data = read_rankings(data_dir / "rank_inputs" / "eurobarometer_55_2.csv")
    analysis = report.analyze(data.ranks, data.features, time_limit=None)
    assert re.search(r"internet.* 3\.7 .*15-24.* 5\.1 .*55\+", analysis.findings[1])
    assert analysis.fit.first_choices.loc["radio"].round(3).tolist() == [0.064, 0.149]
