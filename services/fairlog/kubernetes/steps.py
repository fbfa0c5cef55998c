"""What can be done about a job, and the steps that all kinds and both modes take."""

from collections import Counter
from sys import intern
from typing import Any

from msgspec import Struct

from fairlog.client import Attempt, Workload
from fairlog.formats.kubernetes.endings import Ending
from fairlog.formats.kubernetes.jobs import PRIORITY_LABEL
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.jobs import POD_GROUP, Job, split_key
from fairlog.kubernetes.marks import Origin, origin_of, read
from fairlog.kubernetes.objects import Pod
from fairlog_schemas import events as ev
from fairlog_schemas.parts import Outcome, RemainingPods

WITHDRAWN = "withdrawn: "  # begins the reason of an end that leaves the job free to be submitted again
DELETED = "its Job was deleted"


class Step(Struct, frozen=True):
    """At most one kind of write: an event, patches to the job, its status or its pods, or the end of some pods.

    `evictions` heed disruption budgets, and `deletions` do not. A step that `needs_proof` rests on the job's pods being
    gone, which the API server is asked first, as copies lag. `warning` becomes a Kubernetes Event. `loss` is to
    be reported once the `deletions` are over.
    """

    name: str
    event: ev.AnyEvent | None = None
    patch: Json | None = None
    status_patch: Json | None = None
    pod_patches: tuple[tuple[Pod, Json], ...] = ()
    evictions: tuple[Pod, ...] = ()
    deletions: tuple[Pod, ...] = ()
    needs_proof: bool = False
    warning: tuple[str, str] | None = None  # a reason and a message
    loss: ev.WorkloadLost | None = None


class Wait(Struct, frozen=True):
    """Nothing is to be done until something changes, or for this long."""

    seconds: float | None = None


Next = Step | Wait


def about(subject: Workload | Attempt) -> dict[str, Any]:
    """The fields with which a report that comes late is rejected."""
    fields = {"namespace": subject.namespace, "name": subject.name, "uid": subject.uid}
    return fields | {"attempt": subject.number} if isinstance(subject, Attempt) else fields


def finished(workload: Workload, outcome: Outcome, reason: str | None) -> ev.WorkloadFinished:
    return ev.WorkloadFinished(**about(workload), outcome=outcome, reason=reason)


def replacement(workload: Workload, arrival: ev.WorkloadSubmitted | ev.WorkloadAdopted | None, cause: str) -> Step:
    """One batch, so that nobody is admitted to the room of work that runs on."""
    end = finished(workload, "cancelled", WITHDRAWN + cause)
    return Step("replace", ev.Batch(events=(end, arrival))) if arrival else Step("withdraw", end)


def wind_up(facts: Facts) -> Next | None:
    """For a workload whose job has ended or is gone, or that the other mode made. An attempt outlasts its pods."""
    job, workload, origin = facts.job, facts.workload, facts.origin
    if workload is None or origin is None:
        return None
    own = job if job and job.uid == origin.job else None
    ending = own.ending if own else facts.last_ending
    if own and not own.is_deleted and not ending:
        if origin.shadow == facts.shadow:
            return None
        arrival = facts.wanted if own.is_suspended else facts.adoption
        return replacement(workload, None if isinstance(arrival, str) else arrival, "the bridge changed its mode")
    is_batch_job = split_key(facts.key)[0].name == "Job"
    may_linger = ending and not is_batch_job  # such as the workers of an MPIJob, which nothing will ever stop
    if workload.attempt and any(not pod.gated_spec and (pod.is_terminating or not may_linger) for pod in facts.pods):
        return Wait()
    if is_batch_job and own and ending and not (ending.is_final or own.is_deleted or facts.stranded):
        return Wait()  # for the Job controller's last word, which saves asking for proof
    deleted = DELETED if is_batch_job else f"{DELETED} ({origin.kind})"
    outcome, reason, is_final = ending or Ending("cancelled", deleted, is_final=False)
    return Step("finish", finished(workload, outcome, reason), needs_proof=not is_final)


def catch_up(workload: Workload, wanted: ev.WorkloadSubmitted) -> Step | None:
    """For a waiting workload whose job was edited."""
    before, now = origin_of(workload), read(bytes(wanted.payload), Origin)
    if workload.active and before and now and before.max_runtime_s != now.max_runtime_s:
        return replacement(workload, wanted, "its job's time limit changed")
    queue = wanted.queue if wanted.queue != workload.queue else None
    pod_sets = wanted.pod_sets if wanted.pod_sets != workload.pod_sets else None
    if queue or pod_sets:
        return Step("update", ev.WorkloadUpdated(**about(workload), queue=queue, pod_sets=pod_sets))
    return None


def known_class(facts: Facts, job: Job) -> str:
    """The priority class label that the workload's priority was last made to follow."""
    if job.mark and job.mark.priority_class is not None:
        return job.mark.priority_class
    return (facts.origin and facts.origin.priority_class) or ""


def priority_of(facts: Facts) -> int | None:
    """None if the job's class does not exist, or the job cannot be read."""
    if isinstance(wanted := facts.wanted, str):
        return None
    if wanted.priority_class is None:
        return wanted.priority
    found = facts.pool.find(ev.PriorityClassSet, wanted.priority_class)
    return found.value if found else None


def has_a_new_class(facts: Facts, job: Job) -> bool:
    """Only a change to the label moves the priority, so that `fairlog update` stands."""
    return job.labels.get(PRIORITY_LABEL, "") != known_class(facts, job)


def reprioritise(facts: Facts, workload: Workload) -> Step | None:
    priority = priority_of(facts)
    is_new = priority not in (None, workload.priority)
    return Step("update", ev.WorkloadUpdated(**about(workload), priority=priority)) if is_new else None


def shrink(facts: Facts, job: Job, attempt: Attempt) -> Step | None:
    """Give back what the job no longer needs, and no pod still uses. Most kinds may start their ended pods again."""
    if not facts.parts or (job.kind.suspend and not job.is_batch_job):
        return None
    if job.kind is POD_GROUP and any(pod.gated_spec for pod in facts.pods):  # such a pod replaces none
        return None
    remaining = []
    for admitted in attempt.pod_sets:
        pods, part = facts.pods_by_set.get(admitted.name, []), facts.parts.get(admitted.name)
        count = max(part.pods if part else 0, len(pods), job.status.get("active", 0) + job.status.get("terminating", 0))
        if count < admitted.count:
            held = Counter(admitted.nodes)
            used = held & Counter(pod.node for pod in pods if pod.node)
            nodes = Counter([*used.elements(), *(held - used).elements()][:count])
            name = intern(admitted.name)  # or the default name would be written out
            remaining.append(RemainingPods(name=name, count=count, nodes=dict(nodes)))
    is_any_left = len(remaining) < len(attempt.pod_sets) or any(each.count for each in remaining)
    return (
        Step("resize", ev.WorkloadResized(**about(attempt), pod_sets=tuple(remaining)))
        if remaining and is_any_left
        else None
    )
