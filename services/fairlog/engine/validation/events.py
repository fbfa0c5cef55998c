"""The verdict on one event, and what placement made of it."""

from collections.abc import Sequence

from fairlog.engine.model.catalog import queue_id
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import QueueId
from fairlog.engine.model.versions import RULES
from fairlog.engine.validation.additions import check_additions
from fairlog.engine.validation.configuration import check_config, check_trees
from fairlog.engine.validation.fields import check_resource_count, checked_time_ms
from fairlog.engine.validation.rejections import RejectionError
from fairlog.engine.validation.workloads import WorkloadChecker
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Duplicate, Placed, QueueCreated, Rejected
from fairlog_schemas.diagnosis import show

Placements = tuple[QueueCreated | Placed, ...]
_REHEARSED = (ev.ClusterQueueSet, ev.CohortSet, ev.WorkloadAdopted)


def check_event(state: State, event: ev.AnyEvent) -> Rejected | Duplicate | Placements:
    if (event_id := event.id) is not None and event_id in state.seq_of_id:
        return Duplicate(of=state.seq_of_id[event_id])
    try:
        if event.time is not None:
            checked_time_ms("time", event.time)
        if type(event) is ev.Batch:
            check_additions(event, state.rules.version)
            return _repeated_batch(state, event) or _rehearse(state, event.events, in_batch=True)
        if state.catalog.rules or type(event) in _REHEARSED:
            return _rehearse(state, [event], in_batch=False)
        _check_single(state, event, WorkloadChecker(state, in_batch=False))
    except RejectionError as rejection:
        return rejection.decision()
    return ()


def _check_single(state: State, event: ev.SingleEvent, workloads: WorkloadChecker) -> None:
    if state.rules.version < RULES:
        check_additions(event, state.rules.version)
    if state.rules.bounds_resource_names:
        check_resource_count(event)
    if type(event) is ev.WorkloadSubmitted or type(event) is ev.WorkloadAdopted:
        workloads.check_arrival(event)
    elif isinstance(event, ev.WorkloadReport):
        workloads.check_report(event)
    elif isinstance(event, ev.PoolUpgraded):
        _check_upgrade(state, event)
    elif not isinstance(event, ev.ClockTicked | ev.LedgerRedacted):
        check_config(state.catalog, event, workloads.attempts)


def _check_upgrade(state: State, event: ev.PoolUpgraded) -> None:
    if event.rules > RULES:
        problem = f"this scheduler knows rules 1 to {RULES}; upgrade every fairlog service first"
        raise RejectionError("unknown_rules", "rules", problem)
    if event.rules < state.rules.version:
        problem = (
            f"the pool is under rules {state.rules.version} and cannot go back; give {state.rules.version} or more"
        )
        raise RejectionError("invalid_field", "rules", problem)


def _rehearse(state: State, events: Sequence[ev.SingleEvent], *, in_batch: bool) -> Placements:
    catalog, workloads = state.catalog, WorkloadChecker(state, in_batch=in_batch)
    changed: list[QueueId] = []
    with catalog.rehearsal():
        for index, event in enumerate(events):
            try:
                if in_batch and (event.pool is not None or event.time is not None):
                    field = "time" if event.pool is None else "pool"
                    raise RejectionError("invalid_batch", field, "an event in a batch has none; put it on the batch")
                if in_batch and isinstance(event, ev.PoolUpgraded | ev.LedgerRedacted):
                    problem = f"{ev.type_of(event)} cannot be in a batch; send it alone"
                    raise RejectionError("invalid_batch", "type", problem)
                _check_single(state, event, workloads)
            except RejectionError as rejection:
                raise rejection.within(f"events[{index}]") if in_batch else rejection from None
            if not isinstance(event, ev.WorkloadEvent | ev.ClockTicked | ev.PoolUpgraded | ev.LedgerRedacted):
                catalog.apply(event)
            if isinstance(event, ev.QueueSet):
                changed.append(queue_id(event))
        check_trees(catalog, changed)
        # A later event of the batch may have configured or deleted a queue that a rule made.
        created = {(each.kind, each.name): each for each in workloads.creations}
        return *(each for key, each in created.items() if key in catalog.created), *workloads.placements.values()


def _repeated_batch(state: State, batch: ev.Batch) -> Duplicate | None:
    seen = state.seq_of_id
    if batch.events and all(event.id in seen for event in batch.events):
        return Duplicate(of=seen[batch.events[0].id or ""])
    taken = {batch.id}
    for index, event in enumerate(batch.events):
        if event.id is not None and (event.id in seen or event.id in taken):
            problem = f"{show(event.id)} is taken, but the rest of the batch is new; leave it out, or give a new id"
            raise RejectionError("repeated_id", f"events[{index}].id", problem)
        taken.add(event.id)
    return None
