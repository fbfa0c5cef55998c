"""Budgets and recent usage as they stand at a given time."""

from collections import Counter
from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from fairlog.readmodel.views import BudgetView, ShareView, StoredBudget, StoredShare
from fairlog_schemas.quantity import Quantity
from fairlog_schemas.times import LATEST_MS, format_time

_HOUR_MS = 3_600_000
_QUEUE_KINDS = ("cohort", "cluster_queue")


def budgets_at(stored: Iterable[StoredBudget], now_ms: int) -> list[BudgetView]:
    return [_balance(each, resource, now_ms) for each in stored for resource in each.lines]


def _balance(stored: StoredBudget, resource: str, now_ms: int) -> BudgetView:
    spec, end_ms, (spending, committing) = stored.spec, stored.period_end_ms, stored.lines[resource]
    spent = spending.at_zero + spending.slope * now_ms
    if spec.period is not None and end_ms is not None and end_ms <= now_ms:  # no tick has said so yet
        from fairlog.engine.queries import period_at  # late, as most readers never need the engine

        start_ms, end_ms = period_at(spec.period, spec.utc_offset_s, now_ms)
        spent = min(spent, spending.slope * (now_ms - start_ms))
    committed = max(0, committing.at_zero + committing.slope * now_ms)
    unspent = max(0, spec.hours[resource].milli * _HOUR_MS - spent)
    out_ms = now_ms + unspent // spending.slope if spending.slope and unspent else LATEST_MS
    kind = next(kind for kind in ("cluster_queue", "cohort", "user", "account") if getattr(spec, kind))
    return BudgetView(
        name=spec.name,
        covers=f"{kind}/{getattr(spec, kind)}",
        resource=resource,
        hours=spec.hours[resource],
        spent=_hours(spent),
        committed=_hours(committed),
        left=_hours(max(0, unspent - committed)),
        runs_out=format_time(out_ms // 1000 * 1000) if out_ms < min(LATEST_MS, end_ms or LATEST_MS) else None,
        period=spec.period,
        renews=None if end_ms is None else format_time(end_ms),
        when_spent=spec.when_spent,
    )


def _hours(amount: int) -> Quantity:
    return Quantity.from_milli(amount // _HOUR_MS)


def shares_at(stored: Iterable[StoredShare], now_ms: int) -> list[ShareView]:
    """Queues first, and those that compete with each other by their place."""
    places: Counter[tuple[str, str]] = Counter()
    shares = []
    for each in sorted(stored, key=lambda each: (*_contest(each.share), _standing(each.share), each.share.name)):
        share, decay = each.share, 0.5 ** (max(0, now_ms - each.time_ms) / each.half_life_ms)
        places[_contest(share)] += 1
        hours = {name: round(amount * decay, 3) for name, amount in share.hours.items()}
        shares.append(replace(share, hours=hours, usage=round(share.usage * decay, 6), place=places[_contest(share)]))
    return shares


def _contest(share: ShareView) -> tuple[str, str]:
    return "" if share.kind in _QUEUE_KINDS else share.kind, share.within


def _standing(share: ShareView) -> float:
    return share.usage / share.weight if share.weight else inf
