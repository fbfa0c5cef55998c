"""Changes of configuration that give a workload room: each raises one number by exactly what is lacking."""

from collections.abc import Iterator

from msgspec.structs import replace

from fairlog.engine.queries import EVERYONE, WORKLOADS, Blocked, Diagnosis, Queue, flavor_mismatch, members_of
from fairlog.explain.domains import nearest_domain
from fairlog.explain.holders import binding_level
from fairlog.explain.node_remedies import less_close, loosen, more_nodes
from fairlog.explain.rehearsal import Change, change
from fairlog.explain.shortages import owner_words, ways_in
from fairlog.explain.words import amount_of, quantity, titled
from fairlog_schemas.events import ClusterQueueSet, CohortSet
from fairlog_schemas.parts import FlavorQuota, Limit, ResourceQuota


def more_room(diagnosis: Diagnosis) -> Iterator[Change]:
    """For the first shortage."""
    if diagnosis.limits:
        yield _raise_limit(diagnosis, diagnosis.limits[0])
    elif diagnosis.caps:
        yield _raise_cap(diagnosis.caps[0])
    elif diagnosis.shortages:
        yield from _open(diagnosis)


def _raise_limit(diagnosis: Diagnosis, blocked: Blocked) -> Change:
    level, owner, resource = blocked.level, blocked.owner, blocked.resource
    assert level is not None
    assert owner is not None
    (kind, name), most = owner, blocked.limit - blocked.free + blocked.needed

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
        replace(diagnosis.state.catalog.limits[level.id], limits=tuple(limits)),
        f"raise the limit of {whose} in {titled(level)} to {amount_of(resource, most)}",
        (owner, resource),
    )


def _raise_cap(blocked: Blocked) -> Change:
    level, resource, most = blocked.level, blocked.resource, blocked.limit - blocked.free + blocked.needed
    assert level is not None
    spec = _spec(level)
    if resource == WORKLOADS:
        spec = replace(spec, max_workloads=most)
    else:
        spec = replace(spec, max=(spec.max or {}) | {resource: quantity(resource, most)})
    words = f"raise the cap of {titled(level)} to {amount_of(resource, most)}"
    return change(level.id, spec, words, ("cap", resource))


def _open(diagnosis: Diagnosis) -> Iterator[Change]:
    queue, pods, resources = diagnosis.queue, diagnosis.shortages[0].pods, diagnosis.shortages[0].resources
    assert pods is not None
    if ways := ways_in(diagnosis):
        blocked = min(ways, key=lambda way: (len(way), [each.needed for each in way if each.wanted is None]))[0]
        if blocked.wanted is None:
            yield _raise_quota(diagnosis, blocked)
        else:
            yield from more_nodes(diagnosis, blocked.member or pods, blocked.wanted, nearest_domain(diagnosis, blocked))
    elif resources and (flavors := (queue.flavors_of or {}).get(resources[0])):
        flavor = diagnosis.state.catalog.flavors[flavors[0]]
        if (unsuited := next((each for each in members_of(pods) if flavor_mismatch(flavor, each.spec)), None)) is None:
            yield less_close(diagnosis.workload, pods, drops_all=True)
        else:
            yield loosen(diagnosis.workload, unsuited, flavor_mismatch(flavor, unsuited.spec) or "", flavor.node_taints)
    elif pods.level and (queue.flavors_of is None or not resources):
        yield less_close(diagnosis.workload, pods, drops_all=True)
    elif resources:
        yield _offer(queue, resources[0])


def _raise_quota(diagnosis: Diagnosis, blocked: Blocked) -> Change:
    """Where a borrowing limit is all that binds, there is quota enough, and the limit is raised instead."""
    key, need = blocked.flavor_resource, blocked.needed
    (flavor, resource), lacking = key, need - blocked.free
    level, field = binding_level(diagnosis, blocked), "borrowing_limit"
    above = level.account(key).parent
    if above is None or diagnosis.overlay.free(above) < need:
        level, field = diagnosis.queue, "nominal"
    raised = quantity(resource, getattr(level.account(key), field) + lacking)
    spec = _spec(level)
    quotas = tuple(
        replace(each, resources=each.resources | {resource: replace(each.resources[resource], **{field: raised})})
        if each.flavor == flavor and resource in each.resources
        else each
        for each in spec.quotas or ()
    )
    what = "nominal quota" if field == "nominal" else field
    words = f"raise the {what} of {titled(level)} to {raised} {resource} of flavor {flavor}"
    return change(level.id, replace(spec, quotas=quotas), words, (field, key))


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
