"""Brings the tree, the nodes and the routes in step with the catalog."""

from collections.abc import Iterable

from fairlog.engine.apply.books import rebooked
from fairlog.engine.apply.budgets import sync_budget
from fairlog.engine.apply.lines import note_change, note_emptiness, review_routes
from fairlog.engine.apply.metering import recharge, sync_metering
from fairlog.engine.apply.recent_usage import sync_half_life
from fairlog.engine.apply.windows import cover, sync_window
from fairlog.engine.model.allowances import Allowances, ceiling
from fairlog.engine.model.catalog import limited_queue_id, parent_name, queue_id
from fairlog.engine.model.claims import QueueClaims
from fairlog.engine.model.journal import Journal
from fairlog.engine.model.owners import owners_of
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue, QueueId
from fairlog.engine.model.workloads import Attempt, Claim
from fairlog_schemas import events as ev


def apply_config(state: State, event: ev.ConfigEvent) -> None:
    settings_before, had_bounds = state.catalog.settings, bool(state.catalog.with_bounding_limits)
    state.catalog.apply(event)
    if state.changes is not None:
        state.changes.config.append(event)
    match event:
        case ev.NodeSet() | ev.NodeDeleted() | ev.NodeCordoned() | ev.NodeUncordoned():
            _sync_node(state, event.name)
        case ev.PoolSet() | ev.PoolDeleted() if state.catalog.settings != settings_before:
            _sync_settings(state)
        case ev.FlavorSet() | ev.FlavorDeleted():
            _sync_flavor(state, event.name)
        case ev.QueueSet() | ev.CohortDeleted() | ev.ClusterQueueDeleted():
            sync_queue(state, queue_id(event))
        case ev.LimitsSet() | ev.LimitsDeleted() if (queue := state.queues.get(limited_queue_id(event))) is not None:
            _sync_limits(state, queue)
            if had_bounds or state.catalog.with_bounds or state.catalog.with_bounding_limits:
                _review_routes_below(state, queue)
        case ev.LocalQueueSet() | ev.LocalQueueDeleted():
            _sync_local_queue(state, event.namespace, event.name)
        case ev.NamespaceSet() | ev.NamespaceDeleted():
            review_routes(state, (route for key, route in state.routes.items() if key[0] == event.name))
        case ev.BudgetSet() | ev.BudgetDeleted():
            sync_budget(state, event.name)
        case ev.WindowSet() | ev.WindowDeleted():
            sync_window(state, event.name)
        case ev.TopologySet() | ev.TopologyDeleted() | ev.AdmissionCheckSet() | ev.AdmissionCheckDeleted():
            _sync_all_queues(state)
    _review_claims(state, event)


def _review_claims(state: State, event: ev.ConfigEvent) -> None:
    sync_metering(state)
    if isinstance(event, ev.ClusterQueueSet) and state.metering.counts_pods_in_queues:
        recharge(state, state.claims[state.queues[queue_id(event)]].own, state.metering)
    if state.checking and not isinstance(event, ev.NodeSet | ev.NodeDeleted | ev.NodeCordoned | ev.NodeUncordoned):
        _review(state, state.checking)


def sync_queue(state: State, key: QueueId) -> None:
    spec = state.catalog.queues.get(key)
    if spec is None and key not in state.queues:
        return
    queue = _queue(state, key)
    before, old_parent, old_root, old_height = queue.spec, queue.parent, queue.root, queue.root.height
    old_min_runtime_ms = queue.min_runtime_ms
    deleted = spec is None and not queue.is_cohort
    spec = before if deleted else spec
    named = parent_name(spec)
    parent = None if named is None else _queue(state, ("cohort", named))

    reshaped = parent is not old_parent or bool(queue.cap) != bool(spec and ceiling(spec.max, spec.max_workloads))
    moving = state.claims_below(queue) if reshaped else []
    with rebooked(state, moving):
        if parent is not old_parent:
            queue.move_to(parent)
        queue.configure(spec, deleted=deleted)
        queue.trace_paths()
    queue.active = _is_active(state, queue)
    journal = _reconfigured(state)
    if not queue.is_cohort:
        state.agenda.configured.append(queue)

    shares_quota = any(each and (each.quotas or each.guaranteed) for each in (before, spec))
    if shares_quota or state.claims[queue].own or queue.is_cohort or old_height != old_root.height or _grew(queue):
        journal.trees += [old_root, queue.root]
    journal.subtrees += [old_root, queue.root] if moving else [queue]
    _sync_limits(state, queue, moved=bool(moving))
    if queue.policy.stop_policy == "HoldAndDrain":
        _review(state, state.claims[queue].own)
    _review_routes_below(state, queue)
    if queue.min_runtime_ms != old_min_runtime_ms:
        for claim in state.claims_below(queue):
            note_change(state, claim.workload)
    if state.changes is not None:
        state.changes.queues.update(each.id for each in (*queue.subtree(), *queue.path, *old_root.path))
        state.changes.queues.update(each.id for each in (old_parent.path if old_parent else ()))
    for each in (queue, parent, old_parent):
        if each is not None:
            tidy_queue(state, each)


def tidy_queue(state: State, queue: Queue) -> None:
    """Let go of a deleted ClusterQueue without work, and of a cohort that nothing defines or names."""
    note_emptiness(state, queue.id)
    if queue not in state.claims:
        return
    if state.claims[queue].own if queue.deleted else queue.spec is not None or queue.children:
        return
    parent, root, height = queue.parent, queue.root, queue.root.height
    queue.move_to(None)
    del state.queues[queue.id], state.claims[queue]
    journal = _reconfigured(state)
    journal.removed.append(queue)
    if state.changes is not None:
        state.changes.queues.update(each.id for each in queue.path)
    if parent is not None:
        if root.height != height:
            journal.trees.append(root)
        tidy_queue(state, parent)


def _queue(state: State, key: QueueId) -> Queue:
    queue = state.queues.get(key)
    if queue is None:
        queue = state.queues[key] = Queue(*key)
        state.claims[queue] = QueueClaims()
        _sync_limits(state, queue)
    return queue


def _review_routes_below(state: State, top: Queue) -> None:
    for below in top.subtree():
        if not below.is_cohort:
            review_routes(state, state.routes_to.get(below.name, ()))


def _grew(queue: Queue) -> bool:
    """Whether it may have made its cohort taller."""
    return queue.parent is not None and len(queue.parent.children) == 1


def _reconfigured(state: State) -> Journal:
    state.note_queues_changed()
    return _journal(state)


def _journal(state: State) -> Journal:
    """The pool's, or one that nobody reads."""
    return (state.journal or Journal()).reconfigured()


def _review(state: State, claims: Iterable[Claim]) -> None:
    state.agenda.workloads.update((claim.workload.uid, claim.workload) for claim in claims)


def _is_active(state: State, queue: Queue) -> bool:
    if queue.is_cohort or queue.deleted or queue.policy.stop_policy != "None":
        return False
    return not state.catalog.missing_for(queue.policy)


def _sync_settings(state: State) -> None:
    state.cluster.set_order(spread=state.catalog.settings.node_order == "spread")
    sync_half_life(state)
    _sync_all_queues(state)
    for workload in state.by_uid.values():
        note_change(state, workload)


def _sync_all_queues(state: State) -> None:
    state.node_filters.clear()
    _reconfigured(state)
    state.journal = None  # so much may change that the index is built anew
    for queue in state.queues.values():
        was_active, queue.active = queue.active, _is_active(state, queue)
        queue.resource_groups.clear()
        if state.changes is not None and queue.active != was_active:
            state.changes.queues.add(queue.id)


def _sync_flavor(state: State, name: str) -> None:
    state.node_filters.clear()
    journal = _reconfigured(state)
    for queue in state.queues.values():
        if any(quota.flavor == name for quota in queue.policy.quotas or ()):
            queue.active = _is_active(state, queue)
            queue.resource_groups.clear()
            journal.subtrees.append(queue)
            journal.trees.append(queue.root)
            if state.changes is not None:
                state.changes.queues.add(queue.id)


def _sync_limits(state: State, queue: Queue, *, moved: bool = False) -> None:
    event = state.catalog.limits.get(queue.id)
    limits = () if event is None else event.limits
    if limits == queue.limits and not moved:
        return
    queue.limits, queue.allowances = limits, Allowances(limits) if limits else None
    queue.trace_paths()
    _reconfigured(state).subtrees.append(queue)
    claims = state.claims_below(queue)
    _review(state, (claim for claim in claims if claim.group is not None))
    if state.changes is not None:
        state.changes.owners.update(owner for claim in claims for owner in owners_of(claim.workload.user, claim.group))


def _sync_local_queue(state: State, namespace: str, name: str) -> None:
    if state.changes is not None:
        state.changes.local_queues.add((namespace, name))
    route = state.routes.get((namespace, name, False))
    if route is not None:
        review_routes(state, [route])
        local = state.catalog.local_queues.get((namespace, name))
        if local is not None and local.stop_policy == "HoldAndDrain":
            _review(state, [attempt for uid in route.uids if (attempt := state.by_uid[uid].attempt)])


def _sync_node(state: State, name: str) -> None:
    spec, cordoned = state.catalog.nodes.get(name), name in state.catalog.cordons
    known = state.cluster.nodes.get(name)
    before = None if known is None else known.spec
    if spec == before and (known is None or cordoned == known.cordoned):
        return
    was_usable, had, capacity = (known.schedulable, known.allocatable, known.capacity) if known else (False, {}, {})
    node = state.cluster.configure(name, spec, cordoned=cordoned)
    if state.windows:
        cover(state, node)
    relabelled = before is None or spec is None or (before.labels, before.taints) != (spec.labels, spec.taints)
    grew = any(amount > had.get(resource, 0) for resource, amount in node.allocatable.items())
    state.config_version += 1
    journal = _journal(state)
    helps = node.schedulable and (grew or relabelled or not was_usable)
    (journal.improved_nodes if helps else journal.changed_nodes).append(node)
    if node.reservation is not None:
        state.touched_reservations[node.reservation] = None
    if capacity != node.capacity:
        state.quota_version += 1
        journal.is_reweighed = state.catalog.fair_sharing or state.recent_usage is not None
    _review(state, [claim for claim in node.claims if claim in state.checking] if state.checking else [])
    if spec is None:
        attempts = [claim for claim in node.claims if isinstance(claim, Attempt)]
        _review(state, attempts)
        state.agenda.evictions.update((attempt.workload.uid, "node_deleted") for attempt in attempts)
    if state.changes is not None:
        state.changes.nodes.add(name)
