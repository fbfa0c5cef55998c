"""What rules 1 left out of their entries, worked out again so that `apply` can treat every entry alike.

They recorded neither a cooldown, nor an adoption's flavors and queue, nor all the moves in and out of lines.
"""

from msgspec.structs import replace

from fairlog.engine.apply.decisions import apply_decision
from fairlog.engine.apply.events import apply_event
from fairlog.engine.apply.lines import move_to_line
from fairlog.engine.model.reported import adopted_pods
from fairlog.engine.model.state import State
from fairlog.engine.rules import routing
from fairlog.engine.rules.cooldown import cooldown_until
from fairlog.engine.rules.flavor_groups import adopted_flavors
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev


def apply_any_event(state: State, event: ev.AnyEvent) -> None:
    if state.rules.records_every_choice:
        apply_event(state, event)
    elif isinstance(event, ev.Batch):
        apply_event(state, replace(event, events=()))
        for inner in event.events:
            apply_any_event(state, inner)
    elif isinstance(event, ev.WorkloadAdopted):
        _adopt(state, event)
    else:
        apply_event(state, event)


def apply_recorded(state: State, event: ev.AnyEvent, decisions: tuple[dc.AnyDecision, ...]) -> None:
    apply_any_event(state, event)
    is_complete = state.rules.records_every_choice
    for decision in decisions:
        if not is_complete and type(decision) is dc.Evicted:
            apply_decision(state, with_cooldown(state, decision))
        else:
            apply_decision(state, decision)
    if not is_complete:
        for workload in routing.workloads_to_route(state).values():
            if (queue := routing.line_for(state, workload)) is not workload.queued_in:
                move_to_line(state, workload, queue)


def with_cooldown(state: State, eviction: dc.Evicted) -> dc.Evicted:
    until = cooldown_until(state.by_uid[eviction.uid], state.time_ms) if eviction.reason == "preempted" else None
    return eviction if until is None else replace(eviction, cooldown_until=until)


def _adopt(state: State, event: ev.WorkloadAdopted) -> None:
    assignments = adopted_flavors(
        state.queues["cluster_queue", event.cluster_queue], *adopted_pods(state.metering, event)
    )
    pod_sets = [replace(given, flavors=each.flavors) for given, each in zip(event.pod_sets, assignments, strict=True)]
    apply_event(state, replace(event, pod_sets=tuple(pod_sets)))
    if (placed := routing.adopted_route(state.catalog, event, state.last_uid)) is not None:
        apply_decision(state, placed)
