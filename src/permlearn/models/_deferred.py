"""Errors and tests that cost far more than the fit wait until they are first read."""

from collections.abc import Callable
from typing import Any


class Deferred:
    """A fitted attribute that `DefersErrors._defer` may have left to be computed."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: "DefersErrors | None", owner: type) -> Any:
        if model is None:
            return self
        model._settle_errors()
        if self._name not in vars(model):
            raise AttributeError(f"This {owner.__name__} has no {self._name}; see its docstring.")
        return vars(model)[self._name]


class DefersErrors:
    """Until then the model holds its training rows, which no pickle or copy of it does."""

    def _defer(self, find: Callable[[], dict[str, Any]] | None) -> None:
        """Forget the last fit's errors. ``find`` gives the new ones by name."""
        for name in list(vars(self)):
            if name == "_find_errors" or isinstance(getattr(type(self), name, None), Deferred):
                del vars(self)[name]
        if find:
            self._find_errors = find

    def _settle_errors(self) -> None:
        if find := vars(self).get("_find_errors"):
            vars(self).update(find())
            del self._find_errors

    def __getstate__(self) -> Any:
        self._settle_errors()
        return super().__getstate__()
