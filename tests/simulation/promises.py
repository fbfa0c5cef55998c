"""What must hold once the faults are over. The chaos run checks the same."""

import json
from collections import Counter

from fairlog.log.arrivals import MOST_LEAD_MS
from fairlog.projector.projection import Projection
from fairlog.projector.view import View
from fairlog.service.health import Health, Outage
from fairlog_schemas.times import parse_time


class BrokenPromiseError(AssertionError):
    pass


def require(holds, complaint):
    if not holds:
        raise BrokenPromiseError(complaint)


def check_once_and_in_order(sent, recorded):
    """`sent` holds lists of ids that must keep their order, and `recorded` is the ledger's ids."""
    wanted, found = Counter(one for ids in sent for one in ids), Counter(recorded)
    require(not wanted - found, f"events were lost: {list(wanted - found)[:5]}")
    require(not found - wanted, f"events were doubled: {list(found - wanted)[:5]}")
    places = {one: place for place, one in enumerate(recorded)}
    for ids in sent:
        require(ids == sorted(ids, key=places.get), f"events after {ids[0]} changed their order")


def check_no_time_ahead(lines, true_time_s):
    lead_ms = max((parse_time(json.loads(line)["time"]) for line in lines), default=0) - 1000 * true_time_s
    require(lead_ms <= MOST_LEAD_MS, f"a pool's time is {lead_ms // 1000} s ahead")


async def rebuild_view(store, log, partition, lines, ended_after_ms):
    """`lines` holds each entry of the partition, after its pool."""
    projection = Projection(store.keys)
    for offset, (pool, line) in enumerate(lines, 1):
        projection.take([(pool, line, offset)])
    projection.expire(ended_after_ms)
    seen, _ = await store.position(partition)
    await store.start_log(seen, log.id, log.partitions)
    await View(store, Outage("Redis", Health()), log.id, partition, None).rebuild(projection, len(lines))


def read_view(client, prefix):
    """Every key of a view with its value, less the positions and pulses."""
    keys = [key for key in client.keys(f"{prefix}:*") if not key.endswith((b":positions", b":pulses"))]
    kinds, values = client.pipeline(), client.pipeline()
    for key in keys:
        kinds.type(key)
    readers = {b"hash": values.hgetall, b"set": values.smembers, b"zset": lambda key: values.zrange(key, 0, -1)}
    for key, kind in zip(keys, kinds.execute(), strict=True):
        readers[kind](key)
    start = prefix.encode()
    return {
        key.removeprefix(start): {each.removeprefix(start) for each in value} if isinstance(value, set) else value
        for key, value in zip(keys, values.execute(), strict=True)
    }


def check_same_view(shown, rebuilt):
    different = sorted(key for key in shown.keys() | rebuilt.keys() if shown.get(key) != rebuilt.get(key))
    require(not different, f"Redis differs from a rebuild in {different[:5]}")
