"""What the voters who share an input say about that input.

Each such input gets utilities of its own, under a normal prior at its held-out prediction. Holding
out voters chooses how strong the prior is.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn.label_ranking._utilities.calibration import Pairs, fit_slopes
from permlearn.label_ranking._utilities.linear import fit_linear, tune_penalty
from permlearn.label_ranking._utilities.lists import Lists

_N_FOLDS = 4
# The distinct rankings of these inputs, times the items, stay within this.
_MOST_CELLS = 2**22


def find_repeated(data: Lists) -> Array:
    """The inputs that have several voters. If those are too many, the ones that have the most."""
    n_voters, n_rows = np.bincount(data.inputs, data.n_voters), np.bincount(data.inputs)
    order = np.argsort(-n_voters, kind="stable")
    order = order[(n_voters[order] > 1) & (n_rows[order] * data.n_items <= _MOST_CELLS)]
    return np.sort(order[n_rows[order].cumsum() * data.n_items <= _MOST_CELLS])


def fit_repeated(
    data: Lists,
    inputs: Array,
    prior: Array,
    effort: float,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> Array:
    """The utilities of these inputs, given a row of ``prior`` for each."""
    data = data[np.flatnonzero(np.isin(data.inputs, inputs))]
    own = sparse.eye_array(len(inputs), dtype=np.float32, format="csr")
    data = replace(data, X=own[np.searchsorted(inputs, data.inputs)])
    voter = data.weights / data.n_voters * data.n_voters.sum() / data.weights.sum()
    dealt = rng.multinomial(data.n_voters, [1 / _N_FOLDS] * _N_FOLDS).T
    splits = [
        (data.weighted(voter * (data.n_voters - held)), data.weighted(voter * held))
        for held in dealt
        if 0 < held.sum() < data.n_voters.sum()
    ]
    if not splits:
        return prior
    centre = np.vstack([prior, np.zeros(data.n_items)]).astype(np.float32)
    solve = partial(fit_linear, effort=effort, n_jobs=n_jobs, centre=centre)
    penalty, fits = tune_penalty(splits, solve, centre, n_jobs)
    fitted = solve(data.weighted(voter * data.n_voters), penalty, np.mean(fits, axis=0))
    held_out = [test.X @ fit[:-1] + fit[-1] for (_, test), fit in zip(splits, fits, strict=True)]
    held = np.concatenate([np.flatnonzero(part) for part in dealt])
    weights = np.concatenate([test.weights for _, test in splits])
    pairs = Pairs.draw(data.table[held], weights, rng)
    return (fitted[:-1] + fitted[-1]) * fit_slopes(pairs, [np.vstack(held_out)], np.ones(1))
