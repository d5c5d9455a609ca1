"""The ``long`` layout: one line for each id and item."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice, ask
from permlearn.io._detect import words
from permlearn.io._detect.directions import (
    Direction,
    find_metrics,
    find_row_directions,
    one_direction,
    propose_directions,
    read_directions,
    states_directions,
)
from permlearn.io._detect.long.results import read_status
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.roles import Entries
from permlearn.io._layouts.features import note_spellings
from permlearn.io._layouts.mentions import Mentions, Parsed, tabulate
from permlearn.io._layouts.results import (
    fail_infinite,
    forget_failures,
    put_last,
    read_results,
    signs,
)
from permlearn.io._options import Options
from permlearn.io._table.cells import fold
from permlearn.io._table.columns import Column, Heading, Table, name_list, without
from permlearn.io._table.keys import are_replicated, first_lines, is_constant_within, number_lines
from permlearn.io._table.picks import is_choice, read_marks


def from_long(table: Table, chosen: Reading, options: Options) -> Parsed:
    """The other columns describe a ranking if they are constant in each, and otherwise an entry."""
    [value] = chosen.columns
    for column in chosen.ids:
        table.refuse(column, _is_blank(column), "is empty.", "Fill it in.")
    table, chosen = _unify_ids(table, chosen)
    rows = number_lines(chosen.ids)
    is_measured = _is_measured(value)
    if is_measured and chosen.item and are_replicated([*chosen.ids, chosen.item]):
        rows = _number_replicates(table, chosen.ids, chosen.item)
    first = first_lines(rows)
    codes, names = _read_items(table, chosen, rows)
    used = {column.heading for column in (chosen.item, value, chosen.status) if column}
    others = [column for column in table.columns if column.heading not in used]
    varying = [c for c in without(others, *chosen.ids) if not is_constant_within(_label(c), rows)]
    rankings = replace(table, columns=without(others, *varying)).take(first)
    if is_measured:
        _refuse_varying_directions(varying, chosen)

    values, failed = _read_values(table, chosen)
    direction = _find_direction(rankings, chosen, options, rows, values)
    values = values * np.broadcast_to(signs(direction), len(first))[rows]
    values, failed = fail_infinite(table, [value], values, failed)
    parsed = tabulate(
        table,
        Mentions(rows, codes, np.arange(len(table)), names),
        len(first),
        lambda _, line: table.at(line, chosen.item or value),
        put_last(values, failed),
    )
    items = _spell_as(names, parsed.ranks.item_names)[codes] if varying else codes
    rankings.holds_ballots = table.holds_ballots
    return forget_failures(parsed, failed)._replace(
        table=rankings,
        higher_is_better=direction if is_measured else None,
        entries=Entries(replace(table, columns=varying), rows, items),
    )


def _is_measured(value: Column) -> bool:
    return not (words.names_positions(value.words) or is_choice(value))


def _label(column: Column) -> Array:
    """A number for each value. Two spellings of one direction are one value."""
    if states_directions(column):
        return pd.factorize(read_directions(column), use_na_sentinel=False)[0]
    return column.labels


def _refuse_varying_directions(varying: list[Column], chosen: Reading) -> None:
    if marks := next(filter(states_directions, varying), None):
        raise InputError(
            f"{marks.name!r} gives two directions for one {name_list(chosen.ids)}.",
            "Correct it, or add the column that names the measure to " + option("id_column") + ".",
        )


def _unify_ids(table: Table, chosen: Reading) -> tuple[Table, Reading]:
    """Two typings of an id are one, unless that would list an item twice."""
    for column in [column for column in chosen.ids if not column.is_numeric]:
        codes, texts = column.coded
        usual: dict[str, str] = {}
        spelt = [usual.setdefault(fold(text), text) for text in texts]
        if spelt == texts:
            continue
        cells = pd.Series(np.array(spelt, dtype=object)[codes])
        unified = replace(column, cells=cells, as_typed=None, is_protected=False)
        ids = [unified if own is column else own for own in chosen.ids]
        items = [chosen.item] if chosen.item else []
        if number_lines([*ids, *items]).max() < number_lines([*chosen.ids, *items]).max():
            note_spellings(table, column)
            continue
        first, other = next(pair for pair in zip(spelt, texts, strict=True) if len(set(pair)) > 1)
        table.note(f"{column.name!r} holds both {first!r} and {other!r}, which were read as one.")
        table = replace(table, columns=[unified if c is column else c for c in table.columns])
        chosen = chosen._replace(ids=ids)
    return table, chosen


def _number_replicates(table: Table, ids: Sequence[Column], item: Column) -> Array:
    """Where no column tells the replicates apart, the k-th lines of an id's items go together."""
    cells = number_lines([*ids, item])
    counts = pd.Series(cells).groupby(cells).cumcount()
    table.note(
        f"Each {name_list(ids)} lists its items {counts.max() + 1} times. They were taken as "
        "replicates, in the order of the lines.",
        advice("If another column tells them apart, add it to `id_column=`."),
    )
    return number_lines([*ids, Column(Heading("", ""), counts)])


def _is_blank(column: Column) -> Array:
    if column.is_numeric:
        return column.cells.isna().to_numpy()
    codes, texts = column.coded
    return (np.array(texts, dtype=object) == "")[codes]


def _read_items(table: Table, chosen: Reading, rows: Array) -> tuple[Array, list[str]]:
    """For each line, a place in a list of names."""
    if chosen.item is None:
        table.note(
            f"No column names the items, so each {name_list(chosen.ids)} counts its own from 1."
        )
        codes = pd.Series(rows).groupby(rows).cumcount().to_numpy()
        return codes, [str(number + 1) for number in range(codes.max() + 1)]
    table.refuse(chosen.item, _is_blank(chosen.item), "is empty.", "Fill it in.")
    codes, texts = chosen.item.coded
    merged, names = pd.factorize(np.array(texts[:-1], dtype=object))
    return merged[codes], names.tolist()


def _read_values(table: Table, chosen: Reading) -> tuple[Array, Array]:
    """Each line's number, and whether it is a failure instead."""
    [value] = chosen.columns
    parsed = read_marks(value) if is_choice(value) else value.results
    results = read_results(table, [value], [parsed], are_measured=_is_measured(value))
    values, failed = (own[:, 0] for own in results)
    if chosen.status:
        status = read_status(chosen.status)
        values = np.where(status.absent | status.failed, np.nan, values)
        failed = failed | status.failed
        if status.failed.any():
            reasons = listing(pd.unique(chosen.status.texts[status.failed]))
            count = np.count_nonzero(status.failed)
            table.note(f"{count:,} run(s) whose {chosen.status.name!r} is {reasons} come last.")
    return values, failed


def _find_direction(
    rankings: Table, chosen: Reading, options: Options, rows: Array, values: Array
) -> Direction:
    [value] = chosen.columns
    is_stated = options.higher_is_better is not None or options.minimize
    metrics = find_metrics(rankings.columns) if chosen.higher_is_better is None else None
    is_by_row = options.minimize or any(map(states_directions, rankings.columns))
    if (metrics and is_stated) or (is_by_row and _is_measured(value)):
        by_row = find_row_directions(rankings, rankings.columns, options)
        if by_row is not None:
            return by_row
    if is_stated:
        return bool(one_direction(options))
    is_misnamed = words.names_positions(value.words) and _are_scores(rows, values)
    if chosen.higher_is_better is not None and not is_misnamed:
        return chosen.higher_is_better
    proposed = propose_directions(metrics.coded[1][:-1]) if metrics else {}
    offers = [
        Offer("For the highest first", {"higher_is_better": True} | proposed),
        Offer("For the lowest first", {"higher_is_better": False}),
    ]
    if words.likely_direction(value.name) is False:
        offers.reverse()
    raise ask(f"Nothing says whether a larger {value.name!r} is better.", offers)


def _are_scores(rows: Array, values: Array) -> bool:
    """Whether most rankings hold what no position or mid-rank could be."""
    n_rows = rows.max() + 1
    is_odd = (values < 0) | (2 * values % 1 > 0)
    has_odd = np.bincount(rows[is_odd], minlength=n_rows) > 0
    has_top = np.bincount(rows[values <= np.bincount(rows).max()], minlength=n_rows) > 0
    has_any = np.bincount(rows[~np.isnan(values)], minlength=n_rows) > 0
    return bool(np.count_nonzero(has_odd | (has_any & ~has_top)) > np.count_nonzero(has_any) / 2)


def _spell_as(names: list[str], items: Array) -> Array:
    """Each name as the rankings spell it."""
    spelling = {fold(item): item for item in items} | {item: item for item in items}
    return np.array([spelling.get(name) or spelling.get(fold(name)) for name in names], object)
