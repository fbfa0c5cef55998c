"""The policies over time: budgets, windows, minimum run times, graces, dependencies and the greatest run time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from fairlog.audit.recount.setup import Level, Setup
from fairlog.audit.recount.sums import Charge, add_to
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.times import parse_time

_HOUR_MS = 3_600_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class _Work:
    arrival: ev.WorkloadArrival
    runtime_s: int | None
    is_given: bool = False  # its time limit is its queue's
    after: dict[int, bool] = field(default_factory=dict)
    start_ms: int | None = None
    is_started: bool = False
    has_stopped: bool = False
    kept_until_ms: int = 0  # by its grace, unless its executor says that it has stopped
    payers: list[Level] = field(default_factory=list)


@dataclass(slots=True)
class _Budget:
    spec: ev.BudgetSet
    since_ms: int
    spent: dict[str, int]


class Times:
    """Its sums take only the attempts that are over, so it finds an admission on a budget that those had spent."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.now_ms = 0
        self._tick_ms = -1
        self._settings = ev.PoolSet()
        self._work: dict[int, _Work] = {}
        self._failed: set[int] = set()  # uids that came after one that did not succeed
        self._dependents: dict[int, list[int]] = {}
        self._budgets: dict[Level, dict[str, _Budget]] = {}
        self._payer_of: dict[str, Level] = {}
        self._windows: dict[str, ev.WindowSet] = {}

    def arrive(self, uid: int, event: ev.WorkloadArrival, after: dict[int, bool]) -> None:
        self._work[uid] = _Work(event, event.max_runtime_s, after=after)
        for other in after:
            self._dependents.setdefault(other, []).append(uid)

    def report(self, uid: int, event: ev.WorkloadReport) -> None:
        work = self._work[uid]
        if isinstance(event, ev.WorkloadUpdated) and (event.max_runtime_s or (event.queue and work.is_given)):
            if event.max_runtime_s or work.start_ms is None:
                work.runtime_s, work.is_given = event.max_runtime_s, False
        elif isinstance(event, ev.WorkloadStarted) and not work.is_started:
            work.start_ms, work.is_started = self.now_ms, True
        elif isinstance(event, ev.WorkloadReleased | ev.WorkloadLost | ev.WorkloadFinished):
            work.has_stopped = True

    def configure(self, event: ev.Event) -> None:
        match event:
            case ev.ClockTicked():
                self._tick_ms = self.now_ms
                for work in self._work.values() if event.late_from else ():  # their graces begin again
                    work.kept_until_ms = min(work.kept_until_ms, self._grace_end_ms(work))
            case ev.PoolSet() | ev.PoolDeleted():
                self._settings = event if isinstance(event, ev.PoolSet) else ev.PoolSet()
            case ev.WindowSet():
                self._windows[event.name] = event
            case ev.WindowDeleted():
                self._windows.pop(event.name, None)
            case ev.BudgetSet() | ev.BudgetDeleted():
                self._set_budget(event)

    def follow(self, decision: dc.AnyDecision) -> None:
        match decision:
            case dc.WindowRemoved():
                self._windows.pop(decision.name, None)
            case dc.TimeLimited():
                self._work[decision.uid].runtime_s, self._work[decision.uid].is_given = decision.max_runtime_s, True
            case dc.Admitted():
                work = self._work[decision.uid]
                work.start_ms, work.is_started = self.now_ms, decision.adopted
                work.payers = self._payers(work, ("cluster_queue", decision.cluster_queue), decision.group)
            case dc.Evicted():
                work = self._work[decision.uid]
                work.kept_until_ms = self._grace_end_ms(work)
            case dc.Released():
                work = self._work[decision.uid]
                work.has_stopped, work.kept_until_ms = False, 0
                self._bill(work, decision)
            case dc.Ended():
                del self._work[decision.uid]
                self._failed.discard(decision.uid)
                for uid in self._dependents.pop(decision.uid, ()):
                    if (
                        uid in self._work
                        and self._work[uid].after.pop(decision.uid)
                        and decision.outcome != "succeeded"
                    ):
                        self._failed.add(uid)

    def against_admitting(self, uid: int, charge: Charge) -> Iterator[str]:
        work = self._work[uid]
        if work.after or uid in self._failed:
            yield "a workload that it comes after has not ended as it must"
        longest_s = self._inherited(charge.queue, "max_runtime_s")
        if longest_s is not None and (work.runtime_s is None or work.runtime_s > longest_s):
            yield f"it may run for longer than {longest_s} s"
        for window in self._windows.values():
            if self._keeps_out(window, work) and any(self._covers(window, node) for node, _ in charge.on_nodes):
                yield f"window {window.name} keeps one of its nodes"
        for payer in self._payers(work, charge.queue, charge.group) if self._budgets else ():
            for budget in self._budgets.get(payer, {}).values():
                self._renew(budget)
                for resource, hours in budget.spec.hours.items():
                    request, left = charge.resources.get(resource, 0), hours.milli * _HOUR_MS
                    if request and (request * (work.runtime_s or 0) * 1000 or 1) > left - budget.spent.get(resource, 0):
                        yield f"budget {budget.spec.name} has too little {resource} left"

    def against_preempting(self, uid: int, queue: Level) -> Iterator[str]:
        least_s = self._inherited(queue, "min_runtime_s")
        if least_s and self._tick_ms < (self._work[uid].start_ms or 0) + least_s * 1000:
            yield f"no tick has found it {least_s} s old"

    def is_in_its_grace(self, uid: int) -> bool:
        return not self._work[uid].has_stopped and self.now_ms < self._work[uid].kept_until_ms

    def _grace_end_ms(self, work: _Work) -> int:
        bound_s = self._settings.max_eviction_grace_s
        own_ms = min((work.arrival.eviction_grace_s or 0) * 1000, _HOUR_MS if bound_s is None else bound_s * 1000)
        return self.now_ms + max(own_ms, self._settings.eviction_grace_s * 1000)

    def _inherited(self, queue: Level, name: str) -> int | None:
        values = (getattr(self._setup.queues.get(level), name, None) for level in self._setup.path(queue))
        return next((value for value in values if value is not None), None)

    def _payers(self, work: _Work, queue: Level, group: str | None) -> list[Level]:
        accounts = [work.arrival.account, None if group == "*" else group, *work.arrival.groups]
        account = next(filter(None, accounts), "")
        return [*self._setup.path(queue), ("user", work.arrival.user or ""), ("account", account)]

    def _set_budget(self, event: ev.BudgetSet | ev.BudgetDeleted) -> None:
        payer = self._payer_of.pop(event.name, None)
        before = None if payer is None else self._budgets[payer].pop(event.name)
        if isinstance(event, ev.BudgetDeleted):
            return
        kind = next(kind for kind in ("cluster_queue", "cohort", "user", "account") if getattr(event, kind))
        spent = {name: hours.milli * _HOUR_MS for name, hours in (event.spent or {}).items()}
        if before is not None and event.spent is None:
            self._renew(before)
            spent = before.spent
        payer = self._payer_of[event.name] = (kind, getattr(event, kind))
        self._budgets.setdefault(payer, {})[event.name] = _Budget(event, self.now_ms, spent)

    def _bill(self, work: _Work, released: dc.Released) -> None:
        work.start_ms = None
        for payer in work.payers if self._budgets else ():
            for budget in self._budgets.get(payer, {}).values():
                self._renew(budget)
                for span in released.spans:
                    length_ms = max(0, parse_time(span.end) - max(budget.since_ms, parse_time(span.start)))
                    for held in span.resources.values():
                        add_to(budget.spent, {name: amount.milli for name, amount in held.items()}, length_ms)

    def _renew(self, budget: _Budget) -> None:
        if budget.spec.period is None:
            return
        offset = timedelta(seconds=budget.spec.utc_offset_s)
        day = (_EPOCH + timedelta(milliseconds=self.now_ms) + offset).replace(hour=0, minute=0, second=0, microsecond=0)
        start = {
            "day": day,
            "week": day - timedelta(days=day.weekday()),
            "month": day.replace(day=1),
            "quarter": day.replace(day=1, month=day.month - (day.month - 1) % 3),
            "year": day.replace(day=1, month=1),
        }[budget.spec.period]
        if (start_ms := (start - offset - _EPOCH) // timedelta(milliseconds=1)) > budget.since_ms:
            budget.since_ms, budget.spent = start_ms, {}

    def _keeps_out(self, window: ev.WindowSet, work: _Work) -> bool:
        who = work.arrival
        if {"*", who.user} & {*window.users} or {"*", *who.groups} & {*window.groups}:
            return False
        ahead_ms = parse_time(window.start) - self.now_ms
        return ahead_ms <= window.notice_s * 1000 if work.runtime_s is None else ahead_ms < work.runtime_s * 1000

    def _covers(self, window: ev.WindowSet, node: str) -> bool:
        if window.node_selector is None:
            return node in window.nodes
        return window.node_selector.items() <= self._setup.nodes[node].labels.items()
