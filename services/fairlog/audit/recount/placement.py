"""Whether pods are as many as they may be, where their topology allows, and past their admission checks."""

from collections import Counter
from collections.abc import Iterator, Mapping

from fairlog.audit.recount.setup import Setup
from fairlog_schemas.decisions import Assignment
from fairlog_schemas.events import ClusterQueueSet
from fairlog_schemas.parts import PodSet


def misplacements(
    setup: Setup,
    specs: Mapping[str, PodSet],
    assignments: Mapping[str, Assignment],
    before: Mapping[str, Assignment] | None = None,
) -> Iterator[str]:
    """Each completes "it admits the workload". Of a move, only the pod sets that are not where they were `before`."""
    for name, spec in specs.items():
        if before is not None and before[name].nodes == assignments[name].nodes:
            continue
        assignment, together = assignments[name], _with_its_group(specs, spec)
        count, placed = assignment.count or spec.count, assignment.nodes.values()
        flavors = [setup.flavors.get(f) for each in together for f in assignments[each.name].flavors.values()]
        needs_nodes = before is not None or (setup.has_nodes and not any(f and f.autoscaled for f in flavors))
        if not (spec.min_count or spec.count) <= count <= spec.count:
            yield f"with {count} of the {spec.count} pods of {name}"
        if sum(placed) != (count if needs_nodes else 0) or min(placed, default=1) < 1:
            yield f"with {sum(placed)} of {count} pods of {name} on nodes"
        if spec.topology is None or not needs_nodes:
            continue
        names = [flavor.topology for flavor in flavors if flavor] if flavors else [setup.topology]
        choices = [setup.topologies.get(each or "", ()) for each in dict.fromkeys(names)]
        if not any(_is_kept(setup, levels, spec, together, assignments) for levels in choices):
            yield f"with the pods of {name} further apart than its topology allows"


def checks_for(setup: Setup, queue: str, assignments: Mapping[str, Assignment]) -> set[str]:
    spec = setup.queues.get(("cluster_queue", queue))
    taken = {flavor for each in assignments.values() for flavor in each.flavors.values()}
    uses = spec.admission_checks if isinstance(spec, ClusterQueueSet) else ()
    return {use.name for use in uses if not use.flavors or taken.intersection(use.flavors)}


def _with_its_group(specs: Mapping[str, PodSet], spec: PodSet) -> list[PodSet]:
    group = spec.topology and spec.topology.group
    return [each for each in specs.values() if each.topology and each.topology.group == group] if group else [spec]


def _is_kept(
    setup: Setup, levels: tuple[str, ...], spec: PodSet, together: list[PodSet], assignments: Mapping[str, Assignment]
) -> bool:
    def by_domain(pod_sets: list[PodSet], level: str) -> Counter[tuple[str | None, ...]]:
        counts: Counter[tuple[str | None, ...]] = Counter()
        for name, count in (item for each in pod_sets for item in assignments[each.name].nodes.items()):
            labels = setup.nodes[name].labels if name in setup.nodes else {}
            counts[tuple(labels.get(each) for each in levels[: levels.index(level) + 1])] += count
        return counts

    request, count = spec.topology, assignments[spec.name].count or spec.count
    assert request is not None
    slices = [each for each in request.slices if count % each.size == 0]  # a resize may have broken one
    if any(level not in levels for level in filter(None, [request.required, *(each.level for each in slices)])):
        return False
    if request.required is not None and len(by_domain(together, request.required)) > 1:
        return False
    return not any(pods % each.size for each in slices for pods in by_domain([spec], each.level).values())
