"""``permlearn next``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import check_table, load, write_table
from permlearn.cli._options import Json, Reading, Seed
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.exceptions import InputError


@command(
    "next votes.csv -n 20 -o batch.csv",
    "next votes.csv --goal 3 --size 4",
    "next --items Alder,Birch,Cedar -n 3",
)
def next(
    reading: Reading,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The results so far, if there are any.")
    ] = None,
    count: Annotated[int, Option("-n", "--count", "--n", help="How many to propose.", min=1)] = 10,
    goal: Annotated[
        str, Option(help="The whole 'order', the 'best', or k for the top k.")
    ] = "order",
    size: Annotated[int, Option(help="The items in each comparison.", min=2)] = 2,
    items: Annotated[
        list[str] | None, Option(help="Items without results, as 'a,b,c'.", metavar="NAMES")
    ] = None,
    confidence: Annotated[float, Option(help="When the goal counts as settled.")] = 0.95,
    seed: Seed = 0,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the table.")] = None,
    json: Json = False,
) -> None:
    """Propose the comparisons that will teach most, and say whether more are needed."""
    import csv

    names = [name.strip() for line in csv.reader(items or ()) for name in line if name.strip()]
    if file is None and not names:
        raise InputError("There is nothing to compare.", "Give a file of results, or --items.")
    check_table(output, "-o", *filter(None, [file]))
    data = file and load(file, reading, json)
    if data:
        fold = permlearn.io.fold
        known = {fold(str(item)) for item in data.sparse.item_names}
        names = [name for name in names if fold(name) not in known]
    with progress("Choosing"):
        proposed = permlearn.next_comparisons(
            data,
            count,
            goal=int(goal) if goal.isdecimal() else goal,
            size=size,
            confidence=confidence,
            items=names,
            random_state=seed,
        )
    table = proposed.iloc[:, :size]
    is_settled = bool(proposed["settled"].iloc[0])
    if output:
        write_table(table, output)
    if json:
        facts = {"goal": goal, "confidence": confidence, "settled": is_settled}
        facts |= {"doubt": proposed["doubt"].iloc[0], "comparisons": table.to_numpy()}
        return print_json(facts)
    headings = [name.capitalize().replace("_", " ") for name in table]
    print_table(headings, table.itertuples(index=False))
    aim = {"order": "The whole order", "best": "The best item"}.get(goal, f"The top {goal}")
    state = "is settled" if is_settled else "is not yet settled"
    say(f"{aim} {state} at {100 * confidence:g}% confidence.")
    if output:
        say(f"Wrote {output}.")
