"""The other columns as groups, and which of them the rankings differ by."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._learning.features import as_table
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import Message, option
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.rankings import Observations
from permlearn.report._answers import order_answers
from permlearn.report._labels import Labels
from permlearn.report._parts import Schedule, taking_notes
from permlearn.report._subsets import LEVEL, thin
from permlearn.stats import GroupComparison, compare_groups

MOST_GROUPS = 10
#: A comparison cannot be stopped midway, so the size of its table is bounded.
MOST_COMPARED_CELLS = 3_000_000
_FEWEST_MEMBERS = 5
_N_BANDS = 4
_MOST_FEATURED = 5
#: The two groups of a box that could be ticked.
BOX = ("selected", "not selected")
_TICKS = {"1", "x", "y", "yes", "true", "on", "checked", "selected", "ticked", "✓", "✔"}
_NO_TICKS = {"unchecked", "not selected", "not checked", "unticked", "off"}
_ASKS_FOR_TICKS = re.compile(r"\b(select|tick|check|choose|mark) (all|any)\b|that apply", re.I)


class Column(NamedTuple):
    """A column of features, as the tests and the models take it."""

    groups: pd.Series  #: categorical
    values: pd.Series  #: numbers, or else the groups
    correction: int = 1  #: what its p-values are multiplied by, for the columns that were tried


class Source(NamedTuple):
    """What an analysis was made from, which its page draws on too."""

    observed: Observations  #: the chosen rows, all with weight; sparse if the rankings came so
    columns: dict[str, Column]
    asked: str | None  #: the name of ``by``
    is_about_groups: bool  #: whether ``by`` holds the very labels of the related rows
    unranked: str  #: how the comparisons are to read gaps
    deadline: float  #: for the figures
    labels: Labels = Labels()
    described: pd.DataFrame | None = None  #: the features of each row's items


def as_frame(X: Any, n_rows: int) -> pd.DataFrame:
    """The features, with texts for names and with rows that are numbered from 0."""
    if X is None or (isinstance(X, pd.DataFrame) and not X.shape[1]):
        return pd.DataFrame(index=range(n_rows))
    frame = pd.DataFrame(as_table(X))
    if len(frame) != n_rows:
        raise InputError(f"X has {len(frame):,} rows for {n_rows:,} rankings.", "Give one each.")
    names = [name if isinstance(name, str) else f"x{name}" for name in frame]
    if len(set(names)) < len(names):
        raise InputError("Two columns of X have the same name.", "Rename one.")
    return frame.set_axis(names, axis=1).reset_index(drop=True)


def as_column(by: Any, n_rows: int) -> pd.Series:
    column = by.reset_index(drop=True) if isinstance(by, pd.Series) else pd.Series(list(by))
    if len(column) != n_rows:
        raise InputError(f"by has {len(column)} labels for {n_rows} rankings.", "Give one a row.")
    return column.rename(str(getattr(by, "name", None) or "group"))


def read_box(column: pd.Series, labels: Labels) -> pd.Series:
    """A column as "selected" and "not selected" if it is a box to tick, and otherwise as it is.

    Survey tools write a ticked box as a mark or as the option's own words. They leave an unticked
    one blank, or write 0 or "Unchecked".
    """
    if column.nunique() > 2:
        return column
    groups = as_groups(column)
    values = {label: label.casefold() for label in groups.cat.categories if label != "(blank)"}
    wording = labels.wording.get(column.name, column.name)
    no_ticks = _NO_TICKS | {"0"} if _ASKS_FOR_TICKS.search(wording) else _NO_TICKS
    ticked = [label for label, value in values.items() if value not in no_ticks]
    unticked = [label for label in groups.cat.categories if label not in ticked]
    if len(ticked) != 1 or not unticked:
        return column
    is_mark = values[ticked[0]] in _TICKS or values[ticked[0]] in wording.casefold()
    if len(values) == 2 and not is_mark:
        return column
    names = {ticked[0]: BOX[0] if is_mark else ticked[0], unticked[0]: BOX[1]}
    boxes = groups.astype(object).map(names)  # Beside a word for unticked, a blank stays blank.
    return pd.Series(pd.Categorical(boxes, list(names.values())), name=column.name)


def check_by(by: Any, weights: Array) -> dict[str, Column]:
    """The column that was asked for, if any, under its name."""
    if by is None:
        return {}
    column = as_column(by, len(weights))
    groups = as_groups(column)
    if not 2 <= (count := groups[weights > 0].nunique()) <= MOST_GROUPS:
        raise InputError(
            option("by") + f" makes {count} group(s), and a report compares 2 to {MOST_GROUPS}.",
            "Choose another column, or merge its values.",
        )
    return {column.name: Column(groups, groups)}


def check_columns(X: Any, asked: dict[str, Column], weights: Array) -> dict[str, Column]:
    """Every column that makes groups, after the one that was asked for.

    That one gets half of the level of the tests, and the others share the rest.
    """
    frame = as_frame(X, len(weights))
    found = {name: _learn_column(frame[name], weights) for name in frame if name not in asked}
    if unfit := [name for name, column in found.items() if column is None]:
        fault = "they have one value, or too few rankings for each value"
        warn(f"These columns were not tried, as {fault}: {listing(unfit)}.", DataWarning)
    others = {name: column for name, column in found.items() if column is not None}
    n_families = bool(asked) + bool(others)
    return {
        name: column._replace(correction=n_families * len(family))
        for family in (asked, others)
        for name, column in family.items()
    }


def compare_columns(
    observed: Observations,
    source: Source,
    schedule: Schedule,
    rng: np.random.Generator,
) -> dict[str, GroupComparison]:
    """Compare the groups of each column. The one asked for comes first, then by difference."""
    columns = source.columns
    asked = source.asked
    observed = thin(
        observed, MOST_COMPARED_CELLS // observed.table.n_items, "comparing groups", rng
    )
    found, notes = {}, {}
    for name, column in columns.items():
        part = f"the comparison by {name}"
        related = observed
        codes = pd.factorize(column.groups)[0]
        is_confounded = source.observed.apart_from(codes) is not source.observed
        if not is_confounded or (name == asked and source.is_about_groups):
            related = observed.apart_from(codes[observed.rows])
        if answer := schedule.in_time(part, _compare, related, column, source.unranked, rng):
            found[name], notes[name] = answer
    order = sorted(found, key=lambda name: (name != asked, -_least_size(found[name])))
    found = {name: found[name] for name in order}
    for name in (featured := featured_columns(found, asked)):
        for note, category in notes[name].items():
            warn(f"In the comparison by {name}: " + note, category)
    if more := [name for name in found if notes[name] and name not in featured]:
        warn(
            f"To compare groups by {listing(more)}, something was assumed or set aside.",
            DataWarning,
        )
    return found


def featured_columns(found: dict[str, GroupComparison], asked: str | None) -> list[str]:
    """The column that was asked for, and those that differ most."""
    return [name for name in found if name == asked or differs(found[name])][:_MOST_FEATURED]


def differs(result: GroupComparison) -> bool:
    return result.pvalue <= 1 - result.confidence


def corrected(result: GroupComparison, pvalues: Any) -> Any:
    """A comparison's p-values, with Bonferroni's correction for the other columns."""
    return np.minimum(pvalues * LEVEL / (1 - result.confidence), 1)


def _compare(
    observed: Observations, column: Column, unranked: str, rng: np.random.Generator
) -> tuple[GroupComparison, dict[Message, type[Warning]]]:
    with taking_notes() as notes:
        result = compare_groups(
            observed,
            column.groups.iloc[observed.rows],
            unranked=unranked,
            confidence=1 - LEVEL / column.correction,
            random_state=rng,
        )
    return result, notes


def _least_size(result: GroupComparison) -> float:
    """How many places apart the groups surely are on some item; negative if on none."""
    return np.maximum(result.table["lower"], -result.table["upper"]).fillna(-np.inf).max()


def _learn_column(column: pd.Series, weights: Array) -> Column | None:
    if is_number := (column := column.infer_objects()).dtype.kind in "iuf":
        column = column.astype(np.float64).replace([np.inf, -np.inf], np.nan)
    is_banded = is_number and column[weights > 0].nunique() > MOST_GROUPS
    groups = as_groups(_as_bands(column, weights) if is_banded else column)
    voters = weights if not (weights % 1).any() else weights / weights[weights > 0].mean()
    sizes = pd.Series(voters).groupby(groups, observed=True).sum()
    common = sizes[sizes >= _FEWEST_MEMBERS].nlargest(MOST_GROUPS - (len(sizes) > MOST_GROUPS))
    if len(common) < 2 or common.sum() < voters.sum() / 4:
        return None
    if sizes.drop(common.index).any():
        kept = [label for label in groups.cat.categories if label in common and label != "(other)"]
        groups = groups.cat.set_categories([*kept, "(other)"]).fillna("(other)")
    return Column(groups, column if is_number else groups)


def _as_bands(numbers: pd.Series, weights: Array) -> pd.Series:
    """Quarters of the voters, named by the least and the largest number in each."""
    known = numbers.notna().to_numpy() & (weights > 0)
    shares = np.arange(1, _N_BANDS) / _N_BANDS
    values = numbers[known]
    cuts = np.quantile(values, shares, weights=weights[known], method="inverted_cdf")
    cuts = np.unique(np.minimum(cuts, values[values < values.max()].max()))
    codes = np.where(known, np.searchsorted(cuts, numbers), -1)
    ends = values.groupby(codes[known]).agg(["min", "max"]).to_numpy()
    digits = next(
        d for d in range(4, 18) if len({f"{end:.{d}g}" for end in ends[:, 0]}) == len(ends)
    )
    names = [" to ".join(dict.fromkeys(_rounded(end, digits) for end in band)) for band in ends]
    return pd.Series(pd.Categorical.from_codes(codes, names))


def _rounded(number: float, digits: int) -> str:
    return f"{number:,.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"


def as_groups(column: pd.Series) -> pd.Series:
    """Labels as text, in their own order, with a last group for the blanks."""
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "iuf"
    codes, values = pd.factorize(column, sort=is_ordered)
    labels = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
    order = dict.fromkeys([*(labels if is_ordered else order_answers(labels)), "(blank)"])
    groups = pd.Categorical(np.array([*labels, "(blank)"], dtype=object)[codes], list(order))
    return pd.Series(groups.remove_unused_categories())
