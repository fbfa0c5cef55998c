"""The bridge's copy of the pool."""

from collections.abc import Callable
from typing import Any, TypeVar

from cachetools import LRUCache

from fairlog.client import Change, Workload
from fairlog.configuration.objects import key_of, object_of
from fairlog.kubernetes.marks import key_of_job, origin_of
from fairlog_schemas.decisions import Ended
from fairlog_schemas.events import ConfigEvent, PoolSet

E = TypeVar("E", bound=ConfigEvent)
_REMEMBERED_ENDINGS = 10_000  # each is needed only until the bridge's next look at that Job
_LONGEST_STEM = 230


class PoolCopy:
    def __init__(self, name: str) -> None:
        self.name = name
        self.log = ""
        self.seq = 0
        self.rules = 1
        self.workloads: dict[str, Workload] = {}  # the live ones, by namespace/name
        self.by_job: dict[str, Workload] = {}  # the same, by the key of their job
        self.endings = LRUCache[str, Ended](_REMEMBERED_ENDINGS)  # by the uid of the Job
        self.why_waiting: Callable[[str], tuple[str, str] | None] = lambda _: None
        self._objects: dict[type, dict[tuple[str | None, ...], Any]] = {}

    @property
    def settings(self) -> PoolSet:
        return self.find(PoolSet) or PoolSet()

    @property
    def has_nodes(self) -> bool:
        return self.settings.nodes

    @property
    def recovery_timeout_s(self) -> int | None:
        """As in Kueue, it is the start timeout unless it is given, and zero turns it off. Rules 1 cannot say zero."""
        if self.rules == 1:
            return None
        settings = self.settings
        return settings.start_timeout_s if settings.recovery_timeout_s is None else settings.recovery_timeout_s

    def name_for(self, key: str) -> str:
        """A workload has its job's name, with the kind added if a job of another kind has taken that."""
        if workload := self.by_job.get(key):
            return workload.name
        namespace, name, kind, *_ = (*key.split("/"), "Job")
        return f"{name[:_LONGEST_STEM]}.{kind.lower()}" if f"{namespace}/{name}" in self.workloads else name

    def find(self, kind: type[E], *identity: str) -> E | None:
        found: E | None = self._objects.get(kind, {}).get(identity)
        return found

    def names(self, kind: type[ConfigEvent]) -> list[str]:
        return [each.name for each in self._objects.get(kind, {}).values()]

    def apply(self, change: Change) -> None:
        self.log, self.seq, self.why_waiting = change.log, change.seq, change.why_waiting
        self.rules = change.rules
        for event in change.configuration:
            key = key_of(event)
            objects = self._objects.setdefault(key.kind.set_by, {})
            if found := object_of(event):
                objects[key.identity] = found
            else:
                objects.pop(key.identity, None)
        for workload in change.workloads:
            self._put(workload)

    def _put(self, workload: Workload) -> None:
        key, origin = f"{workload.namespace}/{workload.name}", origin_of(workload)
        if workload.ended is None:
            self.workloads[key] = self.by_job[key_of_job(workload)] = workload
        else:
            for index, name in ((self.workloads, key), (self.by_job, key_of_job(workload))):
                if name in index and index[name].uid == workload.uid:
                    del index[name]
        if origin and workload.ended and not origin.shadow:
            self.endings[origin.job] = workload.ended
        elif origin:
            self.endings.pop(origin.job, None)
