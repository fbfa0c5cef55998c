"""What a bridge in charge does alike for every kind: it marks jobs, and keeps an eye on their attempts."""

import textwrap
from typing import NamedTuple

from fairlog.client import Attempt, Workload
from fairlog.formats.kubernetes.jobs import PRIORITY_LABEL
from fairlog.kubernetes import marks, placing
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.jobs import Job
from fairlog.kubernetes.steps import (
    Next,
    Step,
    Wait,
    about,
    has_a_new_class,
    known_class,
    priority_of,
    replacement,
    reprioritise,
    shrink,
)
from fairlog_schemas import events as ev
from fairlog_schemas.times import parse_time

WAITING = "waiting: "
SETTLING_S = 1.0
_LONGEST_UNSCHEDULABLE_S = 300
_STATUS_WIDTH = 120  # `kubectl describe` cuts an annotation's longer lines short


class Trouble(NamedTuple):
    """Why an attempt cannot go on, and the nodes that are to blame."""

    cause: str
    avoid: tuple[str, ...] = ()


def is_marked(facts: Facts, job: Job) -> bool:
    return job.mark is not None and (job.mark.log, job.mark.pool) == (facts.pool.log, facts.pool.name)


def is_ahead(facts: Facts) -> bool:
    """Whether another bridge, on its way out, has read further."""
    job = facts.job
    return bool(job and job.mark and is_marked(facts, job) and job.mark.seq > facts.pool.seq)


def noting(facts: Facts, job: Job, uid: str, status: str, admission: marks.Admission | None = None) -> Json:
    """A patch for the object with that uid: the job, or one of its pods."""
    annotations: Json = {marks.STATUS: wrapped(status)}
    if facts.origin:
        is_followed = facts.workload and has_a_new_class(facts, job) and priority_of(facts) == facts.workload.priority
        label = job.labels.get(PRIORITY_LABEL, "") if is_followed else known_class(facts, job)
        annotations[marks.MARK] = marks.written(marks.Mark(uid, facts.pool.log, facts.pool.name, facts.pool.seq, label))
    if admission:
        annotations[marks.ADMISSION] = marks.written(admission)
    return annotating(annotations)


def annotating(annotations: Json) -> Json:
    return {"metadata": {"annotations": annotations}}


def wrapped(status: str) -> str:
    return textwrap.fill(status, _STATUS_WIDTH, max_lines=10, break_long_words=False, break_on_hyphens=False)


def admitted(attempt: Attempt) -> str:
    return f"admitted: to ClusterQueue {attempt.cluster_queue}, as attempt {attempt.number}"


def why_evicted(attempt: Attempt) -> str | None:
    if (eviction := attempt.eviction) is None:
        return None
    return eviction.reason.replace("_", " ") + (f" by {eviction.by}" if eviction.by else "")


def follow_the_class(facts: Facts, job: Job, workload: Workload) -> Step | None:
    """The pool's refusal of a class that it lacks is what tells the owner of a waiting job."""
    if not has_a_new_class(facts, job) or isinstance(facts.wanted, str):
        return None
    if priority_of(facts) is None and workload.attempt is None:
        return replacement(workload, facts.wanted, "its job's priority class changed")
    return reprioritise(facts, workload)


def needs_a_mark(facts: Facts, job: Job) -> bool:
    return not is_marked(facts, job) or (has_a_new_class(facts, job) and priority_of(facts) is not None)


def displacement(facts: Facts, attempt: Attempt) -> Step | Trouble | None:
    """Rules 1 cannot move an attempt."""
    if not (lost := placing.lost_nodes(facts, attempt)):
        return None
    if facts.pool.rules == 1:
        return Trouble("; ".join(f"node {node} is {why}" for node, why in sorted(lost.items())))
    return Step("displace", ev.WorkloadDisplaced(**about(attempt), nodes=tuple(sorted(lost))))


def progress(facts: Facts, job: Job, attempt: Attempt) -> Next | Trouble:
    """For an attempt whose pods have all that the bridge can give them."""
    if facts.is_ready and not attempt.has_started:
        return Step("start", ev.WorkloadStarted(**about(attempt)))
    waits_s = []
    is_placed = any(each.nodes for each in attempt.pod_sets)
    if stuck := {p.node: p.unschedulable_since for p in facts.pods if is_placed and p.node and p.unschedulable_since}:
        waits_s.append(parse_time(min(stuck.values())) / 1000 + _LONGEST_UNSCHEDULABLE_S - facts.now_s)
        if waits_s[-1] <= 0:
            # fairlog cannot see the cause, and would choose them again. But a ban is for good, so one try earns none.
            avoid = tuple(sorted(stuck)) if attempt.number > 1 else ()
            return Trouble(f"a pod has not fitted on its node for {_LONGEST_UNSCHEDULABLE_S} s", avoid)
    if attempt.has_started and not facts.is_ready and (timeout_s := facts.pool.recovery_timeout_s):
        waits_s.append(timeout_s - facts.unready_s)
        if waits_s[-1] <= 0:
            return Trouble(f"its pods have not all been ready for {timeout_s} s")
    return (shrink(facts, job, attempt) if attempt.has_started else None) or Wait(min(waits_s, default=None))
