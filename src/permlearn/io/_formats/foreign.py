"""Formats that are refused by name, since the CSV reader would accept nearly any text."""

import re

from permlearn.exceptions import InputError

_EXPORT = "Export its table as CSV."
_UNPACK = "Unpack it first; only gzip and zip are read."

# What the format is called, how its bytes begin, and the way out.
_BINARY = (
    ("an SQLite database", rb"SQLite format 3\0", _EXPORT),
    ("a PDF document", rb"%PDF-", _EXPORT),
    ("an R data file", rb"RD[XA][23]\n|X\n\0\0\0", "Save it from R with write.csv."),
    ("an SPSS file", rb"\$FL[23]@", _EXPORT),
    ("a Stata file", rb"<stata_dta>", _EXPORT),
    ("a MATLAB file", rb"MATLAB \d\.\d MAT-file", _EXPORT),
    ("an Arrow or Feather file", rb"ARROW1\0|FEA1\0", "Save it as Parquet or CSV."),
    ("an HDF5 file", rb"\x89HDF\r\n", _EXPORT),
    ("a NumPy array", rb"\x93NUMPY", "Load it with numpy.load, and pass the array as ranks."),
    ("a pickle", rb"\x80[\x02-\x05]", _EXPORT),
    ("an image", rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "Type its table as CSV."),
    ("a bzip2 archive", rb"BZh\d1AY&SY", _UNPACK),
    ("an xz archive", rb"\xfd7zXZ\0", _UNPACK),
    ("a Zstandard archive", rb"\x28\xb5\x2f\xfd", _UNPACK),
    ("a 7-Zip archive", rb"7z\xbc\xaf", _UNPACK),
    ("a tar archive", rb"(?s).{257}ustar[\0 ]", _UNPACK),
)
_TEXT = (
    (
        "an svmlight file",
        r"(#.*\n)*([-+0-9.,]*( qid:\S+)?( +[0-9]+:[-+0-9.eE]+)+ *(#.*)?(\n|\Z)){2}"
        r"|[-+0-9.,]*( qid:\S+)?( +[0-9]+:[-+0-9.eE]+){20}",
        "Load it with sklearn.datasets.load_svmlight_file.",
    ),
    ("an HTML page", r"(?i)\s*<(!doctype html|html|table)\b", "Load it with pandas.read_html."),
    ("an XML document", r"\s*<\?xml\b", _EXPORT),
    ("a LaTeX table", r"(?s).*?\\begin\{(tabular|longtable)", "Save its cells as CSV."),
    ("a PGN file of games", r'\s*\[Event "', "Give it the columns white, black and result."),
    (
        "a square matrix, as LOLIB writes them",
        r"(.*[A-Za-z].*\n)? *[0-9]+ *\n( *-?[0-9]+( +-?[0-9]+){5,} *\n){2}",
        "Load it with numpy.loadtxt; permlearn.ordering takes such a matrix.",
    ),
    (
        "a TREC run",
        r"\S+\s+Q0\s+\S+\s+[0-9]+\s",
        "Put the line 'query Q0 doc rank score run' above it, to read it as a long table.",
    ),
    ("a Matrix Market file", r"%%MatrixMarket", _EXPORT),
    ("a YAML document", r"(%YAML.*\n)?---\n(- |[\w-]+:\s)", "Save it as JSON or CSV."),
    ("a Git LFS pointer", r"version https://git-lfs", "Fetch the file with 'git lfs pull'."),
)
# These have no telling start.
_SUFFIXES = {
    ".yaml": "a YAML document",
    ".yml": "a YAML document",
    ".toml": "a TOML document",
    ".svm": "an svmlight file",
    ".libsvm": "an svmlight file",
    ".sql": "an SQL script",
    ".ipynb": "a notebook",
}
_HEAD = 4000


def refuse_foreign(content: bytes | str) -> None:
    """Raise if the content begins as one of these formats does."""
    formats = _BINARY if isinstance(content, bytes) else _TEXT
    for name, start, way_out in formats:
        if re.match(start, content[:_HEAD]):  # type: ignore[arg-type]
            raise InputError(f"This is {name}, which is not read.", way_out)


def refuse_foreign_suffix(suffix: str) -> None:
    if suffix in _SUFFIXES:
        raise InputError(f"This is {_SUFFIXES[suffix]}, which is not read.", _EXPORT)
