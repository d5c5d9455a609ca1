"""From a path to bytes and from bytes to text, within the size limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from permlearn._runtime.limits import check_file_size, check_unpacked_size
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Note, advice
from permlearn.io._formats.foreign import refuse_foreign

_ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
WORKBOOK_MARKS = (_ZIP, b"\xd0\xcf\x11\xe0")
_NOT_UTF8 = Note(
    "The file is not UTF-8 and was read as Windows-1252.", advice("`encoding=` changes that.")
)
_ENCODINGS = ["ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_WAY_OUT = advice("Save it as UTF-8 or xlsx; or give `encoding=`, such as utf-16-le or utf-16-be.")


def file_suffix(path: Path) -> str:
    """The extension in lower case, looking past ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> tuple[bytes, str]:
    """The content and the extension of a file, or of the one that it holds compressed."""
    try:
        check_file_size(path.stat().st_size, "The file takes")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open it ({error.strerror}).", "Check the path.") from None
    if content.startswith(_GZIP):
        content = _gunzip(content)
    if content.startswith(_ZIP):
        return _unzip(content, path)
    return content, file_suffix(path)


def _gunzip(content: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            while stream.read(2**24):  # The size that a gzip file states cannot be trusted.
                check_file_size(stream.tell(), "The file unpacks to more than")
        return gzip.decompress(content)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"The gzip file is damaged ({error}).", "Fetch it again.") from None


def _unzip(content: bytes, path: Path) -> tuple[bytes, str]:
    """A workbook is a zip file too, and stays as it is."""
    kind = "zip file" if file_suffix(path) == ".zip" else "workbook"
    with reading(kind), zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        if "content.xml" in names or any(name.startswith("xl/") for name in names):
            return content, file_suffix(path)
        if "word/document.xml" in names:
            raise InputError(
                "This is a Word document, which is not read.", "Save its table as CSV."
            )
        # macOS adds a hidden twin of each file.
        files = [n for n in names if not n.endswith("/") and not Path(n).name.startswith(".")]
        if len(files) != 1:
            fault = f"The zip file holds {len(files)} files ({listing(files, 5)})."
            raise InputError(fault, "Unpack the one to read.")
        check_unpacked_size(archive)
        return archive.read(files[0]), file_suffix(Path(files[0]))


def unpack(content: bytes, encoding: str | None) -> tuple[str | bytes, list[str]]:
    """The text with plain newlines, or the bytes of a workbook or Parquet file; and any notes."""
    notes: list[str] = []
    if content.startswith(WORKBOOK_MARKS) or (content[:4] == b"PAR1" and b"\0" in content):
        return content, notes
    refuse_foreign(content)
    if not encoding:
        found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "utf-8"
        notes += [_NOT_UTF8] if encoding == "Windows-1252" else []
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(advice("`encoding=` is unknown."), "Try 'utf-8' or 'cp1252'.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not {encoding} text.", _WAY_OUT) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"Line {line} holds binary data.", _WAY_OUT)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    if text.startswith("```"):  # Pasted with its code fence. The lines keep their numbers.
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    refuse_foreign(text)
    return text, notes


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """The parsers raise many types for a damaged file, a Rust panic among them."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, InputError | KeyboardInterrupt | MemoryError):
            raise
        raise InputError(f"The {kind} is damaged or locked ({error}).", "Save it again.") from None
