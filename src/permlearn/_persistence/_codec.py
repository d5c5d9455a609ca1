"""Models as JSON and arrays. Loading builds only listed classes, and runs nothing from the file."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from permlearn._persistence._migrations import RETIRED, State, is_retired, migrate
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import CLASSES, TAGS, arguments_of, fields_of
from permlearn.exceptions import InputError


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
    if type(value) in TAGS:
        state = {name: encode(getattr(value, name), arrays) for name in _saved_names(value)}
        return {"class": TAGS[type(value)], "state": state}
    if type(value) is list:
        return [encode(entry, arrays) for entry in value]
    if type(value) is tuple:
        return {"tuple": encode(list(value), arrays)}
    if type(value) is dict:
        return {"dict": encode([list(pair) for pair in value.items()], arrays)}
    raise InputError(
        "save_model holds permlearn's own estimators, and this one contains a "
        f"{type(value).__name__}.",
        "Save it with joblib.dump instead, which needs the same library versions to load.",
    )


def _saved_names(owner: Any) -> list[str]:
    """What its class declares, and any plain attribute that the user has added."""
    added = [name for name in getattr(owner, "__dict__", ()) if name == name.strip("_")]
    names = dict.fromkeys([*fields_of(type(owner)), *added])
    return [name for name in names if hasattr(owner, name)]


def decode(value: Any, array: Callable[[int], Array], version: int) -> Any:
    """Undo `encode`, bringing the state of each object up from format ``version``."""
    inner = partial(decode, array=array, version=version)
    match value:
        case list():
            return [inner(entry) for entry in value]
        case {"float": str(text)}:
            return float(text)
        case {"array": int(number)}:
            return array(number)
        case {"objects": list(entries)}:
            return np.fromiter(inner(entries), object, len(entries))
        case {"tuple": list(entries)}:
            return tuple(inner(entries))
        case {"dict": list(pairs)}:
            return dict(inner(pairs))
        case {"class": str(tag), "state": dict(stored)} if tag in CLASSES:
            state = {name: inner(entry) for name, entry in stored.items()}
            migrate(tag, state, version)
            return _build(CLASSES[tag], state)
        case {"class": str(tag), "state": dict(stored)} if is_retired(tag, version):
            return RETIRED[tag]({name: inner(entry) for name, entry in stored.items()})
        case dict():
            raise InputError(f"it holds an unknown kind of value, {str(value)[:60]}")
    return value


def _build(kind: type, state: State) -> Any:
    """The constructor fills in the arguments that the file lacks."""
    instance = kind(**{name: state.pop(name) for name in arguments_of(kind) if name in state})
    for name, value in state.items():
        if hasattr(kind, name) and name not in fields_of(kind):
            raise InputError(f"it sets {TAGS[kind]}.{name}, which is not data")
        setattr(instance, name, value)
    return instance
