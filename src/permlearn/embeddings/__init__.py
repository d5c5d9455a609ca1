"""Rankings as vectors, and back: transformers whose ``inverse_transform`` is the pre-image."""

from permlearn.embeddings._hamming import HammingEmbedding
from permlearn.embeddings._kemeny import KemenyEmbedding
from permlearn.embeddings._lehmer import LehmerEmbedding
from permlearn.embeddings._scores import RankTransformer

__all__ = ["HammingEmbedding", "KemenyEmbedding", "LehmerEmbedding", "RankTransformer"]
