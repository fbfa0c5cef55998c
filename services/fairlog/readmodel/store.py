"""Writing the view. Values and their position change in one script, and only from the position expected."""

from collections.abc import Iterable, Sequence

import msgspec

from fairlog.readmodel.connection import Connection
from fairlog.readmodel.keys import HOLES, Position

_MOST_ARGUMENTS = 4000  # Lua unpacks at most 8,000; even, so that pairs stay together

_WIPE = """
local function wipe(owned)
  for _, key in ipairs(redis.call('SMEMBERS', owned)) do redis.call('UNLINK', key) end
  redis.call('UNLINK', owned)
end
"""
_START_LOG = (
    _WIPE
    + """
local seen, log, partitions, owned = unpack(ARGV)
local stored = redis.call('HGET', KEYS[1], 'id') or ''
if stored == log then return 1 end
if stored ~= seen then return 0 end
for _, partition in ipairs(redis.call('HKEYS', KEYS[2])) do wipe(owned .. partition) end
redis.call('UNLINK', unpack(KEYS))
redis.call('HSET', KEYS[1], 'id', log, 'partitions', partitions)
return 1
"""
)
_WRITE = (
    HOLES
    + _WIPE
    + """
local _, log_id, partition, before, position, torn, wiping, cursor = unpack(ARGV)
local owned, owned_mark = owned_by .. partition, 'owned:' .. partition
if redis.call('HGET', log, 'id') ~= log_id then return 'moved' end
local stored = redis.call('HGET', positions, partition)
if stored == position then return cursor end -- sent again after a lost reply
local shown = stored and cjson.decode(stored) or {stamp = ''}
if shown.stamp ~= before then return 'moved' end

if lacks_pools() then
  redis.call('UNLINK', positions, pools, homes)
  redis.call('HDEL', log, 'pools')
  return 'holed'
end
if lacks_owned(partition) then
  redis.call('HDEL', positions, partition)
  redis.call('HDEL', log, owned_mark)
  return 'holed'
end

-- Redis does not undo a script that fails, so the view counts as unbuilt until the last line.
redis.call('HSET', positions, partition, torn)
local now = redis.call('TIME')[1]
if wiping == '1' then
  wipe(owned)
  local all = redis.call('HGETALL', homes)
  for i = 1, #all, 2 do
    if all[i + 1] == partition then
      redis.call('HDEL', homes, all[i])
      redis.call('HDEL', pools, all[i])
    end
  end
elseif shown.ready and redis.call('HGET', pulses, partition) ~= now then
  -- Each second, look for some more of the keys that no write may touch.
  local some
  cursor, some = unpack(redis.call('SSCAN', owned, cursor, 'COUNT', 1000))
  for _, key in ipairs(some) do
    if redis.call('EXISTS', key) == 0 then return 'holed' end
  end
end
local commands, summaries = unpack(cmsgpack.unpack(ARGV[9]))
for _, step in ipairs(commands) do
  local command, keys, arguments = unpack(step)
  local adds = command == 'HSET' or command == 'ZADD'
  for _, key in ipairs(keys) do
    if lacks(partition, key) then return 'holed' end
    redis.call(command, key, unpack(arguments))
    if not adds and redis.call('EXISTS', key) == 0 then redis.call('SREM', owned, key) end
  end
  if adds then redis.call('SADD', owned, unpack(keys)) end
end
for pool, summary in pairs(summaries) do
  redis.call('HSET', pools, pool, summary)
  redis.call('HSET', homes, pool, partition)
end
for mark, key in pairs({pools = pools, [owned_mark] = owned}) do
  if redis.call('EXISTS', key) == 1 then redis.call('HSET', log, mark, 1) else redis.call('HDEL', log, mark) end
end
redis.call('HSET', pulses, partition, now)
redis.call('HSET', positions, partition, position)
return cursor
"""
)
_POSITION = "return {redis.call('HGET', KEYS[1], 'id'), redis.call('HGET', KEYS[2], ARGV[1])}"
_SCAN = "return redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 10000)"


class ViewMovedError(Exception):
    """Redis does not hold the position that the write expected, so nothing was written."""


class ViewHoledError(ViewMovedError):
    """Redis has lost a key of the view, which now counts as unbuilt."""


class Writes:
    """Changes to make in one step, in order."""

    def __init__(self) -> None:
        self.commands: list[tuple[str, Sequence[str], list[str]]] = []
        self.pools: dict[str, str] = {}

    def put(self, table: str, values: dict[str, str]) -> None:
        self._queue("HSET", (table,), [text for pair in values.items() for text in pair])

    def drop(self, table: str, keys: list[str]) -> None:
        self._queue("HDEL", (table,), keys)

    def add(self, indexes: Sequence[str], members: list[str]) -> None:
        scored = ["0"] * (2 * len(members))
        scored[1::2] = members
        self._queue("ZADD", indexes, scored)

    def remove(self, indexes: Sequence[str], members: list[str]) -> None:
        self._queue("ZREM", indexes, members)

    def delete(self, keys: list[str]) -> None:
        self.commands.append(("UNLINK", keys, []))

    def extend(self, later: "Writes") -> None:
        self.commands += later.commands
        self.pools |= later.pools

    def _queue(self, command: str, keys: Sequence[str], arguments: list[str]) -> None:
        for start in range(0, len(arguments), _MOST_ARGUMENTS):
            self.commands.append((command, keys, arguments[start : start + _MOST_ARGUMENTS]))


class Store:
    """Any method may be called again after an UnavailableError, whether or not Redis had acted."""

    def __init__(self, connection: Connection) -> None:
        self.keys = connection.keys
        self._connection = connection
        self._patrols: dict[int, bytes] = {}  # by partition, where the search for lost keys goes on

    async def position(self, partition: int) -> tuple[str, Position | None]:
        """The id of the log that the view belongs to ("" if there is no view), and the partition's position."""
        log, position = await self._connection.run(_POSITION, self.keys.shared, [partition])
        return (log or b"").decode(), msgspec.json.decode(position, type=Position) if position else None

    async def start_log(self, seen: str, log: str, partitions: int) -> None:
        """Replace the view of the log `seen` by an empty one of `log`."""
        if not await self._connection.run(_START_LOG, self.keys.shared, [seen, log, partitions, self.keys.owned]):
            raise ViewMovedError

    async def write(
        self, log: str, partition: int, before: str, position: Position, writes: Writes, *, wipe: bool = False
    ) -> None:
        """`before` is the stamp that must be stored, or "" for none. `wipe` first drops all of the partition's view."""
        torn = msgspec.structs.replace(position, ready=False, stamp="torn")
        reply = await self._connection.run(
            _WRITE,
            self.keys.shared,
            [
                self.keys.owned,
                log,
                partition,
                before,
                msgspec.json.encode(position),
                msgspec.json.encode(torn),
                int(wipe),
                self._patrols.get(partition, 0),
                msgspec.msgpack.encode((writes.commands, writes.pools)),  # far quicker than as many arguments
            ],
        )
        if reply == b"moved":
            raise ViewMovedError
        if reply == b"holed":
            raise ViewHoledError
        self._patrols[partition] = reply

    async def keys_of(self, pools: Iterable[str]) -> list[str]:
        """Found by a search of all Redis, since the set that lists them may have been evicted."""
        beginnings, found, cursor = tuple(map(self.keys.of_pool, pools)), set[str](), b""
        while beginnings and cursor != b"0":
            cursor, some = await self._connection.run(_SCAN, [], [cursor or 0, f"{self.keys.root}*"])
            found.update(key.decode() for key in some)
        return sorted(key for key in found if key.startswith(beginnings))
