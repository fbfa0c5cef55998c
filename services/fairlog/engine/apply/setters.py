"""Who last changed each cap and each limit, and when. No rule reads it; `explain` tells it."""

from fairlog.engine.model.catalog import limited_queue_id, queue_id
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import QueueId
from fairlog_schemas import events as ev

CAP = ("", "")  # in place of an owner


def note_setter(state: State, event: ev.ConfigEvent) -> None:
    """Before the event is applied. One that repeats what is there has set nothing."""
    key: QueueId
    if isinstance(event, ev.QueueSet):
        key = queue_id(event)
        _note(state, key, event, _caps(state.catalog.queues.get(key)), _caps(event))
    elif isinstance(event, ev.LimitsSet):
        key = limited_queue_id(event)
        _note(state, key, event, _limits(state.catalog.limits.get(key)), _limits(event))
    elif isinstance(event, ev.LimitsDeleted):
        key = limited_queue_id(event)
        _note(state, key, event, _limits(state.catalog.limits.get(key)), {})
    elif isinstance(event, ev.CohortDeleted | ev.ClusterQueueDeleted):
        key = queue_id(event)
        _note(state, key, event, _caps(state.catalog.queues.get(key)) | _limits(state.catalog.limits.get(key)), {})


def _note(
    state: State,
    key: QueueId,
    event: ev.Event,
    before: dict[tuple[str, str], object],
    after: dict[tuple[str, str], object],
) -> None:
    for owner in before:
        if owner not in after:
            state.setters.pop((key[0], key[1], owner[0], owner[1]), None)
    for owner, amounts in after.items():
        if before.get(owner) != amounts:
            actor = event.actor or state.agenda.actor or ""
            state.setters[key[0], key[1], owner[0], owner[1]] = (actor, state.time_ms, state.seq)


def _caps(spec: ev.QueueSet | None) -> dict[tuple[str, str], object]:
    if spec is None or (spec.max is None and spec.max_workloads is None):
        return {}
    return {CAP: (spec.max, spec.max_workloads)}


def _limits(spec: ev.LimitsSet | None) -> dict[tuple[str, str], object]:
    found: dict[tuple[str, str], object] = {}
    if spec is None:
        return found
    for limit in spec.limits:
        for owner in [("user", name) for name in limit.users] + [("group", name) for name in limit.groups]:
            found[owner] = (found.get(owner), limit.max_resources, limit.max_workloads)
    return found
