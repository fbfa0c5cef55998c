"""Reading the ledger topic: whole entries, in order, with their chain checked."""

from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

from fairlog.log.connection import Kafka
from fairlog.log.entries import Chain, DamagedLedgerError, Joiner, read_link
from fairlog.log.reader import REPAIR, WAIT_MS, Fetched, Reader
from fairlog_schemas.ledger import Source

# A commit shows within moments. A transaction that stays open is a dead scheduler's, and no part of the ledger.
OPEN_TRANSACTION_PATIENCE_S = 3.0


class LedgerLine(NamedTuple):
    pool: str
    seq: int
    line: bytes  # the entry as `fairlog ledger` prints it, without the newline
    partition: int
    next_offset: int  # where to resume after this entry
    source: Source | None


UncheckedLine = tuple[str, bytes, int]  # the pool that its key names, the entry, and where to resume after it


class LedgerReader:
    """Reads the partitions in `offsets`, each from its offset.

    `chain` has each pool's last entry before those offsets. Without it, the first entry that
    is seen of a pool is taken on trust, unless its partition is read from the start. After an UnavailableError the
    reader can go on where it was.
    """

    def __init__(
        self,
        kafka: Kafka,
        offsets: Mapping[int, int],
        *,
        pool: str | None = None,
        chain: Chain | None = None,
    ) -> None:
        self.offsets = dict(offsets)  # where to resume: never inside an entry, and past transaction markers
        self.ends: dict[int, int] = {}  # the committed ends, as of the last read
        self._kafka = kafka
        self._key = pool and pool.encode()
        self._reader = Reader(kafka, kafka.names.ledger, offsets)
        self._joiners = {partition: Joiner() for partition in offsets}
        self._trusted = {partition for partition, offset in offsets.items() if offset and chain is None}
        self._chain = chain or Chain()

    async def read(self, wait_ms: int = WAIT_MS) -> list[LedgerLine]:
        """The next entries, or none after `wait_ms`."""
        return [line for fetched in await self._reader.read(wait_ms) for line in self._lines(fetched)]

    async def read_unchecked(self, wait_ms: int = WAIT_MS) -> list[UncheckedLine]:
        """Instead of `read`, for one who hands every line to `Pool.apply`, which checks the chain itself."""
        return [line for fetched in await self._reader.read(wait_ms) for line in self._unchecked(fetched)]

    async def read_to_end(
        self, patience_s: float | None = OPEN_TRANSACTION_PATIENCE_S
    ) -> AsyncIterator[list[LedgerLine]]:
        """At least every entry that was committed before this call."""
        async for fetched in self._reader.read_to(await self._ends(), patience_s):
            if lines := self._lines(fetched):
                yield lines

    async def read_unchecked_to_end(
        self, end: int | None, patience_s: float | None
    ) -> AsyncIterator[list[UncheckedLine]]:
        """With `end`, which is between entries, it stops just there."""
        ends = await self._ends() if end is None else dict.fromkeys(self.offsets, end)
        async for fetched in self._reader.read_to(ends, patience_s):
            if end is not None and fetched.next_offset > end:
                fetched = fetched._replace(
                    records=[one for one in fetched.records if one.offset < end], next_offset=end
                )
            yield self._unchecked(fetched)

    async def _ends(self) -> dict[int, int]:
        return await self._kafka.end_offsets(self._kafka.names.ledger, self.offsets)

    def _unchecked(self, fetched: Fetched) -> list[UncheckedLine]:
        keys = {record.offset + 1: record.key or b"" for record in fetched.records}
        return [(keys[after].decode(errors="replace"), line, after) for line, after in self._joined(fetched)]

    def _lines(self, fetched: Fetched) -> list[LedgerLine]:
        partition = fetched.partition
        may_join = partition in self._trusted
        lines = []
        for line, next_offset in self._joined(fetched):
            try:
                if self._chain.add(link := read_link(line), line, may_join=may_join):
                    lines.append(LedgerLine(link.pool, link.seq, line, partition, next_offset, link.source))
            except DamagedLedgerError as error:
                raise damage_before(partition, next_offset, error) from None
        return lines

    def _joined(self, fetched: Fetched) -> list[tuple[bytes, int]]:
        partition, joiner = fetched.partition, self._joiners[fetched.partition]
        lines = joiner.join([one for one in fetched.records if one.key == self._key] if self._key else fetched.records)
        if joiner.is_between_entries:
            self.offsets[partition] = fetched.next_offset
        elif lines:
            self.offsets[partition] = lines[-1][1]
        self.ends[partition] = fetched.committed_end
        return lines


def damage_before(partition: int, next_offset: int, cause: Exception) -> DamagedLedgerError:
    return damaged([damage_at(partition, next_offset - 1, cause)])


def damage_at(partition: int, offset: int, cause: object) -> str:
    return f"the ledger is damaged at offset {offset} of partition {partition}: {cause}"


def damaged(damage: list[str]) -> DamagedLedgerError:
    return DamagedLedgerError(f"{'; '.join(damage)}; only schedulers may write to it. {REPAIR}")
