"""Reading all of the ledger: first what the archive holds, and then Kafka's tail. A trim may overtake a reader."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping

from fairlog.log.archived import is_archived_beyond, read_archived
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import Chain, DamagedLedgerError, Head, Joiner, read_link
from fairlog.log.ledger_topic import OPEN_TRANSACTION_PATIENCE_S, LedgerLine, LedgerReader, damage_at, damaged
from fairlog.log.names import home_partition
from fairlog.log.reader import Fetched, LostOffsetError, Reader, RottenBatchError
from fairlog.log.seeking import offset_before
from fairlog.log.topics import count_partitions
from fairlog.service.patience import Patience
from fairlog.settings import Settings

Report = Callable[[str], object]


class _Bookmark:
    """How far one partition has been read: to the heads of `chain`, and in Kafka to `offset`."""

    def __init__(self, kafka: Kafka, partition: int, pool: str | None, chain: Chain) -> None:
        self.offset = 0
        self.partition = partition
        self._kafka = kafka
        self._pool = pool
        self._chain = chain

    async def read_archive(self) -> AsyncIterator[list[LedgerLine]]:
        """What it holds beyond the heads. Kafka may hold some of that again, after `offset`."""
        archived, chain = await read_archived(self._kafka, self.partition, self._pool), self._chain
        try:
            for pool in archived.pools:
                async for lines in pool.lines(chain.seq_of(pool.catalog.pool)):
                    yield [self.follower(line, self.offset) for line in lines]
        finally:
            chain.expect_repeats()
        self.offset = max(self.offset, archived.rest.offset)
        if self._pool and (seq := chain.seq_of(self._pool)) > sum(pool.seq for pool in archived.pools):
            self.offset = await offset_before(self._kafka, self.partition, self._pool, seq + 1, self.offset)

    def follower(self, line: bytes, next_offset: int) -> LedgerLine:
        self._chain.add(link := read_link(line), line)
        return LedgerLine(link.pool, link.seq, line, self.partition, next_offset, link.source)

    async def is_overtaken(self) -> bool:
        return await is_archived_beyond(self._kafka, self.partition, self.offset)


class _SoundReading(_Bookmark):
    """It goes past damage, and counts what it leaves out."""

    first_damage: str | None = None
    left_out = 0

    async def read_kafka(self, start: int) -> AsyncIterator[list[LedgerLine]]:
        partition, key, joiner = self.partition, self._pool and self._pool.encode(), Joiner(lenient=True)
        async for fetched in self._fetches(start):
            lines = []
            for line, self.offset in joiner.join(one for one in fetched.records if not key or one.key == key):
                try:
                    if self._chain.add(link := read_link(line), line):
                        lines.append(LedgerLine(link.pool, link.seq, line, partition, self.offset, link.source))
                except DamagedLedgerError as error:
                    self.first_damage = self.first_damage or damage_at(partition, self.offset - 1, error)
                    self.left_out += 1
            if lines:
                yield lines

    async def _fetches(self, start: int) -> AsyncIterator[Fetched]:
        """A rotten batch's own header cannot be trusted to say where it ends, so it is left one offset at a time."""
        topic = self._kafka.names.ledger
        reader = Reader(self._kafka, topic, {self.partition: start})
        ends = await self._kafka.end_offsets(topic, [self.partition])
        while True:
            try:
                async for fetched in reader.read_to(ends, OPEN_TRANSACTION_PATIENCE_S):
                    yield fetched
                return
            except RottenBatchError as error:
                self.first_damage = self.first_damage or error.loss
                self.left_out += 1
                reader.offsets[self.partition] += 1


async def read_sound(
    kafka: Kafka, partition: int, report: Report, *, pool: str | None = None, chain: Chain | None = None
) -> AsyncIterator[list[LedgerLine]]:
    """The entries that follow from their pool's last, to the partition's end. `report` hears once of any others.

    Entries that `chain` already holds are passed over.
    """
    reading, has_archive = _SoundReading(kafka, partition, pool, chain or Chain()), True
    while True:
        try:
            async for lines in reading.read_archive():
                yield lines
        except DamagedLedgerError as error:  # Kafka may still have those entries
            has_archive = False
            report(str(error))
        except LostOffsetError:
            pass  # while seeking, and reading will tell why
        start = max(reading.offset, (await kafka.start_offsets(kafka.names.ledger, [partition]))[partition])
        if start > reading.offset:
            if has_archive and await reading.is_overtaken():
                continue
            unless = "" if kafka.settings.archive else " (after a trim, set FAIRLOG_ARCHIVE)"
            reading.first_damage = damage_at(partition, 0, f"all before offset {start} is deleted{unless}")
        try:
            async for lines in reading.read_kafka(start):
                yield lines
        except LostOffsetError as error:
            if has_archive and await reading.is_overtaken():
                continue
            report(error.loss)
        break
    if reading.first_damage:
        report(f"{reading.first_damage} (records left out: {reading.left_out:,})")


async def read_whole(
    kafka: Kafka, pool: str | None, after: Mapping[str, Head] | None = None
) -> AsyncGenerator[list[LedgerLine], None]:
    """The entries of one pool or of all, a list at a time. Damage is raised after all that is sound."""
    damage, chain = list[str](), Chain(after)
    for partition in await _partitions(kafka, pool):  # one by one, so that the same ledger always prints the same
        async for lines in read_sound(kafka, partition, damage.append, pool=pool, chain=chain):
            yield lines
    if damage:
        raise damaged(damage)


async def follow_whole(
    kafka: Kafka, pool: str | None, after: Mapping[str, Head] | None, patience: Patience
) -> AsyncGenerator[list[LedgerLine], None]:
    """It stops at damage. While there is nothing new, it yields an empty list now and then."""
    chain = Chain(after)
    bookmarks = [_Bookmark(kafka, partition, pool, chain) for partition in await _partitions(kafka, pool)]
    while True:
        for bookmark in bookmarks:
            async for lines in bookmark.read_archive():
                yield lines
        reader = LedgerReader(kafka, {each.partition: each.offset for each in bookmarks}, pool=pool, chain=chain)
        try:
            while True:
                yield await patience.ride_out(reader.read)
        except LostOffsetError:
            for bookmark in bookmarks:
                bookmark.offset = reader.offsets[bookmark.partition]
            if not any([await bookmark.is_overtaken() for bookmark in bookmarks]):
                raise


async def read_ledger(
    settings: Settings,
    *,
    pool: str | None = None,
    after: Mapping[str, Head] | None = None,
    follow: bool = False,
    warn: Report = lambda _: None,
) -> AsyncGenerator[list[LedgerLine], None]:
    """If it follows, it waits out any outage of Kafka, and tells `warn` when one begins and ends."""
    patience = Patience(None, lambda out: warn(f"{out}. Waiting until it is back" if out else "Kafka is back"))
    async with connect(settings) as kafka:
        async for lines in follow_whole(kafka, pool, after, patience) if follow else read_whole(kafka, pool, after):
            if lines:
                yield lines


async def _partitions(kafka: Kafka, pool: str | None) -> Iterable[int]:
    count = await count_partitions(kafka, kafka.names.ledger)
    return range(count) if pool is None else [home_partition(pool, count)]
