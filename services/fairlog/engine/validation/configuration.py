"""Checks configuration events against the catalog."""

from collections.abc import Iterable

from fairlog.engine.model.budgets import scopes_named
from fairlog.engine.model.catalog import Catalog, parent_name, queue_id
from fairlog.engine.model.tree import QueueId
from fairlog.engine.validation.fields import check_quotas, check_requirements, check_resource_names, checked_time_ms
from fairlog.engine.validation.placement_rules import check_rules
from fairlog.engine.validation.rejections import MAX_COHORT_DEPTH, RejectionError
from fairlog_schemas import events as ev
from fairlog_schemas.diagnosis import show


def check_config(catalog: Catalog, event: ev.ConfigEvent, attempts: int) -> None:
    match event:
        case ev.NodeSet() | ev.NodeDeleted() | ev.NodeCordoned() | ev.NodeUncordoned() | ev.WindowSet() if (
            not catalog.has_nodes
        ):
            raise RejectionError("nodes_disabled", "type", 'this pool has no nodes; send pool.set with "nodes": true')
        case ev.NodeSet():
            check_resource_names("capacity", event.capacity)
            check_resource_names("occupied", event.occupied)
        case ev.PoolSet() | ev.PoolDeleted():
            if attempts and catalog.has_nodes != (isinstance(event, ev.PoolSet) and event.nodes):
                raise RejectionError(
                    "work_is_running",
                    "nodes",
                    f"cannot change while work runs; keep it {str(catalog.has_nodes).lower()}, since pool.set "
                    "replaces every setting, or drain the queues first",
                )
        case ev.QueueSet():
            _check_queue(catalog, event)
        case ev.LimitsSet() | ev.LimitsDeleted():
            if (event.cohort is None) == (event.cluster_queue is None):
                raise RejectionError(
                    "invalid_field", "cohort", "limits belong to one queue; give either cohort or cluster_queue"
                )
            for index, limit in enumerate(event.limits if isinstance(event, ev.LimitsSet) else ()):
                check_resource_names(f"limits[{index}].max_resources", limit.max_resources)
        case ev.PlacementSet():
            check_rules(event.rules)
        case ev.TopologySet() if len(set(event.levels)) < len(event.levels):
            raise RejectionError("invalid_topology", "levels", "a label is listed twice; list each once, widest first")
        case ev.BudgetSet():
            _check_budget(event)
        case ev.WindowSet():
            _check_window(event)


def check_trees(catalog: Catalog, changed: Iterable[QueueId]) -> None:
    """This waits for the end of a batch, so that one batch can take a tree from one style to the other."""
    if not (catalog.with_quotas and catalog.with_guarantees):
        return
    for root in sorted({[*catalog.path(key)][-1] for key in changed}):
        tree = [key for key, _ in catalog.subtree(root)]
        with_quotas = [name for kind, name in tree if (kind, name) in catalog.with_quotas]
        with_guarantees = [name for kind, name in tree if (kind, name) in catalog.with_guarantees]
        if with_quotas and with_guarantees:
            raise RejectionError(
                "quotas_and_guaranteed",
                "guaranteed",
                f"{show(min(with_guarantees))} would have guaranteed and {show(min(with_quotas))} quotas in one tree; "
                "use only one of the two, or separate cohorts",
            )


def _check_budget(event: ev.BudgetSet) -> None:
    if len(scopes_named(event)) != 1:
        problem = "a budget covers one thing; give exactly one of cluster_queue, cohort, user and account"
        raise RejectionError("invalid_field", "cluster_queue", problem)
    if not event.hours:
        raise RejectionError("invalid_field", "hours", 'it names no resource; write it like {"gpu": 1000}')
    check_resource_names("hours", event.hours)
    check_resource_names("spent", event.spent)


def _check_window(event: ev.WindowSet) -> None:
    if checked_time_ms("from", event.start) >= checked_time_ms("until", event.until):
        raise RejectionError("invalid_field", "until", "the window ends before it has begun; give a time after from")
    if bool(event.nodes) == (event.node_selector is not None):
        problem = "give either nodes or node_selector; an empty node_selector means every node"
        raise RejectionError("invalid_field", "nodes", problem)


def _check_queue(catalog: Catalog, event: ev.QueueSet) -> None:
    if event.default_runtime_s and event.max_runtime_s and event.default_runtime_s > event.max_runtime_s:
        problem = f"{event.default_runtime_s} is above max_runtime_s, {event.max_runtime_s}; lower it, or leave it out"
        raise RejectionError("invalid_field", "default_runtime_s", problem)
    check_quotas(event.quotas or ())
    check_resource_names("guaranteed", event.guaranteed)
    check_resource_names("max", event.max)
    if isinstance(event, ev.ClusterQueueSet) and event.namespace_selector is not None:
        check_requirements("namespace_selector", event.namespace_selector.match_expressions)
    if not isinstance(event, ev.CohortSet):
        return
    if event.child_template is not None:
        check_resource_names("child_template.guaranteed", event.child_template.guaranteed)
        check_resource_names("child_template.max", event.child_template.max)
    key = queue_id(event)
    if event.parent is None or event.parent == parent_name(catalog.queues.get(key)):
        return
    above = [*catalog.path(("cohort", event.parent))]
    if key in above:
        problem = f"{show(event.parent)} is {show(event.name)} or lies below it; choose a parent outside it"
        raise RejectionError("cohort_loop", "parent", problem)
    if len(above) + 1 + max(depth for (kind, _), depth in catalog.subtree(key) if kind == "cohort") > MAX_COHORT_DEPTH:
        problem = f"cohorts may be {MAX_COHORT_DEPTH} deep; choose a parent nearer the root"
        raise RejectionError("cohorts_too_deep", "parent", problem)
