"""``permlearn inspect``."""

from collections.abc import Iterator

import permlearn
from permlearn._runtime.options import listing
from permlearn.cli._app import command
from permlearn.cli._files import load
from permlearn.cli._options import File, Json, Reading
from permlearn.cli._output import in_words, print_json, print_table, say

#: The flag that gives a column each role.
_FLAGS = {
    "ranking": "--ranking",
    "result": "--result, --wins",
    "id": "--id-column",
    "item": "--item-column",
    "value": "--value-column",
    "status": "--status-column",
    "weight": "--weights",
    "group": "--group, --no-group",
    "time": "--time, --no-time",
    "feature": "--features",
    "entry_feature": "--entry-features",
}


@command("inspect survey.xlsx", "inspect export.csv --ranking Fruits")
def inspect(file: File, reading: Reading, json: Json = False) -> None:
    """Show how a file is understood."""
    data = load(file, reading, json)
    table = permlearn.rankings.check_compact(data._rankings)
    orders = permlearn.to_orders(data.sparse[:5])
    items = table.item_names.tolist()
    kinds = {
        name: "number" if cells.dtype.kind in "iuf" else "category"
        for name, cells in data.features.items()
    }
    if json:
        print_json(
            {
                "layout": data.layout,
                "columns": data.columns,
                "roles": data.roles,
                "n_rankings": len(table),
                "total_weight": data.weights.sum(),
                "items": items,
                "rows_with_ties": table.tied.sum(),
                "rows_with_gaps": table.gapped.sum(),
                "unranked": data.unranked,
                "weight_kind": data.weight_kind,
                "higher_is_better": data.higher_is_better,
                "features": kinds,
                "ids": list(data.ids),
                "first_rankings": [in_words(order, table.n_items) for order in orders],
                "notes": data.notes,
            }
        )
        return
    if data.roles:
        print_table(["Role", "Columns", "Set with"], _list_roles(data.roles, kinds))
    facts = {
        "Layout": data.layout,
        "Items": listing(items, 30),
        "Rows with ties": f"{table.tied.sum():,}",
        "Rows with gaps": f"{table.gapped.sum():,}",
    }
    print_table(["What", "As understood"], facts.items())
    say("The first rankings, best first:")
    for order, weight in zip(orders, data.weights, strict=False):
        say(f"  {in_words(order)}" + (f"  (weight {weight:g})" if weight != 1 else ""))


def _list_roles(
    roles: dict[str, tuple[str, ...]], kinds: dict[str, str]
) -> Iterator[tuple[str, str, str]]:
    """A line for each role, and one for each kind of feature."""
    for role, names in roles.items():
        if role != "feature":
            yield role.replace("_", " "), listing(names, 30), _FLAGS.get(role, "")
            continue
        for kind in dict.fromkeys(kinds.values()):
            own = [name for name in names if kinds[name] == kind]
            yield f"feature ({kind})", listing(own, 30), _FLAGS[role]
