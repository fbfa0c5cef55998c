"""Ledger lines into a real Redis, through the projector's own code but with no broker."""

import json
from contextlib import asynccontextmanager

import redis

from fairlog.engine.pool import Pool
from fairlog.projector.projection import Projection
from fairlog.projector.view import View
from fairlog.readmodel.connection import connect
from fairlog.readmodel.store import Store
from fairlog.service.health import Health, Outage
from fairlog.settings import Settings
from fairlog_schemas.records import read_record
from tests.readmodel.histories import START_MS

LOG = "log-1"


class Projected:
    def __init__(self, store):
        self.store = store
        self.projection = Projection(store.keys)
        self.view = None

    async def claim(self):
        seen, found = await self.store.position(0)
        await self.store.start_log(seen, LOG, 1)
        self.view = View(self.store, Outage("Redis", Health()), LOG, 0, found if seen == LOG else None)
        await self.view.hold(self.projection.offset)

    async def rebuild(self):
        await self.claim()
        await self.view.rebuild(self.projection, self.projection.offset)

    def apply(self, lines):
        for line in lines:
            self.projection.take([(json.loads(line)["pool"], line, self.projection.offset + 1)])

    async def show(self, lines=(), behind=0):
        self.apply(lines)
        await self.view.update(self.projection, self.projection.offset + behind)


@asynccontextmanager
async def projected(settings):
    async with connect(settings, 30) as connection:
        result = Projected(Store(connection))
        await result.rebuild()
        yield result


def settings_for(redis_url, prefix="fairlog"):
    return Settings(redis_url=redis_url, topic_prefix=prefix)


def decided(events, pool=None, start_ms=START_MS):
    """The ledger of these events, a second apart. None may be rejected."""
    pool, lines = pool or Pool("default"), []
    for event in events:
        entry, line = pool.decide(read_record(json.dumps(event).encode()), max(start_ms, pool.time_ms + 1000))
        assert not entry.refusal, entry.refusal
        lines.append(line)
    return lines


def dump(redis_url, prefix="fairlog"):
    """All that Redis holds of a view, less the positions."""
    found = {}
    with redis.Redis.from_url(redis_url, decode_responses=True) as client:
        for key in client.scan_iter(f"{prefix}:*", count=10_000):
            name, kind = key.removeprefix(prefix), client.type(key)
            if kind == "set":
                found[name] = {member.removeprefix(prefix) for member in client.smembers(key)}
            elif not key.endswith((":positions", ":pulses")):
                found[name] = client.hgetall(key) if kind == "hash" else client.zrange(key, 0, -1)
    return found
