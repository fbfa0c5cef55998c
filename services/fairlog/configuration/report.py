"""Plans and verdicts, in lines for people."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from fairlog.configuration.difference import Change
from fairlog.configuration.plan import Plan, Step
from fairlog.formats.plain import plain
from fairlog_schemas.decisions import Admitted, AnyDecision, Duplicate, Queued, Rejected
from fairlog_schemas.events import Event, SingleEvent, WorkloadArrival, WorkloadEvent, WorkloadUpdated, type_of

_ENVELOPE = ("type", "pool", "id", "actor", "time", "uid", "payload")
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


def verdict_lines(step: Step, seq: int, decisions: Sequence[AnyDecision]) -> Iterator[str]:
    """For a step that was not rejected."""
    pool = f"pool {step.record.pool}, seq {seq}"
    if repeat := next((decision for decision in decisions if isinstance(decision, Duplicate)), None):
        yield f"{pool}: {step.place} repeats the id of seq {repeat.of}, and changed nothing"
        return
    if count := len(step.changes):
        yield f"{pool}: {count:,} {'change' if count == 1 else 'changes'} applied"
    outcomes = {d.workload: f"waits in {d.cluster_queue}" for d in decisions if isinstance(d, Queued)}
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
        before, after = (_fields(event, identity, defaults=True) for event in (change.before, change.after))
        for path in _fields(change.before, identity) | _fields(change.after, identity):
            if before.get(path) != after.get(path):
                yield f"      {path}: {before.get(path, 'none')} -> {after.get(path, 'none')}"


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
    return (f"      {path}: {text}" for path, text in _fields(event, identity).items())


def _fields(event: Event, identity: tuple[str, ...], *, defaults: bool = False) -> dict[str, str]:
    fields = plain(event, defaults=defaults).items()
    return dict(leaf for name, value in fields if name not in _ENVELOPE + identity for leaf in _leaves(name, value))


def _leaves(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        leaves = [leaf for key, item in value.items() for leaf in _leaves(f"{path}.{key}", item)]
        yield from leaves or [(path, "{}")]
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _leaves(f"{path}[{index}]", item)
    elif isinstance(value, list):
        yield path, f"[{', '.join(value)}]"
    elif value is not None:
        yield path, str(value).lower() if isinstance(value, bool) else str(value)
