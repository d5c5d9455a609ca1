"""``layout="benchmark"``: a table that is known to hold methods' results, wide or long."""

import re
from dataclasses import replace

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.io._advice import Offer, ask, joined
from permlearn.io._detect import words
from permlearn.io._detect.choose import numeric_blocks
from permlearn.io._detect.directions import are_durations, find_metrics, states_directions
from permlearn.io._detect.doubts import without_counts
from permlearn.io._detect.long.offers import ask_long
from permlearn.io._detect.long.settle import LongSearch
from permlearn.io._detect.plausible import row_labels
from permlearn.io._detect.ranks import rank_evidence
from permlearn.io._detect.transposed import find_marked_benchmark
from permlearn.io._options import Options
from permlearn.io._table.cells import plain_words
from permlearn.io._table.columns import Column, Table, name_list, position_matrix, without

# Elsewhere, a trial or a split may be an occasion of its own.
_names_repeats = re.compile(r"(trial|iteration|iter|split)( (id|no|number))?").fullmatch


def names_seeds(name: object) -> bool:
    """Whether a header says that its column tells the repeats of a task apart."""
    plain = plain_words(str(name))
    return bool(words.names_replicates(plain) or _names_repeats(plain))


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
            offers = _keep_offers_of_methods(offers)
            if len(offers) > 1:
                raise ask_long(offers)
            named = joined(", ", [option(*given) for given in offers[0].options.items()])
            table.note("The table was read as long, as with " + named + ".")
            return _relate_tasks(table, replace(options, layout="long", **offers[0].options))
    return _relate_tasks(table, _settle_wide(table, replace(options, layout="scores")))


def _keep_offers_of_methods(offers: list[Offer]) -> list[Offer]:
    """A benchmark ranks methods within tasks, and never the other way round."""
    kept = [offer for offer in offers if not names_tasks(offer.options.get("item_column", ""))]
    named = [
        offer
        for offer in kept
        if words.names_items(plain_words(offer.options.get("item_column", "")))
    ]
    return named or kept or offers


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
        or states_directions(column)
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
    others = without(table.columns, *columns)
    names = row_labels(replace(table, columns=others)) if others else None
    if names and options.id_column is None:
        options = replace(options, id_column=[names.name])
    is_stated = options.higher_is_better is not None or options.minimize
    if is_stated or any(map(states_directions, others)):
        return options
    if names and not find_metrics(others):
        _ask_about_errors(names)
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


def _ask_about_errors(tasks: Column) -> None:
    """A task's name may hold its measure, as "speech (WER)" does."""
    if lower := [name for name in tasks.texts if words.sure_direction(name) is False]:
        offers = [Offer("If so", {"minimize": lower}), Offer("If not", {"higher_is_better": True})]
        raise ask(f"Lower may be better in {listing(lower)}.", offers)


def _relate_tasks(table: Table, options: Options) -> Options:
    """The rankings of one data set are related, whether they are seeds or measures."""
    if options.groups is not None or options.layout == "long":  # There, the ids show it.
        return options
    metrics = find_metrics(table.columns)
    tasks = [c for c in without(table.columns, metrics) if names_tasks(c.name)]
    if not tasks:
        return _relate_by_name(table, options)
    finest = max(tasks, key=lambda column: column.n_labels)
    return replace(options, groups=finest.name if 1 < finest.n_labels < len(table) else False)


def _relate_by_name(table: Table, options: Options) -> Options:
    """Where no header says "task", rows of one name must still not count as separate evidence."""
    methods = table.select(options.ranking, "ranking") if options.ranking else []
    others = without(table.columns, *methods, find_metrics(table.columns))
    names = [
        c for c in others if not (c.holds_numbers or names_seeds(c.name) or states_directions(c))
    ]
    finest = max(names, key=lambda column: column.n_labels, default=None)
    if finest is None or not 1 < finest.n_labels < len(table):
        return options
    table.note(
        f"Rows with the same {finest.name!r} count as one task.",
        "If each row is a task of its own, give " + option("groups", False) + ".",
    )
    return replace(options, groups=finest.name)
