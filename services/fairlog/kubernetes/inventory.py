"""Keeping the pool's nodes and namespaces the same as the cluster's."""

import asyncio
from collections import Counter
from collections.abc import Iterable

import structlog
from msgspec.structs import replace

from fairlog.errors import InputError
from fairlog.kubernetes.cluster import Cluster
from fairlog.kubernetes.marks import CLUSTER_LABEL, HOME_NAMESPACE, origin_of
from fairlog.kubernetes.objects import Pod
from fairlog.kubernetes.outbox import Outbox
from fairlog.kubernetes.pool import PoolCopy
from fairlog_schemas import events as ev
from fairlog_schemas.quantity import Quantity, Resources

_Difference = ev.NodeSet | ev.NodeDeleted | ev.NamespaceSet | ev.NamespaceDeleted
_GATHERING_S = 0.2  # a node whose pods come and go all the time is sent no more often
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
        sent = [event for event in events if event]
        for event, rejection in zip(sent, await self._outbox.send(sent), strict=True):
            if rejection:
                logger.warning("a node or namespace was rejected", name=event.name, cause=rejection.message)
            elif isinstance(event, ev.NodeDeleted | ev.NamespaceDeleted):
                logger.info("deleted what the cluster lacks", type=ev.type_of(event), name=event.name)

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
        wanted = node and replace(node.event, occupied=occupied(self._cluster.pods_on(name), self._pool))
        return None if wanted == self._pool.find(ev.NodeSet, name) else wanted or ev.NodeDeleted(name=name)


def occupied(pods: Iterable[Pod], pool: PoolCopy) -> Resources:
    """What no attempt accounts for. That includes the pods of one that was released before they had stopped."""
    total: Counter[str] = Counter()
    for pod in pods:
        if not _is_accounted_for(pod, pool):
            total.update({name: amount.milli for name, amount in pod.requests.items()})
    return {name: Quantity.from_milli(total[name]) for name in sorted(total)}


def _is_accounted_for(pod: Pod, pool: PoolCopy) -> bool:
    workload = pool.workloads.get(f"{pod.namespace}/{pod.job_name}") if pod.job_uid else None
    origin = origin_of(workload)
    if not (workload and workload.attempt and origin and origin.job == pod.job_uid):
        return False
    return origin.shadow or pod.node in workload.attempt.pod_sets[0].nodes
