"""A pool's configuration, sorted by kind."""

from collections import Counter
from collections.abc import Iterable

from fairlog.engine.pool import Pool
from fairlog.formats.traces.jobs import Amounts
from fairlog_schemas import events as ev
from fairlog_schemas.quantity import Resources

NODE_EVENTS = (ev.NodeSet, ev.NodeDeleted, ev.NodeCordoned, ev.NodeUncordoned, ev.WindowSet, ev.WindowDeleted)
HOSTNAME = "kubernetes.io/hostname"
AnyQueue = ev.CohortSet | ev.ClusterQueueSet


def configuration_of(pool: Pool) -> list[ev.ConfigEvent]:
    """The events that would make it again. No other file of this package looks inside a pool."""
    return pool.state.catalog.events()


def counts_pods(pool: Pool) -> bool:
    return pool.state.metering.counts_pods


def milli(resources: Resources) -> Counter[str]:
    return Counter({name: amount.milli for name, amount in resources.items()})


def parent_of(queue: AnyQueue) -> str | None:
    return queue.parent if isinstance(queue, ev.CohortSet) else queue.cohort


class Setup:
    def __init__(self, configuration: Iterable[ev.ConfigEvent]) -> None:
        events = list(configuration)
        self.settings = next((each for each in events if isinstance(each, ev.PoolSet)), ev.PoolSet())
        self.has_rules = any(each.rules for each in events if isinstance(each, ev.PlacementSet))
        self.flavors = {each.name: each for each in events if isinstance(each, ev.FlavorSet)}
        self.topologies = [each for each in events if isinstance(each, ev.TopologySet)]
        self.cohorts = {each.name: each for each in events if isinstance(each, ev.CohortSet)}
        self.cluster_queues = {each.name: each for each in events if isinstance(each, ev.ClusterQueueSet)}
        self.local_queues = [each for each in events if isinstance(each, ev.LocalQueueSet)]
        self.nodes = [each for each in events if isinstance(each, ev.NodeSet) and self.settings.nodes]

    @property
    def queues(self) -> list[AnyQueue]:
        return [*self.cohorts.values(), *self.cluster_queues.values()]

    def capacity(self) -> Amounts:
        """The nodes' room, or else what quotas and caps allow. A resource that is not listed has no known bound."""
        total: Counter[str] = Counter()
        if self.settings.nodes:
            for node in self.nodes:
                total += milli(node.capacity) - milli(node.occupied)
            return dict(total)
        trees: dict[tuple[type, str], Counter[str]] = {}
        for queue in self.queues:
            allowed = trees.setdefault(self._root_of(queue), Counter())
            for listed in queue.quotas or ():
                allowed.update({name: quota.nominal.milli for name, quota in listed.resources.items()})
        for root in (queue for queue in self.queues if parent_of(queue) is None):
            allowed = trees[self._root_of(root)]
            for name, cap in milli(root.max or {}).items():
                allowed[name] = min(cap, allowed.get(name, cap))
        return dict(sum(trees.values(), total))

    def _root_of(self, queue: AnyQueue) -> tuple[type, str]:
        """A cohort may be named without being set."""
        while (parent := parent_of(queue)) is not None:
            queue = self.cohorts.get(parent) or ev.CohortSet(name=parent)
        return type(queue), queue.name
