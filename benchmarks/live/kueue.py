"""Kueue's scheduler tests, through Kafka and Redis, with an executor that waits out each run time."""

import asyncio
import gc
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from statistics import fmean
from typing import NamedTuple

from benchmarks.live.stack import PATIENCE_S, Meter, Servers, on_servers
from benchmarks.live.traffic import Keyed, Send, keyed, sender, submission
from benchmarks.results import Options, Row, duration
from benchmarks.rig import Event, racked_nodes
from fairlog.client import Attempt, Client, Update, connect
from fairlog.readmodel.reader import ENDED_STATES
from fairlog.service.tasks import cancel_all
from fairlog_schemas import events as ev

_NOMINAL_CPUS = 20
_KUEUE_LARGE_SCALE_S = 1179  # as it publishes
_EXECUTOR = "bench"
_SUBMIT_EVERY_S = 0.01


class Stream(NamedTuple):
    """Every queue gets each stream."""

    name: str
    workloads: int
    cpus: int
    runtime_s: float
    priority: int
    every_s: float
    pods: int = 1  # that share its cpus
    topology: Event | None = None


class Outcome(NamedTuple):
    meter: Meter
    workloads: int
    events: int
    evictions: int
    waits_s: dict[str, float]

    def details(self, test: str) -> list[Row]:
        waits = ", ".join(f"{name} {duration(wait_s)}" for name, wait_s in self.waits_s.items())
        return [
            Row(f"{test}: work done", f"{self.events:,} events, {self.evictions:,} evictions"),
            Row(f"{test}: mean wait for the last admission", waits),
            Row(f"{test}: CPU seconds", str(self.meter)),
        ]


def kueue_baseline(options: Options) -> list[Row]:
    streams = [
        Stream("small", options.scaled(350), 1, 0.2, 50, 0.1),
        Stream("medium", options.scaled(100), 5, 0.5, 100, 0.5),
        Stream("large", options.scaled(50), 20, 1.0, 200, 1.2),
    ]
    return _against_its_quota("Kueue's baseline", streams, [])


def kueue_topology(options: Options) -> list[Row]:
    """The same work as gangs, on 10 racks of 64 nodes. Kueue's `balanced` is taken as preferred, with slices."""
    sizes = [
        (Stream("small", 0, 1, 0.2, 50, 0.1, pods=2), (120, 120, 110)),
        (Stream("medium", 0, 5, 0.5, 100, 0.5, pods=4), (34, 33, 33)),
        (Stream("large", 0, 20, 1.0, 200, 1.2, pods=8), (17, 17, 16)),
    ]
    streams = []
    for size, counts in sizes:
        balanced = {"preferred": "rack", "slices": [{"level": "rack", "size": size.pods // 2}]}
        requests: dict[str, Event] = {kind: {kind: "rack"} for kind in ("required", "preferred")}
        requests["balanced"] = balanced
        streams += [
            size._replace(name=f"{size.name}.{kind}", workloads=options.scaled(count), topology=request)
            for (kind, request), count in zip(requests.items(), counts, strict=True)
        ]
    return _against_its_quota("Kueue's topology test", streams, [*racked_nodes(640, 64, cpu=96, memory="256Gi")])


def _against_its_quota(test: str, streams: list[Stream], cluster: list[Event]) -> list[Row]:
    outcome = on_servers(lambda servers: _run(servers, 5, 6, streams, cluster))
    least_s = sum(stream.workloads * stream.cpus * stream.runtime_s for stream in streams) / _NOMINAL_CPUS
    took_s = outcome.meter.seconds
    work = f"{test}, {outcome.workloads:,} workloads: the least that quota allows → live"
    total = Row(work, f"{duration(least_s)} → {duration(took_s)}", took_s / least_s, at_most=1.25)
    return [total, *outcome.details(test)]


def kueue_large(options: Options) -> list[Row]:
    streams = [
        Stream("small", 35, 1, 0.15, 50, 0.06),
        Stream("medium", 11, 5, 0.35, 100, 0.3),
        Stream("large", 4, 20, 0.7, 200, 0.7),
    ]
    outcome = on_servers(lambda servers: _run(servers, 10, options.scaled(100), streams, []))
    took_s = outcome.meter.seconds
    work = f"Kueue's large scale, {outcome.workloads:,} workloads: live → Kueue's published time"
    total = Row(work, f"{duration(took_s)} → {_KUEUE_LARGE_SCALE_S:,} s", _KUEUE_LARGE_SCALE_S / took_s, at_least=50)
    return [total, *outcome.details("Kueue's large scale")]


async def _run(
    servers: Servers, cohorts: int, queues_each: int, streams: list[Stream], cluster: list[Event]
) -> Outcome:
    """From the first submission until Redis shows that all have ended."""
    arrivals = sorted(_arrivals(cohorts * queues_each, streams))
    gc.set_threshold(50_000)  # as in the services: the executor holds a copy of the pool too
    async with servers.system() as system:
        await system.start("scheduler", "projector")
        async with connect(system.environment) as client, sender(system.settings) as send:
            configured = (await client.send([*_configuration(cohorts, queues_each), *cluster]))[-1].seq
            await system.shown(configured)
            async with aclosing(client.follow(_EXECUTOR)) as updates:
                await anext(updates)
                executor, meter, start_s = _Executor(client, streams), Meter(system), time.monotonic()
                async with asyncio.timeout(PATIENCE_S), asyncio.TaskGroup() as tasks:
                    tasks.create_task(_submit(send, arrivals, start_s))
                    reporting = tasks.create_task(executor.report())
                    seq = await executor.run(updates, len(arrivals))
                    await cancel_all([reporting])
                pool = await system.shown(seq)
                meter.stop()
    if any(count for state, count in pool.workloads.items() if state not in ENDED_STATES):
        raise RuntimeError(f"Redis shows work that has not ended: {pool.workloads}")
    waits_s: dict[str, list[float]] = {}
    for due_s, name, _ in arrivals:
        waits_s.setdefault(_stream_of(name).partition(".")[0], []).append(executor.admitted_s[name] - start_s - due_s)
    means_s = {name: fmean(waits) for name, waits in waits_s.items()}
    return Outcome(meter, len(arrivals), seq - configured, executor.evictions, means_s)


def _configuration(cohorts: int, queues_each: int) -> Iterator[Event]:
    policy = {
        "quotas": [{"flavor": "f", "resources": {"cpu": {"nominal": _NOMINAL_CPUS, "borrowing_limit": 100}}}],
        "preemption": {"reclaim": "Any", "within_queue": "LowerPriority"},
    }
    yield {"type": "flavor.set", "name": "f"}
    for number in range(cohorts * queues_each):
        yield {"type": "cluster_queue.set", "name": f"q{number}", "cohort": f"c{number // queues_each}", **policy}
        yield {"type": "local_queue.set", "name": f"q{number}", "cluster_queue": f"q{number}"}


def _arrivals(queues: int, streams: list[Stream]) -> Iterator[tuple[float, str, Keyed]]:
    for stream in streams:
        for number in range(stream.workloads):
            for queue in range(queues):
                name = f"{stream.name}-{queue}-{number}"
                event = submission(name, f"q{queue}", stream.cpus, priority=stream.priority, executor=_EXECUTOR)
                if stream.topology is not None:
                    requests = {"cpu": f"{1000 * stream.cpus // stream.pods}m"}
                    event["pod_sets"] = [{"count": stream.pods, "requests": requests, "topology": stream.topology}]
                yield (number + 1) * stream.every_s, name, keyed(event)


def _stream_of(workload: str) -> str:
    return workload.partition("-")[0]


async def _submit(send: Send, arrivals: list[tuple[float, str, Keyed]], start_s: float) -> None:
    sent = 0
    while sent < len(arrivals):
        due = bisect_right(arrivals, time.monotonic() - start_s, key=lambda arrival: arrival[0])
        await send(event for _, _, event in arrivals[sent:due])
        sent = due
        await asyncio.sleep(_SUBMIT_EVERY_S)


class _Executor:
    """As in Kueue's test, an attempt runs from its admission, and an evicted one stops at once and starts over."""

    def __init__(self, client: Client, streams: list[Stream]) -> None:
        self.admitted_s: dict[str, float] = {}
        self.evictions = 0
        self._client = client
        self._runtimes_s = {stream.name: stream.runtime_s for stream in streams}
        self._running: dict[int, asyncio.TimerHandle] = {}
        self._finished: dict[int, int] = {}  # the attempt that ran to its end, by uid
        self._reports: asyncio.Queue[ev.Event] = asyncio.Queue()

    async def run(self, updates: AsyncIterator[Update], workloads: int) -> int:
        """Return the seq at which that many have succeeded."""
        while True:
            update = await anext(updates)
            for ended in update.ended:
                if ended.outcome != "succeeded" or ended.uid not in self._finished:
                    raise RuntimeError(f"{ended.workload} ended without having run")
            if not (workloads := workloads - len(update.ended)):
                return update.seq
            for attempt in (*update.released, *update.evicted):
                if timer := self._running.pop(attempt.uid, None):
                    timer.cancel()
            for attempt in update.evicted:
                if self._finished.get(attempt.uid) != attempt.number:
                    self.evictions += 1
                    self._reports.put_nowait(attempt.released())
            for attempt in update.admitted:
                self._start(attempt)

    async def report(self) -> None:
        while True:
            first = await self._reports.get()
            await self._client.publish([first, *(self._reports.get_nowait() for _ in range(self._reports.qsize()))])

    def _start(self, attempt: Attempt) -> None:
        self.admitted_s[attempt.name] = time.monotonic()
        runtime_s = self._runtimes_s[_stream_of(attempt.name)]
        self._running[attempt.uid] = asyncio.get_running_loop().call_later(runtime_s, self._finish, attempt)

    def _finish(self, attempt: Attempt) -> None:
        del self._running[attempt.uid]
        self._finished[attempt.uid] = attempt.number
        self._reports.put_nowait(attempt.finished())
