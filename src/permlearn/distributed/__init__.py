"""The same compiled loops over Dask partitions. Needs the ``dask`` extra.

Work goes to the current Dask client, or to Dask's local threads if there is none.
"""

from permlearn._runtime.options import require_extra

require_extra("permlearn.distributed", "dask", "dask.array", "pyarrow", "dask.dataframe")

from permlearn.distributed._lazy import gram_matrix, predict  # noqa: E402
from permlearn.distributed._parquet import has_blanks, read_footers  # noqa: E402
from permlearn.distributed._ratings import ratings  # noqa: E402
from permlearn.distributed._sums import consensus, plackett_luce  # noqa: E402

__all__ = ["consensus", "gram_matrix", "plackett_luce", "predict", "ratings"]
