"""The examples in the README and the docs run in a fresh clone, and their links lead somewhere."""

import re

import pytest
from doc_examples import PAGES, PICTURES, ROOT, examples, pictures, run_examples

ALL_PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def name(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) or pictures(p)], ids=name)
def test_examples(page, tmp_path, monkeypatch):
    assert not any("PERMLEARN_DATA" in code for _, code in examples(page)), (
        "Users lack that folder."
    )
    monkeypatch.delenv("PERMLEARN_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    run_examples(page)
    for picture in pictures(page):
        assert (tmp_path / picture).exists(), f"No example on the page draws {picture}."


@pytest.mark.parametrize("page", ALL_PAGES, ids=name)
def test_links(page):
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(page)):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        # The anchors of the API reference are made from the docstrings.
        if anchor and target.name != "api.md":
            assert anchor in anchors(target), link


def test_each_picture_is_small_and_belongs_to_one_page():
    shown = sorted(picture for page in PAGES for picture in pictures(page))
    assert shown == sorted(path.name for path in PICTURES.glob("*.png"))
    assert [picture for picture in shown if (PICTURES / picture).stat().st_size > 60_000] == []
