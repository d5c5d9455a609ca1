import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from permlearn import report
from permlearn.cli._commands import app


def run(command):
    result = CliRunner().invoke(app, command + " --time-limit 600", catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def survey(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report._effects, "N_SIMULATIONS", 3)
    monkeypatch.setattr(report._clusters, "MOST_CLUSTERS", 2)
    utilities = np.repeat([[0, 2, 4, 6], [6, 2, 4, 0]], [70, 50], axis=0) + rng.gumbel(
        size=(120, 4)
    )
    columns = {
        "id": [f"{row:04}" for row in range(120)],
        "side": np.repeat(["=left", "right"], [70, 50]),
        "noise": rng.normal(size=120),
        "ranking": [">".join("abcd"[item] for item in np.argsort(-row)) for row in utilities],
    }
    pd.DataFrame(columns).to_csv("survey.csv", index=False)


def test_the_tables_are_printed_and_written_a_sheet_each():
    shown = run("analyze survey.csv -o out.xlsx")
    assert "The rankings differ by side" in shown and "side[right]" in shown and "< 0.001" in shown
    sheets = pd.read_excel("out.xlsx", sheet_name=None, engine="openpyxl")
    assert {"differences", "effects", "subgroups", "first_choices"} < set(sheets)
    assert sheets["differences"]["group"][0] == "=left"


def test_json_and_one_file_hold_the_same_tables():
    found = json.loads(run("analyze survey.csv -o out.csv --json"))
    assert {row["column"]: row["is_finding"] for row in found["columns"]} == {
        "side": True,
        "noise": False,
    }
    stacked = pd.read_csv("out.csv")
    assert stacked["lower"].dtype == float
    counts = stacked["table"].value_counts()
    assert len(counts) == 8 and all(len(found[name]) == count for name, count in counts.items())


def test_a_report_exports_its_clusters_and_names_no_flag():
    run("report survey.csv -o page.html --by side --members who.csv")
    page, members = Path("page.html").read_text("utf-8"), pd.read_csv("who.csv", dtype={"id": str})
    assert "<strong>Yes.</strong>" in page and "--members" not in page
    assert members["id"][3] == "0003" and members["row"][3] == 4
    assert ((members["cluster"] == 2) == (members["side"] == "right")).mean() > 0.95


def test_columns_items_and_rows_are_chosen_and_renamed():
    flags = "--drop d --label side=Side --label a=Tea --by Side --where noise>0 --columns side"
    found = json.loads(run(f"analyze survey.csv --json {flags}"))
    assert {row["item"] for row in found["items"]} == {"Tea", "b", "c"}
    assert [row["column"] for row in found["columns"]] == ["Side"]
    n_kept = (pd.read_csv("survey.csv")["noise"] > 0).sum()
    assert found["bases"]["Filter"].endswith(f"noise is above 0: {n_kept} of 120.")
