"""Which nodes a pod may use, free capacity aside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fairlog.engine.model.labels import has_affinity, has_all, tolerates
from fairlog_schemas.decisions import NO_FLAVOR
from fairlog_schemas.events import FlavorSet
from fairlog_schemas.parts import PodSet, Taint

Label = tuple[str, ...]  # (key, value)
Levels = tuple[str, ...]  # of a topology


class NodeFilter:
    """The constraints of a pod set and of its flavors."""

    __slots__ = (
        "_by_scarcity", "_made_of", "affinity", "flavor_labels", "flavors", "has_scarce", "label_keys", "level_keys",
        "levels", "needs_nodes", "required", "selector", "tolerations",
    )  # fmt: skip

    def __init__(self, pod_set: PodSet, flavors: Sequence[FlavorSet], topologies: Sequence[Levels] = ()) -> None:
        self._made_of = (pod_set, flavors, topologies)
        self._by_scarcity: list[NodeFilter] = []
        self.flavors = tuple([flavor.name for flavor in flavors]) or (NO_FLAVOR,)
        self.needs_nodes = not any(flavor.autoscaled for flavor in flavors)
        self.levels: Levels = next((levels for levels in topologies if levels), ())  # by which its pods are placed
        self.level_keys = tuple({level: None for levels in topologies for level in levels})  # that a node must have
        self.has_scarce: bool | None = None  # whether a node must have a scarce resource, or must have none
        self.selector = tuple(pod_set.node_selector.items())
        self.flavor_labels = tuple(label for flavor in flavors for label in flavor.node_labels.items())
        self.required: list[Label] = [*self.selector, *self.flavor_labels]
        self.affinity = pod_set.node_affinity
        self.tolerations = (*pod_set.tolerations, *(each for flavor in flavors for each in flavor.tolerations))
        keys = {label[0] for label in self.required}
        keys.update(requirement.key for term in self.affinity for requirement in term.match_expressions)
        self.label_keys = tuple(sorted(keys))

    def failed_predicate(self, labels: Mapping[str, str], taints: Sequence[Taint]) -> str | None:
        """Nodes are grouped by their taints and by the labels in `label_keys`, so a predicate may read only those."""
        if not has_all(labels, self.selector):
            return "node_selector"
        if not has_affinity(labels, self.affinity):
            return "node_affinity"
        if not has_all(labels, self.flavor_labels):
            return "flavor_labels"
        return None if tolerates(self.tolerations, taints) else "taints"

    def missing_level(self, labels: Mapping[str, str]) -> str | None:
        for key in self.level_keys:
            if key not in labels:
                return key
        return None

    def by_scarcity(self) -> list[NodeFilter]:
        """Itself in two: for the nodes without any scarce resource, and for the others."""
        if not self._by_scarcity:
            without, others = NodeFilter(*self._made_of), NodeFilter(*self._made_of)
            without.has_scarce, others.has_scarce = False, True
            self._by_scarcity = [without, others]
        return self._by_scarcity

    def label_choices(self) -> list[list[Label]]:
        """Lists of labels. A node that passes has at least one label of every list."""
        choices = [[label] for label in self.required]
        listed = [next((each for each in t.match_expressions if each.operator == "In"), None) for t in self.affinity]
        if listed and None not in listed:
            choices.append([(each.key, value) for each in listed if each is not None for value in each.values])
        return choices
