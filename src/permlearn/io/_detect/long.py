"""Settle the id, the item and the value of a long table, or offer the readings that fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice, ask
from permlearn.io._detect import words
from permlearn.io._detect.candidates import find_candidates, share_names
from permlearn.io._detect.directions import find_metrics, propose_directions
from permlearn.io._detect.long_search import DENSE, Key, KeySearch, names_occasion
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.results import find_status, follows_result
from permlearn.io._options import Options
from permlearn.io._table.columns import Column, Table, name_list, without
from permlearn.io._table.keys import is_constant_within, number_lines
from permlearn.io._table.picks import is_choice, read_marks

# Under these names the columns need no search.
_USUAL_IDS = ("row_id", "id", "judge", "voter")
_USUAL_VALUES = ("rank", "position")
_ROLES = advice("`id_column=`, `item_column=` and `value_column=`")
# A wider table has a column for each item, unless its headers say otherwise.
_MOST_COLUMNS = 60
_MOST_GUESSES = 3
NO_ROW_RANKS = "No row holds a whole ranking, but each line may give one item's result."


class Long(NamedTuple):
    """A value, with the keys that fit it, likeliest first."""

    value: Column
    keys: list[Key]
    has_winners: bool = False  #: whether each id has one chosen line or one first place

    @property
    def is_marked(self) -> bool:
        """Whether the value's header and its cells agree that it is a choice or a position."""
        return self.has_winners and _names_outcome(self.value)

    @property
    def likely_direction(self) -> bool | None:
        if is_choice(self.value):
            return True
        if self.has_winners or words.names_positions(self.value.words):
            return False
        return words.likely_direction(self.value.name)


class LongSearch:
    """The long readings of a table that agree with the options."""

    def __init__(self, table: Table, options: Options) -> None:
        self._table = table
        self._options = options
        self._ids = table.select(options.id_column, "id_column") if options.id_column else []
        self._item = _find(table, options, "item_column")
        self._value = _find(table, options, "value_column")
        self.is_told = bool(options.layout == "long" or self._item or self._value)
        self._take_usual_names()
        given = [*self._ids, *filter(None, [self._item, self._value])]
        if len(set(given)) < len(given):
            raise InputError(_ROLES + " must name different columns.")
        reserved = [*options.features, options.weights, options.status_column]
        free = [c for c in table.columns if not (c.is_nested or c.heading.is_bookkeeping)]
        self._free = [column for column in without(free, *given) if column.name not in reserved]
        self._flag_named_choice()
        self._keys = KeySearch(table, self._free, self._ids, self._item)

    def _take_usual_names(self) -> None:
        """``id``, ``item`` and ``rank`` mark a long table, or complete what the options say."""
        table = self._table
        given = {*self._ids, self._item, self._value}

        def usual(*names: str) -> list[Column]:
            return [c for name in names for c in table.matches(name) if c not in given][:1]

        ids = self._ids or usual(*_USUAL_IDS)
        items = [self._item] if self._item else usual("item")
        # Beside a choice, a position is where the item was shown.
        has_choice = any(words.names_choices(c.words) and is_choice(c) for c in table.columns)
        values = [self._value] if self._value else [] if has_choice else usual(*_USUAL_VALUES)
        if ids and items and (self.is_told or values):
            self.is_told = True
            self._ids = ids
            self._item = items[0]
            self._value = values[0] if values else None

    def _flag_named_choice(self) -> None:
        """A column that names the chosen item on every line stands for a flag on that item's."""
        choices = [c for c in self._free if words.names_choices(c.words)]
        for choice in [self._value] if self._value else choices:
            if choice.holds_numbers or is_choice(choice):
                continue
            for item in [self._item] if self._item else without(self._free, choice):
                if item.holds_numbers or not share_names([choice, item]):
                    continue
                flags = pd.Series((item.texts == choice.texts).astype(np.int64))
                if not flags.any():
                    continue
                flag = Column(choice.heading, flags)
                self._free = [flag if column is choice else column for column in self._free]
                self._value = self._value and flag
                break

    def settle(self) -> Reading:
        """For a table that is known to be long."""
        found = self._find_all()
        if reading := self._if_sure(found):
            return reading
        if offers := self._offer(found):
            raise ask("The table could be read in more than one way.", offers)
        known = name_list(self._table.columns, 20)
        raise InputError("The long layout needs " + _ROLES + ".", f"The columns are {known}.")

    def find_marked(self) -> Reading | None:
        """A reading of positions or choices, where both the header and the shape say so."""
        values = [c for c in self._free if _names_outcome(c) and _holds_values(c)]
        found = [self._fit(value, by_winners_only=True) for value in values]
        if not any(own.keys and _is_convincing(own) for own in found):
            return None
        # People also rank things called Product and Place.
        wide = find_candidates(self._free, set(self._free))
        blocks = [own.columns for own in wide if own.layout == "ranks" and len(own.columns) > 2]
        if any(value in block for value in values for block in blocks):
            return None
        found = self._find_all()
        if reading := self._if_sure(found):
            return reading
        raise ask(NO_ROW_RANKS, self._offer(found))

    def find_any(self) -> tuple[Reading | None, list[Offer], bool]:
        """A sure reading; or else the offers, and whether they are likelier than a wide table."""
        is_named = any(words.names_items(column.words) for column in self._free)
        found = self._find_all() if is_named or len(self._free) <= _MOST_COLUMNS else []
        if not found:
            return None, [], False
        key = found[0].keys[0]
        n_numeric = sum(c.holds_numbers for c in without(self._free, *key.ids, key.item))
        has_places = any(own.has_winners and _is_convincing(own) for own in found)
        is_named = key.names_item or _names_value(found[0].value)
        # In a benchmark's few rows, a model's type and size may be a key by chance.
        items = [column for column in self._free if words.names_items(column.words)]
        is_benchmark = n_numeric > 2 and any(c.n_labels == len(self._table) for c in items)
        is_likely = (
            has_places or n_numeric <= 1 or (is_named and (key.names_item or not is_benchmark))
        )
        return self._if_sure(found), self._offer(found), is_likely

    def _find_all(self) -> list[Long]:
        values = [self._value] if self._value else self._likely_values()
        found = [own for own in map(self._fit, values) if own.keys]
        places = [own for own in found if own.has_winners and not is_choice(own.value)]
        found = [own for own in found if not any(_flags_first(own, other) for other in places)]
        return sorted(found, key=_preference)

    def _likely_values(self) -> list[Column]:
        """Those with a telling header, the flags, and the last few columns of other numbers."""
        columns = list(filter(_holds_values, self._free))
        named = list(filter(_names_value, columns))
        others = without(columns, *named)
        flags = list(filter(is_choice, others))
        last_first = without(others, *flags)[::-1]
        numbers = sorted(last_first, key=_holds_whole_numbers)
        return named[: 3 * _MOST_GUESSES] + flags[:_MOST_GUESSES] + numbers[:_MOST_GUESSES]

    def _fit(self, value: Column, by_winners_only: bool = False) -> Long:
        if value is self._value and self._ids and self._item:
            return Long(value, [Key(self._ids, self._item)])
        could_be_places = _holds_whole_numbers(value) and not _names_measure(value)
        if is_choice(value) or _names_outcome(value) or could_be_places:
            keys = [key for key in self._keys.by_winners(value) if not _marks_item(value, key)]
            if keys or by_winners_only:
                return Long(value, keys, has_winners=True)
        if is_choice(value) and not (value is self._value or _names_outcome(value)):
            return Long(value, [])
        if self._ids and self._item:
            return Long(value, [Key(self._ids, self._item)])
        keys = self._keys.by_crossing(value)
        if not (value is self._value or _names_value(value)):
            keys = [key for key in keys if _varies_within(value, key)]
        return Long(value, keys)

    def _if_sure(self, found: list[Long]) -> Reading | None:
        if not found or not self._is_value_sure(found) or not self._is_key_sure(found[0]):
            return None
        best = found[0]
        direction = self._sure_direction(best)
        is_stated = self._options.higher_is_better is not None or self._options.minimize
        if direction is None and not is_stated and not self._value:
            return None
        ids, item, _ = best.keys[0]
        others = without(self._free, *ids, item, best.value)
        return Reading(
            [best.value],
            "long",
            ids=self._with_replicates(ids, item, others),
            item=item,
            status=find_status(self._table, others, best.value, self._options),
            is_inferred=not (self._ids and self._item and self._value),
            higher_is_better=direction,
        )

    def _is_value_sure(self, found: list[Long]) -> bool:
        best, *others = found
        if self._value or (not others and self.is_told):
            return True
        if not best.is_marked:
            rivals = [other for other in others if _names_value(other.value)]
            rivals += [other for other in others if other.has_winners and is_choice(other.value)]
            return (_names_measure(best.value) or _names_outcome(best.value)) and not rivals
        # A position beside a score that does not follow it may be the order of serving.
        rivals = [other for other in others if other.is_marked]
        if not is_choice(best.value):
            rivals += [other for other in others if words.likely_direction(other.value.name)]
        rows = number_lines(best.keys[0].ids)
        return all(follows_result(other.value, best.value, rows) for other in rivals)

    def _is_key_sure(self, found: Long) -> bool:
        key, *others = found.keys
        rivals = [other for other in others if not other.shares_item(key)]
        if key.names_item or self._item:
            is_item_sure = not any(other.names_item for other in rivals)
        else:
            is_item_sure = not rivals and (found.is_marked or bool(self._ids))
        if self._ids or found.is_marked:
            return is_item_sure
        n_unnamed = sum(not names_occasion(column) for column in key.ids)
        is_plain = n_unnamed == 0 or (n_unnamed == 1 and key.density >= DENSE)
        return is_item_sure and is_plain and key.density > 0

    @staticmethod
    def _sure_direction(found: Long) -> bool | None:
        if is_choice(found.value) and not _names_measure(found.value):
            return True
        if words.names_positions(found.value.words):
            return False
        return words.sure_direction(found.value.name)

    def _with_replicates(
        self, ids: Sequence[Column], item: Column | None, others: list[Column]
    ) -> list[Column]:
        """Where an id lists its items again and again, further columns must tell the runs apart."""
        if item is None or _is_key([*ids, item]):
            return list(ids)
        replicates = [c for c in others if words.names_replicates(c.words) and c.n_labels > 1]
        for added in [*([column] for column in replicates), replicates]:
            if _is_key([*ids, *added, item]):
                return [*ids, *added]
        n_ids = number_lines(ids).max() + 1
        for column in others[:_MOST_COLUMNS]:
            wider = [*ids, column]
            is_repeat = n_ids < number_lines(wider).max() + 1 <= len(self._table) / 2
            if is_repeat and not _names_measure(column) and _is_key([*wider, item]):
                names = [own.name for own in wider]
                offer = Offer(f"If {column.name!r} tells the runs apart", {"id_column": names})
                raise ask(f"{item.name!r} repeats within one {name_list(ids)}.", [offer])
        return list(ids)

    def _offer(self, found: list[Long]) -> list[Offer]:
        """The likeliest reading; then it with another item, and those of other values."""
        if not found:
            return []
        best, *others = found
        key = best.keys[0]
        swaps = [other for other in best.keys if not other.shares_item(key)]
        if key.names_item:
            swaps = [other for other in swaps if other.names_item or {*other.ids} == {key.item}]
        others = [other for other in others if other.value not in (*key.ids, key.item)]
        if _names_measure(best.value) or best.is_marked:
            others = [other for other in others if other.has_winners or _names_value(other.value)]
        by_item = [self._describe(best, swap) for swap in swaps[:2]]
        by_value = [self._describe(other, other.keys[0]) for other in others[:_MOST_GUESSES]]
        rest = by_value + by_item if key.names_item else by_item + by_value
        return [self._describe(best, key), *rest]

    def _describe(self, found: Long, key: Key) -> Offer:
        ids = [column.name for column in key.ids]
        options: dict[str, Any] = {"id_column": ids if len(ids) > 1 else ids[0]}
        items = "the lines of each id"
        if key.item:
            options["item_column"] = key.item.name
            items = listing(dict.fromkeys(key.item.coded[1][:-1]), 3)
        options["value_column"] = found.value.name
        condition = f"To rank {items} by {found.value.name!r}"
        if self._options.higher_is_better is not None or self._options.minimize:
            return Offer(condition, options)
        if metrics := find_metrics(key.ids):
            options |= {"higher_is_better": True} | propose_directions(metrics.coded[1][:-1])
        else:
            options["higher_is_better"] = found.likely_direction is not False
            condition += ", highest first" if options["higher_is_better"] else ", lowest first"
        return Offer(condition, options)


def _find(table: Table, options: Options, role: str) -> Column | None:
    name = getattr(options, role)
    return None if name is None else table.find(name, option(role))


def _is_key(columns: list[Column]) -> bool:
    numbers = number_lines(columns)
    return bool(numbers[-1] == len(numbers) - 1)


def _names_outcome(column: Column) -> bool:
    if words.names_choices(column.words):
        return is_choice(column)
    return bool(words.names_positions(column.words))


def _names_measure(column: Column) -> bool:
    return words.likely_direction(column.name) is not None


def _names_value(column: Column) -> bool:
    is_result = words.names_results(column.words)
    return bool(is_result) or _names_outcome(column) or _names_measure(column)


def _varies_within(value: Column, key: Key) -> bool:
    return not is_constant_within(value.labels, number_lines(key.ids))


def _flags_first(flag: Long, places: Long) -> bool:
    """Whether a column such as ``won`` only repeats who came first."""
    if not (is_choice(flag.value) and _names_value(places.value)):
        return False
    return np.array_equal(read_marks(flag.value).values == 1, places.value.results.values == 1)


def _holds_values(column: Column) -> bool:
    if names_occasion(column) or words.names_items(column.words) or words.names_ids(column.words):
        return False
    return bool(column.examples) and (is_choice(column) or column.holds_results)


def _holds_whole_numbers(column: Column) -> bool:
    return not np.nan_to_num(column.sample.results.values % 1).any()


def _marks_item(value: Column, key: Key) -> bool:
    """A dummy for one item, or an item's number, has one 1 in each id too."""
    if key.item is None or _names_outcome(value):
        return False
    return key.item.n_labels < len(value.labels) / 2 and is_constant_within(
        value.labels, key.item.labels
    )


def _is_convincing(found: Long) -> bool:
    """In a few lines, a flag may have one 1 in each group by chance."""
    key = found.keys[0]
    has_names = key.names_item or (key.item and not key.item.holds_numbers)
    return bool(has_names or number_lines(key.ids).max() >= 9)


def _preference(found: Long) -> tuple[bool, ...]:
    """Sorts the likeliest value first."""
    value = found.value
    is_placed = _names_outcome(value) and not is_choice(value)
    return (
        not found.is_marked,
        not (found.has_winners and is_choice(value)),
        not _names_outcome(value),
        is_placed and bool(np.isnan(value.results.values).any()),
        words.sure_direction(value.name) is None and not words.names_results(value.words),
        not _names_value(value),
        not found.keys[0].names_item,
        _holds_whole_numbers(value) and not _names_measure(value),
        found.likely_direction is False and _names_measure(value),
    )
