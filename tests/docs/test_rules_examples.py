"""The numbers that the rules pages other than docs/quota.md give in prose and in tables."""

import pytest

from tests.docs.worked import Example, gpus
from tests.engine.driver import time_at

HOUR_S = 3600
WEEK_S = 7 * 24 * HOUR_S


def test_the_first_listed_group_of_the_nearest_queue_is_charged():
    pool = Example()
    pool.queue(cohort="lab")
    pool.do("limits.set", cluster_queue="a", limits=[{"groups": ["cs"]}, {"groups": ["bio"]}])
    pool.do("limits.set", cohort="lab", limits=[{"groups": ["staff"], "max_workloads": 0}])
    assert pool.job("w", 1, groups=["staff", "bio", "cs"])["admitted"]["group"] == "cs"


def test_an_application_counts_once():
    pool = Example()
    pool.queue(max_workloads=1)
    for number in range(11):
        pool.job(f"part{number}", 1, application="spark")
    assert (len(pool.running), pool.most_for("a")) == (11, 0)


def test_a_filter_matches_any_part_of_a_name():
    pool = Example()
    pool.do("placement.set", rules=[{"name": "user", "create": True, "filter": {"users": ["lab-[0-9]"]}}])
    assert pool.job("w", 1, user="my-lab-7")["admitted"]["cluster_queue"] == "root.my-lab-7"


def test_the_acls_on_a_path_add_up():
    pool, pod_sets = Example(), [{"requests": {"gpu": 1}}]
    pool.do("cohort.set", "lab", submit_acl={"groups": ["staff"]})
    pool.queue(cohort="lab", submit_acl={"users": ["u1"]})
    assert "admitted" in pool.job("one", 1, user="u1")
    assert "admitted" in pool.job("two", 1, user="u2", groups=["staff"])
    assert pool.rejection("workload.submitted", "three", queue="a", user="u3", pod_sets=pod_sets)[0] == "access_denied"


@pytest.mark.parametrize(
    ("order", "gpu", "pods", "nodes"),
    [("binpack", 1, 1, ["n1"]), ("spread", 1, 1, ["n2"]), ("binpack", 2, 2, ["n2"]), ("binpack", 2, 3, [])],
)
def test_where_pods_go(order, gpu, pods, nodes):
    pool = Example(nodes=True, node_order=order)
    pool.gpu_nodes(n1=4, n2=4)
    pool.queue()
    pool.job("first", 3)
    pool.job("next", gpu, pods)
    assert pool.nodes_of("next") == nodes


def test_the_back_off_doubles_until_the_fifth_attempt_fails():
    pool = Example()
    pool.queue()
    pool.job("w", 1)
    for back_off_s in (10, 20, 40, 80):
        assert pool.do("workload.lost", "w")["released"]["not_before"] == time_at(pool.seconds + back_off_s)
        pool.tick(pool.seconds + back_off_s)
    assert pool.do("workload.lost", "w")["ended"]["reason"] == "max_attempts"


def test_work_is_adopted_beyond_quota():
    pool = Example()
    pool.queue(quotas=gpus(8))
    pool.do("workload.adopted", "old", cluster_queue="a", pod_sets=[{"requests": {"gpu": 10}}])
    assert (pool.running, pool.most_for("a")) == (["old"], 0)


def test_the_bill_of_late_work_counts_from_the_tick():
    pool = Example()
    pool.queue()
    late_from = pool.pool.seq + 1
    for name in ("kept", "gone"):
        pool.job(name, 1, at=600, late=True)
    (span,) = pool.do("workload.finished", "gone", at=2400, late=True)["released"]["spans"]
    assert span["from"] == span["to"]
    pool.tick(HOUR_S, late_from=late_from)
    assert pool.do("workload.finished", "kept", at=2 * HOUR_S)["released"]["spans"][0]["from"] == time_at(HOUR_S)


def test_the_nearest_bound_counts():
    pool = Example()
    pool.do("cohort.set", "lab", max_priority=5)
    pool.queue(cohort="lab", max_priority=10)
    assert "admitted" in pool.job("w", 1, priority=10)


def test_recent_usage_halves_in_each_half_life():
    pool = Example(usage_half_life_s=WEEK_S)
    pool.queue()
    pool.job("w", 80, user="u1")
    pool.do("workload.finished", "w", at=HOUR_S)
    usage, now_ms = pool.pool.state.recent_usage, pool.pool.time_ms
    held = [usage.held(("user", "a", "u1"), now_ms + weeks * WEEK_S * 1000)["gpu"] for weeks in range(3)]
    assert [round(each / (1000 * 1000 * HOUR_S)) for each in held] == [80, 40, 20]


@pytest.mark.parametrize(("hours", "starts"), [(3, True), (4, False)])
def test_only_work_that_ends_in_time_starts_before_a_window(hours, starts):
    pool = Example(nodes=True)
    pool.gpu_nodes(n1=4)
    pool.queue()
    pool.do("window.set", "course", nodes=["n1"], until=time_at(6 * HOUR_S), **{"from": time_at(3 * HOUR_S)})
    assert ("admitted" in pool.job("w", 1, max_runtime_s=hours * HOUR_S)) == starts


def racks(**fields):
    pool = Example(nodes=True, topology="net", eviction_grace_s=0)
    pool.do("topology.set", "net", levels=["block", "rack"])
    pool.gpu_nodes({"block": "b1", "rack": "r1"}, n1=4, n2=4, n3=4)
    pool.gpu_nodes({"block": "b1", "rack": "r2"}, n4=4, n5=4, n6=4)
    pool.queue(**fields)
    return pool


@pytest.mark.parametrize(
    ("pods", "topology", "nodes"),
    [
        (1, {"required": "rack"}, ["n3"]),
        (2, {"required": "rack"}, ["n4", "n5"]),
        (4, {"required": "rack"}, []),
        (4, {"preferred": "rack"}, ["n3", "n4", "n5", "n6"]),
        (4, {"required": "block", "slices": [{"level": "rack", "size": 2}]}, []),
    ],
)
def test_what_a_further_gang_gets(pods, topology, nodes):
    pool = racks()
    pool.job("train", 4, 2, topology={"required": "rack"})
    pool.job("further", 4, pods, topology=topology)
    assert pool.nodes_of("further") == nodes


def test_low_priority_counts_before_few_victims():
    pool = racks(preemption={"within_queue": "LowerPriority"})
    for name in ("one", "two", "three"):
        pool.job(name, 4, priority=1)
    pool.job("large", 4, 3, priority=5)
    pool.job("urgent", 4, 3, priority=10, topology={"required": "rack"})
    assert pool.running == ["large", "urgent"]


def test_a_retry_falls_through_to_the_next_flavor():
    pool = Example()
    pool.do("admission_check.set", "autoscaler")
    pool.queue(quotas=gpus(8, "spot") + gpus(8, "on-demand"), admission_checks=[{"name": "autoscaler"}])
    pool.job("w", 1)
    pool.do("workload.checked", "w", check="autoscaler", state="retry")
    assert pool.tick(10)["quota_reserved"]["pod_sets"][0]["flavors"] == {"gpu": "on-demand"}


def test_a_cap_counts_pods():
    pool = Example()
    pool.queue(max={"pods": 10})
    for name, pods in (("gang", 8), ("three", 3), ("two", 2)):
        pool.job(name, 1, pods)
    assert pool.running == ["gang", "two"]


@pytest.mark.parametrize(("listed", "most"), [("users", 10), ("groups", 4)])
def test_every_user_has_the_allowance_of_the_star_and_groups_share_it(listed, most):
    pool = Example()
    pool.queue()
    pool.do("limits.set", cluster_queue="a", limits=[{listed: ["*"], "max_resources": {"gpu": 10}}])
    pool.job("w", 6, user="u1", groups=["bio"])
    assert pool.most_for("a", user="u2", groups=["cs"]) == most


@pytest.mark.parametrize(("owner", "most"), [({"users": ["u1"]}, 2), ({"groups": ["bio"]}, 8)])
def test_a_new_limit_counts_a_users_running_work_but_not_a_groups(owner, most):
    pool = Example()
    pool.queue()
    pool.job("w", 6, user="u1", groups=["bio"])
    pool.do("limits.set", cluster_queue="a", limits=[owner | {"max_resources": {"gpu": 8}}])
    assert pool.most_for("a", user="u1", groups=["bio"]) == most


def test_the_node_that_is_empty_soonest_is_reserved():
    pool = Example(nodes=True)
    pool.gpu_nodes(n1=4, n2=4)
    pool.queue()
    for name, hours in (("longer", 2), ("shorter", 1)):
        pool.job(name, 3, max_runtime_s=hours * HOUR_S)
    pool.job("whole", 4)
    assert pool.tick(60)["reserved"]["nodes"] == ["n2"]


def test_a_reservation_gives_way_to_higher_priority():
    pool = Example(nodes=True)
    pool.gpu_nodes(n1=4)
    pool.queue()
    pool.job("old", 3)
    for name, priority, at in (("low", 0, 0), ("high", 5, 60)):
        pool.job(name, 4, priority=priority)
        pool.tick(at + 60)
        assert pool.reserved == {"n1": f"default/{name}"}


@pytest.mark.parametrize(("asked_s", "given_s"), [(10, 30), (600, 600), (2 * HOUR_S, HOUR_S)])
def test_a_workloads_own_grace(asked_s, given_s):
    pool = Example()
    pool.queue()
    pool.job("w", 1, eviction_grace_s=asked_s)
    pool.do("workload.cancelled", "w")
    assert ["released" in pool.tick(at) for at in (given_s - 1, given_s)] == [False, True]


def test_work_that_never_starts_is_evicted_and_backs_off():
    pool = Example(start_timeout_s=300, eviction_grace_s=0)
    pool.queue()
    pool.job("w", 1)
    assert "evicted" not in pool.tick(300)
    assert pool.tick(301)["evicted"]["reason"] == "start_timeout"
    assert ["admitted" in pool.tick(at) for at in (310, 311)] == [False, True]


def test_a_third_may_not_wait_where_two_may():
    pool = Example()
    pool.queue(quotas=gpus(1), max_waiting=2)
    for name in ("running", "first", "second"):
        pool.job(name, 1)
    assert "2" in pool.rejection("workload.submitted", "third", queue="a", pod_sets=[{"requests": {"gpu": 1}}])[1]


@pytest.mark.parametrize(("borrower", "evicts"), [("speech", True), ("outside", False)])
def test_a_fence_keeps_preemption_within_its_cohort(borrower, evicts):
    pool = Example()
    pool.do("cohort.set", "lab", parent="company", preemption_fence=True)
    pool.queue("vision", cohort="lab", quotas=gpus(8), preemption={"reclaim": "Any"})
    pool.queue(borrower, cohort="lab" if borrower == "speech" else "company", quotas=gpus(0))
    pool.job("borrowed", 8, queue=borrower)
    assert ("evicted" in pool.job("own", 8, queue="vision")) == evicts


def test_a_spent_budget_drains_work_without_a_time_limit():
    pool = Example()
    pool.queue()
    pool.do("budget.set", "grant", cluster_queue="a", hours={"gpu": 8}, when_spent="Drain")
    pool.job("w", 4)
    assert ["evicted" in pool.tick(at) for at in (2 * HOUR_S - 1, 2 * HOUR_S)] == [False, True]


@pytest.mark.parametrize(("group", "leader"), [("team", "n6"), (None, "n3")])
def test_a_group_shares_one_rack(group, leader):
    pool, topology = racks(), {"required": "rack", "group": group}
    pool.job("train", 4, 2, topology={"required": "rack"})
    sizes = {"leader": 1, "workers": 2}
    pod_sets = [{"name": name, "count": n, "requests": {"gpu": 4}, "topology": topology} for name, n in sizes.items()]
    admitted = pool.do("workload.submitted", "further", queue="a", pod_sets=pod_sets)["admitted"]
    assert {node for each in admitted["pod_sets"] for node in each["nodes"]} == {"n4", "n5", leader}
