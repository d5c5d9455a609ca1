"""How many clusters a mixture counts, in simulated populations and among real ballots."""

import warnings

import common
import numpy as np
from common import header, row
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


def counts(designs, simulate, size, rule="auto", runs=3):
    """For each design, whether the count of clusters is right on each simulated data set."""
    for number, (truth, answer, model) in enumerate(designs.values()):
        rng = np.random.default_rng([number, size])
        is_survey = getattr(model, "weight_kind", "") == "survey"
        is_right = []
        for noise in NOISES * runs:
            groups = simulate(truth, noise, size, rng)
            ranks = answer(np.vstack(groups), rng)
            weights = rng.lognormal(5, 0.7, len(ranks)) if is_survey else None
            is_right.append(len(fit(ranks, weights, model, rule).weights_) == len(groups))
        yield is_right


def tally(is_right):
    return f"{np.sum(is_right)}/{np.size(is_right)}"


def tabulate(designs, simulate, sizes):
    header("Groups", *(f"{size:,} rows" for size in sizes))
    columns = [counts(designs, simulate, size) for size in sizes]
    for name, *cells in zip(designs, *columns, strict=True):
        row(name, *map(tally, cells))


def one(_):
    def simulate(tastes, noise, size, rng):
        return [draw(noise, tastes, size, rng)]

    header("`n_components`", "One cluster found")
    row('`"auto"`', tally([list(counts(POPULATIONS, simulate, size)) for size in SIZES]))
    row('`"bic"`', tally(list(counts(POPULATIONS, simulate, 2000, "bic", runs=1))))


def planted(_):
    def simulate(shares, noise, size, rng):
        groups = zip(unlike_tastes(len(shares), rng), shares, strict=True)
        return [draw(noise, tastes, round(share * size), rng) for tastes, share in groups]

    tabulate(GROUPS, simulate, SIZES)


def close(_):
    def simulate(depth, noise, size, rng):
        tastes = spaced(8)
        rivals = np.append(tastes[:depth][::-1], tastes[depth:])
        return [draw(noise, own, size // 2, rng) for own in (tastes, rivals)]

    designs = {f"Two, the first {depth} reversed": (depth, full, None) for depth in (4, 5, 6)}
    tabulate(designs, simulate, [2000])


def irish(folder):
    data = read_rankings(folder / "preflib/irish_00001-00000002.soi", unranked="unknown")
    header("Unranked", "Share", "Leading candidates")
    for name, ranks in ("unknown", data.ranks), ("last", unranked_last(data.ranks)):
        mixture = fit(ranks, data.weights)
        for share, part in zip(mixture.weights_, mixture.components_, strict=True):
            leaders = mixture.item_names_[np.argsort(-part.log_worth_)[:3]]
            row(name, f"{share:.0%}", ", ".join(leaders))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    common.run(__doc__, {"one": one, "planted": planted, "close": close, "irish": irish})
