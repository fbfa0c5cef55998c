"""How soon a pool is served again when its scheduler goes, and whether a long history slows that or takes memory."""

import time
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from statistics import median

import psutil

from benchmarks.live.stack import Servers, Service, System, on_servers, wait_for_decisions
from benchmarks.live.traffic import Keyed, Send, churn, churn_in_turns, sender
from benchmarks.results import Options, Row, compared, duration
from fairlog.client import Client, connect

_POOLS = [f"p{number}" for number in range(32)]
_ASSIGNED = "partitions assigned"
_RESTARTS = 3
_STEPS_PER_TENTH = 4


def takeover(options: Options) -> list[Row]:
    """One of two schedulers goes. The time runs until every pool has answered an event that was sent after that."""
    return on_servers(lambda servers: _takeover(servers, options.scaled(32_000)))


async def _takeover(servers: Servers, events: int) -> list[Row]:
    async with servers.system() as system, sender(system.settings) as send, connect(system.environment) as client:
        staying, leaving = await system.start("scheduler", "scheduler")
        await send(islice(churn_in_turns(_POOLS, live=200), events))
        await _probe(client, _POOLS)
        killed_s = time.time()
        leaving.kill()
        await _probe(client, _POOLS)
        after_kill_s = time.time() - killed_s

        system.launch(leaving)
        await system.settle(staying, leaving)
        await _probe(client, _POOLS)
        assignments, stopped_s = len(staying.logged(_ASSIGNED)), time.time()
        leaving.process.terminate()
        staying.wait_until(lambda: len(staying.logged(_ASSIGNED)) > assignments)
        await _probe(client, _POOLS)
        served_s = time.time()
    rebalanced_s = datetime.fromisoformat(staying.logged(_ASSIGNED)[-1]["time"]).timestamp()
    allowed_s, after_rebalance_s = system.settings.session_timeout_ms / 1000 + 2, served_s - rebalanced_s
    after_stop = f"{duration(after_rebalance_s)}; {duration(served_s - stopped_s)} from the signal"
    return [
        compared("The session timeout plus 2 s → takeover after SIGKILL", allowed_s, after_kill_s, at_most=1),
        Row("Takeover after SIGTERM, in seconds from the rebalance", after_stop, after_rebalance_s, at_most=1),
    ]


def restart(options: Options) -> list[Row]:
    """One pool with 2,000 live workloads. A restart runs from the launch of the process to its first answer."""
    return on_servers(lambda servers: _restart(servers, options.scaled(100_000)))


async def _restart(servers: Servers, tenth: int) -> list[Row]:
    events, step = churn(), max(1, tenth // _STEPS_PER_TENTH)
    async with servers.system() as system, sender(system.settings) as send, connect(system.environment) as client:
        (scheduler,) = await system.start("scheduler")

        async def feed(tenths: int) -> list[int]:
            return [
                await _memory_after(scheduler, send, islice(events, step)) for _ in range(tenths * _STEPS_PER_TENTH)
            ]

        await feed(1)
        early_s, early_tail = await _restarts(system, client, scheduler)
        memory = await feed(9)
        late_s, late_tail = await _restarts(system, client, scheduler)
    # A pool remembers its last 100,000 ids, so memory is compared only once they are all there.
    first, last = max(memory[: 2 * _STEPS_PER_TENTH]), max(memory[-2 * _STEPS_PER_TENTH :])
    sizes = f"{tenth:,} → {10 * tenth:,} events"
    work = f"The scheduler's most memory in {2 * tenth:,} events: after the first {tenth:,} → up to {10 * tenth:,}"
    return [
        compared(f"A scheduler's restart, after {sizes}", early_s, late_s, at_most=2),
        Row(f"Entries read after its snapshot, after {sizes}", f"{early_tail:,} → {late_tail:,}"),
        Row(work, f"{first / 1e6:.0f} MB → {last / 1e6:.0f} MB", last / first, at_most=1.25),
    ]


async def _memory_after(scheduler: Service, send: Send, events: Iterable[Keyed]) -> int:
    listed, before = list(events), scheduler.events_decided()
    await send(listed)
    await wait_for_decisions([scheduler], before + len(listed))
    return int(psutil.Process(scheduler.process.pid).memory_info().rss)


async def _restarts(system: System, client: Client, scheduler: Service) -> tuple[float, int]:
    """The median time, and the entries that the last restart had to read."""
    seconds = []
    for _ in range(_RESTARTS):
        scheduler.stop()
        start_s = time.monotonic()
        system.launch(scheduler)
        await _probe(client, ["default"])
        seconds.append(time.monotonic() - start_s)
        await system.settle(scheduler)
    return median(seconds), scheduler.logged("restored")[-1]["entries"]


async def _probe(client: Client, pools: list[str]) -> None:
    for entry in await client.send({"type": "namespace.set", "name": "probe", "pool": pool} for pool in pools):
        if entry.refusal is not None:
            raise RuntimeError(f"the benchmark sent a bad event: {entry.refusal}")
