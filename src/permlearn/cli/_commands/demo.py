"""``permlearn demo``."""

import permlearn
from permlearn.cli._app import command
from permlearn.cli._options import Json, Seed
from permlearn.cli._output import in_words, print_json, print_table, progress, say


@command("demo")
def demo(seed: Seed = 0, json: Json = False) -> None:
    """Run the three main jobs on data that ship with scikit-learn."""
    from sklearn.model_selection import ShuffleSplit

    results, quarter = {}, ShuffleSplit(1, test_size=0.25, random_state=seed)
    with progress("Fitting (the first run also compiles)", 4) as advance:
        for name in ("iris", "wine", "digits", "breast_cancer"):
            if name == "breast_cancer":
                X, y = permlearn.datasets.load_rank_inputs(name, return_X_y=True)
                metric, model = "accuracy", permlearn.rank_inputs.RankingClassifier()
            else:
                X, y = permlearn.datasets.load_label_ranking(name, return_X_y=True)
                model = permlearn.LabelRanker(regressor="ridge", random_state=seed)
                metric = "kendall_tau"
            found = permlearn.model_selection.cross_validate(model, X, y, cv=quarter)
            results[name] = {metric: found.score, "baseline": found.baseline}
            advance()
        agreed = permlearn.consensus(X[y == "malignant"])
    if json:
        print_json(results | {"consensus": {"order": agreed.order, "optimal": agreed.optimal}})
        return
    rows = [
        [name, *(f"{value:.3f}" for value in scores.values())] for name, scores in results.items()
    ]
    say("1. Predict a ranking from features, by kernel ridge, scored on a held-out quarter.")
    say("   The features are real. The rankings are model-labelled: each row's classes, ordered")
    say("   by their naive Bayes probability.")
    print_table(["Data", "Kendall tau", "Always the consensus"], rows[:3])
    say("2. Learn from rankings: diagnose a tumour from the order of its 30 measurements alone.")
    print_table(["Data", "Accuracy", "Always the commonest class"], rows[3:])
    say("3. Summarise rankings: what stands out most in the malignant tumours?")
    say(f"   {in_words(agreed.order, 4)}")
    proof = "proved optimal" if agreed.optimal else "not proved optimal"
    say(f"   This Kemeny consensus has {agreed.cost:,.0f} disagreements, {proof}.")
    say()
    say("Next, on a file of your own: permlearn inspect FILE")
