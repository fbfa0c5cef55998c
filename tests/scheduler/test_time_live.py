"""A budget, a protection and a window each act with nothing but the scheduler's own ticks."""

import json
import time

from fairlog_schemas.times import format_time
from tests.support import eventually


def test_time_alone_drains_a_budget_ends_a_protection_and_opens_and_closes_a_window(fairlog, spawn, tmp_path):
    def apply(*events):
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, events)))
        fairlog("apply", tmp_path / "in.jsonl", "--comment", "ticket 7", check=True)

    def work(name, resource, **fields):
        pod_sets = [{"requests": {resource: 1}}]
        return {"type": "workload.submitted", "name": name, "queue": "q", "user": name, "pod_sets": pod_sets, **fields}

    def get(kind):
        return json.loads(fairlog("get", kind, "-o", "json").stdout)["items"]

    def decisions(kind):
        entries = map(json.loads, fairlog("ledger").stdout.splitlines())
        ticks = [entry for entry in entries if entry["event"]["type"] == "clock.ticked"]
        return [each for entry in ticks for each in entry["decisions"] if each["type"] == kind]

    spawn("scheduler")
    spawn("projector")
    eventually(lambda: fairlog("get", "pools").returncode == 0, interval_s=0.5)
    apply(
        {"type": "pool.set", "nodes": True, "eviction_grace_s": 0, "usage_half_life_s": 3600},
        {"type": "cluster_queue.set", "name": "q", "min_runtime_s": 2, "preemption": {"within_queue": "LowerPriority"}},
        {"type": "local_queue.set", "name": "q", "cluster_queue": "q"},
        {"type": "budget.set", "name": "b", "user": "spender", "hours": {"a": "1m"}, "when_spent": "Drain"},
        *({"type": "node.set", "name": name, "capacity": {name: 1}} for name in "abc"),
    )
    work_for_each = [work("spender", "a"), work("low", "b"), work("bystander", "c")]
    apply({"type": "batch", "events": work_for_each})
    now_ms = time.time_ns() // 10**6
    times = {"from": format_time(now_ms + 2000), "until": format_time(now_ms + 600_000)}
    apply({"type": "window.set", "name": "w", "nodes": ["c"], **times})
    eventually(lambda: {"budget", "window"} <= {each["reason"] for each in decisions("evicted")})
    assert [(each["name"], each["left"]) for each in get("budgets")] == [("b", 0)]
    assert "spender" in [each["name"] for each in get("shares")]
    assert eventually(lambda: get("windows")[0]["is_open"])

    window = {"type": "window.set", "name": "w", "nodes": ["c"], **times, "until": format_time(now_ms + 2001)}
    young = [{"type": "workload.finished", "name": "low"}, work("young", "b")]
    (tmp_path / "in.jsonl").write_text(
        "\n".join(map(json.dumps, [window, {"type": "batch", "events": young}, work("high", "b", priority=1)]))
    )
    fairlog("publish", tmp_path / "in.jsonl", check=True)
    eventually(lambda: {"default/high", "default/bystander"} <= {each["workload"] for each in decisions("admitted")})
    assert ": ticket 7" in fairlog("history", "config").stdout
    assert "set max_priority" in fairlog("status").stdout
    fairlog("verify", check=True)
