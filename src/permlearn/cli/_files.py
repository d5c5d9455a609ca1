"""Reading the input and checking the output, as every command does."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import permlearn
from permlearn._runtime.files import atomic_write
from permlearn._runtime.messages import Message, message_of
from permlearn._runtime.options import check_choice, listing, require_extra
from permlearn.cli._options import Reading
from permlearn.cli._output import print_json, recording, say
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.io import RankingData


class UnknownColumn(InputError):
    """The file has no column of the name that a command needs."""


def read_options(reading: Reading) -> dict[str, Any]:
    options = {
        name: value for name, value in asdict(reading).items() if value not in (None, [], ())
    }
    if reading.sep == r"\t":  # A tab is hard to type in a shell.
        options["sep"] = "\t"
    if "group" in options:
        options["groups"] = options.pop("group")
    for flag, name in (("group", "groups"), ("time", "time")):
        if options.pop(f"no_{flag}", False) and options.setdefault(name, False):
            raise InputError(
                f"--{flag} and --no-{flag} contradict each other.", "Give one of them."
            )
    for name in ("ranking", "result", "wins", "groups", "id_column", "entry_features"):
        if len(options.get(name) or ()) == 1:  # It may be a range, or a list parted by commas.
            options[name] = options[name][0]
    if "spellings" in options:
        if not all("=" in pair for pair in options["spellings"]):
            raise InputError("--spellings takes two names.", "Write them as OLD=NEW.")
        options["spellings"] = dict(pair.split("=", 1) for pair in options["spellings"])
    return options


def load(file: Path, reading: Reading, json: bool, *needed: str | None) -> "RankingData":
    """Read a file, keeping the ``needed`` columns as features, and say how it was understood."""
    kept = [name for name in needed if name]
    reading = replace(reading, features=[*(reading.features or ()), *kept])
    try:
        data = permlearn.read_rankings(file, **read_options(reading))
    except ValueError as error:
        parts = message_of(error).parts
        for at, part in enumerate(parts):  # It was not --features that asked for these.
            if isinstance(part, str) and part.startswith(tuple(f" names {n!r}" for n in kept)):
                raise UnknownColumn(Message(*parts[: at - 1], "An option", *parts[at:])) from None
        raise
    say(summarise(file, data), aside=json)
    return data


def column_name(data: "RankingData", name: str) -> str:
    """The name of a feature that `load` kept, as the reader matched it."""
    if name in data.features:
        return name
    fold = permlearn.io.fold
    return next(column for column in data.features if fold(column) == fold(name))


def unranked_rule(data: "RankingData", has_gaps: bool) -> str:
    if not has_gaps:
        return "unranked items are tied last" if data.unranked == "last" else "no unranked items"
    if data.layout == "pairs":
        return "a match says nothing of the other items"
    rules = {"last": "tied last", "unknown": "unknown", None: "in doubt (see --unranked)"}
    return f"unranked items are {rules[data.unranked]}"


def summarise(file: Path, data: "RankingData") -> str:
    """One line on what was read, and what it was taken to mean."""
    table = permlearn.rankings.check_compact(data._rankings)
    source = f" from {listing(data.columns, 6)}" if data.columns else ""
    voters = f" weighing {data.weights.sum():,.10g}" if (data.weights != 1).any() else ""
    clauses = [
        f"{file.name}: {len(table):,} rankings{voters} of {table.n_items:,} items "
        f"({listing(table.item_names.tolist(), 6)}), {data.layout} layout{source}",
        f"{table.tied.sum():,} with ties",
        unranked_rule(data, bool(table.gapped.any())),
        *data._describe_rows(),
        f"{data.features.shape[1]} features.",
    ]
    return "; ".join(clauses)


def fingerprint(file: Path) -> str:
    """What a saved model recognises its training file by."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def check_output(output: Path, *inputs: Path, flag: str = "-o") -> None:
    """Before the work, not after it."""
    if any(output.exists() and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{flag} would overwrite the input {output.name}.", "Choose another name.")
    if not output.resolve().parent.is_dir():
        raise InputError(f"The folder of {output} does not exist.", "Create it first.")


def check_table(output: Path | None, flag: str, *inputs: Path) -> None:
    """`check_output` for a table, if one was asked for."""
    if output:
        check_output(output, *inputs, flag=flag)
        suffix = permlearn.io.file_suffix(output)
        check_choice(f"The extension of {flag}", suffix, permlearn.io.TABLE_SUFFIXES)


def write_table(table: Any, output: Path) -> None:
    """A frame, or several under their names, in any format that `check_table` allows."""
    permlearn.io.write_table(table, output)


def check_figure(path: Path | None, flag: str, *inputs: Path) -> None:
    """`check_output` for a figure, if one was asked for."""
    if path:
        check_output(path, *inputs, flag=flag)
        check_choice(f"The extension of {flag}", path.suffix.lower(), (".png", ".svg", ".pdf"))
        require_extra("Plotting", "plot", "matplotlib")


def write_figure(name: str, result: Any, path: Path) -> None:
    """Save what that function of `permlearn.plot` draws, at the size that it chooses."""
    import matplotlib
    from matplotlib import pyplot

    matplotlib.use("agg")  # A command opens no window.
    figure = getattr(permlearn.plot, name)(result).figure
    with atomic_write(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=150)
    pyplot.close(figure)


@contextmanager
def writing_printed(output: Path, json: bool, *inputs: Path) -> Iterator[None]:
    """``-o`` for a command that only prints: its tables, as they are shown, in a document."""
    import pandas as pd

    if json:
        raise InputError("-o writes the tables that --json replaces.", "Give one of them.")
    check_output(output, *inputs)
    check_choice("The extension of -o", output.suffix.lower(), permlearn.io.DOCUMENT_SUFFIXES)
    with recording() as printed:
        yield
    frames = [pd.DataFrame(rows, columns=header, dtype=object) for header, rows in printed]
    write_table({f"Table {number}": frame for number, frame in enumerate(frames, 1)}, output)
    say(f"Wrote {output}.")


def report_written(output: Path, what: str, json: bool, **facts: Any) -> None:
    if json:
        print_json({"output": str(output), **facts})
    else:
        say(f"Wrote {what} to {output}.")
