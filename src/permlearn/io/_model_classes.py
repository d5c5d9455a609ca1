"""The classes that a saved model may hold. The names, and each class's attributes, are the format.

Renaming either needs a new format version and a migration in `permlearn.io._saving`.
"""

from permlearn import embeddings, kernels, label_ranking, models, rank_inputs
from permlearn.label_ranking._baselines import LocalWorths
from permlearn.label_ranking._features import FeatureEncoder
from permlearn.label_ranking._regressors.blend import Blend
from permlearn.label_ranking._regressors.fitting import Constant
from permlearn.label_ranking._regressors.forest import Forest, Trees
from permlearn.label_ranking._regressors.linear import Linear
from permlearn.label_ranking._regressors.neighbors import Neighbors
from permlearn.label_ranking._regressors.neural import Network
from permlearn.label_ranking._regressors.ridge import KernelRidge

PUBLIC: dict[str, type] = {
    name: getattr(package, name)
    for package in (embeddings, kernels, label_ranking, models, rank_inputs)
    for name in package.__all__
}
_PARTS = (
    Blend,
    Constant,
    FeatureEncoder,
    Forest,
    KernelRidge,
    Linear,
    LocalWorths,
    Neighbors,
    Network,
    Trees,
)
CLASSES = PUBLIC | {f"part.{part.__name__}": part for part in _PARTS}
NAMES = {kind: name for name, kind in CLASSES.items()}
