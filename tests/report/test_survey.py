"""The report on a raw survey export: its bases, its words, and its layout in a real browser."""

import html
import re
import shutil
import unicodedata
import warnings

import numpy as np
import pytest
import survey_export
from survey_export import ITEMS, QUESTION

from permlearn import SparseRankings, read_rankings, report

# What sticks out of the window, out of its own box, or out of its table cell.
FIND_CLIPPED = """() => {
    const width = document.documentElement.clientWidth;
    const clipped = [];
    for (const element of document.querySelectorAll("body *")) {
        const box = element.getBoundingClientRect();
        const overflows = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
        if (overflows || box.left < -1 || box.right > width + 1)
            clipped.push(element.outerHTML.slice(0, 80));
    }
    return clipped;
}"""
# The words that a narrow column has broken over two lines.
FIND_BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const range = document.createRange();
    const broken = [];
    while (texts.nextNode())
        for (const word of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    return broken;
}"""
FIND_CLIPPED_LABELS = """() => {
    const frame = document.querySelector("svg").getBoundingClientRect();
    return [...document.querySelectorAll("text")].filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < frame.left - 1 || box.right > frame.right + 1
            || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
    }).map(text => text.textContent);
}"""


@pytest.fixture(scope="module")
def answers():
    return survey_export.simulate(600)


@pytest.fixture(scope="module")
def written(answers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    with warnings.catch_warnings(action="ignore"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(report._effects, "N_SIMULATIONS", 1)
        data = read_rankings(survey_export.write_export(folder / "survey.csv", *answers))
        analysis = report.write_report(data, folder / "page.html", by="Q3", time_limit=None)
    return analysis, folder / "page.html"


@pytest.fixture(scope="module")
def text(written):
    page = written[1].read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub("(?s)<style.*</style>|<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    names = "chromium", "chromium-browser", "google-chrome"
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def test_the_bases_are_stated(answers, text):
    asked = answers[0].dropna(subset="weight")
    weights = asked["weight"].astype(float)
    assert f"Question {QUESTION}" in text and "400 of 600 rows gave an answer" in text
    assert "Weighted." in text
    assert f"Effective sample size {weights.sum() ** 2 / (weights**2).sum():.0f}." in text
    for region, size in asked["Q3"].value_counts().items():
        assert f"{region} ({size})" in text


def test_every_share_is_observed_and_the_same_everywhere(answers, written, text):
    analysis = written[0]
    asked = answers[0].dropna(subset="weight")
    firsts = asked.filter(regex="^Q5_").set_axis(ITEMS, axis=1).eq(1)
    weights = asked["weight"].to_numpy(float)
    for item in ITEMS:
        share = f"{np.average(firsts[item], weights=weights):.0%}"
        assert re.search(rf"{item} \d( to \d)? {share} ±\d", text)  # In the overall ranking.
        assert f"{item} {share} " in text.partition("Where each item was placed")[2]
    leader = analysis.items.index[0]
    share = f"{np.average(firsts[leader], weights=weights):.0%}"
    assert f"first choice in {share} of" in analysis.findings[0]

    clusters = analysis.membership["cluster"].dropna().to_numpy(int)
    assert analysis.membership["cluster"].isna().tolist() == answers[0]["Q2"].isna().tolist()
    for number in analysis.clusters.index:
        share = f"{np.average(clusters == number, weights=weights):.0%}"
        assert f"Cluster {number}: {share}" in text and f"{share} favour" in analysis.findings[-1]
        own = weights * (clusters == number) @ firsts / (weights @ (clusters == number))
        favourite = f"{ITEMS[np.argmax(own)]} {max(own):.0%} ±"
        assert favourite in text.partition(f"Cluster {number}:")[2]
    assert set(analysis.clusters.loc[2, "puts_higher"]) == set(ITEMS[6:])


def test_every_share_in_a_table_has_its_margin(answers, text):
    body = text.partition("The overall ranking")[2].partition("What moves each item?")[0]
    body = re.sub(r"\d+%, against \d+% overall", "", body)  # Those have passed a test.
    assert len(re.findall(r"\d% ±", body)) == body.count("%") > 150

    asked = answers[0].dropna(subset="weight")
    weights = asked["weight"].to_numpy(float)
    first, second = re.findall(r"\d\. (.*?) (?:–|\d+%)", text.partition("Ahead of item")[2])[:2]
    wins = asked[f"Q5_{ITEMS.index(first) + 1}"] < asked[f"Q5_{ITEMS.index(second) + 1}"]
    share = np.average(wins, weights=weights)
    error = np.linalg.norm(weights * (wins.to_numpy(float) - share)) / weights.sum()
    margin = re.search(rf"1\. {first} – {share:.0%} ±(\d+)", text)[1]
    assert int(margin) == pytest.approx(196 * error, abs=1)


def test_each_question_is_worded_in_full_and_its_answers_follow_their_scale(text):
    methods = text.partition(" Methods ")[2]
    assert methods.count("how satisfied have you been with …? billing Q7") == 1
    assert methods.count(survey_export.AGREES) == 1
    assert len(re.findall(r" \(\d+\); ".join(survey_export.SCALE), methods)) == 15


def test_subgroups_are_set_side_by_side(answers, written, text):
    asked = answers[0].dropna(subset="weight")
    rule = written[0].subgroups.index[0][0]
    age = int(re.fullmatch(r"\(.* is at most (\d+)\) and \(“Games console” is selected\)", rule)[1])
    first = asked[(asked["Q2"] <= age) & asked["Q4_1"].notna()]
    table = text.partition("Mean position in subgroup")[2].partition("come first")[0]
    for number, item in enumerate(ITEMS, 1):
        assert f"{item} {np.average(first[f'Q5_{number}'], weights=first['weight']):.1f} " in table
    assert table.index("Download speed") < table.index("Contract length")  # Only that one moves.


def test_a_client_can_read_the_summary(written, text):
    findings = written[0].findings
    summary = " ".join(findings)
    assert len(findings) <= 6 and len(summary.split()) < 170
    assert "“Games console”" in summary and survey_export.OWNS not in summary
    assert "not selected" in text and "(blank)" not in text
    body = text.partition(" Methods ")[0]
    assert not re.search(r"Q\d|--[a-z]|Plackett|prior|Kemeny|p [<=≤]", body)


@pytest.mark.parametrize("width", [390, 1100])
def test_nothing_is_clipped_on_a_screen(browser, written, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(written[1].as_uri())
    assert page.evaluate(FIND_CLIPPED) == []
    assert page.evaluate(FIND_BROKEN_WORDS) == []
    page.add_style_tag(content="td { white-space: nowrap } table { min-width: 1200px }")
    assert page.evaluate(FIND_CLIPPED)  # The check can fail.


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("length", [2, 3])
def test_the_widest_tables_fit_a_phone(browser, rng, tmp_path, length):
    """Matches have a leaderboard, and top lists a column for the items that they leave out."""
    fruits = ["Watermelon", "Strawberry", "Grapefruit", "Pineapple", "Blackberry", "Nectarine"]
    orders = [rng.permutation(fruits)[:length].tolist() for _ in range(40)]
    lists = SparseRankings.from_orders(orders, unranked="last" if length > 2 else "unknown")
    report.write_report(lists, tmp_path / "page.html", time_limit=None)
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((tmp_path / "page.html").as_uri())
    assert page.evaluate(FIND_CLIPPED) == page.evaluate(FIND_BROKEN_WORDS) == []


def test_no_label_of_a_figure_is_clipped(browser, written):
    images = re.findall(r'src="(data:[^"]*)"', written[1].read_text(encoding="utf-8"))
    assert len(images) >= 3
    page = browser.new_page()
    for image in images:
        page.goto(image)
        assert page.evaluate(FIND_CLIPPED_LABELS) == []


def test_a_print_has_every_cell(browser, written, tmp_path):
    pypdf = pytest.importorskip("pypdf")
    page = browser.new_page(viewport={"width": 672, "height": 1000})  # A4, less its margins.
    page.goto(written[1].as_uri())
    page.emulate_media(media="print")
    assert page.evaluate(FIND_CLIPPED) == []
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    sheets = pypdf.PdfReader(tmp_path / "page.pdf").pages
    printed = re.sub(r"\s", "", "".join(sheet.extract_text() for sheet in sheets))
    rows = page.locator("tbody tr:has(td)").all_inner_texts()
    assert len(rows) > 80
    plain = unicodedata.normalize("NFKC", printed)  # A font joins "fi" into one character.
    assert [row for row in rows if re.sub(r"\s", "", row) not in plain] == []
