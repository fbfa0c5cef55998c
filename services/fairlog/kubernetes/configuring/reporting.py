"""Telling the cluster's resources how they stand. A shadow only logs the refusals."""

import asyncio
import time

import structlog

from fairlog.engine import queries
from fairlog.kubernetes.api import Api, ApiError, Json
from fairlog.kubernetes.configuring.following import Follower
from fairlog.kubernetes.configuring.groups import Served
from fairlog.kubernetes.configuring.resources import GROUP, KINDS, Resource
from fairlog.kubernetes.configuring.statuses import Statuses
from fairlog.kubernetes.metrics import REFUSED_RESOURCES
from fairlog.kubernetes.writes import record_warning
from fairlog.service.health import Health, Outage
from fairlog_schemas import events as ev
from fairlog_schemas.times import format_time

IN_USE = f"{GROUP}/resource-in-use"  # Kueue's finalizer, which nothing else removes once Kueue is gone
_BETWEEN_ROUNDS_S = 1.0
_SHARE_OF_TIME = 0.02  # for working out the statuses, however many queues there are
_OVERTAKEN = (404, 409)
logger = structlog.get_logger()


class Reporter:
    def __init__(self, api: Api, state: queries.State, follower: Follower, health: Health, *, shadow: bool) -> None:
        self._api = api
        self._state = state
        self._follower = follower
        self._outage = Outage("Writing to Kueue's resources", health)
        self._shadow = shadow
        self._served: dict[str, Served] = {}
        self._told: dict[str, str] = {}  # these two are by uid
        self._written: dict[str, tuple[Json, str]] = {}  # with the version that came of it

    async def keep_up(self) -> None:
        pause_s = 0.0
        while True:
            await asyncio.sleep(pause_s)
            pause_s = _BETWEEN_ROUNDS_S
            if not self._follower.is_settled:
                pause_s /= 10
                continue
            began_s = time.thread_time()
            refusals = [(each, self._follower.refusal_of(each)) for each in self._follower.resources()]
            due = [] if self._shadow else self._due(refusals)
            pause_s = max(pause_s, (time.thread_time() - began_s) / _SHARE_OF_TIME)
            await self._tell_refusals([(each, refusal) for each, refusal in refusals if refusal])
            await self._write(due)

    def _due(self, refusals: list[tuple[Resource, str | None]]) -> list[tuple[Resource, Served, Json | None]]:
        """With its new status, or with None if it is to be let go. Kueue's definitions drop some of what is written."""
        statuses, due = Statuses(self._state, self._follower.checks), list[tuple[Resource, Served, Json | None]]()
        if self._served != self._follower.copy.served:  # new definitions may keep what the old ones dropped
            self._served, self._written = self._follower.copy.served, {}
        self._written = {each.uid: self._written[each.uid] for each, _ in refusals if each.uid in self._written}
        for resource, refusal in refusals:
            served = self._served[KINDS[resource.kind].plural]
            if resource.is_deleted and IN_USE in resource.finalizers and not _is_in_use(self._state, resource):
                due.append((resource, served, None))
            elif served.has_status:
                status = statuses.of(resource, refusal)
                if self._written.get(resource.uid) != (status, resource.version):
                    due.append((resource, served, status))
        return due

    async def _write(self, due: list[tuple[Resource, Served, Json | None]]) -> None:
        failure = None
        for resource, served, status in due:
            try:
                await self._write_one(resource, served.path(resource.namespace, resource.name), status)
            except ApiError as error:
                failure = failure if error.status in _OVERTAKEN else error
        if failure:
            await self._outage.wait(failure)
        else:
            self._outage.over()

    async def _write_one(self, resource: Resource, path: str, status: Json | None) -> None:
        if status is None:
            others = [name for name in resource.finalizers if name != IN_USE]
            await self._api.patch(path, resource.version, {"metadata": {"finalizers": others}})
            return
        version = resource.version
        whole = status | {"conditions": _merged(resource.status.get("conditions", []), status["conditions"])}
        if any(resource.status.get(name) != value for name, value in whole.items()):
            written = await self._api.patch(f"{path}/status", version, {"status": whole})
            version = written["metadata"]["resourceVersion"]
        self._written[resource.uid] = status, version

    async def _tell_refusals(self, refusals: list[tuple[Resource, str]]) -> None:
        """Also by an Event, as some of Kueue's definitions have no conditions."""
        REFUSED_RESOURCES.set(len(refusals))
        told, self._told = self._told, {resource.uid: refusal for resource, refusal in refusals}
        for resource, refusal in refusals:
            if told.get(resource.uid) != refusal:
                logger.warning("a resource is refused", resource=str(resource), cause=refusal)
                if not self._shadow:
                    await record_warning(self._api, resource.reference, "Refused", refusal)


def _is_in_use(state: queries.State, resource: Resource) -> bool:
    """Kueue keeps a deleted resource for as long as this holds."""
    name, catalog = resource.name, state.catalog
    queues = [each for each in catalog.queues.values() if isinstance(each, ev.ClusterQueueSet)]
    match resource.kind:
        case "ClusterQueue":
            return ("cluster_queue", name) in state.queues
        case "ResourceFlavor":
            return any(quota.flavor == name for queue in queues for quota in queue.quotas or ())
        case "AdmissionCheck":
            return any(use.name == name for queue in queues for use in queue.admission_checks)
    return resource.kind == "Topology" and any(flavor.topology == name for flavor in catalog.flavors.values())


def _merged(present: list[Json], wanted: list[Json]) -> list[Json]:
    """Conditions of other types stay, and one that holds as it did keeps its time."""
    by_type, now = {each["type"]: each for each in present}, format_time(int(time.time()) * 1000)
    for each in wanted:
        before = by_type.get(each["type"], {})
        since = before.get("lastTransitionTime") if before.get("status") == each["status"] else None
        by_type[each["type"]] = each | {"lastTransitionTime": since or now}
    return list(by_type.values())
