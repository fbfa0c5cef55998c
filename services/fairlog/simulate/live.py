"""A live workload, as its events and decisions show it."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fairlog_schemas import events as ev
from fairlog_schemas.decisions import NO_FLAVOR, Assignment
from fairlog_schemas.parts import RemainingPods
from fairlog_schemas.quantity import Quantity

FAILURES = ("lost", "start_timeout")  # the reasons for a release that count towards `max_attempts`
_ONE_POD = {"pods": Quantity(1)}


class Holding(NamedTuple):
    """`cells` has a flavor, a resource and its thousandths for each request of each pod set."""

    queue: str
    cells: tuple[tuple[str, str, int], ...]


class Live(Struct, gc=False):
    """`arrival` is kept up to date with its queue and its pods. It has a `holding` from admission to release."""

    job: int
    uid: int
    arrival: ev.WorkloadSubmitted | ev.WorkloadAdopted
    submitted_ms: int
    since_ms: int  # when it last began to wait or was admitted
    waited_ms: int = 0
    last_run_ms: int | None = None
    attempt: int = 0
    failures: int = 0
    assignments: tuple[Assignment, ...] = ()
    holding: Holding | None = None
    held_since_ms: int = 0
    has_started: bool = False
    grace_end_ms: int | None = None
    checks: tuple[str, ...] = ()  # those for which room is kept
    reservations: int = 0
    reserved_ms: int = 0

    def holding_in(self, queue: str, *, counts_pods: bool) -> Holding:
        cells = []
        for pods, assignment in zip(self.arrival.pod_sets, self.assignments, strict=True):
            count = assignment.count or pods.count
            for name, amount in (_ONE_POD | pods.requests if counts_pods else pods.requests).items():
                cells.append((assignment.flavors.get(name, NO_FLAVOR), name, amount.milli * count))
        return Holding(queue, tuple(cells))

    def update(self, event: ev.WorkloadUpdated) -> None:
        queue, pod_sets = event.queue or self.arrival.queue, event.pod_sets or self.arrival.pod_sets
        self.arrival = replace(self.arrival, queue=queue, pod_sets=pod_sets)

    def resize(self, remaining: tuple[RemainingPods, ...]) -> None:
        """A pod set with no pods left is dropped. A later attempt does not ask for the pods that are done."""
        left = {pods.name: pods for pods in remaining}
        pod_sets, assignments = [], []
        for pods, each in zip(self.arrival.pod_sets, self.assignments, strict=True):
            had = each.count or pods.count
            now = left.get(pods.name) or RemainingPods(count=had, nodes=each.nodes)
            if now.count:
                least = pods.min_count and min(pods.min_count, now.count)
                pod_sets.append(replace(pods, count=pods.count - had + now.count, min_count=least))
                assignments.append(replace(each, nodes=now.nodes, count=each.count and now.count))
        self.arrival, self.assignments = replace(self.arrival, pod_sets=tuple(pod_sets)), tuple(assignments)
