"""One ranking that stands for many."""

from permlearn.aggregation._consensus import ConsensusResult, consensus

__all__ = ["ConsensusResult", "consensus"]
