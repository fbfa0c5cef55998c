"""Reading the ledger: whole entries, in order, with their chain checked."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import NamedTuple

from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import Chain, DamagedLedgerError, Joiner, read_link
from fairlog.log.names import home_partition
from fairlog.log.reader import REPAIR, WAIT_MS, Fetched, LostOffsetError, Reader
from fairlog.log.topics import count_partitions
from fairlog.service.patience import Patience
from fairlog.settings import Settings
from fairlog_schemas.ledger import Source

# A commit shows within moments. A transaction that stays open is a dead scheduler's, and no part of the ledger.
_OPEN_TRANSACTION_PATIENCE_S = 3.0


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

    `heads` gives the seq and hash of each pool's last entry before those offsets. Without it, the first entry that
    is seen of a pool is taken on trust, unless its partition is read from the start. After an UnavailableError the
    reader can go on where it was.
    """

    def __init__(
        self,
        kafka: Kafka,
        offsets: Mapping[int, int],
        *,
        pool: str | None = None,
        heads: Mapping[str, tuple[int, str]] | None = None,
    ) -> None:
        self.offsets = dict(offsets)  # where to resume: never inside an entry, and past transaction markers
        self.ends: dict[int, int] = {}  # the committed ends, as of the last read
        self._kafka = kafka
        self._key = pool and pool.encode()
        self._reader = Reader(kafka, kafka.names.ledger, offsets)
        self._joiners = {partition: Joiner() for partition in offsets}
        self._trusted = {partition for partition, offset in offsets.items() if offset and heads is None}
        self._chain = Chain(heads)

    async def read(self, wait_ms: int = WAIT_MS) -> list[LedgerLine]:
        """The next entries, or none after `wait_ms`."""
        return [line for fetched in await self._reader.read(wait_ms) for line in self._lines(fetched)]

    async def read_unchecked(self, wait_ms: int = WAIT_MS) -> list[UncheckedLine]:
        """Instead of `read`, for one who hands every line to `Pool.apply`, which checks the chain itself."""
        return [line for fetched in await self._reader.read(wait_ms) for line in self._unchecked(fetched)]

    async def read_to_end(
        self, patience_s: float | None = _OPEN_TRANSACTION_PATIENCE_S
    ) -> AsyncIterator[list[LedgerLine]]:
        """At least every entry that was committed before this call."""
        async for fetched in await self._fetches_to_end(patience_s):
            if lines := self._lines(fetched):
                yield lines

    async def read_unchecked_to_end(self) -> AsyncIterator[list[UncheckedLine]]:
        async for fetched in await self._fetches_to_end(_OPEN_TRANSACTION_PATIENCE_S):
            yield self._unchecked(fetched)

    async def _fetches_to_end(self, patience_s: float | None) -> AsyncIterator[Fetched]:
        return self._reader.read_to(await self._kafka.end_offsets(self._kafka.names.ledger, self.offsets), patience_s)

    def _unchecked(self, fetched: Fetched) -> list[UncheckedLine]:
        keys = {record.offset + 1: record.key or b"" for record in fetched.records}
        return [(keys[after].decode(errors="replace"), line, after) for line, after in self._joined(fetched)]

    def _lines(self, fetched: Fetched) -> list[LedgerLine]:
        partition = fetched.partition
        may_join = partition in self._trusted
        lines = []
        for line, next_offset in self._joined(fetched):
            try:
                link = read_link(line)
                self._chain.add(link, line, may_join=may_join)
            except DamagedLedgerError as error:
                raise damage_before(partition, next_offset, error) from None
            lines.append(LedgerLine(link.pool, link.seq, line, partition, next_offset, link.source))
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
    return _damaged([_damage_at(partition, next_offset - 1, cause)])


def _damage_at(partition: int, offset: int, cause: object) -> str:
    return f"the ledger is damaged at offset {offset} of partition {partition}: {cause}"


def _damaged(damage: list[str]) -> DamagedLedgerError:
    return DamagedLedgerError(f"{'; '.join(damage)}; only schedulers may write to it. {REPAIR}")


async def read_sound(
    kafka: Kafka,
    partition: int,
    report: Callable[[str], object],
    *,
    pool: str | None = None,
    chain: Chain | None = None,
) -> AsyncIterator[list[LedgerLine]]:
    """The entries that follow from their pool's last, to the partition's end. `report` hears once of any others.

    Entries that `chain` already holds are passed over.
    """
    topic, chain, key = kafka.names.ledger, chain or Chain(), pool and pool.encode()
    joiner, known = Joiner(lenient=True), {name: head.seq for name, head in chain.heads.items()}
    start = (await kafka.start_offsets(topic, [partition]))[partition]
    first_damage = _damage_at(partition, 0, f"all before offset {start} is deleted") if start else None
    left_out = 0
    ends = await kafka.end_offsets(topic, [partition])
    try:
        async for fetched in Reader(kafka, topic, {partition: start}).read_to(ends, _OPEN_TRANSACTION_PATIENCE_S):
            lines = []
            for line, after in joiner.join(one for one in fetched.records if not key or one.key == key):
                try:
                    link = read_link(line)
                    if not 0 < link.seq <= known.get(link.pool, 0):
                        chain.add(link, line)
                        lines.append(LedgerLine(link.pool, link.seq, line, partition, after, link.source))
                except DamagedLedgerError as error:
                    first_damage, left_out = first_damage or _damage_at(partition, after - 1, error), left_out + 1
            if lines:
                yield lines
    except LostOffsetError as error:
        report(error.loss)
    if first_damage:
        report(f"{first_damage} (records left out: {left_out:,})")


async def read_ledger(
    settings: Settings,
    *,
    pool: str | None = None,
    follow: bool = False,
    warn: Callable[[str], object] = lambda _: None,
) -> AsyncGenerator[list[LedgerLine], None]:
    """The entries of one pool or of all, a list at a time.

    Damage is raised after all that is sound. If it follows, it stops at damage, waits out any outage, and tells `warn`
    when one begins and ends.
    """
    async with connect(settings) as kafka:
        count = await count_partitions(kafka, kafka.names.ledger)
        partitions = range(count) if pool is None else [home_partition(pool, count)]
        if follow:
            reader = LedgerReader(kafka, dict.fromkeys(partitions, 0), pool=pool)
            patience = Patience(None, lambda out: warn(f"{out}. Waiting until it is back" if out else "Kafka is back"))
            while True:
                if lines := await patience.ride_out(reader.read):
                    yield lines
        damage: list[str] = []
        for partition in partitions:  # one by one, so that the same ledger always prints the same
            async for lines in read_sound(kafka, partition, damage.append, pool=pool):
                yield lines
        if damage:
            raise _damaged(damage)
