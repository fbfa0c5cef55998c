"""Each kind of wait, with its numbers."""

import json

import pytest

from fairlog.engine.pool import Effort, Pool
from fairlog.explain import forecast
from fairlog_schemas.quantity import Quantity
from tests.engine.test_effort import calls_of
from tests.explain.support import at, codes, job, node, pool_of, queue, record, starts_after, why
from tests.support.commands import ROOT

NODES = {"type": "pool.set", "nodes": True}
OWN = {"within_queue": "LowerPriority"}


def limits(**limit):
    return {"type": "limits.set", "cluster_queue": "a", "limits": [limit]}


def report(kind, name, **fields):
    return {"type": f"workload.{kind}", "name": name, **fields}


def summaries(found):
    return [remedy.summary for remedy in found.remedies]


def test_a_holder_is_running_only_once_it_has_started():
    pool = pool_of(queue("a", 2), job("begun", 1), job("told", 1), report("started", "begun"), job("w", 1))
    assert [each.state for each in why(pool, "w").reasons[0].holders] == ["running", "admitted"]


def test_a_full_quota_names_its_holders_the_start_and_the_exact_changes():
    pool = pool_of(
        queue("a", 4, cohort="lab"),
        queue("b", 4, cohort="lab"),
        job("big", 5, "b", user="u2", max_runtime_s=600),
        job("small", 2, user="u1", max_runtime_s=900),
        job("w", 1, count=3),
    )
    found = why(pool, "w")
    quota = found.reasons[0]
    assert (codes(found), found.outlook, found.place) == (["quota", "preemption_off"], "not_yet", 1)
    assert (quota.flavor, quota.resource, quota.need, quota.free) == ("f", "cpu", Quantity(3), Quantity(1))
    assert [(each.workload, each.until) for each in quota.holders] == [
        ("default/big", at(600)),
        ("default/small", at(900)),
    ]
    assert found.estimated_start == at(600)
    assert summaries(found) == [
        "raise the nominal quota of ClusterQueue a to 6 cpu of flavor f",
        "ask for 1 pod instead of 3",
        "let default/small finish",
    ]


def test_a_borrowing_limit_is_named_where_it_binds_and_only_its_queue_is_blamed():
    pool = pool_of(
        queue("a", {"nominal": 2, "borrowing_limit": 1}, cohort="lab"),
        queue("b", 10, cohort="lab"),
        *(job("theirs", 4, "b"), job("ours", 2), job("w", 2)),
    )
    found = why(pool, "w")
    assert "borrowing_limit 1" in found.summary
    assert [each.workload for each in found.reasons[0].holders] == ["default/ours"]
    assert summaries(found)[0] == "raise the borrowing_limit of ClusterQueue a to 2 cpu of flavor f"
    assert found.estimated_start is None


def test_raising_a_wildcard_limit_helps_only_that_user():
    pool = pool_of(
        queue("a"),
        limits(users=["*"], max_resources={"cpu": 4}),
        *(job(name, 3, user=user) for name, user in [("v1", "u2"), ("v2", "u2"), ("first", "u1"), ("w", "u1")]),
    )
    found = why(pool, "w")
    (limit,) = found.reasons
    assert (limit.code, limit.user, limit.limit, limit.free) == ("user_limit", "u1", Quantity(4), Quantity(1))
    assert [each.workload for each in limit.holders] == ["default/first"]
    assert found.remedies[0].summary == "raise the limit of user u1 in ClusterQueue a to 6 cpu"
    assert found.remedies[0].also_starts == ()


def test_every_node_is_counted_once_by_the_first_test_that_it_fails():
    here = {"labels": {"zone": "x"}}
    pool = pool_of(
        NODES,
        queue("a"),
        node("full", 4, **here),
        job("filler", 4),
        node("elsewhere", 4),
        node("tainted", 4, taints=[{"key": "k", "effect": "NoSchedule"}], **here),
        node("tiny", 1, **here),
        node("shut", 4, **here),
        {"type": "node.cordoned", "name": "shut"},
        node("open", 4, **here),
        job("w", 4, count=2, pods={"node_selector": {"zone": "x"}}),
    )
    found = why(pool, "w")
    reason = found.reasons[0]
    assert reason.nodes == dict.fromkeys(
        ["node_selector", "taints", "too_small:cpu", "cordoned", "no_room:cpu", "usable"], 1
    )
    assert (reason.need, reason.free) == (Quantity(2), Quantity(1))
    assert codes(found) == ["nodes", "cannot_reserve", "preemption_off"]
    assert summaries(found)[0] == "uncordon node shut"
    assert "drop the node_selector of pod set main" in summaries(found)


def test_a_restored_pool_knows_when_a_reservation_starts_and_who_is_kept_off_it():
    events = [NODES, queue("a"), node("n", 4), job("r", 2, max_runtime_s=500), job("big", 4, max_runtime_s=100)]
    decided = pool_of(*events, {"type": "clock.ticked", "time": at(60)}, job("long", 2, max_runtime_s=9000))
    pool = Pool.restore(decided.snapshot())
    holder, kept_off = why(pool, "big"), why(pool, "long")
    assert [(each.code, each.until) for each in holder.reasons][1] == ("has_reservation", at(500))
    assert kept_off.reasons[0].nodes == {"reserved": 1}
    assert "reserved for default/big" in kept_off.summary
    assert (holder.estimated_start, kept_off.estimated_start) == (at(500), at(600))


def test_a_strict_line_names_who_is_ahead_and_skips_those_at_a_limit():
    pool = pool_of(
        queue("a", 4, strategy="StrictFIFO"),
        limits(users=["u1"], max_workloads=0),
        *(job("r", 3), job("limited", 1, user="u1"), job("head", 2), job("w", 1)),
    )
    found = why(pool, "w")
    assert (codes(found), found.reasons[0].workloads, found.place) == (["behind_in_line"], ("default/head",), 2)
    assert summaries(found)[0] == "raise its priority to 1"


def test_work_that_can_never_fit_blocks_a_strict_line_for_good():
    pool = pool_of(queue("a", 4, strategy="StrictFIFO"), job("huge", 9), job("w", 1))
    found = why(pool, "w")
    assert (codes(found), found.outlook) == (["line_blocked"], "never")
    assert "suspend default/huge" in summaries(found)


def test_a_head_that_can_never_fit_blocks_its_line_only_until_its_owner_reaches_a_limit():
    ahead = [limits(users=["u1"], max_workloads=1), job("huge", 9, user="u1"), job("w", 1, user="u2")]
    events = [queue("a", 4, strategy="StrictFIFO"), *ahead]
    found = why(pool_of(*events), "w")
    assert (codes(found), found.outlook, found.reasons[0].permanent) == (["line_blocked"], "not_yet", False)
    assert "unless it reaches a limit" in found.reasons[0].message
    assert pool_of(*events, job("urgent", 1, user="u1", priority=1)).state.workloads["default/w"].attempt


def pool_from(name):
    return pool_of(*map(json.loads, (ROOT / f"tests/fixtures/scheduling/{name}.jsonl").read_text().splitlines()))


def test_a_shortage_names_the_pod_set_and_those_that_it_adds_to():
    found = why(pool_from("explain-podset-sum"), "tune")
    assert "12 gpu of flavor hall (pod set crew, beside chief)" in found.reasons[0].message
    assert "ask for 1 pod instead of 2 in pod set crew" in summaries(found)


def test_a_taint_is_named_and_tolerating_it_starts_the_workload():
    found = why(pool := pool_from("taint"), "mine")
    assert "tainted maintenance:NoSchedule, which pod set main does not tolerate" in found.reasons[0].message
    (remedy,) = [each for each in found.remedies if each.summary == "let pod set main tolerate maintenance"]
    assert starts_after(pool, "default/mine", remedy)


@pytest.mark.parametrize(
    ("runtime", "code", "start"),
    [({"max_runtime_s": 100}, "would_delay_first", at(150)), ({}, "no_backfill_window", None)],
)
def test_a_backfill_line_says_why_work_may_not_pass(runtime, code, start):
    events = [job("r", 3, **runtime), job("first", 4, max_runtime_s=50), job("w", 1, max_runtime_s=200)]
    found = why(pool_of(queue("a", 4, strategy="Backfill"), *events), "w")
    assert (codes(found), found.reasons[0].workloads, found.estimated_start) == ([code], ("default/first",), start)


STOPPED = {"type": "local_queue.set", "name": "a", "cluster_queue": "a", "stop_policy": "Hold"}
TAINTED = {"type": "flavor.set", "name": "f", "node_taints": [{"key": "spot", "effect": "NoSchedule"}]}
GPU_JOB = job("w", 1, pods={"requests": {"gpu": 1}})


@pytest.mark.parametrize(
    ("events", "code", "remedy"),
    [
        ([queue("main"), job("w", 1, "mian")], "no_local_queue", "move it to queue main"),
        ([queue("a"), job("w", 1, None)], "no_queue_named", "move it to queue a"),
        ([queue("a")[0], job("w", 1)], "no_cluster_queue", "create ClusterQueue a with a max of 1 cpu"),
        ([queue("a"), STOPPED, job("w", 1)], "local_queue_stopped", "set stop_policy None on LocalQueue default/a"),
        ([queue("a", stop_policy="Hold"), job("w", 1)], "queue_stopped", "set stop_policy None on ClusterQueue a"),
        ([queue("a", 1), {"type": "flavor.deleted", "name": "f"}, job("w", 1)], "flavor_missing", "create flavor f"),
        (
            [queue("a"), job("w", 1), report("updated", "w", active=False), report("released", "w")],
            "suspended",
            "resume it",
        ),
        (
            [queue("a", namespace_selector={"match_labels": {"team": "x"}}), job("w", 1)],
            "namespace_not_selected",
            "label namespace default team=x",
        ),
        (
            [job("w", 1, user="u1"), queue("a", submit_acl={"users": ["u2"]})],
            "access_denied",
            "add user u1 to the submit_acl of ClusterQueue a",
        ),
        ([queue("a", 4), TAINTED, job("w", 1)], "flavor_mismatch", "let pod set main tolerate spot"),
        ([queue("a", 4), GPU_JOB], "resource_not_offered", "list gpu in the quotas of ClusterQueue a and raise"),
        ([queue("a", 4), job("w", 5)], "quota", "raise the nominal quota of ClusterQueue a to 5 cpu"),
        ([queue("a", max={"cpu": 2}), job("w", 3)], "cap", "raise the cap of ClusterQueue a to 3 cpu"),
        (
            [queue("a"), limits(groups=["g"], max_workloads=0), job("w", 1, groups=["g"])],
            "group_limit",
            "raise the limit of group g in ClusterQueue a to 1 workload",
        ),
        ([NODES, queue("a"), node("n", 2), job("w", 2, count=3)], "nodes", "add 2 nodes like n"),
    ],
)
def test_what_no_waiting_will_cure_is_never_and_has_a_cure(events, code, remedy):
    pool = pool_of(*events)
    found = why(pool, "w")
    assert (codes(found), found.outlook, found.estimated_start) == ([code], "never", None)
    assert summaries(found)[0].startswith(remedy)
    assert starts_after(pool, "default/w", found.remedies[0])


def test_a_back_off_ends_by_itself_unless_the_work_has_nowhere_left_to_go():
    events = [NODES, queue("a"), node("n", 2), job("w", 1)]
    found = why(pool_of(*events, report("lost", "w")), "w")
    assert (codes(found), found.outlook, found.estimated_start) == (["backing_off"], "not_yet", at(10))
    found = why(pool_of(*events, report("lost", "w", avoid_nodes=["n"])), "w")
    assert (found.outlook, found.reasons[1].nodes) == ("never", {"avoid_nodes": 1})


@pytest.mark.parametrize(
    ("policy", "others", "code"),
    [
        ({}, [job("r", 4)], "preemption_off"),
        (OWN, [job("r", 4, priority=5)], "no_victims"),
        (OWN, [job("r", 3, priority=5), job("low", 1)], "too_few_victims"),
    ],
)
def test_it_says_why_it_cannot_preempt(policy, others, code):
    found = why(pool_of(queue("a", 4, preemption=policy), *others, job("w", 2, priority=1)), "w")
    assert codes(found) == ["quota", code]
    by_priority = [(each.summary, each.evicts) for each in found.remedies if "priority" in each.summary]
    assert by_priority == ([("raise its priority to 6", ("default/r",))] if policy else [])


def test_preemptor_and_victim_each_name_the_other_and_the_victim_remembers():
    events = [queue("a", 4, preemption=OWN), job("low", 4), job("high", 4, priority=1)]
    pool = pool_of(*events)
    preemptor, victim = why(pool, "high"), why(pool, "low")
    assert (codes(preemptor), preemptor.reasons[0].workloads) == (["awaiting_victims"], ("default/low",))
    assert (preemptor.estimated_start, summaries(preemptor)) == (at(30), ["let evicted default/low stop"])
    assert "preempted by default/high under the rule within_queue" in victim.summary
    later = Pool.restore(pool_of(*events, report("released", "low")).snapshot())
    assert [(each.by, each.rule) for each in why(later, "low").evictions] == [("default/high", "within_queue")]
    assert "admitted to ClusterQueue a with flavor f" in why(later, "high").summary


def test_a_remedy_gets_past_the_rivals_who_would_take_the_room():
    pool = pool_of(queue("a", 4), job("r", 4), *(job(f"rival{number}", 2) for number in range(50)), job("w", 2))
    assert why(pool, "w").remedies[0].steps == (
        "raise the nominal quota of ClusterQueue a to 6 cpu of flavor f",
        "raise its priority to 1",
    )


def test_after_a_failed_pass_it_says_that_nothing_is_in_the_way():
    pool = pool_of(queue("a"))
    pool.decide(record(job("w", 1)), None, effort=Effort.APPLY_ONLY)
    found = why(pool, "w")
    assert (codes(found), summaries(found)) == (["ready"], ["send any event"])


def test_pod_sets_that_fit_only_one_at_a_time_never_start():
    pod_sets = [{"name": name, "requests": {"cpu": 4}} for name in ("main", "side")]
    found = why(pool_of(NODES, queue("a"), node("n", 6), job("w", 1, pod_sets=pod_sets)), "w")
    assert (found.outlook, found.reasons[0].pod_set, summaries(found)[0]) == ("never", "side", "add 1 node like n")


def test_a_budget_that_is_renewed_for_ever_does_not_keep_the_forecast_going():
    renewed = {"type": "budget.set", "name": "grant", "user": "u1", "hours": {"cpu": 99}, "period": "day"}
    pool = pool_of(*queue("a", 1), renewed, job("endless", 1, user="u1"), job("waits", 1))
    assert calls_of(forecast, "decide", lambda: why(pool, "waits")) == 500
