"""Changes that put a workload in the line of an active queue."""

from collections.abc import Iterator
from difflib import get_close_matches

from msgspec.structs import replace

from fairlog.engine.queries import (
    Queue,
    State,
    Workload,
    beyond_bounds,
    destination_of,
    namespace_labels,
    selects,
    why_out_of_line,
)
from fairlog.explain.rehearsal import Change, change, update
from fairlog.explain.words import amounts_of, moment, quantity, titled
from fairlog_schemas.events import (
    AdmissionCheckSet,
    ClockTicked,
    ClusterQueueSet,
    FlavorSet,
    LocalQueueSet,
    NamespaceSet,
    WorkloadFinished,
)
from fairlog_schemas.parts import Acl


def into_line(state: State, workload: Workload) -> Iterator[Change]:
    """For the first thing that keeps it out."""
    local_key = (workload.namespace, workload.queue)
    target = (workload.route.target if workload.route else None) or ""
    match why_out_of_line(state, workload):
        case "suspended":
            yield update(workload, "resume it", active=True)
        case "backing_off":
            words = f"wait until its back-off ends at {moment(workload.not_before_ms or 0)}"
            yield change("clock", ClockTicked(), words)
        case "awaiting_dependency":
            for uid in workload.after or ():
                other = state.by_uid[uid]
                event = WorkloadFinished(namespace=other.namespace, name=other.name, uid=uid)
                yield change(uid, event, f"let {other.key} finish")
        case "runtime_too_long" | "priority_too_high":
            yield _within_bounds(state, workload)
        case "no_queue_named" | "no_local_queue":
            yield _a_local_queue(state, workload)
        case "local_queue_stopped":
            local = replace(state.catalog.local_queues[local_key], stop_policy="None")
            yield change(("local_queue", local_key), local, f"set stop_policy None on LocalQueue {'/'.join(local_key)}")
        case "no_cluster_queue":
            yield _a_cluster_queue(state, workload, target)
        case "namespace_not_selected":
            yield _select(state, workload.namespace, state.queues["cluster_queue", target])
        case "access_denied":
            yield _permit(workload, state.queues["cluster_queue", target])


def activate(state: State, queue: Queue) -> Iterator[Change]:
    if queue.policy.stop_policy != "None":
        yield change(queue.id, replace(queue.policy, stop_policy="None"), f"set stop_policy None on {titled(queue)}")
    for kind, name in state.catalog.missing_for(queue.policy):
        if kind == "flavor":
            yield change((kind, name), FlavorSet(name=name), f"create flavor {name}")
        elif kind == "admission_check":
            yield change((kind, name), AdmissionCheckSet(name=name), f"create admission check {name}")


def _within_bounds(state: State, workload: Workload) -> Change:
    blocked = beyond_bounds(destination_of(state, workload.route), workload) if workload.route else None
    assert blocked is not None
    if blocked.reason == "priority_too_high":
        return update(workload, f"lower its priority to {blocked.limit}", priority=blocked.limit)
    return update(workload, f"ask for a max_runtime_s of {blocked.limit}", max_runtime_s=blocked.limit)


def _a_local_queue(state: State, workload: Workload) -> Change:
    """A name that is nearly right is taken for a slip."""
    namespace, name = workload.namespace, workload.queue
    known = sorted(other for where, other in state.catalog.local_queues if where == namespace)
    if meant := get_close_matches(name, known, n=1) if name else known or ["main"]:
        return update(workload, f"move it to queue {meant[0]}", queue=meant[0])
    queues = sorted(other for kind, other in state.catalog.queues if kind == "cluster_queue")
    (target,) = get_close_matches(name, queues, n=1, cutoff=0) or [name]
    event = LocalQueueSet(namespace=namespace, name=name, cluster_queue=target)
    words = f"create LocalQueue {namespace}/{name} for ClusterQueue {target}"
    return change(("local_queue", (namespace, name)), event, words)


def _a_cluster_queue(state: State, workload: Workload, name: str) -> Change:
    if draining := state.queues.get(("cluster_queue", name)):
        return change(draining.id, draining.policy, f"restore the deleted {titled(draining)}")
    total = workload.shape.total
    event = ClusterQueueSet(name=name, max={resource: quantity(resource, total[resource]) for resource in total})
    words = f"create ClusterQueue {name}" + (f" with a max of {amounts_of(total)}" if total else "")
    return change(("cluster_queue", name), event, words)


def _select(state: State, namespace: str, queue: Queue) -> Change:
    selector = queue.policy.namespace_selector
    assert selector is not None
    wanted = selector.match_labels | {
        each.key: each.values[0] for each in selector.match_expressions if each.operator == "In" and each.values
    }
    labels = namespace_labels(state.catalog, namespace)
    lacking = {key: value for key, value in wanted.items() if labels.get(key) != value}
    if selects(selector, labels | lacking) and not any(key.startswith("kubernetes.io/") for key in lacking):
        known = state.catalog.namespaces.get(namespace)
        event = NamespaceSet(name=namespace, labels=(known.labels if known else {}) | lacking)
        pairs = ",".join(f"{key}={value}" for key, value in lacking.items())
        return change(("namespace", namespace), event, f"label namespace {namespace} {pairs}")
    words = f"drop the namespace_selector of {titled(queue)}"
    return change(queue.id, replace(queue.policy, namespace_selector=None), words)


def _permit(workload: Workload, queue: Queue) -> Change:
    acl = queue.policy.submit_acl or Acl()
    if workload.user or not workload.groups:
        acl, who = replace(acl, users=(*acl.users, workload.user or "*")), f"user {workload.user or '*'}"
    else:
        acl, who = replace(acl, groups=(*acl.groups, workload.groups[0])), f"group {workload.groups[0]}"
    return change(queue.id, replace(queue.policy, submit_acl=acl), f"add {who} to the submit_acl of {titled(queue)}")
