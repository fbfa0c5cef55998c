"""Domains, least counts, moves and admission checks, as the views and a follower show them."""

import json

import pytest

from fairlog.cli.show.workloads import workload_details
from fairlog.client.checks import CheckFollower
from fairlog.client.following import Follower, Move
from fairlog.engine.pool import Pool
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import NODES, QUEUES
from fairlog.readmodel.viewed import TABLES, ViewedPool
from fairlog.readmodel.warnings import lack_warnings
from fairlog_schemas.codec import encode
from fairlog_schemas.quantity import Quantity
from tests.engine.driver import Driver, quota, time_at
from tests.engine.placement_scenarios import with_placement
from tests.engine.scenarios import Scenario


@pytest.mark.parametrize("seed", range(12))
def test_every_change_of_a_view_is_announced(seed):
    viewed, workloads = ViewedPool(Pool("default")), {}
    kept = {table: {} for table in TABLES}
    for _, _, line in with_placement(Scenario(seed)).play(60):
        viewed.apply(line)
        changes = viewed.take_changes()
        workloads.update({key: viewed.workload(key) for key in changes.workloads})
        assert workloads == {key: viewed.workload(key) for key in viewed.workload_keys()}
        for table, rows in kept.items():
            now, keys = viewed.keys(table), changes.rows.get(table, ())
            rows.update({key: viewed.row(table, key) for key in ([*rows, *now] if keys is None else keys)})
            fresh = {key: row for key in now if (row := viewed.row(table, key))}
            assert {key: row for key, row in rows.items() if row} == fresh, table


def racks(**queue):
    pool = Driver(nodes=True, topology="net")
    pool.do("topology.set", "net", levels=["block", "rack"])
    for name in ("a1", "a2", "b1"):
        pool.do("node.set", name, capacity={"cpu": 2}, labels={"block": "x", "rack": name[0]})
    pool.queue(**queue)
    return pool


def touched(pool):
    return list(pool.pool.state.take_changes().workloads.values())


async def test_a_domain_is_free_as_far_as_its_open_nodes_are():
    pool = racks()
    pool.do("node.set", "loose", capacity={"cpu": 1, "pods": 3}, labels={"block": "x"}, schedulable=False)
    pool.do("node.cordoned", "b1")
    pool.submit("small")
    reader = MemoryReader([pool.pool])
    assert [(each.domain, each.nodes, each.closed, each.free) for each in (await reader.topology("default")).items] == [
        (("x",), 3, 1, {"cpu": Quantity(3)}),
        (("x", "a"), 2, 0, {"cpu": Quantity(3)}),
        (("x", "b"), 1, 1, {"cpu": Quantity(0)}),
    ]
    assert (await reader.rows("default", NODES, "a2")).items[0].free == {"cpu": Quantity(2)}


def test_a_queue_names_all_that_it_lacks():
    pool = Driver()
    pool.queue(quotas=quota(1), admission_checks=[{"name": "x"}, {"name": "y"}])
    pool.do("flavor.set", "f", topology="net")
    view = ViewedPool(pool.pool).row(QUEUES, "cluster_queue/a")
    assert view.inactive == "missing topology net; missing admission check x, y"
    (warning,) = lack_warnings("default", [view])
    assert f"ClusterQueue a: {view.inactive}" in warning


def test_a_workload_shows_its_topology_and_how_many_pods_were_admitted():
    pool = racks()
    pods = {"count": 3, "min_count": 1, "requests": {"cpu": 2}, "topology": {"required": "rack"}}
    pool.do("workload.submitted", "gang", queue="a", pod_sets=[pods])
    view = ViewedPool(pool.pool).workload("default/gang")
    assert view.requests == {"cpu": Quantity(4)}
    assert all(text in workload_details(view) for text in ("2 of 3", "requires one rack", "a1=1,a2=1"))


def test_an_executor_hears_of_a_move_and_not_of_its_own_resize():
    pool = racks()
    pool.submit("job", count=2, executor="mine")
    follower = Follower(pool.pool, "mine")
    (attempt,) = follower.first_update().admitted
    touched(pool)
    pool.do("workload.resized", "job", pod_sets=[{"count": 1, "nodes": {"a1": 1}}])
    assert follower.next_update(Move(pool.pool, touched(pool), [], [], None)) is None
    pool.do("workload.displaced", "job", nodes=attempt.displaced(["a1"]).nodes)
    (moved,) = follower.next_update(Move(pool.pool, touched(pool), [], [], None)).moved
    assert (moved.number, moved.pod_sets[0].nodes) == (1, {"a2": 1})


async def test_work_that_awaits_a_check_is_listed_and_followed_until_it_is_answered():
    pool = racks(admission_checks=[{"name": "x"}, {"name": "y"}])
    for name in "xy":
        pool.do("admission_check.set", name, timeout_s=60)
    follower = CheckFollower(pool.pool, "x")
    touched(pool)
    pool.submit("job")
    (first,) = follower.update(touched(pool)).awaited
    pool.do("workload.checked", "job", check="y", state="ready")
    update = follower.update(touched(pool))
    assert (update.closed, update.awaited) == ((), ())
    checks = (await MemoryReader([pool.pool]).checks("default")).items
    assert [(each.name, [one.due for one in each.awaiting]) for each in checks] == [
        ("x", [{"x": time_at(60)}]),
        ("y", []),
    ]
    viewed = ViewedPool(pool.pool)
    assert viewed.workload("default/job").waits_for == "admission check x"
    assert (viewed.row(NODES, "a1").held, viewed.row(NODES, "a1").workloads) == ({"cpu": Quantity(1)}, 0)

    pool.send(json.loads(encode(first.retry("no stock"))))
    pool.tick(30)
    update = follower.update(touched(pool))
    (second,) = update.awaited
    assert (update.closed, second.deadline_s - first.deadline_s) == ((first,), 30)
    pool.send(json.loads(encode(second.ready(node_selector={"zone": "z"}))))
    pool.do("workload.checked", "job", check="y", state="ready")
    assert follower.update(touched(pool)).closed == (second,)
    assert viewed.workload("default/job").assignments[0].node_selector == {"zone": "z"}
