"""The Kemeny pre-image, the consensus, linear ordering, and Plackett-Luce."""

import tempfile
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import choix
import common
import numpy as np
import pandas as pd
from common import best_time, header, random_ranks, row, seconds, timed
from scale import alone, peak_memory
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.model_selection import KFold

from permlearn import LabelRanker, SparseRankings, consensus, read_rankings, unranked_last
from permlearn.embeddings import KemenyEmbedding
from permlearn.exceptions import NotOptimalWarning
from permlearn.models import PlackettLuce
from permlearn.ordering import solve_ordering
from permlearn.report import write_report
from permlearn.stats import position_intervals

KNOWN_COSTS = {
    "skate_00006-00000003.soc": ("32", 2),
    "university_00046-00000001.soc": ("4,639", 2),
    "tennis_00045-00000001.soc": ("13,596", 2),
    "web_00011-00000003.soc": ("4,868", 2),
    "web_00011-00000001.soc": ("15,705", 2),
    "cleanweb_00015-00000001.soc": ("14,459", 2),
    "university_00046-00000004.soc": ("91,565", 10),
    "mylaps_00049-00000170.soi": ("", 10),
    "cycling_00043-00000085.soi": ("", 10),
    "web_00011-00000004.soi": ("", 30),
}


def by_milp(margins, n_items):
    """The optimum of each row, with all the triples as constraints."""
    pair = {items: number for number, items in enumerate(combinations(range(n_items), 2))}
    columns = [(pair[i, j], pair[j, k], pair[i, k]) for i, j, k in combinations(range(n_items), 3)]
    entries = (
        np.tile([1.0, 1, -1], len(columns)),
        np.ravel(columns),
        3 * np.arange(len(columns) + 1),
    )
    model = {
        "constraints": LinearConstraint(sparse.csr_array(entries), 0, 1),
        "integrality": np.ones(len(pair)),
        "bounds": Bounds(0, 1),
        "options": {"mip_rel_gap": 0},
    }
    return [own @ (2 * milp(-own, **model).x.round() - 1) for own in margins]


def pre_image(folder):
    header("Ridge predictions on", "permlearn, a row", "`milp`, a row", "Ratio")
    for name in ["vowel", "wisconsin"]:
        data, parts = read_rankings(folder / "label_ranking" / f"{name}.csv"), []
        for train, test in KFold(10, shuffle=True, random_state=0).split(data.ranks):
            ranker = LabelRanker(regressor="ridge", random_state=0)
            ranker.fit(data.features.iloc[train], data.ranks.iloc[train])
            parts.append(ranker.predict_embedding(data.features.iloc[test]))
        margins, embedding = np.concatenate(parts), KemenyEmbedding()
        ours = best_time(embedding.inverse_transform, margins, repeats=20) / len(margins)
        theirs, optima = timed(by_milp, margins, data.ranks.shape[1])
        found = (embedding.transform(embedding.inverse_transform(margins)) * margins).sum(axis=1)
        np.testing.assert_allclose(found, optima, rtol=1e-7)
        theirs /= len(margins)
        row(name, f"{ours * 1e6:.3g} µs", seconds(theirs), f"{theirs / ours:,.0f}×")


def preflib(folder):
    header("File", "Items", "Limit", "Time", "Cost", "Lower bound", "Known cost")
    for name, (known, limit) in KNOWN_COSTS.items():
        data = read_rankings(folder / "preflib" / name, unranked="unknown")
        time, result = timed(consensus, data.ranks, "kemeny", data.weights, limit)
        bound = "proved" if result.optimal else f"{result.lower_bound:,.0f}"
        row(
            name,
            data.ranks.shape[1],
            f"{limit} s",
            seconds(time),
            f"{result.cost:,.0f}",
            bound,
            known,
        )


def lolib(folder):
    header("Instance", "Set", "Items", "Time", "Below the listed value", "Gap to the bound")
    for case in pd.read_csv(folder / "lolib" / "best_known.csv").itertuples():
        numbers = np.array((folder / "lolib" / case.file).read_text().split(), dtype=float)
        limit = 30 if case.set in ("IO", "MB") else 10
        matrix, n_runs = numbers[1:].reshape(case.n, case.n), 5 if case.set == "xLOLIB" else 1
        runs = [timed(solve_ordering, matrix, limit) for _ in range(n_runs)]
        time, result = min(runs, key=lambda run: run[1].value)
        gap = "proved" if result.optimal else f"{result.upper_bound / result.value - 1:.3%}"
        below = "0" if result.value == case.value else f"{1 - result.value / case.value:.3%}"
        row(case.file.removesuffix(".txt"), case.set, case.n, seconds(time), below, gap)


def time_limits(_):
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        report = partial(write_report, path=Path(folder) / "page.html")
        report(random_ranks(40, 70), time_limit=5)  # Compiles.
        calls = {
            "consensus": consensus,
            "position_intervals": position_intervals,
            "write_report": report,
        }
        header("Rows × items", *(f"`{name}`" for name in calls))
        for shape in [(60, 800), (60, 1500), (20_000, 30), (9, 4000)]:
            times = [timed(call, random_ranks(*shape), time_limit=2)[0] for call in calls.values()]
            row(f"{shape[0]:,} × {shape[1]:,}", *map(seconds, times))


def quick_rules(n_pairs, n_items):
    """The peak memory of four rules, with the unlisted items unknown and with them last."""
    warnings.simplefilter("ignore", UserWarning)
    rng = np.random.default_rng(0)
    first = rng.integers(n_items, size=n_pairs)
    second = (first + rng.integers(1, n_items, n_pairs)) % n_items
    outcome = rng.logistic(2 * (second - first) / n_items) > 0
    pairs = SparseRankings.from_pairs(first, second, outcome, items=range(n_items))
    for ranks in (pairs, unranked_last(pairs)):
        for method in ("borda", "copeland", "hodge", "rank_centrality"):
            consensus(ranks, method)
    return peak_memory()


def short_rows(_):
    header("Matches × items", "Peak memory")
    row("3,000,000 × 1,000,000", alone(quick_rules, 3_000_000, 1_000_000))


def plackett_luce(_):
    header(
        "Rows × items",
        "permlearn",
        "`choix.ilsr_rankings`",
        "Ratio",
        "Largest difference",
    )
    rng = np.random.default_rng(0)
    for n_rows, n_items in [(5000, 10), (2000, 100)]:
        orders = np.argsort(-rng.gumbel(rng.normal(size=n_items), size=(n_rows, n_items)), axis=1)
        ranks, model = orders.argsort(axis=1) + 1, PlackettLuce()
        ours = best_time(lambda: model.fit(ranks).standard_errors_, repeats=9)  # noqa: B023
        theirs, estimate = timed(choix.ilsr_rankings, n_items, orders.tolist())
        difference = np.abs(estimate - estimate.mean() - model.log_worth_).max()
        ratio = f"{theirs / ours:,.0f}×"
        row(
            f"{n_rows:,} × {n_items}",
            seconds(ours),
            seconds(theirs),
            ratio,
            f"{difference:.0e}",
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", NotOptimalWarning)
    solve_ordering(np.random.default_rng(0).random((40, 40)), time_limit=1)  # Compiles each stage.
    consensus(random_ranks(9, 5))
    common.run(
        __doc__,
        {
            "pre_image": pre_image,
            "preflib": preflib,
            "lolib": lolib,
            "time_limits": time_limits,
            "short_rows": short_rows,
            "plackett_luce": plackett_luce,
        },
    )
