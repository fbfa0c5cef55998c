"""Following one executor's attempts, in a copy of the pool's state."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterable
from contextlib import AsyncExitStack

from fairlog.client.attempts import Attempt, Eviction, Pods, Update
from fairlog.client.patience import Patience
from fairlog.engine import workloads
from fairlog.engine.pool import BrokenLedgerError, Pool
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import DamagedLedgerError, read_link
from fairlog.log.ledger import LedgerReader, UncheckedLine, damage_before
from fairlog.readmodel.present import current_pool
from fairlog.readmodel.reader import NoSuchPoolError
from fairlog.settings import Settings
from fairlog_schemas.decisions import Ended
from fairlog_schemas.times import format_time

ENTRIES_PER_TURN = 200  # then the caller's other tasks have theirs


class Follower:
    """Turns entries into updates. An attempt that comes and goes between two updates is in neither."""

    def __init__(self, pool: Pool, executor: str) -> None:
        self._pool = pool
        self._executor = executor
        self._live: dict[int, Attempt] = {}
        self._ended: list[Ended] = []
        self._is_ahead = True  # of the lines, the first of which the pool may hold already
        pool.state.take_changes()  # from here on they are tracked

    def first_update(self) -> Update:
        ours = self._ours(self._pool.state.by_uid.values())
        return self._update(ours, {workload.key: workload.uid for workload in ours if workload.attempt is None})

    def apply(self, partition: int, lines: list[UncheckedLine]) -> None:
        done = 0
        try:
            while self._is_ahead and done < len(lines):
                self._is_ahead = read_link(lines[done][1]).seq <= self._pool.seq
                done += self._is_ahead
            for entry in self._pool.apply_each([line for _, line, _ in lines[done:]]):
                done += 1
                for decision in entry.decisions:
                    if type(decision) is Ended:
                        self._ended.append(decision)
        except (BrokenLedgerError, DamagedLedgerError) as error:
            raise damage_before(partition, lines[done][2], error) from None

    def next_update(self) -> Update | None:
        update = self._update(self._ours(self._pool.state.take_changes().workloads.values()), {})
        return update if update.released or update.ended or update.evicted or update.admitted else None

    def _ours(self, touched: Iterable[workloads.Workload]) -> list[workloads.Workload]:
        return [workload for workload in touched if workload.executor == self._executor]

    def _update(self, touched: list[workloads.Workload], waiting: dict[str, int]) -> Update:
        released, evicted, admitted = [], [], []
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
        uids = {workload.uid for workload in touched}
        ended, self._ended = [decision for decision in self._ended if decision.uid in uids], []
        return Update(
            seq=self._pool.seq,
            released=tuple(released),
            ended=tuple(ended),
            evicted=tuple(evicted),
            admitted=tuple(attempt for _, attempt in sorted(admitted, key=lambda pair: pair[0])),
            waiting=waiting,
        )


async def follow(
    settings: Settings, patience: Patience, partition: int, pool_name: str, executor: str
) -> AsyncGenerator[Update, None]:
    async with AsyncExitStack() as stack:
        kafka = await patience.retrying(lambda: stack.enter_async_context(connect(settings)))
        pool, reader = await patience.retrying(lambda: catch_up(kafka, partition, pool_name))
        follower = Follower(pool, executor)
        yield follower.first_update()
        while True:
            lines = await patience.retrying(reader.read_unchecked)
            for start in range(0, len(lines), ENTRIES_PER_TURN):
                if start:
                    await asyncio.sleep(0)
                follower.apply(partition, lines[start : start + ENTRIES_PER_TURN])
            if update := follower.next_update():
                yield update


async def catch_up(kafka: Kafka, partition: int, name: str) -> tuple[Pool, LedgerReader]:
    """The reader begins no later than the pool's next entry."""
    starts = await kafka.end_offsets(kafka.names.ledger, [partition], committed=True)
    try:
        pool = await current_pool(kafka.settings, name)
    except NoSuchPoolError:
        pool = Pool(name)
    return pool, LedgerReader(kafka, starts, pool=name)


def described(pool: Pool, attempt: workloads.Attempt) -> Attempt:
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
        pod_sets=tuple(
            Pods(
                name=pods.name,
                count=pods.count,
                requests=dict(pods.spec.requests),
                flavors=dict(assignment.flavors),
                nodes=dict(assignment.nodes),
            )
            for pods, assignment in zip(attempt.shape.pod_sets, attempt.assignments, strict=True)
        ),
        has_started=attempt.started_ms is not None,
        adopted=workload.attempts == 1 and attempt.started_ms == workload.submitted_ms,  # it ran when it arrived
        eviction=_eviction(pool, attempt),
    )


def _eviction(pool: Pool, attempt: workloads.Attempt) -> Eviction | None:
    if attempt.eviction is None:
        return None
    is_late = pool.late_from is not None and attempt.evicted_seq >= pool.late_from  # its grace has yet to begin
    deadline_s = time.time() + pool.eviction_grace_s if is_late else attempt.grace_end_ms / 1000
    return Eviction(reason=attempt.eviction.reason, by=attempt.eviction.by, deadline_s=deadline_s)
