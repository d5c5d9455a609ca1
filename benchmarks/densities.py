"""Held-out log-likelihood of the kernel density, beside single models and mixtures."""

import common
import numpy as np
import pandas as pd
from common import header, row

from permlearn import read_rankings, unranked_last
from permlearn.models import Mallows, Mixture, PlackettLuce, RankingDensity


def elections(folder):
    for name in ("complete", "all"):
        votes = pd.read_csv(folder / f"models/apa1980_{name}.csv")
        yield f"APA 1980, {name} ballots", votes.drop(columns="count"), votes["count"].to_numpy()
    data = read_rankings(folder / "preflib/irish_00001-00000002.soi", unranked="last")
    yield "Dublin West", data.ranks, data.weights.astype(int)


def held_out(folder):
    models = {
        "Density": RankingDensity(),
        "Mallows": Mallows(),
        "Plackett-Luce": PlackettLuce(),
        "4 Mallows": Mixture(Mallows(), 4, random_state=0),
        "4 Plackett-Luce": Mixture(PlackettLuce(), 4, random_state=0),
    }
    header("Ballots", *models)
    for name, ranks, counts in elections(folder):
        ranks, train = unranked_last(ranks), np.random.default_rng(0).binomial(counts, 0.8)
        scores = [
            model.fit(ranks, sample_weight=train).score(ranks, sample_weight=counts - train)
            for model in models.values()
        ]
        row(name, *(f"{score:.3f}" for score in scores))


if __name__ == "__main__":
    common.run(__doc__, {"held_out": held_out})
