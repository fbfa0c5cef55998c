"""What questions cost as one pool's history grows tenfold, and what its archive takes.

The entries are decided here and written to the ledger topic, since their times must span months.
"""

import asyncio
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

from benchmarks.live.stack import Servers, Service, System, on_servers
from benchmarks.results import Options, Row, compared
from fairlog.archive.files import KINDS, folder_of, open_archive
from fairlog.engine.pool import Pool
from fairlog.log.entries import entry_messages
from fairlog.log.names import Names, home_partition
from fairlog.log.writer import open_writer
from fairlog.settings import ArchiveSettings
from fairlog_schemas.records import read_record
from fairlog_schemas.times import format_time, parse_time

_START_MS = parse_time("2020-01-01T00:00:00Z")
_MONTH_MS = 30 * 86_400_000
_QUEUES, _USERS, _LIVE = 10, 100, 60


def archive(options: Options) -> list[Row]:
    return on_servers(lambda servers: _measure(servers, options))


async def _measure(servers: Servers, options: Options) -> list[Row]:
    small, segment = options.scaled(200_000), options.scaled(20_000)
    step_ms, folder = _MONTH_MS // small, servers.folder / "archive"
    async with servers.system() as system:
        system.environment["FAIRLOG_ARCHIVE"] = str(folder)
        pool, costs = Pool("default"), []
        lines = (
            pool.decide(read_record(json.dumps(each).encode()), _START_MS + pool.seq * step_ms)[1] for each in _events()
        )
        limits = ("--segment-entries", str(segment), "--seal-after", "36500d")
        system.launch(archiver := Service("archiver", system.folder, system.environment, *limits))
        for size in (small, 10 * small):
            await _write(system, islice(lines, size + segment // 2 - pool.seq))  # half a segment stays in Kafka
            while open_archive(ArchiveSettings(str(folder))).catalog("default").end.last < size:
                if not archiver.running:
                    raise RuntimeError(archiver.describe_exit())
                await asyncio.sleep(2)
            middle = size // 2 + segment // 2
            costs.append({name: _least_cpu_s(system, words) for name, words in _questions(pool, middle).items()})
            if size == small:
                rows = [_verify_rate(system, folder, size, processes) for processes in (1, 2)]
        sizes = f"{small:,} → {10 * small:,} entries"
        rows += [
            compared(f"CPU time of {name}, {sizes}", costs[0][name], costs[1][name], at_most=2) for name in costs[0]
        ]
        return [*rows, _bytes_per_entry(folder, 10 * small)]


def _events() -> Iterator[dict[str, Any]]:
    """Each job is submitted, waits, starts and finishes."""
    quotas = [{"flavor": "f", "resources": {"gpu": {"nominal": 4}, "cpu": {"nominal": 100}}}]
    setup: list[dict[str, Any]] = [{"type": "flavor.set", "name": "f"}]
    for name in (f"q{number}" for number in range(_QUEUES)):
        setup.append({"type": "cluster_queue.set", "name": name, "quotas": quotas})
        setup.append({"type": "local_queue.set", "name": name, "cluster_queue": name})
    yield {"type": "batch", "events": setup}
    for job in count():
        yield {
            "type": "workload.submitted",
            "name": f"job-{job}",
            "queue": f"q{job % _QUEUES}",
            "user": f"u{job % _USERS}",
            "pod_sets": [{"requests": {"gpu": 1, "cpu": 1 + job % 7}}],
            "payload": {"command": ["python", "train.py", f"--seed={job}"]},
        }
        if job >= _LIVE // 2:
            yield {"type": "workload.started", "name": f"job-{job - _LIVE // 2}"}
        if job >= _LIVE:
            yield {"type": "workload.finished", "name": f"job-{job - _LIVE}"}


def _questions(pool: Pool, seq: int) -> dict[str, list[str]]:
    job, month = f"job-{seq // 3}", [format_time(pool.time_ms - _MONTH_MS), format_time(pool.time_ms)]
    return {
        "the last month's bill": ["usage", "--since", month[0], "--until", month[1]],
        "one workload's history": ["history", "workload", job],
        "its timeline": ["explain", job, "--timeline"],
        "a user's history": ["history", "user", "u7"],
        "`get queues --at`": ["get", "queues", "--at", str(seq)],
    }


async def _write(system: System, lines: Iterator[bytes]) -> None:
    place = (Names(system.settings).ledger, home_partition("default", system.settings.partitions))
    async with open_writer(system.settings) as writer:
        while some := list(islice(lines, 2000)):
            await writer.write({place: [message for line in some for message in entry_messages("default", line)]})


def _run(system: System, words: list[str]) -> float:
    """Its CPU seconds, with its start."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "fairlog", *words], env=system.environment, stdout=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _least_cpu_s(system: System, words: list[str]) -> float:
    return min(_run(system, words) for _ in range(2))


def _verify_rate(system: System, folder: Path, entries: int, processes: int) -> Row:
    start_s = time.monotonic()
    cpu_s = _run(system, ["verify", "--from", str(folder), "--processes", str(processes)])
    rate = entries / (time.monotonic() - start_s)
    return Row(f"`verify --processes {processes}`", f"{rate:,.0f} entries/s, in {cpu_s:.0f} s of CPU time")


def _bytes_per_entry(folder: Path, entries: int) -> Row:
    sizes = {
        kind: sum(each.stat().st_size for each in (folder / folder_of("default", kind)).iterdir()) for kind in KINDS
    }
    parts = ", ".join(f"{kind} {size / entries:.1f}" for kind, size in sizes.items())
    return Row("Bytes of the archive for each entry", f"{sum(sizes.values()) / entries:.0f} ({parts})")
