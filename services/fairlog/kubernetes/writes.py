"""A step's requests to the API server."""

import asyncio
import time
from collections.abc import Callable

import structlog

from fairlog.kubernetes.api import Api, ApiError, Json
from fairlog.kubernetes.cache import Cache
from fairlog.kubernetes.cluster import Cluster
from fairlog.kubernetes.objects import JOB_UID_LABEL, UNENDED, Job, Pod, may_run, read_job, read_pod
from fairlog.kubernetes.steps import Facts, Step
from fairlog_schemas.times import format_time

IsShown = Callable[[], bool]  # whether the copy of the cluster shows a write yet
_LONGEST_MESSAGE = 1000
logger = structlog.get_logger()


async def is_proven(api: Api, key: str, facts: Facts) -> bool:
    """Whether the Job is still as the copy shows it, and has no pod that the copy lacks."""
    namespace, _, name = key.partition("/")
    uid = facts.origin.job if facts.origin else facts.job and facts.job.uid
    try:
        job = read_job(await api.get(_job_path(namespace, name)))
    except ApiError as error:
        if error.status != 404:
            raise
        job = None
    if (job and job.version) != (facts.job and facts.job.version):
        return False
    known = {pod.name for pod in facts.pods}
    path = f"/api/v1/namespaces/{namespace}/pods"
    async for page in api.pages(path, labelSelector=f"{JOB_UID_LABEL}={uid}", fieldSelector=UNENDED):
        if any(pod.name not in known and may_run(pod, facts.nodes) for pod in map(read_pod, page["items"])):
            return False
    return True


async def write(api: Api, cluster: Cluster, job: Job, step: Step, shown: list[IsShown]) -> None:
    """`shown` gets a check for each write that was made, even if another fails."""

    async def patch(path: str, subject: Job | Pod, cache: Cache[Job] | Cache[Pod], changes: Json) -> None:
        if (await api.patch(path, subject.version, changes))["metadata"]["resourceVersion"] != subject.version:
            shown.append(lambda: (now := cache.items.get(subject.key)) is None or now.version != subject.version)

    path = _job_path(job.namespace, job.name)
    if step.patch:
        await patch(path, job, cluster.jobs, step.patch)
    if step.status_patch:
        await patch(f"{path}/status", job, cluster.jobs, {"status": step.status_patch})
    pods = f"/api/v1/namespaces/{job.namespace}/pods"
    patches = [patch(f"{pods}/{pod.name}", pod, cluster.pods, changes) for pod, changes in step.pod_patches]
    for error in filter(None, await asyncio.gather(*patches, return_exceptions=True)):
        raise error
    if step.warning:
        await warn(api, job, *step.warning)


async def warn(api: Api, job: Job, reason: str, message: str) -> None:
    """An Event for `kubectl describe job`. Nothing depends on it, so it is tried once."""
    now = format_time(int(time.time()) * 1000)
    subject = {"apiVersion": "batch/v1", "kind": "Job", "namespace": job.namespace, "name": job.name, "uid": job.uid}
    event = {
        "metadata": {"generateName": f"{job.name}-"},
        "involvedObject": subject,
        "type": "Warning",
        "reason": reason,
        "message": message[:_LONGEST_MESSAGE],
        "source": {"component": "fairlog"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await api.create(f"/api/v1/namespaces/{job.namespace}/events", event)
    except ApiError as error:
        logger.warning("an Event was not recorded", job=job.key, cause=str(error))


def _job_path(namespace: str, name: str) -> str:
    return f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}"
