"""Word the readings of a long table, each with its first few items, for the user to choose."""

from typing import Any

from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice, ask
from permlearn.io._detect.directions import find_metrics, propose_directions
from permlearn.io._detect.long.keys import Key
from permlearn.io._detect.long.values import MOST_GUESSES, Long, names_measure, names_value
from permlearn.io._options import Options
from permlearn.io._table.columns import Table, without
from permlearn.io._table.keys import is_constant_within, number_lines


def ask_long(offers: list[Offer]) -> InputError:
    fault = "No row holds a whole ranking, but each line may give one item's result."
    return ask(fault, offers, advice("`higher_is_better=` turns any of these round."))


def offer_long(table: Table, found: list[Long], options: Options) -> list[Offer]:
    """The likeliest reading; then it with another item, and those of other values."""
    if not found:
        return []
    best, *others = found
    key = best.keys[0]
    swaps = [other for other in best.keys if not other.shares_item(key)]
    if key.names_item:
        swaps = [other for other in swaps if other.names_item or {*other.ids} == {key.item}]
    others = [other for other in others if other.value not in (*key.ids, key.item)]
    if names_measure(best.value) or best.is_marked:
        others = [other for other in others if other.has_winners or names_value(other.value)]
    by_item = [_describe(table, best, swap, options) for swap in swaps[:2]]
    by_value = [_describe(table, other, other.keys[0], options) for other in others[:MOST_GUESSES]]
    rest = by_value + by_item if key.names_item else by_item + by_value
    return [_describe(table, best, key, options), *rest]


def _describe(table: Table, found: Long, key: Key, given: Options) -> Offer:
    ids = [column.name for column in key.ids]
    options: dict[str, Any] = {"id_column": ids if len(ids) > 1 else ids[0]}
    items = "the lines of each id"
    if key.item:
        options["item_column"] = key.item.name
        items = listing(dict.fromkeys(key.item.coded[1][:-1]), 3)
    options["value_column"] = found.value.name
    condition = f"To rank {items} by {found.value.name!r}"
    if given.higher_is_better is not None or given.minimize:
        return Offer(condition, options)
    metrics = find_metrics(without(table.columns, key.item, found.value))
    is_by_metric = metrics and is_constant_within(metrics.labels, number_lines(key.ids))
    if metrics and is_by_metric and (metrics in key.ids or not names_measure(found.value)):
        options |= {"higher_is_better": True} | propose_directions(metrics.coded[1][:-1])
    else:
        options["higher_is_better"] = found.likely_direction is not False
        condition += ", highest first" if options["higher_is_better"] else ", lowest first"
    return Offer(condition, options)
