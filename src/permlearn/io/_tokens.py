"""Split a whole column of written rankings at once, without making a string of every mention."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import map_threads
from permlearn.io._pieces import count_marks, cut_lines

#: Ends each row. No text file holds it.
END = "\0"
_PIECE_CHARACTERS = 2**20


def tokenise(text: str, separator: str) -> tuple[Array, Array, Array, list[str]]:
    """The row, the name's number and the level of each mention; and the names, which may repeat."""
    spans = cut_lines(text, 0, END, _PIECE_CHARACTERS)

    def count(span: slice) -> tuple[int, int]:
        n_rows, n_ahead, n_tied = count_marks(text[span], END + separator + "=")
        return n_rows, n_rows + n_ahead + n_tied

    first_row, first = np.cumsum([(0, 0), *map_threads(count, spans)], axis=0).T
    rows, codes, levels = np.empty((3, first[-1]), np.int32)

    def scan(piece: int) -> list[str]:
        content, at = text[spans[piece]].encode(errors="replace"), slice(*first[piece : piece + 2])
        raw, found = np.frombuffer(content, np.uint8), (rows[at], codes[at], levels[at])
        n_slots = 1024
        while (places := _scan(raw, ord(separator), first_row[piece], found, n_slots)) is None:
            n_slots *= 16
        return [content[a:b].decode() for a, b in places.tolist()]

    names: list[str] = []
    for piece, own in enumerate(map_threads(scan, range(len(spans)))):
        codes[first[piece] : first[piece + 1]] += len(names)
        names += own
    return rows, codes, levels, names


@jit
def _scan(content: Array, separator: int, row: int, found: tuple, n_slots: int) -> Array | None:
    """Fill ``found``, and return where each name first stands; None if the slots run short."""
    slots, spans = np.full(n_slots, -1, np.int32), np.empty((n_slots // 2, 2), np.int64)
    n_names = mention = start = digest = 0
    level = 1
    for at in range(len(content)):
        byte = content[at]
        if byte != separator and byte != 61 and byte != 0:  # 61 is "=".
            digest = (digest ^ byte) * 0x2545F4914F6CDD1D
            continue
        slot = digest >> 32 & (n_slots - 1)
        while slots[slot] >= 0:
            first, same = spans[slots[slot], 0], 0
            if spans[slots[slot], 1] - first == at - start:
                while same < at - start and content[first + same] == content[start + same]:
                    same += 1
                if same == at - start:
                    break
            slot = (slot + 1) & (n_slots - 1)
        if slots[slot] < 0:
            if n_names == len(spans):
                return None
            slots[slot], spans[n_names, 0], spans[n_names, 1] = n_names, start, at
            n_names += 1
        found[0][mention], found[1][mention], found[2][mention] = row, slots[slot], level
        mention, start, digest = mention + 1, at + 1, 0
        row += byte == 0
        level = 1 if byte == 0 else level + (byte == separator)
    return spans[:n_names]
