"""The adapters of the kinds that cannot be suspended: pods, and what keeps pods running."""

from collections.abc import Mapping
from dataclasses import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Kind, Member, number_in
from fairlog.formats.kubernetes.parts import Part, count_in

_SET_PREFIX = "leaderworkerset.sigs.k8s.io/"
_SET_LABEL = f"{_SET_PREFIX}name"
_POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"


def as_template(pod: Fields) -> Fields:
    return replace(pod, values={key: pod.values.get(key) for key in ("metadata", "spec")})


def _stateful_member(labels: Mapping[str, str]) -> Member | None:
    name, _, ordinal = labels.get(_POD_NAME_LABEL, "").rpartition("-")
    return Member(name, number=int(ordinal)) if ordinal.isdecimal() and _SET_LABEL not in labels else None


def _leader_and_workers(spec: Fields) -> list[Part]:
    group = spec.child("leaderWorkerTemplate")
    size, workers = count_in(group, "size", least=1), group.child("workerTemplate")
    if "leaderTemplate" not in group:
        return [Part("main", workers, size)]
    return [Part("leader", group.child("leaderTemplate"), 1), Part("worker", workers, size - 1, first_index=1)]


def _replica_member(labels: Mapping[str, str]) -> Member | None:
    if _SET_LABEL not in labels:
        return None
    name, index = f"{labels[_SET_LABEL]}-{labels.get(f'{_SET_PREFIX}group-index')}", f"{_SET_PREFIX}worker-index"
    return Member(name, "worker" if number_in(labels, index) else "leader", number_in(labels, index))


POD = Kind(name="Pod", api_version="v1", parts=lambda pod: [Part("main", as_template(pod), 1)])
DEPLOYMENT = Kind(
    name="Deployment",
    api_version="apps/v1",
    parts=lambda spec: [Part("main", spec.child("template"), 1)],
    copies="replicas",
    labelled=("template",),
)
STATEFUL_SET = Kind(
    name="StatefulSet",
    api_version="apps/v1",
    parts=lambda spec: [Part("main", spec.child("template"), count_in(spec, "replicas"))],
    labelled=("template",),
    pod_owners=("StatefulSet",),
    member=_stateful_member,
    selectors=(_POD_NAME_LABEL,),
)
LEADER_WORKER_SET = Kind(
    name="LeaderWorkerSet",
    api_version="leaderworkerset.x-k8s.io/v1",
    parts=_leader_and_workers,
    copies="replicas",
    labelled=("leaderWorkerTemplate", "workerTemplate"),
    pod_owners=("StatefulSet",),
    member=_replica_member,
    selectors=(_SET_LABEL,),
)
