"""Parquet files."""

import io

from permlearn._runtime.limits import check_array_size, check_file_size
from permlearn._runtime.options import require_extra
from permlearn.exceptions import InputError
from permlearn.io._formats import frames
from permlearn.io._formats.headers import Header, assemble
from permlearn.io._formats.source import reading
from permlearn.io._table.columns import Table


def read(content: bytes) -> Table:
    require_extra("Parquet", "parquet", "pyarrow")
    import pyarrow.parquet

    with reading("Parquet file"):
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        meta = file.metadata
        sizes = (meta.row_group(number).total_byte_size for number in range(meta.num_row_groups))
        check_file_size(max(sum(sizes), meta.num_rows * meta.num_columns), "The file unpacks to")
        check_array_size((meta.num_rows, meta.num_columns), "A table", "Use permlearn.distributed.")
        table = file.read()
        table.validate(full=True)
        frame = table.to_pandas(ignore_metadata=True)
    if frame.empty:
        raise InputError("The file is empty.", "It needs a row for each ranking.")
    read = frames.tabulate(frame, lambda row: f"Row {row + 1}")
    return assemble(read, Header([], 0, []))
