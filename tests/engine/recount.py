"""Totals worked out from nothing but the configuration and the live claims, by the formulas of the manual."""

from collections import Counter
from math import inf

PLANNED = ("running", "held", "reserved")
PRESENT = ("running", "evicting", "reserved")
HOLDING = ("running", "evicting")


def claims(state, kinds):
    every = (workload.attempt or workload.claim for workload in state.by_uid.values())
    return [claim for claim in every if claim and claim.kind in kinds]


def cells_of(claim):
    cells = Counter()
    for pods, assignment in zip(claim.shape.specs, claim.assignments, strict=True):
        for resource, amount in pods.requests.items():
            cells[assignment.flavors.get(resource, ""), resource] += amount.milli * (assignment.count or pods.count)
    return +cells


def on_node(claim, name):
    amounts = Counter()
    for pods, assignment in zip(claim.shape.specs, claim.assignments, strict=True):
        for resource, amount in pods.requests.items():
            amounts[resource] += amount.milli * assignment.nodes.get(name, 0)
    return +amounts


def tally(some):
    """Resources, and under "" the number of workloads, in which an application counts once."""
    amounts = Counter()
    for claim in some:
        for (_, resource), amount in cells_of(claim).items():
            amounts[resource] += amount
    amounts[""] = len({(c.queue.name, c.workload.user, c.workload.application or c.workload.uid) for c in some})
    return +amounts


def below(queue, some):
    return [claim for claim in some if queue in claim.queue.path]


def node_free(state, name, some):
    spec = state.catalog.nodes.get(name)
    free = Counter({resource: amount.milli for resource, amount in spec.capacity.items()} if spec else {})
    free.subtract({resource: amount.milli for resource, amount in spec.occupied.items()} if spec else {})
    for claim in some:
        free.subtract(on_node(claim, name))
    return free


def _quota(queue, cell, field, absent):
    for listed in (queue.spec and queue.spec.quotas) or ():
        if listed.flavor == cell[0] and cell[1] in listed.resources:
            amount = getattr(listed.resources[cell[1]], field)
            return absent if amount is None else amount.milli
    return absent


def total(queue, cell):
    lent = sum(total(child, cell) - kept(child, cell) for child in queue.children.values())
    if cell[0]:
        return _quota(queue, cell, "nominal", 0) + lent
    guaranteed = (queue.spec and queue.spec.guaranteed) or {}
    return max(lent, guaranteed[cell[1]].milli if cell[1] in guaranteed else 0)


def kept(queue, cell):
    return max(0, total(queue, cell) - (0 if queue.deleted else _quota(queue, cell, "lending_limit", inf)))


def used(queue, cell, some):
    if not queue.is_cohort:
        return sum(cells_of(claim)[cell] for claim in some if claim.queue is queue)
    return sum(max(0, used(child, cell, some) - kept(child, cell)) for child in queue.children.values())


def free(queue, cell, some):
    left = total(queue, cell) - used(queue, cell, some)
    if queue.parent is None:
        return left
    from_above = max(0, kept(queue, cell) - used(queue, cell, some)) + free(queue.parent, cell, some)
    return min(from_above, left + _quota(queue, cell, "borrowing_limit", inf))


def ceilings(state, queue, user, group):
    """Every cap and limit on the path, each with the claims that it counts."""
    holding = claims(state, HOLDING)
    for level in queue.path:
        if level.spec:
            yield level.spec.max or {}, level.spec.max_workloads, below(level, holding)
        event = state.catalog.limits.get(level.id)
        limits = event.limits if event else ()
        named = [each for each in limits if user in each.users] or [each for each in limits if "*" in each.users]
        for limit in named:
            yield (
                limit.max_resources,
                limit.max_workloads,
                [c for c in below(level, holding) if c.workload.user == user],
            )
        for limit in (each for each in limits if group in each.groups):
            yield limit.max_resources, limit.max_workloads, [c for c in below(level, holding) if c.group == group]
