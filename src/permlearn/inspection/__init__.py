"""Why a model answers as it does. `permlearn.plot` draws each explanation.

The functions for label rankers only call their predict methods, so they work on pipelines too.
They describe the model, and not causes: features that move together share their credit.
"""

from permlearn.inspection._effect import feature_effect
from permlearn.inspection._explain import Explanation, explain
from permlearn.inspection._importance import feature_importance
from permlearn.inspection._pairs import pair_importance
from permlearn.inspection._words import word_effects

__all__ = [
    "Explanation",
    "explain",
    "feature_effect",
    "feature_importance",
    "pair_importance",
    "word_effects",
]
