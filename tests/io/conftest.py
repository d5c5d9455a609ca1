import warnings

import pytest

from permlearn import read_rankings
from permlearn.exceptions import DataWarning


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file. The notes are on the result, so their warnings are muted."""

    def read(content, name="file.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)
            return read_rankings(path, **options)

    return read
