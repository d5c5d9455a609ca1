"""Array types for annotations, and random generators."""

from typing import Any, TypeAlias

import numpy as np

from permlearn.exceptions import InputError

Array: TypeAlias = np.ndarray[Any, Any]
#: An array, nested lists, or a pandas or polars frame.
Table: TypeAlias = Any
#: None, a whole number, or a NumPy ``RandomState`` or ``Generator``.
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def make_generator(random_state: Seed) -> np.random.Generator:
    """Turn any accepted ``random_state`` into a generator. Without one, results still repeat."""
    return fresh_generator(0 if random_state is None else random_state)


def fresh_generator(random_state: Seed) -> np.random.Generator:
    """The same for drawing samples, which without a seed must differ from call to call."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            "random_state must be None, a whole number of at least 0 or a NumPy generator, "
            f"not {random_state!r}."
        ) from None
