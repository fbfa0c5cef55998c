"""Writing the view. Values and their position change in one script, and only from the position expected."""

from collections.abc import Sequence

import msgspec

from fairlog.readmodel.connection import Connection
from fairlog.readmodel.keys import Position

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
    _WIPE
    + """
local log_key, positions, pulses, pools, homes, owned = unpack(KEYS)
local log, partition, before, position, torn, wiping = unpack(ARGV)
if redis.call('HGET', log_key, 'id') ~= log then return 0 end
local stored = redis.call('HGET', positions, partition)
if stored == position then return 1 end -- sent again after a lost reply
if (stored and cjson.decode(stored).stamp or '') ~= before then return 0 end

-- Redis does not undo a script that fails, so the view counts as unbuilt until the last line.
redis.call('HSET', positions, partition, torn)
if wiping == '1' then
  wipe(owned)
  local all = redis.call('HGETALL', homes)
  for i = 1, #all, 2 do
    if all[i + 1] == partition then
      redis.call('HDEL', homes, all[i])
      redis.call('HDEL', pools, all[i])
    end
  end
end
local commands, summaries = unpack(cmsgpack.unpack(ARGV[7]))
for _, step in ipairs(commands) do
  local command, keys, arguments = unpack(step)
  local adds = command == 'HSET' or command == 'ZADD'
  if adds then redis.call('SADD', owned, unpack(keys)) end
  for _, key in ipairs(keys) do
    redis.call(command, key, unpack(arguments))
    if not adds and redis.call('EXISTS', key) == 0 then redis.call('SREM', owned, key) end
  end
end
for pool, summary in pairs(summaries) do
  redis.call('HSET', pools, pool, summary)
  redis.call('HSET', homes, pool, partition)
end
redis.call('HSET', pulses, partition, redis.call('TIME')[1])
redis.call('HSET', positions, partition, position)
return 1
"""
)


class ViewMovedError(Exception):
    """Redis does not hold the position that the write expected, so nothing was written."""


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
        self._start_log = connection.redis.register_script(_START_LOG)
        self._write = connection.redis.register_script(_WRITE)

    async def position(self, partition: int) -> tuple[str, Position | None]:
        """The id of the log that the view belongs to ("" if there is no view), and the partition's position."""
        with self._connection.explained():
            step = self._connection.redis.pipeline()
            step.hget(self.keys.log, "id")
            step.hget(self.keys.positions, str(partition))
            log, position = await step.execute()
        return (log or b"").decode(), msgspec.json.decode(position, type=Position) if position else None

    async def start_log(self, seen: str, log: str, partitions: int) -> None:
        """Replace the view of the log `seen` by an empty one of `log`."""
        keys = self.keys
        with self._connection.explained():
            if not await self._start_log(
                [keys.log, keys.positions, keys.pulses, keys.pools, keys.homes], [seen, log, partitions, keys.owned]
            ):
                raise ViewMovedError

    async def write(
        self, log: str, partition: int, before: str, position: Position, writes: Writes, *, wipe: bool = False
    ) -> None:
        """`before` is the stamp that must be stored, or "" for none. `wipe` first drops all of the partition's view."""
        keys = self.keys
        torn = msgspec.structs.replace(position, ready=False, stamp="torn")
        with self._connection.explained():
            if not await self._write(
                [keys.log, keys.positions, keys.pulses, keys.pools, keys.homes, f"{keys.owned}{partition}"],
                [
                    log,
                    partition,
                    before,
                    msgspec.json.encode(position),
                    msgspec.json.encode(torn),
                    int(wipe),
                    msgspec.msgpack.encode((writes.commands, writes.pools)),  # far quicker than as many arguments
                ],
            ):
                raise ViewMovedError

    async def evicts_keys(self) -> bool:
        """Whether Redis, when full, drops keys at will. That would leave holes that no position shows."""
        with self._connection.explained():
            memory = await self._connection.redis.info("memory")
        return bool(memory.get("maxmemory")) and str(memory.get("maxmemory_policy")).startswith("allkeys")
