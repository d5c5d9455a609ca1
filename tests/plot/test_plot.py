import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from permlearn import consensus, plot
from permlearn.stats import position_intervals

VOTES = pd.DataFrame([[2, 3, 1], [1, 1, np.nan]], columns=["$a_$", "b", "c"])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_heat_map_shows_shares(ax):
    assert plot.pairwise_heatmap(VOTES, [3, 1], ax=ax) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", "$a_$", "b"]
    assert ax.images[0].get_array().filled(9).tolist() == [[9, 1, 1], [0, 9, 1], [0, 0, 9]]


def test_positions_spread_over_ties(ax):
    plot.position_distribution(VOTES, [3, 1], order=["b", "c"], ax=ax)
    assert_allclose(ax.images[0].get_array(), [[1 / 8, 1 / 8, 3 / 4], [3 / 4, 0, 0]])


def test_intervals_and_weights(ax):
    ranks, weights = [[1, 2, 3], [1, 3, 2]], [51, 49]
    intervals = position_intervals(ranks, sample_weight=weights, random_state=0)
    plot.consensus_intervals(consensus(ranks, sample_weight=weights), intervals, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.6, 1.6, 1.6])
    assert plot.position_weights(np.ones((3, 3)), ax=ax).images[0].get_array().count() == 3


def test_the_map_keeps_distances(ax):
    points = plot.kernel_map([[1, 2, 3], [2, 1, 3], [3, 2, 1]], ax=ax).collections[0].get_offsets()
    assert sorted(pdist(points) ** 2 * 3 / 4) == pytest.approx([1, 2, 3])
