"""Reading and writing files of rankings."""

from importlib import import_module
from typing import Any

from permlearn.io._data import Options, RankingData
from permlearn.io._detect.ranks import rank_evidence
from permlearn.io._detect.roles import WEIGHT_NAMES, names_bookkeeping
from permlearn.io._formats.source import file_suffix
from permlearn.io._read import read_features, read_rankings
from permlearn.io._table.cells import fold
from permlearn.io._write.rankings import write_rankings
from permlearn.io._write.tables import TABLE_SUFFIXES, format_table, format_workbook, write_content

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["RankingData", "load_model", "read_rankings", "save_model", "write_rankings"]


def __getattr__(name: str) -> Any:
    # Saved models lie in a higher layer, and need scikit-learn, so they load on first use.
    if name in ("load_model", "save_model"):
        return getattr(import_module("permlearn._persistence"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
