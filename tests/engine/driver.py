"""A pool as a reader of its ledger sees it, with short ways to say the usual events."""

import json

from fairlog.engine.pool import RULES, Pool
from fairlog_schemas.times import format_time
from tests.engine.scenarios import START_MS, record_of


def time_at(seconds):
    return format_time(START_MS + int(seconds * 1000))


def quota(cpu, flavor="f", **limits):
    return [{"flavor": flavor, "resources": {"cpu": {"nominal": cpu, **limits}}}]


class Driver:
    def __init__(self, rules=RULES, **settings):
        self.pool = Pool("default", rules=rules)
        self.seconds = 0
        self.admissions = {}
        self.reserved = {}
        if settings:
            self.do("pool.set", **settings)

    @property
    def running(self):
        return sorted(key.removeprefix("default/") for key in self.admissions)

    def send(self, event, at=None, **options):
        self.seconds = self.seconds if at is None else at
        _, line = self.pool.decide(record_of({"time": time_at(self.seconds), **event}), None, **options)
        decisions = json.loads(line)["decisions"]
        for decision in decisions:
            match decision["type"]:
                case "admitted":
                    assert decision["workload"] not in self.admissions
                    self.admissions[decision["workload"]] = decision
                case "moved":
                    self.admissions[decision["workload"]]["pod_sets"] = decision["pod_sets"]
                case "evicted" | "released":
                    self.admissions.pop(decision["workload"], None)
                case "reserved":
                    assert not self.reserved.keys() & decision["nodes"]
                    self.reserved.update(dict.fromkeys(decision["nodes"], decision["workload"]))
                case "unreserved":
                    assert {self.reserved.pop(node) for node in decision["nodes"]} == {decision["workload"]}
        return decisions

    def do(self, kind, name=None, at=None, late=False, **fields):
        """Send an event that must be accepted, and return its decisions by type."""
        decisions = self.send({"type": kind, **({} if name is None else {"name": name}), **fields}, at, late=late)
        assert [each for each in decisions if each["type"] == "rejected"] == []
        return {decision["type"]: decision for decision in decisions}

    def rejection(self, kind, name=None, **fields):
        (decision,) = self.send({"type": kind, **({} if name is None else {"name": name}), **fields})
        return decision["reason"], decision["message"]

    def queue(self, name="a", **fields):
        for each in fields.get("quotas", ()):
            self.do("flavor.set", each["flavor"])
        self.do("local_queue.set", name, cluster_queue=name)
        return self.do("cluster_queue.set", name, **fields)

    def nodes(self, **cpus):
        for name, cpu in cpus.items():
            self.do("node.set", name, capacity={"cpu": cpu}, labels={"host": name})

    def submit(self, name, cpu=1, count=1, queue="a", on=None, **fields):
        pod_set = {"count": count, "requests": {"cpu": cpu}, "node_selector": {"host": on} if on else {}}
        return self.do("workload.submitted", name, queue=queue, pod_sets=[pod_set], **fields)

    def tick(self, at, **fields):
        return self.do("clock.ticked", at=at, **fields)
