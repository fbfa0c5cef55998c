import typing
from pathlib import Path

import pytest

from fairlog.engine.model import state
from fairlog.engine.validation.rejections import Reason
from tests.engine.driver import Driver, quota

POD = {"requests": {"cpu": 1}}
BOTH = {"cpu": {"nominal": 1}, "memory": {"nominal": 1}}
FINISHED = {"type": "workload.finished", "name": "runs"}
ANSWER = {"type": "workload.checked", "check": "c", "state": "ready"}
TWO_LEVELS = {"required": "rack", "preferred": "rack"}
GUARANTEED = {"type": "cluster_queue.set", "name": "r", "cohort": "c2", "guaranteed": {"cpu": 1}}
GT = [{"match_expressions": [{"key": "k", "operator": "Gt", "values": ["many"]}]}]


def submitted(**fields):
    return {"type": "workload.submitted", "name": "new", "queue": "a", "pod_sets": [POD], **fields}


def adopted(**fields):
    return submitted(type="workload.adopted", **{"cluster_queue": "a", **fields})


def queue(**fields):
    return {"type": "cluster_queue.set", "name": "q", **fields}


def rule(**fields):
    return {"type": "placement.set", "rules": [fields]}


def batch(*events):
    return {"type": "batch", "events": events}


def bounded(**bounds):
    local = {"type": "local_queue.set", "name": "q", "cluster_queue": "q"}
    return batch(queue(**bounds), local, submitted(queue="q", priority=1, max_runtime_s=6))


WINDOW = {"type": "window.set", "name": "w", "from": "2026-01-01T00:00:00Z", "until": "2026-02-01T00:00:00Z"}
INTO_CREATED = adopted(name="old", cluster_queue="root.a", pod_sets=[{**POD, "nodes": {"n": 1}}])
REJECTED = [
    ("invalid_topology", "pod_sets[0].topology", submitted(pod_sets=[POD | {"topology": TWO_LEVELS}])),
    ("unknown_level", "pod_sets[0].topology", submitted(pod_sets=[POD | {"topology": {"required": "row"}}])),
    ("not_awaited", "events[1].check", batch(submitted(), {**ANSWER, "name": "new"})),
    ("too_many_resources", "pod_sets", submitted(pod_sets=[{"requests": {f"r{n}": 1 for n in range(257)}}])),
    ("not_a_member", "account", submitted(groups=["g"], account="other")),
    ("unknown_dependency", "after[0].name", submitted(after=[{"name": "new"}])),
    ("runtime_too_long", "events[2].max_runtime_s", bounded(max_runtime_s=5)),
    ("priority_too_high", "events[2].priority", bounded(max_priority=0)),
    ("too_many_waiting", "events[2].queue", bounded(max_waiting=0)),
    ("invalid_field", "default_runtime_s", queue(default_runtime_s=9, max_runtime_s=5)),
    ("invalid_field", "cluster_queue", {"type": "budget.set", "name": "b", "hours": {"cpu": 1}}),
    ("invalid_field", "hours", {"type": "budget.set", "name": "b", "user": "u", "hours": {}}),
    ("invalid_field", "from", {**WINDOW, "from": "Monday"}),
    ("invalid_field", "until", {**WINDOW, "from": "2027-01-01T00:00:00Z"}),
    ("invalid_field", "nodes", WINDOW),
    ("unknown_rules", "rules", {"type": "pool.upgraded", "rules": 99}),
    ("access_denied", "user", submitted(queue="closed", user="u")),
    ("already_live", "name", submitted(name="runs")),
    ("already_live", "events[1].name", batch(submitted(), submitted())),
    ("cohort_loop", "parent", {"type": "cohort.set", "name": "c1", "parent": "c5"}),
    ("cohort_loop", "parent", {"type": "cohort.set", "name": "self", "parent": "self"}),
    ("cohorts_too_deep", "parent", {"type": "cohort.set", "name": "c33", "parent": "c32"}),
    ("cohorts_too_deep", "parent", {"type": "cohort.set", "name": "c1", "parent": "c0"}),
    ("duplicate_pod_set", "pod_sets[1].name", submitted(pod_sets=[POD, POD])),
    ("empty_request", "pod_sets[0].requests", submitted(pod_sets=[{"requests": {"cpu": 0}}])),
    ("invalid_batch", "events[0].pool", batch(submitted(pool="other"))),
    ("invalid_field", "time", submitted(time="yesterday")),
    ("invalid_field", "pod_sets[0].count", submitted(pod_sets=[{**POD, "count": 0}])),
    ("invalid_field", "pod_sets[0].requests", submitted(pod_sets=[{"requests": {"": 1}}])),
    ("invalid_field", "pod_sets[0].node_affinity[0]", submitted(pod_sets=[{**POD, "node_affinity": GT}])),
    ("invalid_field", "priority", submitted(priority=3, priority_class="high")),
    ("invalid_field", "cohort", {"type": "limits.set", "limits": []}),
    ("invalid_field", "pod_sets[0].count", {"type": "workload.resized", "name": "runs", "pod_sets": [{"count": 2}]}),
    ("invalid_field", "pod_sets[0].nodes", adopted()),
    ("invalid_rule", "rules[0].value", rule(name="tag")),
    ("invalid_rule", "rules[0].parent", rule(name="fixed", value="root.a", parent={"name": "user"})),
    ("invalid_rule", "rules[0].filter.users", rule(name="user", filter={"users": ["(a"]})),
    ("lending_above_nominal", "quotas[0].resources.cpu.lending_limit", queue(quotas=quota(1, lending_limit=2))),
    ("nodes_disabled", "events[2].type", batch(FINISHED, {"type": "pool.set"}, {"type": "node.deleted", "name": "n"})),
    ("not_live", "name", {"type": "workload.finished", "name": "runs", "namespace": "other"}),
    ("not_placed", "events[1].queue", batch(rule(name="provided"), submitted())),
    ("overlapping_flavors", "quotas[1].resources", queue(quotas=[*quota(1), {"flavor": "g", "resources": BOTH}])),
    ("quotas_and_guaranteed", "guaranteed", batch(queue(cohort="c9", quotas=quota(1)), GUARANTEED)),
    ("repeated_id", "events[1].id", batch(submitted(), {"type": "flavor.set", "name": "f", "id": "taken"})),
    ("stale_attempt", "attempt", {"type": "workload.finished", "name": "runs", "attempt": 2}),
    ("stale_uid", "uid", {"type": "workload.finished", "name": "runs", "uid": 9}),
    ("too_many_pods", "pod_sets[1].count", submitted(pod_sets=[{**POD, "count": 100_000}, {**POD, "name": "b"}])),
    ("unknown_node", "pod_sets[0].nodes", adopted(pod_sets=[{**POD, "nodes": {"m": 1}}])),
    ("unknown_priority_class", "priority_class", submitted(priority_class="hihg")),
    ("unknown_queue", "cluster_queue", adopted(cluster_queue="nowhere")),
    ("unknown_queue", "events[2]", batch(rule(name="provided", create=True), submitted(), INTO_CREATED)),
    ("too_many_pods", "pod_sets", submitted(pod_sets=[{**POD, "name": f"p{index}"} for index in range(257)])),
    ("access_denied", "events[1].user", batch(rule(name="local_queue"), submitted(queue="closed"))),
    ("work_is_running", "nodes", {"type": "pool.set", "nodes": False}),
    ("work_is_running", "queue", {"type": "workload.updated", "name": "runs", "queue": "b"}),
    ("work_is_running", "pod_sets", {"type": "workload.updated", "name": "runs", "pod_sets": [{**POD, "count": 2}]}),
    ("wrong_phase", "type", {"type": "workload.released", "name": "runs"}),
]  # fmt: skip


@pytest.fixture(scope="module")
def pool():
    pool = Driver(nodes=True)
    pool.queue()
    pool.queue("closed", submit_acl={"groups": ["staff"]})
    pool.nodes(n=4)
    pool.do("topology.set", "net", levels=["rack"])
    pool.do("priority_class.set", "high", value=9, id="taken")
    for depth in range(1, 33):
        pool.do("cohort.set", f"c{depth}", parent=f"c{depth - 1}" if depth > 1 else None)
    pool.submit("runs")
    return pool


@pytest.mark.parametrize(("reason", "field", "event"), REJECTED)
def test_a_rejection_has_a_stable_code_and_names_the_field_and_the_cure(pool, reason, field, event):
    (decision,) = pool.send(event)
    assert decision["reason"] == reason
    assert decision["message"].startswith(field)
    assert "; " in decision["message"]


def test_every_code_is_tested_and_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "events.md").read_text()
    in_test_time = {"needs_upgrade", "over_budget"}
    assert {reason for reason, _, _ in REJECTED} | in_test_time == set(typing.get_args(Reason))
    assert [reason for reason in typing.get_args(Reason) if f"`{reason}`" not in manual] == []


def test_a_total_may_exceed_what_can_be_written():
    pool = Driver()
    pool.queue()
    pool.submit("vast", 2**63, count=100_000)
    (span,) = pool.do("workload.finished", "vast")["released"]["spans"]
    assert span["resources"] == {"": {"cpu": str(2**63 * 100_000)}}


def test_only_the_latest_accepted_ids_are_remembered(monkeypatch):
    monkeypatch.setattr(state, "REMEMBERED_IDS", 2)
    pool = Driver()
    pool.rejection("workload.finished", "nobody", id="1")
    for event_id in "123":
        assert pool.do("flavor.set", "f", id=event_id) == {}
    assert pool.do("flavor.set", "f", id="2")["duplicate"]["of"] == 3
    assert pool.do("flavor.set", "f", id="1") == {}


def test_a_batch_sent_again_is_a_duplicate_by_its_events_ids():
    pool = Driver()
    events = [{"type": "flavor.set", "name": name, "id": name} for name in "fg"]
    pool.do("batch", events=events)
    assert pool.do("batch", events=events)["duplicate"]["of"] == 1


def test_one_batch_can_take_a_tree_from_quotas_to_guarantees():
    pool = Driver()
    for name in "ab":
        pool.queue(name, cohort="c", quotas=quota(1))
    assert pool.do("batch", events=[queue(name=name, cohort="c", guaranteed={"cpu": 1}) for name in "ab"]) == {}
