"""Files in the data folder, read with no option or with the first one that is offered."""

import pytest
from file_samples import offers

from permlearn import consensus, read_rankings
from permlearn.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")

ABC = "Alder Birch Cedar"


def read_with_a_hint(path):
    try:
        return read_rankings(path), 0
    except InputError as question:
        return read_rankings(path, **offers(question)[0]), 1


@pytest.mark.parametrize(
    ("name", "n_hints", "total", "leaders"),
    [
        ("ballot_ids.blt", 0, 3, ABC),
        ("ballots_short_marked.csv", 0, 10, ABC),
        ("battles.json", 0, 10, ABC),
        ("battles.jsonl", 0, 10, ABC),
        ("battles_both_bad.csv", 0, 4, ABC),
        ("battles_verdicts_strong.csv", 0, 10, ABC),
        ("benchmark_arrows_in_names.csv", 1, 3, "People " + ABC),
        ("benchmark_mixed_direction.csv", 0, 3, ABC),
        ("benchmark_params.csv", 1, 3, ABC),
        ("benchmark_plus_minus.csv", 1, 3, ABC),
        ("benchmark_rank_column.csv", 1, 3, ABC),
        ("benchmark_repeated_name.csv", 1, 2, "1 2 3 4"),
        ("best_worst_repeat.csv", 0, 4, "Leek"),
        ("both_sides_log.csv", 0, 10, ABC),
        ("both_sides_two_spellings.csv", 1, 10, ABC),
        ("bracket_header.csv", 1, 2, "Dogwood"),
        ("chess_reasons.csv", 0, 10, ABC),
        ("cvr_joined_overvotes.csv", 0, 5, ABC),
        ("cvr_numeric_ids.csv", 0, 4, "4101 4102 4103"),
        ("expression_repeat_names.csv", 1, 3, "p1 p2 p3"),
        ("items_in_rows_rank_headers.csv", 1, 3, "Elm Oak Yew Ash"),
        ("league_points.csv", 0, 4, ABC),
        ("maxdiff_blocks.csv", 0, 6, "Leek Miso Pea Yam"),
        ("maxdiff_long.csv", 0, 9, "Leek Miso Pea Yam"),
        ("names_on_one_line.blt", 0, 3, ABC),
        ("orders.jsonl", 0, 3, ABC + " Elm"),
        ("rank_bands.csv", 0, 2, ABC + " Dogwood Elm"),
        ("ratings_with_income.csv", 1, 8, "Soup Stew Pie Tart"),
        ("runs_with_status.arff", 0, 3, "toad snail hare"),
        ("skipped_place.blt", 0, 3, ABC),
        ("thousands_point.csv", 1, 2469, "coffee"),
        ("trial_long.csv", 0, 3, "Amber Bronze Coral Dune Ember"),
        ("trial_replicates.csv", 0, 6, "Amber Bronze Coral"),
        ("voters_in_columns.csv", 1, 9, ABC),
    ],
)
def test_cases(data_dir, name, n_hints, total, leaders):
    data, n_needed = read_with_a_hint(data_dir / "cases" / name)
    assert (n_needed, data.weights.sum()) == (n_hints, total)
    order = [item.split()[0] for item in consensus(data).order]
    assert order[: len(leaders.split())] == leaders.split()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cases/bout_in_one_cell.csv", "Reshape"),
        ("cases/doubles_winners.csv", "teams are not read"),
        ("cases/position_counts.csv", "count how often"),
        ("cases/win_matrix.csv", "reshape"),
        ("models/apa1980_first_order.csv", "count how often"),
        ("tags/bibtex_test.svm", "svmlight"),
    ],
)
def test_refusals(data_dir, name, message):
    with pytest.raises(InputError, match=message):
        read_rankings(data_dir / name)


@pytest.mark.parametrize(
    ("name", "n_hints", "shape", "entry_features"),
    [
        ("cases/choice_long_price.csv", 0, (400, 5), ["price"]),
        ("comparisons/formula1.csv", 0, (1057, 778), []),
        ("comparisons/nascar2002.csv", 0, (36, 87), []),
        ("choices/swissmetro.csv.gz", 0, (10_719, 3), ["time", "cost", "headway"]),
        ("choices/electricity.csv.gz", 0, (4308, 4), ["pf", "cl", "loc", "wk", "tod", "seas"]),
        ("benchmarks/time_series_classifiers.csv", 1, (142, 40), []),
        ("outcomes/CPMP-2015.csv", 0, (527, 4), []),
        ("outcomes/deoxyfluorination.csv", 0, (32, 20), []),
    ],
)
def test_long_tables_and_scores(data_dir, name, n_hints, shape, entry_features):
    data, n_needed = read_with_a_hint(data_dir / name)
    assert (n_needed, data.sparse.shape) == (n_hints, shape)
    assert list(data.roles.get("entry_feature", ())) == entry_features
