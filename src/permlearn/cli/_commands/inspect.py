"""``permlearn inspect``."""

import permlearn
from permlearn._runtime.options import listing
from permlearn.cli._app import command
from permlearn.cli._files import load
from permlearn.cli._options import File, Json, Reading
from permlearn.cli._output import in_words, print_json, print_table, say


@command("inspect survey.xlsx", "inspect export.csv --ranking Fruits")
def inspect(file: File, reading: Reading, json: Json = False) -> None:
    """Show how a file is understood."""
    data = load(file, reading, json)
    table = permlearn.rankings.check_compact(data._rankings)
    orders, items = permlearn.to_orders(data.sparse[:5]), table.item_names.tolist()
    kinds = {
        name: "number" if cells.dtype.kind in "iuf" else "category"
        for name, cells in data.features.items()
    }
    if json:
        print_json(
            {
                "layout": data.layout,
                "columns": data.columns,
                "n_rankings": len(table),
                "total_weight": data.weights.sum(),
                "items": items,
                "rows_with_ties": table.tied.sum(),
                "rows_with_gaps": table.gapped.sum(),
                "features": kinds,
                "ids": list(data.ids),
                "first_rankings": [in_words(order, table.n_items) for order in orders],
                "notes": data.notes,
            }
        )
        return
    facts = {
        "Layout": data.layout + (f", from {listing(data.columns, 6)}" if data.columns else ""),
        "Items": listing(items, 30),
        "Rows with ties": f"{table.tied.sum():,}",
        "Rows with gaps": f"{table.gapped.sum():,}",
        "Numeric features": listing([n for n in kinds if kinds[n] == "number"], 30) or "none",
        "Categorical features": listing([n for n in kinds if kinds[n] != "number"], 30) or "none",
        "Set aside": listing(data.ids, 30) or "nothing",
    }
    print_table(["What", "As understood"], facts.items())
    say("The first rankings, best first:")
    for order, weight in zip(orders, data.weights, strict=False):
        say(f"  {in_words(order)}" + (f"  (weight {weight:g})" if weight != 1 else ""))
