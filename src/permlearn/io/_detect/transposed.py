"""Tables in which each column is a ranking: find the column of the items, and the tasks."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice, ask
from permlearn.io._detect import words
from permlearn.io._detect.bookkeeping import names_bookkeeping
from permlearn.io._detect.candidates import share_names
from permlearn.io._detect.directions import are_durations, propose_directions, settle_directions
from permlearn.io._detect.long.values import names_measure
from permlearn.io._detect.ranks import rank_evidence
from permlearn.io._detect.reading import Reading
from permlearn.io._options import Options
from permlearn.io._table.cells import is_date, plain_words
from permlearn.io._table.columns import Column, Table, name_list, without

# What a benchmark says of its items beside their results: their size, age, price and
# popularity, and error bars.
_NO_TASK = re.compile(
    r"((n|num|number of|model|total|active|release|max|embedding) )?"
    r"(params?|parameters|size|year|g?flops|tokens|dimensions?|memory usage)( [bm])?"
    r"|(hub )?(likes|downloads|stars|citations)|hub|context( length| window)?|price.*"
    r"|(.* )?(std|sd|stdev|stderr|ci)"
)
_MOST_TASKS = 60
_MOST_ROWS = 1000


def find_transposed(table: Table, options: Options) -> Reading:
    unfit = ("weights", "id_column", "value_column", "status_column", "result", "wins")
    options.refuse("The table is transposed", *unfit, "entry_features")
    if options.layout not in (None, "ranks", "scores", "orders"):
        raise InputError(
            advice("`transpose=True` is for ranks, scores and orders."), advice("See `layout=`.")
        )
    named = table.select(options.ranking, "ranking") if options.ranking else None
    free = named or [column for column in table.columns if not _is_no_task(column)]
    texts = [column for column in free if not column.holds_results]
    are_lists = not options.layout and texts and (texts == free or share_names(texts))
    if are_lists or options.layout == "orders":
        options.refuse("The columns are lists", "item_column", "higher_is_better", "minimize")
        return Reading(_require_some(texts if are_lists else free), "orders", is_transposed=True)
    item = _find_items(table, options)
    tasks = _require_some(without(named, item) if named else find_tasks(table, item))
    layout = options.layout or _infer_layout(tasks, options)
    reading = Reading(tasks, layout, item=item, is_transposed=True)
    if layout == "ranks":
        options.refuse("The numbers are ranks", "higher_is_better", "minimize")
        return reading
    directions = settle_directions([column.name for column in tasks], options)
    return reading._replace(higher_is_better=directions)


def find_marked_benchmark(table: Table, options: Options) -> Reading | None:
    """A table whose headers all say which way is better has a measure in each column."""
    item = _usual_items(table)
    if item is None or not _names_each_row(item):
        return None
    tasks = find_tasks(table, item)
    if len(tasks) < 2 or any(words.marked_direction(column.name) is None for column in tasks):
        return None
    directions = settle_directions([column.name for column in tasks], options)
    reading = Reading(tasks, "scores", item=item, is_transposed=True, is_inferred=True)
    return reading._replace(higher_is_better=directions)


def offer_transposed(table: Table, named: Sequence[Column] = ()) -> tuple[Offer | None, bool]:
    """The options that read each row as an item, and whether the table speaks for that."""
    usual = _usual_items(table)
    item = usual if usual and _names_each_row(usual) else _other_items(table, usual)
    tasks = without(named, item) or (find_tasks(table, item) if item else [])
    if usual is None or item is None or not tasks or (len(tasks) == 1 and tasks[0].is_flag):
        return None, False
    names = [column.name for column in tasks]
    options: dict[str, Any] = {"layout": "scores", "transpose": True}
    if item is not usual:
        options["item_column"] = item.name
    if are_ranks := _are_ranks(tasks):
        options["layout"] = "ranks"
    elif are_durations(tasks) or _averages_a_cost(table, tasks):
        options["higher_is_better"] = False
    else:
        options |= propose_directions(names)
    is_highest = not are_ranks and "higher_is_better" not in options
    direction = ", highest first" if is_highest else ", lowest first"
    condition = f"To rank {listing(item.examples, 3)} in each column{direction}"

    is_likely = are_ranks or _headers_are_no_items(usual, tasks)
    return Offer(condition, options), is_likely


def _headers_are_no_items(item: Column, tasks: list[Column]) -> bool:
    if words.names_items(item.words) or words.names_occasions(item.words):
        return bool(words.names_items(item.words))
    measures = list(filter(names_measure, tasks))
    are_measures = len({column.words.partition(" ")[0] for column in measures}) > len(tasks) / 2
    are_numbered = len({re.sub(r"\d+", "", column.name) for column in tasks}) == 1
    has_more_rows = len(tasks) <= len(item.cells)
    return are_measures or (are_numbered and has_more_rows) or _differ_in_scale(tasks)


def _differ_in_scale(columns: list[Column]) -> bool:
    """Tasks differ more than the methods do on any one of them."""
    values = pd.DataFrame([column.sample.results.values for column in columns[:_MOST_TASKS]])
    values = values.where(np.isfinite(values))
    return bool(values.mean(axis=1).std() > 3 * values.std(axis=1).median())


def find_tasks(table: Table, item: Column) -> list[Column]:
    """The columns of results, without those that describe the items or sum up the others."""
    filled = [c for c in without(table.columns, item) if c.cells.notna().any() and not c.is_nested]
    numeric = [column for column in filled if column.holds_results]
    tasks = [column for column in numeric if not _is_no_task(column)]
    if not tasks:
        return [column for column in numeric if words.names_positions(column.words)]
    if not 3 <= len(tasks) <= _MOST_TASKS or len(table) < 3:
        return tasks
    for average in filter(_may_be_average, numeric):
        # An average shows which columns are tasks, if it omits a few at either end.
        rest = without(tasks, average)
        runs = [run for n in range(len(rest), 1, -1) for run in (rest[:n], rest[-n:])]
        averaged = next((run for run in runs if _sums_up(average, run)), tasks)
        if averaged != tasks and not any(map(names_measure, without(rest, *averaged))):
            return averaged
    return without(tasks, *(end for end in (tasks[0], tasks[-1]) if _is_overall(end, tasks)))


def _may_be_average(column: Column) -> bool:
    return bool(words.names_summary(column.words) or re.match("(average|avg) ", column.words))


def _averages_a_cost(table: Table, tasks: list[Column]) -> bool:
    """Beside their "Average error", the tasks are errors too, whatever they are called."""
    averages = [c for c in without(table.columns, *tasks) if c.holds_results and _may_be_average(c)]
    return any(words.sure_direction(c.name) is False and _sums_up(c, tasks) for c in averages)


def _is_no_task(column: Column) -> bool:
    if not column.holds_results:
        return False
    name = plain_words(re.sub(r"\(.*\)|\[.*\]", "", column.name))
    if column.name == "#" or names_bookkeeping(column.name) or _NO_TASK.fullmatch(name):
        return True
    return bool(words.names_positions(name) or words.names_summary(name))


def _is_overall(column: Column, tasks: list[Column]) -> bool:
    """Whether a column sums up the others, or is a bare score that sorts the rows."""
    is_sorted = column.words == "score" and (np.diff(column.results.values) <= 0).all()
    return bool(is_sorted) or _sums_up(column, without(tasks, column))


def _sums_up(column: Column, tasks: list[Column]) -> bool:
    """Whether a column is the mean or the sum of the tasks."""
    own = column.results.values[:_MOST_ROWS]
    others = np.column_stack([task.results.values[:_MOST_ROWS] for task in tasks])
    is_full = np.isfinite(others).all(axis=1) & np.isfinite(own)
    if is_full.sum() < 3:
        return False
    own = own[is_full]
    others = others[is_full]
    tolerance = 0.03 * others.std(axis=1).mean()  # For rounding.
    summaries = (others.mean(axis=1), others.sum(axis=1))
    return any((np.abs(own - summary) < tolerance).all() for summary in summaries)


def _usual_items(table: Table) -> Column | None:
    named = [column for column in table.columns if words.names_items(column.words)]
    texts = [c for c in table.columns if not (c.holds_results or c.is_nested or _holds_dates(c))]
    # Of a model and its team, it is the one that does not repeat.
    if found := [*filter(_names_each_row, named), *named, *texts]:
        return found[0]
    # Entries may be known by their numbers, if those are no positions and the other columns are.
    first, *others = table.columns
    is_label = others and _names_each_row(first) and not _are_ranks([first])
    return first if is_label and _are_ranks(others) else None


def _holds_dates(column: Column) -> bool:
    return all(map(is_date, column.examples[:10]))


def _other_items(table: Table, usual: Column | None) -> Column | None:
    """Another column that names each row: of text, or for want of that a row's number."""
    others = without(table.columns, usual)
    texts = [c for c in others if not (c.holds_results or c.is_nested or _holds_dates(c))]
    has_items = usual is not None and words.names_items(usual.words)
    numbers = [c for c in others[:2] if has_items and _is_no_task(c) and not c.is_nested]
    return next(filter(_names_each_row, texts + numbers), None)


def _names_each_row(column: Column) -> bool:
    return 1 < len(column.cells) == column.n_labels


def _find_items(table: Table, options: Options) -> Column:
    if options.item_column is not None:
        return table.find(options.item_column, option("item_column"))
    if not (usual := _usual_items(table)):
        raise InputError(
            "No column of text names the items.", advice("Choose with `item_column=`.")
        )
    if usual.n_labels < len(table) and (other := _other_items(table, usual)):
        is_repeat = np.diff(np.maximum.accumulate(usual.labels), prepend=-1) == 0
        offer = Offer(
            f"To name the items {listing(other.examples, 3)}", {"item_column": other.name}
        )
        line = int(is_repeat.argmax())
        fault = f"{table.at(line, usual)}: item {usual.texts[line]!r} is listed twice."
        raise ask(fault, [offer], "Or else rename one of its rows.")
    return usual


def _are_ranks(tasks: Sequence[Column]) -> bool:
    if len(tasks[0].cells) > 100 * _MOST_ROWS:
        return False
    values = np.array([column.results.values for column in tasks[:50]], dtype=np.float64)
    return rank_evidence(values).is_ranks


def _infer_layout(tasks: list[Column], options: Options) -> str:
    names = [column.name for column in tasks]
    is_stated = options.higher_is_better is not None or options.minimize
    if is_stated or all(words.marked_direction(name) is not None for name in names):
        return "scores"
    if _are_ranks(tasks):
        return "ranks"
    offers = [
        Offer("If they are scores", {"layout": "scores"} | propose_directions(names)),
        Offer("If smaller is better throughout", {"layout": "ranks"}),
    ]
    fault = f"The columns {name_list(tasks, 5)} hold numbers that could be scores or ranks."
    raise ask(fault, offers)


def _require_some(columns: list[Column]) -> list[Column]:
    if not columns:
        raise InputError("No column holds a ranking.", advice("Name them in `ranking=`."))
    return columns
