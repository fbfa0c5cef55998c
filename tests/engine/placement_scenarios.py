"""Adds topology, least counts, admission checks and the smaller rules of placement to any random history."""

import random

from tests.engine.scenarios import NODES

LEVELS = ["block", "rack", "host"]
FEATURES = {"topology": 0.85, "partial": 0.5, "checks": 0.45, "pods": 0.3, "autoscaled": 0.15, "resources": 0.25}


def with_placement(scenario, **features):
    _Placement(scenario, features)
    return scenario


class _Placement:
    def __init__(self, scenario, features):
        self.scenario, self.chance, self.pick = scenario, scenario.chance, scenario.pick
        self.has = {name: self.chance(odds) for name, odds in FEATURES.items()} | features
        self.has["topology"] &= scenario.has["nodes"]
        setup, single_event = scenario.setup, scenario.single_event
        scenario.setup = lambda: {"type": "batch", "events": [*self.objects(), *map(self.extended, setup()["events"])]}
        scenario.single_event = lambda: self.own_event() or self.extended(single_event())

    def some(self, feature, odds, **fields):
        return {name: self.pick(*values) for name, values in fields.items() if self.has[feature] and self.chance(odds)}

    def objects(self):
        checks = [{"type": "admission_check.set", "name": name, "timeout_s": self.pick(50, 900)} for name in "xy"]
        return [{"type": "topology.set", "name": "net", "levels": LEVELS}, *checks]

    def own_event(self):
        live = [workload for _, workload in sorted(self.scenario.pool.state.workloads.items())]
        checking = [each for each in live if each.claim and each.claim.kind == "checking"]
        if checking and self.chance(0.3):
            workload, state = self.pick(*checking), self.pick(*["ready"] * 6, "retry", "retry", "rejected")
            check = self.pick(*workload.claim.checks)
            return {"type": "workload.checked", "name": workload.name, "check": check, "state": state}
        placed = [each for each in live if each.attempt and each.attempt.on_nodes]
        if placed and self.chance(0.08):
            workload = self.pick(*placed)
            return {
                "type": "workload.displaced",
                "name": workload.name,
                "nodes": [self.pick(*workload.attempt.on_nodes)],
            }
        if self.scenario.has["churn"] and self.chance(0.015):
            event = self.pick(*self.objects())
            deletion = {"type": event["type"].replace("set", "deleted"), "name": event["name"]}
            return deletion if self.chance(0.2) else event
        return None

    def extended(self, event):
        match event["type"]:
            case "pool.set":
                event |= self.some("resources", 0.6, scarce_resources=(["gpu"],), ignored_resources=(["me"], ["cp"]))
                return event | self.some("topology", 1, topology=("net",))
            case "flavor.set":
                return (
                    event
                    | self.some("topology", 0.9, topology=("net",))
                    | self.some("autoscaled", 0.3, autoscaled=(True,))
                )
            case "cluster_queue.set":
                return event | self.queue_fields(event)
            case "node.set":
                return event | self.node_fields(event)
            case "workload.submitted" | "workload.updated" if "pod_sets" in event:
                return event | {"pod_sets": self.pod_sets(event["pod_sets"])}
        return event

    def queue_fields(self, event):
        checks = ([{"name": "x"}], [{"name": "x", "flavors": ["f1"]}], [{"name": "x"}, {"name": "y", "flavors": ["g"]}])
        fields = self.some("checks", 0.6, admission_checks=checks) | self.some("pods", 0.2, max=({"pods": 4},))
        if self.has["pods"] and "quotas" in event and self.chance(0.5):
            pods = {"pods": {"nominal": self.pick(2, 5)}}
            listed = [(each, "cpu" in each["resources"]) for each in event["quotas"]]
            fields["quotas"] = [each | {"resources": each["resources"] | pods} if cpu else each for each, cpu in listed]
        return fields | ({"preference": "PreemptionOverBorrowing"} if self.chance(0.2) else {})

    def node_fields(self, event):
        rack = random.Random(event["name"]).randrange(3) if event["name"] in NODES else int(event["name"][1:]) // 3
        rack = rack if self.chance(0.9) else self.pick(0, 1, 2)
        labels = {"block": f"b{rack // 2}", "rack": f"r{rack % 2}", "host": event["name"]} if self.chance(0.95) else {}
        return {"labels": event["labels"] | labels, "capacity": event["capacity"] | self.some("pods", 0.5, pods=(2, 3))}

    def pod_sets(self, pod_sets):
        pod_sets = [dict(each) for each in pod_sets]
        if self.has["topology"] and self.chance(0.5):
            depth, main = self.pick(0, 1, 1, 2), pod_sets[0]
            request = {self.pick("required", "required", "preferred"): LEVELS[depth]}
            main |= {"count": self.pick(1, 2, 2, 3, 4), "requests": main["requests"] | {"cpu": self.pick(1, 1, 2)}}
            if len(pod_sets) > 1 and self.chance(0.7):
                request["group"], pod_sets[1]["count"] = "all", self.pick(1, 1, 2)
                pod_sets[1]["topology"] = request
            slices = (
                [{"level": self.pick(*LEVELS[depth:]), "size": 2}]
                if main["count"] % 2 == 0 and self.chance(0.5)
                else []
            )
            main["topology"] = request | {"slices": slices}
        if self.has["partial"] and self.chance(0.4):
            flexible = self.pick(*pod_sets)
            flexible |= {"count": flexible.get("count", 1) * self.pick(1, 2, 3), "min_count": 1}
        return pod_sets
