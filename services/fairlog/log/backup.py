"""Filling new topics from an exported ledger."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple

from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import Chain, DamagedLedgerError, Head, entry_messages, read_link
from fairlog.log.group import describe_group
from fairlog.log.ledger_topic import LedgerReader
from fairlog.log.names import home_partition
from fairlog.log.topics import Log, open_log, write_note
from fairlog.log.writer import Message, Writer, open_writer
from fairlog.settings import Settings
from fairlog_schemas.ledger import entry_hash

Lines = Callable[[], Iterable[bytes]]  # reads the export from its start, without newlines
_TRANSACTION_BYTES = 1024 * 1024  # small enough to pass a quota in time
_SCHEDULERS_LEAVE_S = 60


class Restored(NamedTuple):
    pools: int
    entries: int
    partitions: int


def check_export(
    lines: Iterable[bytes], name: str, accept: Callable[[str, bytes], object], chain: Chain | None = None
) -> dict[str, Head]:
    """Each pool's last entry, if each follows in `chain` or repeats one there, and `accept` raises no FairlogError."""
    chain = chain or Chain()
    chain.expect_repeats()
    for number, line in enumerate(lines, 1):
        try:
            if line and chain.add(link := read_link(line), line):
                accept(link.pool, line)
        except FairlogError as error:
            cure = "; give an unchanged export from `fairlog ledger`" if isinstance(error, DamagedLedgerError) else ""
            raise InputError(f"{name}, line {number}: {error}{cure}. Nothing was written") from None
    if not chain.heads:
        raise InputError(f"{name} holds no entries; export them with `fairlog ledger > FILE`")
    return chain.heads


async def restore_ledger(settings: Settings, lines: Lines, heads: Mapping[str, Head]) -> Restored:
    """Write an export that `check_export` has passed. A restore that was interrupted goes on where it stopped.

    Schedulers stand back meanwhile, so that none decides on half a history.
    """
    async with connect(settings) as kafka, AsyncExitStack() as stack:
        log = await open_log(kafka)
        if not log.restoring:
            await _begin(kafka, log)
        await _await_schedulers_leaving(kafka)
        writers = {
            partition: await stack.enter_async_context(open_writer(settings, kafka.names.transactional_id(partition)))
            for partition in range(log.partitions)
        }
        present = await _read_heads(kafka, log)
        if present and not log.restoring:  # an event came in before the schedulers left
            await write_note(kafka, restoring=False)
            raise _not_empty(kafka.names.ledger)
        _check_is_start_of(present, lines)
        await _write(kafka, writers, _missing(lines, present, heads))
        await write_note(kafka, restoring=False)
    return Restored(len(heads), sum(head.seq for head in heads.values()), log.partitions)


async def _begin(kafka: Kafka, log: Log) -> None:
    for topic in (kafka.names.ledger, kafka.names.events):
        if any((await kafka.end_offsets(topic, range(log.partitions))).values()):
            raise _not_empty(topic)
    await write_note(kafka, restoring=True)


def _not_empty(topic: str) -> FairlogError:
    return FairlogError(f"topic {topic} is not empty; restore to another broker or another FAIRLOG_TOPIC_PREFIX")


async def _await_schedulers_leaving(kafka: Kafka) -> None:
    for _ in range(_SCHEDULERS_LEAVE_S * 5):
        if not (await describe_group(kafka, "scheduler")).members:
            return
        await asyncio.sleep(0.2)
    raise UnavailableError("a scheduler does not stand back for the restore; stop it, and run this again")


async def _read_heads(kafka: Kafka, log: Log) -> dict[str, Head]:
    heads: dict[str, Head] = {}
    async for lines in LedgerReader(kafka, dict.fromkeys(range(log.partitions), 0)).read_to_end(patience_s=None):
        last = {line.pool: line for line in lines}
        heads |= {pool: Head(line.seq, entry_hash(line.line)) for pool, line in last.items()}
    return heads


def _check_is_start_of(present: Mapping[str, Head], lines: Lines) -> None:
    if present and {head.hash for head in present.values()}.difference(map(entry_hash, lines())):
        raise FairlogError(
            "these topics hold part of another export; run the restore again with that file, "
            "or use another FAIRLOG_TOPIC_PREFIX"
        )


def _missing(lines: Lines, present: Mapping[str, Head], heads: Mapping[str, Head]) -> Iterator[tuple[str, bytes]]:
    chain = Chain()
    for line in filter(None, lines()):
        link = read_link(line)
        chain.add(link, line)
        if link.pool not in present or link.seq > present[link.pool].seq:
            yield link.pool, line
    if chain.heads != heads:
        raise InputError("the file changed while it was being restored; run the restore again")


async def _write(kafka: Kafka, writers: Mapping[int, Writer], entries: Iterable[tuple[str, bytes]]) -> None:
    gathered: dict[int, list[Message]] = {}

    async def commit() -> None:
        await asyncio.gather(*(writers[p].commit({(kafka.names.ledger, p): some}) for p, some in gathered.items()))
        gathered.clear()

    size_bytes = 0
    for pool, line in entries:
        gathered.setdefault(home_partition(pool, len(writers)), []).extend(entry_messages(pool, line))
        size_bytes += len(line)
        if size_bytes >= _TRANSACTION_BYTES:
            await commit()
            size_bytes = 0
    await commit()
