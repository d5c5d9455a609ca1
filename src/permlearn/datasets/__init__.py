"""Example data. Each loader returns a ``Bunch`` with ``data``, ``target`` and ``DESCR``."""

from permlearn.datasets._bundled import load_label_ranking, load_rank_inputs
from permlearn.datasets._openml import fetch_label_ranking

__all__ = ["fetch_label_ranking", "load_label_ranking", "load_rank_inputs"]
