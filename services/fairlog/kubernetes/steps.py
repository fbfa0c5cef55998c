"""What is known about one name, what can be done about it, and the steps that both modes take."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import Struct

from fairlog.client import Attempt, Workload
from fairlog.errors import InputError
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.marks import Origin, origin_of, read
from fairlog.kubernetes.objects import Ending, Job, Node, Pod
from fairlog.kubernetes.pool import PoolCopy
from fairlog.kubernetes.submissions import Defaults, adoption, submission
from fairlog_schemas import events as ev
from fairlog_schemas.parts import Outcome, RemainingPods

WITHDRAWN = "withdrawn: "  # begins the reason of an end that leaves the Job free to be submitted again
DELETED = "its Job was deleted"


class Step(Struct, frozen=True):
    """At most one kind of write: an event, or patches to the Job, its status or its pods.

    One that `needs_proof` rests on the Job's pods being gone, which the API server is asked first, as copies lag.
    `warning` becomes a Kubernetes Event: a reason and a message.
    """

    name: str
    event: ev.AnyEvent | None = None
    patch: Json | None = None
    status_patch: Json | None = None
    pod_patches: tuple[tuple[Pod, Json], ...] = ()
    needs_proof: bool = False
    warning: tuple[str, str] | None = None


class Wait(Struct, frozen=True):
    """Nothing is to be done until something changes, or for this long."""

    seconds: float | None = None


Next = Step | Wait


@dataclass(kw_only=True)
class Facts:
    """`pods` may still run, and belong to the Job that `workload` was made from, or without one to `job`."""

    job: Job | None
    workload: Workload | None
    pods: Sequence[Pod]
    stranded: Sequence[Pod] = ()  # its others, on nodes that are lost
    pool: PoolCopy
    nodes: Mapping[str, Node]
    defaults: Defaults
    shadow: bool = False
    was_found_running: bool = False
    last_ending: Ending | None = None  # of the workload's Job, if that ended and was then deleted
    rejection: str | None = None  # what fairlog said to the Job as it is now
    wait_reason: str | None = None  # a new one that may be written
    steady_s: float = 0  # since the Job was last suspended or resumed, or its workload moved on
    now_s: float = 0

    @cached_property
    def origin(self) -> Origin | None:
        return origin_of(self.workload)

    @cached_property
    def wanted(self) -> ev.WorkloadSubmitted | str:
        """What to submit for the Job, or why there is nothing."""
        assert self.job is not None
        if self.workload and not self.origin:
            return "a workload that is no Job has this name in fairlog; wait for its end, or use another name"
        is_placed = self.pool.has_nodes and self.job.is_suspended and not self.shadow
        try:
            return self.rejection or submission(self.job, self.defaults, is_placed=is_placed, shadow=self.shadow)
        except InputError as error:
            return str(error)

    @cached_property
    def adoption(self) -> ev.WorkloadAdopted | str | None:
        if isinstance(self.wanted, str):
            return self.wanted
        try:
            return adoption(self.wanted, self.pods, self.pool, self.nodes)
        except InputError as error:
            return str(error)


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
    """For a workload whose Job has ended or is gone, or that the other mode made. An attempt outlasts its pods."""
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
    if workload.attempt and any(pod.gated_spec is None for pod in facts.pods):
        return Wait()
    if own and ending and not (ending.is_final or own.is_deleted or facts.stranded):
        return Wait()  # for the Job controller's last word, which saves asking for proof
    outcome, reason, is_final = ending or Ending("cancelled", DELETED, is_final=False)
    return Step("finish", finished(workload, outcome, reason), needs_proof=not is_final)


def catch_up(workload: Workload, wanted: ev.WorkloadSubmitted) -> Step | None:
    """For a waiting workload whose Job was edited."""
    if workload.active and origin_of(workload) != read(bytes(wanted.payload), Origin):
        return replacement(workload, wanted, "its Job's priority class or time limit changed")
    queue = wanted.queue if wanted.queue != workload.queue else None
    pod_sets = wanted.pod_sets if wanted.pod_sets != workload.pod_sets else None
    if queue or pod_sets:
        return Step("update", ev.WorkloadUpdated(**about(workload), queue=queue, pod_sets=pod_sets))
    return None


def shrink(job: Job, attempt: Attempt, pods: Sequence[Pod]) -> Step | None:
    """Give back what the Job no longer needs, and no pod still uses."""
    (admitted,) = attempt.pod_sets
    count = max(job.pods_wanted, len(pods), job.status.get("active", 0) + job.status.get("terminating", 0))
    if count >= admitted.count:
        return None
    held = Counter(admitted.nodes)
    used = held & Counter(pod.node for pod in pods if pod.node)
    nodes = Counter([*used.elements(), *(held - used).elements()][:count])
    return Step(
        "resize", ev.WorkloadResized(**about(attempt), pod_sets=(RemainingPods(count=count, nodes=dict(nodes)),))
    )
