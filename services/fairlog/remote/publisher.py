"""Sending events through the API."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec import Raw

from fairlog.errors import InputError, UnavailableError
from fairlog.remote.session import Session, UndecidedError
from fairlog.remote.wire import MAX_EVENTS, NOT_IN_THE_LEDGER, NOT_SENT, Verdict, Verdicts
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.ledger import Entry, decode_entry
from fairlog_schemas.records import Record

T = TypeVar("T")
_BODY_BYTES = 1_000_000  # nginx takes 1 MiB by default, so the largest event still fits, alone


class RemotePublisher:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def publish_and_wait(
        self, records: Sequence[Record], progress: Callable[[int], object] | None = None
    ) -> list[Entry]:
        """An event that the API itself refuses gets a rejection whose seq is NOT_IN_THE_LEDGER."""
        entries: list[Entry] = []
        for chunk in in_requests(records):
            verdicts, later = [], len(records) - len(entries) - len(chunk)
            try:
                async with self._session.request("POST", "events", None, {}, _body(chunk)) as response:
                    verdicts = self._session.decode(Verdicts, await response.aread()).items
                entries += map(_entry, chunk, verdicts)
            except UnavailableError as error:
                unsent = later + sum(one.reason == NOT_SENT for one in verdicts)
                if unsent and (entries or verdicts or isinstance(error, UndecidedError)):
                    raise UnavailableError(
                        f"{error}. But the last {unsent:,} of {len(records):,} were not sent"
                    ) from None
                raise
            if progress:
                progress(len(chunk))
        return entries

    async def try_out(self, answer: type[T], records: Sequence[Record], required: int) -> T:
        if len(list(in_requests(records))) > 1:
            raise InputError(
                f"a dry run through the API holds up to {MAX_EVENTS:,} events and {_BODY_BYTES:,} bytes; try fewer at "
                "once, or give --from a file that `fairlog ledger` printed for an administrator"
            )
        async with self._session.request("POST", "dry-run", None, {"required": required}, _body(records)) as response:
            return self._session.decode(answer, await response.aread())


def _body(records: Sequence[Record]) -> bytes:
    return b"[%b]" % b",".join(record.json for record in records)


def _entry(record: Record, verdict: Verdict) -> Entry:
    if verdict.entry:
        return decode_entry(bytes(verdict.entry))
    if verdict.status >= 500:
        raise UnavailableError(verdict.detail)
    refusal = Rejected(reason=verdict.reason or "", message=verdict.detail or "")
    event = Raw(record.json)
    return Entry(
        pool=record.pool, seq=NOT_IN_THE_LEDGER, time="", event=event, decisions=(refusal,), format=0, rules=0, prev=""
    )


def in_requests(records: Sequence[Record]) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    size_bytes = 1
    for record in records:
        size_bytes += len(record.json) + 1
        if chunk and (len(chunk) == MAX_EVENTS or size_bytes > _BODY_BYTES):
            yield chunk
            chunk, size_bytes = [], len(record.json) + 2
        chunk.append(record)
    if chunk:
        yield chunk
