"""User and group limits, and the trackers of what each owner holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from fairlog.engine.shapes import WORKLOADS, Amounts
from fairlog.engine.tallies import Tally
from fairlog.engine.tree import Queue, ceiling
from fairlog.engine.workloads import Application, Attempt, Claim, Workload
from fairlog_schemas.parts import Limit

EVERYONE = "*"
Owner = tuple[Literal["user", "group"], str]
_NOTHING = Tally()


class Shortfall(NamedTuple):
    """A limit (with its `owner`) or a cap that is in the way. `resource` may be `WORKLOADS`."""

    queue: Queue
    owner: Owner | None
    resource: str
    need: int
    used: int
    limit: int


class Allowances:
    """One queue's limits by name, groups in the order listed. A name that is listed twice is bound by both."""

    __slots__ = ("groups", "users")

    def __init__(self, limits: Sequence[Limit]) -> None:
        self.users: dict[str, Amounts] = {}
        self.groups: dict[str, Amounts] = {}
        for limit in limits:
            allowed = ceiling(limit.max_resources, limit.max_workloads)
            for table, names in ((self.users, limit.users), (self.groups, limit.groups)):
                for name in names:
                    earlier = table.get(name, {})
                    table[name] = earlier | {key: min(most, earlier.get(key, most)) for key, most in allowed.items()}

    def of(self, owner: Owner) -> Amounts | None:
        kind, name = owner
        return self.groups.get(name) if kind == "group" else self.users.get(name, self.users.get(EVERYONE))


class Tracker:
    """What one user or group holds, at each queue on the paths of its work. It exists while it holds something."""

    __slots__ = ("_levels", "claims")

    def __init__(self) -> None:
        self.claims: dict[Claim, None] = {}
        self._levels: dict[Queue, Tally] | None = None

    @property
    def levels(self) -> dict[Queue, Tally]:
        """Added up when first asked for, and kept up from then on. A scheduler asks only where there are limits."""
        if self._levels is None:
            self._levels = {}
            for claim in self.claims:
                _add_on_path(self._levels, claim, 1)
        return self._levels

    def add(self, claim: Claim, sign: int) -> None:
        if sign > 0:
            self.claims[claim] = None
        else:
            del self.claims[claim]
        if self._levels is not None:
            _add_on_path(self._levels, claim, sign)


def _add_on_path(levels: dict[Queue, Tally], claim: Claim, sign: int) -> None:
    for queue in claim.queue.path:
        tally = levels.get(queue)
        if tally is None:
            tally = levels[queue] = Tally()
        tally.add(claim, sign)
        if not tally.amounts:
            del levels[queue]


class Owners:
    def __init__(self) -> None:
        self.trackers: dict[Owner, Tracker] = {}
        self.applications: dict[Application, dict[Claim, None]] = {}

    def add(self, claim: Claim, sign: int) -> None:
        for owner in owners_of(claim.workload.user, claim.group):
            tracker = self.trackers.get(owner)
            if tracker is None:
                tracker = self.trackers[owner] = Tracker()
            tracker.add(claim, sign)
            if not tracker.claims:
                del self.trackers[owner]
        if claim.application is not None:
            members = self.applications.setdefault(claim.application, {})
            if sign > 0:
                members[claim] = None
            else:
                del members[claim]
                if not members:
                    del self.applications[claim.application]

    def tally(self, owner: Owner, queue: Queue) -> Tally:
        tracker = self.trackers.get(owner)
        return _NOTHING if tracker is None else tracker.levels.get(queue, _NOTHING)

    def group_for(self, workload: Workload, queue: Queue) -> str | None:
        """The group that an admission would be charged to."""
        application = workload.application_in(queue)
        if application is not None:
            for member in self.applications.get(application, ()):
                if member.workload is not workload and not _awaits_its_group(member, workload):
                    return member.group
        if workload.groups:
            for level in queue.limited_path:
                listed = level.allowances.groups if level.allowances else {}
                named = [group for group in workload.groups if group in listed and group != EVERYONE]
                if named:
                    return named[0] if len(named) == 1 else next(group for group in listed if group in named)
                if EVERYONE in listed:
                    return EVERYONE
        return None

    def shortfalls(self, workload: Workload, queue: Queue, *, charged: bool = False) -> Iterator[Shortfall]:
        """Every limit that keeps the workload out. `charged` says that the trackers count it already."""
        owners = owners_of(workload.user, self.group_for(workload, queue))
        for level in queue.limited_path:
            for owner in owners:
                allowed = level.allowances.of(owner) if level.allowances else None
                if allowed:
                    yield from exceeded(level, owner, allowed, self.tally(owner, level), workload, queue, charged)


def _awaits_its_group(member: Claim, asking: Workload) -> bool:
    """Work adopted in one batch is given its groups in the order of arrival."""
    return asking.attempt is not None and isinstance(member, Attempt) and member.order > asking.attempt.order


def owners_of(user: str, group: str | None) -> tuple[Owner, ...]:
    return (("user", user),) if group is None else (("user", user), ("group", group))


def exceeded(
    level: Queue, owner: Owner | None, allowed: Amounts, tally: Tally, workload: Workload, queue: Queue, charged: bool
) -> Iterator[Shortfall]:
    for resource, limit in allowed.items():
        if resource == WORKLOADS:
            members = tally.applications.get(workload.application_in(queue) or ("", "", ""), 0)
            need = 0 if members > charged else 1
        else:
            need = workload.shape.total.get(resource, 0)
        used = tally.amounts.get(resource, 0) - (need if charged else 0)
        if need and used + need > limit:
            yield Shortfall(level, owner, resource, need, used, limit)


def has_group_limit(queue: Queue, group: str) -> bool:
    return any(level.allowances and group in level.allowances.groups for level in queue.limited_path)
