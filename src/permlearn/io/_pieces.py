"""Parse the body of a delimited file with pandas, in pieces and on threads."""

import io
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.threads import map_threads

# Each piece costs a little for each column, so a wider table has larger pieces.
_PIECE_CHARACTERS = 2**20
_CHARACTERS_A_COLUMN = 2**15


def cut_lines(text: str, start: int, end_mark: str, size: int) -> list[slice]:
    """Pieces of whole lines, each of at least ``size`` characters but for the last."""
    cuts = [start]
    while 0 < (cut := text.find(end_mark, cuts[-1] + size) + 1) < len(text):
        cuts.append(cut)
    return [slice(*ends) for ends in pairwise([*cuts, len(text)])]


def count_marks(text: str, marks: str) -> list[int]:
    """How often each ASCII mark occurs. Unlike ``str.count``, this lets other threads run."""
    raw = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return [int(np.count_nonzero(raw == ord(mark))) for mark in marks]


class Body:
    """The rows from ``start`` on. They are cut up only where no quote could hide a line break."""

    def __init__(self, text: str, start: int, separator: str, width: int, decimal: str) -> None:
        self._text, self._separator, self._width = text, separator, width
        self._decimal = "." if decimal == separator else decimal
        self.has_quotes = text.find('"', start) >= 0
        size = max(_PIECE_CHARACTERS, _CHARACTERS_A_COLUMN * width)
        self._spans = cut_lines(text, start, "\n", len(text) if self.has_quotes else size)
        counts = map_threads(lambda span: count_marks(text[span], "\n" + separator), self._spans)
        self.n_newlines, self.n_separators = np.sum(counts, axis=0)

    def parse(self, **options: Any) -> list[pd.Series]:
        """The columns. A row that is too long raises pandas' ``ParserError``."""
        pieces = map_threads(lambda span: self._parse_piece(span, options), self._spans)
        return map_threads(_join, zip(*pieces, strict=True))

    def _parse_piece(self, span: slice, options: dict[str, Any]) -> list[pd.Series]:
        piece = self._text[span]
        first_row = piece[: piece.find("\n") + 1 or None]
        if span is not self._spans[0] and first_row.count(self._separator) >= self._width:
            raise pd.errors.ParserError("A row is too long.")  # pandas would cut it silently.
        # Under a header, a piece of only short or empty rows is as wide as the others.
        header = self._separator.join(['""'] * self._width) + "\n"
        frame = pd.read_csv(
            io.BytesIO((header + piece).encode()),
            header=0,
            sep=self._separator,
            names=range(self._width),
            index_col=False,
            decimal=self._decimal,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **options,
        )
        return [_narrow(cells) for _, cells in frame.items()]


def _narrow(cells: pd.Series) -> pd.Series:
    """Small whole numbers take a byte each, which makes every later copy cheap."""
    if cells.dtype != np.int64 or len(values := cells.to_numpy()) < 1000:
        return cells
    return pd.Series(values.astype(np.int8)) if values.min() >= 0 and values.max() < 128 else cells


def _join(parts: tuple[pd.Series, ...]) -> pd.Series:
    return pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
