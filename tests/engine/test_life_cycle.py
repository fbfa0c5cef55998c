from pathlib import Path
from unittest import mock

import pytest

from fairlog.engine.model import lifecycle
from fairlog.engine.pool import Effort, Pool
from tests.engine.driver import Driver, quota, time_at
from tests.engine.scenarios import START_MS, record_of

HOUR = 3600


def one_queue(cpu=4, **settings):
    pool = Driver(**settings)
    pool.queue(quotas=quota(cpu), preemption={"within_queue": "LowerPriority"})
    return pool


def test_the_manual_draws_the_table_of_transitions():
    assert lifecycle.diagram() in (Path(__file__).parents[2] / "docs" / "workloads.md").read_text()


def test_an_idle_pool_has_no_timer():
    pool = one_queue()
    pool.submit("runs", 4)
    pool.submit("waits", 4)
    assert pool.pool.next_timer_ms() is None


def test_a_release_is_enough_to_bill_each_span():
    pool = one_queue()
    pool.do("limits.set", cluster_queue="a", limits=[{"groups": ["g"], "max_workloads": 5}])
    pool.submit("x", "500m", count=4, user="u", groups=["g"], at=10)
    pool.do("workload.started", "x", at=12)
    pool.do("workload.resized", "x", pod_sets=[{"count": 3}], at=20)
    assert pool.do("limits.set", cluster_queue="a", limits=[], at=30)["unlinked"]["group"] == "g"
    released = pool.do("workload.finished", "x", at=45)["released"]
    assert (released["user"], released["cluster_queue"], released["started"]) == ("u", "a", time_at(12))
    assert released["spans"] == [
        {"from": time_at(10), "to": time_at(20), "group": "g", "resources": {"f": {"cpu": 2}}},
        {"from": time_at(20), "to": time_at(30), "group": "g", "resources": {"f": {"cpu": "1500m"}}},
        {"from": time_at(30), "to": time_at(45), "resources": {"f": {"cpu": "1500m"}}},
    ]


def test_a_resize_frees_the_named_nodes_and_outlasts_an_eviction():
    pool = Driver(nodes=True, eviction_grace_s=0)
    pool.queue()
    pool.nodes(n1=1, n2=1)
    pool.submit("gang", count=2)
    pool.submit("next")
    admitted = pool.do("workload.resized", "gang", pod_sets=[{"count": 1, "nodes": {"n2": 1}}])["admitted"]
    assert admitted["pod_sets"][0]["nodes"] == {"n1": 1}
    pool.do("workload.updated", "gang", active=False)
    assert pool.do("workload.updated", "gang", active=True)["admitted"]["pod_sets"][0]["nodes"] == {"n2": 1}


def test_lost_work_backs_off_doubling_up_to_an_hour_and_then_fails():
    pool = one_queue()
    pool.submit("x", max_attempts=12)
    for wait in [10, 20, 40, 80, 160, 320, 640, 1280, 2560, HOUR, HOUR]:
        due = pool.seconds + wait
        assert pool.do("workload.lost", "x")["released"]["not_before"] == time_at(due)
        assert pool.pool.next_timer_ms() == START_MS + due * 1000
        assert "admitted" not in pool.tick(due - 1)
        assert "admitted" in pool.tick(due)
    ended = pool.do("workload.lost", "x")["ended"]
    assert (ended["outcome"], ended["reason"]) == ("failed", "max_attempts")


def test_lost_work_keeps_off_the_nodes_to_avoid():
    pool = Driver(nodes=True)
    pool.queue()
    pool.nodes(n1=1, n2=1)
    pool.submit("x")
    pool.do("workload.lost", "x", avoid_nodes=["n1"])
    assert pool.tick(10)["admitted"]["pod_sets"][0]["nodes"] == {"n2": 1}


def test_work_that_does_not_start_is_evicted_and_work_that_does_is_not():
    pool = one_queue(start_timeout_s=50)
    pool.submit("silent")
    pool.submit("prompt")
    pool.do("workload.started", "prompt", at=49)
    assert pool.tick(51)["evicted"]["reason"] == "start_timeout"
    assert pool.running == ["prompt"]
    assert pool.do("workload.released", "silent")["released"]["not_before"] == time_at(61)


def test_the_time_limit_counts_from_the_start_and_fires_only_on_a_tick():
    pool = one_queue(eviction_grace_s=0)
    pool.submit("x", max_runtime_s=100)
    pool.do("workload.started", "x", at=50)
    assert pool.tick(150) == {}
    assert "evicted" not in pool.submit("y", at=500)
    ended = pool.tick(500)["ended"]
    assert (ended["workload"], ended["outcome"], ended["reason"]) == ("default/x", "failed", "time_limit")


def test_cancelled_work_holds_its_quota_until_it_has_stopped():
    pool = one_queue()
    pool.submit("x", 4)
    pool.submit("y", 4)
    assert pool.do("workload.cancelled", "x").keys() == {"evicted"}
    assert pool.do("workload.released", "x")["ended"]["outcome"] == "cancelled"
    assert pool.running == ["y"]


def test_late_and_repeated_reports_free_nothing_twice():
    pool = one_queue()
    pool.submit("victim", 4)
    pool.submit("urgent", 4, priority=1)
    assert pool.do("workload.started", "victim", attempt=1) == {}
    pool.do("workload.released", "victim", attempt=1)
    assert pool.rejection("workload.released", "victim")[0] == "wrong_phase"
    pool.do("workload.finished", "urgent")
    pool.submit("third", 4)
    for report in ("released", "finished", "lost", "started"):
        assert pool.rejection(f"workload.{report}", "victim", attempt=1)[0] == "stale_attempt"
    assert pool.rejection("workload.finished", "victim", uid=2)[0] == "stale_uid"
    assert pool.running == ["victim"]


def test_adopted_work_is_charged_whatever_the_limits_say():
    pool = one_queue()
    pool.do("limits.set", cluster_queue="a", limits=[{"groups": ["g"], "max_workloads": 0}])
    pod_sets = [{"requests": {"cpu": 9}}]
    admitted = pool.do("workload.adopted", "old", cluster_queue="a", groups=["g"], pod_sets=pod_sets)["admitted"]
    assert (admitted["adopted"], admitted["group"], admitted["pod_sets"][0]["flavors"]) == (True, "g", {"cpu": "f"})
    assert "admitted" not in pool.submit("new")
    assert "admitted" in pool.do("workload.finished", "old")


def test_a_batch_may_finish_a_workload_and_take_its_name():
    pool = one_queue()
    first = pool.submit("x", 4)["admitted"]
    again = {"type": "workload.submitted", "name": "x", "queue": "a", "pod_sets": [{"requests": {"cpu": 4}}]}
    decisions = pool.do("batch", events=[{"type": "workload.finished", "name": "x"}, again])
    assert decisions["ended"]["uid"] == first["uid"] != decisions["admitted"]["uid"]


def test_after_an_outage_deadlines_and_bills_count_from_the_tick_or_the_start():
    pool = one_queue(cpu=9, start_timeout_s=100)
    pool.submit("suspended")
    pool.do("workload.started", "suspended")
    first_late = pool.pool.seq + 1
    for name in ("silent", "prompt", "brief"):
        pool.submit(name, max_runtime_s=100, late=True)
    pool.do("workload.updated", "suspended", active=False, late=True)
    assert pool.pool.late_from == first_late

    pool.do("workload.started", "prompt", at=HOUR)
    pool.do("workload.started", "brief")
    assert pool.do("workload.finished", "brief", at=HOUR + 5)["released"]["spans"][0]["from"] == time_at(HOUR)
    assert pool.tick(HOUR + 30, late_from=first_late) == {}
    assert pool.pool.late_from is None
    assert pool.do("workload.finished", "prompt")["released"]["spans"][0]["from"] == time_at(HOUR)
    assert pool.do("workload.finished", "silent")["released"]["spans"][0]["from"] == time_at(HOUR + 30)
    assert pool.tick(HOUR + 59) == {}
    assert pool.tick(HOUR + 60)["released"]["workload"] == "default/suspended"


def test_a_failed_pass_still_frees_quota_and_the_next_one_uses_it():
    pool = one_queue()
    pool.submit("x", 4)
    pool.submit("y", 4)
    decisions = pool.send({"type": "workload.finished", "name": "x"}, effort=Effort.APPLY_ONLY)
    assert [each["type"] for each in decisions] == ["released", "ended", "pass_failed"]
    assert pool.send({"type": "workload.finished", "name": "y"}, effort=Effort.REFUSE)[0]["reason"] == "internal_error"
    assert pool.tick(1)["admitted"]["workload"] == "default/y"


def test_following_the_ledger_never_decides():
    leader, follower = Pool("default"), Pool("default")
    events = [
        {"type": "cluster_queue.set", "name": "a"},
        {"type": "local_queue.set", "name": "a", "cluster_queue": "a"},
    ]
    events += [{"type": "workload.submitted", "name": "x", "queue": "a", "pod_sets": [{}]}]
    lines = [leader.decide(record_of(event), None)[1] for event in events]
    with mock.patch("fairlog.engine.pool.IndexedPass", side_effect=AssertionError):
        for line in lines:
            follower.apply(line)
    assert follower.snapshot() == leader.snapshot()
    assert follower.state.workloads["default/x"].phase is lifecycle.Phase.ADMITTED


@pytest.mark.parametrize("policy", ["Hold", "HoldAndDrain"])
def test_a_stopped_local_queue_admits_nothing_and_drains_only_if_told_to(policy):
    pool = one_queue()
    pool.submit("x")
    pool.do("local_queue.set", "a", cluster_queue="a", stop_policy=policy)
    pool.submit("y")
    assert pool.running == (["x"] if policy == "Hold" else [])


def test_the_ending_carries_the_executors_reason():
    pool = one_queue()
    pool.submit("x")
    ended = pool.do("workload.finished", "x", outcome="failed", reason="exit status 3")["ended"]
    assert (ended["outcome"], ended["reason"]) == ("failed", "exit status 3")


def test_cancelled_work_ends_as_cancelled_whatever_its_executor_says():
    pool = one_queue()
    pool.submit("x")
    pool.do("workload.cancelled", "x")
    assert pool.do("workload.finished", "x")["ended"]["outcome"] == "cancelled"


def test_resources_that_nobody_uses_any_more_are_forgotten():
    pool = Driver()
    pool.queue(cohort="c", guaranteed={"cpu": 1})
    for index in range(500):
        pool.do("workload.submitted", "x", queue="a", pod_sets=[{"requests": {f"r{index}": 1}}])
        pool.do("workload.finished", "x")
    cohort = pool.pool.state.queues["cohort", "c"]
    assert len(cohort.accounts) < 100
    assert cohort.account(("", "cpu")).total == 1000


def test_a_preemptor_starts_as_soon_as_less_room_turns_its_first_pod_set_to_another_flavor():
    pool = Driver(eviction_grace_s=3000)
    pool.do("flavor.set", "f", node_labels={"kind": "f"})
    pool.do("flavor.set", "g", node_labels={"kind": "g"})
    pool.do("local_queue.set", "a", cluster_queue="a")
    pool.do(
        "cluster_queue.set", "a", quotas=quota(8, "f") + quota(4, "g"), preemption={"within_queue": "LowerPriority"}
    )

    def on(flavor, cpu, name="main"):
        return {"name": name, "requests": {"cpu": cpu}, "node_selector": {"kind": flavor}}

    pool.do("workload.submitted", "victim", queue="a", pod_sets=[on("f", 4)])
    pair = [{"name": "first", "requests": {"cpu": 4}}, on("f", 2, "second")]
    assert "held" in pool.do("workload.submitted", "pair", queue="a", priority=1, pod_sets=pair)
    pool.do("workload.submitted", "small", queue="a", pod_sets=[on("f", 1)])
    assert pool.running == ["pair", "small"]


def test_a_preemptor_starts_as_soon_as_less_room_turns_one_of_its_resources_to_another_flavor():
    pool = Driver(nodes=True, eviction_grace_s=3000)
    flavors = {"cpu-x": "x", "cpu-y": "y", "gpu-x": "x", "gpu-y": "y"}
    for flavor, zone in flavors.items():
        pool.do("flavor.set", flavor, node_labels={"zone": zone})
    for zone in "xy":
        pool.do("node.set", zone, capacity={"cpu": 8, "gpu": 8}, labels={"zone": zone})
    quotas = [{"flavor": flavor, "resources": {flavor[:3]: {"nominal": 2}}} for flavor in flavors]
    pool.do("local_queue.set", "a", cluster_queue="a")
    pool.do("cluster_queue.set", "a", quotas=quotas, preemption={"within_queue": "LowerPriority"})

    def submit(name, priority=0, **requests):
        return pool.do("workload.submitted", name, queue="a", priority=priority, pod_sets=[{"requests": requests}])

    submit("victim", cpu=1, gpu=2)
    assert "held" in submit("both", priority=1, cpu=1, gpu=1)
    submit("small", cpu=1)
    assert pool.running == ["both", "small"]


def test_a_preemptor_backfills_as_soon_as_a_reservation_is_put_off():
    pool = Driver(nodes=True, eviction_grace_s=3000, reservation_delay_s=0)
    pool.nodes(large=10, small=2)
    pool.queue("a")
    pool.queue("b", preemption={"within_queue": "LowerPriority"})
    pool.submit("victim", 2, queue="b", on="small")
    pool.submit("short", 3, max_runtime_s=100)
    pool.submit("long", 3, max_runtime_s=1000)
    pool.submit("wide", 6, priority=1)
    assert "reserved" in pool.tick(1)
    assert "held" in pool.submit("preemptor", 2, queue="b", priority=1, max_runtime_s=500)
    pool.submit("urgent", 2, priority=2)
    assert pool.reserved == {"large": "default/wide"}
    assert "preemptor" in pool.running


@pytest.mark.parametrize(
    ("settings", "asked_s", "kept_s"),
    [
        ({}, 600, 600),
        ({}, 5, 30),
        ({}, 10 * HOUR, HOUR),
        ({"max_eviction_grace_s": 100}, 600, 100),
        ({"max_eviction_grace_s": 0}, 600, 30),
        ({"eviction_grace_s": 0}, 600, 600),
    ],
)
def test_a_victim_keeps_its_room_for_its_own_grace_within_the_pools_bounds(settings, asked_s, kept_s):
    pool = one_queue(**settings)
    pool.submit("victim", 4, eviction_grace_s=asked_s)
    assert "released" not in pool.submit("owner", 4, priority=1)
    assert pool.tick(kept_s - 1) == {}
    assert pool.tick(kept_s)["admitted"]["workload"] == "default/owner"


def test_a_grace_of_ones_own_needs_rules_2():
    asked = {"queue": "a", "pod_sets": [{}], "eviction_grace_s": 0}
    assert Driver(rules=1).rejection("workload.submitted", "x", **asked)[0] == "needs_upgrade"
