"""Bounds on run time, priority and the number that wait. They refuse a submission, and keep other work out of line."""

from typing import Final

from fairlog.engine.model.allowances import EVERYONE, Owner
from fairlog.engine.model.bounds import Bounds
from fairlog.engine.model.tree import QueueId
from fairlog.engine.rules.blocked import CONFIGURATION, Blocked
from fairlog.engine.rules.limits import chosen_group
from fairlog_schemas.parts import Limit

RUNTIME_TOO_LONG: Final = "runtime_too_long"
PRIORITY_TOO_HIGH: Final = "priority_too_high"


def check(
    bounds: Bounds, user: str, groups: tuple[str, ...], priority: int | None, max_runtime_s: int | None
) -> Blocked | None:
    """What is None is not checked. `limit` is the bound, and `owner` is set if an entry of `limits` is the bound."""
    if max_runtime_s is not None and bounds.max_runtime_s is not None and max_runtime_s > bounds.max_runtime_s:
        return _beyond(RUNTIME_TOO_LONG, max_runtime_s, bounds.max_runtime_s, None)
    lowest, whose = bounds.max_priority, None
    for _, owner, limit in limits_on(bounds, user, groups):
        if limit.max_priority is not None and (lowest is None or limit.max_priority < lowest):
            lowest, whose = limit.max_priority, owner
    if priority is not None and lowest is not None and priority > lowest:
        return _beyond(PRIORITY_TOO_HIGH, priority, lowest, whose)
    return None


def limits_on(bounds: Bounds, user: str, groups: tuple[str, ...]) -> list[tuple[QueueId, Owner, Limit]]:
    """The entries that bind a user and the group that limits would charge."""
    found: list[tuple[QueueId, Owner, Limit]] = []
    group = group_under(bounds, groups)
    for level, limits in bounds.limits:
        own = [each for each in limits if user in each.users] or [each for each in limits if EVERYONE in each.users]
        found += [(level, ("user", user), each) for each in own]
        if group is not None:
            found += [(level, ("group", group), each) for each in limits if group in each.groups]
    return found


def group_under(bounds: Bounds, groups: tuple[str, ...]) -> str | None:
    for _, limits in bounds.limits if groups else []:
        if (group := chosen_group([name for limit in limits for name in limit.groups], groups)) is not None:
            return group
    return None


def _beyond(reason: str, asked: int, bound: int, owner: Owner | None) -> Blocked:
    blocked = Blocked(reason, CONFIGURATION)
    blocked.needed, blocked.limit, blocked.owner = asked, bound, owner
    return blocked
