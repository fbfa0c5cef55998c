"""From a submission until its decision can be read, at a steady 100 a second."""

import asyncio
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from statistics import median, quantiles

from benchmarks.live.stack import PATIENCE_S, Servers, System, on_servers
from benchmarks.live.traffic import Keyed, Send, keyed, sender, submission
from benchmarks.results import Options, Row, compared
from benchmarks.rig import queues
from fairlog.log.connection import connect
from fairlog.log.names import Names, home_partition
from fairlog.log.reader import Reader
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.stack.child import Child

_EVERY_S = 0.01
_REDIS_POLL_S = 0.002
_SETUP = [keyed(event) for event in queues(1)]


def latency(options: Options) -> list[Row]:
    relay_s, ledger_s, redis_s = on_servers(lambda servers: _measure(servers, options))
    work = "Submission to committed decision at 100 a second"
    return [
        compared(f"{work}, 99th percentile: a bare relay → fairlog", _p99(relay_s), _p99(ledger_s), at_most=2),
        compared(f"{work}, median: a bare relay → fairlog", median(relay_s), median(ledger_s), at_most=None),
        compared("Submission to Redis at 100 a second: median → 99th", median(redis_s), _p99(redis_s), at_most=None),
    ]


async def _measure(servers: Servers, options: Options) -> tuple[list[float], list[float], list[float]]:
    """The same sender and reader serve both. Redis has a run of its own, as watching it means polling it."""
    warm_up, count, for_redis = options.scaled(300), options.scaled(1200), options.scaled(400)
    events = [keyed(submission(f"w{number}", "q0")) for number in range(warm_up + count + for_redis)]
    first, last = events[:-for_redis], events[-for_redis:]
    async with servers.system() as system, sender(system.settings) as send:
        system.launch(_relay(system))
        relay_s = await _delays(send, _SETUP, first, _in_ledger(system))
    async with servers.system() as system, sender(system.settings) as send:
        await system.start("scheduler", "projector")
        ledger_s = await _delays(send, _SETUP, first, _in_ledger(system))
        redis_s = await _delays(send, [], last, _in_redis(system, after_seq=len(_SETUP) + len(first)))
        if (await system.shown(len(_SETUP) + len(events))).workloads["admitted"] != len(events):
            raise RuntimeError("some of the benchmark's workloads were not admitted")
    return relay_s[warm_up:], ledger_s[warm_up:], redis_s


def _relay(system: System) -> Child:
    settings, names = system.settings, Names(system.settings)
    place = [settings.kafka, names.events, names.ledger, str(home_partition("default", settings.partitions))]
    # -P, as the modules beside it must not hide libraries.
    command = [sys.executable, "-P", str(Path(__file__).with_name("relay.py")), *place]
    return Child("relay", command, system.folder / "relay.log")


async def _delays(
    send: Send, setup: list[Keyed], events: list[Keyed], totals: AsyncGenerator[int, None]
) -> list[float]:
    """`totals` tells, again and again, how many of the events have an answer by now."""
    seen_s: list[float] = []
    async with asyncio.timeout(PATIENCE_S), aclosing(totals), asyncio.TaskGroup() as tasks:
        await send(setup)
        while await anext(totals) < len(setup):
            pass
        sending = tasks.create_task(_send_steadily(send, events))
        while len(seen_s) < len(events):
            fresh = await anext(totals) - len(setup) - len(seen_s)
            seen_s += [time.monotonic()] * fresh
    return [seen - sent for sent, seen in zip(sending.result(), seen_s, strict=True)]


async def _send_steadily(send: Send, events: list[Keyed]) -> list[float]:
    """An event that is held up by the one before counts from when it was due."""
    start_s, sent_s = time.monotonic(), []
    for number, event in enumerate(events):
        due_s = start_s + number * _EVERY_S
        if due_s > time.monotonic():
            await asyncio.sleep(due_s - time.monotonic())
            due_s = time.monotonic()
        sent_s.append(due_s)
        await send([event])
    return sent_s


async def _in_ledger(system: System) -> AsyncGenerator[int, None]:
    async with connect(system.settings) as kafka:
        reader, total = Reader(kafka, kafka.names.ledger, {home_partition("default", system.settings.partitions): 0}), 0
        while True:
            (fetched,) = await reader.read()
            yield (total := total + len(fetched.records))


async def _in_redis(system: System, after_seq: int) -> AsyncGenerator[int, None]:
    async with RedisReader.open(system.settings) as reader:
        while True:
            yield (await reader.pools()).items[0].seq - after_seq
            await asyncio.sleep(_REDIS_POLL_S)


def _p99(delays_s: list[float]) -> float:
    return quantiles(delays_s, n=100, method="inclusive")[-1]
