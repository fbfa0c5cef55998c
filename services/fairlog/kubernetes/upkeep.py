"""Two chores of a bridge in charge: it checks its own rights, and says which namespaces have a default queue."""

import asyncio

import structlog

from fairlog.formats.kubernetes.cluster import DEFAULT
from fairlog.kubernetes.api import Api, ApiError
from fairlog.kubernetes.cluster import Cluster
from fairlog.kubernetes.jobs import SUSPENDED
from fairlog.kubernetes.marks import DEFAULT_QUEUE_LABEL, HOME_NAMESPACE
from fairlog.kubernetes.pool import PoolCopy
from fairlog.service.health import Health
from fairlog_schemas.events import LocalQueueSet

_RIGHTS = (
    *(("patch", "batch", resource) for resource in ("jobs", "jobs/status")),
    *(("patch", "", resource) for resource in ("pods", "namespaces")),
    *((verb, "", "pods") for verb in ("get", "delete")),
    ("create", "", "pods/eviction"),
)
_ROLE = "the bridge's role"
_BETWEEN_REVIEWS_S = 20
_AFTER_A_FAILURE_S = 5
_BETWEEN_LOOKS_S = 0.5
logger = structlog.get_logger()


async def check_rights(api: Api, cluster: Cluster, health: Health) -> None:
    """A bridge that may only read looks well until the first job is admitted, so it asks."""
    in_use = [("patch", kind.group, kind.resource) for kind in SUSPENDED if cluster.jobs[kind.name].items]
    try:
        lacking = [f"{each[0]} {each[2]}" for each in dict.fromkeys([*_RIGHTS, *in_use]) if not await _may(api, *each)]
    except ApiError:  # the copies report an outage
        return
    if not lacking:
        health.problems.pop(_ROLE, None)
        return
    problem = f"it may not {', '.join(lacking)}; give its user the bridge's role from the Helm chart"
    if health.problems.get(_ROLE) != problem:
        logger.warning("the bridge lacks rights", cause=problem)
    health.problems[_ROLE] = problem


async def keep_checking_rights(api: Api, cluster: Cluster, health: Health) -> None:
    while True:
        await asyncio.sleep(_AFTER_A_FAILURE_S if _ROLE in health.problems else _BETWEEN_REVIEWS_S)
        await check_rights(api, cluster, health)


async def label_namespaces(api: Api, cluster: Cluster, pool: PoolCopy) -> None:
    """The admission policies cannot ask the pool, so a label tells them where to queue work that names no queue."""
    while True:
        pause_s: float = _BETWEEN_LOOKS_S
        for name, namespace in [*cluster.namespaces.items.items()]:
            wanted = "true" if name != HOME_NAMESPACE and pool.find(LocalQueueSet, name, DEFAULT) else None
            if namespace.labels.get(DEFAULT_QUEUE_LABEL) == wanted:
                continue
            try:
                await api.patch(
                    f"/api/v1/namespaces/{name}", "", {"metadata": {"labels": {DEFAULT_QUEUE_LABEL: wanted}}}
                )
            except ApiError as error:
                logger.warning("a namespace could not be labelled", namespace=name, cause=str(error))
                pause_s = _AFTER_A_FAILURE_S
        await asyncio.sleep(pause_s)


async def _may(api: Api, verb: str, group: str, resource: str) -> bool:
    name, _, part = resource.partition("/")
    review = {"spec": {"resourceAttributes": {"verb": verb, "group": group, "resource": name, "subresource": part}}}
    return bool(
        (await api.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review))["status"]["allowed"]
    )
