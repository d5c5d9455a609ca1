import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from twins import random_ranks

from permlearn import plot, report
from permlearn.exceptions import ApproximationWarning


def test_the_released_import_path_works():
    assert plot.write_report is report.write_report


def test_the_report_is_self_contained_and_keeps_text_as_text(tmp_path, rng):
    names = ["<script>x</script>", "$\\bad{$", "a & b", "緑\x07", "{{ 7 * 7 }}"]
    scores = np.repeat([np.arange(5), -np.arange(5)], 60, axis=0) + rng.normal(size=(120, 5))
    ranks = pd.DataFrame(scores.argsort().argsort() + 1, columns=names)
    groups = np.repeat(["<b>", "_y", "z"], 40)
    report.write_report(ranks, tmp_path / "page.html", by=groups, title="<i>")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert not re.search("<script|<b>|<i>|https?:", page)
    assert "&lt;script&gt;" in page and "{{ 7 * 7 }}" in page and "by 2 clusters" in page
    images = [base64.b64decode(data) for data in re.findall(r'src="data:[^,]*,([^"]*)"', page)]
    assert len(images) == page.count("<img") == 5
    texts = ["".join(ElementTree.fromstring(image).itertext()) for image in images]
    assert names[0] in texts[0] and names[1] in texts[1] and "_y" in texts[3]


def test_parts_that_run_out_of_time_are_named_and_left_out(tmp_path, monkeypatch):
    clock, find_clusters = [0.0], report._findings.find_clusters

    def slow_clusters(*args):
        clock[0] = 100.0
        return find_clusters(*args)

    monkeypatch.setattr(report._page, "now", lambda: clock[0])
    monkeypatch.setattr(report._findings, "find_clusters", slow_clusters)
    with pytest.warns(ApproximationWarning, match="no room for: the clusters; the map. Raise"):
        report.write_report([[1, 2, 3], [1, 3, 2]] * 20, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "no room for" in page and "1 and 2 could swap" in page
    assert "Are there clusters" not in page and page.count("<img") == 3


@pytest.mark.filterwarnings("ignore:.*Raise time_limit")
@pytest.mark.parametrize(("n_rows", "n_items", "kind"), [(1, 2, "full"), (9, 45, "both")])
def test_reports_of_awkward_sizes(tmp_path, rng, n_rows, n_items, kind):
    report.write_report(
        random_ranks(rng, n_rows, n_items, kind), tmp_path / "page.html", time_limit=0.2
    )
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<tr><td>") == n_items


def test_the_page_names_only_the_group_that_differs(tmp_path):
    ranks = [[1, 2, 3], [2, 3, 1], [1, 2, 3]]
    report.write_report(ranks, tmp_path / "page.html", sample_weight=[30] * 3, by=list("abc"))
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    verdicts = re.findall(r"\n<td>([^<]*)</td></tr>", page)
    assert verdicts == ["b", "Every other group (p &lt; 0.001)", "b"]
