"""From a path to bytes and from bytes to text, within the size limits."""

import codecs
import gzip
import io
import zipfile
import zlib
from pathlib import Path

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_file_size

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
#: What a damaged archive can raise.
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError)


def file_suffix(path: Path) -> str:
    """The extension in lower case, looking past ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        check_file_size(path.stat().st_size, "The file takes")
        content = path.read_bytes()
    except OSError as error:
        raise ValueError(f"Cannot open it ({error.strerror}). Check the path.") from None
    return _gunzip(content) if content[:2] == b"\x1f\x8b" else content


def _gunzip(content: bytes) -> bytes:
    """Measure first, since the size that a gzip file states cannot be trusted."""
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            while stream.read(2**24):
                check_file_size(stream.tell(), "The file unpacks to more than")
        return gzip.decompress(content)
    except ARCHIVE_ERRORS as error:
        raise ValueError(f"The gzip file is damaged ({error}). Fetch it again.") from None


def decode(content: bytes, encoding: str | None, notes: list[str]) -> str:
    """The text, with plain newlines."""
    chosen = encoding or _guess_encoding(content)
    try:
        text = content.decode(chosen)
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is unknown. Try 'utf-8' or 'cp1252'.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        fault = ValueError(
            f"Line {line} is not {chosen} text. Save it as UTF-8, or give encoding=."
        )
        if encoding or chosen != "utf-8" or not content[: error.start].isascii():
            raise fault from None
        try:
            text = content.decode("cp1252")
        except UnicodeDecodeError:
            raise fault from None
        notes.append("The file is not UTF-8 and was read as Windows-1252; encoding= changes that.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"Line {line} holds binary data. Save the file as CSV, xlsx or Parquet.")
    if "\r" in text:
        text = _plain_newlines(text, np.frombuffer(content, np.uint8))
    return text.lstrip("\ufeff").removesuffix("\x1a")


def _plain_newlines(text: str, raw: Array) -> str:
    if (raw[1:][raw[:-1] == 13] == 10).all():  # Only CRLF, and one character is quicker to find.
        return text.replace("\r", "")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _guess_encoding(content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    head = content[:400]
    if head.count(0) > len(head) / 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    return "utf-8"
