"""The adapters of Kubeflow's jobs, which differ only in their names."""

from collections.abc import Mapping
from functools import partial

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Kind, Member, number_in
from fairlog.formats.kubernetes.parts import Part, count_in

_PREFIX = "training.kubeflow.org/"
_NAME_LABEL = f"{_PREFIX}job-name"
_FIRST_ROLES = ("Launcher", "Chief", "Master", "PS")  # Kueue's order, in which pod sets choose their flavors


def _parts(key: str, spec: Fields) -> list[Part]:
    roles = spec.child(key)
    names = sorted(roles, key=lambda role: (*_FIRST_ROLES, role).index(role))
    return [
        Part(role.lower(), roles.child(role).child("template"), count_in(roles.child(role), "replicas"))
        for role in names
    ]


def _member(labels: Mapping[str, str]) -> Member | None:
    if _NAME_LABEL not in labels:
        return None
    role = labels.get(f"{_PREFIX}replica-type") or labels.get(f"{_PREFIX}job-role", "")
    return Member(labels[_NAME_LABEL], role.lower(), number_in(labels, f"{_PREFIX}replica-index"))


def _kind(name: str, key: str, version: str = "v1", launcher: tuple[str, ...] = ()) -> Kind:
    return Kind(
        name=name,
        api_version=f"kubeflow.org/{version}",
        parts=partial(_parts, f"{key}ReplicaSpecs"),
        suspend=("runPolicy", "suspend"),
        pod_owners=(name, *launcher),
        member=_member,
        selectors=(f"{_NAME_LABEL}={{name}}",),
    )


KINDS = (
    _kind("PyTorchJob", "pytorch"),
    _kind("TFJob", "tf"),
    _kind("XGBoostJob", "xgb"),
    _kind("PaddleJob", "paddle"),
    _kind("JAXJob", "jax"),
    _kind("MPIJob", "mpi", "v2beta1", launcher=("Job",)),
)
