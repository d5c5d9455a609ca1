import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest


def pytest_addoption(parser):
    text = "run the first and the last case of each test, and no slow test"
    parser.addoption("--short", action="store_true", help=text)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("short", False):
        return
    cases = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("slow"):
            cases[item.nodeid.partition("[")[0]].append(item)
    kept = {item for same in cases.values() for item in (same[0], same[-1])}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which is not part of the repository."""
    if not os.environ.get("PERMLEARN_DATA"):
        pytest.skip("PERMLEARN_DATA is not set")
    return Path(os.environ["PERMLEARN_DATA"])
