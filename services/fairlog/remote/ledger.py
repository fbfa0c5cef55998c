"""The ledger, through the API."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing
from typing import NoReturn

import httpx
import msgspec

from fairlog.audit.source import PoolLine
from fairlog.errors import UnavailableError
from fairlog.log.entries import Chain, Head, read_link
from fairlog.remote.reader import RemoteReader
from fairlog.remote.session import Session, error_of, open_session
from fairlog.remote.wire import Problem
from fairlog_schemas.codec import encode
from fairlog_schemas.ledger import entry_hash

_REDACTED = b',"redacted":true}'
_PROBLEM = b'{"title"'
_LONGEST_AFTER = 6000
_LOOK_FOR_POOLS_S = 1
_SILENCE_S = 60  # the API writes to a stream every 10 s
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
Take = Callable[[list[bytes]], object]


class RemoteLedger:
    """Entries come a list at a time. The chain is checked wherever nothing is redacted."""

    def __init__(self, session: Session, after: Mapping[str, Head] | None = None) -> None:
        self.redacted = 0
        self._session = session
        self._chain = Chain(after)
        self._chain.expect_repeats()

    async def read(self, pool: str | None, after: int = 0) -> AsyncGenerator[list[bytes], None]:
        """Damage is raised after all that is sound."""
        self._begin(pool, after)
        seqs = ",".join(f"{name}:{head.seq}" for name, head in self._chain.heads.items())
        # Pools that do not fit in the address come whole, and the chain passes over what it has.
        fitting = seqs if len(seqs) <= _LONGEST_AFTER else seqs[:_LONGEST_AFTER].rpartition(",")[0]
        async with self._session.request("GET", "ledger", None, {"pool": pool, "after": fitting or None}) as response:
            async for lines in _lines(response):
                problem = lines.pop() if lines and lines[-1].startswith(_PROBLEM) else None
                yield self._checked(lines)
                if problem:
                    raise error_of(self._session.decode(Problem, problem))

    async def follow(self, pool: str | None, take: Take) -> NoReturn:
        streams: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                for name in await self._pools(pool):
                    if name not in streams:
                        streams[name] = asyncio.create_task(self._follow(name, take))
                    elif streams[name].done():
                        streams[name].result()
                await asyncio.sleep(_LOOK_FOR_POOLS_S)
        finally:
            for stream in streams.values():
                stream.cancel()
            await asyncio.gather(*streams.values(), return_exceptions=True)

    async def _pools(self, only: str | None) -> list[str]:
        if only is not None:
            return [only]
        page = await RemoteReader(self._session).pools()
        if page.view.rebuilding or page.view.silent_s:
            raise UnavailableError("the API's list of pools may not be whole now; try again soon, or give --pool")
        return [pool.name for pool in page.items]

    async def stream(self, pool: str, after: int) -> AsyncGenerator[list[bytes], None]:
        """It ends only with an error. A list may be empty."""
        is_problem = False
        self._begin(pool, after)
        async with self._session.request("GET", "stream", pool, {"after": after}, silence_s=_SILENCE_S) as response:
            async for lines in _lines(response):
                is_problem |= b"event: problem" in lines
                data = [line.removeprefix(b"data: ") for line in lines if line.startswith(b"data: ")]
                problem = data.pop() if is_problem and data and data[-1].startswith(_PROBLEM) else None
                yield self._checked(data)
                if problem:
                    raise error_of(self._session.decode(Problem, problem))
        raise UnavailableError("the API has stopped; follow again when it is back")

    async def _follow(self, pool: str, take: Take) -> None:
        async with aclosing(self.stream(pool, self._chain.seq_of(pool))) as batches:
            async for lines in batches:
                take(lines)

    def _begin(self, pool: str | None, after: int) -> None:
        if pool and after != self._chain.seq_of(pool) and after:
            self._chain.heads[pool] = Head(after)

    def _checked(self, lines: list[bytes]) -> list[bytes]:
        new = []
        for line in lines:
            link = read_link(line)
            is_whole = not line.endswith(_REDACTED)
            if (is_whole or link.seq > self._chain.seq_of(link.pool)) and self._chain.add(link, line):
                new.append(line)
                if not is_whole:
                    self._chain.heads[link.pool] = Head(link.seq)
                    self.redacted += 1
        return new


def relinked(line: bytes, head: str) -> bytes:
    """So that an engine takes the entries that follow a redacted one. No decision rests on a payload."""
    return line if read_link(line).prev == head else encode({**_FIELDS.decode(line), "prev": head})


async def relinked_ledger(pool: str | None) -> AsyncGenerator[list[PoolLine], None]:
    heads: dict[str, str] = {}

    def in_new_chain(line: bytes) -> PoolLine:
        link = read_link(line)
        line = relinked(line, heads.get(link.pool, link.prev))
        heads[link.pool] = entry_hash(line)
        return PoolLine(link.pool, link.seq, line)

    async with open_session() as session, aclosing(RemoteLedger(session).read(pool)) as batches:
        async for lines in batches:
            yield list(map(in_new_chain, lines))


async def _lines(response: httpx.Response) -> AsyncIterator[list[bytes]]:
    """httpx would also split at the line separators that a JSON string may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        yield lines
