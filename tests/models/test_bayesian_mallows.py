import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare
from twins import all_ranks

from permlearn import SparseRankings, load_model, metrics, save_model
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.models import BayesianMallows
from permlearn.models._mallows.convergence import diagnose
from permlearn.models._mallows.model import DISTANCES

_ = np.nan
EVERY = all_ranks(5)
FULL = [[3, 1, 5, 2, 4], [2, 1, 5, 3, 4], [3, 2, 4, 1, 5], [5, 1, 3, 2, 4]]
# A top-2 list, a tie, gaps, and a tie with a gap.
PARTIAL = [[3, 1, 3, 2, 3], [2, 1, 3, 1, 4], [1, _, 3, 2, _], [2, 1, _, 1, 2]]
# Three judges' pairs, the first two of which are no weak orders.
PAIRS = [[2, 1, _, _, _], [_, _, _, 1, 2], [_, _, 2, 1, _], [1, _, 2, _, _], [_, 1, _, _, 2]]
PAIRS, JUDGES = [*PAIRS, [_, 2, _, 1, _]], ["x", "x", "x", "y", "y", "z"]


def enumerate_posterior(name, rows, weights, judges, prior_rate):
    """The probability of each of the 120 centres, and the mean and deviation of the dispersion."""
    grid = np.geomspace(1e-5, 40, 300)
    distances = np.array([getattr(metrics, f"{name}_distance")(EVERY, row) for row in EVERY])
    terms = np.exp(-grid[:, None, None] * distances)
    logs = (np.log(grid) - 5 * prior_rate * grid)[:, None]
    for judge in set(judges):
        own = np.array(judges) == judge
        ahead = (rows[own, :, None] < rows[own, None, :]).any(axis=0)
        agrees = ~(ahead & (EVERY[:, :, None] > EVERY[:, None, :])).any(axis=(1, 2))
        logs = logs + weights[own][0] * np.log(terms @ agrees / terms.sum(axis=2) + 1e-300)
    joint = softmax(logs)
    mean = joint.sum(axis=1) @ grid
    return joint.sum(axis=0), mean, np.sqrt(joint.sum(axis=1) @ (grid - mean) ** 2)


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize("grouped", [False, True])
def test_the_posterior_is_that_of_enumeration(name, grouped):
    rows = np.array([*FULL[:2], *PARTIAL, *PAIRS] if grouped else FULL + PARTIAL)
    judges = [*"abcdef", *JUDGES] if grouped else list(range(8))
    weights = np.array(
        [1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1] if grouped else [1.5, 1, 0, 1, 2, 1, 1, 1]
    )
    chances, mean, deviation = enumerate_posterior(name, rows, weights, judges, 0.2)
    model = BayesianMallows(
        name, 0, n_draws=2000, thinning=5, prior_rate=0.2, n_jobs=1, weight_kind="count"
    )
    model.fit(rows, sample_weight=weights, groups=judges if grouped else None)
    shares = (model.center_samples_[:, None] == EVERY).all(axis=2).mean(axis=0)
    assert (np.abs(shares - chances) < 6 * np.sqrt(chances * (1 - chances) / 8000) + 1e-3).all()
    assert abs(model.dispersion_ - mean) < 4 * deviation / model.ess_**0.5
    assert model.dispersion_samples_.std() == pytest.approx(deviation, rel=0.06)
    placed = np.tensordot(chances, EVERY[:, :, None] == np.arange(1, 6), 1)
    assert_allclose(model.position_probabilities(), placed, atol=0.03)
    assert_allclose(model.top_k_probabilities(2), placed[:, :2].sum(axis=1), atol=0.03)


def test_predictions_sum_to_one_and_samples_follow_them():
    model = BayesianMallows("kendall", 0, n_draws=400).fit(FULL)
    scores = model.score_samples([*EVERY, PARTIAL[0]])
    assert logsumexp(scores[:-1]) == pytest.approx(0, abs=1e-9)
    in_list = (EVERY[:, 1] == 1) & (EVERY[:, 3] == 2)
    assert scores[-1] == pytest.approx(logsumexp(scores[:-1][in_list]))
    counts = (model.sample(100_000, 0)[:, None] == EVERY).all(axis=2).sum(axis=0)
    assert chisquare(counts, 100_000 * np.exp(scores[:-1])).pvalue > 0.001


def test_a_seed_repeats_on_any_threads_and_the_model_is_saved(tmp_path):
    ranks = pd.DataFrame(FULL + PARTIAL, columns=list("vwxyz"))
    one, two = (BayesianMallows(random_state=3, n_jobs=n).fit(ranks) for n in (1, 2))
    save_model(two, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    draws = loaded.posterior_draws()
    assert (draws["dispersion"].shape, draws["center"].shape) == ((4, 1000), (4, 1000, 5))
    assert_array_equal(draws["dispersion"].ravel(), one.dispersion_samples_)
    assert_array_equal(draws["center"][1], one.center_samples_[1000:2000])
    assert len(set(draws["dispersion"][:, 0])) == 4
    assert loaded.top_k_probabilities(1).idxmax() == "w"


def test_items_that_no_list_names_do_not_freeze(rng):
    lists = np.minimum(DISTANCES["footrule"].sample(1.5, (200, 6), rng), 3)
    model = BayesianMallows(random_state=0, thinning=1, n_chains=2, n_draws=400)
    with pytest.warns(ApproximationWarning, match="not converged"):
        model.fit(np.column_stack([lists, np.full((200, 2), 3)]))
    assert model.center_ess_[-2:].min() > 100
    assert abs(np.diff(model.center_samples_[:, -2:]).mean()) < 0.4


def test_chains_that_stay_in_different_modes_warn():
    rankings = [[1, 2, 3, 4, 5, 6], [2, 3, 1, 5, 6, 4]]
    with pytest.warns(ApproximationWarning, match="clusters"):
        model = BayesianMallows("hamming", 0, n_draws=200, thinning=1).fit(
            rankings, None, [900] * 2
        )
    assert not model.converged_ and model.center_rhat_.max() > 1.2


def test_judges_who_agree_leave_the_dispersion_to_the_prior():
    with pytest.warns(DataWarning, match="follows the prior"):
        model = BayesianMallows(random_state=0).fit([[2, 3, 1], [1, 2, 1]])
    assert 3 * model.dispersion_ == pytest.approx(1000, rel=0.1)


def test_an_item_that_no_judge_ranks_may_be_anywhere(rng):
    ranks = np.column_stack([DISTANCES["kendall"].sample(0.8, (4, 12), rng), np.full(4, _)])
    model = BayesianMallows("kendall", 0, thinning=1).fit(ranks)
    assert model.center_ess_[-1] > 1000 and len(set(model.center_samples_[:, -1])) == 13


def test_the_diagnostics_know_an_autoregression(rng):
    draws = lfilter([1], [1, -0.8], rng.normal(size=(4, 20_000)))
    assert diagnose(draws) == (pytest.approx(1, abs=0.005), pytest.approx(80_000 / 9, rel=0.1))
    assert diagnose(draws + np.arange(4)[:, None])[0] > 1.1
    assert diagnose(draws * np.array([[1], [1], [1], [4]]))[0] > 1.1
    assert diagnose(np.ones((4, 10))) == (1, 40)


def test_bad_input_is_named():
    model = BayesianMallows()
    circle = SparseRankings.from_pairs(list("aabcd"), list("bbcaa"))
    with pytest.raises(ValueError, match="judge 'Bo'.*'a', 'b', 'c' run in a circle"):
        model.fit(circle, groups=["Al", "Bo", "Bo", "Bo", "Bo"])
    with pytest.raises(ValueError, match="judge 'x' differ in sample_weight"):
        model.fit(PAIRS, sample_weight=[1, 2, 1, 1, 1, 1], groups=JUDGES)
    with pytest.raises(ValueError, match="groups has shape"):
        model.fit(PAIRS, groups=JUDGES[1:])
    with pytest.raises(ValueError, match="the limit is 2,000,000"):
        model.fit(PARTIAL, sample_weight=1e6)
    with pytest.raises(ValueError, match="No row"):
        model.fit([[1, 1, 1], [1, _, _]])


@pytest.mark.filterwarnings("ignore:Past 14 items")
@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [("footrule", 10.861, 0.735), ("kendall", 16.46, 1.227), ("spearman", 2.37, 0.248)],
)
def test_the_published_potato_posterior(data_dir, name, mean, deviation):
    model = BayesianMallows(name, 0).fit(pd.read_csv(data_dir / "models/potato_visual.csv"))
    assert 20 * model.dispersion_ == pytest.approx(mean, rel=0.03)
    assert 20 * model.dispersion_samples_.std() == pytest.approx(deviation, rel=0.1)
    assert model.ess_ > 1000


@pytest.mark.slow
def test_the_published_beach_posterior(data_dir):
    pairs = pd.read_csv(data_dir / "models/beach_preferences.csv")
    ranks = SparseRankings.from_pairs(pairs["top_item"], pairs["bottom_item"])
    model = BayesianMallows(random_state=0).fit(ranks, groups=pairs["assessor"])
    assert 15 * model.dispersion_ == pytest.approx(4.845, rel=0.03)
    assert list(model.item_names_[model.center_.argsort()][:6]) == [9, 6, 3, 11, 15, 10]
