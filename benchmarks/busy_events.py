"""The events of a busy, mixed GPU cluster.

48 queues in a tree of cohorts three deep share four kinds of node, with fair sharing and preemption. 240 users submit
300 shapes of job, a few queues far more than the others. Work ends at its time limit, on a tick.
"""

import random
from collections.abc import Iterator
from typing import Any

from benchmarks.rig import Event
from fairlog_schemas.times import format_time

START_MS = 1_767_571_200_000
_KINDS = {"cpu": (0.3, 64, 256, 0), "t4": (0.2, 48, 192, 4), "a100": (0.3, 96, 1024, 8), "h100": (0.2, 128, 2048, 8)}
_QUEUES = [f"q{org}{dept}{team}" for org in range(4) for dept in range(3) for team in range(4)]
_RUNNING_PER_NODE, _LONGEST_RUN_S = 1.7, 14_400


class BusyCluster:
    def __init__(self, nodes: int, seed: int = 1, *, has_racks: bool = False) -> None:
        self._has_racks = has_racks
        self._nodes = nodes
        self._random = chance = random.Random(seed)
        shapes = [_shape(chance) for _ in range(300)]
        for gang in [shape for shape in shapes if len(shape) > 1][::5] if has_racks else []:
            gang[1]["topology"] = {"required": "rack"}
        priorities = [0, 0, 0, 100, 1000]
        self._habits = [[(chance.choice(priorities), chance.choice(shapes)) for _ in range(8)] for _ in range(240)]
        self._eagerness = chance.sample([1 / rank for rank in range(1, 49)], 48)
        self._jobs = 0

    def configuration(self, **queue_fields: Any) -> Iterator[Event]:
        events: list[Event] = [{"type": "pool.set", "nodes": True, "fair_sharing": True, "eviction_grace_s": 0}]
        racks = {"topology": "net"} if self._has_racks else {}
        events += [{"type": "topology.set", "name": "net", "levels": ["zone", "rack", "host"]}] if racks else []
        for kind, (part, cpu, memory, gpu) in _KINDS.items():
            events.append({"type": "flavor.set", "name": kind, "node_labels": {"kind": kind}, **racks})
            events += [_node(kind, number, cpu, memory, gpu) for number in range(int(self._nodes * part))]
        events.append({"type": "cohort.set", "name": "root"})
        for org in range(4):
            events.append({"type": "cohort.set", "name": f"o{org}", "parent": "root"})
            events += [{"type": "cohort.set", "name": f"d{org}{dept}", "parent": f"o{org}"} for dept in range(3)]
        events += self.queues(**queue_fields)
        events += [{"type": "local_queue.set", "name": name, "cluster_queue": name} for name in _QUEUES]
        each_user = {"users": ["*"], "max_resources": {"gpu": max(128, self._nodes // 5)}}
        events.append({"type": "limits.set", "cohort": "root", "limits": [each_user]})
        for start in range(0, len(events), 1000):
            yield {"type": "batch", "events": events[start : start + 1000], "time": format_time(START_MS)}

    def queues(self, **fields: Any) -> list[Event]:
        quotas = []
        for kind, (part, cpu, memory, gpu) in _KINDS.items():
            count = int(self._nodes * part)
            share = {
                "cpu": count * cpu // 48,
                "memory": f"{count * memory // 48}Gi",
                "gpu": f"{count * gpu * 1000 // 48}m",
            }
            quotas.append({"flavor": kind, "resources": {name: {"nominal": amount} for name, amount in share.items()}})
        return [
            {
                "type": "cluster_queue.set",
                "name": name,
                "cohort": f"d{name[1:3]}",
                "quotas": quotas,
                "strategy": "Backfill" if name.endswith("3") else "BestEffortFIFO",
                "preemption": {"reclaim": "Any", "within_queue": "LowerPriority"},
                **fields,
            }
            for name in _QUEUES
        ]

    def filling(self, waiting: int) -> Iterator[Event]:
        """One submission at a time, and then the tick from which they may all reserve."""
        yield from (self._job() for _ in range(int(self._nodes * _RUNNING_PER_NODE) + waiting))
        yield _tick(61)

    def steady_state(self, steps: int) -> Iterator[Event]:
        """A submission and a tick for each step, at about the rate at which work ends."""
        for step in range(steps):
            yield self._job()
            yield _tick(61 + (step + 1) * _LONGEST_RUN_S / (self._nodes * _RUNNING_PER_NODE))

    def _job(self) -> Event:
        chance, name = self._random, f"w{self._jobs}"
        self._jobs += 1
        (queue,) = chance.choices(range(48), self._eagerness)
        user = queue * 5 + chance.randrange(5)
        priority, pod_sets = chance.choice(self._habits[user])
        fields = {"queue": _QUEUES[queue], "user": f"u{user}", "priority": priority, "pod_sets": pod_sets}
        return {
            "type": "workload.submitted",
            "name": name,
            "max_runtime_s": chance.randint(1, _LONGEST_RUN_S),
            **fields,
        }


def _tick(seconds: float) -> Event:
    return {"type": "clock.ticked", "time": format_time(START_MS + int(seconds * 1000))}


def _node(kind: str, number: int, cpu: int, memory: int, gpu: int) -> Event:
    return {
        "type": "node.set",
        "name": f"{kind}-{number}",
        "capacity": {"cpu": cpu, "memory": f"{memory}Gi"} | ({"gpu": gpu} if gpu else {}),
        "labels": {"kind": kind, "zone": f"z{number % 3}", "rack": f"{kind}{number // 60}", "host": f"{kind}-{number}"},
        "taints": [{"key": "gpu", "effect": "NoSchedule"}] if gpu else [],
    }


def _shape(chance: random.Random) -> list[Event]:
    gpus = chance.choice([0, 0, 1, 1, 1, 2, 4, 8])
    cpus, memory = chance.choice([2, 4, 6, 8]), chance.choice([8, 16, 24, 32])
    count = chance.choice([2, 2, 4, 4, 8, 16]) if chance.random() < 0.15 else 1
    zone = {"zone": f"z{chance.randrange(3)}"}
    selector = chance.choice([zone, {"kind": chance.choice(["a100", "h100"]) if gpus else "cpu"}])
    workers: Event = {"name": "workers", "requests": {"cpu": cpus * (gpus or 2), "memory": f"{memory * (gpus or 1)}Gi"}}
    if gpus:
        workers["requests"]["gpu"] = gpus
        workers["tolerations"] = [{"key": "gpu", "operator": "Exists"}]
    if chance.random() < 0.4:
        workers["node_selector"] = selector
    launcher = {"name": "launcher", "requests": {"cpu": 1, "memory": "2Gi"}}
    return [workers] if count == 1 else [launcher, workers | {"count": count}]
