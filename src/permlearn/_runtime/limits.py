"""Refuse work that cannot fit, before anything is allocated. See docs/scale.md."""

import math
import os
import zipfile
from contextlib import suppress
from pathlib import Path

from permlearn.exceptions import InputError

GIB = 2**30

#: The largest array that is allocated, unless the machine or PERMLEARN_MAX_GIB sets another limit.
MAX_ARRAY_BYTES = 32 * GIB
#: Items in one ranking.
MAX_ITEMS = 10_000_000
#: Items in a method that holds a matrix of all pairs of items.
MAX_PAIRWISE_ITEMS = 5_000
#: Bytes in a file, once unpacked.
MAX_FILE_BYTES = 4 * GIB
# Reading holds the bytes, the text and the table at once.
_COPIES = 4


def memory_limit() -> float:
    """The most bytes that one array may take."""
    if setting := os.environ.get("PERMLEARN_MAX_GIB"):
        with suppress(ValueError):
            if 0 < float(setting) < math.inf:
                return float(setting) * GIB
        raise InputError(f"PERMLEARN_MAX_GIB must be a positive number, not {setting!r}.")
    limit = MAX_ARRAY_BYTES
    with suppress(ImportError, AttributeError, ValueError, OSError):  # Windows has neither.
        import resource

        limit = min(limit, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        cap = resource.getrlimit(resource.RLIMIT_AS)[0]
        if cap != resource.RLIM_INFINITY:
            limit = min(limit, cap)
            in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            limit = min(limit, cap - in_use)
    return limit


def check_array_size(shape: tuple[int, ...], what: str, way_out: str, itemsize: int = 8) -> None:
    """Raise ``ValueError`` if an array of this shape is past the memory limit."""
    needed = math.prod(int(length) for length in shape) * itemsize
    if needed > (limit := memory_limit()):
        size = " × ".join(f"{length:,}" for length in shape)
        raise InputError(
            f"{what} of {size} needs {needed / GIB:,.1f} GiB, and the limit is "
            f"{limit / GIB:,.1f} GiB.",
            way_out,
        )


def check_item_count(n_items: int, limit: int, what: str, way_out: str) -> None:
    """Raise ``ValueError`` if there are more items than a method can take."""
    if n_items > limit:
        raise InputError(what + f" takes at most {limit:,} items, and got {n_items:,}.", way_out)


def check_file_size(size: int, what: str, way_out: str = "") -> None:
    if size > (limit := min(MAX_FILE_BYTES, memory_limit() / _COPIES)):
        way_out = way_out or "Split it, or save it as Parquet parts for permlearn.distributed."
        raise InputError(
            f"{what} {size / GIB:,.2f} GiB; the limit is {limit / GIB:,.2f} GiB.", way_out
        )


def check_unpacked_size(archive: zipfile.ZipFile, way_out: str = "") -> None:
    """A zip reader stops at each member's stated size, so those sizes can be trusted."""
    check_file_size(sum(m.file_size for m in archive.infolist()), "The file unpacks to", way_out)
