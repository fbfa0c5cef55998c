"""What an executor is told, and the reports with which it answers."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from fairlog_schemas.decisions import Ended
from fairlog_schemas.events import (
    Event,
    WorkloadDisplaced,
    WorkloadFinished,
    WorkloadLost,
    WorkloadReleased,
    WorkloadStarted,
)
from fairlog_schemas.parts import Outcome, Toleration
from fairlog_schemas.quantity import Resources
from fairlog_schemas.times import parse_time


class Pods(Struct, frozen=True, kw_only=True):
    """An admitted pod set: what each pod asked for, its flavor per resource, and its pods per node.

    `count` is what was admitted. Admission checks may ask that `node_selector` and `tolerations` be added to its pods.
    """

    name: str
    count: int
    requests: Resources
    flavors: dict[str, str]
    nodes: dict[str, int]
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class Eviction(Struct, frozen=True, kw_only=True):
    """`deadline_s` is the end of the grace, as `time.time()` counts."""

    reason: str
    by: str | None
    deadline_s: float


class Attempt(Struct, frozen=True, kw_only=True):
    """One admission of a workload. `payload` is JSON, or empty."""

    pool: str
    namespace: str
    name: str
    uid: int
    number: int
    submitted: str
    user: str | None
    cluster_queue: str
    payload: bytes
    pod_sets: tuple[Pods, ...]
    has_started: bool
    adopted: bool
    eviction: Eviction | None

    @property
    def workload(self) -> str:
        return f"{self.namespace}/{self.name}"

    def started(self) -> WorkloadStarted:
        return WorkloadStarted(**self._subject())

    def finished(self, outcome: Outcome = "succeeded", reason: str | None = None) -> WorkloadFinished:
        return WorkloadFinished(**self._subject(), outcome=outcome, reason=reason)

    def released(self) -> WorkloadReleased:
        return WorkloadReleased(**self._subject())

    def lost(self, reason: str, avoid_nodes: Iterable[str] = ()) -> WorkloadLost:
        return WorkloadLost(**self._subject(), reason=reason, avoid_nodes=tuple(avoid_nodes))

    def displaced(self, nodes: Iterable[str]) -> WorkloadDisplaced:
        return WorkloadDisplaced(**self._subject(), nodes=tuple(nodes))

    def _subject(self) -> dict[str, Any]:
        subject = {"pool": self.pool, "namespace": self.namespace, "name": self.name}
        return {**subject, "uid": self.uid, "attempt": self.number}


def attempt_id(attempt: Attempt) -> str:
    """With the time, it differs even from those of a log that has been thrown away."""
    return f"{attempt.uid}-{attempt.number}-{parse_time(attempt.submitted)}"


def claim_id(attempt: Attempt) -> str:
    """Every executor reports the start with this id. The ledger takes an id once, so only one of them runs it."""
    return f"started.{attempt_id(attempt)}"


def is_claim(event: Event) -> bool:
    """Its id names its own `uid` and `attempt`, so if it is accepted, it has taken no other attempt's id."""
    if not isinstance(event, WorkloadStarted) or event.uid is None or event.attempt is None:
        return False
    return re.fullmatch(rf"started\.{event.uid}-{event.attempt}-[0-9]+", event.id or "") is not None


class Update(Struct, frozen=True, kw_only=True):
    """What has changed for one executor, up to entry `seq`. Act on the fields in their order.

    The first update holds every live attempt, and in `waiting` the uid of every other live workload.
    """

    seq: int
    released: tuple[Attempt, ...] = ()
    ended: tuple[Ended, ...] = ()
    evicted: tuple[Attempt, ...] = ()
    moved: tuple[Attempt, ...] = ()
    admitted: tuple[Attempt, ...] = ()
    waiting: dict[str, int] = {}
