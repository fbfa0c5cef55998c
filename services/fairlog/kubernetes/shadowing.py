"""The next step for one name, when Kueue is in charge. It is never anything but an event.

The scheduler decides as it always does, which is what gives waits their reasons. Where the cluster does otherwise,
the pool is brought in line with it, once the two have had a moment to agree by themselves.
"""

from collections.abc import Iterable
from dataclasses import replace

from fairlog.client import Attempt, Workload
from fairlog.errors import InputError
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.jobs import Job
from fairlog.kubernetes.marks import origin_of
from fairlog.kubernetes.steps import Next, Step, Wait, about, catch_up, replacement, reprioritise, shrink, wind_up
from fairlog_schemas import events as ev

_AGREEING_S = 3.0


def refuse_a_pool_in_charge(pool: str, workloads: Iterable[Workload]) -> None:
    """A shadow and a bridge in charge would take each other's workloads over, again and again."""
    for workload in workloads:
        if not workload.ended and (origin := origin_of(workload)) and not origin.shadow:
            raise InputError(
                f"{workload.namespace}/{workload.name} in pool {pool} belongs to a bridge that is in charge; "
                "give the shadow a --pool of its own, or, if that bridge is gone for good, cancel its workloads"
            )


def next_step(facts: Facts) -> Next:
    facts = replace(facts, pods=[pod for pod in facts.pods if not pod.is_terminating])  # Kueue does not wait for those
    job, workload = facts.job, facts.workload if facts.origin else None
    if last := wind_up(facts):
        return last
    if job is None or job.is_deleted or job.ending:
        return Wait()
    if workload is None and not (job.kind.suspend or facts.pods):
        return Wait()
    if workload is None:
        arrival = (
            (facts.was_found_running or not job.kind.suspend) and not job.is_suspended and facts.adoption
        ) or facts.wanted
        if isinstance(arrival, str):
            return Wait()
        return Step("adopt" if isinstance(arrival, ev.WorkloadAdopted) else "submit", arrival)
    if edit := reprioritise(facts, workload):
        return edit
    if workload.attempt:
        return _with_attempt(facts, job, workload.attempt)
    if not job.is_suspended:
        return _runs_unadmitted(facts, workload)
    return (None if isinstance(facts.wanted, str) else catch_up(workload, facts.wanted)) or Wait()


def _with_attempt(facts: Facts, job: Job, attempt: Attempt) -> Next:
    if not job.is_suspended:
        if not attempt.has_started:
            return Step("start", ev.WorkloadStarted(**about(attempt)))
        return shrink(facts, job, attempt) or Wait()  # if it is evicted, it is charged until its grace is over
    if any(job.kind.suspend or not pod.gated_spec for pod in facts.pods):
        return Wait()
    if attempt.eviction:
        return Step("release", ev.WorkloadReleased(**about(attempt)))
    return _after_a_moment(facts, Step("hold", ev.WorkloadUpdated(**about(attempt), active=False)))


def _runs_unadmitted(facts: Facts, workload: Workload) -> Next:
    if not workload.active:
        return Step("update", ev.WorkloadUpdated(**about(workload), active=True))
    if not isinstance(facts.adoption, ev.WorkloadAdopted):
        return Wait()
    return _after_a_moment(facts, replacement(workload, facts.adoption, "the cluster ran it before fairlog would have"))


def _after_a_moment(facts: Facts, step: Step) -> Next:
    return step if facts.steady_s >= _AGREEING_S else Wait(_AGREEING_S - facts.steady_s)
