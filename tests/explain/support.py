"""Small pools, written as events."""

import json

from fairlog.engine.pool import Pool
from fairlog.explain.explaining import explain
from fairlog_schemas.codec import encode
from fairlog_schemas.records import read_record
from fairlog_schemas.times import format_time, parse_time

START_MS = parse_time("2026-01-05T09:00:00Z")


def at(seconds):
    return format_time(START_MS + seconds * 1000)


def record(event):
    return read_record(json.dumps(event).encode())


def pool_of(*events):
    pool = Pool("default")
    for event in flat(events):
        entry, _ = pool.decide(record({"time": at(0), **event}), None)
        assert entry.refusal is None, entry.refusal
    return pool


def flat(events):
    return [each for event in events for each in (event if isinstance(event, list) else [event])]


def queue(name, nominal=None, /, **fields):
    """A ClusterQueue, its LocalQueue and, with `nominal` cpu, the flavor f."""
    events = [{"type": "local_queue.set", "name": name, "cluster_queue": name}]
    if nominal is not None:
        cpu = nominal if isinstance(nominal, dict) else {"nominal": nominal}
        events.append({"type": "flavor.set", "name": "f"})
        fields["quotas"] = [{"flavor": "f", "resources": {"cpu": cpu}}]
    return [*events, {"type": "cluster_queue.set", "name": name, **fields}]


def node(name, cpu, **fields):
    return {"type": "node.set", "name": name, "capacity": {"cpu": cpu}, **fields}


def job(name, cpu, queue="a", count=1, pods=None, **fields):
    pod_set = {"count": count, "requests": {"cpu": cpu}, **(pods or {})}
    return {"type": "workload.submitted", "name": name, "queue": queue, "pod_sets": [pod_set], **fields}


def why(pool, name, **options):
    return explain(pool, pool.state.workloads[f"default/{name}"], **options)


def codes(found):
    return [reason.code for reason in found.reasons]


def waiting(pool):
    return [workload for workload in pool.state.by_uid.values() if workload.attempt is None]


def starts_after(pool, key, remedy):
    """Send the remedy's JSON to a copy, and let those that it evicts stop."""
    copy = Pool.restore(pool.snapshot())
    entry, _ = copy.decide(read_record(encode(remedy.event)), None)
    assert entry.refusal is None, entry.refusal
    victims = [copy.state.workloads.get(name) for name in remedy.evicts]
    stopping = [each for each in victims if each and each.attempt and each.attempt.eviction]
    if copy.state.workloads[key].attempt is None:
        events = [{"type": "workload.released", "namespace": each.namespace, "name": each.name} for each in stopping]
        copy.decide(record({"type": "batch", "events": events}), None)
    workload = copy.state.workloads[key]
    return workload.attempt is not None or (workload.claim is not None and workload.claim.kind == "checking")
