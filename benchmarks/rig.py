"""Drives the engine alone, from JSON in to ledger out, and times it."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from statistics import median
from time import process_time
from typing import Any

from fairlog.engine.pool import RULES, Pool
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Admitted, AnyDecision, Evicted
from fairlog_schemas.records import read_record
from fairlog_schemas.times import format_time, parse_time

Event = dict[str, Any]
_ROUNDS = 5
SLICE = 200


class Rig:
    def __init__(self, rules: int = RULES) -> None:
        self.pool = Pool("default", rules=rules)
        self.elapsed_s = 0.0
        self.events = 0
        self._submitted = 0
        self._admitted: deque[str] = deque()
        self._evicted: set[str] = set()

    def send(self, event: Event) -> tuple[AnyDecision, ...]:
        value = encode(event)
        start_s = process_time()
        entry, _ = self.pool.decide(read_record(value), None)
        self.elapsed_s += process_time() - start_s
        self.events += 1
        if entry.refusal is not None:
            raise RuntimeError(f"the benchmark sent a bad event: {entry.refusal}")
        for decision in entry.decisions:
            if isinstance(decision, Admitted):
                self._admitted.append(decision.workload)
                self._evicted.discard(decision.workload)
            elif isinstance(decision, Evicted):
                self._evicted.add(decision.workload)
        return entry.decisions

    def send_in_its_time(self, event: Event) -> list[AnyDecision]:
        """After every tick that falls due before it."""
        decisions: list[AnyDecision] = []
        time_ms = parse_time(event["time"]) if "time" in event else self.pool.time_ms
        while (due_ms := self.pool.next_timer_ms()) is not None and due_ms < time_ms:
            decisions += self.send({"type": "clock.ticked", "time": format_time(due_ms)})
        return [*decisions, *self.send(event)]

    def send_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self.send(event)

    def submit(
        self, requests: dict[str, Any], queue: str = "q0", count: int = 1, **fields: Any
    ) -> tuple[AnyDecision, ...]:
        self._submitted += 1
        pod_sets = [{"count": count, "requests": requests}]
        return self.send(
            {
                "type": "workload.submitted",
                "name": f"w{self._submitted}",
                "queue": queue,
                "pod_sets": pod_sets,
                **fields,
            }
        )

    def finish_oldest(self) -> None:
        while (key := self._admitted.popleft()) in self._evicted or key not in self.pool.state.workloads:
            pass
        self.send({"type": "workload.finished", "name": key.partition("/")[2]})

    def seconds_for(self, work: Callable[[], object]) -> float:
        before_s = self.elapsed_s
        work()
        return self.elapsed_s - before_s

    def seconds_per_turnover(self, submit: Callable[[], object], steps: int) -> float:
        """Per event, while one workload arrives for each that finishes."""

        def step() -> None:
            submit()
            self.finish_oldest()

        return self.seconds_per_event(step, steps)

    def seconds_per_event(self, step: Callable[[], object], steps: int) -> float:
        """The median of several rounds, after one to warm up."""
        gc.collect()
        rounds = []
        for _ in range(_ROUNDS + 1):
            before = self.events
            seconds = self.seconds_for(lambda: [step() for _ in range(steps)])
            rounds.append(seconds / (self.events - before))
        return median(rounds[1:])


def decide_in_slices(pool: Pool, values: list[bytes]) -> Iterator[bytes]:
    """As the scheduler clears a backlog."""
    for start in range(0, len(values), SLICE):
        time_ms = pool.time_ms + 1
        for record in [read_record(value) for value in values[start : start + SLICE]]:
            yield pool.decide(record, time_ms)[1]


def queues(count: int, **fields: Any) -> Iterable[Event]:
    yield {"type": "flavor.set", "name": "f"}
    for index in range(count):
        yield {"type": "cluster_queue.set", "name": f"q{index}", **fields}
        yield {"type": "local_queue.set", "name": f"q{index}", "cluster_queue": f"q{index}"}


def quotas(**nominal: int) -> list[Event]:
    return [{"flavor": "f", "resources": {name: {"nominal": amount} for name, amount in nominal.items()}}]


def nodes(count: int, **capacity: int) -> Iterable[Event]:
    return ({"type": "node.set", "name": f"n{index}", "capacity": capacity} for index in range(count))


def racked_nodes(count: int, per_rack: int, **capacity: int | str) -> Iterable[Event]:
    """With the settings, the topology and the flavor `f` that they need. Ten racks make a block."""
    yield {"type": "pool.set", "nodes": True}
    yield {"type": "topology.set", "name": "net", "levels": ["block", "rack", "host"]}
    yield {"type": "flavor.set", "name": "f", "topology": "net"}
    for index in range(count):
        labels = {"block": f"b{index // per_rack // 10}", "rack": f"r{index // per_rack}", "host": f"n{index}"}
        yield {"type": "node.set", "name": f"n{index}", "capacity": capacity, "labels": labels}
