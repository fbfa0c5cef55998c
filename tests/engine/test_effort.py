"""An event must cost what it touches. Effort is counted here, not timed."""

from unittest import mock

import pytest

from fairlog.engine.deciding import claims, contest
from tests.engine.driver import Driver, quota

PREEMPTION = {"reclaim": "Any", "within_queue": "LowerPriority"}


def full_cohort(queues, each):
    pool = Driver(eviction_grace_s=3000)
    for number in range(queues):
        pool.queue(f"q{number}", cohort="all", quotas=quota(each), preemption=PREEMPTION)
        for copy in range(each):
            pool.submit(f"run-{number}-{copy}", queue=f"q{number}")
    return pool


def calls_of(module, name, work):
    with mock.patch.object(module, name, wraps=getattr(module, name)) as counted:
        work()
    return counted.call_count


@pytest.mark.parametrize("priority", [0, 1])
def test_work_that_waits_for_evictions_to_end_is_not_tried_after_every_change(priority):
    def lines_asked(queues):
        pool = full_cohort(queues, 4)
        for copy in range(4):
            pool.do("workload.cancelled", f"run-0-{copy}")
        for number in range(2, queues):
            pool.submit(f"waits-{number}", 3, queue=f"q{number}", priority=priority)
        assert not any(name.startswith("waits") for name in pool.running)

        def turn_over():
            pool.do("workload.finished", "run-1-0")
            assert "admitted" in pool.submit("next", queue="q1")

        return calls_of(contest, "head_of", turn_over)

    assert lines_asked(40) == lines_asked(4)


def test_a_release_reviews_only_the_holds_that_it_could_serve():
    pool = full_cohort(20, 2)
    for number in range(20):
        assert "held" in pool.submit(f"urgent-{number}", 2, queue=f"q{number}", priority=1)
    assert calls_of(claims, "claimed_room_offer", lambda: pool.do("workload.released", "run-0-0")) == 0
    assert "admitted" in pool.do("workload.released", "run-0-1")


def test_a_release_does_not_look_at_the_holds_of_other_trees():
    pool = Driver(eviction_grace_s=3000)
    for number in range(20):
        pool.queue(f"q{number}", quotas=quota(2), preemption=PREEMPTION)
        for copy in range(2):
            pool.submit(f"run-{number}-{copy}", queue=f"q{number}")
        assert "held" in pool.submit(f"urgent-{number}", 2, queue=f"q{number}", priority=1)
    assert calls_of(claims, "_lacks_its_only_flavor", lambda: pool.do("workload.released", "run-0-0")) == 1


def test_a_twin_of_waiting_work_is_not_tried():
    pool = full_cohort(1, 1)
    pool.submit("first", queue="q0")
    assert calls_of(contest, "head_of", lambda: pool.submit("second", queue="q0")) == 0
