import warnings

import pytest
from file_samples import offers

from permlearn import read_rankings
from permlearn.exceptions import DataWarning, InputError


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


@pytest.fixture
def follow(read):
    """Read a file that must be asked about, with the options of one offer."""

    def follow(content, offer=0, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        return read(content, **options | offers(caught.value)[offer])

    return follow
