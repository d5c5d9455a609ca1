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

from permlearn import read_rankings, report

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
    page.add_style_tag(content="td { white-space: nowrap } table { min-width: 1200px }")
    assert page.evaluate(FIND_CLIPPED)  # The check can fail.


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
