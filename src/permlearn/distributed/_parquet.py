"""Open Parquet parts, after checking that they are parts of one table."""

import os
from collections.abc import Collection
from typing import Any

import dask.dataframe as dd
import pyarrow.parquet
from fsspec.core import get_fs_token_paths

from permlearn._runtime.options import listing
from permlearn._runtime.threads import map_threads
from permlearn.exceptions import InputError

_SUFFIXES = (".parquet", ".parq", ".pq")


def open_parts(source: Any) -> tuple[Any, list[str]]:
    """A Dask frame from a folder, a glob or a list of paths, and the columns that its files hold.

    The frame has a further column for each Hive partition key, such as ``wave`` in ``wave=1/``.
    """
    is_one = isinstance(source, str | os.PathLike)
    if not is_one and not isinstance(source, list | tuple):
        raise InputError(
            f"source must be Parquet paths or a Dask frame, not {type(source).__name__}."
        )
    paths = os.fspath(source) if is_one else [*map(os.fspath, source)]
    try:
        footers = read_footers(paths)
        if not footers:
            raise FileNotFoundError("it holds no part")
        # Given a folder, Dask would trust its _metadata and list its hidden files.
        system = get_fs_token_paths(paths)[0]
        parts = [system.unstrip_protocol(file) for file in footers]
        frame = dd.read_parquet(parts, ignore_metadata_file=True)
    except OSError as error:
        raise InputError(f"Cannot open {source} as Parquet ({error}).", "Check the path.") from None
    # Dask takes the columns from the first part, and would drop any others silently.
    files, schemas = list(footers), [_columns(footer) for footer in footers.values()]
    for file, own in zip(files, schemas, strict=True):
        if own != schemas[0]:
            raise InputError(
                f"Only one of {files[0]} and {file} has {listing(sorted(own ^ schemas[0]))}.",
                "Give every part the same columns.",
            )
    return frame, [name for name in frame.columns if name in schemas[0]]


def _columns(footer: Any) -> set[str]:
    names = footer.schema.to_arrow_schema().names
    return {name for name in names if not name.startswith("__")}  # Those hold an index.


def _is_hidden(path: str) -> bool:
    """As in pandas, which passes over Spark's ``_temporary`` and an editor's hidden copies."""
    return any(name.startswith(("_", ".")) for name in path.split("/"))


def read_footers(paths: str | list[str]) -> dict[str, Any]:
    """Each part's Parquet metadata by its path. A part that has none is refused by name."""
    system, _, found = get_fs_token_paths(paths)
    named = {
        system._strip_protocol(path) for path in ([paths] if isinstance(paths, str) else paths)
    }
    files = [
        file
        for path in found
        if path in named or not _is_hidden(path.rpartition("/")[2])
        for file in system.find(path)
        if file == path or (file.endswith(_SUFFIXES) and not _is_hidden(file.removeprefix(path)))
    ]

    def read(file: str) -> Any:
        try:
            return pyarrow.parquet.read_metadata(file, filesystem=system)
        except (ValueError, OSError) as error:
            raise InputError(
                f"Cannot read the part {file} ({error}).", "If it was cut short, write it again."
            ) from None

    return dict(zip(files, map_threads(read, files), strict=True))


def has_blanks(footers: dict[str, Any], columns: Collection[str]) -> bool:
    """Whether the parts' own statistics count an empty cell in one of these columns."""
    chunks = (
        footer.row_group(group).column(number)
        for footer in footers.values()
        for group in range(footer.num_row_groups)
        for number in range(footer.num_columns)
    )
    return any(
        c.path_in_schema in columns and c.is_stats_set and c.statistics.null_count for c in chunks
    )
