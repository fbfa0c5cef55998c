"""Kubeflow's TrainJob, whose pods are those of its runtime's JobSet."""

from typing import Any

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.kinds import Kind, job_set_parts
from fairlog.formats.kubernetes.metadata import metadata, namespace_of
from fairlog.formats.kubernetes.parts import Part, count_in, with_containers
from fairlog_schemas.diagnosis import show

GROUP = "trainer.kubeflow.org"
_FOR_ALL_NAMESPACES = "ClusterTrainingRuntime"
_RUNTIMES = (_FOR_ALL_NAMESPACES, "TrainingRuntime")
_STEP_LABEL = f"{GROUP}/trainjob-ancestor-step"


def train_job_kind(manifests: list[Fields]) -> Kind:
    """For TrainJobs whose runtimes are among these manifests."""
    runtimes = {
        _key(each.text("kind"), each, metadata(each).text("name")): each.child("spec")
        for each in manifests
        if each.text("kind") in _RUNTIMES
    }

    def parts(job: Fields) -> list[Part]:
        spec = job.child("spec")
        for key in ("runtimePatches", "podTemplateOverrides", "podSpecOverrides"):
            spec.refuse(key, "changes to a runtime's pods", "write them in the runtime")
        named = spec.child("runtimeRef")
        if (runtime := runtimes.get(_key(named.choice("kind", *_RUNTIMES), job, named.required("name")))) is None:
            raise named.error("name", f"{show(named.text('name'))} is not in this file; add that runtime")
        return _with_trainer(runtime, spec.child("trainer"))

    return Kind(GROUP, parts)


def _key(kind: str, manifest: Fields, name: str) -> tuple[str, str]:
    return "" if kind == _FOR_ALL_NAMESPACES else namespace_of(manifest), name


def _with_trainer(runtime: Fields, trainer: Fields) -> list[Part]:
    policy, job_set = runtime.child("mlPolicy"), runtime.child("template").child("spec")
    if "mpi" in policy:
        raise policy.error("mpi", "fairlog does not support a TrainJob with MPI; describe its pods in an MPIJob")
    parts = job_set_parts(job_set)
    for index, replicated in enumerate(job_set.children("replicatedJobs")):
        if replicated.child("template").child("metadata").child("labels").text(_STEP_LABEL) == "trainer":
            name, template, _ = parts[index]
            containers = [_resourced(each, trainer) for each in template.child("spec").children("containers")]
            nodes = count_in(trainer if "numNodes" in trainer else policy, "numNodes", least=1)
            parts[index] = Part(name, with_containers(template, containers), nodes)
    return parts


def _resourced(container: Fields, trainer: Fields) -> dict[str, Any]:
    if container.text("name") != "node":
        return container.values
    own, wished = container.child("resources"), trainer.child("resourcesPerNode").only("requests", "limits", "claims")
    merged = {key: own.child(key).values | wished.child(key).values for key in ("requests", "limits")}
    return container.values | {"resources": own.values | wished.values | merged}
