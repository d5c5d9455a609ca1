"""A simulated shop, whose visitors are shown a few of its products each."""

import numpy as np
import pandas as pd


def linear_choices(rng, n_sets, slopes=(1.0, -0.7, 0.4, 0, 0), size=4):
    """A long table, whether each line was chosen, and its true chance."""
    X = pd.DataFrame(rng.normal(size=(n_sets * size, len(slopes)))).add_prefix("x")
    utilities = (X.to_numpy() @ slopes).reshape(n_sets, size)
    chosen = rng.gumbel(utilities).argmax(axis=1)[:, None] == np.arange(size)
    chances = np.exp(utilities) / np.exp(utilities).sum(axis=1, keepdims=True)
    return X.assign(id=np.arange(len(X)) // size), chosen.ravel() * 1, chances.ravel()


def visits(rng, n_sets, n_items=60, sizes=(3, 7), n_persons=None):
    """Sets of products with their true ``utility``, and ``rank`` and ``chosen`` drawn from it."""
    products = pd.DataFrame(
        {
            "item": [f"p{number}" for number in range(n_items)],
            "stars": rng.uniform(1, 5, n_items).round(1),
            "colour": rng.choice(["red", "green", "blue"], n_items),
        }
    )
    lengths = rng.integers(*sizes, n_sets)
    shown = np.concatenate([rng.choice(n_items, length, replace=False) for length in lengths])
    table = products.iloc[shown].reset_index(drop=True)
    table.insert(0, "id", np.repeat(np.arange(n_sets), lengths))
    table["price"] = rng.uniform(5, 25, len(table)).round(1)
    table["age"] = rng.integers(18, 80, n_sets)[table["id"]]
    likes_red = np.where(table["age"] < 45, 1.5, -1.5) * (table["colour"] == "red")
    utility = 0.7 * table["stars"] - 0.15 * table["price"] + likes_red
    if n_persons:
        persons = table["id"] % n_persons
        table["person"] = "u" + persons.astype(str)
        utility += rng.normal(0, 0.25, n_persons)[persons] * table["price"]
    rank = pd.Series(rng.gumbel(utility)).groupby(table["id"]).rank(ascending=False).astype(int)
    return table, pd.DataFrame({"utility": utility, "rank": rank, "chosen": (rank == 1) * 1})


def searches(rng, n_sets):
    """Results are good if they share words with the query, or say "free"; and bad with "spam"."""
    words = np.array([f"w{number}" for number in range(3000)])
    lines = []
    for query in range(n_sets):
        asked = rng.choice(words, 2, replace=False)
        for _ in range(4):
            found = asked[rng.random(2) < 0.3]
            extra = rng.choice(["free", "spam", "the", "a"])
            title = " ".join(rng.permutation([*found, extra, *rng.choice(words, 4 - len(found))]))
            utility = 2 * len(found) + 1.5 * (extra == "free") - 1.5 * (extra == "spam")
            lines.append((query, " ".join(asked), title, rng.gumbel(utility)))
    table = pd.DataFrame(lines, columns=["id", "query", "title", "score"])
    scores = table.pop("score")
    return table, (scores == scores.groupby(table["id"]).transform("max")) * 1


def log_loss(ranker, X, chosen):
    return -np.log(ranker.predict_first(X)[np.asarray(chosen) == 1]).mean()
