import pytest

from tests.chaos.faults import DECK_SIZE, KINDS
from tests.chaos.run import run_chaos


@pytest.mark.timeout(1200)
def test_nothing_is_lost_or_doubled_under_every_kind_of_fault(local_programs, tmp_path):
    tally = run_chaos(tmp_path, events=4000, pools=32, faults=DECK_SIZE, seed=1, say=print)
    assert len(tally) == KINDS
