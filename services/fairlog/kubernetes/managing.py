"""The next step for a job that can be suspended, when fairlog is in charge.

It runs only for the attempt that its admission names.
"""

from itertools import islice

from msgspec.structs import replace

from fairlog.client import Attempt, Workload
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.parts import Part
from fairlog.formats.kubernetes.pods import QUEUE_GATES
from fairlog.kubernetes import marks, placing, templates, tending
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.jobs import Job
from fairlog.kubernetes.objects import Pod
from fairlog.kubernetes.steps import DELETED, WITHDRAWN, Next, Step, Wait, about, catch_up, replacement, wind_up
from fairlog.kubernetes.submissions import parts_in
from fairlog.kubernetes.tending import SETTLING_S, WAITING, Trouble, annotating, is_marked, wrapped
from fairlog_schemas import events as ev
from fairlog_schemas.times import format_time

_ENDED = "ended: "
_MAKING_WAY = "held: the pods of an earlier Job of this name have yet to stop"


def next_step(facts: Facts) -> Next:
    job, workload = facts.job, facts.workload if facts.origin else None
    if tending.is_ahead(facts):
        return Wait(SETTLING_S)
    if last := wind_up(facts):
        return _before(facts, job, last) if job and not job.is_deleted else last
    if job is None or job.is_deleted or job.ending:
        return Wait()
    if workload is None:
        return _take_in(facts, job)
    attempt = workload.attempt
    if attempt and job.admission and job.admission.is_for(attempt):
        return _run(facts, job, workload, attempt, job.admission)
    if attempt and attempt.adopted:
        return Step("mark", patch=_patch(facts, job, tending.admitted(attempt), _admission(job, attempt)))
    if unrest := _come_to_rest(facts, job):
        return unrest
    return _start(facts, job, workload, attempt) if attempt else _stand_in_line(facts, job, workload)


def _take_in(facts: Facts, job: Job) -> Next:
    ended = facts.pool.endings.get(job.uid)
    if is_marked(facts, job) or (ended and not (ended.reason or "").startswith((WITHDRAWN, DELETED))):
        how = f"as {ended.outcome}" + (f" ({ended.reason})" if ended.reason else "") if ended else "earlier"
        name = ended.workload if ended else f"{job.namespace}/{job.name}"
        return _fail(facts, job, f"fairlog ended its workload {how}; see `fairlog history workload {name}`")
    if facts.was_found_running and (adoption := facts.adoption):
        if isinstance(adoption, str):
            return _refuse(job, f"it runs outside any quota, since it cannot be adopted: {adoption}")
        return Step("adopt", adoption)
    if unrest := _come_to_rest(facts, job):
        return unrest
    return _refuse(job, facts.wanted) if isinstance(facts.wanted, str) else Step("submit", facts.wanted)


def _before(facts: Facts, job: Job, last: Next) -> Next:
    """What a job needs before the workload of its name is wound up."""
    if isinstance(last, Step):
        return Step("mark", patch=annotating({marks.MARK: None})) if last.name == "withdraw" and job.mark else last
    is_remade = facts.origin and facts.origin.job != job.uid
    if not is_remade or (job.said == _MAKING_WAY and job.is_suspended):
        return last
    return Step("explain", patch=annotating({marks.STATUS: _MAKING_WAY}) | templates.suspension(job, is_on=True))


def _stand_in_line(facts: Facts, job: Job, workload: Workload) -> Next:
    if isinstance(facts.wanted, str):
        return _withdraw(job, workload, facts.wanted)
    if edit := catch_up(workload, facts.wanted) or tending.follow_the_class(facts, job, workload):
        return edit
    if marks.RESUME in job.annotations:  # its owner cannot undo what an administrator has suspended
        if not workload.active and workload.suspended_by in (None, marks.EXECUTOR):
            return Step("unhold", ev.WorkloadUpdated(**about(workload), active=True))
        return Step("mark", patch=annotating({marks.RESUME: None}))
    status = WAITING + facts.wait_reason if facts.wait_reason else job.said
    if not tending.needs_a_mark(facts, job) and wrapped(status) == wrapped(job.said):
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
    counts = {each.name: each.count for each in workload.pod_sets}
    no_fewer = tuple(replace(each, count=max(each.count, counts.get(each.name, 0))) for each in wanted.pod_sets)
    if catch_up(workload, replace(wanted, pod_sets=no_fewer)):
        return replacement(workload, wanted, "its Job was edited as it was admitted")
    return _resume(facts, job, attempt, _admission(job, attempt))


def _resume(facts: Facts, job: Job, attempt: Attempt, admission: marks.Admission) -> Step:
    spec = job.spec
    if admission.stage != "steered":
        original = templates.original_spec(job)
        parts = parts_in(job, original, facts.defaults)
        edits = templates.steering(job, parts, attempt.pod_sets, facts.pool, facts.pod_annotations)
        spec = templates.edited(original, edits)
        admission = replace(admission, original={}, undo=templates.undoing(original, edits))
    is_early = job.kind.is_steered_first and spec != job.spec
    spec = spec if is_early else templates.edited(spec, [(job.kind.suspend, False)])
    patch = _patch(facts, job, tending.admitted(attempt), replace(admission, stage="steered" if is_early else None))
    if marks.RESUME in job.annotations:
        patch["metadata"]["annotations"][marks.RESUME] = None
    return Step("steer" if is_early else "resume", patch=patch | {"spec": templates.difference(job.spec, spec)})


def _run(facts: Facts, job: Job, workload: Workload, attempt: Attempt, admission: marks.Admission) -> Next:
    if attempt.eviction or admission.lost:
        return _stop(facts, job, attempt, admission)
    if admission.stage == "restarting" and (unrest := _until_stopped(facts, job) or _reset(job)):
        return unrest
    if admission.stage:
        return _resume(facts, job, attempt, admission)
    if job.is_suspended or job.spec.get("parallelism") == 0:  # its owner's doing
        return Step("hold", ev.WorkloadUpdated(**about(attempt), active=False))
    if edit := tending.follow_the_class(facts, job, workload):
        return edit
    if tending.needs_a_mark(facts, job):
        return Step("mark", patch=_patch(facts, job, job.said))
    step = _growth(facts, attempt) or _move(facts, job, attempt, admission) or tending.progress(facts, job, attempt)
    if isinstance(step, Trouble):
        return _suspend(facts, job, step.cause, replace(admission, lost=step.cause, avoid=step.avoid))
    return step


def _growth(facts: Facts, attempt: Attempt) -> Trouble | None:
    counts = {each.name: each.count for each in attempt.pod_sets}
    grown = (counts.get(name, 0) for name, part in facts.parts.items() if part.pods > counts.get(name, 0))
    return next((Trouble(f"its parallelism was raised above the {count} that were admitted") for count in grown), None)


def _move(facts: Facts, job: Job, attempt: Attempt, admission: marks.Admission) -> Step | Trouble | None:
    """Kubernetes finds other nodes by itself for adopted pods that have no gate."""
    gates = (gate for part in facts.parts.values() for gate in part.template.child("spec").children("schedulingGates"))
    is_gated = any(gate.text("name") in QUEUE_GATES for gate in gates)
    if (is_gated or admission.undo or not attempt.adopted) and (step := tending.displacement(facts, attempt)):
        return step
    if strays := placing.strays(facts, attempt):
        cause = f"its pods were moved off node {strays[0].node}"
        if is_gated and all(_can_spare(job, facts.parts.get(pod.places[job.key].part), strays) for pod in strays):
            return Step("move", evictions=tuple(strays[: placing.PODS_PER_STEP]), warning=("Moved", cause))
        return _suspend(facts, job, cause, replace(admission, stage="restarting"))
    openings = islice(placing.openings(facts, attempt), placing.PODS_PER_STEP)
    patches = tuple((pod, {"spec": placing.opening(pod, node)}) for pod, _, node in openings)
    return Step("place", pod_patches=patches) if patches else None


def _can_spare(job: Job, part: Part | None, strays: list[Pod]) -> bool:
    """Whether the job goes on if they are evicted. A Job counts that as a failure, but not a suspension."""
    if part is None or part.job is None:
        return part is not None and part.is_replaceable
    spec = part.job.values
    if rules := spec.get("podFailurePolicy", {}).get("rules"):
        conditions = [(each["type"], each.get("status", "True")) for each in rules[0].get("onPodConditions") or ()]
        return rules[0]["action"] == "Ignore" and ("DisruptionTarget", "True") in conditions
    failures = job.status.get("failed", 0) + len(strays)
    return job.is_batch_job and "backoffLimitPerIndex" not in spec and failures <= spec.get("backoffLimit", 0)


def _stop(facts: Facts, job: Job, attempt: Attempt, admission: marks.Admission) -> Next:
    if not job.is_suspended:
        return _suspend(facts, job, tending.why_evicted(attempt) or admission.lost or "", admission)
    if stopping := _until_stopped(facts, job):
        return stopping
    if attempt.eviction:
        return Step("release", ev.WorkloadReleased(**about(attempt)), needs_proof=True)
    lost = ev.WorkloadLost(**about(attempt), reason=admission.lost, avoid_nodes=admission.avoid)
    return Step("lose", lost, needs_proof=True)


def _come_to_rest(facts: Facts, job: Job) -> Next | None:
    """None once the job is suspended, has no pods, and has the spec that its owner wrote."""
    if not job.is_suspended:
        step = _suspend(facts, job, "it has no admission", job.admission or marks.Admission(job.uid, 0, 0, {}))
        if step.patch and facts.workload and not facts.workload.active and not job.admission:  # no policy stopped that
            step.patch["metadata"]["annotations"][marks.RESUME] = "true"
        return step
    if not (job.admission or _reset(job) or facts.pods):
        return None
    if unrest := _until_stopped(facts, job) or _reset(job):
        return unrest
    restoring = templates.difference(job.spec, templates.original_spec(job))
    return Step("restore", patch=annotating({marks.ADMISSION: None}) | {"spec": restoring}, needs_proof=True)


def _reset(job: Job) -> Step | None:
    """Kubernetes lets a batch Job's scheduling fields change only while it has no start time."""
    has_run = job.is_batch_job and "startTime" in job.status
    return Step("reset", status_patch={"startTime": None}, needs_proof=True) if has_run else None


def _until_stopped(facts: Facts, job: Job) -> Wait | None:
    """Its controller makes pods until it has seen the suspension, which its status shows.

    But that status may be older than the resumption, unless a batch Job's start time proves otherwise.
    """
    if facts.pods or not job.kind.has_stopped(Fields({"status": job.status}, strict=False)):
        return Wait()
    is_settled = _reset(job) or facts.steady_s >= SETTLING_S
    return None if is_settled else Wait(SETTLING_S - facts.steady_s)


def _suspend(facts: Facts, job: Job, cause: str, admission: marks.Admission) -> Step:
    patch = _patch(facts, job, f"stopping: {cause}", admission) | templates.suspension(job, is_on=True)
    return Step("suspend", patch=patch, warning=("Evicted", cause))


def _fail(facts: Facts, job: Job, cause: str) -> Next:
    """Whoever waits for a Job must not wait for ever. From FailureTarget, the Job controller goes on to Failed."""
    if not (job.is_suspended and job.said.startswith(_ENDED) and is_marked(facts, job)):
        mark = marks.written(marks.Mark(job.uid, facts.pool.log, facts.pool.name, facts.pool.seq))
        patch = annotating({marks.STATUS: wrapped(_ENDED + cause), marks.MARK: mark})
        return Step("end", patch=patch | templates.suspension(job, is_on=True))
    if not job.is_batch_job:  # the status of other kinds is their controllers' alone
        return Wait()
    now = format_time(int(facts.now_s) * 1000)
    condition = {"type": "FailureTarget", "status": "True", "reason": "EndedByFairlog", "lastTransitionTime": now}
    conditions = [*job.status.get("conditions", ()), condition | {"message": job.said.removeprefix(_ENDED)}]
    return Step("fail", status_patch={"conditions": conditions, "startTime": job.status.get("startTime", now)})


def _withdraw(job: Job, workload: Workload, problem: str) -> Next:
    """The mark goes first, or the end of the workload would be taken for the end of the job."""
    return _refuse(job, problem) if job.mark else replacement(workload, None, problem)


def _refuse(job: Job, problem: str) -> Next:
    status = wrapped(f"refused: {problem}")
    if job.mark is None and job.annotations.get(marks.STATUS) == status:
        return Wait()
    return Step("refuse", patch=annotating({marks.STATUS: status, marks.MARK: None}), warning=("Refused", problem))


def _admission(job: Job, attempt: Attempt) -> marks.Admission:
    """An adopted job may carry one from another pool, which knows what its owner wrote."""
    before = job.admission or marks.Admission(job.uid, 0, 0, {})
    return marks.Admission(
        job.uid, attempt.uid, attempt.number, before.original, succeeded=job.succeeded, undo=before.undo
    )


def _patch(facts: Facts, job: Job, status: str, admission: marks.Admission | None = None) -> Json:
    return tending.noting(facts, job, job.uid, status, admission)
