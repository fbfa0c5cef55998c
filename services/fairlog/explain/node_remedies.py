"""Changes that give pods somewhere to go: a node uncordoned or added, or a constraint dropped."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

from msgspec.structs import replace

from fairlog.engine.queries import Diagnosis, NearestDomain, Node, NodeFilter, Pods, Workload, members_of, pods_that_fit
from fairlog.explain.filter_counts import FilterCounts
from fairlog.explain.rehearsal import ADD_A_NODE, Change, change, update
from fairlog.explain.words import asked_by, quantity
from fairlog_schemas.events import NodeSet, NodeUncordoned, WindowDeleted
from fairlog_schemas.parts import PodSet, Requirement, Taint, Toleration

_MOST_NEW_NODES = 1000


def more_nodes(diagnosis: Diagnosis, pods: Pods, wanted: NodeFilter, nearest: NearestDomain | None) -> Iterator[Change]:
    """In the `nearest` domain, if it asks for one."""
    counts, workload = FilterCounts(diagnosis, pods, wanted), diagnosis.workload
    homeless = max(1, pods.count - (counts.slots if nearest is None else nearest.room))
    nodes = list(counts.verdicts) if nearest is None else nearest.nodes
    if closing := counts.closing_windows():
        name = closing[0].name
        yield change(("window", name), WindowDeleted(name=name), f"delete window {name}")
        return
    for node in nodes:
        is_shut = counts.verdicts[node] in ("cordoned", "unschedulable") and node.name not in workload.avoid_nodes
        if is_shut and node.spec and homeless > 0 and (slots := pods_that_fit(counts.room(node), pods.each)):
            homeless -= slots
            if node.cordoned:
                yield change(("cordon", node.name), NodeUncordoned(name=node.name), f"uncordon node {node.name}")
            if not node.spec.schedulable:
                event = replace(node.spec, schedulable=True)
                yield change(("node", node.name), event, f"make node {node.name} schedulable")
    if homeless > 0:
        yield from _new_nodes(diagnosis, pods, wanted, homeless, nodes)


def loosen(workload: Workload, pods: Pods, field: str, taints: Sequence[Taint] = ()) -> Change:
    """Drop its `node_selector` or `node_affinity`, or else tolerate the taints."""
    spec, words = pods.spec, f"drop the {field} of pod set {pods.name}"
    if field == "node_selector":
        spec = replace(spec, node_selector={})
    elif field == "node_affinity":
        spec = replace(spec, node_affinity=())
    else:
        added = [Toleration(key=taint.key, value=taint.value, effect=taint.effect) for taint in taints]
        spec = replace(spec, tolerations=(*spec.tolerations, *added))
        words = f"let pod set {pods.name} tolerate {', '.join(taint.key for taint in taints)}"
    return with_pod_set(workload, spec, words)


def less_close(workload: Workload, unit: Pods, *, drops_all: bool = False) -> Change:
    """Prefer the level that it requires, or else ask nothing of the topology."""
    specs = {pods.name: pods.spec for pods in members_of(unit)}
    only_prefers = unit.needs_its_level and not drops_all
    for name, spec in specs.items():
        request = spec.topology and replace(spec.topology, required=None, preferred=unit.level)
        specs[name] = replace(spec, topology=request if only_prefers else None)
    words = (
        f"prefer one {unit.level}, and not require it" if only_prefers else f"drop the topology of pod set {unit.name}"
    )
    return update(workload, words, pod_sets=tuple(specs.get(each.name, each) for each in workload.shape.specs))


def with_pod_set(workload: Workload, spec: PodSet, words: str) -> Change:
    pod_sets = tuple(spec if each.name == spec.name else each for each in workload.shape.specs)
    return update(workload, words, pod_sets=pod_sets)


def _new_nodes(
    diagnosis: Diagnosis, pods: Pods, wanted: NodeFilter, homeless: int, near: list[Node]
) -> Iterator[Change]:
    """Like the smallest that would do, if there is one, and else made to measure."""
    models = [
        (slots, node.name, node.spec)
        for node in near
        if node.spec
        and wanted.failed_predicate(node.spec.labels, node.spec.taints) is None
        and wanted.missing_level(node.spec.labels) is None
        and (slots := pods_that_fit(node.allocatable, pods.each))
    ]
    if models:
        slots, name, model = min(models, key=lambda each: each[:2])
        kind = f"like {name}"
    else:
        labels = dict.fromkeys(wanted.level_keys, "new") | _labels_for(wanted)
        if failed := wanted.failed_predicate(labels, ()):
            field = "node_affinity" if failed == "node_affinity" else "node_selector"
            yield loosen(diagnosis.workload, pods, field)
            return
        capacity = {resource: quantity(resource, amount) for resource, amount in pods.each.items()}
        slots, model = 1, NodeSet(name="-", capacity=capacity, labels=labels)
        kind = f"with {asked_by(pods)}" + "".join(f", {key}={value}" for key, value in labels.items())
    taken = diagnosis.state.cluster.nodes.keys() | diagnosis.workload.avoid_nodes
    names = (name for number in count(1) if (name := f"new-{number}") not in taken)
    for name in islice(names, min(_MOST_NEW_NODES, -(-homeless // slots))):
        own = {level: name for level in wanted.levels if model.labels[level] == model.name}  # such as a host name
        event = replace(model, name=name, schedulable=True, labels=model.labels | own)
        yield change(("node", name), event, f"{ADD_A_NODE} {kind}")


def _labels_for(wanted: NodeFilter) -> dict[str, str]:
    fixed = dict((*wanted.selector, *wanted.flavor_labels))
    choices = [
        {each.key: value for each in term.match_expressions if (value := _value_for(each)) is not None} | fixed
        for term in wanted.affinity
    ]
    return next((labels for labels in choices if wanted.failed_predicate(labels, ()) is None), fixed)


def _value_for(requirement: Requirement) -> str | None:
    if requirement.operator in ("Gt", "Lt"):
        return str(int(requirement.values[0]) + (1 if requirement.operator == "Gt" else -1))
    return next(iter(requirement.values), "true") if requirement.operator in ("In", "Exists") else None
