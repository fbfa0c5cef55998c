"""What all questions about the past share, when they go through the API. This module is quick to import."""

from collections.abc import Iterator
from contextlib import contextmanager

from fairlog.audit.moments import Moment
from fairlog.readmodel.reader import NoSuchPoolError
from fairlog_schemas.times import format_time


@contextmanager
def as_the_ledger_says(pool: str) -> Iterator[None]:
    """Commands that read the ledger have their own words for a pool that is not there."""
    try:
        yield
    except NoSuchPoolError:
        from fairlog.audit.source import no_pool

        raise no_pool(pool) from None


def written(at: Moment | None) -> str | None:
    return None if at is None else written_time(at.time_ms) or str(at.seq)


def written_time(time_ms: int | None) -> str | None:
    return None if time_ms is None else format_time(time_ms)
