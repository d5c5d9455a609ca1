"""The Mallows distribution under the Hamming distance, which counts misplaced items."""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from permlearn._runtime.arrays import Array
from permlearn.embeddings import assign_positions
from permlearn.models._mallows.distance import Displacement, count_positions
from permlearn.rankings import Rankings


class Hamming(Displacement):
    """Everything is exact, and the centre is a linear assignment."""

    def costs(self, n_items: int) -> Array:
        return np.sign(np.arange(float(n_items)))

    def center(self, table: Rankings, weights: Array, seconds: float) -> tuple[Array, bool]:
        return assign_positions(count_positions(table, weights)[None])[0], True

    def normaliser(self, dispersion: float, n_items: int) -> tuple[float, float]:
        log_z, chances = _misplaced(dispersion, n_items)
        return log_z, float(chances @ np.arange(n_items + 1))

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        """Draw how many items move, which ones, and a derangement."""
        n_samples, n_items = shape
        n_moved = rng.choice(n_items + 1, n_samples, p=_misplaced(dispersion, n_items)[1])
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


def _misplaced(dispersion: float, n_items: int) -> tuple[float, Array]:
    """log Z, and the chance of each number of misplaced items."""
    counts = np.arange(n_items + 1)
    deranged = np.cumsum((-1.0) ** counts * np.exp(-gammaln(counts + 1)))  # As a share of k!.
    with np.errstate(divide="ignore"):
        logs = gammaln(n_items + 1) - gammaln(n_items - counts + 1) + np.log(deranged)
    logs -= dispersion * counts
    return float(logsumexp(logs)), softmax(logs)
