"""Machine learning with rankings.

A set of rankings is a 2-D array in which each row is a ranking, each column is an item, and 1 is
the best position. Equal values are tied, and NaN is unranked.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from permlearn._persistence import load_model, save_model
    from permlearn.aggregation import consensus
    from permlearn.io import read_rankings, write_rankings
    from permlearn.label_ranking import ItemRanker, LabelRanker, OutcomeRanker
    from permlearn.rankings import (
        SparseRankings,
        from_orders,
        from_scores,
        to_orders,
        unranked_last,
    )
    from permlearn.stats import leaderboard, next_comparisons

__version__ = "0.1.0"

__all__ = [
    "ItemRanker",
    "LabelRanker",
    "OutcomeRanker",
    "SparseRankings",
    "consensus",
    "from_orders",
    "from_scores",
    "leaderboard",
    "load_model",
    "next_comparisons",
    "read_rankings",
    "save_model",
    "to_orders",
    "unranked_last",
    "write_rankings",
]

# Names load on first use, so that `permlearn --help` pays for neither Numba nor scikit-learn.
_EXPORTS = {
    "aggregation": ("consensus",),
    "datasets": (),
    "distributed": (),
    "embeddings": (),
    "exceptions": (),
    "inspection": (),
    "io": ("read_rankings", "write_rankings"),
    "kernels": (),
    "label_ranking": ("ItemRanker", "LabelRanker", "OutcomeRanker"),
    "metrics": (),
    "model_selection": (),
    "models": (),
    "ordering": (),
    "plot": (),
    "rank_inputs": (),
    "rankings": ("SparseRankings", "from_orders", "from_scores", "to_orders", "unranked_last"),
    "report": (),
    "stats": ("leaderboard", "next_comparisons"),
}


def __getattr__(name: str) -> Any:
    if name in ("load_model", "save_model"):
        return getattr(import_module(f"{__name__}._persistence"), name)
    for package, names in _EXPORTS.items():
        if name == package or name in names:
            module = import_module(f"{__name__}.{package}")
            return module if name == package else getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
