"""Keeping the pool's nodes and namespaces the same as the cluster's."""

import asyncio
from collections import Counter
from collections.abc import Iterable

import structlog
from msgspec.structs import replace

from fairlog.kubernetes.cluster import Cluster
from fairlog.kubernetes.marks import origin_of
from fairlog.kubernetes.objects import Pod
from fairlog.kubernetes.outbox import Outbox
from fairlog.kubernetes.pool import PoolCopy
from fairlog_schemas import events as ev
from fairlog_schemas.quantity import Quantity, Resources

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
        events = [*map(self._namespace_event, sorted(self.namespaces))]
        events += map(self._node_event, sorted(self.nodes) if self._pool.has_nodes else ())
        self.nodes.clear()
        self.namespaces.clear()
        for rejection in filter(None, await self._outbox.send([event for event in events if event])):
            logger.warning("a node or namespace was rejected", cause=rejection.message)

    def _namespace_event(self, name: str) -> ev.ConfigEvent | None:
        wanted = self._cluster.namespaces.items.get(name)
        return None if wanted == self._pool.find(ev.NamespaceSet, name) else wanted or ev.NamespaceDeleted(name=name)

    def _node_event(self, name: str) -> ev.ConfigEvent | None:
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
