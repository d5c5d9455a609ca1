"""Time limits, on a clock that moves only when a resample ends."""

import pytest
from numpy.testing import assert_array_equal

from permlearn.exceptions import ApproximationWarning, NotOptimalWarning
from permlearn.stats import _intervals, position_intervals


@pytest.mark.parametrize(
    ("method", "limit", "category", "message", "upper"),
    [
        ("kemeny", 30, NotOptimalWarning, "only 31 of 200 resamples.*rough", [2, 3, 1]),
        ("borda", 3, ApproximationWarning, "only 4 of 200.*every position", [3, 3, 3]),
    ],
)
def test_resampling_stops_at_the_limit(monkeypatch, method, limit, category, message, upper):
    ticks = []
    monkeypatch.setattr(_intervals, "now", lambda: len(ticks))
    monkeypatch.setattr(_intervals, "map_threads", map)
    with pytest.warns(category, match=message):
        found = position_intervals(
            [[2, 3, 1]], method, [50], time_limit=limit, progress=lambda: ticks.append(1)
        )
    assert found.n_resamples == len(ticks)
    assert_array_equal(found.upper, upper)
