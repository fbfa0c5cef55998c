"""The pods that an executor reports as running, in the engine's terms."""

from msgspec.structs import asdict, replace

from fairlog.engine.model.shapes import Shape, shape_of
from fairlog_schemas.decisions import Assignment
from fairlog_schemas.events import WorkloadAdopted, WorkloadResized
from fairlog_schemas.parts import PodSet


def adopted_pods(event: WorkloadAdopted) -> tuple[Shape, tuple[Assignment, ...]]:
    """With only the flavors that the event gives."""
    fields = PodSet.__struct_fields__
    shape = shape_of([PodSet(**{k: v for k, v in asdict(given).items() if k in fields}) for given in event.pod_sets])
    return shape, tuple(
        Assignment(given.name, given.flavors, dict(sorted(given.nodes.items()))) for given in event.pod_sets
    )


def remaining_pods(
    shape: Shape, assignments: tuple[Assignment, ...], event: WorkloadResized
) -> tuple[Shape, tuple[Assignment, ...]]:
    """A pod set with no pods left is dropped. The smaller shape is also what a later attempt asks for."""
    left = {remaining.name: remaining for remaining in event.pod_sets}
    specs, kept = [], []
    for pods, assignment in zip(shape.pod_sets, assignments, strict=True):
        remaining = left.get(pods.name)
        if remaining is None:
            specs.append(pods.spec)
            kept.append(assignment)
        elif remaining.count:
            specs.append(replace(pods.spec, count=remaining.count))
            kept.append(replace(assignment, nodes={node: n for node, n in sorted(remaining.nodes.items()) if n}))
    return shape_of(specs), tuple(kept)
