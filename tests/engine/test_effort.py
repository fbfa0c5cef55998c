"""An event must cost what it touches. Effort is counted here, not timed."""

from unittest import mock

import pytest

from fairlog.engine.index import indexed_pass
from fairlog.engine.rules import admission, flavors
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
    def tries(queues):
        pool = full_cohort(queues, 4)
        for copy in range(4):
            pool.do("workload.cancelled", f"run-0-{copy}")
        for number in range(2, queues):
            pool.submit(f"waits-{number}", 3, queue=f"q{number}", priority=priority)
        assert not any(name.startswith("waits") for name in pool.running)

        def turn_over():
            pool.do("workload.finished", "run-1-0")
            assert "admitted" in pool.submit("next", queue="q1")

        return calls_of(admission, "nominate", turn_over)

    assert tries(60) == tries(30)


def test_a_release_reviews_only_the_holds_that_it_could_serve():
    pool = full_cohort(20, 2)
    for number in range(20):
        assert "held" in pool.submit(f"urgent-{number}", 2, queue=f"q{number}", priority=1)
    assert calls_of(admission, "nominate_for_claim", lambda: pool.do("workload.released", "run-0-0")) == 0
    assert "admitted" in pool.do("workload.released", "run-0-1")


def test_a_release_does_not_look_at_the_holds_of_other_trees():
    pool = Driver(eviction_grace_s=3000)
    for number in range(20):
        pool.queue(f"q{number}", quotas=quota(2), preemption=PREEMPTION)
        for copy in range(2):
            pool.submit(f"run-{number}-{copy}", queue=f"q{number}")
        assert "held" in pool.submit(f"urgent-{number}", 2, queue=f"q{number}", priority=1)
    assert calls_of(indexed_pass, "_lacks_its_only_flavor", lambda: pool.do("workload.released", "run-0-0")) == 1


def test_work_that_is_like_waiting_work_is_not_tried():
    pool = full_cohort(1, 1)
    pool.submit("first", queue="q0")
    assert calls_of(admission, "nominate", lambda: pool.submit("second", queue="q0")) == 0


def test_a_large_pool_searches_for_victims_no_more_often_as_more_work_waits():
    def searches(waiting):
        pool = full_cohort(2, 60)
        for number in range(waiting):
            pool.submit(f"w{number}", f"{2000 + number}m", queue="q0")
        return calls_of(flavors, "find_victims", lambda: (pool.do("workload.finished", "run-0-0"), pool.tick(1)))

    assert searches(400) == searches(40) <= 4


@pytest.mark.parametrize("rules", [1, 2])
def test_preemptors_that_outrank_nobody_sleep(rules):
    pool = Driver(rules=rules, eviction_grace_s=0)
    pool.queue(quotas=quota(2), preemption={"within_queue": "LowerPriority"})
    for number in range(30):
        pool.submit(f"w{number}", priority=-number)
    assert calls_of(admission, "nominate", lambda: pool.do("workload.finished", "w0")) == 1
