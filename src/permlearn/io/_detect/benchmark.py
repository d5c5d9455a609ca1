"""``layout="benchmark"``: a table that is known to hold methods' results, wide or long."""

from dataclasses import replace

from permlearn._runtime.messages import option
from permlearn.io._advice import Offer, ask, joined
from permlearn.io._detect import words
from permlearn.io._detect.choose import numeric_blocks
from permlearn.io._detect.directions import are_durations, find_metrics
from permlearn.io._detect.doubts import without_counts
from permlearn.io._detect.long.offers import ask_long
from permlearn.io._detect.long.settle import LongSearch
from permlearn.io._detect.ranks import rank_evidence
from permlearn.io._detect.transposed import find_marked_benchmark
from permlearn.io._options import Options
from permlearn.io._table.cells import plain_words
from permlearn.io._table.columns import Column, Table, name_list, position_matrix, without


def names_seeds(name: object) -> bool:
    """Whether a header says that its column tells the repeats of a task apart."""
    return bool(words.names_replicates(plain_words(str(name))))


def names_tasks(name: object) -> bool:
    """Whether a header says that its column names the tasks."""
    return bool(words.names_occasions(plain_words(str(name))))


def settle_benchmark(table: Table, options: Options) -> Options:
    """The options of the ordinary layout that such a table is in."""
    if options.transpose:
        return replace(options, layout="scores")
    options = replace(options, layout=None)
    if options.ranking is None:
        search = LongSearch(table, options)
        reading, offers, is_likely = search.find_any()
        if search.is_told or reading:
            return _relate_tasks(table, replace(options, layout="long"))
        if find_marked_benchmark(table, options):
            return options
        if is_likely and not _is_plainly_wide(table):
            if len(offers) > 1:
                raise ask_long(offers)
            named = joined(", ", [option(*given) for given in offers[0].options.items()])
            table.note("The table was read as long, as with " + named + ".")
            return _relate_tasks(table, replace(options, layout="long", **offers[0].options))
    return _relate_tasks(table, _settle_wide(table, replace(options, layout="scores")))


def _is_plainly_wide(table: Table) -> bool:
    """No column names the methods, and several hold scores."""
    is_named = any(words.names_items(column.words) for column in table.columns)
    return not is_named and len(_find_scores(table, Options())) > 2


def _find_scores(table: Table, options: Options) -> list[Column]:
    """The numbers, wherever they stand, but for those that describe a row."""
    named = [options.id_column, options.groups, options.weights, options.time, *options.features]
    taken = [
        c for name in named if name and name is not True for c in table.select(name, "ranking")
    ]
    free = [column for column in without(table.columns, *taken) if not _labels_rows(column)]
    blocks = numeric_blocks(free, set(free), with_flags=True)
    return without_counts([column for block in blocks for column in block])


def _labels_rows(column: Column) -> bool:
    return (
        names_seeds(column.name)
        or names_tasks(column.name)
        or bool(words.names_ids(column.words))
        or not column.name
    )


def _settle_wide(table: Table, options: Options) -> Options:
    if options.ranking is not None:
        columns = table.select(options.ranking, "ranking")
    elif len(columns := _find_scores(table, options)) > 1:
        options = replace(options, ranking=[column.name for column in columns])
        others = [
            c for c in without(table.columns, *columns) if c.is_numeric and not _labels_rows(c)
        ]
        if others:
            table.note(
                f"Not taken as methods: {name_list(others)}.",
                option("ranking") + " picks the columns.",
            )
    else:
        return options
    if options.higher_is_better is not None or options.minimize:
        return options
    if len(columns) > 2 and rank_evidence(position_matrix(columns)).is_ranks:
        offers = [
            Offer("If 1 is best", {"higher_is_better": False}),
            Offer("If not", {"higher_is_better": True}),
        ]
        raise ask(f"The columns {name_list(columns, 3)} look like ranks.", offers)
    if are_durations(columns) or all(words.likely_direction(c.name) is False for c in columns):
        table.note(
            "Lower was taken to be better.",
            "If not, give " + option("higher_is_better", True) + ".",
        )
        return replace(options, higher_is_better=False)
    return options


def _relate_tasks(table: Table, options: Options) -> Options:
    """The rankings of one data set are related, whether they are seeds or measures."""
    if options.groups is not None or options.layout == "long":  # There, the ids show it.
        return options
    metrics = find_metrics(table.columns)
    tasks = [c for c in without(table.columns, metrics) if names_tasks(c.name)]
    finest = max(tasks, key=lambda column: column.n_labels, default=None)
    if finest is None:
        return options
    return replace(options, groups=finest.name if 1 < finest.n_labels < len(table) else False)
