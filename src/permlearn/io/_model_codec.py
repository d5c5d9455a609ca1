"""Models as JSON and arrays. Loading builds only listed classes, and runs nothing from the file."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._model_classes import CLASSES, NAMES


def encode(value: Any, arrays: dict[int, Array]) -> Any:
    """Plain values stay as they are; anything else becomes an object with one telling key."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, pd.Series | pd.DataFrame | range):
        value = np.asarray(value)
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # It is spent once the model is fitted.
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": [encode(entry, arrays) for entry in value]}
        arrays.setdefault(id(value), value)
        return {"array": list(arrays).index(id(value))}
    if type(value) in NAMES:
        state = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return {
            "class": NAMES[type(value)],
            "state": {k: encode(v, arrays) for k, v in state.items()},
        }
    if type(value) is list:
        return [encode(entry, arrays) for entry in value]
    if type(value) is tuple:
        return {"tuple": encode(list(value), arrays)}
    if type(value) is dict:
        return {"dict": encode([list(pair) for pair in value.items()], arrays)}
    raise ValueError(
        f"save_model holds permlearn's own estimators, and this one contains a "
        f"{type(value).__name__}. Save it with joblib.dump instead, which needs the same library "
        "versions to load."
    )


def decode(value: Any, array: Callable[[int], Array]) -> Any:
    match value:
        case list():
            return [decode(entry, array) for entry in value]
        case {"float": str(text)}:
            return float(text)
        case {"array": int(number)}:
            return array(number)
        case {"objects": list(entries)}:
            return np.fromiter(decode(entries, array), object, len(entries))
        case {"tuple": list(entries)}:
            return tuple(decode(entries, array))
        case {"dict": list(pairs)}:
            return dict(decode(pairs, array))
        case {"class": str(name), "state": dict(state)} if name in CLASSES:
            return _build(
                CLASSES[name], {key: decode(entry, array) for key, entry in state.items()}
            )
        case dict():
            raise ValueError(f"it holds an unknown kind of value, {str(value)[:60]}")
    return value


def _build(kind: type, state: dict[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return kind(**state)
    if hidden := [name for name in state if hasattr(kind, name)]:
        raise ValueError(f"it sets {kind.__name__}.{hidden[0]}, which is not data")
    instance: Any = object.__new__(kind)
    vars(instance).update(state)
    return instance
