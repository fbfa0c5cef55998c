import pytest

from tests.chaos.faults import DECK_SIZE
from tests.chaos.run import run_chaos


@pytest.mark.timeout(1200)
def test_nothing_is_lost_or_doubled_while_every_kind_of_process_is_killed_and_paused(local_programs, tmp_path):
    tally = run_chaos(tmp_path, events=4000, pools=32, faults=DECK_SIZE, seed=1, say=print)
    assert len(tally) == 9
