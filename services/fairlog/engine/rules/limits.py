"""User and group limits. Work at a limit or past a budget is out of line: it blocks, reserves and preempts nothing."""

from collections.abc import Collection

from fairlog.engine.model.allowances import EVERYONE
from fairlog.engine.model.owners import owners_of
from fairlog.engine.model.shapes import WORKLOADS
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Attempt, Claim, Workload
from fairlog.engine.rules import budgets
from fairlog.engine.rules.blocked import LIMIT, OWNER_RELEASED, Blocked
from fairlog.engine.rules.caps import excesses


def check(state: State, workload: Workload, queue: Queue) -> list[Blocked]:
    """Every limit and budget that the workload would exceed. A preemptor is charged to its owners already."""
    blockers: list[Blocked] = []
    if not queue.limited_path and not state.budgets.by_name:
        return blockers
    group = group_for(state, workload, queue)
    owners, is_counted = owners_of(workload.user, group), workload.is_charged_to_its_owners
    for level in queue.limited_path:
        for owner in owners:
            allowed = level.allowances.of(owner) if level.allowances else None
            if allowed:
                for blocked in excesses(LIMIT, allowed, state.owners.tally(owner, level), workload, queue, is_counted):
                    blocked.level, blocked.owner, blocked.wakes_on = level, owner, (OWNER_RELEASED, owner)
                    blockers.append(blocked)
    if state.budgets.by_name:
        blockers += budgets.check(state, workload, queue, group)
    return blockers


def group_for(state: State, workload: Workload, queue: Queue) -> str | None:
    """The group that an admission would be charged to."""
    application = workload.application_in(queue)
    if application is not None:
        for member in state.owners.applications.get(application, ()):
            if member.workload is not workload and not _awaits_its_group(member, workload):
                return member.group
    if workload.groups:
        for level in queue.limited_path:
            if level.allowances and (group := chosen_group(level.allowances.groups, workload.limited_groups)):
                return group
    return None


def chosen_group(listed: Collection[str], groups: tuple[str, ...]) -> str | None:
    """Of the groups that one queue's limits list, the first that is among `groups`, or else `*`."""
    named = [group for group in groups if group in listed and group != EVERYONE]
    if named:
        return named[0] if len(named) == 1 else next(group for group in listed if group in named)
    return EVERYONE if EVERYONE in listed else None


def is_bound_by_a_limit(state: State, workload: Workload, queue: Queue) -> bool:
    """Whether its owners' other work could ever take it to a limit."""
    group = group_for(state, workload, queue)
    if budgets.covering(state, workload, queue, group):
        return True
    owners = owners_of(workload.user, group)
    ceilings = [level.allowances.of(owner) for level in queue.limited_path if level.allowances for owner in owners]
    return any(name == WORKLOADS or name in workload.shape.total for ceiling in ceilings for name in ceiling or ())


def has_group_limit(queue: Queue, group: str) -> bool:
    return any(level.allowances and group in level.allowances.groups for level in queue.limited_path)


def _awaits_its_group(member: Claim, asking: Workload) -> bool:
    """Work adopted in one batch is given its groups in the order of arrival."""
    return asking.attempt is not None and isinstance(member, Attempt) and member.order > asking.attempt.order
