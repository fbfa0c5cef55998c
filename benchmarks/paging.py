"""A page of workloads through the API, with few and with many waiting. It starts its own Kafka, Redis and services."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import httpx

from benchmarks.results import Options, Row, compared
from benchmarks.rig import Event, queues, quotas
from fairlog.log.publisher import publish
from fairlog.settings import Settings
from fairlog.stack.child import Child
from fairlog.stack.kafka import KafkaCluster
from fairlog.stack.members import FAIRLOG, why_not_ready
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog.stack.redis import RedisServer
from fairlog_schemas.codec import encode
from fairlog_schemas.records import read_record

FEW, MANY = 5_000, 500_000
_ROUNDS = 40
_PAGE = 100
_USERS = 10
PATIENCE_S = 3600


def paging(options: Options) -> Iterator[Row]:
    few, many = options.scaled(FEW), options.scaled(MANY)
    yield compared(f"A page of workloads, {few:,} → {many:,} waiting", *run(few, many), at_most=2)


def run(few: int = FEW, many: int = MANY) -> tuple[float, float]:
    """Seconds for a page. Each size has a system of its own, and the two take turns."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="fairlog-paging-")))
        kafka = stack.enter_context(KafkaCluster(folder / "kafka")).bootstrap_servers
        systems = [
            (stack.enter_context(loaded_api(folder / str(size), kafka, _events(size), size)), size)
            for size in (few, many)
        ]
        rounds = [[_seconds_per_page(http, size) for http, size in systems] for _ in range(_ROUNDS + 1)]
    few_s, many_s = (median(times) for times in zip(*rounds[1:], strict=True))
    return few_s, many_s


def _seconds_per_page(http: httpx.Client, waiting: int) -> float:
    """The mean of the first page, one in the middle, one user's, and the head of a line."""
    filters: tuple[dict[str, str], ...] = (
        {},
        {"after": f"waiting:default/{_name(waiting // 2)}"},
        {"user": "u3"},
        {"line": "q0"},
    )
    start_s = perf_counter()
    for each in filters:
        http.get("/v1/pools/default/workloads", params={"limit": _PAGE, **each}).raise_for_status()
    return (perf_counter() - start_s) / len(filters)


@contextmanager
def loaded_api(
    folder: Path, kafka: str, events: Iterable[Event], waiting: int, archive: Path | None = None
) -> Iterator[httpx.Client]:
    """A system of its own, once it shows that so many of the events' workloads wait."""
    with ExitStack() as stack:
        env = {name: value for name, value in os.environ.items() if not name.startswith("FAIRLOG_")} | {
            "FAIRLOG_KAFKA": kafka,
            "FAIRLOG_REDIS": stack.enter_context(RedisServer(folder / "redis")).url,
            "FAIRLOG_TOPIC_PREFIX": f"paging-{waiting}",
            "FAIRLOG_PARTITIONS": "1",
        }
        env |= {"FAIRLOG_ARCHIVE": str(archive)} if archive else {}
        port = free_port()
        api = ["api", "--port", str(port), "--rate", "100000"]
        for name, *options in (["scheduler"], ["projector"], *([["archiver"]] if archive else []), api):
            child = Child(name, [*FAIRLOG, name, *options], folder / f"{name}.log", env)
            child.launch()
            stack.callback(child.stop)
        asyncio.run(publish(Settings.from_environment(env), (read_record(encode(each)) for each in events)))
        child.wait_until(lambda: why_not_ready(port) is None)
        http = stack.enter_context(httpx.Client(base_url=f"http://{LOOPBACK}:{port}", trust_env=False, timeout=60))
        child.wait_until(lambda: _waiting(http) == waiting, PATIENCE_S)
        yield http


def _waiting(http: httpx.Client) -> int:
    sleep(0.5)  # the services need the processors
    return sum(pool["workloads"]["waiting"] for pool in http.get("/v1/pools").json().get("items", ()))


def _events(waiting: int) -> Iterator[Event]:
    yield from queues(1, quotas=quotas(cpu=0))
    for index in range(waiting):
        work = {"name": _name(index), "user": f"u{index % _USERS}", "pod_sets": [{"requests": {"cpu": 1}}]}
        yield {"type": "workload.submitted", "queue": "q0", **work}


def _name(index: int) -> str:
    return f"w{index:07}"
