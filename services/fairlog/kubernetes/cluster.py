"""The bridge's copy of the cluster."""

from collections.abc import Iterable
from typing import Any, Protocol

from cachetools import LRUCache

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import namespace_set
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.cache import Cache
from fairlog.kubernetes.objects import UNENDED, Ending, Job, Node, Pod, read_job, read_node, read_pod
from fairlog.kubernetes.submissions import Defaults
from fairlog_schemas.events import NamespaceSet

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
        defaults = [Cache[Json](path, _read_whole, self._defaults_changed) for path in Defaults.PATHS]
        self.defaults = Defaults(*(cache.items for cache in defaults))
        self.caches: list[Cache[Any]] = [self.jobs, self.pods, self.nodes, self.namespaces, *defaults]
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
                _file(self._by_job, f"{pod.namespace}/{pod.job_uid}", pod, is_there=is_there)
                self._listener.look_at_jobs([f"{pod.namespace}/{pod.job_name}"])
            if pod and pod.node:
                _file(self._by_node, pod.node, pod, is_there=is_there)
                self._listener.look_at_nodes([pod.node])

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        for name in {node.event.name for node in (old, new) if node}:
            self._listener.look_at_nodes([name])
            self._listener.look_at_jobs(f"{pod.namespace}/{pod.job_name}" for pod in self.pods_on(name) if pod.job_uid)

    def _namespace_changed(self, old: NamespaceSet | None, new: NamespaceSet | None) -> None:
        self._listener.look_at_namespaces(namespace.name for namespace in (old, new) if namespace)

    def _defaults_changed(self, old: Json | None, new: Json | None) -> None:
        namespace = (new or old or {})["metadata"].get("namespace")
        jobs = self.jobs.items.values()
        self._listener.look_at_jobs(job.key for job in jobs if namespace in (None, job.namespace) and not job.ending)


def _file(index: dict[str, dict[str, Pod]], under: str, pod: Pod, *, is_there: bool) -> None:
    pods = index.setdefault(under, {})
    if is_there:
        pods[pod.key] = pod
    elif pods.pop(pod.key) and not pods:
        del index[under]


def _read_namespace(namespace: Json) -> NamespaceSet:
    return namespace_set(Fields(namespace, strict=False))


def _read_whole(subject: Json) -> Json:
    return subject | {"metadata": {"namespace": subject["metadata"].get("namespace")}, "kind": None, "apiVersion": None}
