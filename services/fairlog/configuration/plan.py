"""What `apply` will send to one pool: its configuration in a batch, and then everything else in order."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from fairlog.configuration.difference import Change, Wish, changes_to
from fairlog.configuration.live_work import said_by, update_for
from fairlog.configuration.objects import Key, key_of, object_of, objects_of
from fairlog.errors import FairlogError
from fairlog.formats.amendments import Queues
from fairlog.formats.plain import plain
from fairlog.formats.statements import Statement, record_of
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import (
    Batch,
    ConfigEvent,
    PoolSet,
    SingleEvent,
    WindowSet,
    WorkloadAdopted,
    WorkloadCancelled,
    WorkloadEvent,
    WorkloadFinished,
    WorkloadSubmitted,
    WorkloadUpdated,
    events_in,
)
from fairlog_schemas.records import MAX_RECORD_BYTES, Record
from fairlog_schemas.times import parse_time

WorkloadKey = tuple[str, str]  # namespace, name
_BATCH_OVERHEAD_BYTES = 1000  # the pool, an id and an actor
_POOL_SETTINGS = key_of(PoolSet())


class Step(NamedTuple):
    """One record to send. It holds `changes`, or `others`, or both if the files put both in one batch."""

    record: Record
    changes: list[Change]
    others: list[SingleEvent]
    place: str | None = None


@dataclass
class Plan:
    pool: str
    configuration: list[Step] = field(default_factory=list)
    work: list[Step] = field(default_factory=list)
    unchanged: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def steps(self) -> list[Step]:
        return self.configuration + self.work

    @property
    def pruned(self) -> list[Change]:
        return [change for step in self.configuration for change in step.changes if change.place is None]


def by_pool(statements: Iterable[Statement]) -> dict[str, list[Statement]]:
    """An event that no pool would take stops everything, before anything is sent."""
    pools: dict[str, list[Statement]] = {}
    for statement in statements:
        if isinstance(rejection := statement.record.event, Rejected):
            raise FairlogError(f"{statement.place}: {rejection.message} ({rejection.reason}; nothing was sent)")
        pools.setdefault(statement.record.pool, []).append(statement)
    return pools


def workloads_named(statements: list[Statement]) -> set[WorkloadKey]:
    events = (event for statement in statements for event in _events(statement))
    return {(event.namespace, event.name) for event in events if isinstance(event, WorkloadEvent)}


def make_plan(
    statements: list[Statement],
    configuration: Iterable[ConfigEvent],
    live: Mapping[WorkloadKey, WorkloadView],
    *,
    prune: bool = False,
    now_ms: int = 0,
) -> Plan:
    """`statements` are one pool's. A pool whose configuration the files do not speak of is not pruned."""
    plan, current = Plan(statements[0].record.pool), objects_of(configuration)
    queues = Queues(current.values())
    statements = [queues.completed(each) for each in sorted(statements, key=lambda each: bool(each.amends))]
    wishes, said_in = _wishes(statements, current.get(_POOL_SETTINGS))
    for key in [key for key, wish in wishes.items() if _is_over(wish.event, now_ms)]:
        plan.warnings.append(f"{wishes.pop(key).place}: {key} is over, so it is left out")
    for key, wish in wishes.items():
        if statements[said_in[key]].gives_way and (kept := current.get(key)) and kept != object_of(wish.event):
            wishes[key] = Wish(kept, wish.place)
            plan.warnings.append(f"{wish.place}: {key} keeps its value, which a PriorityClass cannot change")
    prune = prune and any(key.kind.is_pruned for key in wishes)
    changes = changes_to(wishes, current, prune=prune)
    others = _others(statements, live, plan)
    in_work: dict[int, list[Change]] = {index: [] for index in others}  # a batch that holds work stays all or none
    alone: list[Change] = []
    for change in changes:
        in_work.get(said_in.get(change.key, -1), alone).append(change)
    plan.configuration = list(batches_of(alone, plan.pool))
    plan.work = [_work_step(statements[index], in_work[index], events) for index, events in others.items()]
    changed = {change.key for change in changes}
    plan.unchanged += sum(key in current and key not in changed for key in wishes)
    return plan


def _is_over(event: ConfigEvent, now_ms: int) -> bool:
    with suppress(ValueError):  # the pool names such a fault
        return isinstance(event, WindowSet) and parse_time(event.until) <= now_ms
    return False


def _events(statement: Statement) -> tuple[SingleEvent, ...]:
    event = statement.record.event
    assert not isinstance(event, Rejected)
    return events_in(event)


def _actor(statement: Statement) -> str | None:
    event = statement.record.event
    return None if isinstance(event, Rejected) else event.actor


def _comment(statement: Statement) -> str | None:
    event = statement.record.event
    return None if isinstance(event, Rejected) else event.comment


def _wishes(statements: list[Statement], settings: ConfigEvent | None) -> tuple[dict[Key, Wish], dict[Key, int]]:
    """The last word on each object, and the index of the statement that has it."""
    wishes: dict[Key, Wish] = {}
    said_in: dict[Key, int] = {}
    for index, statement in enumerate(statements):
        for event in _events(statement):
            if isinstance(event, PoolSet) and statement.settings:
                event = replace(settings if isinstance(settings, PoolSet) else PoolSet(), **statement.settings)
            if isinstance(event, ConfigEvent):
                # Without its id, which would make a duplicate of the event that is to undo someone's change.
                actor, comment = event.actor or _actor(statement), event.comment or _comment(statement)
                key, event = key_of(event), replace(event, pool=None, id=None, actor=actor, time=None, comment=comment)
                wishes[key], said_in[key] = Wish(event, statement.place), index
                settings = event if key == _POOL_SETTINGS else settings
    return wishes, said_in


def _others(
    statements: list[Statement], live: Mapping[WorkloadKey, WorkloadView], plan: Plan
) -> dict[int, list[SingleEvent]]:
    """By statement, the events that are not configuration. All that is said of a live workload becomes one update."""
    others: dict[int, list[SingleEvent]] = {}
    said: dict[WorkloadKey, tuple[int, dict[str, Any]]] = {}
    still_live = set(live)
    for index, statement in enumerate(statements):
        for event in _events(statement):
            key = (event.namespace, event.name) if isinstance(event, WorkloadEvent) else ("", "")
            if isinstance(event, WorkloadFinished | WorkloadCancelled):
                still_live.discard(key)
            is_a_wish = not (isinstance(event, WorkloadUpdated) and (event.uid or event.attempt))
            if (
                key in still_live
                and is_a_wish
                and isinstance(event, WorkloadSubmitted | WorkloadAdopted | WorkloadUpdated)
            ):
                said.setdefault(key, (index, {}))[1].update(said_by(event))
            elif not isinstance(event, ConfigEvent):
                others.setdefault(index, []).append(event)
    for key, (index, fields) in said.items():
        if update := update_for(live[key], fields, plan.warnings.append):
            others.setdefault(index, []).insert(0, replace(update, actor=_actor(statements[index])))
        else:
            plan.unchanged += 1
    return dict(sorted(others.items()))


def _work_step(statement: Statement, changes: list[Change], others: list[SingleEvent]) -> Step:
    record, events = statement.record, (*(change.event for change in changes), *others)
    if events != _events(statement):
        if isinstance(record.event, Batch):
            record = record_of(
                Batch(actor=record.event.actor, comment=record.event.comment, events=events), record.pool
            )
        else:
            record = record_of(events[0], record.pool)
    return Step(record, changes, others, statement.place)


def batches_of(changes: list[Change], pool: str) -> Iterator[Step]:
    """One batch, unless that would be larger than a record may be."""
    batches: list[list[Change]] = []
    room_bytes = 0
    for change in changes:
        size_bytes = len(encode(plain(change.event))) + 1
        if size_bytes > room_bytes:
            batches.append([])
            room_bytes = MAX_RECORD_BYTES - _BATCH_OVERHEAD_BYTES
        batches[-1].append(change)
        room_bytes -= size_bytes
    for batch in batches:
        yield Step(record_of(Batch(events=tuple(change.event for change in batch)), pool), batch, [])
