"""Events for the live benchmarks, and a sender that takes little of the cores from what is measured."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import count, islice

from benchmarks.rig import Event, queues, quotas
from fairlog.log.names import Names, home_partition
from fairlog.log.writer import Destination, Message, open_writer
from fairlog.settings import Settings
from fairlog_schemas.codec import encode

Keyed = tuple[str, bytes]  # a pool, and an event's JSON
Send = Callable[[Iterable[Keyed]], Awaitable[None]]
_QUEUES = 10
_USERS = 50
_EVENTS_PER_WRITE = 3000


def keyed(event: Event, pool: str = "default") -> Keyed:
    return pool, encode({**event, "pool": pool})


def submission(name: str, queue: str, cpus: int = 1, **fields: object) -> Event:
    pod_sets = [{"requests": {"cpu": cpus}}]
    return {"type": "workload.submitted", "id": f"+{name}", "name": name, "queue": queue, "pod_sets": pod_sets} | fields


def churn(pool: str = "default", live: int = 2000) -> Iterator[Keyed]:
    """For ever: ten full queues, with as many waiting as running, in which one finishes for each that arrives."""
    yield from (keyed(event, pool) for event in queues(_QUEUES, quotas=quotas(cpu=live // _QUEUES // 2)))
    for number in count():
        yield keyed(submission(f"w{number}", f"q{number % _QUEUES}", user=f"u{number % _USERS}"), pool)
        if number >= live:
            yield keyed({"type": "workload.finished", "id": f"-w{number - live}", "name": f"w{number - live}"}, pool)


def churn_in_turns(pools: Iterable[str], live: int) -> Iterator[Keyed]:
    return (event for turn in zip(*(churn(pool, live) for pool in pools), strict=True) for event in turn)


@asynccontextmanager
async def sender(settings: Settings) -> AsyncIterator[Send]:
    topic = Names(settings).events

    async def send(events: Iterable[Keyed]) -> None:
        rest = iter(events)
        while some := list(islice(rest, _EVENTS_PER_WRITE)):
            messages: dict[Destination, list[Message]] = defaultdict(list)
            for pool, value in some:
                messages[topic, home_partition(pool, settings.partitions)].append((pool.encode(), value, ()))
            await writer.write(messages)

    async with open_writer(settings) as writer:
        yield send
