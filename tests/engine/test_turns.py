"""A large pool bounds its searches for victims, and must still give each queue its own quota back."""

import pytest

from fairlog.engine.rules import large_pools, turns
from fairlog.explain.explaining import explain
from tests.engine.driver import Driver, quota, time_at
from tests.engine.scenarios import START_MS

POLICY = {"reclaim": "Any", "within_queue": "LowerPriority"}


def lent_out(idle_queues, **settings):
    """Guests hold all 120 cpu, of which 20 are the owners'. The owners' work waits, as their LocalQueue is stopped."""
    pool = Driver(eviction_grace_s=0, **settings)
    pool.queue("owners", cohort="site", quotas=quota(20), preemption=POLICY)
    pool.queue("guests", cohort="site", quotas=quota(100))
    for number in range(idle_queues):
        pool.queue(f"idle-{number}", cohort="site", quotas=quota(0), preemption=POLICY)
    pool.do("local_queue.set", "owners", cluster_queue="owners", stop_policy="Hold")
    for number in range(120):
        pool.submit(f"guest-{number}", queue="guests")
    return pool


def run_the_ticks_that_are_due(pool):
    ticks = 0
    while (due_ms := pool.pool.next_timer_ms()) is not None:
        pool.tick((due_ms - START_MS) / 1000)
        ticks += 1
    return ticks


@pytest.mark.parametrize("fair", [False, True])
@pytest.mark.parametrize("idle_queues", [0, 9, 200])
def test_a_queue_has_its_nominal_quota_back_within_a_round_however_much_hopeless_work_is_ahead(idle_queues, fair):
    pool = lent_out(idle_queues, fair_sharing=fair)
    for number in range(50):
        pool.submit(f"giant-{number}", 200 + number, queue="owners", priority=9)
    for number in range(20):
        pool.submit(f"mine-{number}", queue="owners")
    pool.do("local_queue.set", "owners", cluster_queue="owners")
    for second in range(turns.LONGEST_ROUND):
        pool.tick(second)
    assert sum(name.startswith("mine") for name in pool.running) == 20


def test_ticks_are_due_for_a_few_rounds_after_a_change_and_then_no_more():
    pool = lent_out(9)
    pool.do("local_queue.set", "owners", cluster_queue="owners")
    assert pool.pool.next_timer_ms() is None
    pool.submit("giant", 500, queue="owners")
    assert run_the_ticks_that_are_due(pool) == turns.ROUNDS_FOR_THE_FRONT * turns.ticks_in_a_round(pool.pool.state) > 4


def test_work_that_could_never_fit_does_not_take_the_turn_of_the_first_that_could():
    pool = Driver(eviction_grace_s=0)
    pool.queue("team", quotas=quota(120), preemption=POLICY, min_runtime_s=60)
    for number in range(120):
        pool.submit(f"small-{number}", queue="team")
    pool.submit("giant", 500, queue="team", priority=9)
    pool.submit("urgent", queue="team", priority=5)
    run_the_ticks_that_are_due(pool)
    assert "urgent" in pool.running


def test_new_work_preempts_at_once():
    pool = lent_out(9)
    pool.do("local_queue.set", "owners", cluster_queue="owners")
    assert {"evicted", "admitted"} <= pool.submit("mine", 5, queue="owners").keys()


def test_explain_says_that_a_preemptor_awaits_its_turn_and_when_that_is():
    pool = lent_out(9)
    pool.submit("mine", 5, queue="owners")
    pool.do("local_queue.set", "owners", cluster_queue="owners")
    reason = explain(pool.pool, pool.pool.state.workloads["default/mine"], quick=True).reasons[-1]
    assert reason.code == "awaiting_turn"
    ticks = next(count for count in range(1, 99) if "admitted" in pool.tick(count))
    assert f" {ticks} tick" in reason.message


def test_a_large_gang_starts_under_an_endless_stream_of_small_work():
    pool = Driver(nodes=True, eviction_grace_s=0)
    pool.nodes(**{f"n{number}": 4 for number in range(30)})
    pool.queue(preemption=POLICY)
    for number in range(120):
        pool.submit(f"w{number}", max_runtime_s=100 + number * 7 % 200)
    pool.submit("gang", 4, count=10)
    for second in range(1, 400):
        pool.submit(f"later-{second}", max_runtime_s=300)
        pool.tick(second)
    assert "gang" in pool.running


@pytest.mark.parametrize(("largest", "first"), [(1000, "modest"), (3, "greedy")])
def test_a_very_large_pool_with_nested_cohorts_admits_by_present_share(monkeypatch, largest, first):
    monkeypatch.setattr(large_pools, "LARGEST_TOURNAMENT", largest)
    pool = Driver(fair_sharing=True)
    pool.do("cohort.set", "site", parent="root", quotas=quota(10))
    for name in "ab":
        pool.queue(name, cohort="site", quotas=quota(0))
    pool.submit("held", 1, queue="b")
    pool.submit("leaving", 9, queue="a")
    pool.submit("greedy", 9, queue="a")
    pool.submit("modest", 1, queue="b")
    pool.submit("later", 10, queue="b")
    pool.do("workload.finished", "leaving")
    assert pool.running == sorted(["held", first])


def test_a_request_that_a_window_bars_does_not_use_up_the_turn_of_a_shorter_one():
    pool = Driver(nodes=True, eviction_grace_s=0)
    pool.nodes(n=1)
    pool.queue("owners", cohort="site", quotas=quota(1), preemption=POLICY)
    pool.queue("guests", cohort="site", quotas=quota(0))
    for number in range(110):
        pool.submit(f"guest-{number}", queue="guests", max_runtime_s=500)
    pool.do("window.set", "w", nodes=["n"], until=time_at(9000), **{"from": time_at(1000)})
    events = [
        {
            "type": "workload.submitted",
            "name": name,
            "queue": "owners",
            "max_runtime_s": seconds,
            "pod_sets": [{"requests": {"cpu": 1}}],
        }
        for name, seconds in (("long", 5000), ("short", 60))
    ]
    pool.do("batch", events=events)
    assert pool.running == ["short"]
