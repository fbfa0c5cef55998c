"""The end of each pod's output, so that it can be read from anywhere, also when its machine is dead."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from fairlog.heartbeats.roll import key_root
from fairlog.heartbeats.wire import Heartbeat, OutputSource
from fairlog.readmodel.connection import Connection
from fairlog.settings import Settings
from fairlog_schemas.codec import decoder, encode

POD_BYTES = 4 << 20
POOL_BYTES = 128 << 20
_BOOKKEEPING_BYTES = 1024  # about what Redis needs for a pod that has written nothing

# A workload's name has a hash of its pods' headers, and each pod a string. `ages` and `sizes` bound the pool's total.
_BOOKS = """
local ages, sizes = unpack(KEYS)
local function resize(text, size)
  local change = size - (redis.call('HGET', sizes, text) or 0)
  if size > 0 then redis.call('HSET', sizes, text, size) else redis.call('HDEL', sizes, text) end
  return redis.call('HINCRBY', sizes, 'total', string.format('%d', change))
end
local function drop(text)
  local headers, pod = string.match(text, '(%S+) (%S+)')
  redis.call('DEL', text)
  redis.call('ZREM', ages, text)
  redis.call('HDEL', headers, 'writer ' .. pod, 'start ' .. pod, 'header ' .. pod)
  return resize(text, 0)
end
"""
_APPEND = """
local keep_s, pod_bytes, pool_bytes, bookkeeping, writer = unpack(cmsgpack.unpack(ARGV[1]))
local now = redis.call('TIME')
for at = 2, #ARGV, 2 do
  local headers, pod, is_assigned, header, offset = unpack(cmsgpack.unpack(ARGV[at]))
  local text, data = headers .. ' ' .. pod, ARGV[at + 1]
  local known, start = unpack(redis.call('HMGET', headers, 'writer ' .. pod, 'start ' .. pod))
  if is_assigned or known == writer then
    local kept = offset - (start or offset)
    local size = redis.call('STRLEN', text)
    if kept <= 0 or kept > size then
      start, size = offset, #data
      redis.call('SET', text, data)
    else
      if kept < size then redis.call('SET', text, redis.call('GETRANGE', text, 0, kept - 1)) end
      size = redis.call('APPEND', text, data)
    end
    if size > pod_bytes * 1.25 then
      redis.call('SET', text, redis.call('GETRANGE', text, size - pod_bytes, -1))
      start, size = start + size - pod_bytes, pod_bytes
    end
    redis.call('HSET', headers, 'writer ' .. pod, writer, 'start ' .. pod, start, 'header ' .. pod, header)
    redis.call('EXPIRE', text, keep_s)
    if redis.call('TTL', headers) < keep_s then redis.call('EXPIRE', headers, keep_s) end
    redis.call('ZADD', ages, now[1] + now[2] / 1e6, text)
    local total = resize(text, size + bookkeeping)
    while total > pool_bytes do
      local oldest = redis.call('ZPOPMIN', ages)[1]
      if not oldest then redis.call('DEL', sizes) break end
      total = drop(oldest)
    end
  end
end
"""
_ERASE = "for _, text in ipairs(ARGV) do drop(text) end"
_LIST = """
local found, fields = {}, redis.call('HGETALL', KEYS[1])
for at = 1, #fields, 2 do
  local pod = string.match(fields[at], '^header (.*)')
  if pod and redis.call('EXISTS', KEYS[1] .. ' ' .. pod) == 1 then
    table.insert(found, {pod, fields[at + 1], redis.call('HGET', KEYS[1], 'start ' .. pod)})
  end
end
return found
"""
_READ = """
local headers, pod, after, most = KEYS[1], unpack(ARGV)
local start = tonumber(redis.call('HGET', headers, 'start ' .. pod) or after)
local from = math.max(after - start, 0)
return {start + from, redis.call('GETRANGE', headers .. ' ' .. pod, from, from + most - 1)}
"""


class Header(Struct, frozen=True, kw_only=True):
    source: OutputSource
    executor: str
    node: str | None
    host: str
    end: int
    is_closed: bool


class Stored(NamedTuple):
    """One pod's output, of which the bytes from `start` to the header's `end` are here."""

    key: str
    header: Header
    start: int


class Outputs:
    def __init__(self, connection: Connection, settings: Settings, pool: str) -> None:
        self._connection = connection
        self._root = key_root(settings, pool)
        self._books = [self._root + "ages", self._root + "sizes"]

    async def append(self, beat: Heartbeat, executor: str, are_assigned: Sequence[bool]) -> None:
        """A chunk of a pod that is not assigned to the sender any more is taken only if the sender began that file."""
        node = beat.name if beat.node else None
        writer = f"node/{node}" if node else f"named/{executor}"
        arguments = [msgspec.msgpack.encode([beat.keep_output_s, POD_BYTES, POOL_BYTES, _BOOKKEEPING_BYTES, writer])]
        for chunk, is_assigned in zip(beat.output, are_assigned, strict=True):
            source, end = chunk.source, chunk.offset + len(chunk.data)
            header = Header(
                source=source, executor=executor, node=node, host=beat.host, end=end, is_closed=chunk.is_last
            )
            headers = self._headers(f"{source.namespace}/{source.name}")
            pod = f"{executor}/{source.uid}/{source.attempt}/{source.pod}"
            arguments += [
                msgspec.msgpack.encode([headers, pod, is_assigned, encode(header).decode(), chunk.offset]),
                chunk.data,
            ]
        await self._connection.run(_BOOKS + _APPEND, self._books, arguments)

    async def erase(self, workload: str, last_uid: int) -> None:
        """Of all that have had this `namespace/name`, up to that uid."""
        pods = [each.key for each in await self.of_workload(workload) if each.header.source.uid <= last_uid]
        await self._connection.run(_BOOKS + _ERASE, self._books, [f"{self._headers(workload)} {pod}" for pod in pods])

    async def of_workload(self, workload: str) -> list[Stored]:
        """Of all that have had this `namespace/name`."""
        found = await self._connection.run(_LIST, [self._headers(workload)], ())
        return [Stored(key.decode(), decoder(Header).decode(header), int(start)) for key, header, start in found]

    async def read(self, workload: str, stored: Stored, after: int, most_bytes: int) -> tuple[int, bytes]:
        """The offset from which it could read, and the bytes there."""
        offset, data = await self._connection.run(_READ, [self._headers(workload)], (stored.key, after, most_bytes))
        return offset, data

    def _headers(self, workload: str) -> str:
        return f"{self._root}output:{workload}"
