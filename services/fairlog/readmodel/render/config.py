"""The configuration, one event to a key, so that a change of one node rewrites one row."""

from collections.abc import Callable

from fairlog.engine.queries import Catalog, QueueId, State, limited_queue_id, queue_id
from fairlog.readmodel.views import ConfigView
from fairlog_schemas import events as ev

_NEVER_SET = Catalog().settings


def _queue(catalog: Catalog, key: QueueId) -> ev.ConfigEvent | None:
    spec = None if key in catalog.created else catalog.queues.get(key)
    return spec if isinstance(spec, ev.CohortSet | ev.ClusterQueueSet) else None


def _local_queue(catalog: Catalog, key: str) -> ev.ConfigEvent | None:
    namespace, _, name = key.partition("/")
    return catalog.local_queues.get((namespace, name))


_FINDERS: dict[str, Callable[[Catalog, str], ev.ConfigEvent | None]] = {
    "pool": lambda catalog, _: None if catalog.settings is _NEVER_SET else catalog.settings,
    "placement": lambda catalog, _: ev.PlacementSet(rules=catalog.rules) if catalog.rules else None,
    "flavor": lambda catalog, name: catalog.flavors.get(name),
    "topology": lambda catalog, name: catalog.topologies.get(name),
    "admission_check": lambda catalog, name: catalog.admission_checks.get(name),
    "priority_class": lambda catalog, name: catalog.priority_classes.get(name),
    "namespace": lambda catalog, name: catalog.namespaces.get(name),
    "cohort": lambda catalog, name: _queue(catalog, ("cohort", name)),
    "cluster_queue": lambda catalog, name: _queue(catalog, ("cluster_queue", name)),
    "cohort_limits": lambda catalog, name: catalog.limits.get(("cohort", name)),
    "cluster_queue_limits": lambda catalog, name: catalog.limits.get(("cluster_queue", name)),
    "local_queue": _local_queue,
    "budget": lambda catalog, name: catalog.budgets.get(name),
    "window": lambda catalog, name: catalog.windows.get(name) if catalog.settings.nodes else None,
    "node": lambda catalog, name: catalog.nodes.get(name) if catalog.settings.nodes else None,
    "cordon": lambda catalog, name: catalog.cordons.get(name) if catalog.settings.nodes else None,
}


def config_view(state: State, key: str) -> ConfigView | None:
    kind, _, name = key.partition("/")
    event = _FINDERS[kind](state.catalog, name) if kind in _FINDERS else None
    return None if event is None else ConfigView(event)


def config_keys(state: State) -> set[str]:
    return {key for event in state.catalog.events() for key in keys_touched_by(event)}


def keys_touched_by(event: ev.ConfigEvent) -> tuple[str, ...]:
    kind = ev.type_of(event).partition(".")[0]
    match event:
        case ev.PoolSet() | ev.PoolDeleted() | ev.PlacementSet() | ev.PlacementDeleted():
            return (kind,)
        case ev.CohortSet() | ev.ClusterQueueSet() | ev.CohortDeleted() | ev.ClusterQueueDeleted():
            return queue_config_keys(queue_id(event))
        case ev.LimitsSet() | ev.LimitsDeleted():
            return queue_config_keys(limited_queue_id(event))
        case ev.LocalQueueSet() | ev.LocalQueueDeleted():
            return (f"{kind}/{event.namespace}/{event.name}",)
        case _ if kind == "node":
            return f"node/{event.name}", f"cordon/{event.name}"
        case _:
            return (f"{kind}/{event.name}",)


def queue_config_keys(queue: QueueId) -> tuple[str, ...]:
    kind, name = queue
    return f"{kind}/{name}", f"{kind}_limits/{name}"
