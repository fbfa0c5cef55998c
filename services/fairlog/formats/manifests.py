"""Sends each Kubernetes manifest of a file to the reader of its kind."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes import cluster, jobs
from fairlog.formats.kubernetes.metadata import metadata, moment_ms, name_of, namespace_of, reference
from fairlog.formats.kueue import queues, workloads
from fairlog.formats.statements import Statement, translated
from fairlog.formats.yunikorn.wrappers import helm_values_in, read_config_map, read_helm_values
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.events import AnyEvent, PoolSet

NameAfter = Callable[[str], str]
NODES_ON = {"nodes": True}

_KUEUE = ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")
_CONFIGURATION: dict[str, tuple[tuple[str, ...], Callable[[Fields], AnyEvent]]] = {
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
_VERSIONS |= {"Workload": _KUEUE, "Job": ("batch/v1",), "ConfigMap": ("v1",)}
_HELM_RELEASES = ("HelmRelease", "Application")
_UNSUPPORTED = {
    "AdmissionCheck": "admission checks; remove it",
    "ProvisioningRequestConfig": "admission checks; remove it",
    "Topology": "topology-aware scheduling; remove it",
    "MultiKueueCluster": "MultiKueue; remove it",
    "MultiKueueConfig": "MultiKueue; remove it",
    "Configuration": "Kueue's Configuration; give the pool's settings in a pool.set event",
    "LimitRange": "default requests from a LimitRange; remove it, and write the requests in each Job",
}


class ManifestReader:
    def __init__(self, pool: str | None, name_after: NameAfter) -> None:
        self._pool, self._name_after = pool, name_after

    def read(self, documents: list[Fields]) -> Iterator[Statement]:
        """An export is a picture of a cluster, sorted by name. Its work goes last, in the order that it had there."""
        exported: list[Fields] = []
        for document in documents:
            is_list = document.required("kind").endswith("List") and "items" in document.values
            items = [_with_kind(item, document) for item in document.children("items")] if is_list else [document]
            for item in map(_named, items):
                if item.text("kind") in ("Job", "Workload") and (is_list or "creationTimestamp" in metadata(item)):
                    exported.append(item)
                else:
                    yield from self._read_one(item)
        represented = {job for item in exported for job in _owning_jobs(item)}
        for item in sorted(exported, key=_place_in_the_cluster):
            is_job = item.text("kind") == "Job"
            if is_job and not jobs.names_a_queue(item):
                item.warn("", f"skipped: it has no label {' or '.join(reversed(jobs.QUEUE_LABELS))}")
            elif not (is_job and (namespace_of(item), metadata(item).text("name")) in represented):
                yield from self._read_one(item)

    def _read_one(self, manifest: Fields) -> Iterator[Statement]:
        kind = manifest.text("kind")
        if kind in _HELM_RELEASES and (values := helm_values_in(manifest)) is not None:
            yield from read_helm_values(values, self._pool)
        elif not _is_ours(manifest):
            manifest.warn("", "skipped: it says nothing about scheduling")
        elif kind == "ConfigMap":
            yield from read_config_map(manifest, self._pool)
        elif kind in _CONFIGURATION:
            if kind == "Node":
                yield translated(PoolSet(nodes=True), self._pool, manifest, NODES_ON)
            yield translated(_CONFIGURATION[kind][1](manifest), self._pool, manifest)
        elif jobs.job_has_ended(manifest) or workloads.workload_has_ended(manifest):
            manifest.warn("", "skipped: it has finished")
        else:
            read = jobs.job_submitted if kind == "Job" else workloads.workload_event
            yield translated(read(manifest, self._workload_name(manifest)), self._pool, manifest)

    def _workload_name(self, manifest: Fields) -> str:
        names = metadata(manifest)
        if names.text("name") or not names.text("generateName"):
            return name_of(manifest)
        return self._name_after(reference(names, "generateName"))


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


def _place_in_the_cluster(work: Fields) -> tuple[bool, int]:
    """What runs goes first and by its admission, since the latest is the first to be preempted. What waits, by age."""
    is_job = work.text("kind") == "Job"
    is_running = jobs.is_running(work) if is_job else workloads.is_admitted(work)
    since_ms = moment_ms(work.child("status"), "startTime") if is_job else workloads.admitted_ms(work)
    return not is_running, (since_ms if is_running else 0) or moment_ms(metadata(work), "creationTimestamp")


def _owning_jobs(item: Fields) -> list[tuple[str, str]]:
    owners = metadata(item).children("ownerReferences") if item.text("kind") == "Workload" else []
    return [(namespace_of(item), owner.text("name")) for owner in owners if owner.text("kind") == "Job"]


def _is_ours(manifest: Fields) -> bool:
    """False for a Service or a Role, say. What bears on scheduling and cannot be read is refused."""
    kind, version = manifest.text("kind"), manifest.required("apiVersion")
    if kind in _VERSIONS:
        manifest.choice("apiVersion", *_VERSIONS[kind])
        return True
    if kind in _UNSUPPORTED:
        raise manifest.error("kind", f"fairlog does not support {_UNSUPPORTED[kind]}")
    is_misspelt = not (kind.isascii() and kind.isalnum()) or get_close_matches(kind.title(), _VERSIONS, cutoff=0.85)
    if is_misspelt or "kueue." in version or kind.endswith("List"):
        raise manifest.error("kind", f"{show(kind)} is not read here; {suggest(kind, _VERSIONS)}")
    if jobs.names_a_queue(manifest):
        raise manifest.error("kind", "fairlog cannot queue this kind; describe its pods in a Job or a Workload")
    return False
