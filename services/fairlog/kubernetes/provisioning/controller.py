"""Makes and deletes ProvisioningRequests, and sends the answers that come of them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping

import structlog

from fairlog.engine import queries
from fairlog.formats.kueue.provisioning import ProvisioningConfig
from fairlog.kubernetes.api import Api, ApiError, Json
from fairlog.kubernetes.configuring.groups import GroupCopy
from fairlog.kubernetes.outbox import Outbox
from fairlog.kubernetes.provisioning import requests
from fairlog.kubernetes.provisioning.requests import API_VERSIONS, OWNER_LABEL, REQUESTS, Order, Request
from fairlog.kubernetes.provisioning.steps import Report, answer, is_used_by, next_steps
from fairlog.service.health import Health, Outage

JobOf = Callable[[str], Awaitable[Json | None]]  # the whole manifest, by the workload's namespace/name
_BETWEEN_ROUNDS_S = 0.2
_AFTER_A_REJECTION_S = 5  # it may come again, and each is an entry in the ledger
_SHARE_OF_TIME = 0.1
_AT_ONCE = 8
_GONE, _EXISTS, _INVALID = 404, 409, (400, 422)
logger = structlog.get_logger()


class Provisioner:
    def __init__(self, api: Api, state: queries.State, outbox: Outbox, owner: str, job_of: JobOf) -> None:
        selector = f"{OWNER_LABEL}={owner}"
        self.copy = GroupCopy(API_VERSIONS, [REQUESTS], requests.read_request, self._changed, selector)
        self._api = api
        self._state = state
        self._outbox = outbox
        self._owner = owner
        self._job_of = job_of
        self._has_news = True
        self._by_workload: dict[int, dict[str, Request]] = {}  # by its uid, and then by theirs
        self._deleted: set[str] = set()  # the uids of those that the copy may still show
        self._slots = asyncio.Semaphore(_AT_ONCE)

    def pod_annotations(self, key: str) -> dict[str, dict[str, str]]:
        """For an admitted workload, by the name of the pod set."""
        if (workload := self._state.workloads.get(key)) is None:
            return {}
        used = (each for each in self._by_workload.get(workload.uid, {}).values() if is_used_by(each, workload))
        return {name: request.pod_annotations for request in used for name in request.purpose.pod_sets}

    async def keep_up(self, checks: Callable[[], Mapping[str, ProvisioningConfig | str]], health: Health) -> None:
        outage, seen, pause_s = Outage("Making ProvisioningRequests", health), None, 0.0
        while True:
            await asyncio.sleep(max(pause_s, _BETWEEN_ROUNDS_S))
            now, pause_s = (self._state.seq, checks()), 0
            if not (self.copy.is_whole and REQUESTS in self.copy.served and (self._has_news or now != seen)):
                continue
            seen, self._has_news = now, False
            try:
                pause_s = await self._take_steps(checks())
                outage.over()
            except ApiError as error:
                self._has_news = True
                await outage.wait(error)

    async def _take_steps(self, checks: Mapping[str, ProvisioningConfig | str]) -> float:
        """Return how long to pause. Answers go first, since an answer counts for whatever room is kept by then."""
        began_s, known = time.thread_time(), self.copy.items(REQUESTS).values()
        self._deleted &= {request.uid for request in known}
        steps = next_steps(self._state, checks, [each for each in known if each.uid not in self._deleted], self._owner)
        pause_s = (time.thread_time() - began_s) / _SHARE_OF_TIME
        work = [self._send(steps.reports), *map(self._delete, steps.needless), *map(self._make, steps.orders)]
        outcomes = await asyncio.gather(*work, return_exceptions=True)
        for error in (each for each in outcomes if isinstance(each, BaseException)):
            raise error
        return _AFTER_A_REJECTION_S if outcomes[0] is False else pause_s

    async def _send(self, reports: list[Report]) -> bool:
        rejections = [each for each in await self._outbox.send(reports) if each]
        for rejection in rejections:
            logger.warning("the answer to a check was rejected", cause=rejection.message)
        return not rejections

    async def _make(self, order: Order) -> None:
        """The templates go first, as the autoscaler may fail a request that lacks them."""
        key = f"{order.namespace}/{order.workload}"
        async with self._slots:
            if (job := await _unless(_GONE, self._job_of(key))) is None or (
                served := self.copy.served.get(REQUESTS)
            ) is None:
                return
            templates, request = requests.manifests(order, self._owner, job)
            try:
                for template in templates:
                    await _unless(_EXISTS, self._api.create(_templates_path(order.namespace), template))
                request["apiVersion"] = served.api_version
                if await _unless(_EXISTS, self._api.create(served.path(order.namespace), request)):
                    logger.info("requested nodes", job=key, request=order.name, number=order.purpose.number)
                return
            except ApiError as error:
                if error.status not in _INVALID:
                    raise
                problem = f"Kubernetes refuses its ProvisioningRequest: {error}"
            await self._delete_templates(order.namespace, [each["metadata"]["name"] for each in templates])
        if workload := self._state.by_uid.get(order.purpose.room.uid):  # so that its owner can read why
            wait_s = order.config.back_off_s(workload.check_failures + 1)
            await self._send([answer(workload, order.purpose.check, problem, state="retry", back_off_s=wait_s)])

    async def _delete(self, request: Request) -> None:
        async with self._slots:
            await self._delete_templates(request.namespace, request.templates)
            if served := self.copy.served.get(REQUESTS):
                await _unless(_GONE, self._api.delete(served.path(request.namespace, request.name)))
            self._deleted.add(request.uid)

    async def _delete_templates(self, namespace: str, names: Iterable[str]) -> None:
        for name in names:
            await _unless(_GONE, self._api.delete(f"{_templates_path(namespace)}/{name}"))

    def _changed(self, old: Request | None, new: Request | None) -> None:
        self._has_news = True
        if old and self._by_workload[uid := old.purpose.room.uid].pop(old.uid) and not self._by_workload[uid]:
            del self._by_workload[uid]
        if new:
            self._by_workload.setdefault(new.purpose.room.uid, {})[new.uid] = new


async def _unless(status: int, call: Awaitable[Json | None]) -> Json | None:
    """None if it fails with that status, which a copy that lags must expect."""
    try:
        return await call
    except ApiError as error:
        if error.status != status:
            raise
        return None


def _templates_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/podtemplates"
