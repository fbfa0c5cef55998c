"""Views whose numbers are worked out by hand. No server is needed."""

from msgspec.structs import astuple

from fairlog.engine.pool import Pool
from fairlog.projector.projection import Projection
from fairlog.readmodel import viewed
from fairlog.readmodel.keys import Keys
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import NODES, RESERVATIONS, WorkloadQuery
from tests.readmodel.example import quota, submitted
from tests.readmodel.projecting import decided

FLAVOR = {"type": "flavor.set", "name": "std"}


def queue(name, **fields):
    return [
        {"type": "cluster_queue.set", "name": name, **fields},
        {"type": "local_queue.set", "name": name, "cluster_queue": name},
    ]


def reader_of(*events):
    pool = viewed.ViewedPool(Pool("default"))
    for line in decided(events):
        pool.apply(line)
    return MemoryReader([pool])


async def test_only_the_head_of_a_strict_line_is_inadmissible():
    reader = reader_of(
        FLAVOR,
        *queue("main", strategy="StrictFIFO", quotas=quota(1)),
        {"type": "local_queue.set", "name": "side", "cluster_queue": "main"},
        submitted("a", 2),
        submitted("b", 1),
        submitted("c", 2, queue="side", priority=1),
    )
    counts = [astuple(each.workloads)[:2] for each in (await reader.queues("default")).items]
    assert counts == [(3, 1), (2, 0), (1, 1)]


async def test_work_that_its_owners_limit_holds_is_parked_and_heads_no_strict_line():
    reader = reader_of(
        FLAVOR,
        *queue("main", strategy="StrictFIFO", quotas=quota(1)),
        {"type": "local_queue.set", "name": "side", "cluster_queue": "main"},
        {"type": "limits.set", "cluster_queue": "main", "limits": [{"users": ["held"], "max_workloads": 0}]},
        submitted("a", 1, user="held"),
        submitted("b", 1, user="held"),
        submitted("c", 2, queue="side"),
        submitted("d", 1),
    )
    counts = [astuple(each.workloads)[:2] for each in (await reader.queues("default")).items]
    assert counts == [(4, 3), (3, 2), (1, 1)]


async def test_work_that_a_limit_holds_has_no_place_and_takes_none_from_others():
    events = [
        FLAVOR,
        *queue("main", quotas=quota(2)),
        {"type": "limits.set", "cluster_queue": "main", "limits": [{"users": ["ann"], "max_workloads": 1}]},
        submitted("runs", 1, user="ann"),
        submitted("stays", 1, user="bob"),
        submitted("held", 2, user="ann"),
        submitted("free", 2, user="bob"),
    ]

    async def places(*more):
        page = await reader_of(*events, *more).workloads("default", WorkloadQuery(states=("waiting",)))
        return {view.name: view.place or view.waits_for for view in page.items}

    assert await places() == {"held": "room in a limit or a budget", "free": 1}
    assert await places({"type": "workload.finished", "name": "runs"}) == {"held": 1, "free": 2}


def test_a_strict_line_is_rewritten_when_its_owner_reaches_a_limit_in_another_queue():
    lines = decided(
        [
            FLAVOR,
            *queue("main", cohort="lab", strategy="StrictFIFO", quotas=quota(1, borrowing_limit=0)),
            *queue("other", cohort="lab", quotas=quota(1)),
            {"type": "limits.set", "cohort": "lab", "limits": [{"users": ["*"], "max_workloads": 1}]},
            submitted("a", 2, user="ann"),
            submitted("b", 2, user="bob"),
            submitted("c", 1, queue="other", user="ann"),
            {"type": "workload.finished", "name": "c"},
        ]
    )
    projection, parked = Projection(Keys("fairlog")), []
    for offset, line in enumerate(lines, 1):
        projection.take([("default", line, offset)])
        projection.changes()
        if view := projection.writers["default"].queues.get("cluster_queue/main"):
            parked.append(view.workloads.inadmissible)
    assert parked[-3:] == [1, 2, 1]


async def test_borrowers_use_the_cohorts_own_quota_first_and_then_each_lender_in_proportion():
    reader = reader_of(
        FLAVOR,
        {"type": "cohort.set", "name": "left", "parent": "root", "quotas": quota(2)},
        *queue("main", cohort="left", quotas=quota(1)),
        {"type": "cohort.set", "name": "right", "parent": "root"},
        *queue("large", cohort="right", quotas=quota(6)),
        *queue("small", cohort="right", quotas=quota(9, lending_limit=2)),
        submitted("a", 7),
    )
    quotas = {each.name: each.quotas[0] for each in (await reader.queues("default")).items if hasattr(each, "quotas")}
    assert {name: [str(n) for n in (q.nominal, q.used, q.borrowed, q.lent)] for name, q in quotas.items()} == {
        "root": ["18", "7", "0", "0"],
        "left": ["3", "7", "4", "0"],
        "main": ["1", "7", "6", "0"],
        "right": ["15", "0", "0", "4"],
        "large": ["6", "0", "0", "3"],
        "small": ["9", "0", "0", "1"],
    }


async def test_a_guarantee_that_no_node_backs_is_not_lent():
    reader = reader_of({"type": "pool.set", "nodes": True}, *queue("main", cohort="root", guaranteed={"cpu": 4}))
    (cell,) = (await reader.queues("default")).items[0].quotas
    assert (str(cell.nominal), str(cell.lent)) == ("4", "0")


async def test_a_preemption_shows_its_victim_and_the_room_that_is_held():
    reader = reader_of(
        {"type": "pool.set", "nodes": True},
        {"type": "node.set", "name": "n1", "capacity": {"cpu": 5}},
        *queue("main", preemption={"within_queue": "LowerPriority"}),
        submitted("low", 3),
        submitted("high", 4, priority=1),
    )
    low, high = (await reader.workloads("default", WorkloadQuery())).items
    assert (low.state, low.reason, high.place) == ("evicting", "preempted by default/high", 1)
    (node,) = (await reader.rows("default", NODES)).items
    assert [str(amounts["cpu"]) for amounts in (node.preempting, node.held, node.free)] == ["3", "4", "1"]
    (held,) = (await reader.rows("default", RESERVATIONS)).items
    assert (held.workload, held.kind, held.nodes) == ("default/high", "held", ("n1",))


async def test_an_ended_workload_gives_way_to_its_namesake_and_to_later_ones(monkeypatch):
    monkeypatch.setattr(viewed, "MOST_ENDED", 2)
    runs = [event for name in "abc" for event in (submitted(name, 1), {"type": "workload.finished", "name": name})]
    reader = reader_of(*queue("main"), *runs, submitted("b", 1))
    workloads = (await reader.workloads("default", WorkloadQuery())).items
    assert [(each.name, each.uid, each.state) for each in workloads] == [("b", 4, "admitted"), ("c", 3, "succeeded")]
    assert (workloads[1].admitted, workloads[1].ended) == ("2026-01-05T08:00:06Z", "2026-01-05T08:00:07Z")
