"""Schedulable nodes in one order, so that the first on which a pod fits is found without looking at each.

Nodes are grouped by their taints and by those labels that filters have asked about and that make few groups, such as
a zone. A filter is then tested once for each group. Only what it asks of other labels is tested node by node.
"""

from collections.abc import Callable
from typing import Final

from fairlog.engine.model.fit_index import FitIndex, Key
from fairlog.engine.model.labels import tolerates
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, has_any
from fairlog_schemas.events import NodeSet
from fairlog_schemas.parts import Taint

_MOST_GROUPS: Final = 64
_MOST_FILTERS: Final = 4096
_GroupKey = tuple[tuple[str | None, ...], tuple[Taint, ...], bool]


class Match:
    """The groups in which a filter may pass nodes. If `is_exact`, it passes all their nodes."""

    def __init__(self, groups: list[FitIndex[Node]], *, is_exact: bool) -> None:
        self.groups = groups
        self.is_exact = is_exact


class NodeIndex:
    """`describe` gives a node's key and its vector."""

    def __init__(
        self,
        nodes: dict[str, Node],
        dimensions: int,
        describe: Callable[[Node], tuple[Key, int]],
        scarce: tuple[str, ...],
    ) -> None:
        self._scarce = scarce
        self._nodes = nodes
        self._dimensions = dimensions
        self._describe = describe
        self._asked_keys: set[str] = set()
        self._label_keys: list[str] = []
        self._groups: dict[_GroupKey, FitIndex[Node]] = {}
        self._filed: dict[Node, tuple[FitIndex[Node], Key, NodeSet]] = {}
        self._matches: dict[NodeFilter, Match] = {}
        self.changed = dict.fromkeys(nodes.values())

    def match(self, wanted: NodeFilter) -> Match:
        if self.changed:
            self._refile_changed()
        match = self._matches.get(wanted)
        if match is None:
            self._group_by(wanted.label_keys)
            if len(self._matches) == _MOST_FILTERS:
                self._matches.clear()
            match = self._matches[wanted] = self._match(wanted)
        return match

    def _match(self, wanted: NodeFilter) -> Match:
        is_exact = all(key in self._label_keys for key in wanted.label_keys)
        required = [label for label in wanted.required if label[0] in self._label_keys]
        groups = []
        for (values, taints, has_scarce), group in self._groups.items():
            labels = {key: value for key, value in zip(self._label_keys, values, strict=True) if value is not None}
            if is_exact:
                passes = wanted.failed_predicate(labels, taints) is None
            else:
                passes = tolerates(wanted.tolerations, taints) and all(labels.get(r[0]) == r[1] for r in required)
            if passes and wanted.has_scarce in (None, has_scarce):
                groups.append(group)
        return Match(groups, is_exact=is_exact and not wanted.level_keys)

    def _group_by(self, keys: tuple[str, ...]) -> None:
        for key in keys:
            if key not in self._asked_keys and len(self._asked_keys) < _MOST_FILTERS:
                self._asked_keys.add(key)
                if len({(group, spec.labels.get(key)) for group, _, spec in self._filed.values()}) <= _MOST_GROUPS:
                    self._regroup([*self._label_keys, key])

    def _regroup(self, label_keys: list[str]) -> None:
        self._label_keys, self._groups, self._filed, self._matches = label_keys, {}, {}, {}
        for node in self._nodes.values():
            self._refile(node)

    def _refile_changed(self) -> None:
        for node in self.changed:
            self._refile(node)
        self.changed.clear()
        if len(self._groups) > 2 * _MOST_GROUPS and self._label_keys:  # the cluster has outgrown its labels
            self._asked_keys = set()
            self._regroup([])

    def _refile(self, node: Node) -> None:
        spec = node.spec if node.schedulable else None
        group = None
        filed = self._filed.get(node)
        if filed is not None:
            group, key, filed_spec = filed
            group.remove(key)
            if filed_spec is not spec:
                if not group.size:
                    del self._groups[self._group_key(filed_spec)]
                    self._matches.clear()
                group = None
        if spec is None:
            self._filed.pop(node, None)
            return
        if group is None:
            group = self._groups.get(self._group_key(spec))
        if group is None:
            group = self._groups[self._group_key(spec)] = FitIndex(self._dimensions)
            self._matches.clear()
        key, vector = self._describe(node)
        group.add(key, vector, node)
        self._filed[node] = (group, key, spec)

    def _group_key(self, spec: NodeSet) -> _GroupKey:
        has_scarce = has_any(spec, self._scarce)
        return tuple([spec.labels.get(key) for key in self._label_keys]), spec.taints, has_scarce
