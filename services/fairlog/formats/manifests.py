"""Sends each Kubernetes manifest of a file to the reader of its kind."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial

from msgspec.structs import replace

from fairlog.formats.amendments import NOT_IN_KUEUE
from fairlog.formats.exports import distinct_work, turn_of
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes import cluster, jobs, trainer, work
from fairlog.formats.kubernetes.adapter import Kind
from fairlog.formats.kubernetes.endings import ending_of
from fairlog.formats.kubernetes.kinds import KINDS, TRAIN_JOB, group_of, kind_of
from fairlog.formats.kubernetes.metadata import metadata, name_of, namespace_of, reference
from fairlog.formats.kubernetes.surroundings import LOOKED_UP, Surroundings
from fairlog.formats.kueue import checks, configuration, queues, workloads
from fairlog.formats.problems import Problems
from fairlog.formats.statements import Statement, record_of, translated
from fairlog.formats.yunikorn.wrappers import helm_values_in, read_config_map, read_helm_values
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.events import AnyEvent, NodeSet, PoolSet, PriorityClassSet, QueueSet
from fairlog_schemas.quantity import Quantity

NODES_ON = {"nodes": True}

_KUEUE = ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")
_CONFIGURATION: dict[str, tuple[tuple[str, ...], Callable[[Fields], AnyEvent]]] = {
    "Topology": ((*_KUEUE, "kueue.x-k8s.io/v1alpha1"), queues.topology_set),
    "AdmissionCheck": (_KUEUE, checks.admission_check_set),
    "ResourceFlavor": (_KUEUE, queues.flavor_set),
    "Cohort": (_KUEUE, queues.cohort_set),
    "ClusterQueue": (_KUEUE, queues.cluster_queue_set),
    "LocalQueue": (_KUEUE, queues.local_queue_set),
    "WorkloadPriorityClass": (_KUEUE, cluster.priority_class_set),
    "PriorityClass": (("scheduling.k8s.io/v1",), cluster.priority_class_set),
    "Namespace": (("v1",), cluster.namespace_set),
    "Node": (("v1",), cluster.node_set),
}
_VERSIONS = {kind: versions for kind, (versions, _) in _CONFIGURATION.items()}
_VERSIONS |= {"Workload": _KUEUE, "Job": ("batch/v1",), "ConfigMap": ("v1",), "ProvisioningRequestConfig": _KUEUE}
_GROUPS_WITHOUT_PODS = (
    "",
    "policy",
    "autoscaling",
    "networking.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
)
_HELM_RELEASES = ("HelmRelease", "Application")
_UNSUPPORTED = {
    "MultiKueueCluster": "MultiKueue; remove it",
    "MultiKueueConfig": "MultiKueue; remove it",
    "LimitRange": "default requests from a LimitRange; remove it, and write the requests in each Job",
}


class ManifestReader:
    """What is wrong with one manifest goes to `problems`, and the next is read all the same."""

    def __init__(self, pool: str | None, around: Surroundings, problems: Problems) -> None:
        self._pool, self._around, self._problems = pool, around, problems
        self._pod_groups: dict[tuple[str, str], list[Fields]] = {}

    def read(self, documents: list[Fields]) -> list[Statement]:
        """Exported work goes after all else, and groups of pods last."""
        exported, others = list[Fields](), list[Fields]()
        for document in documents:
            with self._problems.noted():
                is_list = document.required("kind").endswith("List") and "items" in document.values
                items = [_with_kind(item, document) for item in document.children("items")] if is_list else [document]
                for item in map(_named, items):
                    is_exported = is_list or "creationTimestamp" in item.child("metadata")
                    (exported if is_exported and self._is_work(item) else others).append(item)
                    if item.text("kind") in LOOKED_UP:
                        self._around.note_manifest(item)
        steps: list[Callable[[], Iterator[Statement]]] = [partial(self._read_one, item) for item in others]
        with self._problems.noted():
            steps += [partial(self._read_exported, item) for item in distinct_work(exported, self._is_queued)]
        statements: list[Statement] = []
        for step in (*steps, self._read_pod_groups):
            with self._problems.noted():
                statements += step()
        return statements

    def _kind_of(self, manifest: Fields) -> Kind | None:
        kind = kind_of(manifest)
        return trainer.train_job_kind(self._around.runtimes, namespace_of(manifest)) if kind is TRAIN_JOB else kind

    def _is_work(self, manifest: Fields) -> bool:
        return manifest.text("kind") == "Workload" or self._kind_of(manifest) is not None

    def _is_queued(self, manifest: Fields) -> bool:
        return (kind := self._kind_of(manifest)) is not None and work.is_queued(manifest, kind)

    def _read_exported(self, manifest: Fields) -> Iterator[Statement]:
        turn = turn_of(manifest) if "creationTimestamp" in manifest.child("metadata") else None
        return (replace(each, turn=turn) for each in self._read_one(manifest, is_exported=True))

    def _read_one(self, manifest: Fields, *, is_exported: bool = False) -> Iterator[Statement]:
        name = manifest.text("kind")
        if name in _VERSIONS:
            manifest.required("apiVersion")
            manifest.choice("apiVersion", *_VERSIONS[name])
        if name in _HELM_RELEASES and (values := helm_values_in(manifest)) is not None:
            yield from read_helm_values(values, self._pool)
        elif name == "ConfigMap":
            yield from read_config_map(manifest, self._pool)
        elif name in _CONFIGURATION:
            yield from self._read_object(manifest, _CONFIGURATION[name][1](manifest))
        elif name == "Configuration" and "kueue." in group_of(manifest):
            yield from self._read_settings(manifest)
        elif name == "ProvisioningRequestConfig":
            manifest.warn("", "skipped: files make no ProvisioningRequests; a bridge with --kueue-resources does")
        elif kind := self._kind_of(manifest):
            yield from self._read_job(manifest, kind, is_exported=is_exported)
        elif name in LOOKED_UP:
            return
        elif name != "Workload":
            _skip_or_refuse(manifest)
        elif workloads.workload_has_ended(manifest):
            manifest.warn("", "skipped: it has finished")
        else:
            yield translated(workloads.workload_event(manifest, self._workload_name(manifest)), self._pool, manifest)

    def _read_object(self, manifest: Fields, event: AnyEvent) -> Iterator[Statement]:
        if isinstance(event, PriorityClassSet) and manifest.text("kind") == "PriorityClass":
            yield from self._read_pod_class(manifest, event)
            return
        self._around.note_event(event)
        event = self._around.equipped(event) if isinstance(event, NodeSet) else event
        statement = translated(event, self._pool, manifest)
        if isinstance(event, NodeSet):
            yield translated(PoolSet(nodes=True), self._pool, manifest, NODES_ON)
            statement = replace(statement, under_rules_1=record_of(cluster.without_pods(event), self._pool))
        has_weight = isinstance(event, QueueSet) and event.weight != Quantity(1)
        yield replace(statement, has_weight=has_weight, keeps=NOT_IN_KUEUE)

    def _read_pod_class(self, manifest: Fields, event: PriorityClassSet) -> Iterator[Statement]:
        """A pool has one set of names, in which a WorkloadPriorityClass goes first. Pods get the value all the same."""
        self._around.note_pod_class(event, is_default=manifest.flag("globalDefault"))
        if event.name not in self._around.workload_classes:
            yield replace(translated(event, self._pool, manifest), gives_way=True)

    def _read_settings(self, manifest: Fields) -> Iterator[Statement]:
        manifest.choice("apiVersion", *configuration.VERSIONS)
        if settings := configuration.pool_settings(manifest):
            self._around.note_event(PoolSet(**settings))
            yield translated(PoolSet(**settings), self._pool, manifest, settings)
        else:
            manifest.warn("", "skipped: it says nothing about scheduling")

    def _read_job(self, manifest: Fields, kind: Kind, *, is_exported: bool) -> Iterator[Statement]:
        is_new = not is_exported and "ownerReferences" not in metadata(manifest)
        takes_the_default = is_new and namespace_of(manifest) in self._around.with_default_queue
        if not takes_the_default and not work.is_queued(manifest, kind):
            place = f" in spec.{'.'.join(kind.labelled)}" if kind.labelled else ""
            manifest.warn("", f"skipped: it has no label {' or '.join(reversed(jobs.QUEUE_LABELS))}{place}")
        elif (ending := ending_of(manifest)) and ending.is_final:
            manifest.warn("", "skipped: it has finished")
        elif group := work.pod_group_of(manifest):
            self._pod_groups.setdefault((namespace_of(manifest), group), []).append(manifest)
        else:
            for event in work.workloads_of(manifest, kind, partial(self._workload_name, manifest), self._around):
                yield translated(event, self._pool, manifest)

    def _read_pod_groups(self) -> Iterator[Statement]:
        groups, self._pod_groups = self._pod_groups, {}
        for (_, name), pods in groups.items():
            yield from (
                translated(event, self._pool, pods[0]) for event in work.group_workload(pods, name, self._around)
            )

    def _workload_name(self, manifest: Fields) -> str:
        names = metadata(manifest)
        if names.text("name") or not names.text("generateName"):
            return name_of(manifest)
        return self._around.name_after(reference(names, "generateName"))


def _named(manifest: Fields) -> Fields:
    kind, names = manifest.required("kind"), manifest.child("metadata")
    name = names.text("name") or names.text("generateName")
    return manifest.about(
        f"{kind if kind.isalnum() and len(kind) < 80 else show(kind)} {show(name) if name else 'without a name'}"
    )


def _with_kind(item: Fields, document: Fields) -> Fields:
    """The API leaves the kind out of the items of a NodeList and the like."""
    if document.text("kind") != "List":
        item.values.setdefault("kind", document.text("kind").removesuffix("List"))
        item.values.setdefault("apiVersion", document.text("apiVersion"))
    return item


def _skip_or_refuse(manifest: Fields) -> None:
    """A Service or a Role is skipped, say. What bears on scheduling and cannot be read is refused."""
    kind, version = manifest.text("kind"), manifest.required("apiVersion")
    if kind in _UNSUPPORTED:
        raise manifest.error("kind", f"fairlog does not support {_UNSUPPORTED[kind]}")
    is_misspelt = not (kind.isascii() and kind.isalnum()) or get_close_matches(kind.title(), _VERSIONS, cutoff=0.85)
    if is_misspelt or "kueue." in version or kind.endswith("List"):
        raise manifest.error("kind", f"{show(kind)} is not read here; {suggest(kind, _VERSIONS)}")
    cannot = "fairlog cannot queue this kind; describe its pods in a Job or a Workload"
    has_pods = group_of(manifest) not in _GROUPS_WITHOUT_PODS or kind in (*KINDS, "ReplicationController")
    if has_pods and jobs.names_a_queue(manifest) and "ownerReferences" not in manifest.child("metadata"):
        raise manifest.error("kind", cannot)
    if has_pods and _mentions_a_queue(manifest.values.get("spec")):
        manifest.warn("", f"skipped, though its pods name a queue: {cannot}")
    else:
        manifest.warn("", "skipped: it says nothing about scheduling")


def _mentions_a_queue(value: object) -> bool:
    if isinstance(value, dict):
        return any(key in jobs.QUEUE_LABELS or _mentions_a_queue(item) for key, item in value.items())
    return isinstance(value, list) and any(map(_mentions_a_queue, value))
