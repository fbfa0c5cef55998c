"""As much of a pool's configuration as sets a bound."""

from fairlog_schemas import events as ev
from fairlog_schemas.decisions import QueueCreated
from fairlog_schemas.parts import ChildTemplate, Limit, ResourceQuota

Level = tuple[str, str]  # a queue's kind and name
Cell = tuple[str, str]  # a flavor and a resource
_MOST_LEVELS = 1000


class BreachError(Exception):
    """An entry does what no rules allow."""


class Setup:
    """A deleted ClusterQueue stays in `queues` until its work has ended. `moved` notes changes of quota or parent."""

    def __init__(self) -> None:
        self.has_nodes = False
        self.counts_pods = False  # each pod is 1 of `pods`, from rules 2 on
        self.ignored: tuple[str, ...] = ()
        self.topology: str | None = None
        self.topologies: dict[str, tuple[str, ...]] = {}
        self.flavors: dict[str, ev.FlavorSet] = {}
        self.queues: dict[Level, ev.QueueSet] = {}
        self.quotas: dict[Level, dict[Cell, ResourceQuota]] = {}
        self.deleted: set[Level] = set()
        self.limits: dict[Level, tuple[Limit, ...]] = {}
        self.nodes: dict[str, ev.NodeSet] = {}
        self.cordoned: set[str] = set()
        self.moved: set[Level] = set()

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.PoolSet() | ev.PoolDeleted():
                settings = event if isinstance(event, ev.PoolSet) else ev.PoolSet()
                self.has_nodes, self.ignored, self.topology = (
                    settings.nodes,
                    settings.ignored_resources,
                    settings.topology,
                )
            case ev.FlavorSet():
                self.flavors[event.name] = event
            case ev.TopologySet():
                self.topologies[event.name] = event.levels
            case ev.QueueSet():
                self._put(("cohort" if isinstance(event, ev.CohortSet) else "cluster_queue", event.name), event)
            case ev.CohortDeleted() | ev.ClusterQueueDeleted():
                self.delete(("cohort" if isinstance(event, ev.CohortDeleted) else "cluster_queue", event.name))
            case ev.LimitsSet() | ev.LimitsDeleted():
                level = ("cohort", event.cohort) if event.cohort else ("cluster_queue", event.cluster_queue or "")
                self.limits[level] = event.limits if isinstance(event, ev.LimitsSet) else ()
            case ev.NodeSet():
                self.nodes[event.name] = event
            case ev.NodeCordoned():
                self.cordoned.add(event.name)
            case ev.NodeUncordoned():
                self.cordoned.discard(event.name)
            case ev.NodeDeleted():
                self.cordoned.discard(event.name)
                self.nodes.pop(event.name, None)

    def create(self, made: QueueCreated) -> None:
        caps = made.template or ChildTemplate()
        spec: ev.QueueSet = ev.CohortSet(name=made.name, parent=made.parent)
        if made.kind == "cluster_queue":
            spec = ev.ClusterQueueSet(
                name=made.name, cohort=made.parent, max=caps.max, max_workloads=caps.max_workloads
            )
        self._put((made.kind, made.name), spec)

    def delete(self, level: Level) -> None:
        self.limits.pop(level, None)
        if level[0] == "cohort":
            self.forget(level)
        elif level in self.queues:
            self.deleted.add(level)
            self.moved.add(level)

    def forget(self, level: Level) -> None:
        self.queues.pop(level, None)
        self.quotas.pop(level, None)
        self.deleted.discard(level)
        self.moved.add(level)

    def path(self, level: Level) -> list[Level]:
        """From a queue to its root."""
        levels = [level]
        while (parent := _parent(self.queues.get(levels[-1]))) is not None:
            levels.append(("cohort", parent))
            if len(levels) > _MOST_LEVELS:
                raise BreachError(f"cohort {parent} is its own ancestor")
        return levels

    def _put(self, level: Level, spec: ev.QueueSet) -> None:
        before = self.queues.get(level)
        if before is None or level in self.deleted or (before.quotas, _parent(before)) != (spec.quotas, _parent(spec)):
            self.moved.add(level)
        self.deleted.discard(level)
        self.queues[level] = spec
        self.quotas[level] = {
            (each.flavor, resource): quota for each in spec.quotas or () for resource, quota in each.resources.items()
        }


def _parent(spec: ev.QueueSet | None) -> str | None:
    if isinstance(spec, ev.ClusterQueueSet):
        return spec.cohort
    return spec.parent if isinstance(spec, ev.CohortSet) else None
