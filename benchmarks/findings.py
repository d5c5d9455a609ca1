"""How often the tests report a difference or a misfit, on simulated data with and without one."""

import tempfile
import warnings
from pathlib import Path

import common
import numpy as np
import pandas as pd
from common import header, row
from scipy.stats import rankdata

from permlearn import SparseRankings, unranked_last
from permlearn.models import Mallows, Mixture, PlackettLuce
from permlearn.report import analyze, write_report
from permlearn.stats import compare_groups, goodness_of_fit, two_sample_test

#: The items' mean utilities, in standard deviations of the noise.
TASTES = np.linspace(1, -1, 6)


def full(utilities, rng):
    return rankdata(-utilities, axis=1)


def skip(share):
    def answer(utilities, rng):
        skipped = rng.random(utilities.shape) < share
        return rankdata(np.where(skipped, np.nan, -utilities), axis=1, nan_policy="omit")

    return answer


def top(*depths, last=False):
    def answer(utilities, rng):
        ranks = full(utilities, rng)
        ranks[ranks > rng.choice(depths, (len(ranks), 1))] = np.nan
        return unranked_last(ranks) if last else ranks

    return answer


def tie(share):
    """Each item ties with the one before it with this chance."""

    def answer(utilities, rng):
        levels = np.cumsum(rng.random(utilities.shape) > share, axis=1) + 1.0
        return np.take_along_axis(levels, full(utilities, rng).astype(int) - 1, axis=1)

    return answer


def rate(utilities, rng):
    """A rating scale, on which items tie when their utilities are close."""
    return rankdata(-np.round(utilities), axis=1)


def tie_and_skip(utilities, rng):
    return np.where(rng.random(utilities.shape) < 0.25, np.nan, tie(0.3)(utilities, rng))


#: How each group answers, and the options of `survey`.
DESIGNS = {
    "Full rankings": ([full, full], {}),
    "Full rankings, 20 and 200 people": ([full, full], {"sizes": (20, 200)}),
    "One skips a quarter": ([full, skip(0.25)], {}),
    "Both skip a quarter": ([skip(0.25), skip(0.25)], {}),
    "A tenth and four tenths skipped, 300 and 80 people": (
        [skip(0.1), skip(0.4)],
        {"sizes": (300, 80)},
    ),
    "One skips unpopular items more": ([full, skip(np.linspace(0, 0.5, 6))], {}),
    "One was not asked about an item": ([full, skip(np.arange(6) == 4)], {}),
    "Full and top 3, the rest NaN": ([full, top(3)], {}),
    "Full and top 3, the rest tied last": ([full, top(3, last=True)], {}),
    "Top 2 and top 4, the rest NaN": ([top(2), top(4)], {}),
    "Top 1 to 3 and top 2 to 6, the rest NaN": ([top(1, 2, 3), top(2, 3, 4, 5, 6)], {}),
    "Top 1 to 3 and top 2 to 6, tied last": (
        [top(1, 2, 3, last=True), top(2, 3, 4, 5, 6, last=True)],
        {},
    ),
    "One skips a quarter, one gives its top 3": ([skip(0.25), top(3)], {}),
    "A tenth and half of the neighbours tied": ([tie(0.1), tie(0.5)], {}),
    "Full and a rating scale": ([full, rate], {}),
    "Full, and ties with skips": ([full, tie_and_skip], {}),
    "Survey weights": ([full, full], {"weighted": True}),
    "Survey weights, one skips a quarter": ([full, skip(0.25)], {"weighted": True}),
    "Survey weights that undo a biased sample": ([full, full], {"biased": True}),
    "Three groups: full, skips and top 3": ([full, skip(0.25), top(3)], {}),
    "Five groups of full rankings": ([full] * 5, {}),
}


def survey(rng, answers, shift=0.0, sizes=None, weighted=False, biased=False):
    """Each group's rankings and weights. The last group likes the third item more, by ``shift``."""
    ranks, weights = [], []
    for number, answer in enumerate(answers):
        size, is_last = sizes[number] if sizes else 200, number == len(answers) - 1
        utilities = rng.normal(TASTES, size=(size, len(TASTES)))
        utilities[:, 2] += shift * is_last
        weights.append(rng.lognormal(0, 0.7 * weighted, size))
        if biased:  # Half of the people love the last item, and one sample draws too many of them.
            share = 0.8 if is_last else 0.5
            is_fan = rng.random(size) < share
            utilities[:, -1] += 2 * is_fan
            weights[-1] = np.where(is_fan, 0.5 / share, 0.5 / (1 - share))
        ranks.append(answer(utilities, rng))
    return ranks, weights, "survey" if weighted or biased else "count"


def rejections(rng, answers, **options):
    """Whether each test rejects at the 5% level, on one simulated survey."""
    ranks, weights, kind = survey(rng, answers, **options)
    shared = {"weight_kind": kind, "random_state": rng}
    labels = np.repeat(np.arange(len(ranks)), list(map(len, ranks)))
    found = compare_groups(np.vstack(ranks), labels, np.concatenate(weights), **shared).pvalue
    if len(ranks) > 2:
        return np.nan, found <= 0.05
    sides = {"weights_a": weights[0], "weights_b": weights[1]}
    kernel = two_sample_test(*ranks, **sides, n_permutations=99, **shared).pvalue
    return kernel <= 0.05, found <= 0.05


def percent(share):
    return "" if np.isnan(share) else f"{share:.1%}"


def seeded(cases):
    """Each case, with a generator of its own."""
    for seed, (name, case) in enumerate(cases.items()):
        yield name, case, np.random.default_rng(seed)


def groups(_, runs=400):
    header("Design", "Level: kernel", "Level: positions", "Power: kernel", "Power: positions")
    for name, (answers, options), rng in seeded(DESIGNS):
        level = [rejections(rng, answers, **options) for _ in range(runs)]
        power = [rejections(rng, answers, shift=0.7, **options) for _ in range(runs // 5)]
        row(name, *map(percent, [*np.mean(level, axis=0), *np.mean(power, axis=0)]))


def odd_group(_, runs=400):
    header("Three groups, of which one differs", "Only that one is named")
    rng, named = np.random.default_rng(0), 0
    for _ in range(runs):
        ranks = np.vstack(survey(rng, [full] * 3, shift=0.7)[0])
        found = compare_groups(ranks, np.repeat([0, 1, 2], 200), random_state=rng).groups
        named += (found["pvalue"] <= 0.05).tolist() == [False, False, True]
    row("Full rankings", percent(named / runs))


def luce(rng, size):
    return rng.gumbel(TASTES, size=(size, len(TASTES)))


def mallows(rng, size):
    truth = Mallows().fit(full(luce(np.random.default_rng(0), 500), rng))
    return -truth.sample(size, rng).astype(float)


def two_clusters(rng, size):
    return rng.gumbel(rng.choice([-1.5, 1.5], (size, 1)) * TASTES)


def divisive(rng, size):
    """One item is loved or hated: its noise is three times that of the others."""
    return rng.normal(TASTES, [1, 1, 3, 1, 1, 1], (size, len(TASTES)))


#: The model, the source of the utilities, how people answer, and whether they have survey weights.
FITS = {
    "Plackett-Luce, full rankings": (PlackettLuce(), luce, full, False),
    "Plackett-Luce, a quarter skipped": (PlackettLuce(), luce, skip(0.25), False),
    "Plackett-Luce, top 1 to 4": (PlackettLuce(), luce, top(1, 2, 3, 4, last=True), False),
    "Plackett-Luce, ties": (PlackettLuce(), luce, tie(0.3), False),
    "Plackett-Luce, survey weights": (PlackettLuce(weight_kind="survey"), luce, full, True),
    "Mallows, full rankings": (Mallows(), mallows, full, False),
    "Wrong: Plackett-Luce on two clusters": (PlackettLuce(), two_clusters, full, False),
    "Wrong: Plackett-Luce with a divisive item": (PlackettLuce(), divisive, full, False),
    "Mixture, two clusters": (
        Mixture(n_init=1, tol=1e-4, random_state=0),
        two_clusters,
        full,
        False,
    ),
}


def fit(_, runs=150):
    header("Model and data", "Rejected")
    for name, (model, source, answer, weighted), rng in seeded(FITS):
        rejected = []
        for run in range(runs // 5 if name.startswith("Wrong") else runs):
            ranks, weights = answer(source(rng, 200), rng), rng.lognormal(0, 0.7 * weighted, 200)
            model.fit(ranks, sample_weight=weights)
            found = goodness_of_fit(model, ranks, weights, n_simulations=19, random_state=run)
            rejected.append(found.pvalue <= 0.05)
        row(name, percent(np.mean(rejected)))


def page(_, runs=40):
    header("Rankings", "A column differs", "A first item", "Clusters", "A misfit", "Any of these")
    cases = {
        "Full": (full, 0),
        "Top 1 to 4, tied last": (top(1, 2, 3, 4, last=True), 0),
        "A quarter skipped, survey weights": (skip(0.25), 0.7),
    }
    for name, (answer, spread), rng in seeded(cases):
        claims = []
        for run in range(runs):
            X = {f"number {k}": rng.normal(size=200) for k in range(4)}
            X |= {f"category {k}": rng.choice(list("abcde")[:k], 200) for k in range(2, 6)}
            found = analyze(
                answer(rng.normal(size=(200, 6)), rng),
                pd.DataFrame(X),
                sample_weight=rng.lognormal(0, spread, 200),
                weight_kind="survey" if spread else "count",
                time_limit=None,
                random_state=run,
            )
            made = [bool(found.differing), found.leader is not None, len(found.clusters) > 1]
            made.append(found.fit.pvalue <= 0.01)
            claims.append([*made, any(made)])
        row(name, *map(percent, np.mean(claims, axis=0)))


def many_items(kind, n_items, rng):
    tastes = np.linspace(3, 0, n_items)
    if kind == "200 full rankings":
        return full(rng.gumbel(tastes, size=(200, n_items)), rng)
    if kind == "3,000 top-10 lists":
        orders = [np.argsort(-rng.gumbel(tastes))[:10].tolist() for _ in range(3000)]
        return SparseRankings.from_orders(orders, unranked="last")
    n_rows, length = (3000, 8) if kind == "3,000 races of eight" else (40_000, 2)
    fields = (rng.choice(n_items, length, replace=False) for _ in range(n_rows))
    return SparseRankings.from_orders(
        [field[np.argsort(-rng.gumbel(tastes[field]))].tolist() for field in fields]
    )


def deadline(_):
    header("4,000 items", "Limit 2 s", "Limit 5 s")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:

        def write(ranks, seconds):
            by = np.arange(len(ranks)) % 2
            write_report(ranks, Path(folder, "page.html"), by=by, time_limit=seconds)

        for kind in (
            "200 full rankings",
            "3,000 top-10 lists",
            "3,000 races of eight",
            "40,000 matches",
        ):
            write(many_items(kind, 400, rng), 2)  # This loads the compiled loops.
            ranks = many_items(kind, 4000, rng)
            row(kind, *(common.seconds(common.timed(write, ranks, limit)[0]) for limit in (2, 5)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    common.run(
        __doc__,
        {"groups": groups, "odd_group": odd_group, "fit": fit, "page": page, "deadline": deadline},
    )
