"""Counts the nodes by the first test that each fails."""

from collections import Counter

from fairlog.engine.deciding.siting import RoomSiter
from fairlog.engine.nodes import Node, pods_that_fit
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Amounts, Pods
from fairlog.engine.workloads import Claim
from fairlog.explain import holders
from fairlog.explain.results import Reason
from fairlog.explain.situation import Situation
from fairlog.explain.words import amounts_of, counted, listed
from fairlog_schemas.quantity import Quantity

USABLE = "usable"
_PHRASES = {
    "cordoned": "cordoned",
    "unschedulable": "unschedulable",
    "node_selector": "outside its node_selector",
    "node_affinity": "outside its node_affinity",
    "flavor_labels": "without the flavor's labels",
    "taints": "with a taint that it does not tolerate",
    "avoid_nodes": "among its avoid_nodes",
    "too_small": "with too little {} even when empty",
    "no_room": "with too little {} free",
    "reserved": "reserved for other work",
    USABLE: "with room",
}


class Census:
    """`slots` is how many of the pods have room. `crowded` nodes would do, but for other work or its reservation."""

    def __init__(self, situation: Situation, pods: Pods, wanted: NodeFilter) -> None:
        self._situation, self._pods, self._wanted = situation, pods, wanted
        self._siter = RoomSiter(situation.trial, situation.workload, displaces=situation.displaces)
        self.verdicts = {
            node: self._verdict(node) for _, node in sorted(situation.state.cluster.nodes.items()) if node.spec
        }
        usable = [node for node, verdict in self.verdicts.items() if verdict == USABLE]
        self.slots = sum(pods_that_fit(self.room(node), pods.each) for node in usable)
        self.crowded = [node for node, verdict in self.verdicts.items() if verdict.startswith(("no_room", "reserved"))]

    def room(self, node: Node) -> Amounts:
        return self._situation.trial.room(node)

    def _verdict(self, node: Node) -> str:
        assert node.spec is not None
        if predicate := self._wanted.failed_predicate(node.spec.labels, node.spec.taints):
            return predicate
        if not node.schedulable:
            return "cordoned" if node.cordoned else "unschedulable"
        if node.name in self._situation.workload.avoid_nodes:
            return "avoid_nodes"
        for verdict, room in (("too_small", node.allocatable), ("no_room", self.room(node))):
            for resource, amount in self._pods.each.items():
                if not pods_that_fit(room, {resource: amount}):
                    return f"{verdict}:{resource}"
        return USABLE if self._situation.emptied or self._siter.is_usable(node) else "reserved"


def node_reason(situation: Situation, pods: Pods, flavor: str, wanted: NodeFilter) -> Reason:
    census = Census(situation, pods, wanted)
    counts = dict(Counter(census.verdicts.values()).most_common())
    of_flavor = f" of flavor {flavor}" if flavor else ""
    ever = "could ever hold" if situation.emptied else "has room for"
    if not census.slots:
        message = f"no node{of_flavor} {ever} a pod with {amounts_of(pods.each)}"
    else:
        ever = ever.replace("has", "have")
        message = (
            f"the nodes{of_flavor} {ever} {census.slots:,} of its {pods.count:,} pods with {amounts_of(pods.each)}"
        )
    if len(situation.workload.shape.pod_sets) > 1:
        beside = "" if pods is situation.workload.shape.pod_sets[0] else ", beside its earlier ones"
        message += f" (pod set {pods.name}{beside})"
    tallies = [f"{count:,} {_phrase(verdict)}" for verdict, count in counts.items()]
    message += f"; of {counted(len(census.verdicts), 'node')}, {', '.join(tallies)}" if counts else "; there is no node"
    holdings = _in_the_way(situation, census, pods)
    if others := sorted({claim.workload.key for claim, _ in holdings if claim in situation.state.reservations}):
        message += f"; nodes are reserved for {listed(others)}"
    return Reason(
        code="nodes",
        message=message,
        permanent=situation.emptied,
        pod_set=pods.name,
        flavor=flavor or None,
        need=Quantity(pods.count),
        free=Quantity(census.slots),
        nodes=counts,
        count=len(holdings) or None,
        holders=holders.shown(holdings, pods.resources),
    )


def _phrase(verdict: str) -> str:
    test, _, resource = verdict.partition(":")
    return _PHRASES.get(test, f"failing {test}").format(resource)


def _in_the_way(situation: Situation, census: Census, pods: Pods) -> holders.Holdings:
    """By the number of nodes that each takes up."""
    if situation.emptied:
        return []
    nodes_of: Counter[Claim] = Counter()
    for node in (*census.crowded, *(node for node, verdict in census.verdicts.items() if verdict == USABLE)):
        nodes_of.update(claim for claim in node.claims if not claim.on_nodes[node.name].keys().isdisjoint(pods.each))
        if node.reservation is not None and census.verdicts[node] != USABLE:
            nodes_of[node.reservation] += 1
    others = [(claim, count) for claim, count in nodes_of.items() if claim.workload is not situation.workload]
    return sorted(others, key=lambda each: (-each[1], each[0].workload.uid))
