"""Decisions that are too large for one record, from the scheduler through to the view."""

import json

from fairlog.log.writer import PART_BYTES
from fairlog_schemas.decisions import Evicted
from tests.scheduler.helpers import assert_equals_a_replay, finished, setup, submitted
from tests.scheduler.live import ledger, start, verdicts
from tests.support.waiting import eventually

NODES = [f"{number:04}.{'rack.' * 46}" for number in range(4000)]


def test_a_gang_of_100_000_pods_is_written_read_shown_and_restored_whole(settings, spawn, fairlog):
    scheduler = start(spawn)
    spawn("projector")
    nodes = [{"type": "node.set", "name": name, "capacity": {"cpu": 25}} for name in NODES]
    batches = [{"type": "batch", "events": nodes[first : first + 1000]} for first in range(0, len(nodes), 1000)]
    gang = submitted("default", "gang", pod_sets=[{"count": 100_000, "requests": {"cpu": 1}}])
    entries = verdicts(settings, [*setup("default", cpu=100_000, nodes=True), *batches, gang])
    assert entries[-1].decisions[-1].pod_sets[0].nodes == dict.fromkeys(NODES, 25)
    assert len(ledger(settings)[-1]) > PART_BYTES

    def shown():
        return fairlog("get", "workloads", "gang", "-o", "json", check=True).stdout

    eventually(lambda: all(json.dumps(name) in text for text in [shown()] for name in NODES))
    scheduler.stop()
    start(spawn)
    waits, freed = verdicts(settings, [submitted("default", "next"), finished("default", "gang")])
    assert (waits.refusal, freed.decisions[-1].workload) == (None, "default/next")
    assert_equals_a_replay(ledger(settings))


def test_a_mass_eviction_is_one_entry_that_is_read_whole(settings, spawn):
    start(spawn)
    names = [f"{index:05}-{'w' * 240}" for index in range(4000)]
    work = [submitted("default", name) for name in names]
    drain = {"type": "cluster_queue.set", "name": "cq", "stop_policy": "HoldAndDrain"}
    drained = verdicts(settings, [*setup("default", cpu=len(names)), *work, drain])[-1]
    evicted = [decision.workload for decision in drained.decisions if isinstance(decision, Evicted)]
    assert evicted == [f"default/{name}" for name in names]
    assert len(ledger(settings)[drained.seq - 1]) > PART_BYTES
