"""Settle the id, the item and the value of a long table, or offer the readings that fit."""

from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice
from permlearn.io._detect import words
from permlearn.io._detect.candidates import find_candidates
from permlearn.io._detect.directions import states_directions
from permlearn.io._detect.long.keys import DENSE, Key, KeySearch, names_occasion
from permlearn.io._detect.long.offers import ask_long, offer_long
from permlearn.io._detect.long.replicates import with_replicates
from permlearn.io._detect.long.results import find_status, follows_result, guess_status
from permlearn.io._detect.long.values import (
    Long,
    as_flag,
    holds_values,
    holds_whole_numbers,
    in_order,
    is_convincing,
    join_best_and_worst,
    likely_values,
    marks_item,
    names_measure,
    names_outcome,
    names_value,
    varies_within,
)
from permlearn.io._detect.reading import Reading
from permlearn.io._options import Options
from permlearn.io._table.columns import Column, Table, name_list, without
from permlearn.io._table.keys import number_lines
from permlearn.io._table.picks import is_choice

# Under these names the columns need no search.
_USUAL_IDS = ("row_id", "id", "judge", "voter")
_USUAL_VALUES = ("rank", "position")
_ROLES = advice("`id_column=`, `item_column=` and `value_column=`")
# A wider table has a column for each item, unless its headers say otherwise.
_MOST_COLUMNS = 60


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
        free = [column for column in without(free, *given) if column.name not in reserved]
        self._free = [column for column in free if not states_directions(column)]
        items = [self._item] if self._item else self._free
        if self._value:
            self._value = as_flag(self._value, items)
        for at, column in enumerate(self._free):
            if words.names_choices(column.words):
                self._free[at] = as_flag(column, without(items, column))
        self._free = join_best_and_worst(self._free)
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
        values = [] if has_choice else usual(*_USUAL_VALUES)
        values = [self._value] if self._value else values
        if ids and items and (self.is_told or values):
            self.is_told = True
            self._ids = ids
            self._item = items[0]
            self._value = values[0] if values else None

    def settle(self) -> Reading:
        """For a table that is known to be long."""
        found = self._find_all()
        if reading := self._if_sure(found):
            return reading
        if offers := self._offer(found):
            raise ask_long(offers)
        known = name_list(self._table.columns, 20)
        raise InputError("The long layout needs " + _ROLES + ".", f"The columns are {known}.")

    def find_marked(self) -> Reading | None:
        """A reading of positions or choices, where both the header and the shape say so."""
        values = [c for c in self._free if names_outcome(c) and holds_values(c)]
        found = [self._fit(value, by_winners_only=True) for value in values]
        if not any(own.keys and is_convincing(own) for own in found):
            return None
        # People also rank things called Product and Place.
        wide = find_candidates(self._free, set(self._free))
        blocks = [own.columns for own in wide if own.layout == "ranks" and len(own.columns) > 2]
        if any(value in block for value in values for block in blocks):
            return None
        found = self._find_all()
        if reading := self._if_sure(found):
            return reading
        raise ask_long(self._offer(found))

    def find_any(self) -> tuple[Reading | None, list[Offer], bool]:
        """A sure reading; or else the offers, and whether they are likelier than a wide table."""
        is_named = any(words.names_items(column.words) for column in self._free)
        found = self._find_all() if is_named or len(self._free) <= _MOST_COLUMNS else []
        if not found:
            return None, [], False
        key = found[0].keys[0]
        n_numeric = sum(c.holds_numbers for c in without(self._free, *key.ids, key.item))
        has_places = any(own.has_winners and is_convincing(own) for own in found)
        # In a benchmark's few rows, a model's type and size may be a key by chance.
        items = [column for column in self._free if words.names_items(column.words)]
        is_benchmark = n_numeric > 2 and any(c.n_labels == len(self._table) for c in items)
        is_likely = has_places or n_numeric <= 1 or key.names_item
        is_likely = is_likely or (names_value(found[0].value) and not is_benchmark)
        return self._if_sure(found), self._offer(found), is_likely

    def _find_all(self) -> list[Long]:
        values = [self._value] if self._value else likely_values(self._free)
        return in_order([self._fit(value) for value in values])

    def _fit(self, value: Column, by_winners_only: bool = False) -> Long:
        if value is self._value and self._ids and self._item:
            return Long(value, [Key(self._ids, self._item)])
        could_be_places = holds_whole_numbers(value) and not names_measure(value)
        if is_choice(value) or names_outcome(value) or could_be_places:
            keys = [key for key in self._keys.by_winners(value) if not marks_item(value, key)]
            if keys or by_winners_only:
                return Long(value, keys, has_winners=True)
        if is_choice(value) and not (value is self._value or names_outcome(value)):
            return Long(value, [])
        if self._ids and self._item:
            return Long(value, [Key(self._ids, self._item)])
        keys = self._keys.by_crossing(value)
        if not (value is self._value or names_value(value)):
            keys = [key for key in keys if varies_within(value, key)]
        return Long(value, keys)

    def _if_sure(self, found: list[Long]) -> Reading | None:
        if not found or not self._is_value_sure(found) or not self._is_key_sure(found[0]):
            return None
        best = found[0]
        direction = best.sure_direction
        is_stated = self._options.higher_is_better is not None or self._options.minimize
        if direction is None and not is_stated and not self._value:
            return None
        ids, item, _ = best.keys[0]
        others = without(self._free, *ids, item, best.value)
        return Reading(
            [best.value],
            "long",
            ids=with_replicates(ids, item, others),
            item=item,
            status=find_status(self._table, others, best.value, self._options),
            is_inferred=not (self._ids and self._item and self._value),
            higher_is_better=direction,
        )

    def _offer(self, found: list[Long]) -> list[Offer]:
        """A doubtful status goes into the offers, so that no second question follows."""
        offers = offer_long(self._table, found, self._options)
        if not offers or self._options.status_column:
            return offers
        best = found[0]
        others = without(self._free, *best.keys[0].ids, best.keys[0].item, best.value)
        status, unknown = guess_status(self._table, others, best.value, self._options)
        if not (status and unknown):
            return offers
        condition = f", with runs marked {unknown!r} last"
        named = {"status_column": status.name}
        return [Offer(offer.condition + condition, offer.options | named) for offer in offers]

    def _is_value_sure(self, found: list[Long]) -> bool:
        best, *others = found
        if self._value or (not others and self.is_told):
            return True
        if not best.is_marked:
            rivals = [other for other in others if names_value(other.value)]
            rivals += [other for other in others if other.has_winners and is_choice(other.value)]
            return (names_measure(best.value) or names_outcome(best.value)) and not rivals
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


def _find(table: Table, options: Options, role: str) -> Column | None:
    name = getattr(options, role)
    return None if name is None else table.find(name, option(role))
