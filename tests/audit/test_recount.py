"""The recount alone, which must catch what a faulty engine would decide again in the same wrong way."""

import os

import pytest

from fairlog.audit.auditor import Auditor
from fairlog.audit.recount.books import Books
from fairlog.audit.recount.setup import BreachError
from fairlog.engine.pool import RULES
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.records import read_recorded_event
from fairlog_schemas.times import parse_time
from tests.audit.ledgers import decided, job, parsed, queue, quotas, rechained, verified
from tests.engine.placement_scenarios import with_placement
from tests.engine.scenarios import Scenario

NODES = [{"type": "pool.set", "nodes": True}, *queue()]


def limits(**limit):
    return {"type": "limits.set", "cohort": "c", "limits": [limit]}


def node(cpu, **fields):
    return {"type": "node.set", "name": "n", "capacity": {"cpu": cpu}, **fields}


def lender(**limit):
    return queue("lender", cohort="c", quotas=quotas(8, **limit))


# Each has room for two jobs of 2 cpu if `room` is 4, and not if it is 3.
BOUNDS = {
    "the quota of q had 1 left": lambda room: queue(quotas=quotas(room)),
    "quota of q had 1 left": lambda room: lender() + queue(cohort="c", quotas=quotas(1, borrowing_limit=room - 1)),
    "of q had 1 left": lambda room: lender(lending_limit=room - 1) + queue(cohort="c", quotas=quotas(1)),
    "the cap of c had 1 left": lambda room: [
        {"type": "cohort.set", "name": "c", "max": {"cpu": room}},
        *queue(cohort="c"),
    ],
    "the cap of q is 1 workloads": lambda room: queue(max_workloads=room - 2),
    "user 'u1' in c had 1": lambda room: [*queue(cohort="c"), limits(users=["*"], max_resources={"cpu": room})],
    "group 'g' in c is 1": lambda room: [*queue(cohort="c"), limits(groups=["g"], max_workloads=room - 2)],
    "it takes 1 pods": lambda room: queue(max={"pods": room - 2}),
    "node n had 1 left": lambda room: [*NODES, node(5, occupied={"cpu": 5 - room})],
}


def breach(entries):
    books = Books()
    *earlier, last = [
        (read_recorded_event(each.event), each.decisions) for each in map(decode_entry, rechained(entries))
    ]
    for entry in earlier:
        books.follow(*entry, 0, RULES)
    with pytest.raises(BreachError) as caught:
        books.follow(*last, 0, RULES)
    return str(caught.value)


@pytest.mark.parametrize("words", BOUNDS)
def test_an_admission_past_a_bound_is_caught_and_one_at_the_bound_is_not(tmp_path, words):
    jobs = [job(name, 2, groups=["g"]) for name in "ab"]
    roomy, tight = (parsed(decided(BOUNDS[words](room) + jobs)) for room in (4, 3))
    assert roomy[-1]["decisions"][-1]["type"] == "admitted"
    assert verified(tmp_path, rechained(roomy)).result == "verified"
    assert words in breach(tight[:-1] + roomy[-1:])


def test_a_bound_is_judged_as_it_stood_at_the_time(tmp_path):
    def ledger(last_change):
        return parsed(decided([*lender(), *queue(cohort="c", quotas=quotas(0)), job("a", 2), last_change, job("b", 2)]))

    lent = ledger({"type": "clock.ticked"})
    for change in ({"type": "cluster_queue.deleted", "name": "lender"}, queue("lender", quotas=quotas(8))[1]):
        assert verified(tmp_path, rechained(ledger(change))).result == "verified"
        assert "had 0 left" in breach(ledger(change)[:-1] + lent[-1:])


def test_a_cordoned_node_takes_nothing():
    closed, opened = (
        parsed(decided([*NODES, node(4), {"type": f"node.{verb}", "name": "n"}, job("a", 1)]))
        for verb in ("cordoned", "uncordoned")
    )
    assert "takes no new pods" in breach(closed[:-1] + opened[-1:])


@pytest.mark.parametrize(
    ("forge", "words"),
    [
        (lambda released, ended: [released, released, ended], "releases attempt 1 of default/a, which holds nothing"),
        (lambda released, ended: [ended], "without releasing"),
        (lambda released, ended: [released, ended, ended], "which is not live"),
        (lambda released, ended: [released | {"user": "u2"}, ended], "for other than what it held"),
        (lambda released, ended: [released | {"spans": []}, ended], "for other than what it held"),
    ],
)
def test_an_attempt_is_released_once_and_billed_for_what_it_held(forge, words):
    entries = parsed(decided([*queue(), job("a", 1), {"type": "workload.finished", "name": "a"}]))
    entries[-1]["decisions"] = forge(*entries[-1]["decisions"])
    assert words in breach(entries)


def test_calling_work_adopted_does_not_lift_its_bounds():
    entries = parsed(decided([*queue(), job("a", 1)]))
    entries[-1]["decisions"][-1]["adopted"] = True
    assert "adopted, which it is not" in breach(entries)


@pytest.mark.parametrize("seed", range(12))
def test_random_histories_pass(seed):
    auditor = Auditor()
    for _, entry, line in Scenario(seed).play(150):
        auditor.check(entry, line)
    assert auditor.pools["default"].report.seq == 150


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRLOG_TEST_SEEDS", "24").split("-")[-1])))
def test_random_histories_with_topology_and_checks_pass(seed):
    books = Books()
    for event, entry, _ in with_placement(Scenario(seed)).play(120):
        if entry.refusal is None:
            books.follow(read_recorded_event(entry.event), entry.decisions, parse_time(event["time"]), entry.rules)
    assert entry.seq == 120


RACKS = [
    {"type": "topology.set", "name": "net", "levels": ["rack"]},
    {"type": "pool.set", "nodes": True, "topology": "net"},
    *queue(),
    *(node(1, name=name, labels={"rack": name[0]}) for name in ("a1", "a2", "a3", "b1")),
]


def gang(**fields):
    return job("g", 1) | {"pod_sets": [{"count": 2, "requests": {"cpu": 1}, **fields}]}


@pytest.mark.parametrize(
    ("events", "forged", "words"),
    [
        ([gang(topology={"required": "rack"})], {"nodes": {"a1": 1, "b1": 1}}, "further apart"),
        ([gang(topology={"slices": [{"level": "rack", "size": 2}]})], {"nodes": {"a1": 1, "b1": 1}}, "further apart"),
        ([gang(min_count=2)], {"nodes": {"a1": 1}, "count": 1}, "with 1 of the 2 pods"),
        (
            [gang(topology={"required": "rack"}), {"type": "workload.displaced", "name": "g", "nodes": ["a1"]}],
            {"nodes": {"a2": 1, "b1": 1}},
            "moves default/g with the pods of main further apart",
        ),
        ([gang(), {"type": "workload.displaced", "name": "g", "nodes": ["a1"]}], {"nodes": {"a2": 2}}, "a2 had 0 left"),
    ],
)
def test_pods_that_are_too_far_apart_or_too_few_are_caught(events, forged, words):
    entries = parsed(decided(RACKS + events))
    entries[-1]["decisions"][-1]["pod_sets"][0] |= forged
    assert words in breach(entries)


def test_an_admission_must_pass_its_checks_and_their_quota_is_taken():
    checks = [{"type": "admission_check.set", "name": "c"}]
    guarded = [*checks, *queue(quotas=quotas(3), admission_checks=[{"name": "c"}]), job("a", 2)]
    unguarded = parsed(decided([*checks, *queue(quotas=quotas(3)), job("a", 2)]))
    assert "without admission check c" in breach(parsed(decided(guarded))[:-1] + unguarded[-1:])

    answered = parsed(decided([*guarded, {"type": "workload.checked", "name": "a", "check": "c", "state": "ready"}]))
    answered[-1]["event"] = {"type": "clock.ticked"}
    assert "other room than its checks have passed" in breach(answered)

    roomy = parsed(
        decided([*checks, *queue(quotas=quotas(4), admission_checks=[{"name": "c"}]), job("a", 2), job("b", 2)])
    )
    assert "had 1 left" in breach(parsed(decided(guarded)) + roomy[-1:])


def test_a_release_within_a_workloads_own_grace_is_caught_unless_it_has_stopped(tmp_path):
    def ledger(grace_s, *more):
        pool = [{"type": "pool.set", "eviction_grace_s": 0}, *queue()]
        return parsed(decided([*pool, job("a", 1, eviction_grace_s=grace_s), *more]))

    cancel, released = ({"type": f"workload.{what}", "name": "a"} for what in ("cancelled", "released"))
    assert verified(tmp_path, rechained(ledger(600, cancel, released))).result == "verified"
    assert "before its grace is over" in breach(ledger(600) + ledger(0, cancel)[-1:])
