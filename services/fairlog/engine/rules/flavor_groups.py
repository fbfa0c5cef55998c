"""Which flavors a pod set may take in a queue, and which nodes each choice leaves it."""

from itertools import islice, product
from typing import Final

from msgspec.structs import replace

from fairlog.engine.model.labels import flavor_mismatch
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.shapes import Pods, Shape, members_of
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue, ResourceGroup
from fairlog.engine.rules.topology import can_honour
from fairlog_schemas.decisions import NO_FLAVOR, Assignment

_MOST_COMBINATIONS: Final = 64
_MOST_CACHED: Final = 256


def resource_groups(state: State, queue: Queue, pods: Pods) -> list[ResourceGroup]:
    """Resources that the queue does not list form a group without a flavor."""
    groups = queue.resource_groups.get(pods.kind)
    if groups is None:
        if len(queue.resource_groups) == _MOST_CACHED:
            queue.resource_groups.clear()
        groups = queue.resource_groups[pods.kind] = _groups(state, queue, pods)
    return groups


def node_filters(state: State, pods: Pods, chosen: tuple[str, ...], groups: list[ResourceGroup]) -> list[NodeFilter]:
    """One for each way to complete a choice of flavors: a later flavor may bring a label or a toleration."""
    if len(chosen) == len(groups):
        return [state.node_filter(pods, chosen)]
    completions = islice(product(*[group.flavors for group in groups[len(chosen) :]]), _MOST_COMBINATIONS)
    return [state.node_filter(pods, chosen + rest) for rest in completions]


def adopted_flavors(queue: Queue, shape: Shape, reported: tuple[Assignment, ...]) -> tuple[Assignment, ...]:
    """For work that runs already. A resource whose flavor is not reported takes the first that the queue lists."""
    first = {resource: flavors[0] for resource, flavors in (queue.flavors_of or {}).items()}
    assignments = []
    for pods, given in zip(shape.pod_sets, reported, strict=True):
        known = {} if queue.flavors_of is None else first | given.flavors
        assignments.append(replace(given, flavors={name: known[name] for name in pods.resources if name in known}))
    return tuple(assignments)


def flavors_taken(state: State, queue: Queue, unit: Pods, assignments: dict[str, Assignment]) -> tuple[str, ...] | None:
    """The flavor that the assignments give each of its groups, or None if the queue would not allow that now."""
    chosen = []
    for group in resource_groups(state, queue, unit):
        taken = {
            assignments[pods.name].flavors.get(resource, NO_FLAVOR)
            for pods in members_of(unit)
            for resource in group.resources
            if resource in pods.resources
        }
        flavor = taken.pop() if taken else NO_FLAVOR
        if taken or flavor not in group.flavors:
            return None
        chosen.append(flavor)
    return tuple(chosen)


def _groups(state: State, queue: Queue, unit: Pods) -> list[ResourceGroup]:
    by_number: dict[int, list[str]] = {}
    for resource in unit.resources:
        if resource in unit.charged or resource in queue.group_of:
            by_number.setdefault(queue.group_of.get(resource, -1), []).append(resource)
    if not by_number and (unit.each or unit.level):  # it needs no quota, but a place
        by_number[-1] = []
    groups = []
    for _, resources in sorted(by_number.items()):
        flavors = [NO_FLAVOR]
        if queue.flavors_of is not None and resources:
            flavors = [name for name in queue.flavors_of.get(resources[0], ()) if _suits(state, name, unit)]
        if unit.level:
            flavors = [name for name in flavors if can_honour(state, name, unit)]
        accounts = {flavor: [queue.account((flavor, resource)) for resource in resources] for flavor in flavors}
        groups.append(ResourceGroup(tuple(resources), accounts))
    return groups


def _suits(state: State, name: str, unit: Pods) -> bool:
    flavor = state.catalog.flavors.get(name)
    return flavor is not None and all(flavor_mismatch(flavor, pods.spec) is None for pods in members_of(unit))
