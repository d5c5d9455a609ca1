"""Refuse work that cannot fit, before anything is allocated. See docs/scale.md."""

import math
import os
import sys
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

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
# However little memory seems to be left, small arrays may take the place of freed ones.
_LEAST_LIMIT = 2**24
# The file that holds a control group's limit, by controller: in version 2 of Linux's, and in 1.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_limit() -> float:
    """The most bytes that one array may take."""
    if setting := os.environ.get("PERMLEARN_MAX_GIB"):
        with suppress(ValueError):
            if 0 < float(setting) < math.inf:
                return float(setting) * GIB
        raise InputError(f"PERMLEARN_MAX_GIB must be a positive number, not {setting!r}.")
    limit = min(MAX_ARRAY_BYTES, _machine_memory())
    if _container_memory() < _machine_memory():  # Past this the process is killed, with no error.
        limit = min(limit, _container_memory() - psutil.Process().memory_info().rss)
    if sys.platform != "win32":
        import resource

        cap = resource.getrlimit(resource.RLIMIT_AS)[0]
        if cap != resource.RLIM_INFINITY:
            limit = min(limit, cap - psutil.Process().memory_info().vms)
    return max(limit, _LEAST_LIMIT)


@cache
def _machine_memory() -> float:
    return psutil.virtual_memory().total


@cache
def _container_memory(root: Path = Path("/")) -> float:
    """The least limit of the process's control group and those above it, which psutil ignores."""
    membership = root / "proc/self/cgroup"
    limit = math.inf
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _LIMIT_FILES:
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            file = root / "sys/fs/cgroup" / controller / folder / _LIMIT_FILES[controller]
            with suppress(OSError, ValueError):  # The group is hidden, or its limit is "max".
                limit = min(limit, int(file.read_text()))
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
