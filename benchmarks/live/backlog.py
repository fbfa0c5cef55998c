"""Hard work, sent all at once through Kafka: no scheduler may lose its partitions, and `verify` must pass."""

import asyncio
import json
import sys
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.busy_events import BusyCluster
from benchmarks.live.stack import Meter, Servers, on_servers, wait_for_decisions
from benchmarks.live.traffic import keyed, sender
from benchmarks.results import Options, Row, duration
from benchmarks.rig import Event


def backlog(options: Options) -> Iterator[Row]:
    cluster = BusyCluster(max(20, options.scaled(2000)))
    busy = [*cluster.configuration(), *cluster.filling(options.scaled(10_000))]
    histories = {"The busy cluster": [*busy, *cluster.steady_state(options.scaled(2000))]}
    if options.alibaba is not None:
        histories["Alibaba's trace"] = [json.loads(line) for line in options.alibaba.read_text().splitlines()]
    for name, events in histories.items():
        yield from on_servers(partial(_run, name, [event for event in events if event["type"] != "clock.ticked"]))


async def _run(name: str, events: list[Event], servers: Servers) -> list[Row]:
    """The scheduler sends its own ticks, so the count of entries is only a least."""
    async with servers.system() as system:
        scheduler, _ = await system.start("scheduler", "projector")
        assignments, meter = len(scheduler.logged("partitions assigned")), Meter(system)
        async with sender(system.settings) as send:
            await send(keyed(event) for event in events)
        await wait_for_decisions([scheduler], len(events))
        await system.shown(len(events))
        meter.stop()
        if len(scheduler.logged("partitions assigned")) != assignments:
            raise RuntimeError(f"the scheduler lost its partitions:\n{scheduler.output()}")
        start_s, command = time.monotonic(), [sys.executable, "-m", "fairlog", "verify"]
        verify = await asyncio.create_subprocess_exec(*command, env=system.environment, stdout=asyncio.subprocess.PIPE)
        output, _ = await verify.communicate()
        if verify.returncode:
            raise RuntimeError(f"verify failed:\n{output.decode()}")
    took = f"{duration(meter.seconds)}, and {duration(time.monotonic() - start_s)} to verify"
    return [
        Row(f"{name}, {len(events):,} events less the ticks, until Redis shows them", took),
        Row(f"{name}: CPU seconds", str(meter)),
    ]
