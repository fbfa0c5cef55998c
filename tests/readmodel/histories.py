"""Seeded random histories that touch everything a view shows, with names chosen to break careless keys."""

import json
import random

from fairlog.engine.pool import Pool
from fairlog_schemas.records import read_record

START_MS = 1_767_600_000_000
NAMESPACES = ["default", "a", "a-b", "a0"]
NAMES = [f"{stem}{number}" for stem in ("train", "train-x", "t", "Z") for number in range(5)]
USERS = [None, "ann", "bob", "a:user=b", "Zoë \x1b[2J*", "%41"]
GROUPS = ["dev", "ops", "g/1 "]
COHORTS = ["root", "root.a", "main"]
CLUSTER_QUEUES = ["main", "root.a.x", "q 1:user=ann", "root.b"]
LOCAL_QUEUES = ["main", "side/door"]
NODES = ["n1", "n2", "n 3:é"]
FLAVORS = ["spot", "fast"]


class History:
    def __init__(self, seed, pool="default"):
        self.random = random.Random(seed)
        self.pool = Pool(pool)
        self.time_ms = START_MS
        self.live = []
        self.with_nodes, self.with_quotas, self.fair = (self.random.random() < odds for odds in (0.6, 0.65, 0.5))

    def lines(self, count):
        if not self.pool.seq:
            for event in self._opening():
                yield self.decide(event)
        makers = [self._submission] * 7 + [self._report] * 7 + [self._configuration] * 4 + [self._deletion, self._tick]
        for _ in range(count):
            yield self.decide(self.random.choice(makers)())

    def decide(self, event):
        self.time_ms += self.random.choice([0, 1, 900, 20_000])
        record = read_record(json.dumps({**event, "pool": self.pool.name}).encode())
        entry, line = self.pool.decide(record, self.time_ms)
        if event["type"] == "workload.submitted" and not entry.refusal:
            self.live.append(f"{event['namespace']}/{event['name']}")
        for decision in json.loads(line)["decisions"]:
            if decision["type"] == "ended":
                self.live.remove(decision["workload"])
        return line

    def _opening(self):
        yield self._settings()
        yield from ({"type": "flavor.set", "name": name} for name in FLAVORS)
        yield from (self._cluster_queue(name) for name in CLUSTER_QUEUES[:3])
        yield from (self._local_queue(namespace, "main") for namespace in NAMESPACES[:3])
        yield from (self._node(name) for name in NODES if self.with_nodes)
        yield self._limits()

    def _pick(self, *options):
        return self.random.choice(options)

    def _settings(self):
        fields = {"nodes": self.with_nodes, "fair_sharing": self.fair, "reservation_delay_s": 10}
        return {"type": "pool.set", "eviction_grace_s": self._pick(0, 30, 30), **fields}

    def _queue_fields(self):
        fields = {"weight": self._pick(1, 1, 2, 0), "max": self._pick(None, None, {"cpu": 9})}
        if not self.with_quotas:
            return fields | {"guaranteed": self._pick(None, {"cpu": 2})}
        cell = {"nominal": self._pick(2, 4, 6), "lending_limit": self._pick(None, 1)}
        flavors = FLAVORS[: self._pick(1, 2)]
        return fields | {"quotas": [{"flavor": flavor, "resources": {"cpu": cell}} for flavor in flavors]}

    def _cluster_queue(self, name):
        return {
            "type": "cluster_queue.set",
            "name": name,
            "cohort": self._pick(None, "root", *COHORTS),
            "strategy": self._pick("BestEffortFIFO", "BestEffortFIFO", "StrictFIFO", "Backfill"),
            "stop_policy": self._pick(*["None"] * 8, "Hold", "HoldAndDrain"),
            "namespace_selector": self._pick(*[None] * 5, {"match_labels": {"team": "x"}}),
            "submit_acl": self._pick(*[None] * 6, {"users": ["ann"]}),
            "preemption": {"within_queue": self._pick("Never", "LowerPriority"), "reclaim": self._pick("Never", "Any")},
            **self._queue_fields(),
        }

    def _local_queue(self, namespace, name):
        fields = {"cluster_queue": self._pick(*CLUSTER_QUEUES), "stop_policy": self._pick(*["None"] * 5, "Hold")}
        return {"type": "local_queue.set", "namespace": namespace, "name": name, **fields}

    def _node(self, name):
        fields = {"capacity": {"cpu": self._pick(2, 4, 6)}, "occupied": self._pick({}, {}, {"cpu": "500m"})}
        return {"type": "node.set", "name": name, **fields}

    def _limits(self):
        limits = [
            {"users": [self._pick("ann", "*")], "max_resources": {"cpu": self._pick(3, 8)}},
            {"groups": [self._pick(*GROUPS, "*")], "max_workloads": self._pick(2, 5)},
        ]
        where = self._pick({"cohort": self._pick(*COHORTS)}, {"cluster_queue": self._pick(*CLUSTER_QUEUES)})
        return {"type": "limits.set", **where, "limits": self._pick(limits, limits, limits[:1])}

    def _configuration(self):
        rules = [{"name": "local_queue"}, {"name": "user", "create": True, "parent": {"name": "fixed", "value": "a"}}]
        cohort = {"name": self._pick(*COHORTS), "parent": self._pick(None, "root"), **self._queue_fields()}
        return self._pick(
            self._settings(),
            self._cluster_queue(self._pick(*CLUSTER_QUEUES)),
            self._local_queue(self._pick(*NAMESPACES), self._pick(*LOCAL_QUEUES)),
            self._node(self._pick(*NODES)),
            self._limits(),
            {"type": "cohort.set", **cohort},
            {"type": "flavor.set", "name": self._pick(*FLAVORS)},
            {"type": "priority_class.set", "name": "no", "value": 7},
            {"type": "namespace.set", "name": self._pick(*NAMESPACES), "labels": {"team": self._pick("x", "010")}},
            {"type": self._pick("node.cordoned", "node.uncordoned"), "name": self._pick(*NODES)},
            {"type": "placement.set", "rules": self._pick([], rules)},
        )

    def _deletion(self):
        return self._pick(
            {"type": "cluster_queue.deleted", "name": self._pick(*CLUSTER_QUEUES)},
            {"type": "cohort.deleted", "name": self._pick(*COHORTS)},
            {"type": "local_queue.deleted", "namespace": self._pick(*NAMESPACES), "name": "main"},
            {"type": "node.deleted", "name": self._pick(*NODES)},
            {"type": "flavor.deleted", "name": "fast"},
            {"type": "namespace.deleted", "name": self._pick(*NAMESPACES)},
            {"type": "limits.deleted", "cohort": self._pick(*COHORTS)},
        )

    def _tick(self):
        return {"type": "clock.ticked"}

    def _submission(self):
        return {
            "type": "workload.submitted",
            "namespace": self._pick(*NAMESPACES),
            "name": self._pick(*NAMES),
            "queue": self._pick(None, *["main"] * 6, *LOCAL_QUEUES),
            "user": self._pick(*USERS),
            "groups": self.random.sample(GROUPS, self._pick(0, 1, 2)),
            "application": self._pick(None, None, "app"),
            "priority": self._pick(0, 0, 5, -(2**63), 2**63 - 1, 2**63 - 2),
            "max_runtime_s": self._pick(None, 60, 600),
            "payload": {"run": ["x", 1.5]},
            "pod_sets": [{"count": self._pick(1, 1, 2), "requests": {"cpu": self._pick(1, "1500m", 3)}}],
        }

    def _report(self):
        namespace, name = self._pick(*self.live or ["default/none"]).split("/")
        kind, fields = self._pick(
            *[("started", {})] * 3,
            *[("finished", {"outcome": self._pick("succeeded", "failed")})] * 3,
            ("released", {}),
            ("cancelled", {}),
            ("lost", {"reason": "oom"}),
            ("resized", {"pod_sets": [{"count": 1}]}),
            ("updated", {"priority": self._pick(0, 9)}),
            ("updated", {"active": self._pick(True, False)}),
            ("updated", {"queue": self._pick(*LOCAL_QUEUES)}),
        )
        return {"type": f"workload.{kind}", "namespace": namespace, "name": name, **fields}
