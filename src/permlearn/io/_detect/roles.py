"""Give every column its role, in whatever layout. An option overrules each guess."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect import words
from permlearn.io._detect.bookkeeping import holds_ids, is_bookkeeping
from permlearn.io._detect.long.replicates import find_shared
from permlearn.io._detect.long.results import restates_item, restates_result
from permlearn.io._detect.meaning import find_repeating_ids, find_time
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.weights import find_weights
from permlearn.io._options import Options
from permlearn.io._table.columns import Column, Table, name_list, without
from permlearn.io._table.keys import are_aliases


class Entries(NamedTuple):
    """The lines of a long table, each of which is one item's entry in a ranking."""

    table: Table  #: with the columns that vary within a ranking
    rows: Array  #: the ranking of each line
    items: Array  #: its item, spelt as in the rankings


@dataclass
class Roles:
    """A column of the group or the time is also an id or a feature. Any other has one role."""

    ranking: Sequence[Column] = ()
    result: Sequence[Column] = ()
    id: Sequence[Column] = ()
    item: Sequence[Column] = ()
    value: Sequence[Column] = ()
    status: Sequence[Column] = ()
    weight: Sequence[Column] = ()
    group: Sequence[Column] = ()
    time: Sequence[Column] = ()
    feature: Sequence[Column] = ()
    entry_feature: Sequence[Column] = ()
    left_out: list[str] = field(default_factory=list)

    def names(self) -> dict[str, tuple[str, ...]]:
        """The roles that some column has, as `RankingData.roles` lists them."""
        named = {
            role.name: tuple(getattr(column, "name", column) for column in getattr(self, role.name))
            for role in fields(self)
        }
        return {role: names for role, names in named.items() if names}


def assign_roles(
    lines: Table, table: Table, chosen: Reading, entries: Entries | None, options: Options
) -> Roles:
    """``lines`` is the table as it was read, and ``table`` has a row for each ranking."""
    roles = _roles_in_layout(chosen)
    taken = [*chosen.columns, *chosen.outcome, *roles.item, *roles.status]
    headings = {column.heading for column in taken}
    used = [column for column in table.columns if column.heading in headings]
    if entries:
        _refuse_varying(entries, chosen, options)
    kept = table.find_all(options.features, option("features"))
    # A match's score may well be a target too, but not what was ranked.
    ranked = {column.heading for column in chosen.columns}
    if both := [column for column in kept if column.heading in ranked]:
        raise InputError(f"{name_list(both)} cannot be part of the ranking and a feature too.")

    named_ids = _named_ids(table, chosen, options)
    weights = find_weights(table, options, [*used, *kept, *named_ids])
    roles.weight = [weights] if weights else []
    others = without(table.columns, *without(used, *kept), weights)
    nested = [column for column in without(others, *kept) if column.is_nested]
    others = without(others, *nested)
    roles.id = find_ids(table, others, kept, named_ids)
    roles.feature = without(others, *roles.id)
    roles.group = _find_groups(lines, table, chosen, without(others, *kept), options)
    roles.time = _find_time(table, others, options)
    if entries:
        _assign_entries(roles, entries, chosen, options)
    if chosen.is_transposed:
        _leave_out(roles, table, without(lines.columns, *taken), "", "ranking", options)
    closed = [*lines.unread, *dict.fromkeys(c.heading.question or c.name for c in nested)]
    if closed:
        roles.left_out += closed
        table.note(f"Left out {listing(closed)}, which hold lists or records.")
    return roles


def find_ids(
    table: Table, columns: Sequence[Column], kept: Sequence[Column], named: Sequence[Column] = ()
) -> list[Column]:
    """The columns that identify a row rather than describe it. The ``kept`` ones never do."""
    free = without(columns, *kept)
    guessed = [c for c in without(free, *named) if is_bookkeeping(c) or holds_ids(c)]
    if any(column.is_in_file for column in guessed):
        table.note(
            "Not taken as features, being ids, timestamps or bookkeeping: "
            f"{name_list(guessed, 12)}.",
            advice("To keep one, name it in `features=`."),
        )
    ids = {*guessed, *named}
    return [column for column in free if column in ids]


def _roles_in_layout(chosen: Reading) -> Roles:
    roles = Roles(item=[*filter(None, [chosen.item])], status=[*filter(None, [chosen.status])])
    if chosen.layout == "long":
        roles.value = chosen.columns
    else:
        roles.ranking = chosen.columns
        roles.result = chosen.outcome
    return roles


def _named_ids(table: Table, chosen: Reading, options: Options) -> list[Column]:
    if chosen.ids:
        return table.find_all([column.name for column in chosen.ids], "The id")
    return table.select(options.id_column, "id_column") if options.id_column else []


def _find_time(table: Table, others: Sequence[Column], options: Options) -> list[Column]:
    if isinstance(options.time, bool):
        return []
    if options.time is not None:
        return [table.find(options.time, option("time"))]
    return [*filter(None, [find_time(others)])]


def _find_groups(
    lines: Table, table: Table, chosen: Reading, free: Sequence[Column], options: Options
) -> list[Column]:
    """By default, the ids that repeat; and whatever the layout itself shows to be related."""
    if isinstance(options.groups, bool):
        return []
    if options.groups is not None:
        return table.select(options.groups, "groups")
    found = find_repeating_ids(free)
    if chosen.counts_wins:  # A line's id repeats in each of its rows.
        once = {column.heading for column in lines.columns if column.cells.dropna().is_unique}
        found = [column for column in found if column.heading not in once]
    if chosen.screens:
        shared = table.columns[-1]
    elif chosen.ids:
        ids = _named_ids(table, chosen, options)
        shared = find_shared(ids)
        found = [c for c in found if c not in ids or words.names_judges(c.words)]
    elif chosen.layout == "scores" and any(words.names_replicates(c.words) for c in free):
        # A benchmark with a row for each data set and seed.
        tasks = [column for column in free if words.names_occasions(column.words)]
        if not tasks:
            return found
        shared = tasks[0]
    else:
        return found
    if not 1 < shared.n_labels < len(table) or any(are_aliases(shared, own) for own in found):
        return found
    return [next((column for column in free if are_aliases(column, shared)), shared), *found]


def _refuse_varying(entries: Entries, chosen: Reading, options: Options) -> None:
    groups = [options.groups] if isinstance(options.groups, str | bool) else options.groups or ()
    for name in (*options.features, options.weights, options.time, *groups):
        if isinstance(name, str) and entries.table.matches(name):
            raise InputError(
                f"{name!r} must have one value for each {name_list(chosen.ids)}.",
                "If it describes the items, name it in " + option("entry_features") + ".",
            )


def _assign_entries(roles: Roles, entries: Entries, chosen: Reading, options: Options) -> None:
    """What varies within a ranking describes its items, unless it names them or their result."""
    varying = entries.table.columns
    if options.entry_features is not None:
        names = options.entry_features
        roles.entry_feature = entries.table.select(names, "entry_features") if names else []
        roles.left_out += [column.name for column in without(varying, *roles.entry_feature)]
        return
    ids = [column for column in varying if column.is_nested or restates_item(column, chosen.item)]
    [value] = chosen.columns
    others = without(varying, *ids)
    results = [c for c in others if restates_result(c, value, chosen.item, entries.rows)]
    roles.entry_feature = without(varying, *ids, *results)
    if roles.entry_feature:
        fact = f"{name_list(roles.entry_feature)} vary within one {name_list(chosen.ids)}"
        entries.table.notes.append(f"{fact}, and so describe its items.")
    reason = ", as they only identify the line or its item"
    _leave_out(roles, entries.table, ids, reason, "entry_features", options)
    reason = f", as they are results like {value.name!r}"
    _leave_out(roles, entries.table, results, reason, "entry_features", options)


def _leave_out(
    roles: Roles, table: Table, columns: list[Column], reason: str, keeper: str, options: Options
) -> None:
    """``keeper`` is the option that names the columns to use. If it was given, no note is due."""
    roles.left_out += [column.name for column in columns]
    if columns and getattr(options, keeper) is None:
        way_out = "To choose the columns yourself, name them in " + option(keeper) + "."
        table.note(f"Left out {name_list(columns)}{reason}.", way_out)
