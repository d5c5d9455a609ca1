"""The columns, the items and the rows that the user chose, under the names that they gave."""

import operator
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io import fold
from permlearn.models import take_item_features
from permlearn.rankings import Observations, SparseTable, name_array, number_groups, observe
from permlearn.report._columns import as_groups, read_box
from permlearn.report._labels import Labels, in_a_list, make_labels
from permlearn.report._subsets import keep_items

_COMPARISONS = {
    "<": (operator.lt, "below"),
    "<=": (operator.le, "at most"),
    ">": (operator.gt, "above"),
    ">=": (operator.ge, "at least"),
}
_OPERATOR = re.compile(r"[<>!=]=|[<>=]")


class Selected(NamedTuple):
    """What is left to analyse. Every row has weight."""

    observed: Observations
    rows: Array  #: their numbers in what the user gave
    X: pd.DataFrame
    by: pd.Series | None
    whole_by: pd.Series | None  #: as it was given, for every row
    labels: Labels
    filter: str  #: which rows were kept, in words
    n_kept: int  #: how many those are, including any that rank nothing
    described: pd.DataFrame | None  #: the features of each row's items


@dataclass(frozen=True)
class Selection:
    """The arguments of `analyze` that choose and rename."""

    columns: Any = None
    items: Any = None
    drop: Any = None
    labels: Mapping[Any, str] | None = None
    where: Any = None

    def apply(
        self,
        observed: Observations,
        known: pd.DataFrame,
        features: list[str],
        by: Any,
        wording: Mapping[str, str],
        described: pd.DataFrame | None,
    ) -> Selected:
        """``known`` has every column that can be named, of which the ``features`` are tried."""
        item_names = observed.table.item_names.tolist()
        automatic = make_labels(item_names, known, wording)
        new_names = {old: str(new) for old, new in (self.labels or {}).items()}
        aliases: list[Any] = [automatic.columns, automatic.wording, new_names]
        of_items = [] if described is None else list(described)
        of_rows = _Names("column", known, aliases)
        columns = _Names("column", [*known, *of_items], aliases)
        items = _Names("item", item_names, [automatic.items, new_names])
        renamed_columns, renamed_items, renamed_values = _sort_labels(new_names, columns, items)

        # Choose the columns and the items.
        features = [*features, *of_items]
        if self.columns is not None:
            features = columns.find_all(self.columns, "columns")
        kept_items = item_names if self.items is None else items.find_all(self.items, "items")
        dropped_columns, dropped_items = _sort_dropped(self.drop, columns, items)
        features = [name for name in features if name not in dropped_columns]
        of_items = [name for name in features if name not in known]
        features = [name for name in features if name in known]
        is_kept = pd.Index(item_names, tupleize_cols=False).isin({*kept_items} - {*dropped_items})
        if isinstance(by, str):
            by = known[of_rows.find_one(by, "by")]
        conditions = _read_conditions(self.where, of_rows)
        named = [*features, *(name for name, _ in conditions), *([] if by is None else [by.name])]
        values = {name: by if by is not None and name == by.name else known[name] for name in named}
        values = {
            name: _rename_values(read_box(column, automatic), renamed_values.get(name, {}))
            for name, column in values.items()
        }

        # A label of the user's replaces the file's wording, and is never shortened.
        names = {name: renamed_columns.get(name, name) for name in values}
        _refuse_equal(names.values(), "columns")
        own_wording = {name: text for name, text in wording.items() if name not in renamed_columns}
        labels = make_labels(
            item_names, [n for n in names if n not in renamed_columns], own_wording
        )
        labels = replace(
            labels, items={k: v for k, v in labels.items.items() if k not in renamed_items}
        )

        # Choose the rows.
        mask = _read_mask(self.where, len(observed))
        clauses = [] if mask.all() else ["a filter holds"]
        for (name, sign), texts in conditions.items():
            holds, clause = _test(values[name], known[name], sign, texts)
            mask = mask & holds
            clauses.append(f"{labels.quoted(names[name])} is {clause}")
        if not (mask & (observed.weights > 0)).any():
            raise InputError("No ranking meets " + option("where") + ".", "Loosen it.")
        observed, rows = _restrict(observed, mask, is_kept, renamed_items)

        def take(name: str) -> pd.Series:
            return values[name].iloc[rows].reset_index(drop=True).rename(names[name])

        X = pd.DataFrame({names[name]: take(name) for name in features}, pd.RangeIndex(len(rows)))
        asked = None if by is None else take(by.name)
        rule = ", and ".join(clauses)
        lines = None
        if described is not None and of_items:
            lines = take_item_features(described[of_items], rows).rename(columns=renamed_columns)
            lines = lines.rename(index=renamed_items, level=1)
        return Selected(observed, rows, X, asked, by, labels, rule, int(mask.sum()), lines)


class _Names:
    """Finds columns or items by their names, or else by the labels that a page shows for them."""

    def __init__(self, kind: str, names: Iterable[Any], aliases: list[Mapping[Any, str]]) -> None:
        self.kind = kind
        self.names = list(names)
        self._aliases = aliases

    def match(self, given: Any) -> list[Any]:
        if exact := [name for name in self.names if given in (name, str(name))]:
            return exact
        wanted = fold(str(given))
        spellings = {
            name: {fold(str(name)), *(fold(own[name]) for own in self._aliases if name in own)}
            for name in self.names
        }
        if found := [name for name in self.names if wanted in spellings[name]]:
            return found
        pattern = wanted.replace("[", "[[]").replace("?", "[?]")
        return [n for n in self.names if any(fnmatchcase(text, pattern) for text in spellings[n])]

    def find_all(self, given: Any, asker: str) -> list[Any]:
        found = []
        for name in _split(given, self):
            if not (matches := self.match(name)):
                raise _unknown(asker, name, self)
            found += matches
        return list(dict.fromkeys(found))

    def find_one(self, given: Any, asker: str) -> Any:
        found = self.match(given)
        if not found:
            raise _unknown(asker, given, self)
        if len(found) > 1:
            fault = f" names {given!r}, which fits {listing(found)}."
            raise InputError(option(asker) + fault, "Name one of them.")
        return found[0]


def _unknown(asker: str, name: Any, *kinds: _Names) -> InputError:
    fault = f" names {name!r}, which is no {' or '.join(own.kind for own in kinds)}."
    known = (f"The {own.kind}s are {listing(own.names, 20) or 'none'}." for own in kinds)
    return InputError(option(asker) + fault, " ".join(known))


def _split(given: Any, *kinds: _Names) -> list[Any]:
    """One name or several. A text that names nothing may be a list parted by commas."""
    names = []
    for name in given if pd.api.types.is_list_like(given) else [given]:
        is_list = isinstance(name, str) and not any(own.match(name) for own in kinds)
        names += [part.strip() for part in name.split(",")] if is_list else [name]
    return names


def _sort_dropped(drop: Any, columns: _Names, items: _Names) -> tuple[list[Any], list[Any]]:
    dropped_columns = []
    dropped_items = []
    for name in [] if drop is None else _split(drop, columns, items):
        as_columns = columns.match(name)
        as_items = items.match(name)
        if name in columns.names and name not in items.names:
            as_items = []
        if name in items.names and name not in columns.names:
            as_columns = []
        if as_columns and as_items:
            raise InputError(
                option("drop") + f" names {name!r}, which fits both a column and an item.",
                "List those to keep in " + option("columns") + " or " + option("items") + ".",
            )
        if not (as_columns or as_items):
            raise _unknown("drop", name, columns, items)
        dropped_columns += as_columns
        dropped_items += as_items
    return dropped_columns, dropped_items


def _sort_labels(
    labels: Mapping[Any, str], columns: _Names, items: _Names
) -> tuple[dict[str, str], dict[Hashable, str], dict[str, dict[str, str]]]:
    """The new names of columns, of items, and of the values that ``column=value`` names."""
    of_columns = {}
    of_items = {}
    of_values: dict[str, dict[str, str]] = {}
    for old, new in labels.items():
        column, _, value = str(old).rpartition("=")
        is_item = old in items.names
        is_column = old in columns.names
        if not (is_item or is_column):
            is_item = bool(items.match(old))
            is_column = bool(columns.match(old))
        if is_item:
            of_items[items.find_one(old, "labels")] = new
        if is_column:
            of_columns[columns.find_one(old, "labels")] = new
        if is_item or is_column:
            continue
        if not (column and columns.match(column)):
            raise _unknown("labels", old, columns, items)
        of_values.setdefault(columns.find_one(column, "labels"), {})[value.strip()] = new
    return of_columns, of_items, of_values


def _refuse_equal(names: Iterable[Hashable], what: str) -> None:
    index = pd.Index(list(names), tupleize_cols=False)
    if index.has_duplicates:
        fault = f" gives two {what} the name {index[index.duplicated()][0]!r}."
        raise InputError(option("labels") + fault, "Give each its own.")


def _rename_values(column: pd.Series, new_names: Mapping[str, str]) -> pd.Series:
    """Values that get the same name become one group."""
    if not new_names:
        return column
    groups = as_groups(column)
    names = {label: label for label in groups.cat.categories}
    for old, new in new_names.items():
        names |= dict.fromkeys(_find_values(column.name, [groups], old, "labels"), new)
    order = list(dict.fromkeys(names.values()))
    return pd.Series(pd.Categorical(groups.astype(object).map(names), order), name=column.name)


def _find_values(name: Any, forms: list[pd.Series], text: str, asker: str) -> list[str]:
    labels = [label for groups in forms for label in groups.cat.categories]
    number = pd.to_numeric(text, errors="coerce")
    found = [label for label in labels if label == (text or "(blank)")]
    found = found or [label for label in labels if fold(label) == fold(text)]
    found = found or [label for label in labels if label == f"{number:.15g}" != "nan"]
    if not found:
        known = listing(dict.fromkeys(labels), 12)
        fault = f" names {text!r}, which the column {name!r} never holds."
        raise InputError(option(asker) + fault, f"Its values are {known}.")
    return found


def _is_mask(where: Any) -> bool:
    if where is None or isinstance(where, str | Mapping):
        return False
    return not all(isinstance(part, str) for part in where)


def _read_mask(where: Any, n_rows: int) -> Array:
    if not _is_mask(where):
        return np.ones(n_rows, bool)
    mask = pd.Series(list(where), dtype=object)
    if len(mask) != n_rows or pd.api.types.infer_dtype(mask) != "boolean":
        fault = f" must hold conditions, or True or False for each of the {n_rows:,} rows."
        raise InputError(option("where") + fault)
    return mask.astype("boolean").to_numpy(bool, na_value=False)


def _read_conditions(where: Any, columns: _Names) -> dict[tuple[str, str], list[str]]:
    """For each column and operator, the values that the conditions set against it."""
    conditions: dict[tuple[str, str], list[str]] = {}
    if isinstance(where, Mapping):
        for name, wanted in where.items():
            values = wanted if pd.api.types.is_list_like(wanted) else [wanted]
            texts = ["" if pd.isna(value) else str(value) for value in values]
            conditions[columns.find_one(name, "where"), "="] = texts
    elif where is not None and not _is_mask(where):
        for text in [where] if isinstance(where, str) else where:
            if not (signs := list(_OPERATOR.finditer(text))):
                fault = f" cannot read {text!r}."
                raise InputError(option("where") + fault, "Write 'region=north' or 'age>=30'.")
            # A column's own name may hold such a sign.
            sign = next((s for s in signs if columns.match(text[: s.start()].strip())), signs[0])
            name = columns.find_one(text[: sign.start()].strip(), "where")
            key = name, sign[0].replace("==", "=")
            conditions.setdefault(key, []).append(text[sign.end() :].strip())
    return conditions


def _test(shown: pd.Series, raw: pd.Series, sign: str, texts: list[str]) -> tuple[Array, str]:
    """The rows that meet a column's conditions, and those in words. Several ``=`` mean any."""
    if sign in _COMPARISONS:
        compare, word = _COMPARISONS[sign]
        values, bounds = _as_ordered(raw, texts)
        holds = np.all([compare(values, bound).to_numpy(bool) for bound in bounds], axis=0)
        return holds, in_a_list(f"{word} {text}" for text in texts)
    forms = [as_groups(shown), as_groups(raw)]
    wanted = [label for text in texts for label in _find_values(raw.name, forms, text, "where")]
    holds = (forms[0].isin(wanted) | forms[1].isin(wanted)).to_numpy()
    labels = [
        f"“{label}”" for label in forms[0][holds].cat.remove_unused_categories().cat.categories
    ]
    if sign == "=":
        return holds, in_a_list(labels, len(labels), "or")
    return ~holds, in_a_list((f"not {label}" for label in labels), len(labels))


def _as_ordered(column: pd.Series, texts: list[str]) -> tuple[pd.Series, list[Any]]:
    """A column and its bounds as numbers, or as dates if they are written year first."""
    try:
        if all(re.match(r"\d{4}-\d\d-\d\d", text) for text in texts):
            bounds = [pd.Timestamp(text) for text in texts]
            dates = pd.to_datetime(column, format="ISO8601", utc=True).dt.tz_localize(None)
            are_days = all(len(text) == 10 for text in texts)
            return dates.dt.normalize() if are_days else dates, bounds
        return pd.to_numeric(column.astype(object)).astype(float), [float(text) for text in texts]
    except (ValueError, TypeError):
        raise InputError(
            option("where") + f" cannot set {column.name!r} against {listing(texts)}.",
            "Both must be numbers, or dates such as 2025-12-31. For text, use = or !=.",
        ) from None


def _restrict(
    observed: Observations, mask: Array, is_kept: Array, new_names: Mapping[Hashable, str]
) -> tuple[Observations, Array]:
    """The rows of the mask that rank any of the kept items, and the numbers of those rows."""
    if not is_kept.all():
        if is_kept.sum() < 2:
            raise InputError("Fewer than two items are left.", "Choose more, or drop fewer.")
        observed = keep_items(observed, is_kept)
    if new_names:
        names = [new_names.get(name, name) for name in observed.table.item_names.tolist()]
        _refuse_equal(names, "items")
        if isinstance(observed.table, SparseTable):
            table = replace(observed.table, item_names=name_array(names, len(names)))
        else:
            table = replace(observed.table, names=tuple(names))
        observed = replace(observed, table=table)
    is_used = mask[observed.rows] & (observed.weights > 0) & (observed.table.n_ranked > 0)
    if not is_used.any():
        raise InputError("No row ranks any of the items.", "Check the items and the rows chosen.")
    if is_used.all() and len(observed) == len(mask):
        return observed, observed.rows
    observed = observed[np.flatnonzero(is_used)]
    # Fewer rows may make a single group, and their survey weights have another effective size.
    regrouped = replace(observed, groups=number_groups(observed.groups, observed.weights))
    return observe(regrouped), observed.rows
