"""What the bridge writes down, on Jobs and in the pool. These formats are stored, so they may only grow."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from fairlog.client import Attempt, Workload

T = TypeVar("T")
EXECUTOR = "kubernetes"
MARK = "fairlog.io/workload"
ADMISSION = "fairlog.io/admission"
STATUS = "fairlog.io/status"
USER = "fairlog.io/user"
GROUPS = "fairlog.io/groups"
RESUME = "fairlog.io/resume"  # the admission policy puts this in place of an owner's `suspend: false`
DEFAULT_QUEUE_LABEL = "fairlog.io/default-queue"  # on a namespace that has a LocalQueue named `default`
# A pool knows its cluster by this label on its own copy of this namespace, whose uid lasts as long as the cluster.
CLUSTER_LABEL = "fairlog.io/cluster"
HOME_NAMESPACE = "kube-system"


class Mark(Struct, frozen=True):
    """The Job has had a workload in this pool. So if it has none at `seq` or later, fairlog has ended it.

    `job` is the uid of the object that bears it. `priority_class` is the label that the workload has last followed.
    """

    job: str
    log: str
    pool: str
    seq: int
    priority_class: str | None = None


class Admission(Struct, frozen=True, omit_defaults=True):
    """Written by the very patch that resumes a Job, so that no attempt starts twice.

    `undo` has the edits that give the owner's spec back. The first release wrote `original` instead: the scheduling
    fields of a Job's template. `succeeded` is how many pods had by then. `lost` is why the bridge is stopping the
    attempt, and `avoid` the nodes that are to blame. With a `stage`, the job is suspended only on its way to running.
    A pod that had a gate of its own bears one too, with its `pod_set`.
    """

    job: str
    uid: int
    attempt: int
    original: dict[str, Any]
    lost: str | None = None
    succeeded: int = 0
    avoid: tuple[str, ...] = ()
    undo: tuple[tuple[tuple[str | int, ...], Any], ...] = ()
    stage: Literal["restarting", "steered"] | None = None
    pod_set: str | None = None

    def is_for(self, attempt: Attempt) -> bool:
        return (self.uid, self.attempt) == (attempt.uid, attempt.number)


class Origin(Struct, frozen=True, omit_defaults=True):
    """A workload's payload: its job's uid, kind and first terms, and its name if the workload has another."""

    job: str
    shadow: bool = False
    priority_class: str | None = None
    max_runtime_s: int | None = None
    kind: str = "Job"
    name: str | None = None


def job_key(kind: str, namespace: str, name: str) -> str:
    """Jobs of different kinds may have one name."""
    return f"{namespace}/{name}" if kind == "Job" else f"{namespace}/{name}/{kind}"


def key_of_job(workload: Workload) -> str:
    """For a workload that no bridge made, that of the Job which it keeps out."""
    origin = origin_of(workload) or Origin("")
    return job_key(origin.kind, workload.namespace, origin.name or workload.name)


def origin_of(workload: Workload | None) -> Origin | None:
    """None for a workload that no bridge made."""
    return read(workload.payload, Origin) if workload and workload.executor == EXECUTOR else None


def read(json: str | bytes | None, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(json, type=kind) if json else None
    except (msgspec.DecodeError, RecursionError):
        return None


def written(mark: Struct) -> str:
    return msgspec.json.encode(mark).decode()
