"""Keeping the pool's nodes and namespaces the same as the cluster's."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import structlog
from msgspec.structs import replace

from fairlog.engine.queries import PODS
from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import without_pods
from fairlog.formats.kubernetes.devices import Devices, with_devices
from fairlog.kubernetes.cluster import Cluster
from fairlog.kubernetes.jobs import split_key
from fairlog.kubernetes.marks import CLUSTER_LABEL, HOME_NAMESPACE, origin_of
from fairlog.kubernetes.objects import Pod
from fairlog.kubernetes.outbox import Outbox
from fairlog.kubernetes.pool import PoolCopy
from fairlog.kubernetes.steps import about
from fairlog_schemas import events as ev
from fairlog_schemas.quantity import Quantity, Resources

_Difference = ev.NodeSet | ev.NodeDeleted | ev.NamespaceSet | ev.NamespaceDeleted
_GATHERING_S = 0.2  # a node whose pods come and go all the time is sent no more often
_DELETIONS_AT_ONCE = 500
logger = structlog.get_logger()


class Inventory:
    def __init__(self, cluster: Cluster, pool: PoolCopy, outbox: Outbox) -> None:
        self.nodes: set[str] = set()  # those that may differ
        self.namespaces: set[str] = set()
        self._cluster = cluster
        self._pool = pool
        self._outbox = outbox

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(_GATHERING_S)
            await self.send_differences()

    async def send_differences(self) -> None:
        self._refuse_another_clusters_pool()
        events = [*map(self._namespace_event, sorted(self.namespaces))]
        events += map(self._node_event, sorted(self.nodes) if self._pool.has_nodes else ())
        self.nodes.clear()
        self.namespaces.clear()
        sent = [event for event in events if event and not isinstance(event, ev.NodeDeleted)]
        for event, rejection in zip(sent, await self._outbox.send(sent), strict=True):
            if rejection:
                logger.warning("a node or namespace was rejected", name=event.name, cause=rejection.message)
            elif isinstance(event, ev.NamespaceDeleted):
                logger.info("deleted what the cluster lacks", type=ev.type_of(event), name=event.name)
        await self._delete([event for event in events if isinstance(event, ev.NodeDeleted)])

    async def _delete(self, deletions: list[ev.NodeDeleted]) -> None:
        """Together, so that no pod is moved from one of them to another."""
        for start in range(0, len(deletions), _DELETIONS_AT_ONCE):
            some = deletions[start : start + _DELETIONS_AT_ONCE]
            (rejection,) = await self._outbox.send([self._with_displacements(some)])
            if rejection:  # an attempt has ended meanwhile, or there are too many for a batch
                await self._outbox.send(some if rejection.reason == "invalid" else [])
                self.nodes.update(each.name for each in some)
            else:
                logger.info("deleted what the cluster lacks", type="node.deleted", names=[each.name for each in some])

    def _refuse_another_clusters_pool(self) -> None:
        """Every Job and node of that cluster would be taken for deleted, and its own bridge would stop the Jobs."""
        homes = (self._cluster.namespaces.items.get(HOME_NAMESPACE), self._pool.find(ev.NamespaceSet, HOME_NAMESPACE))
        ours, its = (home and home.labels.get(CLUSTER_LABEL) for home in homes)
        if ours and its and ours != its:
            raise InputError(
                f"pool {self._pool.name} stands for another cluster, whose {HOME_NAMESPACE} has the uid {its}; "
                "check the kubeconfig's context, or give this cluster a --pool of its own. If that cluster is gone "
                f"for good, send the pool a namespace.deleted for {HOME_NAMESPACE}"
            )

    def _namespace_event(self, name: str) -> _Difference | None:
        wanted = self._cluster.namespaces.items.get(name)
        return None if wanted == self._pool.find(ev.NamespaceSet, name) else wanted or ev.NamespaceDeleted(name=name)

    def _node_event(self, name: str) -> _Difference | None:
        node = self._cluster.nodes.items.get(name)
        wanted = node and self._as_it_stands(node.event)
        return None if wanted == self._pool.find(ev.NodeSet, name) else wanted or ev.NodeDeleted(name=name)

    def _as_it_stands(self, node: ev.NodeSet) -> ev.NodeSet:
        devices = self._cluster.defaults.devices(self._pool)
        node = node if self._pool.rules > 1 else without_pods(node)
        capacity = with_devices(node.capacity, devices.offered(self._cluster.slices_on(node.name)))
        taken = occupied(self._cluster.pods_on(node.name), self._pool, devices, counts_pods=PODS in capacity)
        return replace(node, capacity=capacity, occupied=taken)

    def _with_displacements(self, deletions: list[ev.NodeDeleted]) -> ev.Batch:
        """A node's deletion evicts its work whole, unless the same batch moves that work away."""
        names, displaced = {each.name for each in deletions}, []
        for workload in self._pool.workloads.values() if self._pool.rules > 1 else ():
            attempt, origin = workload.attempt, origin_of(workload)
            lost = {node for each in attempt.pod_sets for node in each.nodes} & names if attempt else set()
            if attempt and lost and origin and not origin.shadow:
                displaced.append(ev.WorkloadDisplaced(**about(attempt), nodes=tuple(sorted(lost))))
        return ev.Batch(events=(*displaced, *deletions))


def occupied(pods: Iterable[Pod], pool: PoolCopy, devices: Devices, *, counts_pods: bool) -> Resources:
    """What no attempt accounts for. That includes the pods of one that was released before they had stopped."""
    total: Counter[str] = Counter()
    for pod in (pod for pod in pods if pod.is_bound and not _is_accounted_for(pod, pool)):
        total.update(
            {name: amount.milli for name, amount in with_devices(pod.requests, _claimed(pod, devices)).items()}
        )
        if counts_pods:
            total[PODS] += 1000
    return {name: Quantity.from_milli(total[name]) for name in sorted(total)}


def _claimed(pod: Pod, devices: Devices) -> Resources:
    """Nothing, if it has a claim that is not for whole devices of its own."""
    with suppress(InputError):
        return (
            devices.claimed(Fields({"resourceClaims": pod.claims}, strict=False), pod.namespace) if pod.claims else {}
        )
    return {}


def _is_accounted_for(pod: Pod, pool: PoolCopy) -> bool:
    for key in pod.places:
        workload = pool.by_job.get(key)
        if (
            workload
            and workload.attempt
            and (origin := origin_of(workload))
            and pod.is_of(split_key(key)[0], origin.job)
        ):
            return origin.shadow or any(pod.node in each.nodes for each in workload.attempt.pod_sets)
    return False
