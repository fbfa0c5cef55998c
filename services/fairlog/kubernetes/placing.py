"""Which node each gated pod gets, and which nodes an attempt has lost."""

from collections import Counter
from collections.abc import Iterator

from fairlog.client import Attempt, Pods
from fairlog.engine.queries import tolerates
from fairlog.formats.kubernetes.pods import QUEUE_GATES
from fairlog.formats.kubernetes.selectors import REQUIRED
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.objects import Pod, required_terms
from fairlog.kubernetes.templates import added_tolerations
from fairlog_schemas.events import NodeCordoned

PODS_PER_STEP = 32
_Ranked = list[tuple[int | None, str]]  # pods that have a node: the rank of each, and that node


def openings(facts: Facts, attempt: Attempt) -> Iterator[tuple[Pod, Pods, str | None]]:
    """The gated pods for which the admission has room, each with its node. A terminating pod keeps its place."""
    for admitted in attempt.pod_sets:
        pods = facts.pods_by_set.get(admitted.name, [])
        if not (gated := [pod for pod in pods if pod.gated_spec and not pod.is_terminating]):
            continue
        gated.sort(key=lambda pod: (facts.rank_of(pod, admitted.name) or 0, pod.ticket.created if pod.ticket else ""))
        if admitted.nodes:
            yield from ((pod, admitted, node) for pod, node in _in_rank_order(facts, admitted, pods, gated))
        else:
            room = len(gated) if gated[0].ticket is None else admitted.count - sum(not p.gated_spec for p in pods)
            yield from ((pod, admitted, None) for pod in gated[: max(0, room)])


def opening(pod: Pod, node: str | None) -> Json:
    """The changes to its spec. It is pinned by the node's name, which the hostname label need not be."""
    spec = pod.gated_spec or {}
    changes: Json = {"schedulingGates": [each for each in spec["schedulingGates"] if each["name"] not in QUEUE_GATES]}
    if node is None:
        return changes
    field = {"key": "metadata.name", "operator": "In", "values": [node]}
    terms = [term | {"matchFields": [*term.get("matchFields", ()), field]} for term in required_terms(spec) or [{}]]
    return changes | {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def lost_nodes(facts: Facts, attempt: Attempt) -> dict[str, str]:
    """Those that take no more pods, and why, where a pod needs its place. What runs on a closed node is left alone."""
    lost: dict[str, str] = {}
    for admitted in attempt.pod_sets:
        staying = [pod for pod in facts.pods_by_set.get(admitted.name, []) if not pod.is_terminating]
        if admitted.nodes and not all(pod.is_bound for pod in staying):
            vacant = Counter(admitted.nodes) - Counter(pod.node for pod in staying if pod.is_bound and pod.node)
            lost |= {node: why for node in vacant if (why := _why_closed(facts, admitted, node))}
    return lost


def strays(facts: Facts, attempt: Attempt) -> list[Pod]:
    """Pods that the attempt was moved away from. Adopted ones were never given a node, so only a drain moves them."""
    return [
        pod
        for admitted in attempt.pod_sets
        for pod in (facts.pods_by_set.get(admitted.name, []) if admitted.nodes else ())
        if pod.node and pod.node not in admitted.nodes and not pod.is_terminating
        if pod.is_pinned or facts.pool.find(NodeCordoned, pod.node)
    ]


def _why_closed(facts: Facts, admitted: Pods, name: str) -> str | None:
    if (node := facts.nodes.get(name)) is None:  # the inventory sees to a node that is deleted
        return None
    if not node.event.schedulable:
        return "cordoned" if node.ready == "True" else "not ready"
    tolerations = [*facts.pod_set(admitted.name).tolerations, *added_tolerations(admitted, facts.pool)]
    return None if tolerates(tolerations, node.event.taints) else "tainted"


def _in_rank_order(facts: Facts, admitted: Pods, pods: list[Pod], gated: list[Pod]) -> Iterator[tuple[Pod, str]]:
    """The admission lists its nodes in domain order, so the pod of each rank takes the place of that number."""
    places = list(Counter(admitted.nodes).elements())
    placed: _Ranked = [(facts.rank_of(pod, admitted.name), pod.node) for pod in pods if pod.node in admitted.nodes]
    leaving = {(facts.rank_of(pod, admitted.name), pod.node) for pod in pods if pod.is_terminating and pod.node}
    free = Counter({node: count for node, count in admitted.nodes.items() if node in facts.nodes})
    free -= Counter(node for _, node in placed)
    for pod in gated[:PODS_PER_STEP]:
        rank = facts.rank_of(pod, admitted.name)
        if not (nodes := _keeping_slices(facts, admitted, rank, placed, free)):
            continue
        own = places[rank] if rank is not None and 0 <= rank < len(places) else None
        if own not in nodes and (rank, own) in leaving:
            continue  # the pod that it replaces has yet to go
        node = own if own is not None and own in nodes else nodes[0]
        free[node] -= 1
        placed.append((rank, node))
        yield pod, node


def _keeping_slices(facts: Facts, admitted: Pods, rank: int | None, placed: _Ranked, free: Counter[str]) -> list[str]:
    """After a move the order alone no longer says where a slice is, but its other pods do."""
    nodes, topology = [node for node in free if free[node]], facts.pod_set(admitted.name).topology
    for level, size in ((each.level, each.size) for each in topology.slices) if topology else ():
        if rank is None or rank >= admitted.count:
            break
        domain = {name: facts.nodes[name].event.labels.get(level) for name in admitted.nodes if name in facts.nodes}
        mates = {domain.get(node) for other, node in placed if other is not None and other // size == rank // size}
        room = Counter(domain[node] for node in free.elements())
        nodes = [node for node in nodes if (domain[node] in mates if mates else room[domain[node]] >= size)] or nodes
    return nodes
