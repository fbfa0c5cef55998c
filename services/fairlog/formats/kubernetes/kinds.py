"""The kinds of job, each with its adapter."""

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes import batch, kubeflow, ray, serving
from fairlog.formats.kubernetes.adapter import Kind
from fairlog.formats.kubernetes.appwrapper import app_wrapper_kind
from fairlog.formats.kubernetes.parts import Part, count_in
from fairlog.formats.kubernetes.trainer import train_job_kind


def group_of(manifest: Fields) -> str:
    return manifest.text("apiVersion").rpartition("/")[0]


def kind_of(manifest: Fields) -> Kind | None:
    kind = KINDS.get(manifest.text("kind"))
    return kind if kind and kind.group == group_of(manifest) else None


def parts_of(manifest: Fields, kind: Kind) -> list[Part]:
    """A pod is its own template."""
    return kind.parts(manifest if kind is serving.POD else manifest.child("spec"))


def _wrapped_parts(manifest: Fields) -> list[Part]:
    if (kind := kind_of(manifest)) is None or kind is TRAIN_JOB:
        return []
    copies = count_in(manifest.child("spec"), kind.copies) if kind.copies else 1
    return [part._replace(pods=part.pods * copies) for part in parts_of(manifest, kind)]


TRAIN_JOB = train_job_kind([], "")
KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        *(batch.JOB, batch.CRON_JOB, batch.JOB_SET),
        *(serving.POD, serving.DEPLOYMENT, serving.STATEFUL_SET, serving.LEADER_WORKER_SET),
        *(ray.CLUSTER, ray.JOB, ray.SERVICE),
        *kubeflow.KINDS,
        TRAIN_JOB,
        app_wrapper_kind(_wrapped_parts),
    )
}
