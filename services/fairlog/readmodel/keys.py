"""Where things are in Redis, and the bookkeeping that is stored beside the views."""

from functools import lru_cache
from urllib.parse import quote

from msgspec import Struct

LAYOUT = 1  # part of every key: raise it when keys or views change, and a new view is built beside the old one
WORKLOADS = "workloads"  # the table whose values are `stored_workload`s

# A Redis that is full may evict any key, though only whole. So each key vouches for the next: without `log` there is no
# view; `log` has a mark while `pools` and `homes` should exist, and one for each `owned` set; and those list the rest.
HOLES = """
local log, positions, pulses, pools, homes = unpack(KEYS)
local owned_by = ARGV[1]
local function lacks_pools()
  return redis.call('HEXISTS', log, 'pools') == 1 and redis.call('EXISTS', pools, homes) < 2
end
local function lacks_owned(partition)
  return redis.call('HEXISTS', log, 'owned:' .. partition) > redis.call('EXISTS', owned_by .. partition)
end
local function lacks(partition, key)
  return redis.call('EXISTS', key) == 0 and redis.call('SISMEMBER', owned_by .. partition, key) == 1
end
"""


class Position(Struct, frozen=True, kw_only=True):
    """The view shows a ledger partition up to `offset`, unless it is not `ready`: then it is being rebuilt.

    Every write replaces `stamp`, and succeeds only if it names the stamp before.
    """

    stamp: str
    ready: bool
    offset: int
    end_offset: int
    ended_after_ms: int


class Keys:
    """Users' text is percent-encoded, so that no two names share a key."""

    def __init__(self, topic_prefix: str) -> None:
        self.root = f"{_escaped(topic_prefix)}:view{LAYOUT}:"
        # hash: `id` and `partitions` of the topics that the view was built from, and the marks that HOLES reads
        self.log = self.root + "log"
        self.positions = self.root + "positions"  # hash: partition -> Position
        self.pulses = self.root + "pulses"  # hash: partition -> the second of its last write, by Redis's clock
        self.pools = self.root + "pools"  # hash: pool -> PoolView
        self.homes = self.root + "homes"  # hash: pool -> partition
        self.owned = self.root + "owned:"  # and a partition; set: the keys below that belong to it
        self.shared = (self.log, self.positions, self.pulses, self.pools, self.homes)

    def of_pool(self, pool: str) -> str:
        """How all the keys of a pool begin."""
        return f"{self.root}pool:{_escaped(pool)}:"

    def table(self, pool: str, table: str) -> str:
        """A hash: key -> view."""
        return self.of_pool(pool) + table

    def index(
        self, pool: str, state: str, queue: str | None = None, user: str | None = None, group: str | None = None
    ) -> str:
        """A sorted set of the `namespace/name` of the workloads that pass these filters."""
        filters = {"queue": queue, "user": user, "group": group}
        named = "".join(f":{label}={_escaped(text)}" for label, text in filters.items() if text is not None)
        return self.table(pool, f"index:{state}{named}")

    def line(self, pool: str, cluster_queue: str) -> str:
        """A sorted set whose members are a `rank_text` followed by `namespace/name`."""
        return self.table(pool, f"line:{_escaped(cluster_queue)}")


def rank_text(priority: int, uid: int) -> str:
    """32 characters that sort as a line does. A score would not do: it is exact only to 2^53."""
    return f"{2**63 - 1 - priority:016x}{uid:016x}"


def stored_workload(json: str, line: str | None, rank: str) -> str:
    """The view, after two words from which a script finds its place in line without parsing it."""
    return f"  {json}" if line is None else f"{_escaped(line)} {rank} {json}"


@lru_cache(maxsize=16_384)
def _escaped(text: str) -> str:
    return quote(text, safe="")
