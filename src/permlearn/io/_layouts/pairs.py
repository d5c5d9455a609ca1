"""The ``pairs`` layout: a row for each match of two sides."""

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect.directions import one_direction
from permlearn.io._detect.meaning import find_venues
from permlearn.io._detect.reading import Reading
from permlearn.io._layouts.both_sides import Matches, find_second_listings
from permlearn.io._layouts.mentions import Mentions, Parsed, unify_spellings
from permlearn.io._options import Options
from permlearn.io._table.columns import Table, name_list
from permlearn.io._table.picks import DRAW, is_league_points, read_own_results, read_winners
from permlearn.rankings import SparseRankings, check_sparse


def from_pairs(table: Table, chosen: Reading, options: Options) -> Parsed:
    """A line that counts wins becomes a weighted row for each way in which it ended."""
    if chosen.counts_wins:
        tallies = _read_tallies(table, chosen)
    else:
        tallies = _read_points(table, chosen, options)[:, None] == np.array([1, 0, DRAW])
    mentions = Mentions.from_columns(chosen.columns, [1, 2])
    mentions = unify_spellings(table, mentions.expand([[name] for name in mentions.names]))
    codes = mentions.codes.reshape(-1, 2)
    names = pd.Index(mentions.names, dtype=object)
    is_kept = np.ones(len(table), bool)
    for left_out, reason in (
        ((names == "")[codes].any(axis=1), "lack a side"),
        (codes[:, 0] == codes[:, 1], "have one item on both sides"),
        (~tallies.any(axis=1), "have no result"),
    ):
        if len(lines := np.flatnonzero(left_out & is_kept)):
            where = table.place(lines[0])
            table.note(f"Left out {len(lines):,} row(s) that {reason} (first: {where}).")
            is_kept[lines] = False
    if (venues := find_venues(table, chosen)) is not None:  # Name the home side first.
        is_away = venues[:, None] < 0
        codes = np.where(is_away, codes[:, ::-1], codes)
        tallies = np.where(is_away, tallies[:, [1, 0, 2]], tallies)
    is_kept &= ~find_second_listings(table, chosen, Matches(codes, names, tallies, venues))
    lines, ending = np.nonzero(tallies * is_kept[:, None])
    if not len(lines):
        raise InputError(f"No row of {name_list(chosen.columns)} has two sides and a result.")
    first, second = (pd.Categorical.from_codes(side, names) for side in codes[lines].T)
    ranks = check_sparse(SparseRankings.from_pairs(first, second, np.array([1, 0, DRAW])[ending]))
    is_same = len(lines) == len(table) and is_kept.all()
    return Parsed(ranks, table if is_same else table.take(lines), tallies[lines, ending])


def _read_points(table: Table, chosen: Reading, options: Options) -> Array:
    """What the first side earned: 1, 0 or `DRAW`, and NaN where there is no result."""
    is_guess = not options.result and options.higher_is_better is None
    reverse = advice("; `higher_is_better=False` reverses that.")
    if len(chosen.outcome) == 2 and not chosen.outcome[0].holds_numbers:
        points, stray = read_own_results(chosen.outcome)
        table.refuse(chosen.outcome[0], stray, "and the other side's result name no one winner.")
    elif len(chosen.outcome) == 2:
        first, second = (table.require_numbers(c, c.numbers) for c in chosen.outcome)
        points = (np.sign(first - second) + 1) / 2
        if is_guess:
            table.note(f"The higher of {name_list(chosen.outcome)} wins" + reverse)
    elif chosen.outcome:
        [column] = chosen.outcome
        points, stray = read_winners(column, chosen.columns)
        table.refuse(
            column, stray, "names neither side, and is no draw.", "Correct it or empty it."
        )
        if is_guess and is_league_points(column):
            home = chosen.columns[0].name
            table.note(f"In {column.name!r}, 3 is a win for {home!r} and 1 a draw.")
        if is_guess and DRAW in column.example_numbers:
            winner = chosen.columns[int(points[column.numbers.values == 1][:1].sum() == 0)].name
            table.note(f"In {column.name!r}, 1 is a win for {winner!r}" + reverse)
    else:
        points = np.ones(len(table))
    return 1 - points if one_direction(options) is False else points


def _read_tallies(table: Table, chosen: Reading) -> Array:
    """The first side's wins, the second's, and the draws."""
    tallies = np.zeros((len(table), 3))
    for counts, column in zip(tallies.T, chosen.outcome, strict=False):
        counts[:] = np.nan_to_num(table.require_numbers(column, column.numbers))
        table.refuse(column, counts < 0, "is not a count.", "Use 0 or more.")
    if (tallies.sum(axis=1) > 1).any():
        fault = f"{name_list(chosen.outcome)} count games, so each line became weighted rows."
        table.note(fault, advice("If they are scores, name them in `result=`."))
    return tallies
