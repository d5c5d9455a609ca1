"""Which of several groups rank differently from the rest?"""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.rankings import Rankings, sample_rows
from permlearn.stats._two_sample import two_sample_test


def adjust_holm(pvalues: Any) -> Array:
    """P-values that hold for a whole family of tests, by Holm's step-down method (1979)."""
    rising = np.argsort(pvalues)
    adjusted = np.maximum.accumulate(np.sort(pvalues) * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted[np.argsort(rising)], 1)


def compare_with_rest(
    table: Rankings,
    weights: Array,
    members: list[Array],
    weight_kind: str,
    most_rows: int,
    rng: np.random.Generator,
) -> Array:
    """The adjusted p-value of each group, given as a mask of rows, against all the other rows.

    Two groups make one test, which needs no adjustment. Each side is sampled down to ``most_rows``.
    """
    pvalues = []
    for own in members[:1] if len(members) == 2 else members:
        (a, of_a), (b, of_b) = (sample_rows(weights * side, most_rows, rng) for side in (own, ~own))
        if weight_kind == "count":
            of_a, of_b = np.rint(of_a), np.rint(of_b)
        options: dict[str, Any] = {"weight_kind": weight_kind, "random_state": rng}
        result = two_sample_test(table[a], table[b], weights_a=of_a, weights_b=of_b, **options)
        pvalues.append(result.pvalue)
    return np.resize(adjust_holm(pvalues), len(members))
