"""A table as Markdown or LaTeX, for people to read. Users' text never becomes markup."""

import math
import re
from typing import Any

import pandas as pd

from permlearn._runtime.labels import one_line

DOCUMENT_SUFFIXES = (".md", ".tex")

# An underscore within a word is no emphasis.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$!#{}]|(?<![^\W_])_|_(?![^\W_])")
# LaTeX joins two hyphens into a dash, and reads a bracket or a star after a row's end as an option.
_LATEX_JOINTS = re.compile(r"^(?=[\[*])|(?<=-)(?=-)|(?<=[!?])(?=`)")
_NUMBER = re.compile(r"[-+<]? ?[\d.,]+(e[-+]\d+)?%?|")
_DECIMALS = 3
_MOST_DECIMALS = 6


def format_document(tables: dict[str, pd.DataFrame], suffix: str) -> bytes:
    """The tables one below another. If they are several, each stands under its name."""
    parts = []
    for name, frame in tables.items():
        if len(tables) > 1:
            title = _escape(name, suffix)
            parts.append(f"## {title}" if suffix == ".md" else f"\\paragraph{{{title}}}\\mbox{{}}")
        parts.append(_format_one(frame, suffix))
    return ("\n\n".join(parts) + "\n").encode()


def _format_one(frame: pd.DataFrame, suffix: str) -> str:
    from tabulate import tabulate

    # Without any row, the LaTeX would declare no columns.
    columns = [_as_texts(cells) or [""] for _, cells in frame.items()]
    sides = ["right" if all(map(_NUMBER.fullmatch, texts)) else "left" for texts in columns]
    return tabulate(
        [[_escape(text, suffix) for text in row] for row in zip(*columns, strict=True)],
        [_escape(name, suffix) for name in frame],
        "pipe" if suffix == ".md" else "latex_raw",
        disable_numparse=True,  # A name such as 007 is no number.
        colalign=sides,
    )


def _as_texts(cells: pd.Series) -> list[str]:
    if cells.dtype.kind == "b":
        cells = cells.map({True: "yes", False: "no"})
    if cells.dtype.kind != "f":
        return cells.astype(object).where(cells.notna(), "").map(str).tolist()
    numbers = cells.astype(float).tolist()
    is_pvalue = bool(re.search(r"p[-_ ]?value$", str(cells.name), re.I))
    pattern = "z.3f" if is_pvalue else _choose_pattern([n for n in numbers if math.isfinite(n)])
    return [
        "" if math.isnan(n) else "<0.001" if is_pvalue and n < 0.001 else format(n, pattern)
        for n in numbers
    ]


def _choose_pattern(numbers: list[float]) -> str:
    """Three decimals; fewer if the numbers have no more, and more if they are all small."""
    largest = max(map(abs, numbers), default=0) or 1
    most = max(_DECIMALS, 2 - math.floor(math.log10(largest)))
    if most > _MOST_DECIMALS or largest >= 1e15:
        return ".2e"
    enough = (d for d in range(most) if all(round(number, d) == number for number in numbers))
    return f"z.{next(enough, most)}f"


def _escape(text: Any, suffix: str) -> str:
    if suffix == ".md":
        # Not every renderer honours a backslash before a tag.
        entities = {"<": "&lt;", "&": "&amp;"}
        return _MARKDOWN.sub(lambda found: entities.get(found[0], "\\" + found[0]), one_line(text))
    from pylatexenc.latexencode import unicode_to_latex

    escaped = unicode_to_latex(one_line(text), unknown_char_warning=False)
    return _LATEX_JOINTS.sub("{}", escaped).replace("|", r"\textbar{}")
