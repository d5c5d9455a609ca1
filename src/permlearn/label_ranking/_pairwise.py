"""From predicted pair signs to probabilities and partial orders."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit

#: The calibration that changes nothing.
IDENTITY = (1.0, 0.0)
_LEAST_SLOPE = 0.01


def fit_calibration(
    held_out: Array, targets: Array, weights: Array, groups: Array | None = None
) -> Array:
    """Two non-negative slopes for `calibrate`, by the log loss of held-out predictions."""
    rows, every = slice(len(held_out)), slice(None, None, held_out.size // 500_000 | 1)
    luck = _luck(held_out, targets[rows], weights[rows], groups)
    terms = _terms(held_out.ravel()[every])
    chances = (1 + targets[rows].ravel()[every]) / 2
    weights = np.broadcast_to(weights[rows], held_out.shape).ravel()[every]

    def objective(slopes: Array) -> tuple[float, Array]:
        odds, shift = terms @ slopes, slopes - IDENTITY
        loss = weights @ (np.logaddexp(0, odds) - chances * odds) + shift @ shift / 2
        return loss, (weights * (expit(odds) - chances)) @ terms + shift

    slopes = minimize(objective, IDENTITY, jac=True, bounds=[(_LEAST_SLOPE, None), (0, None)]).x
    return np.maximum(slopes * (1 - luck), [_LEAST_SLOPE, 0])


def _luck(held_out: Array, targets: Array, weights: Array, groups: Array | None) -> float:
    """The share of the held-out skill that chance would explain, as in James-Stein shrinkage.

    Its variance counts twice, since each row both predicts the others and is predicted by them.
    """
    skill = (held_out * targets * weights).sum(axis=1)
    counts, total = weights.mean(axis=1), skill.sum()
    spread = (skill - counts * total / max(counts.sum(), 1e-300)) / np.sqrt(np.maximum(counts, 1))
    spread = spread if groups is None else np.bincount(groups[: len(spread)], spread)
    return min(1.0, 2 * float(spread @ spread) / max(total**2, 1e-300))


def calibrate(signs: Array, slopes: Array) -> Array:
    """An odd, rising map, so that the favourite of each pair stays the favourite."""
    return np.tanh(_terms(signs) @ slopes / 2)


def _terms(signs: Array) -> Array:
    signs = np.clip(signs, -1, 1, dtype=np.float64)
    return np.stack([2 * np.arctanh(signs * (1 - 1e-3)), signs], axis=-1)


@jit
def keep_transitive(confident: Array, orders: Array) -> Array:
    """The confident pairs that follow each order, less any that would break transitivity.

    Pairs far apart are settled first. A pair stays only if all that it implies, together with the
    pairs kept so far, was kept too.
    """
    kept = np.zeros_like(confident)
    n_items = orders.shape[1]
    for row in range(len(orders)):
        ahead = kept[row]
        for span in range(n_items - 1, 0, -1):
            for start in range(n_items - span):
                i, j = orders[row, start], orders[row, start + span]
                if confident[row, i, j]:
                    breaks = False
                    for k in range(n_items):
                        breaks |= (ahead[k, i] > ahead[k, j]) | (ahead[j, k] > ahead[i, k])
                    ahead[i, j] = not breaks
    return kept
