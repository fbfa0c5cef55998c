"""The bridge's copy of the cluster."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache
from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import namespace_set
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.cache import Cache
from fairlog.kubernetes.marks import CLUSTER_LABEL, HOME_NAMESPACE
from fairlog.kubernetes.objects import UNENDED, Ending, Job, Node, Pod, read_job, read_node, read_pod
from fairlog.kubernetes.submissions import Defaults
from fairlog_schemas.events import NamespaceSet

T = TypeVar("T")
REMEMBERED_ENDINGS = 10_000  # each is needed only until the bridge's next look at that Job


class Listener(Protocol):
    def look_at_jobs(self, keys: Iterable[str]) -> None: ...
    def look_at_nodes(self, names: Iterable[str]) -> None: ...
    def look_at_namespaces(self, names: Iterable[str]) -> None: ...


class Cluster:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.jobs = Cache[Job]("/apis/batch/v1/jobs", read_job, self._job_changed)
        self.pods = Cache[Pod]("/api/v1/pods", read_pod, self._pod_changed, fieldSelector=UNENDED)
        self.nodes = Cache[Node]("/api/v1/nodes", read_node, self._node_changed)
        self.namespaces = Cache[NamespaceSet]("/api/v1/namespaces", _read_namespace, self._namespace_changed)
        priorities = Cache[Json]("/apis/scheduling.k8s.io/v1/priorityclasses", _read_whole, self._class_changed)
        runtimes = Cache[Json]("/apis/node.k8s.io/v1/runtimeclasses", _read_whole, self._class_changed)
        ranges = Cache[Json]("/api/v1/limitranges", _read_whole, self._range_changed)
        self._ranges: dict[str, dict[str, Json]] = {}
        self.defaults = Defaults(priorities.items, runtimes.items, self._ranges)
        self.caches: list[Cache[Any]] = [self.jobs, self.pods, self.nodes, self.namespaces]
        self.caches += [priorities, runtimes, ranges]
        self.endings = LRUCache[str, Ending](REMEMBERED_ENDINGS)  # of deleted Jobs, by uid
        self.found_running: set[str] = set()  # the uids of Jobs that have run since before the bridge started
        self._by_job: dict[str, dict[str, Pod]] = {}
        self._by_node: dict[str, dict[str, Pod]] = {}

    def pods_of(self, namespace: str, job_uid: str) -> Iterable[Pod]:
        return self._by_job.get(f"{namespace}/{job_uid}", {}).values()

    def pods_on(self, node: str) -> Iterable[Pod]:
        return self._by_node.get(node, {}).values()

    def _job_changed(self, old: Job | None, new: Job | None) -> None:
        if old and (new is None or new.uid != old.uid) and (ending := old.ending):
            self.endings[old.uid] = ending
        if old and (new is None or new.is_suspended):
            self.found_running.discard(old.uid)
        if new and not (new.is_suspended or new.ending or self.jobs.is_filled.is_set()):
            self.found_running.add(new.uid)
        self._listener.look_at_jobs(job.key for job in (old, new) if job)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for pod, is_there in ((old, False), (new, True)):
            if pod and pod.job_uid:
                _file(self._by_job, f"{pod.namespace}/{pod.job_uid}", pod.name, pod if is_there else None)
                self._listener.look_at_jobs([f"{pod.namespace}/{pod.job_name}"])
            if pod and pod.node:
                _file(self._by_node, pod.node, pod.key, pod if is_there else None)
                self._listener.look_at_nodes([pod.node])

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        for name in {node.event.name for node in (old, new) if node}:
            self._listener.look_at_nodes([name])
            self._listener.look_at_jobs(f"{pod.namespace}/{pod.job_name}" for pod in self.pods_on(name) if pod.job_uid)

    def _namespace_changed(self, old: NamespaceSet | None, new: NamespaceSet | None) -> None:
        self._listener.look_at_namespaces(namespace.name for namespace in (old, new) if namespace)

    def _class_changed(self, _old: Json | None, _new: Json | None) -> None:
        self._defaults_changed(None)

    def _range_changed(self, old: Json | None, new: Json | None) -> None:
        names = (new or old or {})["metadata"]
        _file(self._ranges, names["namespace"], names["name"], new)
        self._defaults_changed(names["namespace"])

    def _defaults_changed(self, namespace: str | None) -> None:
        if all(cache.is_filled.is_set() for cache in self.caches):  # until then, every Job awaits its first look
            jobs = (job for job in self.jobs.items.values() if namespace in (None, job.namespace))
            self._listener.look_at_jobs(job.key for job in jobs if job.is_suspended or job.uid in self.found_running)


def _file(index: dict[str, dict[str, T]], under: str, name: str, item: T | None) -> None:
    items = index.setdefault(under, {})
    if item is not None:
        items[name] = item
    elif items.pop(name) and not items:
        del index[under]


def _read_namespace(namespace: Json) -> NamespaceSet:
    event = namespace_set(Fields(namespace, strict=False))
    if event.name != HOME_NAMESPACE:
        return event
    return replace(event, labels=event.labels | {CLUSTER_LABEL: namespace["metadata"]["uid"]})


def _read_whole(subject: Json) -> Json:
    names = {key: subject["metadata"].get(key) for key in ("namespace", "name")}
    return subject | {"metadata": names, "kind": None, "apiVersion": None}
