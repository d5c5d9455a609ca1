"""How a class declares what is saved of it, and how that is checked. See docs/saved-models.md.

A class gets its tag from `saved_as`. Its constructor's arguments are saved, and checked against
their annotations. It and its bases may each define:

``_state``
    The fitted attributes, each with its form. Naming an argument here narrows its annotation.
``_state_lengths(self)``
    Lengths of axes that follow from its fields, for its arrays and its parts to agree with.
``_own_axes``
    Capital letters whose lengths hold within this object and its parts alone.
``_check_state(self, lengths)``
    What the forms cannot say, such as the range of an index. It runs once the parts have passed,
    and a subclass's runs before its base's.

A form is a type (``int``, ``float | None``, ``list[Regressor]``), an array, or a tuple of
alternatives, which may include None and `ABSENT`. An array is written ``"f8 m D"``: its dtype, then
a number or a letter for each axis. The dtype may be ``any``, and floats must be finite unless it
ends in ``?``. A small letter is one length within an object, and a capital within a whole model:
``N`` items, ``F`` features, ``D`` encoded features and ``T`` targets.
"""

from collections.abc import Callable, Iterator
from inspect import Parameter, signature
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import numpy as np

from permlearn._runtime.arrays import Array

C = TypeVar("C", bound=type)
Lengths = dict[str, int]

#: Among a field's alternatives: the attribute need not exist.
ABSENT = object()
#: The classes that a saved model may hold, by tag, and the reverse.
CLASSES: dict[str, type] = {}
TAGS: dict[type, str] = {}

_SCALARS = {bool: (bool, int, type(None)), int: (int, np.integer), float: (int, float, np.number)}


def saved_as(tag: str) -> Callable[[C], C]:
    """Let a class be saved under a tag, which stays the same whatever the class is called."""

    def register(kind: C) -> C:
        CLASSES[tag], TAGS[kind] = kind, tag
        return kind

    return register


def arguments_of(kind: type) -> dict[str, Parameter]:
    return dict(signature(kind).parameters)


def fields_of(kind: type) -> dict[str, Any]:
    """The form of each argument and fitted attribute."""
    fields = {name: argument.annotation for name, argument in arguments_of(kind).items()}
    for declared in reversed(_declared(kind, "_state")):
        fields |= declared
    return fields


def check_state(
    owner: Any, shared: Lengths | None = None, *, may_be_unfitted: bool = False
) -> None:
    """Raise ``ValueError`` unless an object and its parts are as their classes declare.

    The compiled loops check no bounds, so nothing from a file may reach them before this.
    """
    kind, shared = type(owner), {} if shared is None else shared
    if own := getattr(kind, "_own_axes", ()):
        shared = {axis: length for axis, length in shared.items() if axis not in own}
    fields, arguments, lengths = fields_of(kind), arguments_of(kind), dict(shared)
    fitted = [name for name in fields if name not in arguments]
    is_blank = (may_be_unfitted or getattr(kind, "_fit_is_optional", False)) and not any(
        hasattr(owner, name) for name in fitted if not name.startswith("_")
    )
    for name in arguments if is_blank else fields:
        fits = _has_form(getattr(owner, name, ABSENT), fields[name], lengths)
        require(fits, f"{TAGS[kind]}.{name} has the wrong shape or type, or is missing")
    for name in arguments:
        for part in _parts(getattr(owner, name)):
            check_state(part, may_be_unfitted=True)
    if is_blank:
        return
    for method in _declared(kind, "_state_lengths"):
        for axis, length in method(owner).items():
            require(lengths.setdefault(axis, length) == length, f"{TAGS[kind]} has the wrong shape")
    shared.update({axis: length for axis, length in lengths.items() if axis.isupper()})
    for name in fitted:
        for part in _parts(getattr(owner, name, None)):
            check_state(part, shared)
    for method in _declared(kind, "_check_state"):
        method(owner, lengths | shared)


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def within(indices: Array, stop: int) -> bool:
    """Whether these are whole numbers that index a length of ``stop``."""
    return indices.dtype.kind == "i" and bool(((indices >= 0) & (indices < stop)).all())


def _declared(kind: type, name: str) -> list[Any]:
    return [vars(base)[name] for base in kind.__mro__ if name in vars(base)]


def _parts(value: Any) -> Iterator[Any]:
    if type(value) in TAGS:
        yield value
    elif isinstance(value, list | tuple | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _parts(entry)


def _has_form(value: Any, form: Any, lengths: Lengths) -> bool:
    origin, inner = get_origin(form) or form, get_args(form)
    if isinstance(form, tuple) or origin in (Union, UnionType):
        return any(_has_form(value, one, lengths) for one in inner or form)
    if form is None or form is ABSENT or value is ABSENT:
        return value is form
    if isinstance(form, str):
        return isinstance(value, np.ndarray) and _is_array(value, form, lengths)
    if form is Any or form is Parameter.empty:
        return True
    if not isinstance(value, _SCALARS.get(origin, origin)):
        return False
    if origin is dict and inner:
        pairs = (pair for entry in value.items() for pair in zip(entry, inner, strict=True))
        return all(_has_form(*pair, lengths) for pair in pairs)
    if origin is tuple and inner and ... not in inner:
        fields = zip(value, inner, strict=False)
        return len(value) == len(inner) and all(_has_form(*pair, lengths) for pair in fields)
    if origin is list and inner:
        return all(_has_form(entry, inner[0], lengths) for entry in value)
    return form is bool or not (form in (int, float) and isinstance(value, bool))


def _is_array(array: Array, form: str, lengths: Lengths) -> bool:
    dtype, *axes = form.split()
    if array.ndim != len(axes) or (dtype != "any" and array.dtype != dtype.rstrip("?")):
        return False
    if dtype.startswith("f") and not dtype.endswith("?") and not np.isfinite(array).all():
        return False
    return all(
        length == (int(axis) if axis.isdigit() else lengths.setdefault(axis, length))
        for axis, length in zip(axes, array.shape, strict=True)
    )
