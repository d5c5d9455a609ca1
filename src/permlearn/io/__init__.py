"""Reading and writing files of rankings."""

from permlearn.io._columns import find_columns, read_features, read_row_weights
from permlearn.io._detect.benchmark import names_seeds, names_tasks
from permlearn.io._detect.bookkeeping import names_bookkeeping
from permlearn.io._detect.directions import asks_direction
from permlearn.io._detect.ranks import rank_evidence
from permlearn.io._detect.weights import WEIGHT_NAMES
from permlearn.io._fixtures import read_fixtures
from permlearn.io._formats.source import file_suffix
from permlearn.io._options import Options
from permlearn.io._read import read_rankings
from permlearn.io._table.cells import fold
from permlearn.io._write.documents import DOCUMENT_SUFFIXES
from permlearn.io._write.rankings import write_rankings
from permlearn.io._write.tables import (
    TABLE_SUFFIXES,
    format_table,
    format_workbook,
    write_content,
    write_table,
)
from permlearn.rankings import RankingData

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["RankingData", "read_rankings", "write_rankings", "write_table"]
