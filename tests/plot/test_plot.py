import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from permlearn import SparseRankings, consensus, from_orders, plot, unranked_last
from permlearn.models import PlackettLuce
from permlearn.stats import compare_groups, goodness_of_fit, position_intervals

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


def test_items_that_were_left_out_get_no_position():
    orders = [["b"], ["c", "a", "b"], ["a", {"b", "c"}], ["c"]]
    gaps, lists = from_orders(orders), SparseRankings.from_orders(orders, unranked="last")
    for ranks, second, apart in (
        (lists, [2, 1, 1], {"Not\nranked": [4, 2, 2]}),
        (gaps, [2, 0, 0], {"Not\nranked": [4, 2, 2], "Not ranked,\nor tied last": [0, 2, 2]}),
        (unranked_last(gaps), [2, 0, 0], {"Not ranked,\nor tied last": [4, 4, 4]}),
    ):
        ax = plot.position_distribution(ranks, order="abc", ax=Figure().add_subplot())
        placed, *columns = (8 * image.get_array() for image in ax.images)
        assert_allclose(placed[:, 1], second)
        assert_allclose(np.hstack(columns).T, list(apart.values()))
        assert_allclose(np.hstack([placed, *columns]).sum(axis=1), 8)
        assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "3", *apart]


def test_a_pair_that_never_met_is_not_an_even_split(ax):
    plot.pairwise_heatmap([[1, 2, None], [2, 1, None], [None, 1, 2]], order=[0, 1, 2], ax=ax)
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]
    even, unmet = ax.transData.transform([(0.7, 0.3), (1.7, 0.3)]).astype(int)[:, ::-1]
    assert pixels[tuple(even)].min() > 240 and pixels[tuple(unmet)].max() < 220
    assert "Hatched" in ax.get_title()


def test_differences_point_towards_the_group_that_likes_the_item(ax):
    ranks = pd.DataFrame([[1, 2, 3], [2, 1, 3]] * 2, columns=["$a_$", "b", "c"])
    found = compare_groups(ranks, ["$x_$", "$x_$", "y", "y"], [80, 20, 30, 70])
    bars, dots = plot.group_differences(found, ax=ax).collections
    shown = dict(zip(found.table.index, dots.get_offsets()[:, 0], strict=True))
    assert shown == pytest.approx({"$a_$": 0.5, "b": -0.5, "c": 0})
    assert_allclose([bar[:, 0] for bar in bars.get_segments()], -found.table[["upper", "lower"]])
    assert "higher in $x_$\nthan in y" in ax.get_xlabel()
    FigureCanvasAgg(ax.figure).draw()


def test_first_choices_stand_beside_the_expected_ones(ax):
    ranks = [[2, 3, 1]] * 3 + [[1, 2, 3], [3, 1, 2], [1, 3, 2]]
    found = goodness_of_fit(PlackettLuce().fit(ranks), ranks, n_simulations=1)
    plot.first_choice_fit(found, top=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1 / 2, 1 / 3])
    assert_allclose(ax.lines[0].get_xdata(), found.first_choices["expected"][[2, 0]])
