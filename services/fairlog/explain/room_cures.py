"""Changes of configuration that give a workload room: each raises one number by exactly what is lacking."""

from collections.abc import Iterator

from msgspec.structs import replace

from fairlog.engine.labels import flavor_mismatch
from fairlog.engine.limits import EVERYONE, Shortfall
from fairlog.engine.shapes import WORKLOADS, Cell
from fairlog.engine.tree import Queue
from fairlog.explain.holders import binding_level
from fairlog.explain.node_cures import loosen, more_nodes
from fairlog.explain.rehearsal import Change, change
from fairlog.explain.shortages import owner_words
from fairlog.explain.situation import DeadEnd, Situation
from fairlog.explain.words import amount_of, quantity, titled
from fairlog_schemas.events import ClusterQueueSet, CohortSet
from fairlog_schemas.parts import FlavorQuota, Limit, ResourceQuota


def more_room(situation: Situation) -> Iterator[Change]:
    """For the first shortage."""
    if situation.limits:
        yield _raise_limit(situation, situation.limits[0])
    elif situation.caps:
        yield _raise_cap(situation.caps[0])
    elif situation.dead_ends:
        yield from _open(situation, situation.dead_ends[0])


def _raise_limit(situation: Situation, shortfall: Shortfall) -> Change:
    level, owner, resource, need, used, _ = shortfall
    assert owner is not None
    (kind, name), most = owner, used + need

    def names(limit: Limit) -> tuple[str, ...]:
        return limit.users if kind == "user" else limit.groups

    def raised(limit: Limit) -> Limit:
        if resource == WORKLOADS:
            return (
                limit if limit.max_workloads is None else replace(limit, max_workloads=max(most, limit.max_workloads))
            )
        if resource not in limit.max_resources or limit.max_resources[resource].milli >= most:
            return limit
        return replace(limit, max_resources=limit.max_resources | {resource: quantity(resource, most)})

    limits = list(level.limits)
    if name and not any(name in names(limit) for limit in limits):  # an entry of their own, so that nobody else gains
        limits += [replace(limit, users=(name,), groups=()) for limit in level.limits if EVERYONE in limit.users]
    limits = [raised(limit) if (name or EVERYONE) in names(limit) else limit for limit in limits]
    whose = owner_words(owner) if name else "every user"
    return change(
        ("limits", level.id),
        replace(situation.state.catalog.limits[level.id], limits=tuple(limits)),
        f"raise the limit of {whose} in {titled(level)} to {amount_of(resource, most)}",
        (owner, resource),
    )


def _raise_cap(shortfall: Shortfall) -> Change:
    level, _, resource, need, used, _ = shortfall
    spec = _spec(level)
    if resource == WORKLOADS:
        spec = replace(spec, max_workloads=used + need)
    else:
        spec = replace(spec, max=(spec.max or {}) | {resource: quantity(resource, used + need)})
    words = f"raise the cap of {titled(level)} to {amount_of(resource, used + need)}"
    return change(level.id, spec, words, ("cap", resource))


def _open(situation: Situation, dead_end: DeadEnd) -> Iterator[Change]:
    queue, (pods, resources, options) = situation.queue, dead_end
    if options:
        option = min(options, key=lambda each: (len(each.short) + bool(each.unsited), list(each.short.values())))
        if option.short:
            resource, need = next(iter(option.short.items()))
            yield _raise_quota(situation, (option.flavor, resource), need)
        elif option.unsited is not None:
            yield from more_nodes(situation, pods, option.unsited)
    elif resources and (flavors := (queue.flavors_of or {}).get(resources[0])):
        flavor = situation.state.catalog.flavors[flavors[0]]
        yield loosen(situation.workload, pods, flavor_mismatch(flavor, pods.spec) or "", flavor.node_taints)
    elif resources:
        yield _offer(queue, resources[0])


def _raise_quota(situation: Situation, cell: Cell, need: int) -> Change:
    """Where a borrowing limit is all that binds, there is quota enough, and the limit is raised instead."""
    (flavor, resource), lacking = cell, need - situation.free(cell)
    level, field = binding_level(situation, cell), "borrowing_limit"
    above = level.account(cell).parent
    if above is None or situation.trial.free(above) < need:
        level, field = situation.queue, "nominal"
    raised = quantity(resource, getattr(level.account(cell), field) + lacking)
    spec = _spec(level)
    quotas = tuple(
        replace(each, resources=each.resources | {resource: replace(each.resources[resource], **{field: raised})})
        if each.flavor == flavor and resource in each.resources
        else each
        for each in spec.quotas or ()
    )
    what = "nominal quota" if field == "nominal" else field
    words = f"raise the {what} of {titled(level)} to {raised} {resource} of flavor {flavor}"
    return change(level.id, replace(spec, quotas=quotas), words, (field, cell))


def _offer(queue: Queue, resource: str) -> Change:
    """It joins the first group of resources, with no quota as yet."""
    listed = queue.policy.quotas or (FlavorQuota(flavor="default", resources={}),)
    quotas = tuple(
        replace(each, resources=each.resources | {resource: ResourceQuota()})
        if each.resources.keys() == listed[0].resources.keys()
        else each
        for each in listed
    )
    return change(queue.id, replace(queue.policy, quotas=quotas), f"list {resource} in the quotas of {titled(queue)}")


def _spec(queue: Queue) -> CohortSet | ClusterQueueSet:
    return queue.spec if isinstance(queue.spec, CohortSet) else queue.policy
