"""Simulation with topologies, least counts, moves and admission checks."""

from fairlog.simulate.fitting import Fit
from fairlog.simulate.policy import Policy
from fairlog.simulate.rerun import Rerun, pins_of
from fairlog.simulate.trace_run import run_trace
from tests.simulate.support import history_of, job, ledger, policy, queue, said, submitted, teams, trace, waits_s
from tests.simulate.test_rerun import assert_reproduced

CHECK = {"type": "admission_check.set", "name": "ok"}
CHECKED = {"admission_checks": [{"name": "ok"}]}
TICK = {"type": "clock.ticked"}


def rerun(lines, *changes):
    history, given = history_of(lines), policy(*changes) if changes else Policy("same")
    return Rerun(history, given, pins_of(history, given, only_changes=True)).run()


def spells(outcomes):
    return [
        ({name: amount // 1000 for _, name, amount in holding.cells}, (end_ms - start_ms) // 1000)
        for _, holding, start_ms, end_ms in outcomes.spells()
    ]


def test_in_a_trace_a_check_is_ready_at_once():
    jobs = trace(job(0, 100, 4), job(0, 100, 4), job(0, 100, 9))
    outcomes = run_trace(jobs, Fit(jobs, policy(CHECK, *teams(queue("q", 4, **CHECKED))), {}, None))
    assert waits_s(outcomes) == [0, 100, None]
    assert [number for number, _ in outcomes.stranded.jobs] == [2]


def test_a_check_takes_as_long_as_it_did_and_says_what_it_said():
    lines = ledger(
        [CHECK, *teams(queue("q", 4, **CHECKED))],
        *((0, submitted(name, "q", 4)) for name in "abcd"),
        (10, said("checked", "a", check="ok", state="ready")),
        (100, said("finished", "a")),
        (120, said("checked", "b", check="ok", state="ready")),
        (200, said("finished", "b")),
        (230, said("checked", "c", check="ok", state="rejected")),
        (300, TICK),
    )
    assert assert_reproduced(lines) == 2
    assert waits_s(rerun(lines)) == [10, 120, 230, 300]
    assert waits_s(rerun(lines, queue("q", 16, **CHECKED))) == [10, 20, 30, 300]
    assert waits_s(rerun(lines, queue("q", 16))) == [0, 0, 0, 0]


def test_a_new_check_costs_no_time():
    lines = ledger(teams(queue("q", 4)), (0, submitted("a", "q", 4)), (50, said("finished", "a")))
    assert spells(rerun(lines, CHECK, queue("q", 4, **CHECKED))) == [({"cpu": 4}, 50)]


def test_a_job_holds_the_count_that_was_admitted():
    flexible = submitted("a", "q", 1, pod_sets=[{"count": 8, "min_count": 2, "requests": {"cpu": 1}}])
    shrunk = said("resized", "a", pod_sets=[{"count": 3}])
    lines = ledger(teams(queue("q", 4)), (0, flexible), (10, shrunk), (50, said("finished", "a")))
    assert spells(history_of(lines).outcomes) == [({"cpu": 4}, 10), ({"cpu": 3}, 40)]
    assert spells(rerun(lines, queue("q", 6))) == [({"cpu": 6}, 10), ({"cpu": 3}, 40)]
    assert spells(rerun(lines, queue("q", 2))) == [({"cpu": 2}, 10), ({"cpu": 2}, 40)]
    capped = queue("q", 6, max={"pods": 5})
    assert spells(rerun(lines, capped))[0] == ({"cpu": 5, "pods": 5}, 10)


def test_a_job_that_fares_differently_is_still_moved_off_its_node():
    racks = [
        {"type": "pool.set", "nodes": True, "topology": "t"},
        {"type": "topology.set", "name": "t", "levels": ["rack"]},
        *({"type": "node.set", "name": name, "capacity": {"cpu": 1}, "labels": {"rack": "r"}} for name in "abc"),
        {"type": "cluster_queue.set", "name": "q"},
        {"type": "local_queue.set", "name": "q", "cluster_queue": "q"},
    ]
    gang = submitted("g", "q", 1, pod_sets=[{"count": 2, "requests": {"cpu": 1}, "topology": {"required": "rack"}}])
    failure = {"type": "batch", "events": [said("displaced", "g", nodes=["a"]), {"type": "node.deleted", "name": "a"}]}
    shrunk = said("resized", "g", pod_sets=[{"count": 1, "nodes": {"b": 1}}])
    lines = ledger(racks, (0, gang), (10, failure), (20, shrunk), (50, said("finished", "g")))
    assert assert_reproduced(lines) == 1
    outcomes = rerun(lines, CHECK, racks[-2] | CHECKED)
    assert (spells(outcomes), outcomes.evictions) == ([({"cpu": 2}, 20), ({"cpu": 1}, 30)], {})
