"""Jobs, nodes and queues for the tests."""


def container(name="main", **resources):
    return {"name": name, "image": "none", "resources": resources}


def job(name, cpu=1, queue="main", labels=None, pod=None, **spec):
    pod_spec = {"restartPolicy": "Never", "containers": [container(requests={"cpu": str(cpu)})]} | (pod or {})
    names = {"name": name, "labels": {"kueue.x-k8s.io/queue-name": queue} | (labels or {})}
    spec = {"suspend": True, "parallelism": 1, "template": {"spec": pod_spec}} | spec
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": names, "spec": spec}


def node(name, cpu, labels=None):
    room = {"cpu": str(cpu), "memory": "64Gi", "pods": "110"}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": labels or {}}, "status": status}


SPOT_TAINT = {"key": "spot", "value": "yes", "effect": "NoSchedule"}
SPOT = {"type": "flavor.set", "name": "spot", "node_labels": {"kind": "spot"}, "tolerations": [SPOT_TAINT]}
URGENT = {"kueue.x-k8s.io/priority-class": "urgent"}


def queues(namespace, cpu, **settings):
    quotas = [{"flavor": "spot", "resources": {"cpu": {"nominal": cpu}}}]
    return [
        {"type": "pool.set", "eviction_grace_s": 600} | settings,
        SPOT,
        {"type": "priority_class.set", "name": "urgent", "value": 100},
        {
            "type": "cluster_queue.set",
            "name": "team",
            "quotas": quotas,
            "preemption": {"within_queue": "LowerPriority"},
        },
        {"type": "local_queue.set", "namespace": namespace, "name": "main", "cluster_queue": "team"},
    ]
