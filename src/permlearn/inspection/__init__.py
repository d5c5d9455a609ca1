"""Explanations of fitted models. `permlearn.plot` draws each of them."""

from permlearn.inspection._pairs import pair_importance

__all__ = ["pair_importance"]
