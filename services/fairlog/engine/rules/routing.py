"""Which line a waiting workload belongs in, or why it belongs in none."""

from collections.abc import Iterable, Sequence

from fairlog.engine.model.bounds import bounds_of
from fairlog.engine.model.catalog import Catalog
from fairlog.engine.model.labels import selects
from fairlog.engine.model.routes import Destination, Route
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue, QueueId
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import bounds
from fairlog.engine.rules.blocked import Blocked
from fairlog_schemas.decisions import Placed
from fairlog_schemas.events import ClusterQueueSet, WorkloadAdopted
from fairlog_schemas.parts import Acl

_NAME_LABEL = "kubernetes.io/metadata.name"  # Kubernetes gives it to every namespace


def line_for(state: State, workload: Workload) -> Queue | None:
    return queue_for(state, workload) if workload.can_wait else None


def queue_for(state: State, workload: Workload) -> Queue | None:
    """The ClusterQueue that its route leads to and lets it into."""
    if workload.route is None:
        return None
    destination = destination_of(state, workload.route)
    if destination.bounds is not None and beyond_bounds(destination, workload) is not None:
        return None
    return destination.queue if may_submit(destination.acls, workload.user, workload.groups) else None


def beyond_bounds(destination: Destination, workload: Workload) -> Blocked | None:
    if destination.bounds is None:
        return None
    asked_s = None if workload.has_default_runtime else workload.max_runtime_s
    return bounds.check(destination.bounds, workload.user, workload.limited_groups, workload.priority, asked_s)


def runtime_to_give(state: State, workload: Workload) -> int | None:
    """For a workload that belongs in a line: the time limit that it must take from there, if it has not."""
    known = None if workload.route is None else destination_of(state, workload.route).bounds
    if known is None or not (workload.max_runtime_s is None or workload.has_default_runtime):
        return None
    return None if known.default_runtime_s == workload.max_runtime_s else known.default_runtime_s


def why_out_of_line(state: State, workload: Workload) -> str:
    """The stable code for a waiting workload that belongs in no line."""
    if workload.outcome is not None:
        return "ending"
    if not workload.active:
        return "suspended"
    if workload.not_before_ms is not None:
        return "backing_off"
    if workload.after is not None:
        return "awaiting_dependency"
    if not workload.can_wait and workload.claim is not None:
        return "awaiting_checks"
    if workload.route is None:
        return "not_placed"
    destination = destination_of(state, workload.route)
    blocked = beyond_bounds(destination, workload)
    return destination.obstacle or ("access_denied" if blocked is None else blocked.reason)


def workloads_to_route(state: State) -> dict[int, Workload]:
    """Those on the agenda, with all on the routes that now lead elsewhere."""
    agenda = state.agenda
    if agenda.routes:
        routes, agenda.routes = agenda.routes, {}
        for route, before in routes.items():
            now = destination_of(state, route)
            if before is None or not before.is_like(now):
                agenda.to_route.update({uid: state.by_uid[uid] for uid in route.uids})
    return agenda.to_route


def adopted_route(catalog: Catalog, event: WorkloadAdopted, uid: int) -> Placed | None:
    """Adopted work that names no LocalQueue returns to the ClusterQueue that it runs in."""
    if (event.namespace, event.queue or "") in catalog.local_queues:
        return None
    key = f"{event.namespace}/{event.name}"
    return Placed(workload=key, uid=uid, rule="adopted", cluster_queue=event.cluster_queue)


def destination_of(state: State, route: Route) -> Destination:
    if route.destination is None:
        route.destination = _destination(state, route)
    return route.destination


def _destination(state: State, route: Route) -> Destination:
    catalog = state.catalog
    namespace, name, is_direct = route.key
    if route.target is None:
        return Destination(None, "no_local_queue" if name else "no_queue_named")
    if not is_direct and catalog.local_queues[namespace, name].stop_policy != "None":
        return Destination(None, "local_queue_stopped")
    key: QueueId = ("cluster_queue", route.target)
    spec = catalog.queues.get(key)
    if not isinstance(spec, ClusterQueueSet):
        return Destination(None, "no_cluster_queue")
    if spec.namespace_selector and not selects(spec.namespace_selector, namespace_labels(catalog, namespace)):
        return Destination(None, "namespace_not_selected")
    return Destination(
        state.queues[key], None, () if is_direct else acls_on_path(catalog, key), bounds_of(catalog, key)
    )


def namespace_labels(catalog: Catalog, name: str) -> dict[str, str]:
    namespace = catalog.namespaces.get(name)
    return {_NAME_LABEL: name, **(namespace.labels if namespace else {})}


def acls_on_path(catalog: Catalog, key: QueueId) -> tuple[Acl, ...]:
    specs = [spec for level in catalog.path(key) if (spec := catalog.queues.get(level))]
    return tuple(acl for spec in specs for acl in (spec.submit_acl, spec.admin_acl) if acl is not None)


def is_listed(acls: Iterable[Acl], user: str, groups: Sequence[str]) -> bool:
    return any(
        "*" in acl.users or "*" in acl.groups or user in acl.users or any(group in acl.groups for group in groups)
        for acl in acls
    )


def may_submit(acls: tuple[Acl, ...], user: str, groups: Sequence[str]) -> bool:
    return not acls or is_listed(acls, user, groups)
