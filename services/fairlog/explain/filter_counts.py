"""Counts the nodes by the first test that each fails."""

from collections import Counter

from fairlog.engine.queries import (
    Amounts,
    Claim,
    Diagnosis,
    Node,
    NodeFilter,
    Pods,
    Window,
    pods_that_fit,
    tolerates,
    windows,
)
from fairlog.explain import holders
from fairlog.explain.results import Reason
from fairlog.explain.words import asked_by, counted, listed, moment, of_pod_set, taint_words
from fairlog_schemas.parts import Taint
from fairlog_schemas.quantity import Quantity

USABLE = "usable"
_PHRASES = {
    "cordoned": "cordoned",
    "unschedulable": "unschedulable",
    "node_selector": "outside its node_selector",
    "node_affinity": "outside its node_affinity",
    "flavor_labels": "without the flavor's labels",
    "topology_labels": "without all the labels of its topology",
    "avoid_nodes": "among its avoid_nodes",
    "too_small": "with too little {} even when empty",
    "no_room": "with too little {} free",
    "window": "kept by window {}",
    "reserved": "reserved for other work",
    USABLE: "with room",
}


class FilterCounts:
    """`slots` is how many of the pods have room. `crowded` nodes would do, but for other work or its reservation."""

    def __init__(self, diagnosis: Diagnosis, pods: Pods, wanted: NodeFilter) -> None:
        self._diagnosis, self._pods, self._wanted = diagnosis, pods, wanted
        self.verdicts = {
            node: self._verdict(node) for _, node in sorted(diagnosis.state.cluster.nodes.items()) if node.spec
        }
        usable = [node for node, verdict in self.verdicts.items() if verdict == USABLE]
        self.slots = sum(pods_that_fit(self.room(node), pods.each) for node in usable)
        self.crowded = [node for node, verdict in self.verdicts.items() if verdict.startswith(("no_room", "reserved"))]

    def room(self, node: Node) -> Amounts:
        return self._diagnosis.overlay.free_capacity(node)

    def untolerated_taints(self) -> list[Taint]:
        """Of the nodes that only their taints rule out, the largest first."""
        tainted = [node for node, verdict in self.verdicts.items() if verdict == "taints"]
        tainted.sort(key=lambda node: -pods_that_fit(self.room(node), self._pods.each))
        taints = [taint for node in tainted if node.spec for taint in node.spec.taints]
        return [taint for taint in dict.fromkeys(taints) if not tolerates(self._wanted.tolerations, [taint])]

    def closing_windows(self) -> list[Window]:
        """Those that keep it off nodes, the first to end first."""
        names = {verdict.partition(":")[2] for verdict in self.verdicts.values() if verdict.startswith("window:")}
        return sorted(
            (self._diagnosis.state.windows[name] for name in names), key=lambda each: (each.until_ms, each.name)
        )

    def _window(self, node: Node) -> Window | None:
        diagnosis = self._diagnosis
        return None if diagnosis.emptied else windows.in_the_way(diagnosis.state, node, diagnosis.workload)

    def _verdict(self, node: Node) -> str:
        assert node.spec is not None
        if predicate := self._wanted.failed_predicate(node.spec.labels, node.spec.taints):
            return predicate
        if self._wanted.missing_level(node.spec.labels):
            return "topology_labels"
        if not node.schedulable:
            return "cordoned" if node.cordoned else "unschedulable"
        if node.name in self._diagnosis.workload.avoid_nodes:
            return "avoid_nodes"
        if pods_that_fit(node.allocatable, self._pods.each) and (window := self._window(node)):
            return f"window:{window.name}"
        for verdict, room in (("too_small", node.allocatable), ("no_room", self.room(node))):
            for resource, amount in self._pods.each.items():
                if not pods_that_fit(room, {resource: amount}):
                    return f"{verdict}:{resource}"
        return USABLE if self._diagnosis.placer.is_usable(node) else "reserved"


def node_reason(diagnosis: Diagnosis, pods: Pods, flavor: str, wanted: NodeFilter) -> Reason:
    counts = FilterCounts(diagnosis, pods, wanted)
    by_verdict = dict(Counter(counts.verdicts.values()).most_common())
    of_flavor = f" of flavor {flavor}" if flavor else ""
    ever = "could ever hold" if diagnosis.emptied else "has room for"
    if not counts.slots:
        message = f"no node{of_flavor} {ever} a pod with {asked_by(pods)}"
    else:
        ever = ever.replace("has", "have")
        message = f"the nodes{of_flavor} {ever} {counts.slots:,} of its {pods.count:,} pods with {asked_by(pods)}"
    message += of_pod_set(diagnosis, pods)
    tallies = [f"{count:,} {_phrase(verdict, counts, pods)}" for verdict, count in by_verdict.items()]
    message += (
        f"; of {counted(len(counts.verdicts), 'node')}, {', '.join(tallies)}" if tallies else "; there is no node"
    )
    holdings = _in_the_way(diagnosis, counts, pods)
    if others := sorted({claim.workload.key for claim, _ in holdings if claim in diagnosis.state.reservations}):
        message += f"; nodes are reserved for {listed(others)}"
    closing = counts.closing_windows()
    message += "".join(f"; {_window_words(window, diagnosis.state.time_ms)}" for window in closing[:1])
    return Reason(
        code="nodes",
        message=message,
        permanent=diagnosis.emptied,
        pod_set=pods.name,
        flavor=flavor or None,
        need=Quantity(pods.count),
        free=Quantity(counts.slots),
        nodes=by_verdict,
        until=moment(closing[0].until_ms) if closing else None,
        count=len(holdings) or None,
        holders=holders.shown(holdings, pods.each),
    )


def _window_words(window: Window, now_ms: int) -> str:
    words = f"window {window.name} lasts from {moment(window.from_ms)} to {moment(window.until_ms)}"
    left_s = (window.from_ms - now_ms) // 1000
    return words + (f", and a max_runtime_s of {left_s} would end before it" if left_s > 0 else "")


def _phrase(verdict: str, counts: FilterCounts, pods: Pods) -> str:
    if verdict == "taints":
        return f"tainted {taint_words(counts.untolerated_taints())}, which pod set {pods.name} does not tolerate"
    test, _, resource = verdict.partition(":")
    return _PHRASES.get(test, f"failing {test}").format(resource)


def _in_the_way(diagnosis: Diagnosis, counts: FilterCounts, pods: Pods) -> holders.Holdings:
    """By the number of nodes that each takes up."""
    if diagnosis.emptied:
        return []
    nodes_of: Counter[Claim] = Counter()
    for node in (*counts.crowded, *(node for node, verdict in counts.verdicts.items() if verdict == USABLE)):
        nodes_of.update(claim for claim in node.claims if not claim.on_nodes[node.name].keys().isdisjoint(pods.each))
        if node.reservation is not None and counts.verdicts[node] != USABLE:
            nodes_of[node.reservation] += 1
    others = [(claim, count) for claim, count in nodes_of.items() if claim.workload is not diagnosis.workload]
    return sorted(others, key=lambda each: (-each[1], each[0].workload.uid))
