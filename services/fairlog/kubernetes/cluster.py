"""The bridge's copy of the cluster."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache
from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes import trainer
from fairlog.formats.kubernetes.cluster import namespace_set
from fairlog.formats.kubernetes.endings import Ending
from fairlog.kubernetes import groups
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.cache import Cache
from fairlog.kubernetes.jobs import SETS, SUSPENDED, Job, path_of, read_job, split_key
from fairlog.kubernetes.marks import CLUSTER_LABEL, HOME_NAMESPACE
from fairlog.kubernetes.objects import Node, Pod, read_node, read_pod
from fairlog.kubernetes.submissions import Defaults
from fairlog_schemas.events import NamespaceSet

T = TypeVar("T")
REMEMBERED_ENDINGS = 10_000  # each is needed only until the bridge's next look at that job
_DEVICES = "/apis/resource.k8s.io/v1"


class Listener(Protocol):
    def look_at_jobs(self, keys: Iterable[str]) -> None: ...
    def look_at_nodes(self, names: Iterable[str]) -> None: ...
    def look_at_namespaces(self, names: Iterable[str]) -> None: ...


class Cluster:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.jobs = {
            kind.name: Cache[Job](
                path_of(kind), partial(read_job, kind=kind), self._job_changed, optional=kind.group != "batch"
            )
            for kind in (*SUSPENDED, *SETS)
        }
        self.pods = Cache[Pod]("/api/v1/pods", read_pod, self._pod_changed)
        self.nodes = Cache[Node]("/api/v1/nodes", read_node, self._node_changed)
        self.namespaces = Cache[NamespaceSet]("/api/v1/namespaces", _read_namespace, self._namespace_changed)
        self.caches: list[Cache[Any]] = [*self.jobs.values(), self.pods, self.nodes, self.namespaces]
        self.endings = LRUCache[str, Ending](REMEMBERED_ENDINGS)  # of deleted jobs, by uid
        self.found_running: dict[
            str, str
        ] = {}  # the keys of jobs that have run since before the bridge started, by uid
        self._by_job: dict[str, dict[str, Pod]] = {}
        self._by_node: dict[str, dict[str, Pod]] = {}
        self._ranges: dict[str, dict[str, Json]] = {}
        self._slices: dict[str, dict[str, Fields]] = {}  # by node
        self._follow("/api/v1/limitranges", _read_whole, self._range_changed)
        self._follow(f"{_DEVICES}/resourceslices", _read_slice, self._slice_changed, optional=True)
        training = partial(self._follow, on_change=self._class_changed, optional=True)
        self.defaults = Defaults(
            self._follow("/apis/scheduling.k8s.io/v1/priorityclasses", _read_whole, self._class_changed),
            self._follow("/apis/node.k8s.io/v1/runtimeclasses", _read_whole, self._class_changed),
            self._ranges,
            self._follow(f"{_DEVICES}/resourceclaimtemplates", _read_spec, self._class_changed, optional=True),
            self._follow(f"{_DEVICES}/deviceclasses", _read_spec, self._device_class_changed, optional=True),
            [
                training(f"/apis/{trainer.API_VERSION}/{kind.lower()}s", partial(_read_runtime, kind))
                for kind in trainer.RUNTIMES
            ],
        )

    def job(self, key: str) -> Job | None:
        kind, namespace, name = split_key(key)
        if kind.suspend:
            return self.jobs[kind.name].items.get(f"{namespace}/{name}")
        if kind not in SETS:
            return groups.pod_job(key, self.pods_of(key))
        owner = self.jobs[kind.name].items.get(f"{namespace}/{groups.set_name(kind, name)}")
        return owner and groups.set_job(key, owner, self.pods_of(key))

    def pods_of(self, key: str) -> Collection[Pod]:
        return self._by_job.get(key, {}).values()

    def pods_on(self, node: str) -> Iterable[Pod]:
        return self._by_node.get(node, {}).values()

    def slices_on(self, node: str) -> Iterable[Fields]:
        return self._slices.get(node, {}).values()

    def running_keys(self) -> list[str]:
        """Within a kind the oldest comes first, since the last to be adopted is the first to be preempted."""
        passed = (pod for pod in self.pods.items.values() if pod.ticket and not (pod.gated_spec or pod.outcome))
        return list(dict.fromkeys([*self.found_running.values(), *(key for pod in passed for key in pod.places)]))

    def _follow(self, path: str, read: Any, on_change: Any, *, optional: bool = False) -> dict[str, Any]:
        self.caches.append(cache := Cache[Any](path, read, on_change, optional=optional))
        return cache.items

    def _job_changed(self, old: Job | None, new: Job | None) -> None:
        if old and (new is None or new.uid != old.uid) and (ending := old.ending):
            self.endings[old.uid] = ending
        if old and (new is None or new.is_suspended):
            self.found_running.pop(old.uid, None)
        if new and new.kind.suspend and not (new.is_suspended or new.ending or self.jobs[new.kind.name].has_listed):
            self.found_running[new.uid] = new.key
        self._listener.look_at_jobs(key for job in (old, new) if job for key in groups.keys_in(job))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for pod, is_there in ((old, False), (new, True)):
            if pod is None:
                continue
            for key in pod.places:
                _file(self._by_job, key, pod.name, pod if is_there else None)
            self._listener.look_at_jobs(self._keys_of(pod))
            if pod.node and not pod.outcome:
                _file(self._by_node, pod.node, pod.key, pod if is_there else None)
                self._listener.look_at_nodes([pod.node])

    def _keys_of(self, pod: Pod) -> Iterator[str]:
        """Any Job's pod might be a RayJob's submitter, which is not worth a look unless there are RayJobs."""
        return (key for key in pod.places if not (pod.job_uid and key.endswith("/RayJob") and not self.job(key)))

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        for name in {node.event.name for node in (old, new) if node}:
            self._listener.look_at_nodes([name])
            self._listener.look_at_jobs(key for pod in self.pods_on(name) for key in pod.places)

    def _namespace_changed(self, old: NamespaceSet | None, new: NamespaceSet | None) -> None:
        self._listener.look_at_namespaces(namespace.name for namespace in (old, new) if namespace)

    def _slice_changed(self, old: Fields | None, new: Fields | None) -> None:
        for spec, item in ((old, None), (new, new)):
            if spec:
                _file(self._slices, spec.text("nodeName"), spec.subject, item)
                self._listener.look_at_nodes([spec.text("nodeName")])

    def _device_class_changed(self, _old: object, _new: object) -> None:
        self._listener.look_at_nodes(self._slices)
        self._defaults_changed(None)

    def _class_changed(self, _old: object, _new: object) -> None:
        self._defaults_changed(None)

    def _range_changed(self, old: Json | None, new: Json | None) -> None:
        names = (new or old or {})["metadata"]
        _file(self._ranges, names["namespace"], names["name"], new)
        self._defaults_changed(names["namespace"])

    def _defaults_changed(self, namespace: str | None) -> None:
        if all(cache.is_filled.is_set() for cache in self.caches):  # until then, every job awaits its first look
            held = [job.key for kind in SUSPENDED for job in self.jobs[kind.name].items.values() if job.is_suspended]
            held += [key for pod in self.pods.items.values() if pod.ticket and pod.gated_spec for key in pod.places]
            keys = (*held, *self.found_running.values())
            self._listener.look_at_jobs(key for key in keys if namespace in (None, key.partition("/")[0]))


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


def _read_spec(subject: Json) -> Fields:
    return Fields(subject["spec"], subject=subject["metadata"]["name"], path="spec", strict=False)


def _read_slice(subject: Json) -> Fields | None:
    return _read_spec(subject) if "nodeName" in subject["spec"] else None


def _read_runtime(kind: str, runtime: Json) -> Fields:
    return Fields(_read_whole(runtime) | {"kind": kind}, strict=False)
