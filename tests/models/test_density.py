import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from twins import KINDS, all_ranks, completions, random_ranks, signs

from permlearn import unranked_last
from permlearn.embeddings import list_completions
from permlearn.exceptions import ApproximationWarning
from permlearn.models import Mallows, PlackettLuce, RankingDensity
from permlearn.rankings import check_rankings

pytestmark = pytest.mark.filterwarnings("ignore:With unranked items")


def slow_density(ranks, weights, bandwidth):
    """The probability of every full ranking, as a dict."""
    every = all_ranks(ranks.shape[1])
    embedded = {tuple(full): signs(full) for full in every}
    matrix, total = np.array([*embedded.values()]), 0
    for row, weight in zip(ranks, weights, strict=True):
        kernels = np.exp(
            np.array([embedded[tuple(c)] for c in completions(row)]) @ matrix.T / 2 / bandwidth
        )
        total = total + weight * kernels.mean(axis=0) / kernels[0].sum()
    return dict(zip(embedded, total / np.sum(weights), strict=True))


def slow_chances(density, rows):
    return np.array([sum(density[tuple(full)] for full in completions(row)) for row in rows])


def test_completions_are_all_listed_once(rng):
    ranks = random_ranks(rng, 20, 5, "both")
    rows, full = list_completions(check_rankings(ranks))
    for number, row in enumerate(ranks):
        assert sorted(full[rows == number].tolist()) == completions(row).tolist()


@pytest.mark.parametrize("asked", KINDS)
@pytest.mark.parametrize("fitted", KINDS)
def test_probabilities_match_enumeration(rng, fitted, asked):
    ranks, weights, rows = (
        random_ranks(rng, 9, 5, fitted),
        rng.random(9),
        random_ranks(rng, 12, 5, asked),
    )
    model = RankingDensity(0.8).fit(ranks, sample_weight=weights)
    exact = {fitted, asked} <= {"full", "ties"}
    wanted = slow_chances(slow_density(ranks, weights, 0.8), rows)
    assert_allclose(np.exp(model.score_samples(rows)), wanted, rtol=1e-9 if exact else 0.06)
    assert model.score_samples(rows[3:4]) == pytest.approx(model.score_samples(rows)[3])


def test_samples_follow_the_density(rng):
    ranks = random_ranks(rng, 5, 4, "both")
    drawn = RankingDensity(0.6).fit(ranks).sample(40_000, random_state=0)
    shares = np.unique(drawn, axis=0, return_counts=True)[1] / 40_000
    assert_allclose(shares, [*slow_density(ranks, np.ones(5), 0.6).values()], atol=0.006)


def test_the_bandwidth_maximises_the_likelihood_of_held_out_voters(rng):
    ranks = np.minimum(np.argsort(np.argsort(rng.normal([0, 3, 1, 2], size=(15, 4)))) + 1, 3)
    chosen = RankingDensity().fit(ranks).bandwidth_

    def held_out(bandwidth):
        fits = (RankingDensity(bandwidth).fit(np.delete(ranks, row, 0)) for row in range(15))
        return sum(fit.score([row]) for fit, row in zip(fits, ranks, strict=True))

    assert held_out(chosen) > max(held_out(chosen * 1.1), held_out(chosen / 1.1))
    distinct, counts = np.unique(ranks, axis=0, return_counts=True)
    assert RankingDensity().fit(distinct, sample_weight=counts).bandwidth_ == pytest.approx(chosen)


def test_noise_gives_a_flat_density(rng):
    model = RankingDensity().fit(random_ranks(rng, 200, 6))
    assert model.score(random_ranks(rng, 500, 6)) == pytest.approx(-np.log(720), abs=0.02)


def test_it_completes_a_ballot_with_its_own_bloc(rng):
    blocs = np.array([[2, 5, 1, 4, 3, 8, 6, 9, 7], [9, 3, 8, 1, 6, 2, 7, 4, 5]])
    ranks = np.argsort(np.argsort(rng.normal(blocs[rng.integers(2, size=400)], 0.5))) + 1
    model = RankingDensity().fit(ranks)
    assert_array_equal(model.complete(np.minimum(blocs, 6)), blocs)
    with pytest.warns(ApproximationWarning, match="2 row.* local search"):
        assert_array_equal(
            model.complete([np.minimum(blocs[0], 2), np.where(blocs[1] % 4, np.nan, blocs[1])]),
            blocs,
        )
    scores = model.score_samples([*ranks[:50], [1, 2, 3, 4, 5, 6, 7, 8, 9][::-1]])
    assert scores.argmin() == 50


def test_it_beats_one_model_on_the_apa_ballots(data_dir, rng):
    votes = pd.read_csv(data_dir / "models/apa1980_all.csv")
    ranks, train = unranked_last(votes.drop(columns="count")), rng.binomial(votes["count"], 0.5)
    scores = [
        model.fit(ranks, sample_weight=train).score(ranks, sample_weight=votes["count"] - train)
        for model in (RankingDensity(), Mallows(), PlackettLuce())
    ]
    assert scores[0] > max(scores[1:]) + 0.01
