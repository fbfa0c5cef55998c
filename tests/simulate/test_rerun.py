"""History under another policy."""

import json
import random

import pytest

from fairlog.errors import InputError
from fairlog.simulate.fitting import Fit
from fairlog.simulate.policy import Policy
from fairlog.simulate.rerun import Rerun
from fairlog.simulate.studies import study_history
from fairlog.simulate.trace_run import run_trace
from fairlog.simulate.virtual import job_named
from fairlog_schemas import decisions as dc
from fairlog_schemas.codec import encode
from fairlog_schemas.ledger import decode_entry
from tests.engine.scenarios import Scenario, record_of
from tests.simulate.support import history_of, job, ledger, policy, queue, said, submitted, teams, trace, waits_s

RECLAIMS = {"cohort": "lab", "preemption": {"reclaim": "Any"}}


def admissions(entries, number_of):
    return [
        (entry.time, number_of(each), each.attempt, each.cluster_queue, each.pod_sets)
        for entry in entries
        for each in entry.decisions
        if isinstance(each, dc.Admitted)
    ]


def rerun_entries(lines, given=None, pins=None):
    entries = []
    Rerun(history_of(lines), given or Policy("same"), pins or {}, lambda entry, _: entries.append(entry)).run()
    return entries


def whatif(lines, *events):
    return study_history(history_of(lines), [policy(*events)], is_whatif=True)


def assert_reproduced(lines):
    recorded = admissions(map(decode_entry, lines), lambda each: each.uid - 1)
    assert admissions(rerun_entries(lines), lambda each: job_named(each.workload)) == recorded
    return len(recorded)


@pytest.mark.parametrize("features", [{}, {"preemption": True, "nodes": True, "churn": True, "runtimes": True}])
def test_the_unchanged_policy_reproduces_every_admission_of_random_histories(features):
    histories = ([line for _, _, line in Scenario(seed, **features).play(150)] for seed in range(12))
    assert sum(map(assert_reproduced, histories)) > 100


@pytest.mark.parametrize("seed", range(5))
def test_it_does_so_across_outages_of_the_scheduler(seed):
    scenario, lines = Scenario(seed, runtimes=True, preemption=True), []
    for step in range(150):
        event = scenario.next_event() if step else scenario.setup()
        is_late = step % 30 > 20
        if not is_late and scenario.pool.late_from:
            event = {"type": "clock.ticked", "late_from": scenario.pool.late_from}
        lines.append(scenario.pool.decide(record_of(event), scenario.time_ms, late=is_late)[1])
    assert assert_reproduced(lines)


@pytest.mark.parametrize("seed", range(6))
def test_a_file_with_todays_configuration_changes_nothing(seed):
    scenario = Scenario(seed, churn=True)
    lines = [line for _, _, line in scenario.play(120)]
    today = [json.loads(encode(event)) for event in scenario.pool.state.catalog.events()]
    before, after = whatif(lines, *today).outcomes
    assert waits_s(after) == waits_s(before)
    assert after.notes == ["It is the same as today's configuration."]


@pytest.mark.parametrize("seed", range(12))
def test_under_another_policy_the_model_sends_only_reports_that_the_engine_accepts(seed):
    lines = [line for _, _, line in Scenario(seed, churn=False, placement=False).play(150)]
    entries = rerun_entries(lines, Policy("strict", strategy="StrictFIFO"))
    refused = [bytes(entry.event) for entry in entries if entry.refusal]
    assert not [event for event in refused if b"workload.updated" not in event and b'"batch"' not in event]


@pytest.mark.parametrize("seed", range(4))
def test_a_rerun_equals_a_simulation_of_the_same_jobs_under_the_other_policy(seed):
    """So the run times and the stops that it takes from the ledger are the true ones."""
    rng = random.Random(seed)
    jobs = [
        job(at * 37 + rng.randrange(30), rng.randrange(20, 200), rng.choice((1, 2, 4)), queue=rng.choice("ab"))
        | {"run_ms": rng.randrange(20_000, 200_000)}
        for at in range(60)
    ]
    jobs = trace(*jobs, job(100_000, 1, 1, queue="a"))  # so that history outlasts either run
    shared, walls = teams(queue("a", 4, **RECLAIMS), queue("b", 4, **RECLAIMS)), teams(queue("a", 4), queue("b", 4))
    runs = []
    for configuration in (shared, walls):
        lines = []
        fit = Fit(jobs, policy(*configuration), {}, None)
        runs.append((run_trace(jobs, fit, watch=lambda _, line, lines=lines: lines.append(line)), lines))
    (with_sharing, shared_lines), (with_walls, walls_lines) = runs
    assert with_sharing.evictions["preempted"]
    assert waits_s(run_trace(jobs, Fit(jobs, policy(*shared), {}, None))) == waits_s(with_sharing)  # with no ledger
    assert waits_s(whatif(shared_lines, *walls).outcomes[1]) == waits_s(with_walls) != waits_s(with_sharing)
    assert waits_s(whatif(walls_lines, *shared).outcomes[1]) == waits_s(with_sharing)


def test_less_quota_delays_one_team_and_leaves_the_other_alone():
    lines = ledger(
        teams(queue("a", 2), queue("b", 2)),
        (0, submitted("first", "a", 1)),
        (10, submitted("second", "a", 1)),
        (10, submitted("other", "b", 2)),
        (50, said("finished", "second")),
        (100, said("finished", "first")),
        (500, said("finished", "other")),
    )
    study = whatif(lines, queue("a", 1))
    run = study.report.runs[1]
    assert waits_s(study.outcomes[1]) == [0, 90, 0]
    assert list(study.outcomes[1].slowdown) == [1, 130 / 40, 1]
    assert [(team.name, team.change.later, team.change.mean_wait_s) for team in run.teams] == [
        ("a", 1, 45),
        ("b", 0, 0),
    ]
    assert [(each.name, each.wait_before_s, each.wait_s) for each in run.lose_most] == [("default/second", 0, 90)]
    assert run.notes == ["It changes cluster_queue a."]


def test_a_name_that_history_used_twice_may_be_live_twice():
    lines = ledger(
        teams(queue("a", 2)),
        (0, submitted("long", "a", 1)),
        (0, submitted("nightly", "a", 1)),
        (10, said("finished", "nightly")),
        (20, submitted("nightly", "a", 1)),
        (30, said("finished", "nightly")),
        (100, said("finished", "long")),
        (999, {"type": "clock.ticked"}),
    )
    assert waits_s(whatif(lines, queue("a", 1)).outcomes[1]) == [0, 100, 90]


def test_a_cancelled_job_keeps_its_run_time_and_one_that_never_ran_is_cancelled_when_it_was():
    lines = ledger(
        [{"type": "pool.set", "eviction_grace_s": 0}, *teams(queue("a", 2))],
        (0, submitted("long", "a", 1)),
        (0, submitted("given-up", "a", 1)),
        (0, submitted("never-ran", "a", 2)),
        (30, said("cancelled", "given-up")),
        (40, said("cancelled", "never-ran")),
        (50, submitted("last", "a", 1)),
        (100, said("finished", "long")),
        (999, said("finished", "last")),
    )
    assert waits_s(whatif(lines, queue("a", 1)).outcomes[1]) == [0, 100, 40, 80]


def test_a_lost_attempt_is_lost_again_and_a_resize_frees_as_much():
    gang = {"pod_sets": [{"count": 2, "requests": {"cpu": 1}}]}
    lines = ledger(
        teams(queue("a", 9)),
        (0, submitted("blocker", "a", 2)),
        (0, submitted("gang", "a", 1) | gang),
        (5, said("lost", "gang")),
        (15, {"type": "clock.ticked"}),
        (35, said("resized", "gang", pod_sets=[{"count": 1}])),
        (100, said("finished", "blocker")),
        (120, submitted("small", "a", 1)),
        (400, said("finished", "gang")),
        (999, said("finished", "small")),
    )
    after = whatif(lines, queue("a", 2)).outcomes[1]
    assert waits_s(after) == [0, 100 + 10, 135 - 120]
    assert after.evictions == {"lost": 1}


def test_what_still_waits_when_history_ends_counts_its_wait_so_far():
    lines = ledger(
        teams(queue("a", 2)), (0, submitted("x", "a", 1)), (10, submitted("y", "a", 1)), (70, said("finished", "y"))
    )
    study = whatif(lines, queue("a", 1))
    assert (waits_s(study.outcomes[1]), study.report.runs[1].still_waiting) == ([0, 60], 1)


def test_refused_submissions_are_counted_and_do_not_take_their_batch_along():
    both = {"type": "batch", "events": [submitted("x", "a", 1, user="u1"), submitted("y", "a", 1, user="u2")]}
    lines = ledger(teams(queue("a", 2)), (0, both), (1, submitted("x", "a", 1)), (9, said("finished", "y")))
    study = whatif(lines, queue("a", 2, submit_acl={"users": ["u1"]}))
    assert waits_s(study.outcomes[1]) == [0, None]
    assert [(each.cause, each.count) for each in study.report.left_out + study.report.runs[1].left_out] == [
        ("it was refused at the time (already_live)", 1),
        ("the policy refuses a workload.submitted (access_denied)", 1),
    ]


def test_a_node_that_the_policy_adds_is_there_from_the_start():
    node = {"type": "node.set", "name": "n1", "capacity": {"cpu": 1}}
    configuration = [{"type": "pool.set", "nodes": True}, node, *teams(queue("a", 9))]
    lines = ledger(configuration, (0, submitted("x", "a", 1)), (0, submitted("y", "a", 1)), (50, said("finished", "x")))
    before, after = whatif(lines, node | {"name": "n2"}).outcomes
    assert (waits_s(before), waits_s(after)) == ([0, 50], [0, 0])


def test_simulate_holds_todays_configuration_from_the_start_whereas_whatif_keeps_its_history():
    timed = (0, submitted("x", "a", 2)), (60, queue("a", 2)), (70, said("finished", "x"))
    history, today = history_of(ledger(teams(queue("a", 1)), *timed)), [policy(queue("a", 2))]
    assert waits_s(study_history(history, today, is_whatif=True).outcomes[1]) == [60]
    assert waits_s(study_history(history, today, is_whatif=False).outcomes[0]) == [0]


def test_a_history_without_times_says_why_nothing_waits():
    lines = ledger(teams(queue("a", 1)), (0, submitted("x", "a", 1)), (0, submitted("y", "a", 1)))
    assert "Give events a `time`" in whatif(lines, queue("a", 2)).report.notes[0]


def test_a_policy_that_the_pool_would_refuse_names_the_object():
    lines = ledger(teams(queue("a", 1)), (0, submitted("x", "a", 1)))
    with pytest.raises(InputError, match=r"policy: node n1: type: this pool has no nodes"):
        whatif(lines, {"type": "node.set", "name": "n1"})
