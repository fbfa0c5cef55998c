"""The pods that an executor reports as running, in the engine's terms."""

from msgspec.structs import asdict, replace

from fairlog.engine.model.shapes import Metering, Pods, Shape
from fairlog_schemas.decisions import Assignment
from fairlog_schemas.events import WorkloadAdopted, WorkloadResized
from fairlog_schemas.parts import PodSet


def adopted_pods(metering: Metering, event: WorkloadAdopted) -> tuple[Shape, tuple[Assignment, ...]]:
    """With only the flavors that the event gives."""
    fields = PodSet.__struct_fields__
    specs = [PodSet(**{k: v for k, v in asdict(given).items() if k in fields}) for given in event.pod_sets]
    assignments = tuple(
        Assignment(given.name, given.flavors, dict(sorted(given.nodes.items())), given.min_count and given.count)
        for given in event.pod_sets
    )
    return metering.shape_of(specs).sized_for(assignments), assignments


def remaining_pods(
    shape: Shape, assignments: tuple[Assignment, ...], event: WorkloadResized
) -> tuple[Shape, tuple[Assignment, ...]]:
    """A pod set with no pods left is dropped. A later attempt does not ask for the pods that are done."""
    left = {remaining.name: remaining for remaining in event.pod_sets}
    specs, kept = [], []
    for pods, assignment in zip(shape.pod_sets, assignments, strict=True):
        remaining = left.get(pods.name)
        if remaining is None:
            specs.append(pods.spec)
            kept.append(assignment)
        elif remaining.count:
            specs.append(_less_those_done(pods, remaining.count))
            nodes = {node: remaining.nodes[node] for node in assignment.nodes if remaining.nodes.get(node)}
            kept.append(replace(assignment, nodes=nodes, count=assignment.count and remaining.count))
    return shape.metering.shape_of(specs).sized_for(tuple(kept)), tuple(kept)


def _less_those_done(pods: Pods, left: int) -> PodSet:
    spec = pods.spec
    return replace(spec, count=spec.count - pods.count + left, min_count=spec.min_count and min(spec.min_count, left))
