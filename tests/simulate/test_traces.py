"""Traces under a policy, against schedules worked out by hand and by a plain second algorithm."""

import random
from heapq import heappop, heappush

import pytest

from fairlog.errors import InputError
from fairlog.simulate.policy import Policy, read_policy
from fairlog.simulate.studies import study_trace
from fairlog.simulate.wording import span
from tests.simulate.support import job, policy, queue, teams, trace, waits_s

RECLAIMS = {"cohort": "lab", "preemption": {"reclaim": "Any"}}


def simulated(jobs, given=None, **options):
    study = study_trace(jobs, [given or Policy("none")], **options)
    return study.report.runs[0], waits_s(study.outcomes[0])


def causes(run):
    return {omission.cause: omission.count for omission in run.left_out}


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("StrictFIFO", [0, 99, 148, 147]), ("Backfill", [0, 99, 0, 147]), ("BestEffortFIFO", [0, 251, 0, 49])],
)
def test_each_strategy_gives_the_schedule_worked_out_by_hand(strategy, expected):
    jobs = trace(
        job(0, 100, 2, limit_s=100),
        job(1, 50, 4, limit_s=50),
        job(2, 50, 2, limit_s=60),
        job(3, 200, 2, limit_s=200),
        cpu=4,
    )
    assert simulated(jobs, Policy(strategy, strategy=strategy))[1] == expected


@pytest.mark.parametrize("seed", range(5))
def test_strict_order_agrees_with_a_plain_loop(seed):
    rng = random.Random(seed)
    rows = sorted((rng.randrange(2000), rng.randrange(1, 90), rng.randint(1, 8)) for _ in range(100))
    now, free, running, expected = 0, 8, [], []
    for submit, run, cpu in rows:
        now = max(now, submit)
        while free < cpu:
            end, freed = heappop(running)
            now, free = max(now, end), free + freed
        heappush(running, (now + run, cpu))
        free -= cpu
        expected.append(now - submit)
    assert simulated(trace(*(job(*row) for row in rows), cpu=8), Policy("p", strategy="StrictFIFO"))[1] == expected


def test_the_figures_are_those_worked_out_by_hand():
    run, _ = simulated(trace(job(0, 100, 4, user="u1"), job(0, 5, 2, user="u2"), cpu=4))
    assert (run.wait_s.mean, run.wait_s.median, run.wait_s.max, run.most_waiting) == (50, 0, 100, 1)
    assert run.bounded_slowdown == (1 + 105 / 10) / 2
    assert run.utilisation == {"cpu": round(410 / 420, 4)}
    assert run.fairness == round(11.5**2 / (2 * (1 + 10.5**2)), 4)


def test_an_evicted_job_uses_its_grace_and_then_starts_over():
    shared = policy(*teams(queue("a", 2, **RECLAIMS), queue("b", 2, **RECLAIMS)))
    run, waits = simulated(trace(job(0, 3600, 4, queue="a"), job(870, 100, 2, queue="b")), shared)
    assert waits == [100, 30]
    assert (run.evictions, run.lost_hours, run.end) == ({"preempted": 1}, {"cpu": 1}, "1970-01-01T01:16:40Z")


def test_a_job_ends_at_its_time_limit_and_the_report_says_so():
    study = study_trace(trace(job(0, 500, 1, limit_s=60), job(0, 5, 1), cpu=1), [Policy("none")])
    assert waits_s(study.outcomes[0]) == [0, 60]
    assert study.report.notes == ["1 job ran past the time limit in the trace, and will end at it here."]


def test_a_start_timeout_does_not_evict_simulated_work():
    run, waits = simulated(trace(job(0, 500, 1), cpu=1), policy({"type": "pool.set", "start_timeout_s": 10}))
    assert (waits, run.evictions) == ([0], {})


def test_timers_fire_so_that_a_large_job_reserves_its_nodes():
    nodes = [{"type": "node.set", "name": name, "capacity": {"cpu": 1}} for name in ("n1", "n2")]
    stream = [job(at, 100, 1) for at in range(50, 2000, 50)]
    jobs = trace(job(0, 100, 1), job(1, 10, 2, pods=2), *stream)
    assert simulated(jobs, policy({"type": "pool.set", "nodes": True}, *nodes))[1][1] == 149


def test_a_job_goes_to_the_queue_named_after_its_queue_group_or_user_or_else_is_counted():
    given = policy(*teams(queue("a", 1), queue("b", 1)))
    jobs = trace(
        job(0, 10, 1, queue="a"), job(0, 10, 1, groups=("a",)), job(0, 10, 1, user="b"), job(0, 10, 1, queue="c")
    )
    run, waits = simulated(jobs, given)
    assert waits == [0, 10, 0, None]
    assert [(each.count, each.first) for each in run.left_out] == [(1, "line 4: c")]
    assert simulated(jobs, given, queue="b")[1] == [0, 10, 0, 10]


def test_a_single_cluster_queue_takes_everything_even_without_a_local_queue():
    given = policy({"type": "flavor.set", "name": "f"}, queue("only", 1))
    assert simulated(trace(job(0, 10, 1, queue="x"), job(0, 10, 1)), given)[1] == [0, 10]


def test_resources_take_the_policys_names_and_those_that_it_lacks_are_not_counted():
    quotas = [{"flavor": "f", "resources": {"nvidia.com/gpu": {"nominal": 1}}}]
    asks = {"requests": {"gpu": 1000, "memory": 5000}}
    jobs = trace(job(0, 10, 0) | asks, job(0, 10, 0) | asks, job(0, 10, 1))
    run, waits = simulated(jobs, policy(*teams(queue("a", 0) | {"quotas": quotas})))
    assert waits == [0, 10, None]
    assert run.notes == ["Requests for cpu, memory are not counted, since the machine lists none."]
    assert causes(run) == {"it asks for none of the resources that the policy has": 1}


def test_without_a_size_the_machine_is_what_the_trace_used_at_its_peak():
    jobs = trace(job(0, 10, 2, start_ms=0), job(0, 10, 1, start_ms=5000), job(0, 10, 2, start_ms=10_000))
    run, waits = simulated(jobs)
    assert (waits, run.notes[0][:22]) == ([0, 0, 10], "The machine has cpu=3,")
    assert simulated(jobs, capacity={"cpu": 5000})[1] == [0, 0, 0]


def test_a_yunikorn_policy_gets_the_traces_machine(tmp_path):
    path = tmp_path / "queues.yaml"
    path.write_text(
        "partitions:\n- name: default\n  queues:\n  - name: root\n    submitacl: '*'\n    queues:\n"
        "    - {name: a, resources: {max: {vcore: 1}}}\n    - {name: b}\n"
    )
    jobs = trace(*(job(0, 10, cpu, queue=name) for name, cpu in (("a", 1), ("a", 1), ("b", 3), ("b", 3))), cpu=4)
    assert simulated(jobs, read_policy(str(path), None, print))[1] == [0, 10, 0, 10]


def test_jobs_that_can_never_start_are_counted_with_the_cause():
    run, waits = simulated(
        trace(job(0, 10, 1), job(1, 10, 9), job(2, 10, 1), cpu=2), Policy("p", strategy="StrictFIFO")
    )
    assert waits == [0, None, None]
    assert [(each.cause[:16], each.first) for each in run.left_out] == [
        (
            "it cannot start ",
            "line 2: it needs 9 cpu of flavor machine, and ClusterQueue all can have at most 2 (nominal 2)",
        ),
        ("it is behind a j", "line 3"),
    ]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (Policy("none"), {}, "does not say how large the machine is; give it like --capacity"),
        (Policy("none"), {"capacity": {"gpu": 1000}}, "--capacity has gpu, but trace asks for cpu; .* cpu=1,"),
        (policy(*teams(queue("a", 1), queue("b", 1))), {}, "no job of trace can run .* --queue"),
        (policy(*teams(queue("a", 1))), {"queue": "z"}, "has no queue 'z'; --queue takes a"),
    ],
)
def test_what_cannot_be_simulated_names_the_cure(given, options, message):
    with pytest.raises(InputError, match=message):
        simulated(trace(job(0, 10, 1)), given, **options)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (0.25, "0.2s"), (59.6, "60s"), (90, "1m30s"), (6836.87, "1h54m"), (7199, "2h")]
)
def test_a_span_is_shown_in_its_two_largest_units(seconds, text):
    assert span(seconds) == text
