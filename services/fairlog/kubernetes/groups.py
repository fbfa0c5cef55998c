"""Pods that are held by their own gates, as a job: one pod, a group, a StatefulSet or a LeaderWorkerSet's replica."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from fairlog.formats.kubernetes.adapter import Kind
from fairlog.formats.kubernetes.endings import Ending
from fairlog.formats.kubernetes.work import GROUP_SIZE
from fairlog.kubernetes import marks
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.jobs import POD, Job, split_key
from fairlog.kubernetes.objects import Pod, Ticket

LACKING = "lacking"  # in the spec of a group that is not whole: why


def with_tickets(pods: Iterable[Pod]) -> list[tuple[Pod, Ticket]]:
    """The first is the one that shows the job's status."""
    found = ((pod, pod.ticket) for pod in pods if pod.ticket)
    return sorted(
        found, key=lambda each: (bool(each[0].outcome), each[0].is_terminating, each[1].created, each[0].name)
    )


def set_name(kind: Kind, name: str) -> str:
    """Of the object from which the job of this name is made."""
    return name.rpartition("-")[0] if kind.copies else name


def keys_in(owner: Job) -> list[str]:
    names = [f"{owner.name}-{n}" for n in range(owner.spec.get("replicas", 1))] if owner.kind.copies else [owner.name]
    return [marks.job_key(owner.kind.name, owner.namespace, name) for name in names]


def set_job(key: str, owner: Job, pods: Collection[Pod]) -> Job | None:
    """It outlasts its pods, so that an evicted one keeps its place in line. Their template names the user."""
    name, members, replicas = split_key(key)[2], with_tickets(pods), owner.spec.get("replicas", 1)
    index = name.rpartition("-")[2] if owner.kind.copies else "0"
    is_wanted = index.isdecimal() and int(index) < replicas
    if not (is_wanted or (replicas and any(not pod.is_terminating for pod in pods))):  # an update may add a replica
        return None
    annotations = members[0][1].annotations if members else {}
    return replace(owner, name=name, annotations=annotations, is_suspended=_is_held(pods), mark=_mark(members))


def pod_job(key: str, pods: Collection[Pod]) -> Job | None:
    if not (members := with_tickets(pods)):
        return None
    (kind, namespace, name), (first, ticket) = split_key(key), members[0]
    size = "1" if kind is POD else ticket.annotations.get(GROUP_SIZE, "")
    wanted = (int(size) if size.isdecimal() and len(size) < 10 else 0) - sum(pod.outcome == "succeeded" for pod in pods)
    live = [(pod, each) for pod, each in members if not (pod.outcome or pod.is_terminating)]
    spec: Json = {"roles": _roles(key, sorted(live, key=lambda each: bool(each[0].gated_spec))[: max(0, wanted)])}
    if not size.isdecimal() or not size.strip("0"):
        spec[LACKING] = f"its group has no size; give each pod the annotation {GROUP_SIZE}"
    elif len(live) < wanted:
        spec[LACKING] = f"its group lacks {wanted - len(live)} of its {size} pods"
    return Job(
        kind=kind,
        namespace=namespace,
        name=name,
        uid=first.uid if kind is POD else "group",
        generation=len(live),
        labels=ticket.labels,
        annotations=ticket.annotations,
        spec=spec,
        is_suspended=_is_held(pods),
        is_deleted=all(pod.is_terminating for pod in pods),
        ending=None if live else _ending(pods, is_done=wanted <= 0),
        mark=_mark(members),
    )


def _is_held(pods: Collection[Pod]) -> bool:
    return all(pod.gated_spec or pod.outcome or pod.is_terminating for pod in pods)


def _mark(members: list[tuple[Pod, Ticket]]) -> marks.Mark | None:
    return next((ticket.mark for pod, ticket in members if ticket.mark and not pod.outcome), None)


def _roles(key: str, members: list[tuple[Pod, Ticket]]) -> list[Json]:
    roles: dict[str, Json] = {}
    for pod, ticket in members:
        name = pod.places[key].part
        roles.setdefault(name, {"name": name, "template": ticket.template, "pods": 0})["pods"] += 1
    return [roles[name] for name in sorted(roles)]


def _ending(pods: Collection[Pod], *, is_done: bool) -> Ending | None:
    """A pod that is deleted fails too, which says nothing about its work."""
    if is_done:
        return Ending("succeeded", None, is_final=True)
    failed = [pod.name for pod in pods if pod.outcome == "failed" and not pod.is_terminating]
    if failed:
        return Ending("failed", f"pod {min(failed)} failed", is_final=False)
    is_any_left = not all(pod.is_terminating for pod in pods)  # those have succeeded, and may stay for ever
    return Ending("cancelled", "some of its pods were deleted", is_final=False) if is_any_left else None
