"""The next step for one name, when fairlog is in charge. A Job runs only for the attempt that its admission names."""

import textwrap

from msgspec.structs import replace

from fairlog.client import Attempt, Workload
from fairlog.kubernetes import marks, templates
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.objects import Job
from fairlog.kubernetes.steps import (
    DELETED,
    WITHDRAWN,
    Facts,
    Next,
    Step,
    Wait,
    about,
    catch_up,
    replacement,
    shrink,
    wind_up,
)
from fairlog_schemas import events as ev
from fairlog_schemas.times import format_time, parse_time

WAITING = "waiting: "
_ENDED = "ended: "
_MAKING_WAY = "held: the pods of an earlier Job of this name have yet to stop"
_SETTLING_S = 1.0
_LONGEST_UNSCHEDULABLE_S = 300
_UNFIT = f"a pod has not fitted on its node for {_LONGEST_UNSCHEDULABLE_S} s"
_STATUS_WIDTH = 120  # `kubectl describe` cuts an annotation's longer lines short


def next_step(facts: Facts) -> Next:
    job, workload = facts.job, facts.workload if facts.origin else None
    if job and job.mark and _is_marked(facts, job) and job.mark.seq > facts.pool.seq:
        return Wait(_SETTLING_S)  # another bridge, on its way out, has read further
    if last := wind_up(facts):
        return _before(facts, job, last) if job and not job.is_deleted else last
    if job is None or job.is_deleted or job.ending:
        return Wait()
    if workload is None:
        return _take_in(facts, job)
    attempt = workload.attempt
    if attempt and job.admission and job.admission.is_for(attempt):
        return _run(facts, job, attempt, job.admission)
    if attempt and attempt.adopted:
        return Step("mark", patch=_patch(facts, job, _admitted(attempt), _admission(job, attempt)))
    if unrest := _come_to_rest(facts, job):
        return unrest
    return _start(facts, job, workload, attempt) if attempt else _stand_in_line(facts, job, workload)


def _take_in(facts: Facts, job: Job) -> Next:
    ended = facts.pool.endings.get(job.uid)
    if _is_marked(facts, job) or (ended and not (ended.reason or "").startswith((WITHDRAWN, DELETED))):
        how = f"as {ended.outcome}" + (f" ({ended.reason})" if ended.reason else "") if ended else "earlier"
        return _fail(facts, job, f"fairlog ended its workload {how}; see `fairlog history workload {job.key}`")
    if facts.was_found_running and (adoption := facts.adoption):
        if isinstance(adoption, str):
            return _refuse(job, f"it runs outside any quota, since it cannot be adopted: {adoption}")
        return Step("adopt", adoption)
    if unrest := _come_to_rest(facts, job):
        return unrest
    return _refuse(job, facts.wanted) if isinstance(facts.wanted, str) else Step("submit", facts.wanted)


def _before(facts: Facts, job: Job, last: Next) -> Next:
    """What a Job needs before the workload of its name is wound up."""
    if isinstance(last, Step):
        return Step("mark", patch=_annotating({marks.MARK: None})) if last.name == "withdraw" and job.mark else last
    is_remade = facts.origin and facts.origin.job != job.uid
    if not is_remade or (job.said == _MAKING_WAY and job.is_suspended):
        return last
    return Step("explain", patch=_annotating({marks.STATUS: _MAKING_WAY}) | {"spec": {"suspend": True}})


def _stand_in_line(facts: Facts, job: Job, workload: Workload) -> Next:
    if isinstance(facts.wanted, str):
        return _withdraw(job, workload, facts.wanted)
    if edit := catch_up(workload, facts.wanted):
        return edit
    status = WAITING + facts.wait_reason if facts.wait_reason else job.said
    if _is_marked(facts, job) and _wrapped(status) == _wrapped(job.said):
        return Wait()
    return Step("explain", patch=_patch(facts, job, status))


def _start(facts: Facts, job: Job, workload: Workload, attempt: Attempt) -> Next:
    if attempt.eviction:
        return Step("release", ev.WorkloadReleased(**about(attempt)), needs_proof=True)
    if attempt.has_started:
        reason = f"its Job has lost the annotation {marks.ADMISSION}"
        return Step("lose", ev.WorkloadLost(**about(attempt), reason=reason), needs_proof=True)
    if isinstance(wanted := facts.wanted, str):
        return _withdraw(job, workload, wanted)
    (admitted,), (asked,) = workload.pod_sets, wanted.pod_sets
    if catch_up(workload, replace(wanted, pod_sets=(replace(asked, count=max(asked.count, admitted.count)),))):
        return replacement(workload, wanted, "its Job was edited as it was admitted")
    (pods,) = attempt.pod_sets
    flavors = [flavor for name in sorted({*pods.flavors.values()}) if (flavor := facts.pool.find(ev.FlavorSet, name))]
    spec = {"suspend": False, "template": {"spec": templates.steering(job, pods, flavors)}}
    return Step("resume", patch=_patch(facts, job, _admitted(attempt), _admission(job, attempt)) | {"spec": spec})


def _run(facts: Facts, job: Job, attempt: Attempt, admission: marks.Admission) -> Next:
    if attempt.eviction or admission.lost:
        return _stop(facts, job, attempt, admission)
    if job.is_suspended or not job.spec["parallelism"]:  # its owner's doing
        return Step("hold", ev.WorkloadUpdated(**about(attempt), active=False))
    (admitted,), patience_s = attempt.pod_sets, _patience_s(facts, attempt)
    if trouble := _trouble(facts, job, attempt, patience_s):
        avoid = _unfit_nodes(facts, attempt) if trouble == _UNFIT else ()
        return _suspend(facts, job, trouble, replace(admission, lost=trouble, avoid=avoid))
    if not _is_marked(facts, job):
        return Step("mark", patch=_patch(facts, job, job.said))
    if pod_patches := templates.placements(facts.pods, admitted):
        return Step("place", pod_patches=pod_patches)
    if attempt.has_started:
        return shrink(job, attempt, facts.pods) or Wait(patience_s)
    running = sum(pod.is_running for pod in facts.pods)
    if running >= job.pods_wanted or running + job.succeeded - admission.succeeded >= admitted.count:
        return Step("start", ev.WorkloadStarted(**about(attempt)))
    return Wait(patience_s)


def _trouble(facts: Facts, job: Job, attempt: Attempt, patience_s: float | None) -> str | None:
    """Why the attempt cannot go on. Where fairlog chose no nodes, Kubernetes finds others by itself."""
    (admitted,) = attempt.pod_sets
    if job.pods_wanted > admitted.count:
        return f"its parallelism was raised above the {admitted.count} that were admitted"
    if patience_s is not None and patience_s <= 0:
        return _UNFIT
    for pod in facts.pods if admitted.nodes and not attempt.adopted else ():
        if pod.node and pod.node not in admitted.nodes:  # Kubernetes cannot move a pod
            return f"its pods were moved off node {pod.node}"
    for pod in (*facts.stranded, *(pod for pod in facts.pods if not pod.is_bound)):
        node = facts.nodes.get(pod.node or "") if pod.node in admitted.nodes else None
        if node and (node.ready != "True" or not node.event.schedulable):
            return f"node {pod.node} is {'not ready' if node.ready != 'True' else 'cordoned'}"
    return None


def _patience_s(facts: Facts, attempt: Attempt) -> float | None:
    """How much longer a pod may fail to fit on the node that it was given."""
    stuck = [pod.unschedulable_since for pod in facts.pods if pod.node and pod.unschedulable_since]
    if not stuck or not attempt.pod_sets[0].nodes:
        return None
    return parse_time(min(stuck)) / 1000 + _LONGEST_UNSCHEDULABLE_S - facts.now_s


def _unfit_nodes(facts: Facts, attempt: Attempt) -> tuple[str, ...]:
    """fairlog cannot see the cause, and would choose them again. But a ban is for good, so one try earns none."""
    unfit = {pod.node for pod in facts.pods if pod.node and pod.unschedulable_since}
    return tuple(sorted(unfit)) if attempt.number > 1 else ()


def _stop(facts: Facts, job: Job, attempt: Attempt, admission: marks.Admission) -> Next:
    eviction = attempt.eviction
    if not job.is_suspended:
        cause = eviction and eviction.reason.replace("_", " ") + (f" by {eviction.by}" if eviction.by else "")
        return _suspend(facts, job, cause or admission.lost or "", admission)
    if stopping := _until_stopped(facts, job):
        return stopping
    if eviction:
        return Step("release", ev.WorkloadReleased(**about(attempt)), needs_proof=True)
    lost = ev.WorkloadLost(**about(attempt), reason=admission.lost, avoid_nodes=admission.avoid)
    return Step("lose", lost, needs_proof=True)


def _come_to_rest(facts: Facts, job: Job) -> Next | None:
    """None once the Job is suspended, has no pods, and has the template that its owner wrote."""
    if not job.is_suspended:
        admission = job.admission or marks.Admission(job.uid, 0, 0, templates.original_fields(job))
        return _suspend(facts, job, "it has no admission", admission)
    has_run = "startTime" in job.status
    if not (job.admission or has_run or facts.pods):
        return None
    if stopping := _until_stopped(facts, job):
        return stopping
    if has_run:  # Kubernetes lets scheduling fields change only without it
        return Step("reset", status_patch={"startTime": None}, needs_proof=True)
    patch = _annotating({marks.ADMISSION: None}) | {"spec": {"template": {"spec": templates.restoring(job)}}}
    return Step("restore", patch=patch, needs_proof=True)


def _until_stopped(facts: Facts, job: Job) -> Wait | None:
    """The Job controller makes pods until it has seen the suspension, which its condition shows.

    But without a start time it has not written of the resumption either, and the condition may be an old one.
    """
    if facts.pods or not job.condition("Suspended"):
        return Wait()
    is_settled = "startTime" in job.status or facts.steady_s >= _SETTLING_S
    return None if is_settled else Wait(_SETTLING_S - facts.steady_s)


def _suspend(facts: Facts, job: Job, cause: str, admission: marks.Admission) -> Step:
    patch = _patch(facts, job, f"stopping: {cause}", admission) | {"spec": {"suspend": True}}
    return Step("suspend", patch=patch, warning=("Evicted", cause))


def _fail(facts: Facts, job: Job, cause: str) -> Step:
    """Whoever waits for the Job must not wait for ever. From FailureTarget, the Job controller goes on to Failed."""
    if not (job.is_suspended and job.said.startswith(_ENDED) and _is_marked(facts, job)):
        patch = _annotating({marks.STATUS: _wrapped(_ENDED + cause), marks.MARK: _mark(facts, job)})
        return Step("end", patch=patch | {"spec": {"suspend": True}})
    now = format_time(int(facts.now_s) * 1000)
    condition = {"type": "FailureTarget", "status": "True", "reason": "EndedByFairlog", "lastTransitionTime": now}
    conditions = [*job.status.get("conditions", ()), condition | {"message": job.said.removeprefix(_ENDED)}]
    return Step("fail", status_patch={"conditions": conditions, "startTime": job.status.get("startTime", now)})


def _withdraw(job: Job, workload: Workload, problem: str) -> Next:
    """The mark goes first, or the end of the workload would be taken for the end of the Job."""
    return _refuse(job, problem) if job.mark else replacement(workload, None, problem)


def _refuse(job: Job, problem: str) -> Next:
    status = _wrapped(f"refused: {problem}")
    if job.mark is None and job.annotations.get(marks.STATUS) == status:
        return Wait()
    return Step("refuse", patch=_annotating({marks.STATUS: status, marks.MARK: None}), warning=("Refused", problem))


def _is_marked(facts: Facts, job: Job) -> bool:
    return job.mark is not None and (job.mark.log, job.mark.pool) == (facts.pool.log, facts.pool.name)


def _mark(facts: Facts, job: Job) -> str:
    return marks.written(marks.Mark(job.uid, facts.pool.log, facts.pool.name, facts.pool.seq))


def _admission(job: Job, attempt: Attempt) -> marks.Admission:
    return marks.Admission(
        job.uid, attempt.uid, attempt.number, templates.original_fields(job), succeeded=job.succeeded
    )


def _admitted(attempt: Attempt) -> str:
    return f"admitted: to ClusterQueue {attempt.cluster_queue}, as attempt {attempt.number}"


def _patch(facts: Facts, job: Job, status: str, admission: marks.Admission | None = None) -> Json:
    annotations: Json = {marks.STATUS: _wrapped(status)}
    if facts.origin:
        annotations[marks.MARK] = _mark(facts, job)
    if admission:
        annotations[marks.ADMISSION] = marks.written(admission)
    return _annotating(annotations)


def _annotating(annotations: Json) -> Json:
    return {"metadata": {"annotations": annotations}}


def _wrapped(status: str) -> str:
    return textwrap.fill(status, _STATUS_WIDTH, max_lines=10, break_long_words=False, break_on_hyphens=False)
