"""A pool's configuration as objects, each known by a key and described by the event that sets it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from fairlog_schemas import events
from fairlog_schemas.events import ConfigEvent


class Kind(NamedTuple):
    name: str
    set_by: type[ConfigEvent]
    deleted_by: type[ConfigEvent]
    identity: tuple[str, ...]
    is_pruned: bool


# In the order of creation. Nodes, cordons and namespaces have other sources than the files, so they are never pruned.
KINDS = (
    Kind("pool settings", events.PoolSet, events.PoolDeleted, (), is_pruned=False),
    Kind("topology", events.TopologySet, events.TopologyDeleted, ("name",), is_pruned=True),
    Kind("admission_check", events.AdmissionCheckSet, events.AdmissionCheckDeleted, ("name",), is_pruned=True),
    Kind("flavor", events.FlavorSet, events.FlavorDeleted, ("name",), is_pruned=True),
    Kind("priority_class", events.PriorityClassSet, events.PriorityClassDeleted, ("name",), is_pruned=True),
    Kind("namespace", events.NamespaceSet, events.NamespaceDeleted, ("name",), is_pruned=False),
    Kind("cohort", events.CohortSet, events.CohortDeleted, ("name",), is_pruned=True),
    Kind("cluster_queue", events.ClusterQueueSet, events.ClusterQueueDeleted, ("name",), is_pruned=True),
    Kind("local_queue", events.LocalQueueSet, events.LocalQueueDeleted, ("namespace", "name"), is_pruned=True),
    Kind("limits", events.LimitsSet, events.LimitsDeleted, ("cohort", "cluster_queue"), is_pruned=True),
    Kind("placement rules", events.PlacementSet, events.PlacementDeleted, (), is_pruned=True),
    Kind("node", events.NodeSet, events.NodeDeleted, ("name",), is_pruned=False),
    Kind("cordon", events.NodeCordoned, events.NodeUncordoned, ("name",), is_pruned=False),
    Kind("budget", events.BudgetSet, events.BudgetDeleted, ("name",), is_pruned=True),
    Kind("window", events.WindowSet, events.WindowDeleted, ("name",), is_pruned=True),
)
_KIND_OF = {event: kind for kind in KINDS for event in (kind.set_by, kind.deleted_by)}


class Key(NamedTuple):
    kind: Kind
    identity: tuple[str | None, ...]

    def __str__(self) -> str:
        return f"{self.kind.name} {'/'.join(filter(None, self.identity))}".rstrip()

    def deletion(self) -> ConfigEvent:
        fields: dict[str, Any] = dict(zip(self.kind.identity, self.identity, strict=True))
        return self.kind.deleted_by(**fields)


Objects = dict[Key, ConfigEvent]


def key_of(event: ConfigEvent) -> Key:
    kind = _KIND_OF[type(event)]
    return Key(kind, tuple(getattr(event, name) for name in kind.identity))


def object_of(event: ConfigEvent) -> ConfigEvent | None:
    """What the event leaves under its key. No limits, no rules and default settings are the same as no object."""
    bare = replace(event, pool=None, id=None, actor=None, time=None, comment=None)
    is_empty = (
        bare == events.PoolSet()
        or (isinstance(bare, events.LimitsSet) and not bare.limits)
        or (isinstance(bare, events.PlacementSet) and not bare.rules)
    )
    return None if is_empty or isinstance(bare, key_of(event).kind.deleted_by) else bare


def objects_of(configuration: Iterable[ConfigEvent]) -> Objects:
    return {key_of(event): found for event in configuration if (found := object_of(event))}


def dependent_of(key: Key) -> Key | None:
    """What the engine deletes along with this object."""
    match key.deletion():
        case events.CohortDeleted(name=name):
            return key_of(events.LimitsDeleted(cohort=name))
        case events.ClusterQueueDeleted(name=name):
            return key_of(events.LimitsDeleted(cluster_queue=name))
        case events.NodeDeleted(name=name):
            return key_of(events.NodeUncordoned(name=name))
    return None
