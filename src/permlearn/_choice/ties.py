"""The Plackett-Luce probability of a tie whose order was not recorded."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit


@jit
def integrate_tie(odds: Array, score: Array, hessian: Array, mixed: Array) -> float:
    """The log-probability that all these items finish before the rest, in any order.

    That is ``∫ exp(-t) Π (1 - exp(-odds[i] t)) dt``. In ``log t`` the integrand is one smooth
    log-concave bump, on which the trapezoid rule is accurate to about 1e-10. Fills in the first
    derivatives in ``log(odds)``. Unless ``mixed`` is empty, its zeros become the second derivatives
    for the pairs j < i in turn, and ``hessian`` gets the row sums of all the second derivatives.
    """
    size = len(odds)
    peak = 1.0 + size / 2
    for _ in range(8):  # Newton's method on t = 1 + Σ x / (exp(x) - 1), with x = odds · t.
        total = curvature = 0.0
        for i in range(size):
            x = min(max(odds[i] * peak, 1e-300), 700.0)
            ratio = x / np.expm1(x)
            total += ratio
            curvature += ratio * (x + ratio - 1)
        peak = max(1.0, peak + (1 + total - peak) / (1 + curvature / peak))
    step = min(0.3, 0.6 / np.sqrt(peak + curvature))
    ratios = np.empty(size)
    for i in range(size):
        score[i] = hessian[i] = 0.0
    mass = 0.0
    top = np.nan
    for direction in (1, -1):
        node = min(direction, 0)
        while True:
            t = peak * np.exp(node * step)
            height = np.log(t) - t
            for i in range(size):
                x = min(max(odds[i] * t, 1e-300), 700.0)
                done = -np.expm1(-x)
                height += np.log(done)
                ratios[i] = x * (1 - done) / done
            top = height if node == 0 else top
            if not height > top - 30:
                break
            density = np.exp(height - top)
            mass += density
            for i in range(size):
                score[i] += density * ratios[i]
                hessian[i] += density * ratios[i] * (1 - min(odds[i] * t, 700.0))
                if len(mixed):
                    for j in range(i):
                        mixed[i * (i - 1) // 2 + j] += density * ratios[i] * ratios[j]
            node += direction
    for i in range(size):
        score[i] /= mass
        hessian[i] = hessian[i] / mass - score[i] ** 2
        if not len(mixed):
            continue
        for j in range(i):
            pair = i * (i - 1) // 2 + j
            mixed[pair] = mixed[pair] / mass - score[i] * score[j]
            hessian[i] += mixed[pair]
            hessian[j] += mixed[pair]
    return top + np.log(mass * step)
