import pytest

from fairlog.stack.home import Home
from tests.support.commands import Spawner


@pytest.fixture
def home(offline, tmp_path):
    """A folder with an awkward name, which `offline` now uses. Whatever runs there is stopped at the end."""
    folder = tmp_path / "Zoë's data \\ 1"
    offline.settings |= {"FAIRLOG_HOME": str(folder), "FAIRLOG_PARTITIONS": "2"}
    yield Home(folder)
    offline("down", check=True)


@pytest.fixture
def foreground(home, offline, tmp_path):
    spawner = Spawner(offline.settings, tmp_path / "logs")
    yield spawner
    spawner.stop_all()
