"""Cohorts, ClusterQueues and LocalQueues, each with only the numbers that are its own. `rollup` adds the rest."""

from itertools import groupby
from operator import itemgetter

from fairlog.engine.queries import FlavorResource, Phase, Queue, State, destination_of, share
from fairlog.readmodel.render.amounts import quantity
from fairlog.readmodel.render.heads import Heads, is_strict
from fairlog.readmodel.views import Counts, LocalQueueView, QueueView, QuotaView
from fairlog_schemas.decisions import NO_FLAVOR

_NO_WORK = Counts(0, 0, 0, 0)


def queue_view(state: State, key: str, heads: Heads) -> QueueView | None:
    kind, _, name = key.partition("/")
    queue = state.queues.get(("cohort" if kind == "cohort" else "cluster_queue", name))
    if queue is None or queue.id[0] != kind:
        return None
    spec, waiting = queue.spec, queue.waiting
    parked = heads.parked(queue).total() if waiting and is_strict(queue) else waiting
    return QueueView(
        kind=queue.id[0],
        name=name,
        parent=queue.parent.name if queue.parent else None,
        strategy=None if queue.is_cohort else queue.policy.strategy,
        inactive=None if queue.is_cohort or queue.active else _why_inactive(state, queue),
        created_by_rule=queue.id in state.catalog.created,
        workloads=Counts(waiting, parked, queue.admitted, queue.evicting),
        quotas=tuple(_quota(state, queue, each) for each in _flavor_resources(queue)),
        max=spec.max if spec else None,
        max_workloads=spec.max_workloads if spec else None,
        weight=spec.weight if spec else quantity(1000),
        share=None if queue.parent is None else _share(state, queue),
    )


def local_queue_view(state: State, key: str, heads: Heads) -> LocalQueueView | None:
    namespace, _, name = key.partition("/")
    spec = state.catalog.local_queues.get((namespace, name))
    if spec is None:
        return None
    counts = _NO_WORK
    if route := state.routes.get((namespace, name, False)):
        phases = route.phases
        parked = waiting = phases[Phase.WAITING]
        queue = destination_of(state, route).queue if waiting else None
        if queue is not None and is_strict(queue):
            parked = heads.parked(queue)[route.key]
        counts = Counts(waiting, parked, phases[Phase.ADMITTED] + phases[Phase.RUNNING], phases[Phase.EVICTING])
    inactive = None if spec.stop_policy == "None" else f"stopped ({spec.stop_policy})"
    return LocalQueueView(
        namespace=namespace, name=name, cluster_queue=spec.cluster_queue, inactive=inactive, workloads=counts
    )


def _why_inactive(state: State, queue: Queue) -> str:
    if queue.deleted:
        return "deleted; it goes when its work has ended"
    if queue.policy.stop_policy != "None":
        return f"stopped ({queue.policy.stop_policy})"
    by_kind = groupby(state.catalog.missing_for(queue.policy), key=itemgetter(0))
    return "; ".join(
        f"missing {kind.replace('_', ' ')} {', '.join(name for _, name in some)}" for kind, some in by_kind
    )


def _flavor_resources(queue: Queue) -> list[FlavorResource]:
    """The engine keeps the accounts of flavor resources that are no longer in use."""
    listed = {(flavor, resource) for resource, flavors in (queue.flavors_of or {}).items() for flavor in flavors}
    return sorted(
        each for each, account in queue.accounts.items() if account.total or account.present or each in listed
    )


def _quota(state: State, queue: Queue, key: FlavorResource) -> QuotaView:
    (flavor, resource), account = key, queue.accounts[key]
    total = account.total
    if flavor == NO_FLAVOR and queue.is_cohort and queue.parent is None and state.catalog.settings.nodes:
        total = state.cluster.capacity.get(resource, 0)  # what nobody is guaranteed is there to borrow too
    return QuotaView(
        flavor=flavor,
        resource=resource,
        nominal=quantity(account.nominal),
        used=quantity(account.present),
        borrowed=quantity(max(0, account.present - total) if queue.parent else 0),
        unused=quantity(max(0, total - account.present)),
        lent=quantity(0),
        borrowing_limit=None if account.borrowing_limit is None else quantity(account.borrowing_limit),
        lending_limit=None if account.lending_limit is None else quantity(account.lending_limit),
    )


def _share(state: State, queue: Queue) -> str:
    ratio = share(state, queue)
    return "inf" if ratio is None else f"{float(ratio):.3f}"
