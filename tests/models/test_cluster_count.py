import numpy as np
import pytest
from scipy.stats import rankdata

from permlearn import SparseRankings, load_model, read_rankings, save_model, unranked_last
from permlearn._persistence._migrations import migrate
from permlearn.models import Mallows, Mixture, PlackettLuce
from permlearn.models._cluster_count import valley_depth

TASTES = np.linspace(1.5, -1.5, 6)
GROUPS = TASTES[[[2, 0, 1, 4, 5, 3], [5, 3, 4, 0, 2, 1], [0, 5, 4, 3, 1, 2]]]


def fit(ranks, model=None, rule="auto", weights=None):
    mixture = Mixture(model, rule, max_components=4, n_init=2, tol=1e-4, random_state=0)
    return mixture.fit(ranks, sample_weight=weights)


def gaussian(rng, tastes, size):
    return rankdata(-rng.normal(tastes, size=(size, len(tastes))), axis=1)


def top(rng, ranks):
    return unranked_last(np.where(ranks > rng.integers(2, 6, (len(ranks), 1)), np.nan, ranks))


POPULATIONS = {
    "gaussian": lambda rng: gaussian(rng, GROUPS[0], 3000),
    "three items": lambda rng: gaussian(rng, [0, 1.5, -1.5], 10_000),
    "mallows": lambda rng: Mallows().fit(gaussian(rng, TASTES[1:5], 200)).sample(10_000, rng),
    "tiers": lambda rng: gaussian(rng, np.repeat([1.5, -1.5], 3), 10_000),
    "top-k": lambda rng: top(rng, gaussian(rng, GROUPS[0], 5000)),
    "gaps": lambda rng: np.where(rng.random((3000, 6)) < 0.2, np.nan, gaussian(rng, TASTES, 3000)),
    "ties": lambda rng: rankdata(rng.normal(TASTES[1:], size=(3000, 5)).round(), axis=1),
}


@pytest.mark.filterwarnings("ignore:.*all items tie")
@pytest.mark.parametrize("name", POPULATIONS)
def test_one_population_is_one_cluster_though_the_bic_splits_it(rng, name):
    ranks = POPULATIONS[name](rng)
    assert len(fit(ranks, rule="bic").weights_) > 1
    mixture = fit(ranks)
    assert mixture.weights_.tolist() == [1] and not mixture.predict(ranks).any()
    assert mixture.score(ranks) == pytest.approx(PlackettLuce().fit(ranks).score(ranks), abs=1e-3)


def test_mallows_components_do_not_split_over_equal_items(rng):
    ranks = gaussian(rng, [0, 2, -2, 2, 0], 1000)
    assert len(fit(ranks, Mallows(), "bic").weights_) > 1
    (cluster,) = fit(ranks, Mallows()).components_
    assert isinstance(cluster, Mallows)


@pytest.mark.parametrize("sizes", [(2700, 300), (900, 450, 150)], ids=str)
@pytest.mark.parametrize("form", ["full", "sparse top-k", "mallows"])
def test_planted_groups_are_the_clusters(rng, sizes, form):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.vstack([gaussian(rng, *group) for group in zip(GROUPS, sizes, strict=False)])
    if form == "sparse top-k":
        ranks = SparseRankings(top(rng, ranks))
    mixture = fit(ranks, Mallows() if form == "mallows" else None)
    assert mixture.weights_ == pytest.approx(np.divide(sizes, len(truth)), abs=0.04)
    assert (mixture.predict(ranks) == truth).mean() > 0.9
    assert mixture.predict_proba(ranks).shape == (len(truth), len(mixture.components_))
    assert mixture.bic(ranks) == pytest.approx(mixture.bic_)


def test_voters_who_differ_only_in_care_are_one_cluster(rng):
    ranks = np.vstack([gaussian(rng, 3 * GROUPS[0], 500), gaussian(rng, GROUPS[0] / 2, 500)])
    assert len(fit(ranks, rule="bic").weights_) > 1
    assert len(fit(ranks).weights_) == 1


@pytest.mark.parametrize("treat", [lambda ranks: ranks, unranked_last], ids=["unknown", "last"])
def test_the_irish_party_blocs_survive(data_dir, treat):
    data = read_rankings(data_dir / "preflib/irish_00001-00000002.soi", unranked="unknown")
    mixture = fit(treat(data.ranks), weights=data.weights)
    leaders = {mixture.item_names_[part.log_worth_.argmax()] for part in mixture.components_}
    assert {"Brian Lenihan F.F.", "Joe Higgins S.P."} < leaders


def test_the_depth_of_a_valley():
    def chance(worths):
        return np.prod(worths / np.cumsum(worths[::-1])[::-1])

    worths, shares = np.array([[9.0, 2, 1], [1, 3, 8]]), np.array([0.6, 0.4])
    path = [0, 1, 2], [0, 2, 1], [2, 0, 1], [2, 1, 0]
    heights = [shares @ [chance(own[order]) for own in worths] for order in path]
    depth = np.log(min(heights[0], heights[-1]) / min(heights))
    centred = np.log(worths) - np.log(worths).mean(axis=1, keepdims=True)
    assert valley_depth(centred, shares) == pytest.approx(depth)
    assert valley_depth(np.array([GROUPS[0], 3 * GROUPS[0]]), shares) == 0


def test_auto_in_a_file_of_format_1_meant_the_bic(rng, tmp_path):
    for before, after in ("auto", "bic"), (3, 3):
        migrate("Mixture", state := {"n_components": before}, 1)
        assert state == {"n_components": after}
    save_model(fit(gaussian(rng, TASTES, 50)), tmp_path / "model")
    assert load_model(tmp_path / "model").n_components == "auto"


def test_an_unknown_rule_is_refused():
    with pytest.raises(ValueError, match=r"n_components.*auto.*bic"):
        Mixture(n_components="aic").fit([[1, 2], [2, 1]])
