"""Recognise matches: two columns that name the sides, and those that say how it ended."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice, ask, joined
from permlearn.io._detect.candidates import (
    find_candidates,
    header_positions,
    name_blocks,
    share_names,
)
from permlearn.io._detect.ranks import NEARLY_ALL, rank_evidence
from permlearn.io._detect.reading import Reading
from permlearn.io._options import Options
from permlearn.io._table.cells import header_words
from permlearn.io._table.columns import Column, Table, name_list, position_matrix, without
from permlearn.io._table.picks import (
    DRAW,
    is_draw,
    is_league_points,
    item_keys,
    read_own_results,
    read_winners,
)

# The word for the first side, that for the second, and any that would make them part of a list.
_DECIDED = (
    "winner loser second, winning losing, chosen rejected, preferred other, better worse middle, "
    "top bottom middle"
)
_UNDECIDED = (
    "home away, home visitor, left right middle, white black, red blue, team opponent, "
    "team opp, player opponent, a b c, i j k, 0 1 2, 1 2 0 3, one two three, first second third"
)
_WHO = (
    r"((team|player|model|item|system|option|candidate|object"
    r"|generator|stimulus|fighter|club|p) ?)?"
)
_NAMES = f"{_WHO}(name)?"
_IDS = f"{_WHO}(id|no|number|code)"
_SCORE = re.compile(r"((final|full time|ft) )?(scores?|goals?|points?|pts|runs|sets|games|votes)")
_ABBREVIATED = {"gf": "goals", "pf": "points"}
_WINS = re.compile(r"(n )?(wins?|won|winner|w)")
_OUTCOME = re.compile(
    r"((match|game|final|overall|human|is) )?(winner|loser|result|outcome|preferred|preference|"
    r"choice|chosen|selected|vote|label|verdict|win|wins|won|better|judge?ment|decision|ftr|score|points)"
    r"( (name|id|side|team|player|model|item))?"
)
_WAYS = advice(
    "Name the column of the winner, or the two of the scores, in `result=`; or the two that count "
    "each side's wins in `wins=`."
)


class Twins(NamedTuple):
    """Two columns whose headers differ in one word, as ``home_team`` and ``away_team`` do."""

    columns: list[Column]
    marks: tuple[str, ...]  #: the words that differ
    stem: str  #: the rest


def find_twins(columns: Sequence[Column], marks: str) -> Iterator[Twins]:
    """``marks`` lists the pairs of words, each followed by any that must not occur instead."""
    headers = {header_words(column.name): column for column in columns}
    for first, second, *others in map(str.split, marks.split(", ")):
        for words, column in headers.items():
            if first in words:
                before = words[: words.index(first)]
                after = words[words.index(first) + 1 :]
                twin, *more = (headers.get((*before, word, *after)) for word in (second, *others))
                if twin and not any(more):
                    yield Twins([column, twin], (first, second), " ".join(before + after))


def describe_sides(columns: Sequence[Column]) -> set[Column]:
    """The columns that say something of one side, as ``winner_id`` does."""
    return {c for twins in find_twins(columns, f"{_DECIDED}, {_UNDECIDED}") for c in twins.columns}


def is_one_sided(sides: Sequence[Column]) -> bool:
    """Whether each line is one side's record of a match, as under ``team`` and ``opponent``."""
    return not {"opponent", "opp"}.isdisjoint(sides[1].words.split())


def names_winner_first(chosen: Reading) -> bool:
    """Whether the result of a match set the order of its sides."""
    return not chosen.outcome or (
        len(chosen.outcome) == 1 and _names_draws(chosen.outcome[0]) and not chosen.counts_wins
    )


def find_pairs(
    table: Table, options: Options, columns: list[Column], named: list[Column] | None
) -> Reading | None:
    """The matches among ``columns``, perhaps with a doubt. ``named`` are the sides, if given."""
    is_asked = options.layout == "pairs" or bool(options.result or options.wins)
    found = [named] if named else _find_sides(columns, is_asked)
    if named and not is_asked and any(column.holds_numbers for column in named):
        found = [sides for sides in _find_sides(columns, False) if {*sides} == {*named}]
    if not found or len(found[0]) != 2:
        if is_asked:
            raise InputError(advice("Name the two sides of the matches in `ranking=`."))
        return None
    decided = next(find_twins(found[0], _DECIDED), None)
    sides = decided.columns if decided else found[0]
    others = without(columns, *sides)
    if options.result or options.wins:
        chosen = _given_outcome(table, options, sides)
    elif decided:
        draws = [c for c in others if _names_draws(c) and _fits(c, sides)]
        # Top and bottom may be places on a screen instead.
        on_screen = decided.marks[0] == "top" and _find_outcome(sides, others)
        chosen = on_screen or Reading(sides, "pairs", outcome=draws[:1])
    elif guessed := _guess(table, sides, others, is_asked, bool(named)):
        chosen = guessed
    else:
        return None
    if _are_teams(found):
        raise InputError(
            f"{name_list([*dict.fromkeys(chain(*found))])} name several players on each side, "
            "and teams are not read.",
            "To rate each team as one item, join its names in one column for each side. If "
            "they are separate matches, give each a row.",
        )
    if len(found) > 1:
        choices = joined("; ", [option("ranking", [c.name for c in own]) for own in found])
        fault = "Several columns could be the sides."
        return chosen._replace(doubt=InputError(fault, "Choose one: " + choices))
    return chosen


def _are_teams(found: list[list[Column]]) -> bool:
    """Whether two pairs of sides draw on the same players, and a row names four different ones."""
    for one, other in combinations(found[:6], 2):
        columns = [*one, *other]
        if len(set(columns)) < 4 or not share_names([one[0], *other]):
            continue
        rows = zip(*(item_keys(column.sample) for column in columns), strict=True)
        if np.mean([len(set(row)) == 4 for row in rows]) >= 0.5:
            return True
    return False


def _guess(
    table: Table, sides: list[Column], others: list[Column], is_asked: bool, is_named: bool
) -> Reading | None:
    """How the matches ended, for sides whose own headers do not say."""
    found = _find_outcome(sides, others)
    if is_asked:
        if not found:
            table.note(f"The side in {sides[0].name!r} was taken as the winner.", _WAYS)
        return found or Reading(sides, "pairs")
    if header_positions(sides) and sides[0].words != "first":
        # These are likelier a top two, and a number beside them a feature.
        return found if found and found.outcome and not found.outcome[0].holds_numbers else None
    twins = next(find_twins(sides, _UNDECIDED), None)
    is_marked = twins and re.fullmatch(_NAMES, twins.stem)
    if found and (is_marked or not (is_named and found.doubt)):
        return found
    if is_named or not is_marked or header_positions(sides):
        return None
    if sides[0].is_numeric or not share_names(sides):
        return None
    if unclear := [c for c in others if _OUTCOME.fullmatch(c.words) and c.examples]:
        seen = listing(dict.fromkeys(unclear[0].examples), 5)
        fault = f"{name_list(sides)} look like two sides, but {unclear[0].name!r} holds {seen}."
        way_out = "Write the winner's name there, or 'tie'. " + _WAYS
        return Reading(sides, "pairs", doubt=InputError(fault, way_out))
    fault = f"{name_list(sides)} look like two sides, but nothing says who won."
    offer = Offer(f"If {sides[0].name!r} always won", {"layout": "pairs"})
    return Reading(sides, "pairs", doubt=InputError(fault, _WAYS + " " + offer.describe()))


def _find_sides(columns: list[Column], is_asked: bool) -> list[list[Column]]:
    """The likeliest: names before ids, and those before anything else that differs by side."""
    found: dict[int, list[list[Column]]] = {}
    for twins in find_twins(columns, f"{_DECIDED}, {_UNDECIDED}"):
        kind = next(
            at for at, own in enumerate((_NAMES, _IDS, ".*")) if re.fullmatch(own, twins.stem)
        )
        first, second = (item_keys(column.sample) for column in twins.columns)
        if twins.columns[0].holds_numbers:  # Codes of items, rather than their ranks or scores.
            numbers = np.concatenate([column.example_numbers for column in twins.columns])
            is_marked = twins.stem or twins.marks[0] not in ("top", "better")
            fits = kind < 2 and is_marked and len(set(numbers)) > 2 and (numbers % 1 == 0).all()
            fits = fits and not _are_ranked(twins.columns, columns)
        else:
            fits = kind < 2 or share_names(twins.columns)
        if (fits or (is_asked and kind < 2)) and (first == second).mean() <= 0.25:
            found.setdefault(kind, []).append(twins.columns)
    free = {c for c in columns if not _OUTCOME.fullmatch(c.words)}
    blocks = [block.columns for block in name_blocks(columns, free)]
    return found[min(found)] if found else [block for block in blocks if len(block) == 2][:1]


def _are_ranked(sides: list[Column], columns: list[Column]) -> bool:
    """People also rank things called white and black, or left and right."""
    blocks = [own.columns for own in find_candidates(columns, {*columns}) if own.layout == "ranks"]
    around = (position_matrix(block) for block in blocks if {*sides} < {*block})
    return any(rank_evidence(values).strict >= NEARLY_ALL for values in around)


def _given_outcome(table: Table, options: Options, sides: list[Column]) -> Reading:
    role, counts = ("wins", (2, 3)) if options.wins else ("result", (1, 2))
    if options.wins:
        options.refuse("The wins are counted", "result", "higher_is_better")
    columns = table.select(getattr(options, role), role)
    if len(columns) not in counts or {*columns} & {*sides}:
        raise InputError(option(role) + " takes {} or {} columns, not the sides.".format(*counts))
    return Reading(sides, "pairs", outcome=columns, counts_wins=role == "wins")


def _find_outcome(sides: list[Column], others: list[Column]) -> Reading | None:
    """A column that names the winner, or else two that count wins, or else two of scores."""
    shared, marks = _split_headers(sides)
    fitting = [column for column in others if _fits(column, sides)]
    twins = list(find_twins([c for c in others if c.holds_numbers], _marks_to_seek(marks)))
    if is_one_sided(sides):
        twins += _find_for_and_against(others)

    def says(words: Sequence[str], pattern: re.Pattern[str]) -> bool:
        rest = [word for word in words if word not in shared and word not in marks]
        return any(pattern.fullmatch(" ".join(own)) for own in (words, rest))

    paired = {column for own in twins for column in own.columns}
    winners = [c for c in fitting if c not in paired and says(header_words(c.name), _OUTCOME)]
    clear = [[column] for column in winners if _is_clear(column, sides, marks)]
    wins, scores = ([t.columns for t in twins if says(t.stem.split(), p)] for p in (_WINS, _SCORE))
    draws = [column for column in others if column.holds_numbers and _names_draws(column)][:1]
    if len(clear) == 1 or (not clear and not wins and len(scores) == 1):
        return Reading(sides, "pairs", outcome=(clear or scores)[0])
    if not clear and len(wins) == 1:
        return Reading(sides, "pairs", outcome=wins[0] + draws, counts_wins=True)
    worded = find_twins([c for c in others if not c.holds_numbers], _marks_to_seek(marks))
    for own in [] if clear else worded:
        if says(own.stem.split(), _OUTCOME) and _are_own_results(own.columns):
            return Reading(sides, "pairs", outcome=own.columns)
    by_cells = [column for column in fitting if not column.holds_numbers and _is_worded(column)]
    doubtful = clear or scores or [[column] for column in winners or by_cells]
    return Reading(sides, "pairs", doubt=_doubt_outcome(sides, doubtful)) if doubtful else None


def _find_for_and_against(columns: list[Column]) -> Iterator[Twins]:
    """In one side's record, ``points`` goes with ``opp_points``, and ``GF`` with ``GA``."""
    numeric = {column.words: column for column in columns if column.holds_numbers}
    for name, column in numeric.items():
        stem = _ABBREVIATED.get(name, name.removesuffix(" for"))
        spellings = [f"opp {stem}", f"opponent {stem}", f"{stem} against"]
        if name in _ABBREVIATED:
            spellings.append(name[0] + "a")
        for against in filter(None, map(numeric.get, spellings)):
            yield Twins([column, against], ("for", "against"), stem)


def _doubt_outcome(sides: list[Column], outcomes: list[list[Column]]) -> InputError:
    offers = []
    for columns in outcomes:
        names = [column.name for column in columns]
        result = {"result": names if len(names) > 1 else names[0]}
        if not columns[0].holds_numbers:
            offers.append(Offer(f"If {name_list(columns)} says who won", result))
            continue
        offers.append(Offer(f"If a larger {names[0]!r} is a win for {sides[0].name!r}", result))
        offers.append(Offer("If a smaller one is", result | {"higher_is_better": False}))
    return ask(f"{name_list(sides)} look like two sides, but it is unclear who won.", offers)


def _split_headers(sides: list[Column]) -> tuple[set[str], list[str]]:
    """The words that the sides' headers share, and those that tell them apart."""
    first, second = (header_words(side.name) for side in sides)
    shared = {*first} & {*second}
    return shared, [word for word in first + second if word not in shared]


def _marks_to_seek(marks: list[str]) -> str:
    """Sides ``i`` and ``j`` also go with ``w_ij`` and ``w_ji``."""
    if len(marks) != 2:
        return _UNDECIDED
    return "{0} {1}, {0}{1} {1}{0}".format(*marks)


def _names_draws(column: Column) -> bool:
    words = header_words(column.name)
    return words == ("t", "ij") or any(len(word) > 1 and is_draw(word) for word in words)


def _fits(column: Column, sides: list[Column]) -> bool:
    """Whether most cells could say who won. The others are then errors."""
    values, stray = read_winners(column.sample, [side.sample for side in sides])
    return bool(stray.sum() < (~np.isnan(values)).sum() / 2)


def _are_own_results(columns: list[Column]) -> bool:
    return bool(read_own_results([column.sample for column in columns]).stray.mean() < 0.1)


def _is_worded(column: Column) -> bool:
    return len(set(column.examples)) > 1 and not _is_truth(column)


def _is_truth(column: Column) -> bool:
    return set(item_keys(column.sample)) <= {"true", "false", "yes", "no", ""}


def _is_clear(column: Column, sides: list[Column], marks: list[str]) -> bool:
    """0 and 1 may count the first side's points or the sides, and so may -1 and 1."""
    numbers = set(column.example_numbers)
    if {*header_words(column.name)} & {*marks, "win", "won"} or not (numbers or _is_truth(column)):
        return True
    if is_league_points(column):
        return True
    picked = item_keys(column.sample)
    is_named = np.any([picked == item_keys(side.sample) for side in sides], axis=0)
    names_a_side = bool(is_named.mean() > 0.6)
    return DRAW in numbers or numbers == {1, 2} or marks == ["0", "1"] or names_a_side
