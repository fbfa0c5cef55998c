"""The HTTP API at FAIRLOG_URL, which answers within the rights of FAIRLOG_TOKEN."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import asdict

from fairlog.cli.backends.interface import LiveBackend, Look, Progress, Proofs
from fairlog.cli.output import note
from fairlog.errors import InputError, UnavailableError
from fairlog.readmodel.reader import MAX_PAGE_SIZE, NODES, NoSuchPoolError, Reader
from fairlog.remote.publisher import RemotePublisher
from fairlog.remote.reader import RemoteReader
from fairlog.remote.session import checked_url, open_session
from fairlog.remote.wire import NOT_IN_THE_LEDGER, Caller
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.times import format_time, parse_time

if TYPE_CHECKING:
    from fairlog.audit.findings import Verification
    from fairlog.audit.history import History, HistoryQuery
    from fairlog.audit.moments import Moment
    from fairlog.audit.source import Origin
    from fairlog.audit.usage import Usage, UsageQuery
    from fairlog.explain.results import DryRun, Explanation
    from fairlog.heartbeats.reading import ReadOutput
    from fairlog.log.dead import DeadRecords
    from fairlog.log.entries import Head
    from fairlog.readmodel.status import SystemStatus
    from fairlog_schemas.events import ConfigEvent
    from fairlog_schemas.records import Record

T = TypeVar("T")


class HttpBackend(LiveBackend):
    def require_address(self) -> None:
        checked_url()

    def reading(self) -> AbstractContextManager[Origin]:
        from fairlog.audit.source import Origin
        from fairlog.cli.backends.progress import with_progress
        from fairlog.remote.ledger import relinked_ledger

        return with_progress(Origin(download=relinked_ledger))

    async def look(self, look: Look, pool: str | None, at: Moment | None) -> None:
        async with open_session() as session:
            if at is None:
                return await look(RemoteReader(session), int(time.time() * 1000))
            reader, then_ms = RemoteReader(session, _written(at), only_pool=pool), at.time_ms or 0
            if pool is not None:
                with _as_the_ledger_says(pool):
                    then = (await reader.rows(pool, NODES, "")).view
                then_ms = then_ms or parse_time(then.time or "")
            return await look(reader, then_ms)

    @asynccontextmanager
    async def present(self, pools: Collection[str]) -> AsyncIterator[Reader]:
        async with open_session() as session:
            yield RemoteReader(session, current=True)

    async def configuration(self, pool: str) -> list[ConfigEvent]:
        async with self.present([pool]) as reader:
            return (await reader.config(pool)).items

    async def explanation(
        self, pool: str, workload: str, *, at: Moment | None, timeline: bool, quick: bool
    ) -> Explanation:
        from fairlog.explain.results import Explanation

        return await _get(
            Explanation, "explanation", pool, workload=workload, at=_written(at), timeline=timeline, quick=quick
        )

    async def history(self, query: HistoryQuery) -> History:
        from fairlog.audit.history import History

        return await _get(
            History,
            "history",
            query.pool,
            kind=query.kind,
            name=None if query.kind == "config" else query.name,
            since=_written_time(query.since_ms),
            at=_written(query.at),
            changes=query.changes_only,
            limit=query.limit,
        )

    async def usage(self, query: UsageQuery) -> Usage:
        from fairlog.audit.usage import Usage

        return await _get(
            Usage,
            "usage",
            query.pool,
            by=",".join(query.by),
            resource=query.resource,
            since=_written_time(query.since_ms),
            until=_written_time(query.until_ms),
            every=query.every,
            time_zone=query.time_zone,
            rates=encode(query.rates).decode() if query.rates else None,
            **query.only,
        )

    async def verify(self, pool: str | None, heads: Sequence[str], *, plain: bool, proofs: Proofs) -> Verification:
        from fairlog.audit.findings import Verification

        if proofs.keys or proofs.checkpoints:
            cure = "give --from with the archive, or with what `fairlog ledger` prints"
            raise InputError(f"the API's own word about signatures would prove nothing against it; {cure}")
        listed = ",".join(heads) if heads else None
        return await _get(Verification, "verification", pool=pool, heads=listed, plain=plain or None)

    async def dry_run(self, records: Sequence[Record], required: int = 0) -> DryRun:
        from fairlog.explain.results import DryRun

        async with self.sender() as sender:
            return await sender.try_out(DryRun, records, required)

    async def caller(self) -> Caller | None:
        caller = await _get(Caller, "me")
        return None if caller.user is None else caller

    async def status(self) -> SystemStatus:
        from fairlog.readmodel.status import SystemStatus

        return await _get(SystemStatus, "status")

    @asynccontextmanager
    async def output(self, pool: str) -> AsyncIterator[ReadOutput]:
        from fairlog.heartbeats.reading import Output

        async with open_session() as session:
            yield lambda query: session.get(Output, "output", pool, **asdict(query))

    async def dead(self, limit: int) -> DeadRecords:
        from fairlog.log.dead import DeadRecords

        return await _get(DeadRecords, "dead", limit=min(limit, MAX_PAGE_SIZE))

    async def ledger(
        self, pool: str | None, after: Mapping[str, Head], take: Callable[[list[bytes]], None], *, follow: bool
    ) -> None:
        from fairlog.remote.ledger import RemoteLedger

        async with open_session() as session:
            remote = RemoteLedger(session, after)
            if follow:
                await remote.follow(pool, take)
            async with aclosing(remote.read(pool)) as batches:
                async for lines in batches:
                    take(lines)
        if count := remote.redacted:
            note(f"fairlog: warning: {count:,} entries lack a payload that is not yours to see; this is no backup")

    async def pool_settings(self, pool: str) -> None:
        return None

    @asynccontextmanager
    async def sender(self) -> AsyncIterator[RemotePublisher]:
        async with open_session() as session:
            yield RemotePublisher(session)

    async def publish(self, records: Sequence[Record], progress: Progress) -> list[str]:
        """The API answers only with the verdicts."""
        from fairlog.log.publisher import UnacknowledgedError

        try:
            async with self.sender() as sender:
                entries = await sender.publish_and_wait(records, progress)
        except UnavailableError as error:
            raise UnacknowledgedError(str(error)) from None
        return [
            f"event {number:,} was refused ({entry.refusal.reason}): {entry.refusal.message}"
            for number, entry in enumerate(entries, 1)
            if entry.seq == NOT_IN_THE_LEDGER and isinstance(entry.refusal, Rejected)
        ]


async def _get(kind: type[T], route: str, pool: str | None = None, /, **parameters: str | int | None) -> T:
    async with open_session() as session:
        with _as_the_ledger_says(pool or ""):
            return await session.get(kind, route, pool, **parameters)


@contextmanager
def _as_the_ledger_says(pool: str) -> Iterator[None]:
    """Commands that read the ledger have their own words for a pool that is not there."""
    try:
        yield
    except NoSuchPoolError:
        from fairlog.audit.source import no_pool

        raise no_pool(pool) from None


def _written(at: Moment | None) -> str | None:
    return None if at is None else _written_time(at.time_ms) or str(at.seq)


def _written_time(time_ms: int | None) -> str | None:
    return None if time_ms is None else format_time(time_ms)
