"""Each executor's last heartbeat, in one hash for each pool."""

from typing import NamedTuple
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from fairlog.heartbeats.wire import Heartbeat, Share
from fairlog.readmodel.connection import Connection
from fairlog.settings import Settings
from fairlog_schemas.codec import decoder, encode

REPLY_TIMEOUT_S = 2
_BEAT = decoder(Heartbeat)
# A stamp is "MACHINE BOOT UPTIME". A node passes to another machine only once the first has been given up.
_SIGN = """
local roll, who, stamp, json = KEYS[1], unpack(ARGV)
local before, mark = unpack(redis.call('HMGET', roll, 'stamp:' .. who, 'mark:' .. who))
if before and stamp ~= '' then
  local machine, boot, uptime = string.match(stamp, '(%S+) (%S+) (%d+)')
  local old_machine, old_boot, old_uptime = string.match(before, '(%S+) (%S+) (%d+)')
  local is_overtaken = boot == old_boot and tonumber(uptime) < tonumber(old_uptime)
  if (machine ~= old_machine or is_overtaken) and not (mark and cjson.decode(mark).stamp == before) then
    return {0, redis.call('HGET', roll, 'beat:' .. who)}
  end
end
redis.call('HSET', roll, 'stamp:' .. who, stamp, 'beat:' .. who, json, 'time:' .. who, redis.call('TIME')[1])
return {1, mark}
"""
_READ = "return {redis.call('HGETALL', KEYS[1]), redis.call('TIME')[1]}"
_PROVE = "redis.call('SET', KEYS[1] .. ':proof', 1, 'EX', 60) "
_LAST = "return redis.call('HGET', KEYS[1], 'beat:node/' .. ARGV[1])"
_IF_UNCHANGED = """
local roll, who, stamp, old_mark, mark = KEYS[1], unpack(ARGV)
local now = redis.call('HMGET', roll, 'stamp:' .. who, 'mark:' .. who)
if (now[1] or '') ~= stamp or (now[2] or '') ~= old_mark then return 0 end
"""
_MARK = _IF_UNCHANGED + "redis.call('HSET', roll, 'mark:' .. who, mark) return 1"
_FORGET = _IF_UNCHANGED + "return redis.call('HDEL', roll, 'stamp:'..who, 'mark:'..who, 'beat:'..who, 'time:'..who)"


class Mark(Struct, frozen=True):
    """The node was given up after the heartbeat with this `stamp`. These `orders` stay given up when it is back."""

    stamp: str
    orders: tuple[str, ...]


class Record(Struct, frozen=True):
    """What is known of one executor. `silent_s` is by Redis's clock, so it is only for showing."""

    beat: Heartbeat | None = None
    stamp: str = ""
    silent_s: int | None = None
    mark: Mark | None = None

    @property
    def is_given_up(self) -> bool:
        return self.mark is not None and self.mark.stamp == self.stamp

    @property
    def shares(self) -> tuple[Share, ...]:
        return self.beat.node.shares if self.beat and self.beat.node else ()

    def has_given_up(self, order: str) -> bool:
        return self.mark is not None and order in self.mark.orders


class Records(NamedTuple):
    nodes: dict[str, Record]
    named: dict[str, Record]


class TakenError(Exception):
    """Another heartbeat holds the node's name."""

    def __init__(self, holder: Heartbeat) -> None:
        self.holder = holder


def key_root(settings: Settings, pool: str) -> str:
    return f"{quote(settings.topic_prefix, safe='')}:executors:{pool}:"


class Roll:
    def __init__(self, connection: Connection, settings: Settings, pool: str) -> None:
        self._connection = connection
        self._keys = [key_root(settings, pool) + "roll"]

    async def sign(self, beat: Heartbeat) -> Record:
        node, beat = beat.node, replace(beat, output=())
        who = f"{'node' if node else 'named'}/{beat.name}"
        stamp = f"{node.machine} {node.boot} {node.uptime_ms}" if node else ""
        is_stored, found = await self._connection.run(_SIGN, self._keys, (who, stamp, encode(beat)))
        if not is_stored:
            raise TakenError(_BEAT.decode(found))
        return Record(beat, stamp, 0, found and decoder(Mark).decode(found))

    async def last_of(self, node: str) -> Record:
        json = await self._connection.run(_LAST, self._keys, (node,))
        return Record(json and _BEAT.decode(json))

    async def read(self, *, only_if_writable: bool = False) -> Records:
        """A Redis that is full or a replica can be read, and takes no heartbeats."""
        flat, now_s = await self._connection.run(_PROVE * only_if_writable + _READ, self._keys, ())
        fields = dict(zip((field.decode() for field in flat[::2]), flat[1::2], strict=True))
        records = Records({}, {})
        for who in sorted({field.partition(":")[2] for field in fields}):
            beat, stamp, time_s, mark = (fields.get(f"{part}:{who}") for part in ("beat", "stamp", "time", "mark"))
            kind, _, name = who.partition("/")
            (records.nodes if kind == "node" else records.named)[name] = Record(
                beat and _BEAT.decode(beat),
                (stamp or b"").decode(),
                time_s and max(0, int(now_s) - int(time_s)),
                mark and decoder(Mark).decode(mark),
            )
        return records

    async def give_up(self, node: str, record: Record, orders: set[str]) -> Record | None:
        """The record as it then is, or None if it has changed since it was read."""
        mark = Mark(record.stamp, tuple(sorted(orders)))
        return replace(record, mark=mark) if await self._change(_MARK, node, record, encode(mark)) else None

    async def forget(self, node: str, record: Record) -> None:
        await self._change(_FORGET, node, record, b"")

    async def _change(self, script: str, node: str, record: Record, mark: bytes) -> bool:
        before = encode(record.mark) if record.mark else b""
        return bool(await self._connection.run(script, self._keys, (f"node/{node}", record.stamp, before, mark)))
