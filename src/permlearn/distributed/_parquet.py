"""Open Parquet parts, after checking that they are parts of one table."""

import os
from typing import Any

import dask.dataframe as dd
import pyarrow.parquet
from fsspec.core import get_fs_token_paths

from permlearn._runtime.options import listing
from permlearn._runtime.threads import map_threads


def open_parts(source: Any) -> Any:
    """A Dask frame from a folder, a glob or a list of paths."""
    is_one = isinstance(source, str | os.PathLike)
    if not is_one and not isinstance(source, list | tuple):
        raise ValueError(
            f"source must be Parquet paths or a Dask frame, not {type(source).__name__}."
        )
    paths = os.fspath(source) if is_one else [*map(os.fspath, source)]
    try:
        frame = dd.read_parquet(paths)
        _check_columns(paths)
    except OSError as error:
        raise ValueError(f"Cannot open {source} as Parquet ({error}). Check the path.") from None
    return frame


def _check_columns(paths: str | list[str]) -> None:
    """Dask takes the columns from the first part, and would drop any others silently."""
    system, _, found = get_fs_token_paths(paths)
    files = [
        file
        for path in found
        for file in system.find(path)
        if file == path or file.endswith((".parquet", ".parq", ".pq"))
    ]

    def columns(file: str) -> set[str]:
        names = pyarrow.parquet.read_schema(file, filesystem=system).names
        return {name for name in names if not name.startswith("__")}  # Those hold an index.

    schemas = map_threads(columns, files)
    for file, own in zip(files, schemas, strict=True):
        if own != schemas[0]:
            raise ValueError(
                f"Only one of {files[0]} and {file} has {listing(sorted(own ^ schemas[0]))}. Give "
                "every part the same columns."
            )
