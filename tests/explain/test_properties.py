"""What holds of every explanation, in the acceptance cases and in random histories."""

import json
from pathlib import Path

import pytest

from fairlog.engine.pool import Pool
from fairlog.explain.dry_run import dry_run
from fairlog.explain.explaining import explain
from fairlog_schemas.times import parse_time
from tests.engine.driver import Driver
from tests.engine.placement_scenarios import with_placement
from tests.engine.scenarios import Scenario, with_time
from tests.explain.support import record, starts_after, waiting

CASE_FILES = sorted((Path(__file__).parent.parent / "cases").glob("*.jsonl"))
# These add to a cause, or admit that there is none.
NO_CAUSE = (
    "ready",
    "not_placed",
    "cannot_reserve",
    "has_reservation",
    "no_victims",
    "too_few_victims",
    "preemption_",
    "victims_",
)


def assert_specific(found):
    assert not found.reasons[0].code.startswith(NO_CAUSE), found
    assert "\n" not in found.summary
    for reason in found.reasons:
        assert reason.need is None or reason.need.milli > reason.free.milli, reason


def played(seed, steps=50):
    scenario = Scenario(seed)
    list(scenario.play(steps))
    return scenario.pool


@pytest.mark.parametrize("file", CASE_FILES, ids=lambda file: file.stem)
def test_every_wait_in_every_acceptance_case_has_a_specific_cause(file):
    explained = 0
    for case in map(json.loads, file.read_text().splitlines()):
        driver = Driver()
        for step in case["steps"]:
            driver.send(step["event"], at=step.get("at"))
            for workload in waiting(driver.pool):
                assert_specific(explain(driver.pool, workload, quick=True))
                explained += 1
    assert explained or "placement" in file.name


@pytest.mark.parametrize("seed", range(30))
def test_each_suggested_change_starts_the_workload(seed):
    pool = played(seed)
    for workload in waiting(pool)[seed % 4 :: 4][:3]:
        found = explain(pool, workload)
        assert found.remedies, found
        for remedy in found.remedies:
            assert starts_after(pool, workload.key, remedy), remedy


@pytest.mark.parametrize("seed", range(20))
def test_each_change_suggested_under_policies_over_time_starts_the_workload(seed):
    scenario = with_time(Scenario(seed))
    list(scenario.play(50))
    for workload in waiting(scenario.pool)[seed % 4 :: 4][:2]:
        for remedy in explain(scenario.pool, workload).remedies:
            assert starts_after(scenario.pool, workload.key, remedy), remedy


@pytest.mark.parametrize("seed", range(30))
def test_under_topology_and_checks_each_wait_has_a_cause_and_each_remedy_works(seed):
    scenario = with_placement(Scenario(seed, nodes=seed % 8 > 0))
    list(scenario.play(50))
    for workload in waiting(scenario.pool):
        assert_specific(explain(scenario.pool, workload, quick=True))
    for workload in waiting(scenario.pool)[seed % 4 :: 4][:2]:
        for remedy in explain(scenario.pool, workload).remedies:
            assert starts_after(scenario.pool, workload.key, remedy), remedy


@pytest.mark.parametrize("seed", range(30))
def test_explaining_changes_no_later_decision_and_a_reader_of_the_ledger_agrees(seed):
    asked, left_alone = (with_time(Scenario(seed)) if seed % 2 else Scenario(seed) for _ in range(2))
    follower = Pool("default")
    for step, ((_, _, line), (_, _, expected)) in enumerate(zip(asked.play(50), left_alone.play(50), strict=True)):
        assert line == expected
        follower.apply(line)
        for workload in waiting(asked.pool)[step % 3 :: 3]:
            found = explain(asked.pool, workload, quick=True)
            assert_specific(found)
            assert explain(follower, follower.state.by_uid[workload.uid], quick=True) == found
    for workload in waiting(asked.pool)[:1]:
        explain(asked.pool, workload)
    assert asked.pool.snapshot() == left_alone.pool.snapshot()


@pytest.mark.parametrize("seed", range(60))
def test_not_yet_starts_once_other_work_ends_and_never_does_not(seed):
    pool = played(seed)
    outlooks = {each.key: explain(pool, each, quick=True).outlook for each in waiting(pool)}
    while True:
        running = [each.name for each in pool.state.by_uid.values() if each.attempt]
        if not running and pool.next_timer_ms() is None:
            break
        events = [{"type": "workload.finished", "name": name} for name in running] or [{"type": "clock.ticked"}]
        pool.decide(record({"type": "batch", "events": events}), 0 if running else pool.next_timer_ms())
    assert outlooks == {key: "never" if key in pool.state.workloads else "not_yet" for key in outlooks}


@pytest.mark.parametrize("seed", range(10))
def test_a_dry_run_foretells_the_decisions(seed):
    scenario = Scenario(seed)
    before = Pool("default")
    for event, entry, line in scenario.play(30):
        (verdict,) = dry_run(before, [record(event)], now_ms=parse_time(event["time"])).verdicts
        assert verdict.decisions == entry.decisions
        before.apply(line)  # which fails if the dry run has moved it on
