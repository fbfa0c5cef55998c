"""Which nodes a pod may use, room aside."""

from collections.abc import Callable, Mapping, Sequence

from fairlog.engine.labels import has_affinity, has_all, tolerates
from fairlog_schemas.events import FlavorSet
from fairlog_schemas.parts import PodSet, Taint


class NodeFilter:
    """The constraints of a pod set and of its flavors."""

    __slots__ = ("affinity", "flavor_labels", "label_keys", "selector", "tolerations")

    def __init__(self, pod_set: PodSet, flavors: Sequence[FlavorSet]) -> None:
        self.selector = tuple(pod_set.node_selector.items())
        self.flavor_labels = tuple(label for flavor in flavors for label in flavor.node_labels.items())
        self.affinity = pod_set.node_affinity
        self.tolerations = (*pod_set.tolerations, *(each for flavor in flavors for each in flavor.tolerations))
        keys = {key for key, _ in (*self.selector, *self.flavor_labels)}
        keys.update(requirement.key for term in self.affinity for requirement in term.match_expressions)
        self.label_keys = tuple(sorted(keys))

    def failed_predicate(self, labels: Mapping[str, str], taints: Sequence[Taint]) -> str | None:
        for name, holds in PREDICATES.items():
            if not holds(self, labels, taints):
                return name
        return None


# Nodes are indexed by their taints and by the labels in `label_keys`, so a predicate may read only those.
PREDICATES: dict[str, Callable[[NodeFilter, Mapping[str, str], Sequence[Taint]], bool]] = {
    "node_selector": lambda wanted, labels, _: has_all(labels, wanted.selector),
    "node_affinity": lambda wanted, labels, _: has_affinity(labels, wanted.affinity),
    "flavor_labels": lambda wanted, labels, _: has_all(labels, wanted.flavor_labels),
    "taints": lambda wanted, _, taints: tolerates(wanted.tolerations, taints),
}
