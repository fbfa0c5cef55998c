"""A step's requests to the API server."""

import asyncio
import time
from collections.abc import Callable, Iterable

import structlog

from fairlog.kubernetes.api import Api, ApiError, Json
from fairlog.kubernetes.cache import Cache
from fairlog.kubernetes.cluster import Cluster
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.groups import set_name, with_tickets
from fairlog.kubernetes.jobs import POD, SETS, Job, path_of, read_job, split_key
from fairlog.kubernetes.objects import Pod, may_run, read_pod
from fairlog.kubernetes.steps import Step
from fairlog_schemas.times import format_time

IsShown = Callable[[], bool]  # whether the copy of the cluster shows a write yet
_UNENDED = "status.phase!=Succeeded,status.phase!=Failed"
_LONGEST_MESSAGE = 1000
logger = structlog.get_logger()


async def is_proven(api: Api, facts: Facts) -> bool:
    """Whether the job is still as the copy shows it, and has no pod that the copy lacks."""
    kind, namespace, name = split_key(facts.key)
    uid = facts.origin.job if facts.origin else facts.job.uid if facts.job else ""
    if kind.group:
        try:
            job = read_job(await api.get(path_of(kind, namespace, set_name(kind, name))), kind)
        except ApiError as error:
            if error.status != 404:
                raise
            job = None
        if kind.suspend and (job and job.version) != (facts.job and facts.job.version):
            return False
    known = {pod.uid for pod in facts.pods}
    fields = f"{_UNENDED},metadata.name={name}" if kind is POD else _UNENDED
    for selector in kind.selectors or ("",):
        labels = selector.format(name=name, uid=uid)
        async for page in api.pages(path_of(POD, namespace), labelSelector=labels, fieldSelector=fields):
            pods = (pod for pod in map(read_pod, page["items"]) if pod and facts.key in pod.places)
            if any(pod.uid not in known and pod.is_of(kind, uid) and may_run(pod, facts.nodes) for pod in pods):
                return False
    return True


async def write(api: Api, cluster: Cluster, facts: Facts, step: Step, shown: list[IsShown]) -> None:
    """`shown` gets a check for each write that was made, even if another fails."""

    async def patch(path: str, subject: Job | Pod, cache: Cache[Job] | Cache[Pod], changes: Json) -> None:
        key = f"{subject.namespace}/{subject.name}"
        answer = (await api.patch(path, subject.version, changes))["metadata"]
        if answer["resourceVersion"] != subject.version:
            shown.append(lambda: (now := cache.items.get(key)) is None or now.version != subject.version)

    async def end(pod: Pod, *, is_eviction: bool) -> None:
        options = {"preconditions": {"uid": pod.uid}}  # a StatefulSet's next pod has the same name
        if is_eviction:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
            await api.create(f"{pod.path}/eviction", eviction | {"deleteOptions": options})
        else:
            await api.delete(pod.path, options)
        shown.append(lambda: not (now := cluster.pods.items.get(pod.key)) or now.uid != pod.uid or now.is_terminating)

    if (job := facts.job) and job.kind.suspend:
        path, cache = path_of(job.kind, job.namespace, job.name), cluster.jobs[job.kind.name]
        if step.patch:
            await patch(path, job, cache, step.patch)
        if step.status_patch:
            await patch(f"{path}/status", job, cache, {"status": step.status_patch})
    writes = [patch(pod.path, pod, cluster.pods, changes) for pod, changes in step.pod_patches]
    writes += [end(pod, is_eviction=pod in step.evictions) for pod in (*step.evictions, *step.deletions)]
    for error in filter(None, await asyncio.gather(*writes, return_exceptions=True)):
        raise error
    if step.warning:
        await warn(api, facts, *step.warning)


def subject_of(job: Job, pods: Iterable[Pod]) -> Json | None:
    """The object that stands for the job. For a group, that is its first pod."""
    if job.kind.suspend or job.kind in SETS:
        kind, name, uid = job.kind, set_name(job.kind, job.name), job.uid
    elif members := with_tickets(pods):
        kind, name, uid = POD, members[0][0].name, members[0][0].uid
    else:
        return None
    return {"apiVersion": kind.api_version, "kind": kind.name, "namespace": job.namespace, "name": name, "uid": uid}


async def warn(api: Api, facts: Facts, reason: str, message: str) -> None:
    if subject := facts.job and subject_of(facts.job, facts.pods):
        await record_warning(api, subject, reason, message)


async def record_warning(api: Api, subject: Json, reason: str, message: str) -> None:
    """An Event for `kubectl describe`. Nothing depends on it, so it is tried once."""
    now = format_time(int(time.time()) * 1000)
    event = {
        "metadata": {"generateName": f"{subject['name']}-"},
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
        await api.create(f"/api/v1/namespaces/{subject['namespace'] or 'default'}/events", event)
    except ApiError as error:
        logger.warning("an Event could not be made", kind=subject["kind"], name=subject["name"], cause=str(error))
