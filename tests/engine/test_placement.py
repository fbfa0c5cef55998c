"""Topology, moves, least counts, admission checks and the smaller rules of placement, where the cases say nothing."""

import pytest

from tests.engine.driver import Driver, quota, time_at


def racked(racks=2, nodes=2, cpu=4, **settings):
    pool = Driver(nodes=True, topology="net", eviction_grace_s=0, **settings)
    pool.do("topology.set", "net", levels=["rack", "host"])
    for rack in range(1, racks + 1):
        for name in (f"r{rack}{letter}" for letter in "abcdef"[:nodes]):
            pool.do("node.set", name, capacity={"cpu": cpu}, labels={"rack": f"r{rack}", "host": name})
    return pool


def gang(pool, name, count, cpu=4, priority=0, **fields):
    pod_sets = [{"count": count, "requests": {"cpu": cpu}, **fields}]
    return pool.do("workload.submitted", name, queue="a", priority=priority, pod_sets=pod_sets)


def nodes_of(pool, name, index=0):
    return pool.admissions[f"default/{name}"]["pod_sets"][index].get("nodes")


def test_the_rack_with_the_lowest_priorities_is_cleared_and_then_that_with_the_fewest_victims():
    pool = racked(racks=3)
    pool.queue(preemption={"within_queue": "LowerPriority"})
    gang(pool, "high", 2, priority=2, topology={"required": "rack"})
    for number in range(4):
        pool.submit(f"small{number}", 2, on="r2a" if number < 2 else "r2b", priority=1)
    gang(pool, "low", 2, priority=1, topology={"required": "rack"})
    assert gang(pool, "g", 2, priority=5, topology={"required": "rack"})["evicted"]["workload"] == "default/low"
    assert nodes_of(pool, "g") == {"r3a": 1, "r3b": 1}


def test_a_gang_that_needs_a_whole_rack_starts_under_an_endless_stream_of_small_work():
    pool = racked(racks=3, nodes=3)
    pool.queue()
    running = [f"s{number}" for number in range(36)]
    for name in running:
        pool.submit(name)
    gang(pool, "g", 3, topology={"required": "rack"})
    for step in range(36, 120):
        pool.tick(step * 10)
        pool.submit(f"s{step}")
        pool.do("workload.finished", next(name for name in running if name in pool.running))
        running.append(f"s{step}")
        if "g" in pool.running:
            break
    assert len({name[:2] for name in nodes_of(pool, "g")}) == 1


def test_a_broken_slice_is_completed_in_its_own_rack_or_not_at_all():
    pool = racked(nodes=3)
    pool.queue()
    gang(pool, "g", 4, topology={"slices": [{"level": "rack", "size": 2}]})
    assert pool.do("workload.displaced", "g", nodes=["r2a"])["moved"]["attempt"] == 1
    assert list(nodes_of(pool, "g")) == ["r1a", "r1b", "r2b", "r2c"]
    pool.do("node.cordoned", "r2a")
    pool.do("node.cordoned", "r2b")
    decisions = pool.do("workload.displaced", "g", nodes=["r2b"])
    assert (decisions["evicted"]["reason"], decisions["released"].get("not_before")) == ("displaced", None)


def test_an_attempt_outlives_a_node_that_it_leaves_in_the_same_batch():
    pool = racked()
    pool.queue()
    gang(pool, "g", 1)
    events = [{"type": "workload.displaced", "name": "g", "nodes": ["r1a"]}, {"type": "node.deleted", "name": "r1a"}]
    assert list(pool.do("batch", events=events)) == ["moved"]
    assert pool.do("workload.displaced", "g", nodes=["r2b"]) == {}


def test_a_flexible_gang_takes_whole_slices_within_its_limit_and_later_asks_for_all_again():
    pool = racked(cpu=8)
    pool.queue()
    pool.do("limits.set", cluster_queue="a", limits=[{"users": ["*"], "max_resources": {"cpu": 7}}])
    decisions = gang(pool, "g", 12, cpu=1, min_count=1, topology={"slices": [{"level": "host", "size": 2}]})
    assert decisions["admitted"]["pod_sets"][0]["count"] == 6
    pool.do("limits.deleted", cluster_queue="a")
    assert pool.do("workload.lost", "g")["released"]["spans"][0]["resources"] == {"": {"cpu": 6}}
    assert pool.tick(10)["admitted"]["pod_sets"][0]["count"] == 12


def checked(**queue):
    pool = Driver()
    for name, timeout_s in (("stock", 100), ("approval", 500)):
        pool.do("admission_check.set", name, timeout_s=timeout_s)
    pool.queue(quotas=quota(2), admission_checks=[{"name": "stock"}, {"name": "approval"}], **queue)
    assert pool.submit("x", 2)["quota_reserved"]["checks"] == ["approval", "stock"]
    return pool


def test_the_last_ready_admits_with_what_the_answers_add_and_billing_begins_there():
    pool = checked()
    assert pool.do("workload.checked", "x", check="stock", state="ready", node_selector={"lot": "7"}) == {}
    assert pool.tick(200) == {}
    admitted = pool.do("workload.checked", "x", check="approval", state="ready")["admitted"]
    assert admitted["pod_sets"][0]["node_selector"] == {"lot": "7"}
    assert pool.do("workload.finished", "x")["released"]["spans"][0]["from"] == time_at(200)


def test_a_check_that_never_answers_frees_the_room_and_backs_off_ever_longer():
    pool = checked()
    assert pool.tick(100) == {}
    released = pool.tick(101)["quota_released"]
    assert (released["reason"], released["check"], released["not_before"]) == ("timeout", "stock", time_at(111))
    assert "quota_reserved" in pool.tick(111)
    assert pool.do("workload.checked", "x", check="stock", state="retry")["quota_released"]["not_before"] == time_at(
        131
    )


def test_a_retry_may_say_how_long_to_back_off():
    pool = checked()
    (refusal,) = pool.send(
        {"type": "workload.checked", "name": "x", "check": "stock", "state": "ready", "back_off_s": 5}
    )
    assert "only retry has a back-off" in refusal["message"]
    released = pool.do("workload.checked", "x", check="stock", state="retry", back_off_s=90)["quota_released"]
    assert released["not_before"] == time_at(90)
    assert pool.tick(89) == {}
    assert "quota_reserved" in pool.tick(90)


def test_room_that_awaits_checks_can_be_preempted_and_does_not_hold_up_a_strict_line():
    pool = checked(strategy="StrictFIFO", preemption={"within_queue": "LowerPriority"})
    decisions = pool.submit("y", 1, priority=1)
    assert (decisions["quota_released"]["by"], decisions["quota_reserved"]["workload"]) == ("default/y", "default/y")
    assert pool.submit("z", 1, priority=1)["quota_reserved"]["workload"] == "default/z"


def test_a_minimum_run_time_does_not_protect_room_that_awaits_checks():
    pool = checked(min_runtime_s=60, preemption={"within_queue": "LowerPriority"})
    assert pool.submit("y", 1, priority=1)["quota_released"]["by"] == "default/y"


def test_work_starts_when_its_queue_no_longer_has_checks():
    decisions = checked().queue(quotas=quota(2))
    assert (decisions["quota_released"]["reason"], "admitted" in decisions) == ("changed", True)


def test_a_pod_keeps_off_nodes_with_a_scarce_resource_while_another_fits():
    pool = Driver(nodes=True, scarce_resources=["gpu"])
    pool.queue()
    pool.do("node.set", "a-gpu", capacity={"cpu": 2, "gpu": 1})
    pool.do("node.set", "b-cpu", capacity={"cpu": 2})
    pool.submit("x", count=3)
    assert nodes_of(pool, "x") == {"a-gpu": 1, "b-cpu": 2}


def test_an_ignored_resource_needs_no_quota_but_nodes_still_count_it():
    pool = Driver(nodes=True, ignored_resources=["rdma/"])
    pool.queue(quotas=quota(8))
    pool.do("node.set", "n", capacity={"cpu": 8, "rdma/ib": 1})
    for name in "xy":
        pool.do("workload.submitted", name, queue="a", pod_sets=[{"requests": {"cpu": 1, "rdma/ib": 1}}])
    assert pool.running == ["x"]


@pytest.mark.parametrize(("rules", "expected"), [(1, {"few": 3}), (2, {"few": 1, "many": 2})])
def test_from_rules_2_pods_count_only_on_the_nodes_that_name_them(rules, expected):
    pool = Driver(rules, nodes=True)
    pool.queue()
    pool.do("node.set", "few", capacity={"cpu": 8, "pods": 1})
    pool.do("node.set", "many", capacity={"cpu": 8})
    pool.submit("x", count=3)
    assert nodes_of(pool, "x") == expected


def test_work_that_runs_already_counts_once_a_cap_names_pods():
    pool = Driver()
    pool.queue()
    pool.submit("x", count=2)
    pool.queue(max={"pods": 3})
    pool.submit("y", count=2)
    pool.submit("z")
    assert pool.running == ["x", "z"]


@pytest.mark.parametrize(("preference", "flavor"), [(None, "g"), ("PreemptionOverBorrowing", "f")])
def test_a_queue_may_prefer_preempting_to_borrowing(preference, flavor):
    pool = Driver(eviction_grace_s=0)
    pool.queue("lender", cohort="c", quotas=quota(2, "g"))
    policy = {"preemption": {"within_queue": "LowerPriority"}, "when_can_borrow": "TryNextFlavor"}
    pool.queue(cohort="c", quotas=quota(0, "g") + quota(2), preference=preference, **policy)
    pool.submit("low", 2)
    pool.submit("high", 2, priority=1)
    assert pool.admissions["default/high"]["pod_sets"][0]["flavors"] == {"cpu": flavor}


@pytest.mark.parametrize(
    ("pod_sets", "reason", "words"),
    [
        ([{"topology": {"required": "rak"}}], "unknown_level", "rack"),
        ([{"topology": {"required": "rack", "preferred": "host"}}], "invalid_topology", "one of the two"),
        ([{"topology": {"slices": [{"level": "rack", "size": 3}]}}], "invalid_topology", "3 does not divide count, 4"),
        ([{"topology": {"required": "host", "slices": [{"level": "rack", "size": 2}]}}], "invalid_topology", "order"),
        ([{"topology": {"group": "g"}}] * 2, "invalid_topology", "names no level"),
        ([{"topology": {"group": "g", "required": each}} for each in ("rack", "host")], "invalid_topology", "the same"),
        ([{"min_count": 1}] * 2, "invalid_field", "only one pod set"),
        ([{"min_count": 5}], "invalid_field", "above count"),
    ],
)
def test_a_contradictory_request_is_refused_with_its_cause(pod_sets, reason, words):
    whole = [{"name": f"p{at}", "count": 4, "requests": {"cpu": 1}} | each for at, each in enumerate(pod_sets)]
    found, message = racked().rejection("workload.submitted", "x", queue="a", pod_sets=whole)
    assert (found, words in message) == (reason, True)


def test_a_pool_under_rules_1_refuses_what_it_cannot_honour():
    pod_sets = [{"requests": {"cpu": 1}, "topology": {"required": "rack"}}]
    assert Driver(1).rejection("workload.submitted", "x", pod_sets=pod_sets)[0] == "needs_upgrade"


def test_a_gang_takes_the_rack_that_its_victim_for_quota_leaves_and_evicts_nobody_else():
    pool = racked(nodes=1)
    pool.queue(quotas=quota(5), preemption={"within_queue": "LowerPriority"})
    pool.do("flavor.set", "f", topology="net")
    pool.submit("small", 1, on="r1a")
    pool.submit("big", 4, on="r2a", priority=1)
    gang(pool, "g", 4, cpu=1, priority=2, topology={"required": "rack"})
    assert (pool.running, nodes_of(pool, "g")) == (["g", "small"], {"r2a": 4})


@pytest.mark.parametrize("resource", ["pods", "lic"])
def test_running_work_is_charged_once_its_quota_counts_what_it_did_not(resource):
    pool = Driver(ignored_resources=["lic"])
    pool.queue(quotas=quota(9))
    pod_sets = [{"count": 2, "requests": {"cpu": 1, "lic": 1}}]
    pool.do("workload.submitted", "x", queue="a", pod_sets=pod_sets)
    pool.queue(quotas=[{"flavor": "f", "resources": {"cpu": {"nominal": 9}, resource: {"nominal": 2}}}])
    pool.do("pool.set", ignored_resources=[] if resource == "lic" else ["lic"])
    assert "admitted" not in pool.do("workload.submitted", "y", queue="a", pod_sets=pod_sets)
    decisions = pool.do("workload.finished", "x")
    billed = {name: n for held in decisions["released"]["spans"][0]["resources"].values() for name, n in held.items()}
    assert (billed[resource], billed["lic"], pool.running) == (2, 2, ["y"])


def racked_and_checked():
    pool = racked(nodes=1)
    pool.do("admission_check.set", "c", timeout_s=100)
    pool.queue(admission_checks=[{"name": "c"}])
    return pool


def test_room_on_a_node_that_shrinks_is_sought_again_before_the_checks_pass():
    pool = racked_and_checked()
    gang(pool, "g", 1)
    decisions = pool.do("node.set", "r1a", capacity={"cpu": 1}, labels={"rack": "r1", "host": "r1a"})
    assert decisions["quota_reserved"]["pod_sets"][0]["nodes"] == {"r2a": 1}


def test_a_move_keeps_to_the_nodes_that_a_check_has_selected():
    pool = racked_and_checked()
    gang(pool, "g", 1)
    pool.do("workload.checked", "g", check="c", state="ready", node_selector={"rack": "r1"})
    assert pool.do("workload.displaced", "g", nodes=["r1a"])["evicted"]["reason"] == "displaced"


def test_a_check_that_nobody_could_hear_of_in_an_outage_has_its_whole_timeout_afterwards():
    pool = racked_and_checked()
    pool.submit("x", late=True)
    assert pool.tick(500, late_from=pool.pool.seq) == pool.tick(600) == {}
    assert pool.tick(601)["quota_released"]["reason"] == "timeout"


def test_after_a_stock_out_it_would_rather_preempt_on_the_next_flavor():
    pool = Driver(eviction_grace_s=0)
    pool.do("admission_check.set", "c")
    checks = [{"name": "c", "flavors": ["g"]}]
    pool.queue(quotas=quota(1) + quota(1, "g"), admission_checks=checks, preemption={"within_queue": "LowerPriority"})
    pool.submit("low")
    pool.submit("high", priority=1)
    pool.do("workload.checked", "high", check="c", state="retry")
    pool.tick(10)
    assert pool.running == ["high"]


def test_a_leader_and_a_reservation_keep_off_scarce_nodes_too():
    pool = racked(racks=1, nodes=1, scarce_resources=["gpu"])
    pool.queue()
    pool.do("node.set", "gpus", capacity={"cpu": 4, "gpu": 1}, labels={"rack": "r1", "host": "gpus"})
    request = {"topology": {"required": "rack", "group": "all"}}
    pod_sets = [{"name": name, "requests": {key: 1}, **request} for name, key in (("lead", "cpu"), ("work", "gpu"))]
    pool.do("workload.submitted", "g", queue="a", pod_sets=pod_sets)
    assert nodes_of(pool, "g") == {"r1a": 1}
    pool.submit("x", on="gpus")
    pool.submit("whole", 4)
    assert pool.tick(61)["reserved"]["nodes"] == ["r1a"]
