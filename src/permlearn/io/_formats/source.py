"""From a path to bytes and from bytes to text, within the size limits."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from permlearn._runtime.limits import check_file_size
from permlearn.io._data import advice

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_UTF8 = advice("The file is not UTF-8 and was read as Windows-1252; `encoding=` changes that.")
_ENCODINGS = ["ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_WAY_OUT = advice("Save it as UTF-8 or xlsx; or give `encoding=`, such as utf-16-le or utf-16-be.")


def file_suffix(path: Path) -> str:
    """The extension in lower case, looking past ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        check_file_size(path.stat().st_size, "The file takes")
        if (content := path.read_bytes())[:2] != b"\x1f\x8b":
            return content
        with gzip.open(io.BytesIO(content)) as stream:
            while stream.read(2**24):  # The size that a gzip file states cannot be trusted.
                check_file_size(stream.tell(), "The file unpacks to more than")
        return gzip.decompress(content)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"The gzip file is damaged ({error}). Fetch it again.") from None
    except OSError as error:
        raise ValueError(f"Cannot open it ({error.strerror}). Check the path.") from None


def unpack(content: bytes, encoding: str | None) -> tuple[str | bytes, list[str]]:
    """The text with plain newlines, or the bytes of a workbook or Parquet file; and any notes."""
    notes: list[str] = []
    if content.startswith(WORKBOOK_MARKS) or (content[:4] == b"PAR1" and b"\0" in content):
        return content, notes
    if not encoding:
        found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "utf-8"
        notes += [_NOT_UTF8] if encoding == "Windows-1252" else []
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(advice("`encoding=` is unknown. Try 'utf-8' or 'cp1252'.")) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line} is not {encoding} text. " + _WAY_OUT) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"Line {line} holds binary data. " + _WAY_OUT)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").removesuffix("\x1a"), notes


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """The parsers raise many types for a damaged file, a Rust panic among them."""
    try:
        yield
    except BaseException as error:
        if type(error) is ValueError or isinstance(error, KeyboardInterrupt | MemoryError):
            raise
        raise ValueError(f"The {kind} is damaged or locked ({error}). Save it again.") from None
