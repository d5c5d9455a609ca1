"""How many clusters a mixture counts, in simulated populations and among real ballots."""

import argparse
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from common import header, row, seconds, timed
from findings import full, rate, skip, top

from permlearn import read_rankings, unranked_last
from permlearn.models import Mallows, Mixture, PlackettLuce

SIZES = (500, 2000, 10_000)
NOISES = ("Gaussian", "Mallows", "Plackett-Luce")


def spaced(n_items, reach=1.5):
    """Mean utilities, evenly spaced from ``reach`` down to its negative."""
    return np.linspace(reach, -reach, n_items)


def draw(noise, tastes, size, rng):
    """Each person's utilities. Under Mallows noise they are positions, on the tastes' scale."""
    if noise != "Mallows":
        return (rng.normal if noise == "Gaussian" else rng.gumbel)(tastes, size=(size, len(tastes)))
    model = Mallows().fit(full(draw("Gaussian", tastes, 500, rng), rng))
    return -model.sample(size, rng) * 4 / len(tastes)


#: The tastes, how people answer, and the kind of component.
POPULATIONS = {
    "3 items": (spaced(3), full, None),
    "4 items": (spaced(4, 1), full, None),
    "8 items": (spaced(8), full, None),
    "20 items": (spaced(20, 2), full, None),
    "Strong preference": (spaced(6, 4), full, None),
    "No preference": (spaced(6, 0), full, None),
    "Two tiers of five equal items": (np.repeat([1.5, -1.5], 5), full, None),
    "Top 1 to 5, tied last": (spaced(8), top(1, 2, 3, 4, 5, last=True), None),
    "Top 2 to 5, the rest NaN": (spaced(8), top(2, 3, 4, 5), None),
    "Three tenths skipped": (spaced(6), skip(0.3), None),
    "Ties from a rating scale": (spaced(5), rate, None),
    "Survey weights": (spaced(6), full, PlackettLuce(weight_kind="survey")),
    "Mallows components": (spaced(6), full, Mallows()),
}
#: The groups' shares, and how people answer.
GROUPS = {
    "Two, equal": ((0.5, 0.5), full, None),
    "Two, 90% and 10%": ((0.9, 0.1), full, None),
    "Three, equal": ((1 / 3, 1 / 3, 1 / 3), full, None),
    "Three, 60%, 30% and 10%": ((0.6, 0.3, 0.1), full, None),
    "Two, top 2 to 5, tied last": ((0.7, 0.3), top(2, 3, 4, 5, last=True), None),
    "Two, three tenths skipped": ((0.7, 0.3), skip(0.3), None),
    "Three, Mallows components": ((0.5, 0.3, 0.2), full, Mallows()),
}


def fit(ranks, weights=None, model=None, rule="auto"):
    mixture = Mixture(model, rule, n_init=3, tol=1e-4, random_state=0)
    return mixture.fit(ranks, sample_weight=weights)


def unlike_tastes(count, rng):
    """Random orders of eight items, of which no two are positively correlated."""
    while True:
        tastes = rng.permuted(np.tile(spaced(8), (count, 1)), axis=1)
        if (np.triu(tastes @ tastes.T, 1) <= 0).all():
            return tastes


def tabulate(designs, options, simulate):
    """How often the count is right, over every noise, for each design and size."""
    header("Design", *(f"{size:,} rows" for size in options.sizes), "Wrong counts")
    for number, (name, (truth, answer, model)) in enumerate(designs.items()):
        if options.word not in name:
            continue
        cells, wrong = [], Counter()
        for size in options.sizes:
            rng, before = np.random.default_rng([number, size]), wrong.total()
            for noise in NOISES * options.runs:
                groups = simulate(truth, noise, size, rng)
                is_survey = getattr(model, "weight_kind", "") == "survey"
                ranks = answer(np.vstack(groups), rng)
                weights = rng.lognormal(5, 0.7, len(ranks)) if is_survey else None
                count = len(fit(ranks, weights, model, options.rule).weights_)
                if count != len(groups):
                    wrong[f"{count} ({noise})"] += 1
            n_runs = len(NOISES) * options.runs
            cells.append(f"{n_runs - wrong.total() + before}/{n_runs}")
        row(name, *cells, ", ".join(f"{times} × {count}" for count, times in wrong.items()))


def one(options):
    tabulate(POPULATIONS, options, lambda tastes, noise, *rest: [draw(noise, tastes, *rest)])


def planted(options):
    def simulate(shares, noise, size, rng):
        groups = zip(unlike_tastes(len(shares), rng), shares, strict=True)
        return [draw(noise, tastes, round(share * size), rng) for tastes, share in groups]

    tabulate(GROUPS, options, simulate)


def close(options):
    def simulate(depth, noise, size, rng):
        tastes = spaced(8)
        rivals = np.append(tastes[:depth][::-1], tastes[depth:])
        return [draw(noise, own, size // 2, rng) for own in (tastes, rivals)]

    designs = {f"Two, the first {depth} reversed": (depth, full, None) for depth in (4, 5, 6)}
    tabulate(designs, options, simulate)


def irish(options):
    data = read_rankings(options.data / "preflib/irish_00001-00000002.soi", unranked="unknown")
    header("Unranked", "Share", "Leading candidates")
    for name, ranks in ("unknown", data.ranks), ("last", unranked_last(data.ranks)):
        mixture = fit(ranks, data.weights, rule=options.rule)
        for share, part in zip(mixture.weights_, mixture.components_, strict=True):
            leaders = mixture.item_names_[np.argsort(-part.log_worth_)[:3]]
            row(name, f"{share:.0%}", ", ".join(leaders))


def cost(options):
    header("3,000 rankings of 8 items", "auto", "bic")
    rng = np.random.default_rng(0)
    for count in (1, 2, 3):
        groups = [draw("Gaussian", own, 3000 // count, rng) for own in unlike_tastes(count, rng)]
        ranks = full(np.vstack(groups), rng)
        fit(ranks[::20])  # Compiles.
        times = (timed(fit, ranks, rule=rule)[0] for rule in ("auto", "bic"))
        row(f"{count} planted", *map(seconds, times))


def main():
    parts = {part.__name__: part for part in (one, planted, close, irish, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--runs", type=int, default=3, help="data sets for each noise and size")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="numbers of rows")
    parser.add_argument("--rule", choices=["auto", "bic"], default="auto")
    parser.add_argument("--word", default="", help="run only the rows whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
