"""Starting the bridge."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from functools import partial
from pathlib import Path

import structlog

from fairlog.client import Change, Client, Workload, connect
from fairlog.kubernetes import metrics, upkeep
from fairlog.kubernetes.api import Api, open_api
from fairlog.kubernetes.bridge import Bridge
from fairlog.kubernetes.kueue_resources import KueueResources
from fairlog.kubernetes.marks import EXECUTOR
from fairlog.service.health import Health, Outage

_STATES = ("waiting", "admitted", "running", "stopping")
logger = structlog.get_logger()


async def run_bridge(
    pool: str, kubeconfig: Path | None, health: Health, *, shadow: bool, kueue_resources: bool
) -> None:
    """Until cancelled. Jobs are left as they are: what runs goes on, and what waits stays suspended."""
    health.problems["bridge"] = "catching up with the cluster and the ledger"
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(open_api(kubeconfig))
        logger.info("connecting", server=api.server, pool=pool)
        client = await Outage("Kafka", health).ride_out(
            lambda: stack.enter_async_context(connect(patience_s=None, on_outage=partial(health.note_outage, "Kafka")))
        )
        try:
            await _run(api, client, pool, health, shadow=shadow, kueue_resources=kueue_resources)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None


async def _run(api: Api, client: Client, pool: str, health: Health, *, shadow: bool, kueue_resources: bool) -> None:
    async with aclosing(client.watch(pool=pool)) as changes, asyncio.TaskGroup() as tasks:
        bridge = Bridge(api, client, pool, tasks, health, shadow=shadow)
        _measure(bridge)
        for cache in bridge.cluster.caches:
            tasks.create_task(cache.keep_up(api, health))
        bridge.pool_changed(first := await anext(changes))
        kueue = None
        if kueue_resources:
            kueue = KueueResources(api, first, bridge.outbox, health, bridge.manifest_of, shadow=shadow)
            bridge.pod_annotations = kueue.provisioner.pod_annotations
        tasks.create_task(_follow(changes, bridge, kueue))
        tasks.create_task(bridge.outbox.deliver())
        for cache in bridge.cluster.caches:
            await cache.is_filled.wait()
        await bridge.inventory.send_differences()  # first, as it refuses another cluster's pool
        if kueue:
            await kueue.start(tasks)
        await bridge.adopt()
        if not shadow:
            await upkeep.check_rights(api, bridge.cluster, health)
            tasks.create_task(upkeep.keep_checking_rights(api, bridge.cluster, health))
            tasks.create_task(upkeep.label_namespaces(api, bridge.cluster, bridge.pool))
        del health.problems["bridge"]
        logger.info("ready", pool=pool, seq=bridge.pool.seq, shadow=shadow, workloads=len(bridge.pool.workloads))
        await bridge.keep_up()


async def _follow(changes: AsyncIterator[Change], bridge: Bridge, kueue: KueueResources | None) -> None:
    async for change in changes:
        bridge.pool_changed(change)
        if kueue:
            kueue.follower.pool_changed(change.configuration)


def _measure(bridge: Bridge) -> None:
    def count(state: str) -> int:
        return sum(each.executor == EXECUTOR and _state(each) == state for each in [*bridge.pool.workloads.values()])

    for state in _STATES:
        metrics.JOBS.labels(state).set_function(partial(count, state))
    metrics.JOBS.labels("refused").set_function(lambda: len(bridge.unqueued))
    metrics.BACKLOG.set_function(lambda: len(bridge.agenda))


def _state(workload: Workload) -> str:
    if (attempt := workload.attempt) is None:
        return "waiting"
    return "stopping" if attempt.eviction else "running" if attempt.has_started else "admitted"
