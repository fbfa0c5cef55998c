"""Large work is not starved, and nothing is evicted for nothing or in a loop."""

import random

import pytest

from tests.engine.driver import Driver, quota


def starts_under_an_endless_stream(pool, chance, queues, **large):
    """Small work always waits in every queue, and the oldest that runs finishes at each step."""
    for step in range(400):
        for queue in queues:
            pool.submit(
                f"{queue}-{step}", chance.choice([1, 1, 2]), queue=queue, max_runtime_s=chance.choice([None, 900])
            )
        if step == 12:
            pool.submit("large", **large)
        if "large" in pool.running:
            return True
        if step > 12 and pool.admissions:
            pool.do("workload.finished", next(iter(pool.admissions)).removeprefix("default/"))
        pool.tick(pool.seconds + 5)
    return False


@pytest.mark.parametrize("seed", range(20))
def test_large_work_starts_if_only_nodes_block_it(seed):
    chance = random.Random(seed)
    pool = Driver(nodes=True, node_order=chance.choice(["binpack", "spread"]))
    queues = ["a", "b", "c"][: chance.randint(1, 3)]
    for name in queues:
        pool.queue(name, cohort=chance.choice([None, "all"]))
    nodes = chance.randint(1, 4)
    pool.nodes(**{f"n{index}": 4 for index in range(nodes)})
    assert starts_under_an_endless_stream(pool, chance, queues, cpu=4, count=chance.randint(1, nodes))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("strategy", ["StrictFIFO", "Backfill"])
def test_large_work_starts_if_it_heads_an_ordered_queue(strategy, seed):
    pool = Driver()
    pool.queue(strategy=strategy, quotas=quota(10))
    assert starts_under_an_endless_stream(pool, random.Random(seed), ["a"], cpu=10)


def test_that_stream_does_starve_large_work_on_best_effort_quota():
    pool = Driver()
    pool.queue(quotas=quota(10))
    assert not starts_under_an_endless_stream(pool, random.Random(0), ["a"], cpu=10)


def test_a_reservation_prefers_the_node_soonest_empty_then_least_held():
    pool = Driver(nodes=True)
    pool.queue()
    pool.queue("b")
    pool.nodes(n1=4, n2=4, n3=4, n4=4)
    for node, cpu, limit in [("n1", 1, None), ("n2", 3, 500), ("n3", 2, 500), ("n4", 3, 400)]:
        pool.submit(f"on-{node}", cpu, on=node, max_runtime_s=limit)
    pool.submit("first", 4)
    pool.submit("second", 4)
    pool.submit("other", 4, queue="b")
    pool.tick(60)
    assert pool.reserved == {"n4": "default/first", "n3": "default/other"}


def test_a_reservation_takes_no_node_that_it_can_do_without():
    pool = Driver(nodes=True)
    pool.queue()
    pool.nodes(small=2, large=6)
    pool.submit("x", 6, on="large")
    pool.submit("gang", 2, count=3)
    pool.tick(60)
    assert pool.reserved == {"large": "default/gang"}


def test_higher_priority_leaves_a_reservation_alone_if_it_can():
    pool = Driver(nodes=True)
    pool.queue()
    pool.nodes(n1=4, n2=2)
    pool.submit("x", 2, on="n1")
    pool.submit("large", 4)
    pool.tick(60)
    assert pool.submit("urgent", 2, priority=1).keys() == {"queued", "admitted"}
    assert pool.submit("urgent-too", 2, priority=1).keys() == {"queued", "unreserved", "admitted", "reserved"}


def test_room_that_a_preemptor_does_not_need_is_usable_during_grace():
    pool = Driver()
    pool.queue(quotas=quota(10), preemption={"within_queue": "LowerPriority"})
    pool.submit("stays", 4, priority=9)
    pool.submit("victim", 3)
    assert "held" in pool.submit("urgent", 4, priority=1)
    assert "admitted" in pool.submit("fits-both", 2, priority=1)
    assert pool.submit("fits-neither", 1, priority=1).keys() == {"queued"}


def test_a_preemptor_starts_elsewhere_if_room_appears_first():
    pool = Driver(nodes=True)
    pool.queue(preemption={"within_queue": "LowerPriority"})
    pool.nodes(n1=4)
    pool.submit("victim", 4)
    evicted = pool.submit("urgent", 4, priority=1)["evicted"]
    assert (evicted["by"], evicted["rule"]) == ("default/urgent", "within_queue")
    assert pool.do("node.set", "n2", capacity={"cpu": 4}).keys() == {"unheld", "admitted"}


def test_preemption_makes_room_under_a_cap_and_spares_whom_it_can():
    pool = Driver(eviction_grace_s=0)
    pool.queue(max={"cpu": 5}, preemption={"within_queue": "LowerPriority"})
    pool.submit("large", 4, priority=1)
    pool.submit("small", 1)
    pool.submit("urgent", 4, priority=2)
    assert pool.running == ["small", "urgent"]


def test_work_preempted_five_times_in_an_hour_preempts_nobody_until_the_hour_is_over():
    pool = Driver(eviction_grace_s=0)
    pool.queue(quotas=quota(2), preemption={"within_queue": "LowerPriority"})
    pool.submit("harried", 2, priority=1)
    for round_number in range(5):
        pool.submit(f"urgent-{round_number}", 1, priority=2)
        if round_number == 4:
            pool.submit("low", 1)
        pool.do("workload.finished", f"urgent-{round_number}")
    assert pool.running == ["low"]
    assert pool.tick(3599) == {}
    assert pool.tick(3600)["evicted"]["by"] == "default/harried"


def test_a_later_flavors_toleration_opens_nodes_to_the_whole_pod():
    pool = Driver(nodes=True)
    pool.queue(quotas=[*quota(4), {"flavor": "gpu", "resources": {"gpu": {"nominal": 1}}}])
    pool.do("flavor.set", "gpu", tolerations=[{"key": "gpu", "operator": "Exists"}])
    pool.do("node.set", "n", capacity={"cpu": 4, "gpu": 1}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    assert "admitted" in pool.do("workload.submitted", "x", queue="a", pod_sets=[{"requests": {"cpu": 1, "gpu": 1}}])


def test_loads_that_floats_cannot_tell_apart_are_compared_exactly():
    pool = Driver(nodes=True)
    pool.queue()
    pool.do("node.set", "a", capacity={"cpu": 2**62 + 1}, occupied={"cpu": 2**61})
    pool.do("node.set", "b", capacity={"cpu": 2**62}, occupied={"cpu": 2**61})
    assert pool.submit("x")["admitted"]["pod_sets"][0]["nodes"] == {"b": 1}


def test_pod_sets_that_fit_only_one_at_a_time_do_not_hold_up_a_backfill_line():
    pool = Driver(nodes=True)
    pool.queue(strategy="Backfill", quotas=quota(8))
    pool.nodes(n=6)
    pool.do("workload.submitted", "never", queue="a", pod_sets=[{"name": n, "requests": {"cpu": 4}} for n in "xy"])
    assert "admitted" in pool.submit("small")


def test_higher_priority_shares_a_reserved_node_that_will_hold_both():
    pool = Driver(nodes=True)
    pool.queue()
    pool.nodes(n1=8, n2=8)
    pool.submit("x", 4, on="n1", max_runtime_s=500)
    pool.submit("y", 8, on="n2", max_runtime_s=900)
    pool.submit("large", 6)
    pool.tick(60)
    assert pool.submit("urgent", 2, priority=1).keys() == {"queued", "admitted"}
    assert "unreserved" in pool.submit("one-too-many", 1, priority=1)


def test_a_gang_of_two_pod_sets_evicts_no_more_than_it_needs():
    pool = Driver(nodes=True, eviction_grace_s=0)
    pool.queue(preemption={"within_queue": "LowerPriority"})
    pool.nodes(**{f"n{index}": 4 for index in range(8)})
    for index in range(16):
        pool.submit(f"small-{index}", 2)
    pod_sets = [{"name": "workers", "count": 4, "requests": {"cpu": 4}}, {"name": "lead", "requests": {"cpu": 1}}]
    assert "admitted" in pool.do("workload.submitted", "gang", queue="a", priority=1, pod_sets=pod_sets)
    assert len(pool.running) == 1 + 16 - 9
