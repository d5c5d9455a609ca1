"""The chance that a Mallows draw around a completion of one row agrees with another row.

Let ``Z(s)`` be the normaliser for s items. Without gaps, that chance is ``exp(-dispersion · d)``
for the d pairs that the rows order oppositely, times ``Z(s)`` for each tie of the second row and
``Z(s) / s!`` for each of the first, divided by ``Z(s) / s!`` for each set of items that both tie,
and by ``Z(n)``. With a gap on either side there is no closed form, and it is estimated.
"""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, map_threads
from permlearn.embeddings import count_choices, draw_completions
from permlearn.models._mallows.kendall import kendall_tables
from permlearn.rankings import Rankings, Spans, classify_pairs, new_counter


def count_disagreements(rows: Rankings, support: Rankings) -> tuple[Array, Array]:
    """For each row and each support row: the pairs ordered oppositely, and those tied in both."""
    theirs = support.spans, support.n_ranked

    def count(part: slice) -> Array:
        return _count_pairs(rows[part].spans, rows.n_ranked[part], *theirs)

    counts = np.concatenate(map_threads(count, blocks(len(rows), 2**20 / support.levels.size)))
    return counts[..., 0], counts[..., 1]


def log_density(
    rows: Rankings,
    support: Rankings,
    log_shares: Array,
    counts: tuple[Array, Array],
    dispersion: float,
    uniforms: Array,
) -> Array:
    """The log-probability of each row under a mixture of kernels, one around each support row.

    ``log_shares`` may differ by row. ``uniforms``, of shape (2, draws, n), drives the estimates for
    gaps; every row uses the same, so that its answer does not depend on the others.
    """
    n_items = rows.n_items
    log_z = kendall_tables(dispersion, n_items)[0]
    log_means = log_z - gammaln(np.arange(n_items + 1) + 1)
    terms = log_shares - dispersion * counts[0] - log_z[n_items]
    terms += _sum_over_ties(rows, log_z)[:, None] + _sum_over_ties(support, log_means)
    _divide_shared_ties(terms, counts[1], rows.levels, support.levels, np.diff(log_means))
    for row in np.flatnonzero(rows.gapped | support.gapped.any()):
        open_ = np.flatnonzero((support.gapped | rows.gapped[row]) & np.isfinite(terms[row]))
        if len(open_):
            own = np.broadcast_to(log_shares, terms.shape)[row, open_]
            # Support rows are drawn by how well they would explain the items that both rank.
            n_common = (support.levels[open_][:, rows.levels[row] > 0] > 0).sum(axis=1)
            guess = own - dispersion * counts[0][row, open_] - log_means[n_common]
            chances = 0.9 * softmax(guess) + 0.1 * softmax(own)
            marks = (np.arange(uniforms.shape[1]) + 0.5) / uniforms.shape[1]
            drawn = np.searchsorted(chances.cumsum(), marks)
            values = _estimate(
                rows[np.full(len(marks), row)], support[open_[drawn]], dispersion, uniforms
            )
            terms[row, open_] = -np.inf
            terms[row, open_[0]] = logsumexp(values + own[drawn], b=1 / chances[drawn] / len(marks))
    return logsumexp(terms, axis=1)


def _sum_over_ties(table: Rankings, by_size: Array) -> Array:
    return (by_size[table.spans.size] / table.spans.size).sum(axis=1)


def _estimate(rows: Rankings, support: Rankings, dispersion: float, uniforms: Array) -> Array:
    """Row by row, the logarithm of an unbiased estimate of the chance.

    The kernel is symmetric, so the side with fewer completions is completed as the centre.
    """
    excess = np.log(count_choices(rows) / count_choices(support)).sum(axis=1)
    swap = (excess < 0)[:, None]
    centres = Rankings.from_levels(np.where(swap, rows.levels, support.levels))
    orders = np.ascontiguousarray(np.argsort(draw_completions(centres, uniforms[0]), axis=1))
    wanted = np.where(swap, support.levels, rows.levels)
    return _insert(orders, wanted, dispersion, uniforms[1]) + np.minimum(excess, 0)


@jit
def _count_pairs(x: Spans, x_ranked: Array, y: Spans, y_ranked: Array) -> Array:
    n_items = x.order.shape[1]
    counter, filled = new_counter(n_items), np.zeros(n_items, np.int32)
    counts = np.empty((len(x_ranked), len(y_ranked), 2), np.int32)
    for i in range(len(x_ranked)):
        for j in range(len(y_ranked)):
            kinds = classify_pairs(x, i, x_ranked[i], y, j, y_ranked[j], counter, filled)
            counts[i, j, 0], counts[i, j, 1] = kinds[1], kinds[4]
    return counts


@jit
def _divide_shared_ties(terms: Array, shared: Array, x: Array, y: Array, steps: Array) -> None:
    n_items = x.shape[1]
    sizes = np.zeros((n_items + 1, n_items + 1), np.int32)
    for i in range(len(x)):
        for j in range(len(y)):
            if shared[i, j]:
                for item in range(n_items):
                    terms[i, j] -= steps[sizes[x[i, item], y[j, item]]]
                    sizes[x[i, item], y[j, item]] += 1
                for item in range(n_items):
                    sizes[x[i, item], y[j, item]] = 0


@jit
def _insert(orders: Array, wanted: Array, dispersion: float, uniforms: Array) -> Array:
    """Insert each centre's items in turn, only where the wanted levels allow (Lu and Boutilier).

    Returns the log of the probability that those restrictions leave.
    """
    n_items = orders.shape[1]
    values, placed = np.zeros(len(orders)), np.empty(n_items, np.int32)
    totals = np.empty(n_items)
    for passed in range(n_items):
        totals[passed] = np.exp(-dispersion * passed) + (totals[passed - 1] if passed else 0.0)
    for row in range(len(orders)):
        for count in range(n_items):
            level, fewest, most = wanted[row, orders[row, count]], 0, count
            for at in range(count if level else 0):
                if placed[at] > level:
                    fewest = max(fewest, count - at)
                elif 0 < placed[at] < level:
                    most = count - at - 1
            values[row] += np.log(totals[most - fewest] / totals[count]) - dispersion * fewest
            passed = fewest
            while totals[passed - fewest] < uniforms[row, count] * totals[most - fewest]:
                passed += 1
            for at in range(count, count - passed, -1):
                placed[at] = placed[at - 1]
            placed[count - passed] = level
    return values
