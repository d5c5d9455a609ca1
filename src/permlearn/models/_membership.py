"""The errors of a mixture's components, which allow for not knowing who belongs to which.

The information that the rankings hold is what they would hold if the memberships were known, less
the variance of the gradient over the possible memberships (Louis 1982).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import softmax

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import warn
from permlearn._runtime.threads import blocks, checkpoint, serial_blas
from permlearn.exceptions import ApproximationWarning
from permlearn.models._base import ParametricModel
from permlearn.models._em import log_joint
from permlearn.rankings import Observations, gram_matrix

# Past so many parameters in all, only the variances are found, and those roughly.
_MOST_PARAMETERS = 1_000


def set_component_errors(
    components: list[ParametricModel], shares: Array, observed: Observations
) -> None:
    membership = softmax(log_joint(components, shares, observed.table), axis=1)
    with serial_blas():
        if len(components) * components[0]._count_parameters() <= _MOST_PARAMETERS:
            covariances = _covariances(components, shares, observed, membership)
        else:
            warn("With so many items, the clusters' errors are rough.", ApproximationWarning)
            covariances = [None] * len(components)
        for component, own, covariance in zip(components, membership.T, covariances, strict=True):
            component._set_errors(observed, own + 1e-12, covariance)


def _covariances(
    components: list[ParametricModel], shares: Array, observed: Observations, membership: Array
) -> list[Any]:
    """Each component's part of the sandwich, whose parameters end with the shares' logits."""
    weights = observed.weights
    n_components = len(components)
    known = [
        component._curvature(observed.table, weights * own)
        for component, own in zip(components, membership.T, strict=True)
    ]
    # The constant pins the shift of all the logits, which changes no share.
    of_shares = weights.sum() * (np.diag(shares) - np.outer(shares, shares) + 1 / n_components)
    complete = linalg.block_diag(*known, of_shares)
    width, size = len(known[0]), len(complete)
    parts = [slice(k * width, (k + 1) * width) for k in range(n_components)]
    missing = np.zeros((size, size))

    def mean_gradients() -> Iterator[tuple[slice, Array]]:
        """Each row's weighted gradient. On the way, this adds up the missing information."""
        missing[:] = 0
        for rows in blocks(len(observed), 2**20 / size):
            checkpoint()
            table = observed.table[rows]
            own = weights[rows, None]
            mean = np.zeros((len(table), size))
            for k, component in enumerate(components):
                of_logits = np.tile(np.eye(n_components)[k] - shares, (len(table), 1))
                gradient = np.hstack([component._row_gradients(table), of_logits])
                at = np.r_[parts[k], size - n_components : size]
                chances = membership[rows, k, None]
                missing[np.ix_(at, at)] += gram_matrix(np.sqrt(own * chances) * gradient)
                mean[:, at] += chances * gradient
            missing[:] -= gram_matrix(np.sqrt(own) * mean)
            yield rows, own * mean

    scatter = observed.covariance_in_blocks(mean_gradients)
    # Along each of these directions the rankings keep a share of the complete information. Where
    # components overlap, that is next to nothing, and the errors are rightly very large.
    kept, directions = linalg.eigh(complete - missing, complete + 1e-9 * np.eye(size))
    inverse = (directions / kept.clip(1e-3)) @ directions.T
    # Each parameter takes up some of the rows' scatter, and each group's mean all of its own.
    n_rows = weights.sum()
    n_units = observed.n_units
    correction = max(n_rows / max(n_rows - size, n_rows / 3), n_units / max(n_units - 1, 1e-9))
    sandwich = correction * inverse @ scatter @ inverse
    covariance = sandwich + np.diag((inverse.diagonal() - sandwich.diagonal()).clip(0))
    return [covariance[part, part] for part in parts]
