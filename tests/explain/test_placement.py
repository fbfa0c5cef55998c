"""What `explain` says of topology, least counts and admission checks."""

from fairlog.explain.dry_run import dry_run
from tests.explain.support import at, codes, job, node, pool_of, queue, record, starts_after, why

NET = {"type": "topology.set", "name": "net", "levels": ["rack", "host"]}
RACKS = [
    NET,
    {"type": "pool.set", "nodes": True, "topology": "net"},
    *queue("a"),
    *(node(name, 4, labels={"rack": name[:2], "host": name}) for name in ("r1a", "r1b", "r2a", "r2b")),
]
IN_ONE_RACK = {"topology": {"required": "rack"}}


def on(host):
    return {"node_selector": {"host": host}}


def summaries(pool, name):
    found = why(pool, name)
    assert all(starts_after(pool, f"default/{name}", remedy) for remedy in found.remedies)
    return [remedy.summary for remedy in found.remedies]


def test_it_names_the_best_rack_and_who_holds_the_rest():
    pool = pool_of(
        RACKS, job("x", 3, pods=on("r1a")), job("y", 2, pods=on("r2a")), job("g", 1, count=8, pods=IN_ONE_RACK)
    )
    reason = why(pool, "g").reasons[0]
    assert reason.message == "no rack has room for 8 pods with 1 cpu; the best, r2, has room for 6"
    assert (reason.domain, [each.workload for each in reason.holders]) == (("r2",), ["default/y"])
    assert set(summaries(pool, "g")) == {
        "add 1 node like r2a",
        "ask for 6 pods instead of 8",
        "prefer one rack, and not require it",
        "let default/y finish",
    }


def test_a_gang_larger_than_any_rack_will_never_start():
    found = why(pool_of(RACKS, job("g", 1, count=9, pods=IN_ONE_RACK)), "g")
    assert found.outlook == "never"
    assert found.reasons[0].message == "no rack could ever hold 9 pods with 1 cpu; the best, r1, could ever hold 8"


def test_a_flexible_gang_is_offered_a_lower_least_count():
    pool = pool_of(queue("a", 3), job("g", 1, count=8, pods={"min_count": 5}))
    assert "accept as few as 3 pods instead of 5" in summaries(pool, "g")


def test_a_pool_without_nodes_says_that_it_cannot_honour_a_level():
    for events in (queue("a"), queue("a", 8)):
        pool = pool_of(events, job("g", 1, count=2, pods=IN_ONE_RACK))
        (reason,) = why(pool, "g").reasons
        assert (reason.code, reason.permanent) == ("no_topology", True)
        assert reason.message.endswith("the pool has no nodes, so it cannot honour that")
        assert summaries(pool, "g") == ["drop the topology of pod set main"]


def test_it_names_the_check_that_is_awaited_or_missing():
    guarded = queue("a", 2, admission_checks=[{"name": "approval"}])
    pool = pool_of(guarded, job("x", 2))
    assert codes(why(pool, "x")) == ["admission_check_missing"]
    assert summaries(pool, "x") == ["create admission check approval"]

    pool = pool_of(
        {"type": "admission_check.set", "name": "approval", "timeout_s": 60}, guarded, job("x", 2), job("y", 2)
    )
    (reason,) = why(pool, "x").reasons
    assert (reason.code, reason.checks, reason.until) == ("awaiting_checks", ("approval",), at(60))
    assert summaries(pool, "x") == ["answer admission check approval with ready"]
    assert [(each.workload, each.state) for each in why(pool, "y").reasons[0].holders] == [("default/x", "checking")]


def test_a_dry_run_says_who_would_lose_the_quota_that_is_held_for_a_check():
    guarded = queue("a", 2, admission_checks=[{"name": "approval"}])
    pool = pool_of({"type": "admission_check.set", "name": "approval"}, guarded, job("x", 2))
    put_off = record({"type": "workload.checked", "name": "x", "check": "approval", "state": "retry"})
    (effect,) = dry_run(pool, [put_off]).effects
    assert (effect.workload, effect.outcome) == ("default/x", "waiting")
