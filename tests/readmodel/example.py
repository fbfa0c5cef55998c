"""A small cluster whose every number can be worked out by hand."""

HOSTILE = "eve\x1b[2J\x9b\u202e\n"


def quota(nominal, **limits):
    return [{"flavor": "std", "resources": {"cpu": {"nominal": nominal, **limits}}}]


def submitted(name, cpu, queue="main", **fields):
    pod_sets = [{"requests": {"cpu": cpu}}]
    return {"type": "workload.submitted", "name": name, "queue": queue, "pod_sets": pod_sets, **fields}


LIMITS = [{"users": ["*"], "max_resources": {"cpu": 20}}, {"groups": ["dev"], "max_workloads": 5}]
CONFIG = [
    {"type": "pool.set", "nodes": True, "fair_sharing": True},
    {"type": "flavor.set", "name": "std"},
    {"type": "namespace.set", "name": "ml", "labels": {"on": "no", "id": "010", "who": HOSTILE, "none": "null"}},
    {"type": "cluster_queue.set", "name": "research", "cohort": "lab", "quotas": quota(4)},
    {"type": "cluster_queue.set", "name": "teaching", "cohort": "lab", "quotas": quota(6, lending_limit=4)},
    {"type": "local_queue.set", "name": "main", "cluster_queue": "research"},
    {"type": "local_queue.set", "namespace": "ml", "name": "main", "cluster_queue": "research"},
    {"type": "limits.set", "cohort": "lab", "limits": LIMITS},
    {"type": "node.set", "name": "n1", "capacity": {"cpu": 16, "memory": "64Gi"}, "occupied": {"cpu": "500m"}},
    {"type": "node.set", "name": "n2", "capacity": {"cpu": 8}},
    {"type": "node.cordoned", "name": "n2"},
]
EVENTS = [
    *CONFIG,
    submitted("done", 1, user="ann"),
    {"type": "workload.finished", "name": "done"},
    submitted("train", 4, user="ann", groups=["dev"]),
    {"type": "workload.started", "name": "train"},
    submitted("tune", 2, user="bob", groups=["dev", "ops"]),
    submitted("paused", 1, user="bob"),
    {"type": "workload.updated", "name": "paused", "active": False},
    submitted("big", 5, user=HOSTILE),
    submitted("urgent", 5, user="ann", priority=9, namespace="ml"),
    submitted("astray", 1, queue="nowhere"),
]
