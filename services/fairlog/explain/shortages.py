"""Limits, caps and quota that are in the way, in words and numbers."""

from collections import Counter
from collections.abc import Iterator

from fairlog.engine.queries import (
    EVERYONE,
    WORKLOADS,
    Blocked,
    Diagnosis,
    Owner,
    Pods,
    can_honour,
    flavor_mismatch,
    members_of,
    setter_of,
)
from fairlog.explain import holders
from fairlog.explain.domains import domain_reason, nearest_domain, without_its_level
from fairlog.explain.filter_counts import node_reason
from fairlog.explain.results import Reason, Setter
from fairlog.explain.words import amount_of, listed, moment, of_pod_set, quantity, taint_words, titled
from fairlog_schemas.decisions import NO_FLAVOR
from fairlog_schemas.events import FlavorSet


def owner_words(owner: Owner) -> str:
    kind, name = owner
    if owner == ("group", EVERYONE):
        return "the groups without a limit of their own"
    return f"{kind} {name}" if name else "work without a user"


def ceiling_reason(diagnosis: Diagnosis, blocked: Blocked) -> Reason:
    """For a limit or a cap."""
    level, owner, resource = blocked.level or diagnosis.queue, blocked.owner, blocked.resource
    need, limit, used = blocked.needed, blocked.limit, blocked.limit - blocked.free
    permanent, most = need > limit, amount_of(resource, limit)
    if owner is None:
        message = f"{titled(level)} is capped at {most}"
    else:
        message = f"{titled(level)} limits {owner_words(owner)} to {most}"
    message += "" if permanent else f", with {quantity(resource, used)} in use"
    if resource != WORKLOADS:
        message += f", and it needs {quantity(resource, need)}"
    holdings = [] if permanent else holders.of(diagnosis, blocked)
    setter = setter_of(diagnosis.state, level, owner)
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
        setter=Setter(actor=setter[0] or None, time=moment(setter[1]), seq=setter[2]) if setter else None,
        count=len(holdings) or None,
        holders=holders.shown(holdings, [resource]),
    )


def room_reasons(diagnosis: Diagnosis) -> Iterator[Reason]:
    """Caps, then each flavor's quota and nodes."""
    yield from (ceiling_reason(diagnosis, blocked) for blocked in diagnosis.caps)
    for (pods, resources), blockers in by_group(diagnosis).items():
        for blocked in blockers:
            if (nearest := nearest_domain(diagnosis, blocked)) is not None:
                yield domain_reason(diagnosis, pods, blocked.flavor or "", nearest)
            elif blocked.wanted is not None:
                yield node_reason(diagnosis, blocked.member or pods, blocked.flavor or "", blocked.wanted)
            elif blocked.flavor is not None:
                yield _quota_reason(diagnosis, pods, blocked)
        yield from _without_flavors(diagnosis, pods, resources, has_others=blockers[0].flavor is not None)


def by_group(diagnosis: Diagnosis) -> dict[tuple[Pods, tuple[str, ...]], list[Blocked]]:
    """The shortages of each group of resources that has found no flavor."""
    groups: dict[tuple[Pods, tuple[str, ...]], list[Blocked]] = {}
    for blocked in diagnosis.shortages:
        assert blocked.pods is not None
        groups.setdefault((blocked.pods, blocked.resources), []).append(blocked)
    return groups


def ways_in(diagnosis: Diagnosis) -> list[list[Blocked]]:
    """For the first such group, the shortages of each flavor that it might take."""
    flavors: dict[str, list[Blocked]] = {}
    for blocked in next(iter(by_group(diagnosis).values()), []):
        if blocked.flavor is not None:
            flavors.setdefault(blocked.flavor, []).append(blocked)
    return list(flavors.values())


def _quota_reason(diagnosis: Diagnosis, pods: Pods, blocked: Blocked) -> Reason:
    queue, key, need, free = diagnosis.queue, blocked.flavor_resource, blocked.needed, blocked.free
    (flavor, resource), level = key, holders.binding_level(diagnosis, blocked)
    terms = [f"nominal {quantity(resource, queue.account(key).nominal)}"]
    if level.parent is not None:
        limit = quantity(resource, level.account(key).borrowing_limit or 0)
        terms.append(f"borrowing_limit {limit}" + ("" if level is queue else f" at {titled(level)}"))
    elif level is not queue:
        terms.append(f"{quantity(resource, level.account(key).total)} shared in {titled(level)}")
    has = "can have at most" if diagnosis.emptied else "has"
    message = (
        f"it needs {amount_of(resource, need)} of flavor {flavor}{of_pod_set(diagnosis, pods)}, "
        f"and {titled(queue)} {has} {quantity(resource, free)}{'' if diagnosis.emptied else ' free'} "
        f"({', '.join(terms)})"
    )
    holdings = holders.of(diagnosis, blocked)
    by_queue: Counter[str] = Counter()
    for claim, amount in holdings:
        by_queue[claim.queue.name] += amount
    return Reason(
        code="quota",
        message=message,
        permanent=diagnosis.emptied,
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


def _without_flavors(
    diagnosis: Diagnosis, pods: Pods, resources: tuple[str, ...], *, has_others: bool
) -> Iterator[Reason]:
    queue = diagnosis.queue
    if pods.level and not has_others and (queue.flavors_of is None or not resources):
        yield without_its_level(diagnosis, pods, NO_FLAVOR, permanent=True)
        return
    if not (resources or has_others):
        message = f"pod set {pods.name} asks for nothing, so it has no place in a pool with nodes"
        yield Reason(code="no_requests", message=message, permanent=True, pod_set=pods.name)
        return
    if queue.flavors_of is None or not resources:
        return
    for resource in resources:
        if resource not in queue.flavors_of:
            offered = listed(sorted(queue.flavors_of)) or "nothing"
            message = f"{titled(queue)} has no quota for {resource}; it has quota for {offered}"
            yield Reason(code="resource_not_offered", message=message, permanent=True, resource=resource)
    for name in queue.flavors_of.get(resources[0], ()):
        flavor = diagnosis.state.catalog.flavors.get(name)
        permanent = diagnosis.emptied or not has_others
        for each in members_of(pods):
            if flavor is not None and (field := flavor_mismatch(flavor, each.spec)):
                message = f"flavor {name} is ruled out by the {field} of pod set {each.name}: {_marks(flavor, field)}"
                yield Reason(
                    code="flavor_mismatch", message=message, permanent=permanent, pod_set=each.name, flavor=name
                )
        if pods.level and not can_honour(diagnosis.state, name, pods):
            yield without_its_level(diagnosis, pods, name, permanent=permanent)


def _marks(flavor: FlavorSet, field: str) -> str:
    if field == "tolerations":
        return "its nodes are tainted " + taint_words(flavor.node_taints)
    return "its nodes have " + listed([f"{key}={value}" for key, value in flavor.node_labels.items()])
