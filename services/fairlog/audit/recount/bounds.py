"""Whether one more attempt stays within quota, caps, limits and the room on its nodes."""

from collections.abc import Iterator, Mapping

from fairlog.audit.recount.setup import Level, Setup
from fairlog.audit.recount.sums import PODS, Charge, Holding, Owner, Sums
from fairlog_schemas.parts import Limit
from fairlog_schemas.quantity import Quantity, Resources

_NOTHING = Holding({}, {})
_ZERO = Quantity(0)


def broken_bounds(setup: Setup, sums: Sums, on_nodes: Mapping[tuple[str, str], int], charge: Charge) -> Iterator[str]:
    """The charge is not in the sums yet."""
    if charge.queue not in setup.queues or charge.queue in setup.deleted:
        yield f"there is no ClusterQueue {charge.queue[1]}"
        return
    path = setup.path(charge.queue)
    yield from _beyond_quota(setup, sums, path, charge)
    for level in path:
        if (spec := setup.queues.get(level)) is not None:
            yield from _beyond(sums, level, None, spec.max or {}, spec.max_workloads, charge)
        for owner in charge.owners if setup.limits.get(level) else ():
            for limit in _limits_of(owner, setup.limits[level]):
                yield from _beyond(sums, level, owner, limit.max_resources, limit.max_workloads, charge)
    yield from beyond_nodes(setup, on_nodes, charge.on_nodes)


def _beyond_quota(setup: Setup, sums: Sums, path: list[Level], charge: Charge) -> Iterator[str]:
    if setup.queues[charge.queue].quotas is None:
        return
    for (flavor, resource), amount in charge.cells.items():
        if (flavor, resource) not in setup.quotas[charge.queue]:
            yield f"{charge.queue[1]} has no quota for {resource} of flavor {flavor!r}"
        elif amount > (free := sums.free(path, (flavor, resource))):
            yield _short(amount, f"{resource} of flavor {flavor}", f"the quota of {charge.queue[1]}", free)


def _limits_of(owner: Owner, limits: tuple[Limit, ...]) -> list[Limit]:
    match owner:
        case ("user", name):
            return [each for each in limits if name in each.users] or [each for each in limits if "*" in each.users]
        case ("group", name):
            return [each for each in limits if name in each.groups]
    return []


def _beyond(
    sums: Sums, level: Level, owner: Owner, most: Resources, most_workloads: int | None, charge: Charge
) -> Iterator[str]:
    held = sums.holdings.get((level, owner), _NOTHING)
    bound = f"the cap of {level[1]}" if owner is None else f"the limit of {owner[0]} {owner[1]!r} in {level[1]}"
    for resource, limit in most.items():
        amount, free = charge.resources.get(resource, 0), limit.milli - held.resources.get(resource, 0)
        if amount and amount > free:
            yield _short(amount, resource, bound, free)
    if most_workloads is not None and charge.unit not in held.units and len(held.units) >= most_workloads:
        yield f"{bound} is {most_workloads} workloads, with {len(held.units)} admitted already"


def beyond_nodes(
    setup: Setup, on_nodes: Mapping[tuple[str, str], int], more: Mapping[tuple[str, str], int]
) -> Iterator[str]:
    for (name, resource), amount in more.items():
        node = setup.nodes.get(name)
        if node is None or not node.schedulable or name in setup.cordoned:
            yield f"node {name} {'does not exist' if node is None else 'takes no new pods'}"
            continue
        if resource == PODS and setup.counts_pods and PODS not in node.capacity:
            continue
        room = node.capacity.get(resource, _ZERO).milli - node.occupied.get(resource, _ZERO).milli
        if amount > (free := room - on_nodes.get((name, resource), 0)):
            yield _short(amount, resource, f"node {name}", free)


def _short(amount: int, what: str, bound: str, free: int) -> str:
    return f"it takes {Quantity.from_milli(amount)} {what}, and {bound} had {Quantity.from_milli(max(0, free))} left"
