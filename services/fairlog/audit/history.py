"""The story of a workload, queue, node, user or group, or of a pool's configuration."""

import asyncio
from contextlib import aclosing

from fairlog.archive.catalog import NO_SEGMENT, Segment
from fairlog.audit.following import last_checkpoint
from fairlog.audit.source import Origin, archived_pool, no_pool, read_lines
from fairlog.audit.stories import DEFAULT_LIMIT, MAX_LIMIT, Action, Episode, History, HistoryQuery
from fairlog.audit.storyteller import Storyteller
from fairlog.audit.subjects import Subjects
from fairlog.audit.told import tell
from fairlog.errors import InputError
from fairlog.log.entries import DamagedLedgerError, Head
from fairlog_schemas.ledger import decode_entry

__all__ = ["DEFAULT_LIMIT", "MAX_LIMIT", "Action", "Episode", "History", "HistoryQuery", "history"]


async def history(origin: Origin, query: HistoryQuery) -> History:
    """Without an archive, it reads the pool's ledger from its start."""
    teller, pool = Storyteller(query), await archived_pool(origin, query.pool)
    if pool is None or (end := last_checkpoint(pool)) is None:
        await _follow(origin, teller, Subjects(), NO_SEGMENT)
        return teller.history()
    from fairlog.audit.archived.stories import ArchivedStory, subjects_at

    story = await asyncio.to_thread(ArchivedStory, pool, end, teller)
    teller.has_passed = query.ends_before(end.last, end.last_ms)
    if teller.ancestry or not teller.has_passed:
        await _follow(origin, teller, await asyncio.to_thread(subjects_at, pool, end), end)
    story.recall()  # in this thread, so that it ends with a worker whose caller has left
    return teller.history()


async def _follow(origin: Origin, teller: Storyteller, subjects: Subjects, after: Segment) -> None:
    try:
        await _tell(origin, teller, subjects, after)
    except (DamagedLedgerError, InputError):
        if not teller.has_passed:  # else the story up to the moment still stands
            raise
    teller.settle()


async def _tell(origin: Origin, teller: Storyteller, subjects: Subjects, after: Segment) -> None:
    seq = after.last
    async with aclosing(read_lines(origin, teller.query.pool, Head(after.last, after.head))) as batches:
        async for lines in batches:
            for _, seq, line in lines:
                try:
                    if not teller.follow(tell(subjects, decode_entry(line))):
                        return
                except ValueError as error:
                    raise DamagedLedgerError(f"seq {seq} cannot be read ({error}); run `fairlog verify`") from None
    if not seq:
        raise no_pool(teller.query.pool)
