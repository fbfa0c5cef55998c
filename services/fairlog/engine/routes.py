"""Which line a waiting workload is in, or why it is in none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fairlog.engine.catalog import Catalog
from fairlog.engine.labels import selects
from fairlog.engine.lifecycle import Phase
from fairlog.engine.tree import QueueId
from fairlog.engine.workloads import Workload
from fairlog_schemas.events import ClusterQueueSet
from fairlog_schemas.parts import Acl

if TYPE_CHECKING:
    from fairlog.engine.state import State
    from fairlog.engine.waiting.lines import Line

RouteKey = tuple[str, str, bool]  # namespace, queue, and whether that is a ClusterQueue rather than a LocalQueue
_NAME_LABEL = "kubernetes.io/metadata.name"  # Kubernetes gives it to every namespace


class Route:
    """The live workloads of one namespace that name one LocalQueue, or were placed in one ClusterQueue."""

    __slots__ = ("acls", "key", "line", "obstacle", "phases", "target", "workloads")

    def __init__(self, key: RouteKey) -> None:
        self.key = key
        self.workloads: dict[int, Workload] = {}
        self.phases = dict.fromkeys(Phase, 0)
        self.target: str | None = None
        self.line: Line | None = None
        self.obstacle: str | None = None  # why it leads to no line
        self.acls: tuple[Acl, ...] = ()


def acls_on_path(catalog: Catalog, key: QueueId, *, admin_only: bool = False) -> tuple[Acl, ...]:
    specs = [spec for level in catalog.path(key) if (spec := catalog.queues.get(level))]
    listed = [acl for spec in specs for acl in (None if admin_only else spec.submit_acl, spec.admin_acl)]
    return tuple(acl for acl in listed if acl is not None)


def is_listed(acls: Iterable[Acl], user: str, groups: Sequence[str]) -> bool:
    return any(
        "*" in acl.users or "*" in acl.groups or user in acl.users or any(group in acl.groups for group in groups)
        for acl in acls
    )


def may_submit(acls: tuple[Acl, ...], user: str, groups: Sequence[str]) -> bool:
    return not acls or is_listed(acls, user, groups)


def why_out_of_line(workload: Workload) -> str | None:
    """For a waiting workload, a stable code; None if it is in a line."""
    route = workload.route
    if workload.outcome is not None:
        return "ending"
    if not workload.active:
        return "suspended"
    if workload.not_before_ms is not None:
        return "backing_off"
    if route is None:
        return "not_placed"
    if route.obstacle is None and not may_submit(route.acls, workload.user, workload.groups):
        return "access_denied"
    return route.obstacle


def resolve(state: State, route: Route) -> bool:
    """Work out where the route leads, and say whether that changed."""
    before = (route.line, route.obstacle, route.acls)
    catalog = state.catalog
    namespace, name, is_direct = route.key
    local = None if is_direct else catalog.local_queues.get((namespace, name))
    retarget(state, route, name if is_direct else local.cluster_queue if local else None)
    key: QueueId = ("cluster_queue", route.target or "")
    spec = catalog.queues.get(key)
    route.line, route.obstacle, route.acls = None, None, ()
    if route.target is None:
        route.obstacle = "no_local_queue" if name else "no_queue_named"
    elif local is not None and local.stop_policy != "None":
        route.obstacle = "local_queue_stopped"
    elif not isinstance(spec, ClusterQueueSet):
        route.obstacle = "no_cluster_queue"
    elif spec.namespace_selector and not selects(spec.namespace_selector, namespace_labels(catalog, namespace)):
        route.obstacle = "namespace_not_selected"
    else:
        route.line = state.queues[key].line
        route.acls = () if is_direct else acls_on_path(catalog, key)
    return before != (route.line, route.obstacle, route.acls)


def namespace_labels(catalog: Catalog, name: str) -> dict[str, str]:
    namespace = catalog.namespaces.get(name)
    return {_NAME_LABEL: name, **(namespace.labels if namespace else {})}


def retarget(state: State, route: Route, target: str | None) -> None:
    if route.target is not None:
        del state.routes_to[route.target][route]
        if not state.routes_to[route.target]:
            del state.routes_to[route.target]
    route.target = target
    if target is not None:
        state.routes_to.setdefault(target, {})[route] = None
