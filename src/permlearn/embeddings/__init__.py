"""Rankings as vectors, and back: transformers whose ``inverse_transform`` is the pre-image."""

from permlearn._learning.decoding import assign_positions, order_by_score, order_pairs
from permlearn.embeddings._base import Embedding
from permlearn.embeddings._completions import count_choices, draw_completions, list_completions
from permlearn.embeddings._fourier import FourierEmbedding
from permlearn.embeddings._hamming import HammingEmbedding
from permlearn.embeddings._kemeny import KemenyEmbedding
from permlearn.embeddings._lehmer import LehmerEmbedding, lehmer_codes
from permlearn.embeddings._position_features import item_pair_features, position_pair_features
from permlearn.embeddings._scores import RankTransformer
from permlearn.embeddings._weighted_kendall import WeightedKendallEmbedding

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "FourierEmbedding",
    "HammingEmbedding",
    "KemenyEmbedding",
    "LehmerEmbedding",
    "RankTransformer",
    "WeightedKendallEmbedding",
]
