"""``permlearn demo``."""

from permlearn import datasets
from permlearn.aggregation import consensus
from permlearn.cli._evaluate import cross_validate, split
from permlearn.cli._files import in_words
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.cli._tasks import Task
from permlearn.label_ranking import LabelRanker
from permlearn.rank_inputs import RankingClassifier
from permlearn.rankings import check_weights


def run(seed: int, json: bool) -> None:
    results = {}
    with progress("Fitting (the first run also compiles)", 4) as advance:
        for name in ("iris", "wine", "digits", "breast_cancer"):
            is_input = name == "breast_cancer"
            load = datasets.load_rank_inputs if is_input else datasets.load_label_ranking
            X, y = load(name, return_X_y=True)
            task = Task(
                X, y, check_weights(None, len(X)), "accuracy" if is_input else "kendall_tau"
            )
            model = (
                RankingClassifier()
                if is_input
                else LabelRanker(regressor="ridge", random_state=seed)
            )
            held = list(split(task, 4, None, seed))[:1]
            scores = [cross_validate(fitted, task, held)[0] for fitted in (model, None)]
            results[name] = {task.metric: scores[0], "baseline": scores[1]}
            advance()
        agreed = consensus(X[y == "malignant"])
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
