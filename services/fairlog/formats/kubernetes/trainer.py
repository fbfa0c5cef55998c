"""The adapter of Kubeflow's TrainJob, whose pods are those of its runtime's JobSet."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Edit, Json, Kind, Steering
from fairlog.formats.kubernetes.batch import JOB_SET
from fairlog.formats.kubernetes.metadata import metadata, namespace_of
from fairlog.formats.kubernetes.parts import Part, count_in, with_containers, with_values
from fairlog_schemas.diagnosis import show

API_VERSION = "trainer.kubeflow.org/v1alpha1"
RUNTIMES = ("ClusterTrainingRuntime", "TrainingRuntime")
_STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"
_REPLACED = ("affinity", "tolerations", "schedulingGates", "terminationGracePeriodSeconds")


def train_job_kind(runtimes: Iterable[Fields], namespace: str) -> Kind:
    """For the TrainJobs of a namespace."""

    def parts(spec: Fields) -> list[Part]:
        for key in ("podTemplateOverrides", "podSpecOverrides"):
            spec.refuse(key, "this older way to change a runtime's pods", "write them in runtimePatches")
        named = spec.child("runtimeRef")
        wanted = named.choice("kind", *RUNTIMES), named.required("name")
        for runtime in runtimes:
            is_in_reach = wanted[0] == RUNTIMES[0] or namespace_of(runtime) == namespace
            if is_in_reach and (runtime.text("kind"), metadata(runtime).text("name")) == wanted:
                found = _with_trainer(runtime.child("spec"), spec.child("trainer"))
                return [reduce(_patched, spec.children("runtimePatches"), part) for part in found]
        problem = "is not in these files; add that runtime" if spec.strict else "does not exist; create that runtime"
        raise named.error("name", f"{show(wanted[1])} {problem}")

    return replace(JOB_SET, name="TrainJob", api_version=API_VERSION, parts=parts, steer=_steer, is_steered_first=True)


def _with_trainer(runtime: Fields, trainer: Fields) -> list[Part]:
    policy, job_set = runtime.child("mlPolicy"), runtime.child("template").child("spec")
    if "mpi" in policy:
        raise policy.error("mpi", "fairlog does not support a TrainJob with MPI; describe its pods in an MPIJob")
    parts = JOB_SET.parts(job_set)
    for index, replicated in enumerate(job_set.children("replicatedJobs")):
        if replicated.child("template").child("metadata").child("labels").text(_STEP_LABEL) == "trainer":
            template = parts[index].template
            containers = [_resourced(each, trainer) for each in template.child("spec").children("containers")]
            nodes = count_in(trainer if "numNodes" in trainer else policy, "numNodes", least=1)
            parts[index] = parts[index]._replace(
                template=with_containers(template, containers), pods=nodes, group_size=nodes
            )
    return parts


def _resourced(container: Fields, trainer: Fields) -> Json:
    if container.text("name") != "node":
        return container.values
    own, wished = container.child("resources"), trainer.child("resourcesPerNode").only("requests", "limits", "claims")
    merged = {key: own.child(key).values | wished.child(key).values for key in ("requests", "limits")}
    return container.values | {"resources": own.values | wished.values | merged}


def _patched(part: Part, patch: Fields) -> Part:
    """With those of the patch's fields that bear on scheduling."""
    for replicated in patch.child("trainingRuntimeSpec").child("template").child("spec").children("replicatedJobs"):
        if replicated.text("name") == part.name:
            own, new = part.template, replicated.child("template").child("spec").child("template")
            spec = _merged(own.child("spec"), new.child("spec"), "nodeSelector")
            spec |= {key: new.child("spec").values[key] for key in _REPLACED if key in new.child("spec")}
            names = _merged(own.child("metadata"), new.child("metadata"), "annotations")
            part = part._replace(template=with_values(own, metadata=names, spec=spec))
    return part


def _merged(own: Fields, new: Fields, key: str) -> Json:
    return own.values | {key: own.child(key).values | new.child(key).values}


def _steer(spec: Json, steering: Steering) -> list[Edit]:
    jobs = [{"name": part.name, "template": {"spec": {"template": _as_template(new)}}} for part, new in steering if new]
    patch = {"manager": "fairlog.io/bridge", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}}
    others = spec.get("runtimePatches")
    edit: Edit = (("runtimePatches", len(others)), patch) if others else (("runtimePatches",), [patch])
    return [edit] if jobs else []


def _as_template(new: Json) -> Json:
    names = {"metadata": {"annotations": new["annotations"]}} if "annotations" in new else {}
    return names | {"spec": {key: value for key, value in new.items() if key != "annotations"}}
