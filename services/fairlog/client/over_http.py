"""The client's way to the log when it has only the API. It sends and sees what its token may."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

from fairlog.audit.following import Observer
from fairlog.audit.replica import Replica
from fairlog.client.attempts import Pods
from fairlog.client.checks import CheckRequest, CheckUpdate
from fairlog.client.following import Move, MoveMaker
from fairlog.errors import FairlogError, UnavailableError
from fairlog.log.verdicts import NoVerdictError
from fairlog.readmodel.reader import NoSuchPoolError
from fairlog.readmodel.views import AwaitingView
from fairlog.remote.ledger import RemoteLedger, relinked
from fairlog.remote.publisher import RemotePublisher, in_requests
from fairlog.remote.reader import RemoteReader
from fairlog.remote.session import Session, UndecidedError, open_session
from fairlog.remote.wire import NOT_IN_THE_LEDGER, Caller
from fairlog.service.patience import Patience
from fairlog_schemas.decisions import Duplicate, Rejected
from fairlog_schemas.ledger import Entry, decode_entry
from fairlog_schemas.records import Record
from fairlog_schemas.times import parse_time

_LOOK_FOR_CHECKS_S = 0.5
_LONGEST_REQUEST_S = 60  # the API answers sooner, so the network has failed


class OverHttp:
    def __init__(self, session: Session, patience: Patience) -> None:
        self._session = session
        self._patience = patience

    async def publish(self, records: list[Record]) -> None:
        async def post(some: list[Record]) -> list[Entry]:
            with suppress(UndecidedError):  # they are stored
                return await self._post(some)
            return []

        for some in in_requests(records):
            for entry in await self._patience.ride_out(partial(post, some)):
                if entry.seq == NOT_IN_THE_LEDGER and isinstance(entry.refusal, Rejected):
                    raise FairlogError(f"the API refused an event ({entry.refusal.reason}): {entry.refusal.message}")

    async def send(self, records: list[Record]) -> list[Entry]:
        entries: list[Entry] = []
        for some in in_requests(records):
            try:
                entries += await self._first_verdicts(some)
            except UndecidedError as error:
                is_all_stored = len(entries) + len(some) == len(records)
                raise (NoVerdictError if is_all_stored else UnavailableError)(str(error)) from None
        return entries

    async def moves(self, pool: str) -> AsyncGenerator[Move, None]:
        """The API hands out no snapshots, as they hold everyone's payloads. So it reads the whole ledger."""
        replica, log = Replica(pool), ""

        async def log_id() -> str:
            return log

        def apply(lines: list[bytes], observe: Observer | None) -> None:
            nonlocal log
            for line in lines:
                replica.apply([relinked(line, replica.pool.head)], None, observe)
            if lines and (source := decode_entry(lines[-1]).source):
                log = source.log

        async def catch_up(observe: Observer | None) -> None:
            async with aclosing(RemoteLedger(self._session).read(pool, replica.pool.seq)) as batches:
                async for lines in batches:
                    apply(lines, observe)

        maker = MoveMaker(replica.pool, log_id)
        await self._patience.ride_out(partial(catch_up, None))
        yield maker.take()
        while True:
            try:
                async with aclosing(RemoteLedger(self._session).stream(pool, replica.pool.seq)) as batches:
                    async for lines in batches:
                        if lines:
                            apply(lines, maker.observe)
                            yield maker.take()
            except UnavailableError as error:
                await self._patience.wait(error)
            seq = replica.pool.seq
            await self._patience.ride_out(partial(catch_up, maker.observe))
            if replica.pool.seq > seq:
                yield maker.take()

    async def follow_check(self, pool: str, check: str) -> AsyncGenerator[CheckUpdate, None]:
        """One who answers a check may not read the ledger, so this asks the view again and again."""
        known: dict[tuple[int, str], CheckRequest] | None = None
        while True:
            seq, views = await self._patience.ride_out(lambda: self._awaiting(pool, check))
            now = {(view.uid, view.since): _request(pool, check, view) for view in views}
            if known is None or known.keys() != now.keys():
                closed = tuple(request for key, request in (known or {}).items() if key not in now)
                yield CheckUpdate(
                    seq=seq, closed=closed, awaited=tuple(now[key] for key in now if key not in (known or {}))
                )
            known = now
            await asyncio.sleep(_LOOK_FOR_CHECKS_S)

    async def _awaiting(self, pool: str, check: str) -> tuple[int, list[AwaitingView]]:
        with suppress(NoSuchPoolError):
            page = await RemoteReader(self._session).checks(pool)
            return page.view.seq or 0, [view for each in page.items if each.name == check for view in each.awaiting]
        return 0, []

    async def _post(self, records: list[Record]) -> list[Entry]:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_REQUEST_S):
                return await RemotePublisher(self._session).publish_and_wait(records)
        raise UnavailableError(f"the API has not answered for {_LONGEST_REQUEST_S} s; check the network")

    async def _first_verdicts(self, records: list[Record]) -> list[Entry]:
        tries = 0

        async def post() -> list[Entry]:
            nonlocal tries
            tries += 1
            entries = await self._post(records)
            return entries if tries == 1 else [await self._first_of(entry) for entry in entries]

        return await self._patience.ride_out(post)

    async def _first_of(self, entry: Entry) -> Entry:
        """A try whose answer was lost may have been decided."""
        if isinstance(entry.refusal, Duplicate) and not (await self._session.get(Caller, "me")).only_checks:
            parameters = {"after": entry.refusal.of - 1, "limit": 1}
            async with self._session.request("GET", "ledger", entry.pool, parameters) as response:
                first = decode_entry((await response.aread()).strip())
            return first if first.event == entry.event else entry
        return entry


def _request(pool: str, check: str, view: AwaitingView) -> CheckRequest:
    namespace, _, name = view.workload.partition("/")
    pod_sets = (
        Pods(
            name=spec.name,
            count=spec.count if assignment.count is None else assignment.count,
            requests=spec.requests,
            flavors=assignment.flavors,
            nodes=assignment.nodes,
        )
        for spec, assignment in zip(view.pod_sets, view.assignments, strict=True)
    )
    return CheckRequest(
        pool=pool,
        check=check,
        namespace=namespace,
        name=name,
        uid=view.uid,
        user=view.user,
        cluster_queue=view.cluster_queue,
        payload=b"",
        pod_sets=tuple(pod_sets),
        deadline_s=parse_time(view.due[check]) / 1000,
    )


@asynccontextmanager
async def over_http(environment: Mapping[str, str], patience: Patience) -> AsyncIterator[OverHttp]:
    async with open_session(environment) as session:
        await session.get(Caller, "me")  # a wrong address or token shows at once
        yield OverHttp(session, patience)
