"""The one representation of rankings, and the converters to and from it."""

from permlearn.rankings._algebra import compose, inverse
from permlearn.rankings._convert import from_orders, from_scores, to_orders, unranked_last
from permlearn.rankings._pairs import pairwise_counts

__all__ = [
    "compose",
    "from_orders",
    "from_scores",
    "inverse",
    "pairwise_counts",
    "to_orders",
    "unranked_last",
]
