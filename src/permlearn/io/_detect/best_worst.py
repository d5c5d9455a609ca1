"""Recognise trials in which a few items were shown, and the best and the worst were picked."""

from collections import defaultdict

import numpy as np

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice, joined
from permlearn.io._detect.candidates import Candidate, header_positions, name_blocks
from permlearn.io._detect.pairs import find_twins
from permlearn.io._table.cells import header_words, scale_end
from permlearn.io._table.columns import Column, Table, position_matrix
from permlearn.io._table.picks import item_keys, read_choices

_NOT_FOUND = advice(
    "No best and worst were found. Name the columns of the items shown in `ranking=`, and the two "
    "that pick the best and the worst in `result=`."
)


def find_best_worst(
    table: Table, options: Options, columns: list[Column], named: list[Column] | None
) -> Candidate | None:
    """``named`` are the columns of the items shown, if given."""
    is_asked = options.layout == "best_worst"
    if options.result:
        picks = [table.select(options.result, "result")]
    else:
        ends = [[c for c in columns if scale_end(c.name) == end] for end in (1, -1)]
        twins = find_twins(columns, "best worst, most least, pos neg")
        picks = [own.columns for own in twins] or [ends[0] + ends[1]] * (len(ends[0]) == 1)
    found = [
        Candidate(shown, "best_worst", outcome=pair)
        for pair in picks
        if len(pair) == 2
        for shown in ([named] if named else _shown([c for c in columns if c not in pair]))
        if len(shown) > 2 and _picks_from(pair, shown, is_asked)
    ]
    if len(found) > 1:
        choices = [
            option("ranking", f"{own.columns[0].name}..{own.columns[-1].name}")
            + ", "
            + option("result", [column.name for column in own.outcome])
            for own in found
        ]
        doubt = "There are several sets of best and worst. Choose one: " + joined("; ", choices)
        return found[0]._replace(doubt=doubt + ".")
    may_be_marks = any({1, 2} & set(column.example_numbers) for column in named or columns)
    if is_asked and not found and (options.result or not may_be_marks):
        raise ValueError(_NOT_FOUND)
    return found[0] if found else None


def _shown(columns: list[Column]) -> list[list[Column]]:
    """Sets such as ``variety_a`` to ``variety_c``, or else columns that share their names."""
    groups = defaultdict(list)
    for column in columns:
        *stem, last = header_words(column.name) or ("",)
        if len(last) == 1 or last.isdigit():
            groups[tuple(stem)].append(column)
    lettered = [group for group in groups.values() if len(group) > 2]
    return lettered or [block.columns for block in name_blocks(columns, set(columns))]


def _picks_from(pair: list[Column], shown: list[Column], is_asked: bool) -> bool:
    samples = [column.sample for column in shown]
    rows = [[key for key in row if key] for row in zip(*map(item_keys, samples), strict=True)]
    best, worst = (read_choices(column.sample, samples) for column in pair)
    if np.mean([len(set(row)) == len(row) for row in rows]) < 0.75 or {*pair} & {*shown}:
        return False
    # Such columns hold a ranking themselves, and the picks only repeat its ends.
    is_ranking = shown[0].holds_numbers and len(set().union(*rows)) <= len(shown)
    is_ranking |= bool(header_positions(shown) and (best.values == 0).mean() > 0.75)
    fits = all(own.stray.sum() < (~np.isnan(own.values)).sum() / 2 for own in (best, worst))
    return fits and (is_asked or not is_ranking)


def as_maxdiff(table: Table, chosen: Candidate, is_asked: bool) -> Candidate:
    """Columns of items in which 1 marks the best and 2 the worst, as Qualtrics exports MaxDiff."""
    question, values = chosen.columns[0].heading.question, position_matrix(chosen.columns)
    is_marked = (np.isin(values, (1, 2)) | np.isnan(values)).all() and len(chosen.columns) > 2
    order = table.matches(f"DO-Q-{question}") or table.matches(f"{question}_DO")
    # A question that asks for a top two shows every item.
    is_partial = order and all(cell.count("|") + 1 < values.shape[1] for cell in order[0].examples)
    if is_marked and (is_asked or is_partial or chosen.columns[0].heading.asks_for_worst):
        return Candidate(chosen.columns, "best_worst", outcome=order[:1])
    if is_asked:
        raise ValueError(_NOT_FOUND)
    return chosen
