"""Recognise trials in which a few items were shown, and the best and the worst were picked."""

import re
from collections import defaultdict

import numpy as np

from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.io._advice import advice, joined
from permlearn.io._detect.candidates import header_positions, name_blocks, share_names
from permlearn.io._detect.pairs import find_twins
from permlearn.io._detect.reading import Reading
from permlearn.io._options import Options
from permlearn.io._table.cells import header_words, plain_words, scale_end
from permlearn.io._table.columns import Column, Table, position_matrix
from permlearn.io._table.picks import item_keys, read_choices

_ASKS_FOR_WORST = re.compile(
    r"\bbest\b.{1,12}\bworst\b|\bmost\b.{0,15} and .{0,8}least|maxdiff", re.I
)
_NOT_FOUND = "No best and worst were found."
_NAME_THEM = advice(
    "Name the columns of the items shown in `ranking=`, and the two that pick the best and the "
    "worst in `result=`."
)


def find_best_worst(
    table: Table, options: Options, columns: list[Column], named: list[Column] | None
) -> Reading | None:
    """``named`` are the columns of the items shown, if given."""
    is_asked = options.layout == "best_worst"
    if options.result:
        picks = [table.select(options.result, "result")]
    else:
        ends = [[c for c in columns if scale_end(c.name) == end] for end in (1, -1)]
        twins = find_twins(columns, "best worst, most least, pos neg")
        picks = [own.columns for own in twins] or [ends[0] + ends[1]] * (len(ends[0]) == 1)
    found = [
        Reading(shown, "best_worst", outcome=pair)
        for pair in picks
        if len(pair) == 2
        for shown in ([named] if named else _shown([c for c in columns if c not in pair]))
        if len(shown) > 2 and _picks_from(pair, shown, is_asked)
    ]
    if _are_screens(found):
        return _pool(found)
    if len(found) > 1:
        choices = [
            option("ranking", f"{own.columns[0].name}..{own.columns[-1].name}")
            + ", "
            + option("result", [column.name for column in own.outcome])
            for own in found
        ]
        way_out = "Choose one: " + joined("; ", choices) + "."
        doubt = InputError("There are several sets of best and worst.", way_out)
        return found[0]._replace(doubt=doubt)
    may_be_marks = any({1, 2} & set(column.example_numbers) for column in named or columns)
    if is_asked and not found and (options.result or not may_be_marks):
        raise InputError(_NOT_FOUND, _NAME_THEM)
    return found[0] if found else None


def _are_screens(found: list[Reading]) -> bool:
    """Whether each pair of picks has items of its own, from one pool, rather than another trait."""
    shown = [column for own in found for column in own.columns]
    if len(found) < 2 or len(set(shown)) < len(shown):
        return False
    questions = {re.sub("[0-9]+", "", own.outcome[0].name) for own in found}
    return len(questions) == 1 and share_names([own.columns[0] for own in found])


def _pool(screens: list[Reading]) -> Reading:
    columns = [column for own in screens for column in own.columns]
    outcome = [column for own in screens for column in own.outcome]
    return Reading(columns, "best_worst", outcome=outcome, screens=screens)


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
    if np.mean([len(set(row)) == len(row) for row in rows]) < 0.5 or {*pair} & {*shown}:
        return False
    # Such columns hold a ranking themselves, and the picks only repeat its ends.
    is_ranking = shown[0].holds_numbers and len(set().union(*rows)) <= len(shown)
    is_ranking |= bool(header_positions(shown) and (best.values == 0).mean() > 0.75)
    fits = all(own.stray.sum() < (~np.isnan(own.values)).sum() / 2 for own in (best, worst))
    return fits and (is_asked or not is_ranking)


def as_maxdiff(table: Table, chosen: Reading, is_asked: bool) -> Reading:
    """The best and the worst if the ranks are that, and otherwise the ranks."""
    found = _find_marks(table, chosen.columns, is_asked)
    if is_asked and not found:
        raise InputError(_NOT_FOUND, _NAME_THEM)
    return found or chosen


def pool_maxdiff(table: Table, found: list[Reading], is_asked: bool) -> Reading | None:
    """A survey that puts one question on several screens, each with some of the same items."""
    marked = [_find_marks(table, own.columns, is_asked) for own in found if own.layout == "ranks"]
    screens = [own for own in marked if own]
    if len(screens) < 2:
        return None
    wordings = {re.sub("[0-9]+", "", own.columns[0].heading.wording) for own in screens}
    labels = [column.heading.label for own in screens for column in own.columns]
    is_one_question = len(wordings) == 1 and len(set(labels)) < len(labels)
    return _pool(screens) if is_one_question and len(screens) == len(found) else None


def _find_marks(table: Table, columns: list[Column], is_asked: bool) -> Reading | None:
    """Columns of items in which 1 marks the best and 2 the worst, as Qualtrics exports MaxDiff."""
    values = position_matrix(columns)
    if len(columns) < 3 or not (np.isin(values, (1, 2)) | np.isnan(values)).all():
        return None
    heading = columns[0].heading
    question = plain_words(heading.question)
    order = [c for c in table.columns if c.words in (f"do q {question}", f"{question} do")]
    # A question that asks for a top two shows every item.
    is_partial = order and all(cell.count("|") + 1 < len(columns) for cell in order[0].examples)
    if is_asked or is_partial or _ASKS_FOR_WORST.search(heading.wording):
        return Reading(columns, "best_worst", outcome=order[:1])
    return None
