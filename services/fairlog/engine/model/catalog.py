"""A pool's configuration, kept as the `*.set` events that made it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec.structs import replace

from fairlog.engine.model.shapes import PODS
from fairlog.engine.model.tree import QueueId
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import NO_FLAVOR, QueueCreated
from fairlog_schemas.parts import ChildTemplate, PlacementRule

K = TypeVar("K")
V = TypeVar("V")
_DEFAULT_SETTINGS = ev.PoolSet()


def parent_name(spec: ev.QueueSet | None) -> str | None:
    if isinstance(spec, ev.CohortSet):
        return spec.parent
    return spec.cohort if isinstance(spec, ev.ClusterQueueSet) else None


def queue_id(event: ev.QueueSet | ev.CohortDeleted | ev.ClusterQueueDeleted) -> QueueId:
    return ("cohort" if isinstance(event, ev.CohortSet | ev.CohortDeleted) else "cluster_queue"), event.name


def limited_queue_id(event: ev.LimitsSet | ev.LimitsDeleted) -> QueueId:
    return ("cluster_queue", event.cluster_queue or "") if event.cohort is None else ("cohort", event.cohort)


def _bounds_pods(spec: ev.QueueSet) -> bool:
    return PODS in (spec.max or ()) or any(PODS in quota.resources for quota in spec.quotas or ())


class Catalog:
    """The order of its dicts means nothing."""

    def __init__(self) -> None:
        self._singles: dict[str, Any] = {}
        self.flavors: dict[str, ev.FlavorSet] = {}
        self.topologies: dict[str, ev.TopologySet] = {}
        self.admission_checks: dict[str, ev.AdmissionCheckSet] = {}
        self.queues: dict[QueueId, ev.QueueSet] = {}
        self.members: dict[str, dict[QueueId, bool]] = {}  # the queues that name each cohort
        self.created: dict[QueueId, bool] = {}  # the queues that placement rules made
        self.with_guarantees: dict[QueueId, bool] = {}
        self.with_quotas: dict[QueueId, bool] = {}
        self.with_bounds: dict[QueueId, bool] = {}
        self.with_bounding_limits: dict[QueueId, bool] = {}
        self.bounding_pods: dict[object, bool] = {}  # the queues, limits and budgets that name `pods`
        self.nodes_with_pods: dict[str, bool] = {}
        self.local_queues: dict[tuple[str, str], ev.LocalQueueSet] = {}
        self.namespaces: dict[str, ev.NamespaceSet] = {}
        self.priority_classes: dict[str, ev.PriorityClassSet] = {}
        self.limits: dict[QueueId, ev.LimitsSet] = {}
        self.nodes: dict[str, ev.NodeSet] = {}
        self.cordons: dict[str, ev.NodeCordoned] = {}
        self.budgets: dict[str, ev.BudgetSet] = {}
        self.windows: dict[str, ev.WindowSet] = {}
        self._by_name: dict[str, dict[str, Any]] = {
            "flavor": self.flavors,
            "topology": self.topologies,
            "admission_check": self.admission_checks,
            "namespace": self.namespaces,
            "priority_class": self.priority_classes,
            "window": self.windows,
        }
        self.settings = _DEFAULT_SETTINGS
        self.has_nodes = _DEFAULT_SETTINGS.nodes  # these two settings are read many times an event
        self.fair_sharing = _DEFAULT_SETTINGS.fair_sharing
        self.rules: tuple[PlacementRule, ...] = ()
        self._undo: list[tuple[dict[Any, Any], Any, Any]] | None = None

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Undo every change on the way out, so that a batch can be checked event by event."""
        self._undo = []
        try:
            yield
        finally:
            self._roll_back()

    def _roll_back(self) -> None:
        undo, self._undo = self._undo, None
        while undo:
            self._put(*undo.pop())
        self._read_singles()

    def apply(self, event: ev.ConfigEvent) -> None:
        kept: Any = replace(event, pool=None, id=None, actor=None, time=None, comment=None)
        if ev.type_of(event).endswith((".deleted", ".uncordoned")):
            kept = None
        match event:
            case ev.PoolSet() | ev.PoolDeleted():
                self._put(self._singles, "pool", kept)
            case ev.PlacementSet() | ev.PlacementDeleted():
                self._put(self._singles, "placement", kept if kept and kept.rules else None)
            case ev.QueueSet() | ev.CohortDeleted() | ev.ClusterQueueDeleted():
                self.put_queue(queue_id(event), kept)
            case ev.LocalQueueSet() | ev.LocalQueueDeleted():
                self._put(self.local_queues, (event.namespace, event.name), kept)
            case ev.LimitsSet() | ev.LimitsDeleted():
                self._put_limits(limited_queue_id(event), kept if kept and kept.limits else None)
            case ev.NodeSet() | ev.NodeDeleted():
                self._put(self.nodes, event.name, kept)
                self._put(self.nodes_with_pods, event.name, (kept is not None and PODS in kept.capacity) or None)
                if kept is None:
                    self._put(self.cordons, event.name, None)
            case ev.NodeCordoned() | ev.NodeUncordoned():
                self._put(self.cordons, event.name, kept)
            case ev.BudgetSet() | ev.BudgetDeleted():
                self._put(self.budgets, event.name, kept)
                self._put(self.bounding_pods, ("budget", event.name), (kept is not None and PODS in kept.hours) or None)
            case _:
                self._put(self._by_name[ev.type_of(event).partition(".")[0]], event.name, kept)
        self._read_singles()

    def put_queue(self, key: QueueId, spec: ev.QueueSet | None, *, created: bool = False) -> None:
        if (parent := parent_name(self.queues.get(key))) is not None:
            self._put(self.members[parent], key, None)
            if not self.members[parent]:
                self._put(self.members, parent, None)
        if (parent := parent_name(spec)) is not None:
            if parent not in self.members:
                self._put(self.members, parent, {})
            self._put(self.members[parent], key, True)
        template = spec.child_template if isinstance(spec, ev.CohortSet) else None
        guarantees = bool((spec and spec.guaranteed) or (template and template.guaranteed))
        self._put(self.queues, key, spec)
        self._put(self.created, key, created or None)
        self._put(self.with_guarantees, key, guarantees or None)
        self._put(self.with_quotas, key, (spec is not None and spec.quotas is not None) or None)
        bounds = (
            [] if spec is None else [spec.default_runtime_s, spec.max_runtime_s, spec.max_priority, spec.max_waiting]
        )
        self._put(self.with_bounds, key, any(each is not None for each in bounds) or None)
        self._put(self.bounding_pods, key, (spec is not None and _bounds_pods(spec)) or None)
        if spec is None:
            self._put_limits(key, None)

    def _put_limits(self, key: QueueId, event: ev.LimitsSet | None) -> None:
        bounds = [each for limit in (event.limits if event else ()) for each in (limit.max_priority, limit.max_waiting)]
        self._put(self.limits, key, event)
        bounds_pods = event is not None and any(PODS in limit.max_resources for limit in event.limits)
        self._put(self.bounding_pods, ("limits", key), bounds_pods or None)
        self._put(self.with_bounding_limits, key, any(each is not None for each in bounds) or None)

    def create(self, decision: QueueCreated) -> None:
        spec: ev.QueueSet = ev.CohortSet(name=decision.name, parent=decision.parent)
        if decision.kind == "cluster_queue":
            template = decision.template or ChildTemplate()
            spec = ev.ClusterQueueSet(
                name=decision.name,
                cohort=decision.parent,
                guaranteed=template.guaranteed,
                max=template.max,
                max_workloads=template.max_workloads,
                preemption=template.preemption,
            )
        self.put_queue((decision.kind, decision.name), spec, created=True)

    def topology_name(self, flavor: str) -> str | None:
        """The pool's serves work without a flavor."""
        if flavor == NO_FLAVOR:
            return self.settings.topology
        return self.flavors[flavor].topology if flavor in self.flavors else None

    def levels_of(self, flavor: str) -> tuple[str, ...]:
        topology = self.topologies.get(self.topology_name(flavor) or "")
        return () if topology is None else topology.levels

    def missing_for(self, spec: ev.ClusterQueueSet) -> list[tuple[str, str]]:
        """The kind and name of each thing that a ClusterQueue uses and that does not exist. Any makes it inactive."""
        flavors = [NO_FLAVOR] if spec.quotas is None else [quota.flavor for quota in spec.quotas]
        topologies = [name for flavor in flavors if (name := self.topology_name(flavor)) is not None]
        missing = [("flavor", name) for name in flavors if name != NO_FLAVOR and name not in self.flavors]
        missing += [("topology", name) for name in topologies if name not in self.topologies]
        missing += [("admission_check", c.name) for c in spec.admission_checks if c.name not in self.admission_checks]
        return list(dict.fromkeys(missing))

    def has_cohort(self, name: str) -> bool:
        return ("cohort", name) in self.queues or name in self.members

    def path(self, key: QueueId) -> Iterator[QueueId]:
        """From a queue to its root."""
        yield key
        while (parent := parent_name(self.queues.get(key))) is not None:
            key = ("cohort", parent)
            yield key

    def subtree(self, key: QueueId, depth: int = 0) -> Iterator[tuple[QueueId, int]]:
        yield key, depth
        if key[0] == "cohort":
            for member in self.members.get(key[1], ()):
                yield from self.subtree(member, depth + 1)

    def events(self, *, everything: bool = False) -> list[ev.ConfigEvent]:
        """The events that would make it again. Only `everything` has created queues, and nodes that lie unused."""
        queues = {key: spec for key, spec in self.queues.items() if everything or key not in self.created}
        tables: list[dict[Any, Any]] = [{"pool": self._singles["pool"]} if "pool" in self._singles else {}]
        tables += [self.topologies, self.admission_checks, self.flavors, self.priority_classes, self.namespaces]
        tables += [queues, self.local_queues, self.limits]
        tables.append({key: event for key, event in self._singles.items() if key == "placement"})
        if everything or self.settings.nodes:
            tables += [self.nodes, self.cordons, self.windows]
        tables.append(self.budgets)
        return [table[key] for table in tables for key in sorted(table)]

    def _read_singles(self) -> None:
        self.settings = self._singles.get("pool", _DEFAULT_SETTINGS)
        self.has_nodes, self.fair_sharing = self.settings.nodes, self.settings.fair_sharing
        self.rules = self._singles["placement"].rules if "placement" in self._singles else ()

    def _put(self, table: dict[K, V], key: K, value: V | None) -> None:
        if self._undo is not None:
            self._undo.append((table, key, table.get(key)))
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
