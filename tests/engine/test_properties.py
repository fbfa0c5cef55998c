"""What must hold in any history. A failure names its seed; FAIRLOG_TEST_SEEDS=500 or 500-900 asks for others."""

import json
import os
import subprocess
import sys
from collections import Counter
from itertools import pairwise, product
from unittest import mock

import pytest

from fairlog.engine.pool import RULES, Effort, Pool
from fairlog.engine.recorder import Recorder
from fairlog.engine.rules import large_pools, limits
from fairlog_schemas.decisions import Admitted, Evicted, Held, Unheld
from fairlog_schemas.times import format_time
from tests.engine import recount
from tests.engine.recount import HOLDING, PLANNED, PRESENT, below, claims, tally
from tests.engine.scenarios import BusyScenario, FlatScenario, Scenario, SlowVictimScenario, record_of, with_time

STEPS = 100
SEEDS = range(*map(int, os.environ.get("FAIRLOG_TEST_SEEDS", "42").split("-")))
each_seed = pytest.mark.parametrize("seed", SEEDS)
ONCE_FAILED = [112]


def flat_cohort(seed, **options):
    return FlatScenario(seed, fair=seed % 3 > 0, **options)


def changing_tenancy(seed, **options):
    scenario = Scenario(seed, limits=True, placement=True, churn=True, **options)
    usual = scenario.single_event
    scenario.single_event = lambda: scenario.pick(scenario.limits, scenario.change, *[usual] * 8)()
    return scenario


KINDS = [Scenario, BusyScenario, flat_cohort, BusyScenario, SlowVictimScenario, Scenario, changing_tenancy]


@pytest.fixture(autouse=True)
def _some_pools_are_large(request, monkeypatch):
    """Random histories are small, so for every other seed a pool is large from a few workloads on."""
    if (seed := getattr(request.node, "callspec", None) and request.node.callspec.params.get("seed")) and seed % 2:
        monkeypatch.setattr(large_pools, "LARGEST_SMALL_POOL", seed % 16)
        monkeypatch.setattr(large_pools, "LARGEST_TOURNAMENT", seed % 5 * 8)


@pytest.mark.parametrize("seed", sorted({*SEEDS, *ONCE_FAILED}))
@pytest.mark.parametrize("rules", range(1, RULES + 1))
def test_the_indexed_pass_decides_as_the_plain_one_does(rules, seed):
    plain = Pool("default", rules=rules)
    for event, _, line in KINDS[seed % len(KINDS)](seed, rules=rules).play(STEPS):
        assert plain.decide(record_of(event), None, effort=Effort.SCHEDULE_PLAINLY)[1] == line


@each_seed
def test_the_indexed_pass_decides_as_the_plain_one_does_under_policies_over_time(seed):
    plain = Pool("default")
    for event, _, line in with_time(KINDS[seed % len(KINDS)](seed)).play(STEPS):
        assert plain.decide(record_of(event), None, effort=Effort.SCHEDULE_PLAINLY)[1] == line


@each_seed
def test_a_state_rebuilt_at_any_entry_goes_on_identically(seed):
    rules = 1 if seed % 4 == 0 else RULES
    scenario = Scenario(seed, rules=rules) if seed % 4 < 2 else with_time(Scenario(seed))
    follower, restored = Pool("default", rules=rules), Pool("default", rules=rules)
    for step, (event, _, line) in enumerate(scenario.play(STEPS)):
        assert restored.decide(record_of(event), None)[1] == line
        restored = Pool.restore(restored.snapshot())
        if scenario.chance(0.5):
            follower.apply(line)
        else:
            assert follower.decide(record_of(event), None)[1] == line
        assert follower.next_timer_ms() == restored.next_timer_ms() == scenario.pool.next_timer_ms(), step
    assert follower.snapshot() == restored.snapshot() == scenario.pool.snapshot()


@each_seed
def test_totals_equal_a_recount(seed):
    scenario = Scenario(seed) if seed % 3 else changing_tenancy(seed)
    for _ in scenario.play(STEPS):
        state = scenario.pool.state
        planned, present = claims(state, PLANNED), claims(state, PRESENT)
        for queue in state.queues.values():
            for cell, account in queue.accounts.items():
                counted = (
                    recount.total(queue, cell),
                    recount.used(queue, cell, planned),
                    recount.used(queue, cell, present),
                )
                assert (account.total, account.planned, account.present) == counted
            if queue.cap:
                assert queue.planned.amounts == tally(below(queue, planned))
                assert queue.present.amounts == tally(below(queue, present))
            if not queue.is_cohort:
                assert queue.waiting == sum(each.queued_in is queue for each in state.by_uid.values())
                own = Counter(claim.kind for claim in present if claim.queue is queue)
                assert (queue.admitted, queue.evicting) == (own["running"], own["evicting"])
        for name, node in state.cluster.nodes.items():
            free = recount.node_free(state, name, claims(state, ("running", "held")))
            assert node.free == {resource: amount for resource, amount in free.items() if amount}
        tracked = {
            (owner, queue): level.amounts
            for owner, tracker in state.owners.trackers.items()
            for queue, level in tracker.levels.items()
        }
        assert tracked == recounted_trackers(state)
        assert all(tracker.claims for tracker in state.owners.trackers.values())


def recounted_trackers(state):
    owned = {}
    for claim in claims(state, (*HOLDING, "held")):
        owners = [("user", claim.workload.user), *([("group", claim.group)] if claim.group else [])]
        for key in product(owners, claim.queue.path):
            owned.setdefault(key, []).append(claim)
    return {key: tally(some) for key, some in owned.items()}


@each_seed
def test_no_admission_exceeds_quota_a_cap_a_limit_or_a_node_even_during_grace(seed):
    record, checked = Recorder.record, []
    scenario = Scenario(seed) if seed % 3 else changing_tenancy(seed)

    def record_and_check(recorder, decision):
        record(recorder, decision)
        if isinstance(decision, Admitted) and not decision.adopted:
            assert_within_bounds(recorder.state, recorder.state.by_uid[decision.uid].attempt)
            checked.append(decision)

    with mock.patch.object(Recorder, "record", record_and_check):
        admissions = [d for _, entry, _ in scenario.play(STEPS) for d in entry.decisions if isinstance(d, Admitted)]
    assert checked == [each for each in admissions if not each.adopted]


def assert_within_bounds(state, attempt):
    holding, asked = claims(state, HOLDING), tally([attempt])
    for cell in recount.cells_of(attempt):
        assert not cell[0] or recount.free(attempt.queue, cell, holding) >= 0
    for name in attempt.on_nodes:
        free = recount.node_free(state, name, holding)
        assert all(free[resource] >= 0 for resource in recount.on_node(attempt, name))
        assert name not in state.catalog.cordons
    for resources, workloads, counted in recount.ceilings(state, attempt.queue, attempt.workload.user, attempt.group):
        amounts, others = tally(counted), tally([claim for claim in counted if claim is not attempt])
        assert all(amounts[name] <= most.milli for name, most in resources.items() if name in asked)
        assert workloads is None or amounts[""] <= workloads or amounts[""] == others[""]


@each_seed
def test_nothing_that_fits_is_left_waiting(seed):
    scenario = Scenario(seed, strategies=False, gangs=False)
    for _ in scenario.play(STEPS):
        state = scenario.pool.state
        if not (state.holds or state.reservations):
            waiting = [each for each in state.by_uid.values() if each.queued_in and each.queued_in.active]
            assert [each.key for each in waiting if plainly_fits(state, each, each.queued_in)] == []


def plainly_fits(state, workload, queue):
    (pod,) = workload.shape.specs
    holding = claims(state, HOLDING)
    asked = {resource: amount.milli * pod.count for resource, amount in pod.requests.items()}
    for resources, workloads, counted in recount.ceilings(
        state, queue, workload.user, limits.group_for(state, workload, queue)
    ):
        amounts = tally(counted)
        if any(amounts[name] + asked[name] > most.milli for name, most in resources.items() if name in asked):
            return False
        if workloads is not None and amounts[""] >= workloads:
            return False
    # With several flavors the scan does not backtrack, so only the cpu's flavor is left open here.
    choices = [""] if queue.spec.quotas is None else [each.flavor for each in queue.spec.quotas if each.flavor != "g"]
    for flavor in choices:
        cells = {("g" if flavor and name == "gpu" else flavor, name): amount for name, amount in asked.items()}
        labels = state.catalog.flavors[flavor].node_labels if flavor else {}
        if any(labels.get(key, value) != value for key, value in pod.node_selector.items()):
            continue
        if flavor and any(amount > recount.free(queue, cell, holding) for cell, amount in cells.items()):
            continue
        if not state.catalog.settings.nodes or any(
            (pod.node_selector | labels).items() <= node.labels.items()
            and not (node.taints or name in state.catalog.cordons or name in workload.avoid_nodes)
            and all(recount.node_free(state, name, holding)[resource] >= amount for resource, amount in asked.items())
            for name, node in state.catalog.nodes.items()
        ):
            return True
    return False


@each_seed
def test_every_preemption_leads_to_the_admission_of_its_preemptor_or_of_one_that_could_evict_it(seed):
    scenario = Scenario(seed, preemption=True)
    for _, entry, _ in scenario.play(STEPS):
        preemptors = {each.by for each in entry.decisions if isinstance(each, Evicted) and each.by}
        assert preemptors == preemptors & {d.workload for d in entry.decisions if isinstance(d, Admitted | Held)}
        preemptors -= {each.workload for each in entry.decisions if isinstance(each, Admitted)}
        pool = Pool.restore(scenario.pool.snapshot()) if preemptors else None
        for _ in range(20 if preemptors else 0):
            evicting = [each.name for each in pool.state.by_uid.values() if each.attempt and each.attempt.eviction]
            tick = {"type": "clock.ticked", "time": format_time(pool.time_ms + 101_000)}
            event = {"type": "workload.released", "name": evicting[-1]} if evicting and seed % 2 else tick
            decisions = pool.decide(record_of(event), None)[0].decisions
            preemptors -= {each.workload for each in decisions if isinstance(each, Admitted)}
            preemptors -= {one.workload for one, following in pairwise(decisions) if yields_its_room(one, following)}
            if not preemptors:
                break
        assert not preemptors


def yields_its_room(decision, following):
    return isinstance(decision, Unheld) and isinstance(following, Admitted | Held | Evicted)


@each_seed
def test_a_refused_event_changes_nothing(seed):
    scenario = Scenario(seed, churn=True)
    before = None
    for _, entry, _ in scenario.play(STEPS):
        after = json.loads(scenario.pool.snapshot())
        del after["head"], after["counters"]["seq"], after["counters"]["time_ms"]
        assert entry.refusal is None or (after == before and len(entry.decisions) == 1)
        before = after


def test_the_histories_reach_every_kind_of_decision():
    entries = [entry for seed in range(0, 40, 3) for _, entry, _ in changing_tenancy(seed).play(STEPS)]
    kinds = {decision.__struct_config__.tag for entry in entries for decision in entry.decisions}
    assert kinds == {
        *(
            "placed",
            "queued",
            "unqueued",
            "admitted",
            "evicted",
            "released",
            "ended",
            "reserved",
            "unreserved",
            "held",
            "unheld",
        ),
        *("unlinked", "queue_created", "queue_removed", "rejected", "duplicate"),
    }


def test_the_hash_seed_changes_no_byte():
    program = (
        "from tests.engine.scenarios import Scenario\n"
        "for seed in range(12):\n"
        "    scenario = Scenario(seed)\n"
        "    print(list(scenario.play(100))[-1][2], scenario.pool.snapshot())"
    )
    first, second = (
        subprocess.run([sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": seed}, capture_output=True)
        for seed in ("1", "2")
    )
    assert first.stdout.count(b"\n") == 12, first.stderr
    assert first.stdout == second.stdout
