"""Following one executor's attempts, in a copy of the pool's state."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing
from typing import NamedTuple

from fairlog.client.attempts import Attempt, Eviction, Pods, Update
from fairlog.engine import queries
from fairlog.engine.pool import Pool
from fairlog_schemas.decisions import Assignment, Ended
from fairlog_schemas.events import ConfigEvent
from fairlog_schemas.ledger import Entry
from fairlog_schemas.times import format_time


class Move(NamedTuple):
    """What the entries since the last one have done."""

    pool: Pool
    touched: list[queries.Workload]
    configuration: list[ConfigEvent]
    endings: list[Ended]
    log_id: Callable[[], Awaitable[str]]


Moves = AsyncGenerator[Move, None]  # the first is at the ledger's end


class MoveMaker:
    """It must observe each entry that the pool applies."""

    def __init__(self, pool: Pool, log_id: Callable[[], Awaitable[str]]) -> None:
        self._pool = pool
        self._log_id = log_id
        self._endings: list[Ended] = []

    def observe(self, entry: Entry) -> None:
        self._endings += [decision for decision in entry.decisions if type(decision) is Ended]

    def take(self) -> Move:
        changes, endings, self._endings = self._pool.state.take_changes(), self._endings, []
        return Move(self._pool, [*changes.workloads.values()], [*changes.config], endings, self._log_id)


class Follower:
    """Turns moves into updates. An attempt that comes and goes between two updates is in neither."""

    def __init__(self, pool: Pool, executor: str) -> None:
        self._pool = pool
        self._executor = executor
        self._live: dict[int, Attempt] = {}

    def first_update(self) -> Update:
        ours = self._ours(self._pool.state.by_uid.values())
        return self._update(ours, {workload.key: workload.uid for workload in ours if workload.attempt is None}, [])

    def next_update(self, move: Move) -> Update | None:
        update = self._update(self._ours(move.touched), {}, move.endings)
        return None if update == Update(seq=update.seq) else update

    def _ours(self, touched: Iterable[queries.Workload]) -> list[queries.Workload]:
        return [workload for workload in touched if workload.executor == self._executor]

    def _update(self, touched: list[queries.Workload], waiting: dict[str, int], endings: list[Ended]) -> Update:
        released, evicted, moved, admitted = [], [], [], []
        for workload in touched:
            known, now = self._live.get(workload.uid), workload.attempt
            if known and (now is None or known.number != workload.attempts):
                released.append(self._live.pop(workload.uid))
                known = None
            if now is not None and (known is None or (now.eviction and not known.eviction)):
                attempt = self._live[workload.uid] = described(self._pool, now)
                if attempt.eviction:
                    evicted.append(attempt)
                else:
                    admitted.append((now.order, attempt))
            elif now is not None and known is not None and _nodes(known.pod_sets) != _nodes(now.assignments):
                attempt = self._live[workload.uid] = described(self._pool, now)
                if not attempt.eviction and _has_new_places(known, attempt):
                    moved.append(attempt)
        uids = {workload.uid for workload in touched}
        return Update(
            seq=self._pool.seq,
            released=tuple(released),
            ended=tuple(decision for decision in endings if decision.uid in uids),
            evicted=tuple(evicted),
            moved=tuple(moved),
            admitted=tuple(attempt for _, attempt in sorted(admitted, key=lambda pair: pair[0])),
            waiting=waiting,
        )


def _nodes(pod_sets: Iterable[Pods | Assignment]) -> list[dict[str, int]]:
    return [each.nodes for each in pod_sets]


def _has_new_places(before: Attempt, after: Attempt) -> bool:
    """A resize only takes pods away."""
    had = {(pods.name, node): count for pods in before.pod_sets for node, count in pods.nodes.items()}
    return any(count > had.get((pods.name, node), 0) for pods in after.pod_sets for node, count in pods.nodes.items())


async def follow(moves: Moves, executor: str) -> AsyncGenerator[Update, None]:
    async with aclosing(moves):
        follower = Follower((await anext(moves)).pool, executor)
        yield follower.first_update()
        async for move in moves:
            if update := follower.next_update(move):
                yield update


def described(pool: Pool, attempt: queries.Attempt) -> Attempt:
    workload = attempt.workload
    return Attempt(
        pool=pool.name,
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        number=workload.attempts,
        submitted=format_time(workload.submitted_ms),
        user=workload.user or None,
        cluster_queue=attempt.queue.name,
        payload=bytes(workload.payload),
        pod_sets=pods_of(attempt),
        has_started=attempt.started_ms is not None,
        adopted=attempt.is_adopted,
        eviction=_eviction(pool, attempt),
    )


def pods_of(claim: queries.Claim) -> tuple[Pods, ...]:
    return tuple(
        Pods(
            name=pods.name,
            count=pods.count,
            requests=dict(pods.spec.requests),
            flavors=dict(assignment.flavors),
            nodes=dict(assignment.nodes),
            node_selector=dict(assignment.node_selector),
            tolerations=assignment.tolerations,
        )
        for pods, assignment in zip(claim.shape.pod_sets, claim.assignments, strict=True)
    )


def _eviction(pool: Pool, attempt: queries.Attempt) -> Eviction | None:
    if attempt.eviction is None:
        return None
    is_late = pool.late_from is not None and attempt.evicted_seq >= pool.late_from  # its grace has yet to begin
    grace_s = queries.grace_s(pool.state.catalog.settings, attempt.workload.eviction_grace_s)
    deadline_s = time.time() + grace_s if is_late else attempt.grace_end_ms / 1000
    return Eviction(reason=attempt.eviction.reason, by=attempt.eviction.by, deadline_s=deadline_s)
