"""The next step for pods that are held by their own gates, when fairlog is in charge.

A gate cannot be closed again, so to stop such work is to delete its pods. Each pod that passes is told its attempt.
"""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from fairlog.client import Attempt, Workload
from fairlog.formats.kubernetes.jobs import QUEUE_LABELS
from fairlog.kubernetes import marks, placing, templates, tending
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.groups import LACKING, with_tickets
from fairlog.kubernetes.jobs import POD, SETS, Job
from fairlog.kubernetes.objects import Pod
from fairlog.kubernetes.placing import PODS_PER_STEP
from fairlog.kubernetes.steps import WITHDRAWN, Next, Step, Wait, about, catch_up, replacement, wind_up
from fairlog.kubernetes.tending import WAITING, Trouble, annotating, noting, wrapped
from fairlog_schemas import events as ev

_KUEUES_FINALIZER = "kueue.x-k8s.io/managed"


def next_step(facts: Facts) -> Next:
    step = _for_the_workload(facts)
    return (_warn_of_its_template(facts) or step) if isinstance(step, Wait) else step


def _for_the_workload(facts: Facts) -> Next:
    job, workload = facts.job, facts.workload if facts.origin else None
    if tending.is_ahead(facts):
        return Wait(tending.SETTLING_S)
    if step := _without_kueue(facts) or _go_on_losing(facts) or wind_up(facts):
        return step
    if job is None or job.is_deleted or job.ending:
        return Wait()
    if workload is None:
        return _take_in(facts, job)
    attempt = workload.attempt
    if attempt and attempt.eviction:
        release = Step("release", ev.WorkloadReleased(**about(attempt)), needs_proof=True)
        return _stop(_passed(facts), tending.why_evicted(attempt) or "") or release
    earlier = [pod for pod, each in with_tickets(facts.pods) if each.admission and not _is_for(each.admission, attempt)]
    if attempt and attempt.adopted:
        if new := [pod for pod, each in with_tickets(_passed(facts)) if not _is_for(each.admission, attempt)]:
            return _mark_adopted(facts, job, attempt, new)
    elif stopping := _stop(earlier, "its attempt is over"):
        return stopping
    if edit := tending.follow_the_class(facts, job, workload):
        return edit
    return _run(facts, job, workload, attempt) if attempt else _stand_in_line(facts, job, workload)


def _warn_of_its_template(facts: Facts) -> Step | None:
    """A set that is older than the policy may have the queue label only on itself, and then its pods get no gate."""
    job = facts.job
    if job is None or job.kind not in SETS or job.is_deleted or facts.was_warned:
        return None
    labels = (part.template.child("metadata").child("labels") for part in facts.parts.values())
    is_first_replica = not job.kind.copies or job.name.endswith("-0")
    if not is_first_replica or all(any(key in each for key in QUEUE_LABELS) for each in labels):
        return None
    problem = "its new pods run outside any quota, since their template names no queue; add its queue label there"
    return Step("warn", warning=("Refused", problem))


def _without_kueue(facts: Facts) -> Step | None:
    """Nothing else would remove its finalizer, and the pods could never be deleted."""
    patches = [
        (pod, {"metadata": {"finalizers": [each for each in ticket.finalizers if each != _KUEUES_FINALIZER]}})
        for pod, ticket in with_tickets([*facts.pods, *facts.stranded, *facts.ended])
        if _KUEUES_FINALIZER in ticket.finalizers
    ]
    return Step("mark", pod_patches=tuple(patches[:PODS_PER_STEP])) if patches else None


def _take_in(facts: Facts, job: Job) -> Next:
    """The new pods of a set whose workload fairlog has ended make a new workload."""
    ended = facts.pool.endings.get(job.uid) if job.kind is POD else None
    if tending.is_marked(facts, job) or (ended and not (ended.reason or "").startswith(WITHDRAWN)):
        doomed = [pod for pod, ticket in with_tickets(facts.pods) if ticket.mark or job.kind not in SETS]
        return _stop(doomed[::-1], "fairlog ended its workload") or Wait()  # the one with the mark goes last
    if all(pod.is_terminating for pod in facts.pods):
        return Wait()
    if not job.is_suspended:
        if isinstance(adoption := facts.adoption, str):
            return _refuse(facts, job, f"it runs outside any quota, since it cannot be adopted: {adoption}")
        return Step("adopt", adoption) if adoption else Wait()
    return _refuse(facts, job, facts.wanted) if isinstance(facts.wanted, str) else Step("submit", facts.wanted)


def _stand_in_line(facts: Facts, job: Job, workload: Workload) -> Next:
    if isinstance(facts.wanted, str):
        return _refuse(facts, job, facts.wanted) if job.mark else replacement(workload, None, facts.wanted)
    if edit := catch_up(workload, facts.wanted):
        return edit
    return _say(facts, job, WAITING + facts.wait_reason if facts.wait_reason else job.said) or Wait()


def _run(facts: Facts, job: Job, workload: Workload, attempt: Attempt) -> Next:
    is_new = not (attempt.has_started or _passed(facts))
    if is_new and isinstance(facts.wanted, str) and job.kind not in SETS:  # it is no longer whole
        return _stand_in_line(facts, job, workload)
    if isinstance(facts.wanted, ev.WorkloadSubmitted) and _has_outgrown(facts, job, attempt, facts.wanted):
        cause = "it has grown beyond its admission"
        return _stop(_passed(facts), cause) or replacement(workload, facts.wanted, cause)
    step = tending.displacement(facts, attempt) or _move(facts, job, attempt) or _say(facts, job, job.said)
    outcome = step or tending.progress(facts, job, attempt)
    if isinstance(outcome, Trouble):
        return _lose(facts, ev.WorkloadLost(**about(attempt), reason=outcome.cause, avoid_nodes=outcome.avoid))
    return outcome


def _lose(facts: Facts, loss: ev.WorkloadLost) -> Next:
    """The report frees the quota, so the pods go first."""
    stopping = _stop(_passed(facts), loss.reason or "")
    if isinstance(stopping, Step):
        return replace(stopping, loss=loss)
    return stopping or Step("lose", loss, needs_proof=True)


def _go_on_losing(facts: Facts) -> Next | None:
    loss, attempt = facts.loss, facts.workload.attempt if facts.workload else None
    if loss and attempt and not attempt.eviction and (loss.uid, loss.attempt) == (attempt.uid, attempt.number):
        return _lose(facts, loss)
    return None


def _has_outgrown(facts: Facts, job: Job, attempt: Attempt, wanted: ev.WorkloadSubmitted) -> bool:
    """A set's template may change while it runs, which counts once a new pod comes."""
    if job.kind not in SETS or not any(pod.gated_spec for pod in facts.pods):
        return False
    held = {each.name: each for each in attempt.pod_sets}
    return any(
        each.name not in held or each.count > held[each.name].count or each.requests != held[each.name].requests
        for each in wanted.pod_sets
    )


def _move(facts: Facts, job: Job, attempt: Attempt) -> Step | None:
    if strays := placing.strays(facts, attempt):
        cause = f"its pods were moved off node {strays[0].node}"
        return Step("move", evictions=tuple(strays[:PODS_PER_STEP]), warning=("Moved", cause))
    patches = []
    for pod, admitted, node in islice(placing.openings(facts, attempt), PODS_PER_STEP):
        spec = templates.additions(pod.gated_spec or {}, admitted, facts.pool) | placing.opening(pod, node)
        note = noting(facts, job, pod.uid, tending.admitted(attempt), _admission(pod, attempt, admitted.name))
        note["metadata"]["annotations"] |= facts.pod_annotations.get(admitted.name, {})
        patches.append((pod, note | {"spec": spec}))
    return Step("place", pod_patches=tuple(patches)) if patches else None


def _mark_adopted(facts: Facts, job: Job, attempt: Attempt, pods: list[Pod]) -> Step:
    patches = (
        (
            pod,
            noting(facts, job, pod.uid, tending.admitted(attempt), _admission(pod, attempt, pod.places[job.key].part)),
        )
        for pod in pods[:PODS_PER_STEP]
    )
    return Step("mark", pod_patches=tuple(patches))


def _say(facts: Facts, job: Job, status: str) -> Step | None:
    """On its first pod alone, as a group may have thousands."""
    if not (members := with_tickets(facts.pods)) or (pod := members[0][0]).is_terminating:
        return None
    if members[0][1].mark and not tending.needs_a_mark(facts, job) and wrapped(status) == wrapped(job.said):
        return None
    return Step("explain", pod_patches=((pod, noting(facts, job, pod.uid, status)),))


def _refuse(facts: Facts, job: Job, problem: str) -> Next:
    """The marks go too, or the end of the workload would be taken for the end of the job."""
    is_early = problem == job.spec.get(LACKING)
    status, members = wrapped(f"{'held' if is_early else 'refused'}: {problem}"), with_tickets(facts.pods)
    pods = [pod for pod, ticket in members if ticket.mark] or [p for p, _ in members[:1] if wrapped(job.said) != status]
    patches = tuple((pod, annotating({marks.STATUS: status, marks.MARK: None})) for pod in pods[:PODS_PER_STEP])
    return Step("refuse", pod_patches=patches, warning=None if is_early else ("Refused", problem)) if pods else Wait()


def _stop(pods: Iterable[Pod], cause: str) -> Next | None:
    """None once they are gone."""
    pods = list(pods)
    if staying := [pod for pod in pods if not pod.is_terminating]:
        return Step("delete", deletions=tuple(staying[:PODS_PER_STEP]), warning=("Evicted", cause))
    return Wait() if pods else None


def _passed(facts: Facts) -> list[Pod]:
    return [pod for pod in facts.pods if not pod.gated_spec]


def _is_for(admission: marks.Admission | None, attempt: Attempt | None) -> bool:
    return bool(admission and attempt and admission.is_for(attempt))


def _admission(pod: Pod, attempt: Attempt, pod_set: str) -> marks.Admission:
    return marks.Admission(pod.uid, attempt.uid, attempt.number, {}, pod_set=pod_set)
