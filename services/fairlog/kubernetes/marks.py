"""What the bridge writes down, on Jobs and in the pool. These formats are stored, so they may only grow."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from fairlog.client import Attempt, Workload

T = TypeVar("T")
EXECUTOR = "kubernetes"
MARK = "fairlog.io/workload"
ADMISSION = "fairlog.io/admission"
STATUS = "fairlog.io/status"
GATE = "fairlog.io/placement"
# A pool knows its cluster by this label on its own copy of this namespace, whose uid lasts as long as the cluster.
CLUSTER_LABEL = "fairlog.io/cluster"
HOME_NAMESPACE = "kube-system"


class Mark(Struct, frozen=True):
    """The Job has had a workload in this pool. So if it has none at `seq` or later, fairlog has ended it."""

    job: str
    log: str
    pool: str
    seq: int


class Admission(Struct, frozen=True, omit_defaults=True):
    """Written by the very patch that resumes a Job, so that no attempt starts twice.

    `original` is what the template's scheduling fields were, and `succeeded` how many pods had by then. `lost` is why
    the bridge is stopping the attempt, and `avoid` the nodes that are to blame.
    """

    job: str
    uid: int
    attempt: int
    original: dict[str, Any]
    lost: str | None = None
    succeeded: int = 0
    avoid: tuple[str, ...] = ()

    def is_for(self, attempt: Attempt) -> bool:
        return (self.uid, self.attempt) == (attempt.uid, attempt.number)


class Origin(Struct, frozen=True, omit_defaults=True):
    """A workload's payload: its Job's uid, and those of its terms that no update can change."""

    job: str
    shadow: bool = False
    priority_class: str | None = None
    max_runtime_s: int | None = None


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
