"""Seeded random histories: trees, flavors, nodes, limits and rules that change under work, and unreliable executors."""

import json
import random

from fairlog.engine.pool import RULES, Pool
from fairlog_schemas.records import read_record
from fairlog_schemas.times import format_time

START_MS = 1_767_571_200_000
USERS = ["u1", "u2", "u3", None]
GROUPS = ["g1", "g2", "g3"]
COHORTS = ["root", "root.x", "root.y"]
QUEUES = ["a", "b", "c", "d"]
NODES = ["n1", "n2", "n3", "n4"]
FEATURES = {
    "nodes": 0.55,
    "quotas": 0.55,
    "flavors": 0.4,
    "preemption": 0.6,
    "fair": 0.25,
    "limits": 0.35,
    "caps": 0.35,
    "strategies": 0.4,
    "gangs": 0.5,
    "runtimes": 0.5,
    "placement": 0.15,
    "churn": 0.6,
}


def record_of(event):
    return read_record(json.dumps(event).encode())


class Scenario:
    """`for event, entry, line in Scenario(seed).play(steps)`. Name a feature, as in `nodes=True`, to fix it."""

    def __init__(self, seed, rules=RULES, **features):
        self.random = random.Random(seed)
        self.has = {name: self.chance(odds) for name, odds in FEATURES.items()} | features
        self.pool = Pool("default", rules=rules)
        self.time_ms = START_MS
        self.names = 0

    def play(self, steps):
        for step in range(steps):
            event = {**(self.next_event() if step else self.setup()), "time": format_time(self.time_ms)}
            yield event, *self.pool.decide(record_of(event), None)

    def chance(self, odds):
        return self.random.random() < odds

    def pick(self, *options):
        return self.random.choice(options)

    def setup(self):
        events = [self.settings(), self.flavor("f1"), self.flavor("f2"), self.flavor("g")]
        events += [self.cohort(name) for name in COHORTS] + [self.cluster_queue(name) for name in QUEUES]
        events += [{"type": "local_queue.set", "name": name, "cluster_queue": name} for name in QUEUES]
        events += [self.node(name) for name in NODES[: self.pick(2, 3, 4)] if self.has["nodes"]]
        events += [self.limits() for _ in range(3) if self.has["limits"]]
        events += [self.rules()] if self.has["placement"] else []
        return {"type": "batch", "events": events}

    def next_event(self):
        self.time_ms += self.pick(0, 0, 0, 1000, 5000, 20_000)
        if self.chance(0.06):
            return {"type": "batch", "events": [self.single_event() for _ in range(self.pick(2, 3, 6))]}
        event = self.single_event()
        return {**event, "id": f"e{self.random.randrange(300)}"} if self.chance(0.2) else event

    def single_event(self):
        roll = self.random.random()
        if roll < 0.40:
            return self.submission()
        if roll < 0.78:
            return self.report()
        if roll < 0.90 or not self.has["churn"]:
            self.time_ms += self.pick(0, 10_000, 61_000, 61_000, 3_600_000 * self.chance(0.1))
            return {"type": "clock.ticked"}
        return self.change()

    def settings(self):
        return {
            "type": "pool.set",
            "nodes": self.has["nodes"],
            "node_order": self.pick("binpack", "spread"),
            "fair_sharing": self.has["fair"],
            "eviction_grace_s": self.pick(0, 0, 30, 100),
            "reservation_delay_s": self.pick(0, 60, 60, 86_400),
            "start_timeout_s": self.pick(None, None, None, 200),
        }

    def flavor(self, name):
        labels = {"zone": name} if self.has["flavors"] and name != "g" and self.chance(0.7) else {}
        tolerations = [{"key": "gpu", "operator": "Exists"}] if name == "g" else []
        return {"type": "flavor.set", "name": name, "node_labels": labels, "tolerations": tolerations}

    def quota(self):
        quota = {"nominal": self.pick(0, 2, 3, 4, 6, 8)}
        if self.chance(0.2):
            quota["borrowing_limit"] = self.pick(0, 1, 3)
        if self.chance(0.2):
            quota["lending_limit"] = self.random.randint(0, quota["nominal"])
        return quota

    def queue_fields(self, odds):
        fields = {"weight": self.pick(1, 1, 2, 0, 0.5)}
        if self.has["quotas"] and self.chance(odds):
            flavors = self.random.sample(["f1", "f2"], self.pick(1, 2)) if self.has["flavors"] else ["f1"]
            fields["quotas"] = [{"flavor": f, "resources": {"cpu": self.quota(), "mem": self.quota()}} for f in flavors]
            fields["quotas"].append({"flavor": "g", "resources": {"gpu": self.quota()}})
        elif not self.has["quotas"] and self.chance(odds * 0.8):
            fields["guaranteed"] = {"cpu": self.pick(2, 4, 6), "mem": self.pick(2, 8), "gpu": 2}
        if self.has["caps"] and self.chance(0.4):
            fields["max"] = {self.pick("cpu", "mem"): self.pick(3, 5, 8)}
        if self.has["caps"] and self.chance(0.3):
            fields["max_workloads"] = self.pick(1, 2, 4)
        if self.has["placement"] and self.chance(0.15):
            fields["submit_acl"] = {"users": ["u1", "u2"], "groups": ["g1"]}
        return fields

    def cohort(self, name):
        parent = None if name == "root" else self.pick("root", "root", "root", None, "root.x")
        parent = None if parent == name else parent
        template = {"max_workloads": 2} if self.has["placement"] and self.chance(0.5) else None
        return {"type": "cohort.set", "name": name, "parent": parent, "child_template": template} | self.queue_fields(
            0.3
        )

    def cluster_queue(self, name):
        event = {"type": "cluster_queue.set", "name": name, "cohort": self.pick(None, "root", "root", *COHORTS)}
        event["when_can_borrow"] = self.pick("MayStopSearch", "TryNextFlavor")
        event["when_can_preempt"] = self.pick("MayStopSearch", "TryNextFlavor")
        if self.has["strategies"]:
            event["strategy"] = self.pick("BestEffortFIFO", "StrictFIFO", "Backfill")
        if self.has["preemption"]:
            event["preemption"] = {
                "within_queue": self.pick("Never", "LowerPriority", "LowerOrNewerEqualPriority"),
                "reclaim": self.pick("Never", "LowerPriority", "Any"),
                "borrow": self.pick("Never", "Never", "LowerPriority"),
                "borrow_max_priority": self.pick(None, None, 0),
            }
        return event | self.queue_fields(0.95)

    def node(self, name):
        event = {"type": "node.set", "name": name, "labels": {"zone": self.pick("f1", "f2")}}
        event["capacity"] = {"cpu": self.pick(2, 4, 4, 6), "mem": self.pick(3, 4, 8), "gpu": self.pick(0, 2)}
        if self.chance(0.15):
            event["occupied"] = {"cpu": 1}
        if self.chance(0.1):
            event["taints"] = [{"key": "gpu", "effect": "NoSchedule"}]
        return event

    def limits(self):
        limits = [
            self.pick({"users": [self.pick("*", "u1", "u2")]}, {"groups": [self.pick("*", *GROUPS)]})
            | self.pick({"max_resources": {"cpu": self.pick(2, 4, 6)}}, {"max_workloads": self.pick(1, 2, 3)})
            for _ in range(self.pick(0, 1, 2, 3))
        ]
        where = self.pick({"cohort": self.pick(*COHORTS)}, {"cluster_queue": self.pick(*QUEUES)})
        return {"type": "limits.set", "limits": limits, **where}

    def rules(self):
        parent = {"name": "fixed", "value": self.pick("x", "made"), "create": True}
        rules = [{"name": "user", "create": True, "parent": parent, "filter": {"users": ["u[12]"]}}]
        rules += [{"name": "local_queue"}, {"name": "provided", "create": True}]
        return {"type": "placement.set", "rules": self.random.sample(rules, self.pick(0, 2, 3, 3))}

    def pod_sets(self):
        pod_sets = []
        for name in ["main", "side"][: 1 + (self.has["gangs"] and self.chance(0.25))]:
            requests = {"cpu": self.pick(1, 1, 2, 2, 3, 4)}
            requests |= self.pick({}, {}, {}, {"mem": self.pick(1, 3)}, {"gpu": 1})
            pod_set = {"name": name, "count": self.pick(1, 1, 2, 3) if self.has["gangs"] else 1, "requests": requests}
            if self.chance(0.15):
                pod_set["node_selector"] = {"zone": self.pick("f1", "f2")}
            pod_sets.append(pod_set)
        return pod_sets

    def submission(self):
        self.names += 1
        event = {"type": "workload.submitted", "name": f"w{self.names}", "queue": self.pick(*QUEUES)}
        event |= {"user": self.pick(*USERS), "groups": self.random.sample(GROUPS, self.pick(0, 1, 2))}
        event |= {"priority": self.pick(0, 0, 0, 1, 2), "pod_sets": self.pod_sets(), "max_attempts": 2}
        if self.has["runtimes"] and self.chance(0.8):
            event["max_runtime_s"] = self.pick(50, 200, 1000)
        if self.chance(0.2):
            event["application"] = "app"
        if self.has["churn"] and self.chance(0.03):
            nodes = [{self.pick(*NODES): each["count"]} if self.has["nodes"] else {} for each in event["pod_sets"]]
            pod_sets = [{**each, "nodes": where} for each, where in zip(event["pod_sets"], nodes, strict=True)]
            event |= {"type": "workload.adopted", "cluster_queue": self.pick(*QUEUES), "pod_sets": pod_sets}
        return event

    def report(self):
        live = [self.pool.state.workloads[key] for key in sorted(self.pool.state.workloads)]
        admitted = [each for each in live if each.attempt]
        evicting = [each for each in admitted if each.attempt.eviction]
        if not live:
            return self.submission()
        if evicting and self.chance(0.5):
            return {"type": "workload.released", "name": self.pick(*evicting).name}
        workload = self.pick(*(admitted if admitted and self.chance(0.8) else live))
        kind, fields = self.pick(
            *[("finished", {})] * 9,
            *[("started", {})] * 3,
            ("released", {}),
            ("cancelled", {}),
            ("lost", {"avoid_nodes": [self.pick(*NODES)]}),
            ("resized", self.one_pod_less(workload)),
            ("updated", {"priority": self.pick(0, 1, 2, 3)}),
            ("updated", self.pick({"active": False}, {"active": True}, {"queue": "a"}, {"pod_sets": self.pod_sets()})),
        )
        stale = self.pick({"attempt": 1}, {"uid": workload.uid}, {"uid": 1}) if self.chance(0.2) else {}
        return {"type": f"workload.{kind}", "name": workload.name, **fields, **stale}

    def one_pod_less(self, workload):
        nodes = dict(workload.attempt.assignments[0].nodes) if workload.attempt else {}
        if nodes:
            nodes[min(nodes)] -= 1
        pods = workload.shape.pod_sets[0]
        return {"pod_sets": [{"name": pods.name, "count": pods.count - 1, "nodes": nodes}]}

    def change(self):
        queue, cohort, node = self.pick(*QUEUES), self.pick(*COHORTS), self.pick(*NODES)
        stop_policy = self.pick("None", "None", "Hold", "HoldAndDrain")
        local = {"type": "local_queue.set", "name": queue, "cluster_queue": self.pick(queue, queue, *QUEUES)}
        changes = [self.cluster_queue(queue), self.cluster_queue(queue), self.cohort(cohort), self.settings(), local]
        changes += [self.flavor(self.pick("f1", "f2")), self.cluster_queue(queue) | {"stop_policy": stop_policy}]
        changes += [local | {"stop_policy": stop_policy}]
        deletions = [("cluster_queue", queue), ("cohort", cohort), ("local_queue", queue), ("flavor", "f2")]
        changes += [{"type": f"{kind}.deleted", "name": name} for kind, name in [self.pick(*deletions)]]
        if self.has["nodes"]:
            changes += [self.node(node) for _ in range(4)]
            changes += [{"type": f"node.{verb}", "name": node} for verb in ("deleted", "cordoned", "uncordoned")]
        changes += [self.limits() for _ in range(4) if self.has["limits"]]
        changes += [self.rules()] if self.has["placement"] else []
        return self.pick(*changes)


class FlatScenario(Scenario):
    """All queues in one cohort that reclaims across them, where the contest and the gates take the most shortcuts."""

    def cohort(self, name):
        return super().cohort(name) | {"parent": None}

    def cluster_queue(self, name):
        preemption = {"within_queue": self.pick("Never", "Never", "LowerPriority"), "reclaim": "Any"}
        return super().cluster_queue(name) | {"cohort": "root", "preemption": preemption}


class SlowVictimScenario(Scenario):
    """One flavor and long graces, so that work often fits what will be free but not what is."""

    def __init__(self, seed, **options):
        off = dict.fromkeys(["nodes", "flavors", "caps", "placement", "gangs"], False)
        super().__init__(seed, quotas=True, **off, **options)

    def settings(self):
        return super().settings() | {"eviction_grace_s": 3000}

    def cohort(self, name):
        return {"type": "cohort.set", "name": name, "parent": None if name == "root" else "root"}

    def cluster_queue(self, name):
        cpu = {"nominal": self.pick(3, 4, 6), **self.pick({}, {}, {"lending_limit": 2}, {"borrowing_limit": 4})}
        preemption = {"within_queue": self.pick("Never", *["LowerPriority"] * 3), "reclaim": self.pick("Never", "Any")}
        return super().cluster_queue(name) | {
            "cohort": self.pick(None, *["root"] * 6, "root.x"),
            "quotas": [{"flavor": "f1", "resources": {"cpu": cpu, "mem": {"nominal": 4}}}],
            "preemption": preemption,
        }

    def pod_sets(self):
        return [{"requests": {"cpu": self.pick(1, 1, 2, 3, 5)} | self.pick({}, {}, {"mem": self.pick(1, 3)})}]

    def single_event(self):
        return self.submission() if self.chance(0.3) else super().single_event()


class BusyScenario(Scenario):
    """A small busy cluster: flavors on their own nodes, gangs, a deep tree, limits, backfill and preemption at once."""

    QUEUES = ("a", "b", "c", "d", "e", "f")

    def __init__(self, seed, **options):
        on = dict.fromkeys(["nodes", "quotas", "flavors", "preemption", "gangs", "runtimes", "strategies"], True)
        super().__init__(seed, **on, fair=seed % 4 > 0, placement=False, churn=seed % 5 == 0, **options)

    def setup(self):
        events = [self.settings(), *(self.flavor(name) for name in ("f1", "f2", "g"))]
        events += [self.cohort(name) for name in COHORTS] + [self.cluster_queue(name) for name in self.QUEUES]
        events += [{"type": "local_queue.set", "name": name, "cluster_queue": name} for name in self.QUEUES]
        events += [self.node(f"n{number}") for number in range(1, 9)]
        return {"type": "batch", "events": events + [self.limits() for _ in range(2) if self.has["limits"]]}

    def settings(self):
        return super().settings() | {"reservation_delay_s": self.pick(0, 60), "start_timeout_s": None}

    def flavor(self, name):
        return super().flavor(name) | {"node_labels": {} if name == "g" else {"zone": name}}

    def cohort(self, name):
        return {"type": "cohort.set", "name": name, "parent": None if name == "root" else "root"}

    def cluster_queue(self, name):
        resources = {"cpu": {"nominal": self.pick(2, 3, 4)}, "mem": {"nominal": 4}, "gpu": {"nominal": self.pick(0, 1)}}
        return {
            "type": "cluster_queue.set",
            "name": name,
            "cohort": self.pick("root.x", "root.x", "root.y", "root.y", "root"),
            "quotas": [{"flavor": flavor, "resources": resources} for flavor in ("f1", "f2")],
            "strategy": self.pick("BestEffortFIFO", "BestEffortFIFO", "Backfill"),
            "preemption": {"reclaim": "Any", "within_queue": "LowerPriority"},
        }

    def submission(self):
        return super().submission() | {"queue": self.pick(*self.QUEUES, "a", "a", "b")}

    def single_event(self):
        return self.submission() if self.chance(0.3) else super().single_event()


def with_time(scenario):
    """Adds accounts, bounds, protection, budgets, recent usage, windows and dependencies to a scenario's events."""
    return _TimePolicies(scenario).scenario


class _TimePolicies:
    def __init__(self, scenario):
        self.scenario, self.pick, self.chance = scenario, scenario.pick, scenario.chance
        self.has = {name: self.chance(0.5) for name in ("bounds", "protection", "budgets", "usage", "windows", "after")}
        self.has["windows"] &= scenario.has["nodes"]
        setup, single_event = scenario.setup, scenario.single_event
        scenario.setup = lambda: {"type": "batch", "events": [*map(self.extended, setup()["events"]), *self.objects()]}
        scenario.single_event = lambda: (self.chance(0.06) and self.change()) or self.extended(single_event())

    def some(self, feature, odds, **fields):
        return {name: self.pick(*values) for name, values in fields.items() if self.has[feature] and self.chance(odds)}

    def extended(self, event):
        match event["type"]:
            case "pool.set":
                event |= self.some("usage", 0.95, usage_half_life_s=(5, 100, 86_400))
                return event | self.some("bounds", 0.2, max_waiting=(20,))
            case "cohort.set":
                return event | self.queue_fields() | self.some("protection", 0.3, preemption_fence=(True,))
            case "cluster_queue.set":
                order = self.some("usage", 0.7, order_by_usage=("user", "account", "local_queue"))
                return event | self.queue_fields() | order
            case "limits.set":
                more = [
                    each | self.some("bounds", 0.3, max_priority=(1,), max_waiting=(3,)) for each in event["limits"]
                ]
                return event | {"limits": more}
            case "workload.submitted":
                grace = {"eviction_grace_s": 250} if self.scenario.names % 5 == 0 else {}
                return event | self.submission_fields(event) | grace
            case "workload.updated":
                return event | ({"max_runtime_s": self.pick(30, 300, 2000)} if self.chance(0.4) else {})
        return event

    def queue_fields(self):
        bounds = {"default_runtime_s": (40, 200), "max_runtime_s": (200, 1000), "max_priority": (1, 2)}
        protection = self.some("protection", 0.5, min_runtime_s=(0, 30, 100))
        return self.some("bounds", 0.15, max_waiting=(8,), **bounds) | protection

    def submission_fields(self, event):
        fields = {"account": event["groups"][-1]} if event["groups"] and self.chance(0.3) else {}
        if self.has["after"] and self.chance(0.2):
            names = [f"w{max(1, self.scenario.names - self.pick(1, 2, 5))}" for _ in range(self.pick(1, 2))]
            fields["after"] = [{"name": name, "outcome": self.pick("succeeded", "any")} for name in names]
        return fields

    def objects(self):
        budgets = [self.budget() for _ in range(3) if self.has["budgets"]]
        return budgets + [self.window() for _ in range(2) if self.has["windows"]]

    def change(self):
        if not (objects := self.objects()):
            return None
        event = self.pick(*objects)
        return {"type": event["type"].replace("set", "deleted"), "name": event["name"]} if self.chance(0.2) else event

    def budget(self):
        scopes = {"cluster_queue": QUEUES, "cohort": COHORTS, "user": USERS[:3], "account": GROUPS}
        kind = self.pick(*scopes)
        return {
            "type": "budget.set",
            "name": self.pick("b1", "b2", "b3"),
            kind: self.pick(*scopes[kind]),
            "hours": {self.pick("cpu", "cpu", "mem"): self.pick(0.05, 0.3, 1, 3)},
            "period": self.pick(None, "day"),
            "utc_offset_s": self.pick(-300, -900),  # so that a day ends early in the history
            "when_spent": self.pick("Hold", "Drain"),
            "spent": self.pick(None, None, None, {"cpu": 0.1}),
        }

    def window(self):
        from_ms = self.scenario.time_ms + self.pick(-5, 100, 300, 600) * 1000
        return {
            "type": "window.set",
            "name": self.pick("m1", "m2"),
            "from": format_time(from_ms),
            "until": format_time(from_ms + self.pick(60, 400) * 1000),
            "notice_s": self.pick(0, 100, 86_400),
            **self.pick({"nodes": [self.pick(*NODES)]}, {"node_selector": {"zone": "f1"}}),
            **self.pick({}, {"users": ["u1"]}, {"groups": ["g1"]}),
        }
