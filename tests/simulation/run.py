"""Running one seed, and judging it."""

import asyncio
import json
from typing import NamedTuple

from fairlog.audit.auditor import Auditor
from fairlog.audit.findings import DifferenceError
from fairlog.readmodel.store import Store
from tests.simulation.clients import SteppedConnection
from tests.simulation.clock import START_S, VirtualLoop
from tests.simulation.promises import (
    BrokenPromiseError,
    check_no_time_ahead,
    check_once_and_in_order,
    check_same_view,
    read_view,
    rebuild_view,
    require,
)
from tests.simulation.wiring import wired
from tests.simulation.world import PARTITIONS, ROLES, World

QUICK_BURSTS = 12
_SETTLING_S = 90
_TIMER_SLACK_S = 0.5


class Outcome(NamedTuple):
    failure: str | None
    tally: dict[str, int]
    story: list[str]


def simulate(seed, redis_client, bursts=QUICK_BURSTS):
    """It empties the Redis database that it is given."""
    redis_client.flushdb()
    world, failure = World(seed, redis_client), None
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        try:
            runner.run(_run(world, bursts))
        except BrokenPromiseError as error:
            again = f"python -m tests.simulation --seed {seed} --bursts {bursts}"
            failure = f"seed {seed}: {error}. To see it again: {again}"
    return Outcome(failure, world.tally, world.logger.lines)


async def _run(world, bursts):
    judge = _Judge(world)
    with wired(world):
        try:
            for role in ROLES * 2:
                world.start(role)
            faults = asyncio.create_task(world.disturb())
            await world.produce(bursts)
            if not faults.cancel():
                faults.result()
            world.heal()
            await judge.await_settling()
        finally:
            for process in world.processes:
                process.kill()
            await asyncio.gather(*(process.task for process in world.processes), return_exceptions=True)
    await asyncio.sleep(2)  # for what was on its way
    await judge.check()


class _Judge:
    """It reads the broker's own list of committed records, and so trusts none of fairlog's readers."""

    def __init__(self, world):
        self._world = world
        self._auditor = Auditor(None, ())
        self._audited = [0] * PARTITIONS

    async def await_settling(self):
        for _ in range(_SETTLING_S):
            await asyncio.sleep(1)
            self._check_processes()
            if not (unsettled := await self._unsettled()):
                return
        self._check_events()
        raise BrokenPromiseError(f"{_SETTLING_S} s after the last fault, {unsettled}")

    async def check(self):
        world = self._world
        self._check_processes()
        self._audit()
        self._check_events()
        lines = (line for number in range(PARTITIONS) for *_, line in self._ledger(number))
        check_no_time_ahead(lines, START_S + asyncio.get_running_loop().time())
        dead = [json.loads(value)["source"] for _, (_, value, _) in self._committed(world.names.dead, 0)]
        require(sorted((one["partition"], one["offset"]) for one in dead) == sorted(world.junk), "dead records differ")
        for number in range(PARTITIONS):
            _, shown = await self._store("fairlog").position(number)
            require(shown and shown.ready, f"partition {number} lost its view with no cause")
            lines = [(pool, line) for offset, pool, line in self._ledger(number) if offset < shown.offset]
            await rebuild_view(self._store("rebuilt"), world.log, number, lines, shown.ended_after_ms)
        check_same_view(read_view(world.redis, "fairlog"), read_view(world.redis, "rebuilt"))

    async def _unsettled(self):
        world = self._world
        if any(process.is_paused for process in world.processes):
            return "a process is paused"
        if asyncio.get_running_loop().time() <= world.calm_s:
            return "a fault is not over"
        self._audit()
        dead = len(self._committed(world.names.dead, 0))
        if len(self._recorded_ids()) < sum(map(len, world.sent.values())) or dead < len(world.junk):
            return "records wait for a scheduler"
        overdue_ms = (START_S + asyncio.get_running_loop().time() - _TIMER_SLACK_S) * 1000
        for name, audited in self._auditor.pools.items():
            if audited.pool.late_from or (audited.pool.next_timer_ms() or overdue_ms) < overdue_ms:
                return f"pool {name} waits for a tick"
        for number in range(PARTITIONS):
            _, shown = await self._store("fairlog").position(number)
            end = world.broker.partitions[world.names.ledger, number].committed_end
            if not (shown and shown.ready and shown.offset == end):
                return f"the view of partition {number} is behind"
        # Last, with no wait after it: a new owner may rebuild a view that is current, and must not be killed midway.
        problems = (world.health[process.name].problems for process in world.running(""))
        return next((f"a service is not ready: {each}" for each in problems if each), None)

    def _check_processes(self):
        require(not self._world.logger.errors, f"a service logged an error: {self._world.logger.errors[:1]}")
        for process in self._world.processes:
            if process.task.done() and not process.task.cancelled():
                raise BrokenPromiseError(f"{process.name} exited: {process.task.exception()!r}")

    def _check_events(self):
        check_once_and_in_order(list(self._world.sent.values()), self._recorded_ids())

    def _audit(self):
        """The chain, a replay that gives the same bytes, and a recount that finds nothing granted twice."""
        for number in range(PARTITIONS):
            for _, _, line in self._ledger(number)[self._audited[number] :]:
                try:
                    self._auditor.check(self._auditor.read(line), line)
                except DifferenceError as error:
                    raise BrokenPromiseError(f"the ledger differs from a replay: {error.difference}") from None
                self._audited[number] += 1

    def _recorded_ids(self):
        events = (json.loads(line)["event"] for number in range(PARTITIONS) for *_, line in self._ledger(number))
        return [event["id"] for event in events if event["type"] != "clock.ticked"]

    def _ledger(self, number):
        entries, parts = [], b""
        for offset, (key, value, headers) in self._committed(self._world.names.ledger, number):
            parts += value
            if not headers or len(set(headers[0][1].split(b"/"))) == 1:
                entries.append((offset, key.decode(), parts))
                parts = b""
        return entries

    def _committed(self, topic, number):
        partition = self._world.broker.partitions[topic, number]
        end = partition.committed_end
        return [(offset, message) for offset, _, message in partition.records if offset < end]

    def _store(self, prefix):
        async def at_once(action):
            return action()

        return Store(SteppedConnection(prefix, self._world.redis, at_once))
