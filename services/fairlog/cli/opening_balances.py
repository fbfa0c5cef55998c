"""Fills in what a new budget has spent so far, from the ledger."""

from math import ceil

from msgspec.structs import replace

from fairlog.audit.usage import UsageQuery
from fairlog.cli.backends.interface import Backend
from fairlog.engine.queries import period_at
from fairlog.formats.statements import Statement, record_of
from fairlog_schemas.events import Batch, BudgetSet, SingleEvent
from fairlog_schemas.quantity import Quantity

_FILTERS = {"cluster_queue": "queue", "cohort": "cohort", "user": "user", "account": "account"}


async def with_spent(backend: Backend, pool: str, statements: list[Statement], now_ms: int) -> list[Statement]:
    """It reads the whole ledger once for each budget that is new and gives no `spent`."""
    known = {event.name for event in await backend.configuration(pool) if isinstance(event, BudgetSet)}

    async def filled(event: SingleEvent) -> SingleEvent:
        if not isinstance(event, BudgetSet) or event.name in known or event.spent is not None:
            return event
        only = {name: value for field, name in _FILTERS.items() if (value := getattr(event, field)) is not None}
        since_ms = period_at(event.period, event.utc_offset_s, now_ms)[0] if event.period else None
        usage = await backend.usage(UsageQuery(pool=pool, by=("flavor",), only=only, since_ms=since_ms))
        spent = {row.resource: Quantity.from_milli(ceil(row.hours * 1000)) for row in usage.totals}
        return replace(event, spent=spent)

    result = []
    for statement in statements:
        event = statement.record.event
        if isinstance(event, BudgetSet):
            result.append(replace(statement, record=record_of(await filled(event), pool)))
        elif isinstance(event, Batch) and any(isinstance(each, BudgetSet) for each in event.events):
            events = tuple([await filled(each) for each in event.events])
            result.append(replace(statement, record=record_of(replace(event, events=events), pool)))
        else:
            result.append(statement)
    return result
