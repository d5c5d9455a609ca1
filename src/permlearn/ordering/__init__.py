"""The linear ordering problem: order the items of a matrix to maximise the sum above its diagonal.

One solver serves the Kemeny pre-image, the Kemeny consensus and the centre of a Mallows model.
"""

from permlearn.ordering._batch import OrderingBatch, solve_orderings
from permlearn.ordering._single import OrderingResult, solve_ordering

__all__ = ["OrderingBatch", "OrderingResult", "solve_ordering", "solve_orderings"]
