"""A live workload, as its events and decisions show it."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fairlog_schemas import events as ev
from fairlog_schemas.decisions import NO_FLAVOR, Assignment
from fairlog_schemas.parts import RemainingPods

FAILURES = ("lost", "start_timeout")  # the reasons for a release that count towards `max_attempts`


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

    def holding_in(self, queue: str) -> Holding:
        cells = []
        for pods, assignment in zip(self.arrival.pod_sets, self.assignments, strict=True):
            for name, amount in pods.requests.items():
                cells.append((assignment.flavors.get(name, NO_FLAVOR), name, amount.milli * pods.count))
        return Holding(queue, tuple(cells))

    def update(self, event: ev.WorkloadUpdated) -> None:
        queue, pod_sets = event.queue or self.arrival.queue, event.pod_sets or self.arrival.pod_sets
        self.arrival = replace(self.arrival, queue=queue, pod_sets=pod_sets)

    def resize(self, remaining: tuple[RemainingPods, ...]) -> None:
        """A pod set with no pods left is dropped."""
        left = {pods.name: pods for pods in remaining}
        resized = (replace(pods, count=left.get(pods.name, pods).count) for pods in self.arrival.pod_sets)
        kept = {pods.name: pods for pods in resized if pods.count}
        self.arrival = replace(self.arrival, pod_sets=tuple(kept.values()))
        placed = (each for each in self.assignments if each.name in kept)
        self.assignments = tuple(replace(each, nodes=left.get(each.name, each).nodes) for each in placed)
