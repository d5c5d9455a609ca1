"""The Mallows distribution under each distance: normalisers, means and samplers.

Under the Kendall distance a ranking is built by inserting the centre's items in turn; item j passes
0 to j - 1 of the earlier ones, with geometric chances, independently of the others.
"""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks
from permlearn.embeddings import LehmerEmbedding
from permlearn.metrics import kendall_distance
from permlearn.rankings import Rankings

#: Stands for an infinite dispersion: the centre then has all but about n · 1e-13 of the mass.
MAX_DISPERSION = 30.0


def kendall_tables(dispersion: float | Array, n_items: int) -> tuple[Array, Array]:
    """log Z and the mean distance for 0..n items, along a new last axis."""
    passed = np.arange(n_items)
    terms = np.exp(-np.multiply.outer(dispersion, passed))
    totals = terms.cumsum(axis=-1)
    steps = np.log(totals), (terms * passed).cumsum(axis=-1) / totals
    log_z, mean = (np.insert(step, 0, 0, axis=-1).cumsum(axis=-1) for step in steps)
    return log_z, mean


def swap_chances(dispersion: float, n_items: int) -> Array:
    """The chance that two items come out reversed, by how far apart the centre has them."""
    return np.append(0.0, np.diff(kendall_tables(dispersion, n_items)[1], 2))


def kendall_log_probability(table: Rankings, center: Array, dispersion: float) -> Array:
    """Exact without gaps: the orders within a tie of s items add up to Z for s items."""
    values = np.empty(len(table))
    for rows in blocks(len(table), 2**19 / table.n_items):
        part = table[rows]
        spread = _induced_dispersions(part, center, dispersion)
        log_z = kendall_tables(spread, table.n_items)[0]
        values[rows] = -spread * kendall_distance(part, center)
        values[rows] -= np.take_along_axis(log_z, part.n_ranked[:, None], axis=1)[:, 0]
        if part.tied.any():
            shares = np.take_along_axis(log_z, part.spans.size, axis=1) / part.spans.size
            values[rows] += shares.sum(axis=1, where=part.levels > 0)
    return values


def _induced_dispersions(table: Rankings, center: Array, dispersion: float) -> Array:
    """For each row, the dispersion at which a model of its ranked items alone errs as often.

    The true law of a subset is no Mallows model, and has no known fast formula.
    """
    if not table.gapped.any():
        return np.array([dispersion])
    ranked = (table.levels > 0).astype(np.float64)
    chances = swap_chances(dispersion, table.n_items)[np.abs(center[:, None] - center)]
    swaps = np.einsum("ij,ij->i", ranked @ chances, ranked) / 2
    grid = np.geomspace(MAX_DISPERSION, 1e-6, 2000)
    means = kendall_tables(grid, table.n_items)[1]
    dispersions = np.full(len(table), dispersion)
    for count in np.unique(table.n_ranked[table.gapped & (table.n_ranked > 1)]):
        rows = table.n_ranked == count
        dispersions[rows] = np.interp(np.log(swaps[rows] + 1e-300), np.log(means[:, count]), grid)
    return dispersions


def sample_kendall(dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Ranks around the identity."""
    totals = np.exp(-dispersion * np.arange(shape[1])).cumsum()
    return LehmerEmbedding().inverse_transform(np.searchsorted(totals, rng.random(shape) * totals))


def hamming_law(dispersion: float, n_items: int) -> tuple[float, Array]:
    """log Z, and the chance of each number of misplaced items."""
    counts = np.arange(n_items + 1)
    deranged = np.cumsum((-1.0) ** counts * np.exp(-gammaln(counts + 1)))  # As a share of k!.
    with np.errstate(divide="ignore"):
        logs = gammaln(n_items + 1) - gammaln(n_items - counts + 1) + np.log(deranged)
    logs -= dispersion * counts
    return float(logsumexp(logs)), softmax(logs)


def sample_hamming(dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Ranks around the identity: draw how many items move, which ones, and a derangement."""
    n_samples, n_items = shape
    n_moved = rng.choice(n_items + 1, n_samples, p=hamming_law(dispersion, n_items)[1])
    slots = np.arange(n_items)
    is_moved, shuffle = slots < n_moved[:, None], np.empty(shape, np.int64)
    waiting = np.arange(n_samples)
    while len(waiting):  # A shuffle moves every item about once in e tries.
        keys = np.where(is_moved[waiting], rng.random((len(waiting), n_items)), slots + 1)
        shuffle[waiting] = np.argsort(keys, axis=1)
        waiting = waiting[((shuffle[waiting] == slots) & is_moved[waiting]).any(axis=1)]
    items, ranks = np.argsort(rng.random(shape), axis=1), np.empty(shape, np.int64)
    np.put_along_axis(ranks, items, np.take_along_axis(items, shuffle, axis=1) + 1, axis=1)
    return ranks
