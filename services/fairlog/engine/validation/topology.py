"""Checks what pod sets ask of a topology, and their least counts."""

from fairlog.engine.model.shapes import Pods, members_of
from fairlog.engine.model.state import State
from fairlog.engine.rules.topology import has_the_levels
from fairlog.engine.validation.rejections import RejectionError
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.parts import PodSet, TopologyRequest


def check_topology_requests(state: State, pod_sets: tuple[PodSet, ...]) -> None:
    flexible = None
    for index, pod_set in enumerate(pod_sets):
        field = f"pod_sets[{index}]"
        if pod_set.min_count is not None:
            if pod_set.min_count > pod_set.count:
                problem = f"{pod_set.min_count} is above count, {pod_set.count}; lower it, or leave it out"
                raise RejectionError("invalid_field", f"{field}.min_count", problem)
            if flexible is not None:
                problem = f"only one pod set may have one, and {show(flexible)} does; leave one of them out"
                raise RejectionError("invalid_field", f"{field}.min_count", problem)
            flexible = pod_set.name
        if pod_set.topology is not None:
            _check_request(f"{field}.topology", pod_set.topology, pod_set.count)
    fields = {pod_set.name: f"pod_sets[{index}].topology" for index, pod_set in enumerate(pod_sets)}
    bare = [PodSet(name=each.name, count=each.count, topology=each.topology) for each in pod_sets]
    for unit in state.metering.shape_of(bare).units:
        _check_group(fields[unit.name], unit)
        if unit.level and state.catalog.topologies:
            _check_levels(state, fields[unit.name], unit)


def _check_request(field: str, request: TopologyRequest, count: int) -> None:
    if request.required is not None and request.preferred is not None:
        raise RejectionError("invalid_topology", field, "a level is either required or preferred; give one of the two")
    whole, what = count, "count"
    for index, each in enumerate(request.slices):
        if whole % each.size:
            problem = f"{each.size} does not divide {what}, {whole}; choose a size that does"
            raise RejectionError("invalid_topology", f"{field}.slices[{index}].size", problem)
        if any(earlier.level == each.level for earlier in request.slices[:index]):
            problem = f"two slices are at {show(each.level)}; give each a level narrower than the one before"
            raise RejectionError("invalid_topology", f"{field}.slices[{index}].level", problem)
        whole, what = each.size, "the size of the slice before"


def _check_group(field: str, unit: Pods) -> None:
    requests = [pods.spec.topology for pods in unit.members if pods.spec.topology is not None]
    if requests and not unit.level:
        raise RejectionError("invalid_topology", field, "its group names no level; give required or preferred")
    if len({(each.required, each.preferred) for each in requests if each.required or each.preferred}) > 1:
        problem = "the pod sets of its group ask for different things; give them the same required or preferred level"
        raise RejectionError("invalid_topology", field, problem)


def _check_levels(state: State, field: str, unit: Pods) -> None:
    """In a pool that has no topology yet, the workload waits for one."""
    topologies = [topology.levels for _, topology in sorted(state.catalog.topologies.items())]
    known = {level: None for levels in topologies for level in levels}
    slices = [each.level for pods in members_of(unit) if pods.spec.topology for each in pods.spec.topology.slices]
    for level in (unit.level, *slices):
        if level not in known:
            raise RejectionError("unknown_level", field, f"no topology has {show(level)}; {suggest(level, known)}")
    if not any(has_the_levels(levels, unit) for levels in topologies):
        problem = (
            "no topology has these levels in this order; go from the level that it asks for to ever narrower slices"
        )
        raise RejectionError("invalid_topology", field, problem)
