"""What must hold of topology, least counts and admission checks in any history."""

from collections import Counter
from unittest import mock

import pytest

from fairlog.engine.pool import Effort, Pool
from fairlog.engine.recorder import Recorder
from fairlog_schemas.decisions import Admitted, Moved, QuotaReserved
from fairlog_schemas.times import format_time
from tests.engine import recount
from tests.engine.placement_scenarios import LEVELS, with_placement
from tests.engine.scenarios import BusyScenario, Scenario, record_of, with_time
from tests.engine.test_properties import KINDS, SEEDS, STEPS, _some_pools_are_large, each_seed  # noqa: F401 - a fixture

ONCE_FAILED = [3, 201, 341, 426]
ONLY = dict.fromkeys(["topology", "partial", "checks", "pods", "autoscaled", "resources"], False)
TAKEN = (*recount.HOLDING, "checking")


def mixed(seed):
    scenario = KINDS[seed % len(KINDS)](seed)
    return with_placement(with_time(scenario) if seed % 5 == 0 else scenario)


@pytest.mark.parametrize("seed", sorted({*SEEDS, *ONCE_FAILED}))
def test_the_indexed_pass_leaves_no_gang_waiting_that_the_plain_one_places(seed):
    plain = Pool("default")
    for event, _, line in mixed(seed).play(STEPS):
        assert plain.decide(record_of(event), None, effort=Effort.SCHEDULE_PLAINLY)[1] == line


@each_seed
def test_a_state_rebuilt_at_any_entry_goes_on_identically(seed):
    scenario, follower, restored = mixed(seed), Pool("default"), Pool("default")
    for event, _, line in scenario.play(STEPS):
        assert restored.decide(record_of(event), None)[1] == line
        restored = Pool.restore(restored.snapshot())
        follower.apply(line)
        assert follower.next_timer_ms() == restored.next_timer_ms() == scenario.pool.next_timer_ms()
    assert follower.snapshot() == restored.snapshot() == scenario.pool.snapshot()


def after_each(scenario, kinds, check):
    """Returns the decisions that were checked."""
    record, checked = Recorder.record, []

    def record_and_check(recorder, decision):
        record(recorder, decision)
        if isinstance(decision, kinds) and not getattr(decision, "adopted", False):
            workload = recorder.state.by_uid[decision.uid]
            check(recorder.state, workload.attempt or workload.claim)
            checked.append(decision)

    with mock.patch.object(Recorder, "record", record_and_check):
        list(scenario.play(STEPS))
    return checked


@each_seed
def test_no_admission_or_move_breaks_its_topology_or_overfills_a_node(seed):
    scenario = with_placement(BusyScenario(seed), **ONLY | {"topology": True, "partial": seed % 3 == 0})
    assert after_each(scenario, (Admitted, Moved), assert_keeps_its_topology)


def assert_keeps_its_topology(state, claim):
    required = {}
    for spec, given in zip(claim.shape.specs, claim.assignments, strict=True):
        assert sum(given.nodes.values()) == (given.count or spec.count) >= (spec.min_count or spec.count)
        if spec.topology is None:
            continue
        paths = [tuple(state.catalog.nodes[name].labels[level] for level in LEVELS) for name in given.nodes]
        assert paths == sorted(paths)
        if spec.topology.required:
            domains = required.setdefault(spec.topology.group or spec.name, set())
            domains.update(path[: LEVELS.index(spec.topology.required) + 1] for path in paths)
            assert len(domains) == 1
        for each in spec.topology.slices:
            counts = Counter()
            for path, count in zip(paths, given.nodes.values(), strict=True):
                counts[path[: LEVELS.index(each.level) + 1]] += count
            is_broken_by_a_resize = spec.count % each.size or counts.total() % each.size
            assert is_broken_by_a_resize or all(count % each.size == 0 for count in counts.values())
    for name in claim.on_nodes if claim.workload.attempt.admitted_seq == state.seq else ():
        free = recount.node_free(state, name, recount.claims(state, TAKEN))
        assert all(free[resource] >= 0 for resource in recount.on_node(claim, name))


@each_seed
def test_a_gang_is_not_left_waiting_beside_a_domain_that_holds_it(seed):
    off = dict.fromkeys(["quotas", "flavors", "limits", "caps", "strategies", "placement", "gangs"], False)
    scenario = with_placement(Scenario(seed, nodes=True, **off), **ONLY | {"topology": True})
    for _ in scenario.play(STEPS):
        state = scenario.pool.state
        waiting = [each for each in state.by_uid.values() if each.queued_in and each.queued_in.active]
        if not (state.holds or state.reservations):
            assert [each.key for each in waiting if each.shape.specs[0].topology and plainly_fits(state, each)] == []


def plainly_fits(state, workload):
    (pod,), taken = workload.shape.specs, recount.claims(state, TAKEN)
    (level, size), room = (
        next(((s.level, s.size) for s in pod.topology.slices if not pod.count % s.size), ("host", 1)),
        Counter(),
    )
    for name, node in state.catalog.nodes.items():
        is_usable = not (node.taints or name in state.catalog.cordons or name in workload.avoid_nodes)
        if is_usable and "rack" in node.labels and pod.node_selector.items() <= node.labels.items():
            free = recount.node_free(state, name, taken)
            pods = min(free[resource] // amount.milli for resource, amount in pod.requests.items())
            room[tuple(node.labels[each] for each in LEVELS[: LEVELS.index(level) + 1])] += max(0, pods)
    domains, depth = Counter(), LEVELS.index(pod.topology.required) + 1 if pod.topology.required else 0
    for path, pods in room.items():
        domains[path[:depth]] += pods - pods % size
    return any(pods >= pod.count for pods in domains.values())


@each_seed
def test_quota_that_awaits_a_check_is_never_granted_twice_and_always_comes_back(seed):
    scenario = with_placement(Scenario(seed, quotas=True), **ONLY | {"checks": True, "partial": seed % 2 == 0})
    after_each(scenario, (QuotaReserved,), assert_within_quota)
    pool, kept = scenario.pool, set(scenario.pool.state.checking)
    pool.decide(record_of({"type": "clock.ticked", "time": format_time(pool.time_ms + 900_001)}), None)
    assert not kept & set(pool.state.checking)
    for queue in pool.state.queues.values():
        for cell, account in queue.accounts.items():
            assert account.planned == recount.used(
                queue, cell, recount.claims(pool.state, (*recount.PLANNED, "checking"))
            )


def assert_within_quota(state, claim):
    taken = recount.claims(state, TAKEN)
    assert all(recount.free(claim.queue, cell, taken) >= 0 for cell in recount.cells_of(claim) if cell[0])


@pytest.mark.parametrize("kind", ["quota_reserved", "quota_released", "moved", "reserved", "held"])
def test_the_histories_reach_each_kind_of_decision(kind):
    entries = (entry for seed in range(1, 60, 7) for _, entry, _ in mixed(seed).play(STEPS))
    assert any(decision.__struct_config__.tag == kind for entry in entries for decision in entry.decisions)
