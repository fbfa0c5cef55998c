"""Copies of a pool, on which changes are decided by the real scheduler."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fairlog.engine.pool import Effort, Pool
from fairlog.engine.queries import HELD, Checking, Workload
from fairlog.explain.reasons import victims_in_the_way
from fairlog.explain.results import Remedy
from fairlog.explain.words import counted, listed, moment
from fairlog.formats.statements import record_of
from fairlog_schemas.decisions import Admitted, AnyDecision, Evicted
from fairlog_schemas.events import (
    DEFAULT_POOL,
    Batch,
    ClockTicked,
    SingleEvent,
    WorkloadChecked,
    WorkloadReleased,
    WorkloadUpdated,
)
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import PodSet

ADD_A_NODE = "add a node"  # the one phrase that several changes may share
# A copy costs as much as the pool is large, so a large pool gets fewer.
_OBJECTS_TO_COPY = 100_000
_FEWEST_COPIES, _MOST_COPIES = 4, 100


class Change(NamedTuple):
    """A later change of the same `subject` includes this one. `words` has a phrase for each thing that it changes."""

    subject: object
    event: SingleEvent
    words: dict[object, str]


class Attempted(NamedTuple):
    """`pool` is the copy afterwards."""

    pool: Pool
    remedy: Remedy | None


def change(subject: object, event: SingleEvent, words: str, topic: object = None) -> Change:
    return Change(subject, event, {topic or words: words})


def update(
    workload: Workload,
    words: str,
    *,
    priority: int | None = None,
    max_runtime_s: int | None = None,
    active: bool | None = None,
    queue: str | None = None,
    pod_sets: tuple[PodSet, ...] | None = None,
) -> Change:
    fields = {
        "priority": priority,
        "max_runtime_s": max_runtime_s,
        "active": active,
        "queue": queue,
        "pod_sets": pod_sets,
    }
    event = WorkloadUpdated(
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        priority=priority,
        max_runtime_s=max_runtime_s,
        active=active,
        queue=queue,
        pod_sets=pod_sets,
    )
    field = next(name for name, value in fields.items() if value is not None)
    return change((workload.uid, field), event, words, None if field == "pod_sets" else field)


def release(workload: Workload) -> WorkloadReleased:
    return WorkloadReleased(namespace=workload.namespace, name=workload.name, uid=workload.uid)


def answers(claim: Checking) -> list[Change]:
    """That let it start."""
    namespace, name, uid = claim.workload.namespace, claim.workload.name, claim.workload.uid
    events = [WorkloadChecked(namespace=namespace, name=name, uid=uid, check=c, state="ready") for c in claim.awaited]
    return [change((uid, each.check), each, f"answer admission check {each.check} with ready") for each in events]


def merged(changes: Iterable[Change]) -> list[Change]:
    latest: dict[object, Change] = {}
    for each in changes:
        earlier = latest.get(each.subject)
        latest[each.subject] = each if earlier is None else each._replace(words=earlier.words | each.words)
    return list(latest.values())


def decide(pool: Pool, events: Iterable[SingleEvent], time_ms: int, effort: Effort = Effort.SCHEDULE) -> Entry:
    return pool.decide(record_of(Batch(events=tuple(events)), pool.name), time_ms, effort=effort)[0]


def is_accepted(pool: Pool, asked: Change) -> bool:
    return pool.refusal_of(record_of(asked.event, pool.name)) is None


class Rehearsal:
    """Tries changes for one waiting workload, each on a fresh copy."""

    def __init__(self, pool: Pool, workload: Workload, now_ms: int) -> None:
        state = pool.state
        self.state, self.workload, self.now_ms = state, workload, now_ms
        self._snapshot = pool.snapshot()
        size = (
            1
            + len(state.workloads)
            + len(state.cluster.nodes)
            + len(state.queues)
            + (len(state.ids) + len(state.outcomes)) // 20
        )
        self.copies_left = max(_FEWEST_COPIES, min(_MOST_COPIES, _OBJECTS_TO_COPY // size))

    def copy(self) -> Pool:
        self.copies_left -= 1
        return Pool.restore(self._snapshot)

    def time_of(self, changes: Sequence[Change]) -> int:
        """A tick is of use only once the back-off is over."""
        ticks = any(isinstance(each.event, ClockTicked) for each in changes)
        return max(self.now_ms, self.workload.not_before_ms or 0) if ticks else self.now_ms

    def prove(self, changes: Sequence[Change]) -> Remedy | None:
        return self.attempt(changes).remedy if self.copies_left > 0 else None

    def attempt(self, changes: Sequence[Change]) -> Attempted:
        pool, time_ms, uid = self.copy(), self.time_of(changes), self.workload.uid
        decisions = list(decide(pool, (each.event for each in changes), time_ms).decisions)
        workload = pool.state.by_uid.get(uid)
        if workload is not None and workload.claim is not None and workload.claim.kind == HELD:
            victims = [attempt.workload for attempt in victims_in_the_way(pool.state, workload.claim)]
            evicted_now = {each.uid for each in decisions if isinstance(each, Evicted)}
            decisions += decide(pool, [release(each) for each in victims if each.uid in evicted_now], time_ms).decisions
        if workload is not None and isinstance(workload.claim, Checking):
            decisions += decide(pool, [each.event for each in answers(workload.claim)], time_ms).decisions
        if workload is not None and workload.attempt is not None and workload.attempt.eviction is None:
            return Attempted(pool, self._remedy(pool, changes, decisions))
        return Attempted(pool, None)

    def _remedy(self, pool: Pool, changes: Sequence[Change], decisions: list[AnyDecision]) -> Remedy:
        phrases = Counter(phrase for each in changes for phrase in each.words.values())
        steps = tuple(
            phrase.replace(ADD_A_NODE, f"add {counted(times, 'node')}", 1) for phrase, times in phrases.items()
        )
        time_ms = self.time_of(changes)
        event = Batch(
            pool=None if pool.name == DEFAULT_POOL else pool.name,
            time=moment(time_ms) if time_ms > self.now_ms else None,
            events=tuple(each.event for each in changes),
        )
        evicts = [each.workload for each in decisions if isinstance(each, Evicted) and each.reason == "preempted"]
        others = [each.workload for each in decisions if isinstance(each, Admitted) and each.uid != self.workload.uid]
        return Remedy(
            summary=listed(steps),
            steps=steps,
            event=event,
            evicts=tuple(dict.fromkeys(evicts)),
            also_starts=tuple(dict.fromkeys(others)),
        )
