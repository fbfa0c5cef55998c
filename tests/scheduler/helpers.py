"""Events for a pool with one queue, and checks on a printed ledger."""

import json

from fairlog.engine.pool import Pool
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.records import read_record
from fairlog_schemas.times import parse_time


def setup(pool, cpu=4, **settings):
    quotas = [{"flavor": "f", "resources": {"cpu": {"nominal": cpu}}}]
    return [
        {"type": "pool.set", "pool": pool, **settings},
        {"type": "flavor.set", "pool": pool, "name": "f"},
        {"type": "cluster_queue.set", "pool": pool, "name": "cq", "quotas": quotas},
        {"type": "local_queue.set", "pool": pool, "name": "main", "cluster_queue": "cq"},
    ]


def submitted(pool, name, **fields):
    pod_sets = [{"requests": {"cpu": 1}}]
    return {"type": "workload.submitted", "pool": pool, "name": name, "queue": "main", "pod_sets": pod_sets, **fields}


def finished(pool, name, **fields):
    return {"type": "workload.finished", "pool": pool, "name": name, **fields}


def churn(pool, first, count):
    """`count` workloads come and go."""
    return [make(pool, f"w{n}") for n in range(first, first + count) for make in (submitted, finished)]


def jsonl(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def kinds(entry):
    return [decision["type"] for decision in entry["decisions"]]


def assert_equals_a_replay(lines):
    """An engine that never stopped writes the same bytes from the same events."""
    pools = {}
    for line in lines:
        entry = decode_entry(line)
        pool = pools.get(entry.pool) or pools.setdefault(entry.pool, Pool(entry.pool))
        record = read_record(bytes(entry.event))
        assert pool.decide(record, parse_time(entry.time), source=entry.source, late=entry.late)[1] == line
