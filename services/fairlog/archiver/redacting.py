"""Working out the events that erase some workloads' payloads, and what Kafka still holds of those."""

from collections.abc import Collection
from contextlib import aclosing
from hashlib import sha256
from typing import NamedTuple

from fairlog.archive.payloads import stand_in
from fairlog.audit.archived.stories import segments_about
from fairlog.audit.source import Origin, archived_pool, pool_at, read_lines
from fairlog.engine.pool import Pool
from fairlog.log.entries import Head
from fairlog_schemas.events import LedgerRedacted, WorkloadArrival, events_in
from fairlog_schemas.ledger import Entry, decode_entry, is_stand_in
from fairlog_schemas.parts import Replacement
from fairlog_schemas.records import read_recorded_event

MOST_WORKLOADS = 1000
_ENTRIES_PER_EVENT = 4000  # with the names, that fits in a record


class Plan(NamedTuple):
    """`spared` are live and keep their payloads. `last` is the last entry that has one of the others, or had.

    The workloads that lose theirs are those of each name up to its uid in `last_uids`.
    """

    rules: int
    events: list[LedgerRedacted]
    seqs: set[int]
    spared: list[str]
    last: Entry | None
    last_uids: dict[str, int]


async def plan(origin: Origin, name: str, keys: Collection[str], *, live_too: bool) -> Plan:
    """For every workload that has had one of these `namespace/name`s, and every refused submission of one."""
    pool = await pool_at(origin, name)
    lines = await _lines_naming(origin, pool, keys)
    spared = [key for key in keys if not live_too and key in pool.state.workloads]
    others = {key: pool.state.last_uid for key in keys if key not in spared}
    groups = [(others, list(lines))] if others else []
    for key in spared:
        arrival = max((seq for seq, line in lines.items() if _is_arrival(decode_entry(line), key)), default=0)
        earlier = [seq for seq, line in lines.items() if seq < arrival or decode_entry(line).refusal]
        groups.append(({key: pool.state.workloads[key].uid - 1}, earlier))
    events, seqs = [], set[int]()
    for workloads, candidates in groups:
        replaced = {seq: line for seq in candidates if (line := stand_in(lines[seq], workloads))}
        lines |= replaced  # as the archiver will have left them for the next event
        seqs.update(replaced)
        vouched = [Replacement(seq=seq, sha256=sha256(line).hexdigest()) for seq, line in replaced.items()]
        for start in range(0, len(vouched), _ENTRIES_PER_EVENT):
            some = tuple(vouched[start : start + _ENTRIES_PER_EVENT])
            events.append(LedgerRedacted(pool=name, workloads=workloads, entries=some))
    last = max((seq for seq, line in lines.items() if is_stand_in(line)), default=None)
    with_payload = [key for key in spared if pool.state.workloads[key].payload]
    last_uids = {key: uid for workloads, _ in groups for key, uid in workloads.items()}
    return Plan(pool.rules, events, seqs, with_payload, decode_entry(lines[last]) if last else None, last_uids)


async def _lines_naming(origin: Origin, pool: Pool, keys: Collection[str]) -> dict[int, bytes]:
    """By seq, up to the pool's. Some may be about others."""
    names = [f'"{name}"'.encode() for key in keys for name in (key, key.partition("/")[2])]
    found: dict[int, bytes] = {}

    def keep(seq: int, line: bytes) -> None:
        if seq <= pool.seq and (b"\\u" in line or any(name in line for name in names)):
            found[seq] = line

    if archived := await archived_pool(origin, pool.name):
        segments = {each.number: each for key in keys for each in segments_about(archived, ("workload", key))}
        for _, segment in sorted(segments.items()):
            for seq, line in enumerate(archived.archive.lines(archived.catalog, segment), segment.first):
                keep(seq, line)
    async with aclosing(read_lines(origin, pool.name, Head(archived.seq if archived else 0))) as batches:
        async for lines in batches:
            for each in lines:
                keep(each.seq, each.line)
    return found


def _is_arrival(entry: Entry, key: str) -> bool:
    events = () if entry.refusal else events_in(read_recorded_event(entry.event))
    return any(isinstance(each, WorkloadArrival) and f"{each.namespace}/{each.name}" == key for each in events)
