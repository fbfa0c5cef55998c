import pytest

from tests.formats.support import Reading


@pytest.fixture
def read(tmp_path):
    return Reading(tmp_path)
