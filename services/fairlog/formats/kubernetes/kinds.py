"""The kinds of job that a file can hold, each with an adapter that finds its pods."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes import ray
from fairlog.formats.kubernetes.jobs import job_part
from fairlog.formats.kubernetes.parts import Part, count_in, with_values
from fairlog_schemas.diagnosis import show

_KUEUES_GATE = "kueue.x-k8s.io/admission"
_FIRST_ROLES = ("Launcher", "Chief", "Master", "PS")  # Kueue's order, in which pod sets choose their flavors


class Kind(NamedTuple):
    """`parts` are those of one workload. With `copies`, that field of the spec says how many workloads there are.

    `labelled` is the way from the spec to a template whose labels count as well.
    """

    group: str
    parts: Callable[[Fields], list[Part]]
    copies: str | None = None
    labelled: tuple[str, ...] = ()


def _of_spec(parts: Callable[[Fields], list[Part]]) -> Callable[[Fields], list[Part]]:
    return lambda manifest: parts(manifest.child("spec"))


def _pod(pod: Fields) -> list[Part]:
    spec = pod.child("spec")
    gates = [gate.values for gate in spec.children("schedulingGates") if gate.text("name") != _KUEUES_GATE]
    template = {"metadata": pod.values.get("metadata"), "spec": with_values(spec, schedulingGates=gates).values}
    return [Part("main", replace(pod, values=template), 1)]


def job_set_parts(spec: Fields) -> list[Part]:
    parts = []
    for replicated in spec.children("replicatedJobs"):
        _, template, pods = job_part(replicated.child("template").child("spec"))
        parts.append(Part(replicated.required("name"), template, count_in(replicated, "replicas") * pods))
    return parts


def _roles(key: str, spec: Fields) -> list[Part]:
    roles = spec.child(key)
    names = sorted(roles, key=lambda role: (*_FIRST_ROLES, role).index(role))
    return [
        Part(role.lower(), roles.child(role).child("template"), count_in(roles.child(role), "replicas"))
        for role in names
    ]


def _leader_and_workers(spec: Fields) -> list[Part]:
    group = spec.child("leaderWorkerTemplate")
    size, workers = count_in(group, "size", least=1), group.child("workerTemplate")
    if "leaderTemplate" not in group:
        return [Part("main", workers, size)]
    return [Part("leader", group.child("leaderTemplate"), 1), Part("worker", workers, size - 1)]


def _components(spec: Fields) -> list[Part]:
    """An AppWrapper's component declares its pods, or else is of a kind whose pods are known."""
    parts = []
    for index, component in enumerate(spec.children("components")):
        found = [
            Part(str(n), _at_path(component, each), count_in(each, "replicas"))
            for n, each in enumerate(component.children("podSets"))
        ]
        if not found and (kind := kind_of(wrapped := component.child("template"))):
            copies = count_in(wrapped.child("spec"), kind.copies) if kind.copies else 1
            found = [part._replace(pods=part.pods * copies) for part in kind.parts(wrapped)]
        parts += [part._replace(name=f"{index}-{part.name}") for part in found]
    return parts


def _at_path(component: Fields, declared: Fields) -> Fields:
    found, path = component, declared.required("path")
    for key, index in re.findall(r"([^.\[\]]+)(?:\[(\d{1,9})\])?", path):
        if key not in found or (index and int(index) >= len(found.children(key))):
            raise declared.error("path", f"{show(path)} leads nowhere; give the way to a pod template")
        found = found.children(key)[int(index)] if index else found.child(key)
    return _pod(found)[0].template


_KUBEFLOW = {
    "PyTorchJob": "pytorch",
    "TFJob": "tf",
    "MPIJob": "mpi",
    "XGBoostJob": "xgb",
    "PaddleJob": "paddle",
    "JAXJob": "jax",
}
KINDS = {
    "Job": Kind("batch", _of_spec(lambda spec: [job_part(spec)])),
    "CronJob": Kind(
        "batch", _of_spec(lambda spec: [job_part(spec.child("jobTemplate").child("spec"))]), labelled=("jobTemplate",)
    ),
    "JobSet": Kind("jobset.x-k8s.io", _of_spec(job_set_parts)),
    "Pod": Kind("", _pod),
    "Deployment": Kind(
        "apps", _of_spec(lambda spec: [Part("main", spec.child("template"), 1)]), "replicas", ("template",)
    ),
    "StatefulSet": Kind(
        "apps",
        _of_spec(lambda spec: [Part("main", spec.child("template"), count_in(spec, "replicas"))]),
        labelled=("template",),
    ),
    "LeaderWorkerSet": Kind(
        "leaderworkerset.x-k8s.io",
        _of_spec(_leader_and_workers),
        "replicas",
        ("leaderWorkerTemplate", "workerTemplate"),
    ),
    "RayCluster": Kind("ray.io", _of_spec(ray.cluster_parts)),
    "RayJob": Kind("ray.io", _of_spec(ray.job_parts)),
    "RayService": Kind("ray.io", _of_spec(ray.service_parts)),
    "AppWrapper": Kind("workload.codeflare.dev", _of_spec(_components)),
    **{name: Kind("kubeflow.org", _of_spec(partial(_roles, f"{key}ReplicaSpecs"))) for name, key in _KUBEFLOW.items()},
}


def group_of(manifest: Fields) -> str:
    return manifest.text("apiVersion").rpartition("/")[0]


def kind_of(manifest: Fields) -> Kind | None:
    kind = KINDS.get(manifest.text("kind"))
    return kind if kind and kind.group == group_of(manifest) else None
