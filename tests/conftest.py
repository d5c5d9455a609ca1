import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which is not part of the repository."""
    if not os.environ.get("PERMLEARN_DATA"):
        pytest.skip("PERMLEARN_DATA is not set")
    return Path(os.environ["PERMLEARN_DATA"])
