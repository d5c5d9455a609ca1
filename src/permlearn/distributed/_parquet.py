"""Open Parquet parts, after checking that they are parts of one table."""

import os
from typing import Any

import dask.dataframe as dd
import pyarrow.parquet
from fsspec.core import get_fs_token_paths

from permlearn._runtime.options import listing
from permlearn._runtime.threads import map_threads


def open_parts(source: Any) -> tuple[Any, list[str]]:
    """A Dask frame from a folder, a glob or a list of paths, and the columns that its files hold.

    The frame has a further column for each Hive partition key, such as ``wave`` in ``wave=1/``.
    """
    is_one = isinstance(source, str | os.PathLike)
    if not is_one and not isinstance(source, list | tuple):
        raise ValueError(
            f"source must be Parquet paths or a Dask frame, not {type(source).__name__}."
        )
    paths = os.fspath(source) if is_one else [*map(os.fspath, source)]
    try:
        footers = read_footers(paths)
        frame = dd.read_parquet(paths)
    except OSError as error:
        raise ValueError(f"Cannot open {source} as Parquet ({error}). Check the path.") from None
    # Dask takes the columns from the first part, and would drop any others silently.
    files, schemas = list(footers), [_columns(footer) for footer in footers.values()]
    for file, own in zip(files, schemas, strict=True):
        if own != schemas[0]:
            raise ValueError(
                f"Only one of {files[0]} and {file} has {listing(sorted(own ^ schemas[0]))}. Give "
                "every part the same columns."
            )
    return frame, [name for name in frame.columns if not files or name in schemas[0]]


def _columns(footer: Any) -> set[str]:
    names = footer.schema.to_arrow_schema().names
    return {name for name in names if not name.startswith("__")}  # Those hold an index.


def read_footers(paths: str | list[str]) -> dict[str, Any]:
    """Each part's Parquet metadata by its path. A part that has none is refused by name."""
    system, _, found = get_fs_token_paths(paths)
    files = [
        file
        for path in found
        for file in system.find(path)
        if file == path or file.endswith((".parquet", ".parq", ".pq"))
    ]

    def read(file: str) -> Any:
        try:
            return pyarrow.parquet.read_metadata(file, filesystem=system)
        except (ValueError, OSError) as error:
            raise ValueError(
                f"Cannot read the part {file} ({error}). If it was cut short, write it again."
            ) from None

    return dict(zip(files, map_threads(read, files), strict=True))
