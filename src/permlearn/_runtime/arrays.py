"""Array types for annotations, and random generators."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
#: An array, nested lists, or a pandas or polars frame.
Table: TypeAlias = Any
#: None, a whole number, or a NumPy ``RandomState`` or ``Generator``.
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def make_generator(random_state: Seed) -> np.random.Generator:
    """Turn any accepted ``random_state`` into a generator."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be None, a whole number of at least 0 or a NumPy generator, "
            f"not {random_state!r}."
        ) from None
