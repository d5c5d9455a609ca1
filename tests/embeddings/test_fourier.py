import numpy as np
import pytest
from numpy.testing import assert_allclose
from twins import all_ranks, expected, random_ranks

from permlearn.embeddings import FourierEmbedding


def projection(every, order):
    """On the sums of effects of ``order`` items in given positions, less the constant."""
    placed = np.eye(every.shape[1])[every - 1].reshape(len(every), -1)
    if order == 2:
        placed = (placed[:, :, None] * placed[:, None]).reshape(len(every), -1)
    spectrum, vectors = np.linalg.eigh(placed @ placed.T)
    span = vectors[:, spectrum > 1e-8]
    return span @ span.T - 1 / len(every)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("n_items", [1, 2, 3, 4, 5, 6])
def test_the_coordinates_are_an_orthonormal_basis_of_the_projection(n_items, order):
    every = all_ranks(n_items)
    embedding = FourierEmbedding(order).fit(every)
    vectors = embedding.transform(every)
    assert_allclose(vectors @ vectors.T, projection(every, order), atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(len(embedding.get_feature_names_out())), atol=1e-12)
    assert_allclose(FourierEmbedding(order, standardize=True).transform(every).var(axis=0), 1)


def test_inner_products_are_sums_of_characters(rng):
    n, ranks = 12, random_ranks(rng, 30, 12).astype(int)
    ranks[1] = ranks[0][[1, 0, 3, 2, *range(4, n)]]
    moves = ranks[:, ranks[0].argsort()] - 1
    fixed = (moves == np.arange(n)).sum(axis=1)
    swaps = ((np.take_along_axis(moves, moves, axis=1) == np.arange(n)).sum(axis=1) - fixed) / 2
    parts = [fixed - 1, fixed * (fixed - 3) / 2 + swaps, (fixed - 1) * (fixed - 2) / 2 - swaps]
    vectors = FourierEmbedding(standardize=True).transform(ranks)
    assert_allclose(vectors @ vectors[0], sum(part[0] * part for part in parts), atol=1e-9)


def test_ties_get_the_mean_over_their_tie_breaks(rng):
    ranks, embed = random_ranks(rng, 6, 5, "ties"), FourierEmbedding().transform
    means = [expected(lambda full: embed([full])[0], row) for row in ranks]
    assert_allclose(embed(ranks), means, atol=1e-12)


def test_refusals():
    with pytest.raises(ValueError, match="order must be 1 or 2"):
        FourierEmbedding(3).fit_transform([[1, 2, 3]])
    with pytest.raises(ValueError, match="standardize=True"):
        FourierEmbedding(1).fit_transform([np.arange(1, 201)])
    with pytest.raises(ValueError, match="order=1"):
        FourierEmbedding().fit_transform([np.arange(1, 2001)])
