"""Plans and verdicts, in lines for people."""

import re
from collections.abc import Iterator, Sequence

from fairlog.configuration.changes import changed_fields
from fairlog.configuration.difference import Change
from fairlog.configuration.plan import Plan, Step
from fairlog_schemas.decisions import Admitted, AnyDecision, Duplicate, Queued, QuotaReserved, Rejected
from fairlog_schemas.events import Event, SingleEvent, WorkloadArrival, WorkloadEvent, WorkloadUpdated, type_of

_INNER_EVENT = re.compile(r"events\[([0-9]+)\][.:] ?")


def plan_lines(plan: Plan, *, in_full: bool) -> Iterator[str]:
    """A changed object shows the fields that change. `in_full`, a new one shows its fields too."""
    yield f"pool {plan.pool}"
    for step in plan.steps:
        for change in step.changes:
            yield from _change_lines(change, in_full)
        for event in step.others:
            yield from _event_lines(event, in_full)
    if plan.unchanged:
        yield f"  {plan.unchanged:,} unchanged"


def rejection_line(step: Step, rejection: Rejected) -> str:
    """The engine counts events within the batch, which the person never saw, so point to their file instead."""
    place, message = step.place or f"pool {step.record.pool}", rejection.message
    if (inner := _INNER_EVENT.match(message)) and int(inner[1]) < len(step.changes) and step.place is None:
        change = step.changes[int(inner[1])]
        place, message = f"{change.place or place}: {change.key}", message[inner.end() :]
    return f"{place}: rejected ({rejection.reason}): {message}"


def without_position(rejection: Rejected) -> str:
    """Its message, less the place in a batch that the person never saw."""
    return _INNER_EVENT.sub("", rejection.message, count=1)


def verdict_lines(step: Step, seq: int, decisions: Sequence[AnyDecision]) -> Iterator[str]:
    """For a step that was not rejected."""
    pool = f"pool {step.record.pool}, seq {seq}"
    if repeat := next((decision for decision in decisions if isinstance(decision, Duplicate)), None):
        yield f"{pool}: {step.place} repeats the id of seq {repeat.of}, and changed nothing"
        return
    if count := len(step.changes):
        yield f"{pool}: {count:,} {'change' if count == 1 else 'changes'} applied"
    outcomes = {d.workload: f"waits in {d.cluster_queue}" for d in decisions if isinstance(d, Queued)}
    outcomes |= {d.workload: f"awaits {', '.join(d.checks)}" for d in decisions if isinstance(d, QuotaReserved)}
    outcomes |= {d.workload: f"admitted to {d.cluster_queue}" for d in decisions if isinstance(d, Admitted)}
    for event in step.others:
        if isinstance(event, WorkloadArrival):
            name = f"{event.namespace}/{event.name}"
            unplaced = "adopted" if type_of(event) == "workload.adopted" else f"waits for its queue {event.queue or ''}"
            yield f"{pool}: workload {name} {outcomes.get(name, unplaced)}".rstrip()
        else:
            yield f"{pool}: {_subject(event)} applied"


def _change_lines(change: Change, in_full: bool) -> Iterator[str]:
    identity = change.key.kind.identity
    if change.after is None:
        yield f"  - {change.key}"
    elif change.before is None:
        yield f"  + {change.key}"
        yield from _field_lines(change.after, identity) if in_full else ()
    else:
        yield f"  ~ {change.key}"
        for each in changed_fields(change.before, change.after, identity):
            before, after = ("none" if text is None else text for text in (each.before, each.after))
            yield f"      {each.field}: {before} -> {after}"


def _event_lines(event: SingleEvent, in_full: bool) -> Iterator[str]:
    if isinstance(event, WorkloadArrival | WorkloadUpdated):
        is_update = isinstance(event, WorkloadUpdated)
        yield f"  {'~' if is_update else '+'} workload {event.namespace}/{event.name}"
        yield from _field_lines(event, ("namespace", "name")) if in_full or is_update else ()
    else:
        yield f"  > {_subject(event)}"


def _subject(event: SingleEvent) -> str:
    return type_of(event) + (f" {event.namespace}/{event.name}" if isinstance(event, WorkloadEvent) else "")


def _field_lines(event: Event, identity: tuple[str, ...]) -> Iterator[str]:
    return (f"      {each.field}: {each.after}" for each in changed_fields(None, event, identity))
