"""What each budget has spent and committed, in thousandths times milliseconds.

Between two changes both sums are straight lines in time. So a budget keeps their slopes and intercepts, and neither
the passing of time nor a question costs more for more attempts.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from typing import Final

from fairlog.engine.model.periods import period_at
from fairlog.engine.model.shapes import Amounts, add_amounts
from fairlog.engine.model.timers import Timers
from fairlog.engine.model.workloads import Attempt, Claim
from fairlog_schemas.events import BudgetSet
from fairlog_schemas.times import parse_time

HOUR_MS: Final = 3_600_000
Scope = tuple[str, ...]  # (cluster_queue, cohort, user or account; its name)
SCOPE_KINDS: Final = ("cluster_queue", "cohort", "user", "account")


def scopes_named(spec: BudgetSet) -> list[Scope]:
    return [(kind, getattr(spec, kind)) for kind in SCOPE_KINDS if getattr(spec, kind) is not None]


def scopes_of(levels: tuple[Scope, ...], user: str, account: str | None) -> list[Scope]:
    return [*levels, ("user", user), ("account", account or "")]


class Balance:
    """One resource of one budget, over the claims that are on its books."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.held = 0  # the slope of what is spent
        self.spent_at_zero = 0
        self.held_with_a_limit = 0  # the downward slope of what is committed
        self.committed_at_zero = 0
        self.drainable = 0  # held by running work without a time limit


class Draw:
    """What one claim adds to one budget. It is kept, since the claim may have changed by when it is taken off."""

    def __init__(self, claim: Claim, since_ms: int) -> None:
        self.requests = claim.shape.total
        self.earlier: Amounts = {}  # in spans that are closed
        self.from_ms: int | None = None  # None while its bill has yet to begin
        self.until_ms: int | None = None
        self.limit_ms = (claim.workload.max_runtime_s or 0) * 1000
        self.is_drainable = False
        if not isinstance(claim, Attempt) or claim.late:
            return
        self.from_ms = max(since_ms, claim.span_start_ms)
        self.is_drainable = not self.limit_ms and claim.eviction is None
        if self.limit_ms:
            self.until_ms = claim.start_ms + self.limit_ms
            if claim.eviction is not None:
                self.until_ms = min(claim.start_ms + self.limit_ms, claim.grace_end_ms)
        for span in claim.spans:
            length_ms = max(0, parse_time(span.end) - max(since_ms, parse_time(span.start)))
            for resources in span.resources.values():
                add_amounts(self.earlier, {name: amount.milli for name, amount in resources.items()}, length_ms)

    def add_spent(self, into: Amounts, now_ms: int) -> None:
        add_amounts(into, self.earlier, 1)
        if self.from_ms is not None:
            add_amounts(into, self.requests, now_ms - self.from_ms)


class Budget:
    def __init__(self, spec: BudgetSet, now_ms: int) -> None:
        self.name = spec.name
        self.spec = spec
        self.scope = scopes_named(spec)[0]
        self.since_ms = now_ms  # what was held before this does not count, or is in `settled`
        self.period_end_ms = self.period_end_at(now_ms)
        self.settled: Amounts = {}  # by attempts that are over
        self.carried: Amounts = {}  # the part of that in a later period, which no tick has begun yet
        self.carried_from_ms = 0
        self.balances: dict[str, Balance] = {}
        self.draws: dict[Claim, Draw] = {}
        self._endings: list[tuple[int, int, Draw]] = []

    def period_end_at(self, time_ms: int) -> int | None:
        return None if self.spec.period is None else period_at(self.spec.period, self.spec.utc_offset_s, time_ms)[1]

    def spent(self, resource: str, now_ms: int) -> int:
        balance = self.balances[resource]
        return self.settled.get(resource, 0) + balance.spent_at_zero + balance.held * now_ms

    def committed(self, resource: str, now_ms: int) -> int:
        balance = self.balances[resource]
        committed = balance.committed_at_zero - balance.held_with_a_limit * now_ms
        for until_ms, _, draw in self._endings:
            if until_ms >= now_ms:
                break
            committed += draw.requests.get(resource, 0) * (now_ms - until_ms)  # overdue work has none left, not less
        return committed

    def left(self, resource: str, now_ms: int) -> int:
        return self.balances[resource].limit - self.spent(resource, now_ms) - self.committed(resource, now_ms)

    def runs_out_ms(self, resource: str) -> int | None:
        """When work without a time limit will have used up what is left, if any runs."""
        balance = self.balances[resource]
        rate = balance.held - balance.held_with_a_limit
        taken = self.settled.get(resource, 0) + balance.spent_at_zero + balance.committed_at_zero
        return max(0, -((taken - balance.limit) // rate)) if rate else None

    def add(self, claim: Claim) -> None:
        draw = self.draws[claim] = Draw(claim, self.since_ms)
        self._sum(draw, 1)
        if draw.until_ms is not None:
            insort(self._endings, (draw.until_ms, claim.order, draw))

    def remove(self, claim: Claim) -> None:
        draw = self.draws.pop(claim)
        self._sum(draw, -1)
        if draw.until_ms is not None:
            del self._endings[bisect_left(self._endings, (draw.until_ms, claim.order))]

    def recount(self, claims: list[Claim]) -> None:
        self.balances = {name: Balance(hours.milli * HOUR_MS) for name, hours in sorted(self.spec.hours.items())}
        self.draws, self._endings = {}, []
        for claim in claims:
            self.add(claim)

    def settle(self, attempt: Claim, now_ms: int) -> None:
        """The attempt is about to be taken off for good."""
        self.draws[attempt].add_spent(self.settled, now_ms)
        if self.spec.period is not None and self.is_over(now_ms):
            start_ms = period_at(self.spec.period, self.spec.utc_offset_s, now_ms)[0]
            if start_ms != self.carried_from_ms:
                self.carried, self.carried_from_ms = {}, start_ms
            Draw(attempt, max(start_ms, self.since_ms)).add_spent(self.carried, now_ms)

    def is_over(self, now_ms: int) -> bool:
        return self.period_end_ms is not None and self.period_end_ms <= now_ms

    def begin_period(self, now_ms: int) -> None:
        assert self.spec.period is not None
        start_ms, self.period_end_ms = period_at(self.spec.period, self.spec.utc_offset_s, now_ms)
        self.since_ms = max(self.since_ms, start_ms)
        self.settled = self.carried if self.carried_from_ms == start_ms else {}
        self.carried, self.carried_from_ms = {}, 0
        self.recount(list(self.draws))

    def _sum(self, draw: Draw, sign: int) -> None:
        for resource, balance in self.balances.items():
            amount = sign * draw.requests.get(resource, 0)
            if draw.from_ms is None:
                balance.committed_at_zero += amount * draw.limit_ms
                continue
            balance.held += amount
            balance.spent_at_zero += sign * draw.earlier.get(resource, 0) - amount * draw.from_ms
            if draw.until_ms is not None:
                balance.held_with_a_limit += amount
                balance.committed_at_zero += amount * draw.until_ms
            elif draw.is_drainable:
                balance.drainable += amount


class Budgets:
    def __init__(self) -> None:
        self.by_name: dict[str, Budget] = {}
        self.by_scope: dict[Scope, list[Budget]] = {}  # each by name
        self.timers: Timers[tuple[str, str]] = Timers()
        self.retimed: dict[Budget, None] = {}

    def covering(self, scopes: list[Scope]) -> list[Budget]:
        found: list[Budget] = []
        for scope in scopes:
            budgets = self.by_scope.get(scope)
            if budgets is not None:
                found += budgets
        return found

    def paying_for(self, claim: Claim) -> list[Budget]:
        return self.covering(scopes_of_claim(claim))


def scopes_of_claim(claim: Claim) -> list[Scope]:
    levels = claim.levels if isinstance(claim, Attempt) else claim.queue.levels
    return scopes_of(levels, claim.workload.user, claim.account)
