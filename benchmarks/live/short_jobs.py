"""Many short commands, from their submission to their end, on executors that have only the API."""

import asyncio
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import aclosing

from benchmarks.live.stack import PATIENCE_S, Meter, Servers, System, on_servers
from benchmarks.results import Options, Row, duration
from fairlog.client import connect
from fairlog.log.ledger import read_ledger
from fairlog.stack.child import Child
from fairlog.stack.members import why_not_ready
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog_schemas.decisions import Admitted, Ended, Released
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.times import parse_time

JOBS, SLOTS, NODES = 1000, 50, 2
_FAIRLOG = (sys.executable, "-m", "fairlog")
_POLICY = (
    {"type": "pool.set", "nodes": True},
    {"type": "cluster_queue.set", "name": "all"},
    {"type": "local_queue.set", "name": "main", "cluster_queue": "all"},
)
_JOB = {
    "type": "workload.submitted",
    "queue": "main",
    "executor": "local",
    "payload": {"command": ["sleep", "1"]},
    "pod_sets": [{"requests": {"cpu": 1}}],
}


def short_jobs(options: Options) -> Iterator[Row]:
    yield from on_servers(lambda servers: _measure(servers, options.scaled(JOBS)))


async def _measure(servers: Servers, jobs: int) -> list[Row]:
    async with servers.system() as system:
        await system.start("scheduler", "projector")
        async with connect(system.environment) as client, asyncio.timeout(PATIENCE_S):
            await client.send(_POLICY)
            _start_executors(system)
            while (await system.shown(1)).nodes < NODES:  # noqa: ASYNC110 - other processes
                await asyncio.sleep(0.2)
            meter = Meter(system)
            await client.publish({**_JOB, "name": f"job-{number}"} for number in range(jobs))
            times_s = await _follow(system, jobs)
            meter.stop()
    whole_s, needed_s = max(times_s["ended"]) - min(times_s["admitted"]), -(-jobs // SLOTS)
    return [
        Row(
            f"{jobs:,} one-second jobs on {SLOTS} slots",
            f"{duration(whole_s)} for {needed_s} s",
            whole_s / needed_s,
            1.25,
        ),
        Row("- median from admission to its claim", duration(statistics.median(times_s["claim"]))),
        Row(
            "- median from the claim to the release, beyond the second", duration(statistics.median(times_s["run"]) - 1)
        ),
        Row("- CPU seconds, less those of the commands and their keepers", str(meter)),
    ]


def _start_executors(system: System) -> None:
    port = free_port()
    api = Child("api", [*_FAIRLOG, "api", "--port", str(port)], system.folder / "api.log", system.environment)
    system.launch(api)
    api.wait_until(lambda: why_not_ready(port) is None)
    environment = system.environment | {"FAIRLOG_URL": f"http://{LOOPBACK}:{port}", "FAIRLOG_HOME": str(system.folder)}
    for number in range(NODES):
        command = [*_FAIRLOG, "executor", "--node", f"n{number}", "--capacity", f"cpu={SLOTS // NODES}"]
        system.launch(Child("executors", command, system.folder / f"n{number}.log", environment))


async def _follow(system: System, jobs: int) -> dict[str, list[float]]:
    """By the ledger's own times."""
    times_s: defaultdict[str, list[float]] = defaultdict(list)
    async with aclosing(read_ledger(system.settings, pool="default", follow=True)) as batches:
        while len(times_s["ended"]) < jobs:
            for entry in (decode_entry(line.line) for line in await anext(batches)):
                now_s = parse_time(entry.time) / 1000
                for decision in entry.decisions:
                    if isinstance(decision, Admitted):
                        times_s["admitted"].append(now_s)
                    elif isinstance(decision, Released):
                        started_s = parse_time(decision.started or "") / 1000
                        times_s["claim"].append(started_s - parse_time(decision.spans[0].start) / 1000)
                        times_s["run"].append(now_s - started_s)
                    elif isinstance(decision, Ended):
                        if decision.outcome != "succeeded":
                            raise RuntimeError(f"{decision.workload} has {decision.outcome}: {decision.reason}")
                        times_s["ended"].append(now_s)
    return times_s
