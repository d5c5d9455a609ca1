"""The Plackett-Luce log-likelihood and its derivatives in the log-worths.

A row is a sequence of stages, each a single item or a tie, that finish before all the rest. A
stage's probability depends only on ``z[i] = log(worth[i] / total worth of the rest)``, so running
sums give the gradient in n steps and the information matrix in n²/2.
"""

from dataclasses import dataclass

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, map_threads, sum_threads
from permlearn.rankings import Rankings, Spans


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Sums over rows, which add up over parts of the data."""

    value: float
    gradient: Array
    information: Array
    scatter: Array  #: the sum of each row's weighted gradient times its transpose, or empty

    def __add__(self, other: "Likelihood") -> "Likelihood":
        return Likelihood(*(value + getattr(other, name) for name, value in vars(self).items()))


def log_probabilities(table: Rankings, log_worth: Array) -> Array:
    worth, nothing = _to_worth(log_worth), np.zeros((0, 0))

    def part(rows: slice) -> Array:
        ranked = table.n_ranked[rows]
        return _sum_stages(
            _spans(table, rows), ranked, np.ones(len(ranked)), worth, nothing, False
        )[0]

    return np.concatenate(map_threads(part, blocks(len(table), 2**17 / table.n_items)))


def likelihood(table: Rankings, weights: Array, log_worth: Array, scatter: bool) -> Likelihood:
    worth, n_items = _to_worth(log_worth), table.n_items

    def part(rows: slice) -> Likelihood:
        half = np.zeros((n_items, n_items))
        values, gradients = _sum_stages(
            _spans(table, rows), table.n_ranked[rows], weights[rows], worth, half, scatter
        )
        information = half + half.T
        information[np.diag_indices(n_items)] = -information.sum(axis=1)
        squares = gradients.T @ gradients if scatter else np.zeros(0)
        return Likelihood(values.sum(), np.einsum("ij->j", gradients), information, squares)

    table.spans  # noqa: B018  Cached here, once, rather than by each thread.
    size = max(2**24 / (n_items**2 + 64 * n_items), 32)
    return sum_threads(part, blocks(len(table), size))


def _spans(table: Rankings, rows: slice) -> Spans:
    return Spans(*(part[rows] for part in table.spans))


def _to_worth(log_worth: Array) -> Array:
    return np.exp(np.clip(log_worth - (log_worth.max() + log_worth.min()) / 2, -690, 690))


@jit
def _sum_stages(
    spans: Spans, n_ranked: Array, weights: Array, worth: Array, half: Array, by_row: bool
) -> tuple[Array, Array]:
    """Each row's weighted log-probability and gradient; adds each pair's information to ``half``.

    The gradients are summed unless ``by_row``. With ``half`` empty, there are no derivatives.
    """
    n_items, derive = len(worth), len(half) > 0
    values, gradients = np.zeros(len(weights)), np.zeros((len(weights) if by_row else 1, n_items))
    own, tail = np.empty(n_items), np.empty(n_items + 1)
    score, hessian = np.zeros(n_items), np.zeros(n_items)
    # Without ties a pair's entry is worth[i] · worth[j] times the lesser of two running sums, which
    # vectorises. The sums hold 1 / worth², so this needs worths of a moderate range.
    moderate = derive and worth.max() < 1e60
    running, lesser = np.zeros(n_items), np.zeros((n_items * moderate, n_items))
    for row in range(len(weights)):
        order, count, weight = spans.order[row], n_ranked[row], weights[row]
        tail[count], is_plain = 0.0, moderate and count == n_items
        for position in range(count - 1, -1, -1):
            own[position] = worth[order[position]]
            tail[position] = tail[position + 1] + own[position]
            is_plain &= spans.size[row, position] == 1
        # What the earlier stages add to the derivatives of the items left, per share of the worth.
        first_order = second_order = 0.0
        first, product = 0, 1.0
        while first < count and weight > 0:
            stop = first + spans.size[row, order[first]]
            inverse, rest = 1 / tail[first], tail[stop]
            if stop == count:  # The last stage is certain.
                score[first:stop], hessian[first:stop] = 0.0, 0.0
            elif stop == first + 1:
                chance = own[first] * inverse
                score[first], hessian[first] = rest * inverse, -chance * rest * inverse
                if product * chance < 1e-250:
                    values[row] += weight * (np.log(product) + np.log(own[first]) + np.log(inverse))
                    product = chance = 1.0
                product *= chance
            else:
                tie = slice(first, stop)
                values[row] += weight * _tie(
                    own[tie] / rest, order[tie], weight, score[tie], hessian[tie], half
                )
            if derive:
                total_score = total_hessian = 0.0
                for at in range(first, stop):
                    item, share = np.uint32(order[at]), own[at] * inverse
                    gradients[row if by_row else 0, item] += weight * (
                        score[at] - share * first_order
                    )
                    factor = weight * share * second_order * inverse
                    for other in range(at + 1, stop):
                        half[item, order[other]] -= factor * own[other]
                    if stop < count:
                        factor -= weight * hessian[at] / rest
                    running[item] = factor / own[at] if is_plain else 0.0
                    for later in range(np.uint64(count if is_plain else stop), np.uint64(count)):
                        half[item, np.uint32(order[later])] -= factor * own[later]
                    total_score += score[at]
                    total_hessian += hessian[at]
                first_order = first_order * rest * inverse + total_score
                second_order = second_order * (rest * inverse) ** 2 + total_hessian + total_score
            first = stop
        values[row] += weight * np.log(product)
        for i in range(n_items if is_plain and weight > 0 else 0):
            level = running[i]
            # Whole vectors; the excess is unused.
            for j in range(min((i + 15) // 16 * 16, n_items)):
                lesser[i, j] += level if level < running[j] else running[j]
    for i in range(len(lesser)):
        for j in range(i):
            half[i, j] -= lesser[i, j] * worth[i] * worth[j]
    return values, gradients


@jit
def _tie(
    odds: Array, items: Array, weight: float, score: Array, hessian: Array, half: Array
) -> float:
    """The log-probability that all these items finish before the rest, in any order.

    That is ``∫ exp(-t) Π (1 - exp(-odds[i] t)) dt``. In ``log t`` the integrand is one smooth
    log-concave bump, on which the trapezoid rule is accurate to about 1e-10. Fills in the first
    derivatives in ``log(odds)`` and the row sums of the second.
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
    ratios, moments = np.empty(size), np.zeros((size, size if len(half) else 0))
    score[:] = 0.0
    mass, top = 0.0, np.nan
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
            for i in range(size if len(half) else 0):
                score[i] += density * ratios[i]
                moments[i, i] += density * ratios[i] * (1 - min(odds[i] * t, 700.0))
                for j in range(i):
                    moments[i, j] += density * ratios[i] * ratios[j]
            node += direction
    for i in range(size if len(half) else 0):
        score[i] /= mass
        hessian[i] = moments[i, i] / mass - score[i] ** 2
        for j in range(i):
            second = moments[i, j] / mass - score[i] * score[j]
            hessian[i] += second
            hessian[j] += second
            half[items[i], items[j]] -= weight * second
    return top + np.log(mass * step)
