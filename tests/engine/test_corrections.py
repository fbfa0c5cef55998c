"""What rules 2 decide differently, each beside what rules 1 still decide."""

import json
from pathlib import Path

import pytest

from tests.engine.driver import Driver, quota

FOLDER = Path(__file__).parents[1] / "fixtures" / "scheduling"
RECLAIMS = {"reclaim": "Any"}


def played(name, rules):
    pool = Driver(rules=rules)
    decisions = [each for line in (FOLDER / f"{name}.jsonl").open() for each in pool.send(json.loads(line))]
    return [
        [d["workload"].removeprefix("default/") for d in decisions if d["type"] == t] for t in ("admitted", "evicted")
    ]


@pytest.mark.parametrize(
    ("name", "under_rules_1", "under_rules_2"),
    [
        ("backfill-blocks-other-flavor", [["service"], []], [["service", "small"], []]),
        ("podset-order-flavors", [[], []], [["tune"], []]),
        ("podset-order-nodes", [[], []], [["solver"], []]),
        ("reclaim-blocked-by-other-resource", [["prep", "guest"], []], [["prep", "guest", "mine"], ["guest"]]),
        (
            "held-room-admit-then-evict",
            [["guest", "routine", "urgent"], ["guest", "routine"]],
            [["guest", "urgent"], ["guest"]],
        ),
        (
            "reclaim-scattered-victims",
            [["guest0", "guest1", "guest2", "guest3"], []],
            [["guest0", "guest1", "guest2", "guest3", "mine"], ["guest2", "guest3"]],
        ),
    ],
)
def test_a_reported_fault_is_mended_in_rules_2_and_kept_in_rules_1(name, under_rules_1, under_rules_2):
    assert played(name, 1) == under_rules_1
    admitted, evicted = played(name, 2)
    assert [admitted, sorted(evicted)] == under_rules_2


def pad(pool, workloads):
    """Work that waits for a queue that never comes, and so only makes the pool large."""
    for number in range(workloads):
        pool.submit(f"padding-{number}", queue="nowhere")


any_pool = pytest.mark.parametrize(("fair", "padding"), [(False, 0), (True, 0), (False, 120), (True, 120)])


@any_pool
def test_a_gang_takes_back_its_quota_from_the_nodes_that_lack_the_least(fair, padding):
    pool = Driver(nodes=True, eviction_grace_s=0, fair_sharing=fair)
    pad(pool, padding)
    pool.nodes(n0=2, n1=2, n2=2)
    pool.queue("owners", cohort="site", quotas=quota(4), preemption=RECLAIMS)
    pool.queue("guests", cohort="site", quotas=quota(2))
    for name, node, priority in [("a", "n0", 5), ("b", "n1", 1), ("c", "n1", 1), ("d", "n2", 5)]:
        pool.submit(name, queue="guests", on=node, priority=priority)
    pool.submit("mine", 2, count=2, queue="owners")
    assert pool.running == ["b", "c", "mine"]


@any_pool
def test_the_smallest_victim_on_a_node_goes_first_so_that_its_queue_still_borrows(fair, padding):
    pool = Driver(nodes=True, eviction_grace_s=0, fair_sharing=fair)
    pad(pool, padding)
    pool.nodes(n0=5, n1=4)
    pool.queue("owners", cohort="site", quotas=quota(5), preemption=RECLAIMS)
    pool.queue("guests", cohort="site", quotas=quota(7))
    for name, cpu, node in [("small", 1, "n0"), ("elsewhere", 4, "n1"), ("large", 4, "n0")]:
        pool.submit(name, cpu, queue="guests", on=node)
    pool.submit("mine", 5, queue="owners")
    assert pool.running == ["elsewhere", "mine"]


@any_pool
def test_guaranteed_gpus_come_back_although_the_cpu_beside_them_is_borrowed(fair, padding):
    pool = Driver(nodes=True, eviction_grace_s=0, fair_sharing=fair)
    pad(pool, padding)
    pool.do("node.set", "n0", capacity={"cpu": 64, "gpu": 2})
    pool.queue("owners", cohort="site", guaranteed={"gpu": 2}, preemption=RECLAIMS)
    pool.queue("guests", cohort="site")
    for name, queue, cpu in [("prep", "owners", 40), ("guest", "guests", 1), ("mine", "owners", 1)]:
        requests = {"cpu": cpu} | ({} if name == "prep" else {"gpu": 2})
        pool.do("workload.submitted", name, queue=queue, pod_sets=[{"requests": requests}])
    assert pool.running == ["mine", "prep"]


def test_a_pod_set_that_has_one_place_chooses_before_a_larger_one():
    pool = Driver(nodes=True)
    pool.nodes(n0=8, n1=8)
    pool.queue()
    anywhere = {"name": "anywhere", "requests": {"cpu": 8}}
    pinned = {"name": "pinned", "requests": {"cpu": 2}, "node_selector": {"host": "n0"}}
    admitted = pool.do("workload.submitted", "w", queue="a", pod_sets=[anywhere, pinned])["admitted"]
    assert admitted["pod_sets"] == [{"name": "anywhere", "nodes": {"n1": 1}}, {"name": "pinned", "nodes": {"n0": 1}}]


def test_another_queue_takes_held_room_that_it_could_reclaim_at_once():
    pool = Driver(eviction_grace_s=30)
    evicts_while_borrowing = {"within_queue": "LowerPriority", "borrow": "LowerPriority"}
    pool.queue("owners", cohort="site", quotas=quota(4), preemption=RECLAIMS)
    pool.queue("guests", cohort="site", quotas=quota(0), preemption=evicts_while_borrowing)
    pool.submit("low", 4, queue="guests")
    assert "held" in pool.submit("high", 4, queue="guests", priority=1)
    pool.submit("mine", 4, queue="owners")
    assert "evicted" not in pool.do("workload.released", "low")
    assert pool.running == ["mine"]


def test_backfill_without_a_known_start_holds_back_what_shares_a_cap_with_the_first():
    pool = Driver()
    pool.queue(strategy="Backfill", max={"cpu": 4})
    pool.submit("service", 3)
    pool.submit("first", 4)
    pool.submit("rival", 1)
    pool.do("workload.submitted", "other", queue="a", pod_sets=[{"requests": {"gpu": 1}}])
    assert pool.running == ["other", "service"]
