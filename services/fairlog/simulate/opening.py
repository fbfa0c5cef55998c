"""A pool in the middle of its history, as the events with which a rerun can begin there."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from fairlog.engine.pool import Pool
from fairlog.engine.queries import State, Workload
from fairlog.simulate.setup import NODE_EVENTS
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.parts import Dependency, RunningPodSet

_KEPT = (
    "namespace",
    "name",
    "groups",
    "account",
    "tags",
    "application",
    "priority",
    "max_attempts",
    "eviction_grace_s",
)


class Opening(NamedTuple):
    """A live workload. `decisions` say where it stands."""

    uid: int
    events: list[ev.SingleEvent]
    decisions: list[dc.AnyDecision]


def opening_configuration(pool: Pool) -> list[ev.ConfigEvent]:
    """With the queues that placement rules made, as work runs in them."""
    catalog = pool.state.catalog
    return [
        each for each in catalog.events(everything=True) if catalog.settings.nodes or not isinstance(each, NODE_EVENTS)
    ]


def opening_work(pool: Pool) -> Iterator[Opening]:
    """What runs is adopted, with what is left of its time limit. What waits is submitted."""
    for _, workload in sorted(pool.state.by_uid.items()):
        fields: dict[str, Any] = {name: getattr(workload, name) for name in _KEPT}
        fields |= {"queue": workload.queue or None, "user": workload.user or None}
        yield (_running if workload.attempt else _waiting)(pool.state, workload, fields)


def _running(state: State, workload: Workload, fields: dict[str, Any]) -> Opening:
    attempt = workload.attempt
    assert attempt is not None
    pod_sets = tuple(
        replace(
            RunningPodSet(**asdict(spec)), count=given.count or spec.count, flavors=given.flavors, nodes=given.nodes
        )
        for spec, given in zip(workload.shape.specs, attempt.assignments, strict=True)
    )
    ran_s, queue = (state.time_ms - attempt.admitted_ms) // 1000, attempt.queue.name
    left_s = workload.max_runtime_s and max(1, workload.max_runtime_s - ran_s)
    adoption = ev.WorkloadAdopted(**fields, cluster_queue=queue, pod_sets=pod_sets, max_runtime_s=left_s)
    admission = dc.Admitted(
        workload=workload.key,
        uid=workload.uid,
        attempt=workload.attempts,
        cluster_queue=queue,
        pod_sets=attempt.assignments,
        adopted=True,
    )
    return Opening(workload.uid, [adoption], [admission])


def _waiting(state: State, workload: Workload, fields: dict[str, Any]) -> Opening:
    after = tuple(
        Dependency(name=state.by_uid[uid].name, outcome="succeeded" if must_succeed else "any")
        for uid, must_succeed in (workload.after or {}).items()
    )
    limit_s, line = workload.max_runtime_s, workload.queued_in
    opening = Opening(workload.uid, [], [])
    opening.events.append(
        ev.WorkloadSubmitted(**fields, pod_sets=workload.shape.specs, max_runtime_s=limit_s, after=after)
    )
    if not workload.active:
        opening.events.append(ev.WorkloadUpdated(namespace=workload.namespace, name=workload.name, active=False))
    if line is not None:
        opening.decisions.append(dc.Queued(workload=workload.key, uid=workload.uid, cluster_queue=line.name))
    return opening
