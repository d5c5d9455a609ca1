from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from permlearn import plot
from permlearn.stats import compare_methods


@pytest.fixture(scope="module", params=[2, 5, 40])
def result(request):
    rng = np.random.default_rng(0)
    n_methods = request.param
    scores = rng.normal(
        np.linspace(9, 5, n_methods), rng.uniform(0.2, 2, n_methods), (15, n_methods)
    )
    scores[:, 1] = scores[:, 0]
    names = [
        f"A transformer that costs $\\bad{{$ to train, with {n} layers" for n in range(n_methods)
    ]
    matplotlib.use("agg")
    yield compare_methods(pd.DataFrame(scores, columns=names))
    pyplot.close("all")


def assert_legible(ax, texts):
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in texts]
    assert len({text.get_text() for text in texts}) == len(texts)
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_two_methods_share_a_bar_just_when_they_are_not_separated(result):
    ax = plot.critical_difference(result)
    stems = [line.get_xdata() for line in ax.lines if line.get_gid() is None]
    assert [stem[0] for stem in stems] == result.mean_ranks.tolist()
    method_at = dict(zip([stem[1] for stem in stems], result.mean_ranks.index, strict=True))
    assert len(method_at) == len(stems)
    bars = [line.get_xdata() for line in ax.lines if line.get_gid() == "clique"]
    joined = {frozenset(map(method_at.get, pair)) for bar in bars for pair in combinations(bar, 2)}
    alike = result.pairs[result.pairs["pvalue"] > 0.05]
    assert joined == set(map(frozenset, alike[["first", "second"]].to_numpy()))
    assert_legible(ax, ax.texts)


def test_the_matrix_colours_the_separated_pairs(result):
    ax = plot.method_pairs(result)
    colours = ax.collections[0].get_array()
    methods = result.mean_ranks.index
    blue = methods.to_numpy()[np.argwhere(colours[..., 2] > colours[..., 0])]
    assert sorted(blue.tolist()) == sorted(
        result.separated[["first", "second"]].to_numpy().tolist()
    )
    assert_legible(ax, ax.get_yticklabels())
