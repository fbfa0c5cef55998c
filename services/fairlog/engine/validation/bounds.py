"""Refuses work that asks for more than its queue allows, or that would be one too many waiting."""

from fairlog.engine.model.allowances import Owner
from fairlog.engine.model.bounds import Bounds, bounds_of
from fairlog.engine.model.budgets import Budget
from fairlog.engine.model.lifecycle import Phase
from fairlog.engine.model.routes import Headcount, Route
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import QueueId
from fairlog.engine.model.workloads import Attempt
from fairlog.engine.rules import bounds as rule
from fairlog.engine.validation.rejections import RejectionError
from fairlog_schemas.diagnosis import show


class Asking:
    """Who asks for what. `groups` are those that limits see, and `target` is the ClusterQueue, if one is known."""

    def __init__(
        self, user: str, groups: tuple[str, ...], priority: int, max_runtime_s: int | None, target: str | None
    ) -> None:
        self.user = user
        self.groups = groups
        self.priority = priority
        self.max_runtime_s = max_runtime_s
        self.target = target


class BoundsChecker:
    """It remembers what the earlier events of a batch would change."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._joined: dict[str | None, Headcount] = {}  # by ClusterQueue
        self._more_waiting: dict[str | None, int] = {}
        self._extended: dict[tuple[Budget, str], int] = {}

    def check_request(self, asking: Asking, *, priority: bool = True, runtime: bool = True) -> None:
        bounds = self._bounds(asking)
        if bounds is None:
            return
        asked_s = asking.max_runtime_s if runtime else None
        blocked = rule.check(bounds, asking.user, asking.groups, asking.priority if priority else None, asked_s)
        if blocked is None:
            return
        whose = "" if blocked.owner is None else f" for {blocked.owner[0]} {show(blocked.owner[1])}"
        problem = (
            f"{blocked.needed} is above {blocked.limit}, the most{whose} in ClusterQueue {show(asking.target or '')}"
        )
        if blocked.reason == rule.RUNTIME_TOO_LONG:
            raise RejectionError("runtime_too_long", "max_runtime_s", f"{problem}; ask for less, or use another queue")
        raise RejectionError("priority_too_high", "priority", f"{problem}; lower it")

    def join(self, asking: Asking) -> None:
        state = self._state
        most = state.catalog.settings.max_waiting
        if most is not None:
            _require_room(len(state.by_uid) - state.attempts + sum(self._more_waiting.values()), most, "in the pool")
        bounds = self._bounds(asking)
        if bounds is not None:
            for level, most in bounds.max_waiting:
                _require_room(self._waiting_below(level), most, f"in {show(level[1])}")
            for level, owner, limit in rule.limits_on(bounds, asking.user, asking.groups):
                if limit.max_waiting is not None:
                    where = f"for {owner[0]} {show(owner[1])} in {show(level[1])}"
                    _require_room(self._waiting_of(owner, level), limit.max_waiting, where)
        self.count(asking, 1)

    def count(self, asking: Asking, sign: int) -> None:
        self._joined.setdefault(asking.target, Headcount()).add(asking.user, asking.groups, sign)
        self._more_waiting[asking.target] = self._more_waiting.get(asking.target, 0) + sign

    def check_extension(self, attempt: Attempt, max_runtime_s: int) -> None:
        """More time for running work must be paid for, as its first time limit was."""
        state = self._state
        more_ms = attempt.start_ms + max_runtime_s * 1000 - max(state.time_ms, attempt.end_ms or 0)
        for budget in state.budgets.paying_for(attempt) if more_ms > 0 and attempt.eviction is None else []:
            for resource, amount in attempt.shape.total.items():
                needed = self._extended[budget, resource] = self._extended.get((budget, resource), 0) + amount * more_ms
                if resource in budget.balances and needed > budget.left(resource, state.time_ms):
                    problem = f"budget {show(budget.name)} has too little {show(resource)} left; ask for less time"
                    raise RejectionError("over_budget", "max_runtime_s", problem)

    def _bounds(self, asking: Asking) -> Bounds | None:
        return None if asking.target is None else bounds_of(self._state.catalog, ("cluster_queue", asking.target))

    def _queues_below(self, level: QueueId) -> list[str]:
        return [name for (kind, name), _ in self._state.catalog.subtree(level) if kind == "cluster_queue"]

    def _waiting_below(self, level: QueueId) -> int:
        count = 0
        for name in self._queues_below(level):
            count += self._more_waiting.get(name, 0)
            count += sum([route.phases[Phase.WAITING] for route in self._state.routes_to.get(name, {})])
        return count

    def _waiting_of(self, owner: Owner, level: QueueId) -> int:
        count = 0
        for name in self._queues_below(level):
            headcounts = [self._headcount(route) for route in self._state.routes_to.get(name, {})]
            headcounts += [self._joined[name]] if name in self._joined else []
            if owner[0] == "user":
                count += sum([each.by_user.get(owner[1], 0) for each in headcounts])
            elif headcounts and (bounds := bounds_of(self._state.catalog, ("cluster_queue", name))) is not None:
                counted = [item for each in headcounts for item in each.by_groups.items()]
                count += sum([number for groups, number in counted if rule.group_under(bounds, groups) == owner[1]])
        return count

    def _headcount(self, route: Route) -> Headcount:
        if route.headcount is None:
            route.headcount = Headcount()
            for workload in [self._state.by_uid[uid] for uid in route.uids]:
                if workload.phase is Phase.WAITING:
                    route.headcount.add(workload.user, workload.limited_groups, 1)
        return route.headcount


def _require_room(waiting: int, most: int, where: str) -> None:
    if waiting >= most:
        problem = f"{waiting:,} wait {where} already, and {most:,} may; submit it when some have started"
        raise RejectionError("too_many_waiting", "queue", problem)
