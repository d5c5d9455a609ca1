import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from twins import KINDS, all_ranks, expected, random_ranks, signs

from permlearn.embeddings import (
    HammingEmbedding,
    KemenyEmbedding,
    LehmerEmbedding,
    RankTransformer,
    order_by_score,
)
from permlearn.metrics import hamming_distance, kendall_distance

TWINS = {
    KemenyEmbedding: signs,
    HammingEmbedding: lambda full: np.eye(len(full))[full - 1].ravel(),
    LehmerEmbedding: lambda full: [(full[:j] > full[j]).sum() for j in range(len(full))],
}


@pytest.mark.parametrize("embedding", TWINS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_embedding_is_the_expected_vector(rng, embedding, kind):
    ranks = random_ranks(rng, 12, 5, kind)
    if kind in ("gaps", "both") and embedding is not KemenyEmbedding:
        with pytest.raises(ValueError, match="unranked"):
            embedding().fit(ranks)
        return
    vectors = [expected(TWINS[embedding], row) for row in ranks]
    assert_allclose(embedding().fit_transform(ranks), vectors, atol=1e-12)


def test_unobserved_pairs_can_be_masked(rng):
    ranks = random_ranks(rng, 12, 5, "both")
    assert_array_equal(KemenyEmbedding("nan").fit_transform(ranks), [signs(row) for row in ranks])


@pytest.mark.parametrize("embedding", TWINS)
def test_the_pre_image_is_the_nearest_ranking(rng, embedding):
    every = all_ranks(5)
    vectors = embedding().transform(every)
    assert_array_equal(embedding().inverse_transform(vectors), every)
    points = rng.normal(0.5, 2, (60, vectors.shape[1]))
    nearest = ((points[:, None] - vectors) ** 2).sum(axis=2).argmin(axis=1)
    assert_array_equal(embedding().inverse_transform(points), every[nearest])


@pytest.mark.parametrize("embedding", TWINS)
def test_frames_are_aligned_and_bad_vectors_refused(rng, embedding):
    frame = pd.DataFrame(random_ranks(rng, 5, 4), columns=list("abcd"))
    fitted = embedding().set_output(transform="pandas").fit(frame)
    vectors = fitted.transform(frame[list("cadb")])
    assert_array_equal(fitted.inverse_transform(vectors), frame)
    with pytest.raises(ValueError, match="Row 0 holds nan"):
        fitted.inverse_transform(vectors * np.nan)
    with pytest.raises(ValueError, match="for 4 items"):
        fitted.inverse_transform(np.zeros((1, 1)))


def test_scores_become_ranks():
    assert_array_equal(RankTransformer().fit_transform([[5, np.nan, 7, 5]]), [[2, np.nan, 1, 2]])


@pytest.mark.parametrize(
    ("embedding", "loss", "constant"),
    [(KemenyEmbedding, kendall_distance, 6**0.5), (HammingEmbedding, hamming_distance, 8**0.5)],
)
def test_excess_risk_is_bounded_by_the_regression_error(rng, embedding, loss, constant):
    every = all_ranks(4)
    vectors, losses = embedding().transform(every), np.array([loss(row, every) for row in every])
    laws = rng.dirichlet(np.full(24, 0.1), 3000)
    errors = rng.normal(size=(3000, vectors.shape[1])) * rng.random((3000, 1))
    decoded = embedding().inverse_transform(laws @ vectors + errors)
    risks = laws @ losses
    excess = risks[(decoded[:, None] == every).all(axis=2)] - risks.min(axis=1)
    tightness = excess / (constant * np.linalg.norm(errors, axis=1))
    assert 0.3 < tightness.max() <= 1
    ideal = embedding().inverse_transform(laws @ vectors)
    assert_allclose(risks[(ideal[:, None] == every).all(axis=2)], risks.min(axis=1))


def test_the_hamming_constant_cannot_be_the_root_of_n():
    truth, other = HammingEmbedding().transform([[1, 2, 3, 4], [2, 3, 4, 1]])
    guess = 0.499 * truth + 0.501 * other
    excess = hamming_distance(HammingEmbedding().inverse_transform([guess])[0], [1, 2, 3, 4])
    error = np.linalg.norm(guess - truth)
    assert 4**0.5 * error < excess <= 8**0.5 * error


def test_lehmer_is_inconsistent():
    voters, law = np.array([[1, 2, 3], [3, 2, 1]]), np.array([0.6, 0.4])
    ideal = LehmerEmbedding().inverse_transform([law @ LehmerEmbedding().transform(voters)])[0]
    assert law @ kendall_distance(voters, ideal) > law @ kendall_distance(voters, voters[0])


def tied_votes(rng, n_rows):
    """Pairs of voters over six exchangeable items, whose mean has many equally near rankings."""
    return [pd.DataFrame(random_ranks(rng, n_rows, 6), columns=list("abcdef")) for _ in range(2)]


@pytest.mark.parametrize("embedding", [KemenyEmbedding, HammingEmbedding])
def test_exact_ties_favour_no_column(rng, embedding):
    vectors = sum(embedding().transform(votes) for votes in tied_votes(rng, 4000)) / 2
    ranks = embedding().inverse_transform(vectors)
    assert_allclose(ranks.mean(axis=0), 3.5, atol=0.09)
    best = (vectors @ embedding().transform(all_ranks(6)).T).max(axis=1)
    assert_array_equal((vectors * embedding().transform(ranks)).sum(axis=1), best)
    assert_array_equal(embedding().inverse_transform(vectors[::-7]), ranks[::-7])


@pytest.mark.parametrize("embedding", [KemenyEmbedding, HammingEmbedding])
def test_named_items_get_one_answer_in_any_column_order(rng, embedding):
    first, second = tied_votes(rng, 300)
    second[:20], first[20:40] = 7 - first[:20], second[20:40].clip(upper=3)

    def decode(columns):
        fitted = embedding().fit(first[columns])
        ranks = fitted.inverse_transform(fitted.transform(first) + fitted.transform(second))
        return pd.DataFrame(ranks, columns=columns)[list("abcdef")]

    assert_array_equal(decode(list("dafbce")), decode(list("abcdef")))


def test_items_that_always_tie_take_turns(rng):
    scores = rng.normal(size=(2000, 3))[:, [0, 0, 1, 2]]
    i, j = np.triu_indices(4, 1)
    ranks = KemenyEmbedding().inverse_transform(scores[:, i] - scores[:, j])
    assert (ranks[:, 0] < ranks[:, 1]).mean() == pytest.approx(0.5, abs=0.04)
    orders = order_by_score(scores)
    assert (np.diff(np.take_along_axis(scores, orders, axis=1)) <= 0).all()
    assert np.mean([list(o).index(0) < list(o).index(1) for o in orders]) == pytest.approx(0.5, 0.1)
