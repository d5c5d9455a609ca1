"""Split the outputs of a model of rankings into a part for each item.

A term of the model that involves several items is shared equally among them. Under the Mallows
kernel, which is a function of Kendall's, each change in that is passed on in proportion. Models
with no such form, and kernels on few items, get Shapley values from random walks instead.
"""

from itertools import product

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size, check_item_count
from permlearn._runtime.threads import blocks
from permlearn.kernels import (
    KendallKernel,
    MallowsKernel,
    SpearmanKernel,
    break_ties,
    position_factors,
    weigh_items_in_chains,
)
from permlearn.rank_inputs import Expansion, Supervised
from permlearn.rankings import Rankings, check_rankings

_FEWEST_ITEMS_SHARED = 21
_MOST_ITEMS_WALKED = 100


def item_parts(
    model: Supervised,
    table: Rankings,
    typical: Rankings,
    shares: Array,
    n_walks: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Parts (rows, items, outputs) that add up to each output less its mean on the typical rows.

    The second array has their standard errors, or the size of what was split evenly.
    """
    both = Rankings.concatenate([table, typical])
    shape = (len(both), table.n_items, len(model.intercept_), 4)
    check_array_size(shape, "The parts", "Use fewer rows.")
    everyone = np.append(np.zeros(len(table)), shares)
    if table is typical:
        both, everyone = table, shares
    terms = _terms(model, both, everyone)
    if terms is None:
        way_out = "Use the default kernel, or weights that are multiplicative."
        check_item_count(table.n_items, _MOST_ITEMS_WALKED, "Explaining this kernel", way_out)
        parts, errors = _walk(model, table, typical, shares, n_walks, rng)
    else:
        parts = terms[: len(table)] - np.tensordot(everyone, terms, 1)
        errors = np.zeros_like(parts)
    # Gaps, and walks from a sample of the typical rows, leave a little that is no one item's.
    outputs = model._answer(both)
    rest = (outputs[: len(table)] - everyone @ outputs - parts.sum(axis=1))[:, None] / table.n_items
    rest[np.abs(rest) < 1e-13] = 0
    return parts + rest, np.hypot(errors, rest)


def _terms(model: Supervised, table: Rankings, shares: Array) -> Array | None:
    can_walk = table.n_items <= _MOST_ITEMS_WALKED
    if model.seen_ and can_walk:  # Seen rankings have answers of their own.
        return None
    if (expansion := model._expansion()) is None:
        parts = blocks(len(table), 2**22 / model._cost_of_row())
        return np.concatenate([model._item_terms(table[rows]) for rows in parts])
    if can_walk and (table.n_items < _FEWEST_ITEMS_SHARED or table.gapped.any()):
        return None
    if table.gapped.any() and hasattr(model, "for_gaps_"):
        terms = _kernel_terms(model.for_gaps_, table, shares)
        weighted = _kernel_terms(expansion, table, shares)
        if terms is None or weighted is None:
            return None
        return np.where(table.gapped[:, None, None], terms, weighted)
    return _kernel_terms(expansion, table, shares)


def _kernel_terms(expansion: Expansion, table: Rankings, shares: Array) -> Array | None:
    kernel = expansion.kernel_
    coef = expansion.coef_
    support = Rankings.from_levels(expansion.support_)
    if isinstance(kernel, SpearmanKernel):
        weights = kernel._features(support).T @ coef if len(support) else coef
        return kernel._features(table)[:, :, None] * weights
    if not len(support):
        return None
    if isinstance(kernel, MallowsKernel):
        return _mallows_terms(kernel, coef, table, support, shares)
    factors = [np.tile(column, (len(table), 1)) for column in coef.T]
    if isinstance(kernel, KendallKernel):
        return np.dstack([_agreement(table, support, own) for own in factors]) / table.n_pairs
    if chains := position_factors(kernel, table.n_items):
        return np.dstack([_share_chains(table, support, *chains, own) for own in factors])
    return None


def _mallows_terms(
    kernel: MallowsKernel, coef: Array, table: Rankings, support: Rankings, shares: Array
) -> Array:
    """The kernel's change from its typical value is split as the change in agreement is."""
    logs = np.log(kernel._gram(table, support).clip(1e-300))
    usual = shares @ logs
    steps = logs - usual
    is_level = np.abs(steps) < 1e-8
    secants = (np.exp(logs) - np.exp(usual)) / np.where(is_level, 1, steps)
    slopes = kernel.gamma / 2 * np.where(is_level, np.exp(usual), secants)
    typical = _agreement(support, table, np.tile(shares, (len(support), 1)))
    factors = [slopes * column for column in coef.T]
    return np.dstack([_agreement(table, support, own) - own @ typical for own in factors])


def _agreement(x: Rankings, y: Rankings, factors: Array) -> Array:
    """Each item's half of its concordant less its discordant pairs, summed over y with factors."""
    concordant = _share_chains(x, y, np.ones(x.n_items), 2, factors)
    return 2 * concordant - (x.n_items - 1) / 2 * factors.sum(axis=1, keepdims=True)


def _share_chains(x: Rankings, y: Rankings, u: Array, order: int, factors: Array) -> Array:
    """The mean over opposite tie-breaks, which for unweighted pairs is that over all of them."""
    pairs = list(product(_tie_breaks(x), _tie_breaks(y)))
    total = sum(weigh_items_in_chains(a, b, u, order, factors) for a, b in pairs)
    return np.divide(total, order * len(pairs))


def _tie_breaks(table: Rankings) -> list[Rankings]:
    forwards = break_ties(table)
    return [table] if forwards is table else [forwards, break_ties(table, backwards=True)]


def _walk(
    model: Supervised,
    table: Rankings,
    typical: Rankings,
    shares: Array,
    n_walks: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """From a typical row, the items move one at a time to their places in the row, and re-rank."""
    n_items = table.n_items
    ends = np.where(table.levels > 0, -table.centred(), np.nan)
    # The offset keeps two items from tying just because each row has one of them in a place.
    starts = np.where(typical.levels > 0, 1e-6 - typical.centred(), np.nan)
    steps = np.arange(n_items + 1)[:, None]
    parts = np.empty((len(table), n_items, len(model.intercept_)))
    errors = np.empty_like(parts)
    for rows in blocks(len(table), 2**20 / (n_walks * n_items**2)):
        shape = (len(ends[rows]), n_walks)
        # Systematic sampling starts from each typical row about as often as its share says.
        draws = (rng.random((shape[0], 1)) + np.arange(n_walks)) / n_walks
        drawn = np.searchsorted(shares.cumsum(), draws).clip(max=len(shares) - 1)
        turns = rng.random((*shape, n_items)).argsort(axis=2)
        credits = np.zeros((*shape, n_items, parts.shape[2]))
        for way in (turns, n_items - 1 - turns):
            mixed = np.where(way[:, :, None] < steps, ends[rows, None, None], starts[drawn, None])
            outputs = model._answer(check_rankings(mixed.reshape(-1, n_items)))
            changes = np.diff(outputs.reshape(*shape, n_items + 1, -1), axis=2)
            credits += np.take_along_axis(changes, way[..., None], axis=2) / 2
        parts[rows] = credits.mean(axis=1)
        errors[rows] = credits.std(axis=1) / (n_walks - 1) ** 0.5
    return parts, errors
