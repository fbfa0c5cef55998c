"""Limits, caps and quota that are in the way, in words and numbers."""

from collections import Counter
from collections.abc import Iterator

from fairlog.engine.labels import flavor_mismatch
from fairlog.engine.limits import EVERYONE, Owner, Shortfall
from fairlog.engine.shapes import WORKLOADS, Cell, Pods
from fairlog.explain import holders
from fairlog.explain.census import node_reason
from fairlog.explain.results import Reason
from fairlog.explain.situation import DeadEnd, Situation
from fairlog.explain.words import amount_of, listed, quantity, titled
from fairlog_schemas.events import FlavorSet


def owner_words(owner: Owner) -> str:
    kind, name = owner
    if owner == ("group", EVERYONE):
        return "the groups without a limit of their own"
    return f"{kind} {name}" if name else "work without a user"


def ceiling_reason(situation: Situation, shortfall: Shortfall) -> Reason:
    """For a limit or a cap."""
    level, owner, resource, need, used, limit = shortfall
    permanent, most = need > limit, amount_of(resource, limit)
    if owner is None:
        message = f"{titled(level)} is capped at {most}"
    else:
        message = f"{titled(level)} limits {owner_words(owner)} to {most}"
    message += "" if permanent else f", with {quantity(resource, used)} in use"
    if resource != WORKLOADS:
        message += f", and it needs {quantity(resource, need)}"
    holdings = [] if permanent else holders.under_ceiling(situation, shortfall)
    return Reason(
        code="cap" if owner is None else f"{owner[0]}_limit",
        message=message,
        permanent=permanent,
        queue_kind=level.id[0],
        queue=level.name,
        user=owner[1] if owner and owner[0] == "user" else None,
        group=owner[1] if owner and owner[0] == "group" else None,
        resource=resource or None,
        need=quantity(resource, need),
        free=quantity(resource, limit - used),
        limit=quantity(resource, limit),
        count=len(holdings) or None,
        holders=holders.shown(holdings, [resource]),
    )


def room_reasons(situation: Situation) -> Iterator[Reason]:
    """Caps, then each flavor's quota and nodes."""
    for shortfall in situation.caps:
        yield ceiling_reason(situation, shortfall)
    for dead_end in situation.dead_ends:
        for option in dead_end.options:
            for resource, need in option.short.items():
                yield _quota_reason(situation, dead_end.pods, (option.flavor, resource), need)
            if option.unsited is not None:
                yield node_reason(situation, dead_end.pods, option.flavor, option.unsited)
        yield from _without_flavors(situation, dead_end)


def _quota_reason(situation: Situation, pods: Pods, cell: Cell, need: int) -> Reason:
    queue, (flavor, resource) = situation.queue, cell
    free, level = situation.free(cell), holders.binding_level(situation, cell)
    terms = [f"nominal {quantity(resource, queue.account(cell).nominal)}"]
    if level.parent is not None:
        limit = quantity(resource, level.account(cell).borrowing_limit or 0)
        terms.append(f"borrowing_limit {limit}" + ("" if level is queue else f" at {titled(level)}"))
    elif level is not queue:
        terms.append(f"{quantity(resource, level.account(cell).total)} shared in {titled(level)}")
    has = "can have at most" if situation.emptied else "has"
    message = (
        f"it needs {amount_of(resource, need)} of flavor {flavor}, and {titled(queue)} {has} "
        f"{quantity(resource, free)}{'' if situation.emptied else ' free'} ({', '.join(terms)})"
    )
    holdings = holders.of_quota(situation, cell)
    by_queue: Counter[str] = Counter()
    for claim, amount in holdings:
        by_queue[claim.queue.name] += amount
    return Reason(
        code="quota",
        message=message,
        permanent=situation.emptied,
        queue_kind=level.id[0],
        queue=level.name,
        pod_set=pods.name,
        flavor=flavor,
        resource=resource,
        need=quantity(resource, need),
        free=quantity(resource, free),
        held_by_queue={name: quantity(resource, amount) for name, amount in by_queue.most_common()},
        count=len(holdings) or None,
        holders=holders.shown(holdings, [resource]),
    )


def _without_flavors(situation: Situation, dead_end: DeadEnd) -> Iterator[Reason]:
    queue, (pods, resources, options) = situation.queue, dead_end
    if not resources:
        message = f"pod set {pods.name} asks for nothing, so it has no place in a pool with nodes"
        yield Reason(code="no_requests", message=message, permanent=True, pod_set=pods.name)
        return
    if queue.flavors_of is None:
        return
    for resource in resources:
        if resource not in queue.flavors_of:
            offered = listed(sorted(queue.flavors_of)) or "nothing"
            message = f"{titled(queue)} has no quota for {resource}; it has quota for {offered}"
            yield Reason(code="resource_not_offered", message=message, permanent=True, resource=resource)
    for name in queue.flavors_of.get(resources[0], ()):
        flavor = situation.state.catalog.flavors.get(name)
        if flavor is not None and (field := flavor_mismatch(flavor, pods.spec)):
            yield Reason(
                code="flavor_mismatch",
                message=f"flavor {name} is ruled out by the {field} of pod set {pods.name}: {_marks(flavor, field)}",
                permanent=situation.emptied or not options,
                pod_set=pods.name,
                flavor=name,
            )


def _marks(flavor: FlavorSet, field: str) -> str:
    if field == "tolerations":
        return "its nodes are tainted " + listed([f"{t.key}={t.value}:{t.effect}" for t in flavor.node_taints])
    return "its nodes have " + listed([f"{key}={value}" for key, value in flavor.node_labels.items()])
