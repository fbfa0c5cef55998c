"""Keeping the pool's configuration the same as the cluster's resources."""

import asyncio
from collections.abc import Callable, Iterable

import structlog

from fairlog.configuration.objects import Key
from fairlog.engine.pool import Pool
from fairlog.formats.kueue.provisioning import ProvisioningConfig
from fairlog.kubernetes.configuring.groups import GroupCopy
from fairlog.kubernetes.configuring.resources import API_VERSIONS, CLUSTER_QUEUES, GROUP, KINDS, Resource, read_resource
from fairlog.kubernetes.configuring.wishes import difference, provisioning_checks
from fairlog.kubernetes.outbox import Outbox
from fairlog.service.health import Health
from fairlog_schemas import events as ev

_GATHERING_S = 0.2  # so that the objects of one `kubectl apply` mostly go as one batch
_DEFINITIONS = "Kueue's definitions"
_NOT_SERVED = (
    f"the cluster does not serve {CLUSTER_QUEUES}.{GROUP}; install the chart with kueue.definitions, "
    "or leave out --kueue-resources"
)
_UNRELATED = ev.NodeSet | ev.NodeDeleted | ev.NodeCordoned | ev.NodeUncordoned | ev.NamespaceSet | ev.NamespaceDeleted
logger = structlog.get_logger()


class Follower:
    """`checks` and `refusal_of` hold while it `is_settled`. `has_autoscaler` gives None until that is known."""

    def __init__(self, pool: Pool, outbox: Outbox, health: Health, has_autoscaler: Callable[[], bool | None]) -> None:
        self.copy = GroupCopy(API_VERSIONS, [kind.plural for kind in KINDS.values()], read_resource, self._changed)
        self.checks: dict[str, ProvisioningConfig | str] = {}
        self._pool = pool
        self._outbox = outbox
        self._health = health
        self._has_autoscaler = has_autoscaler
        self._refusals: dict[Key, str] = {}
        self._has_seen_any = False
        self._is_stale = True
        self._circumstances: object = None  # of the last look

    @property
    def is_settled(self) -> bool:
        return not self._is_stale and self._circumstances == (self._pool.rules, self._has_autoscaler())

    def resources(self) -> list[Resource]:
        return [each for kind in KINDS.values() for each in self.copy.items(kind.plural).values()]

    def refusal_of(self, resource: Resource) -> str | None:
        return resource.reading.problem or (self._refusals.get(resource.key) if resource.key else None)

    def pool_changed(self, configuration: Iterable[ev.ConfigEvent]) -> None:
        self._is_stale |= not all(isinstance(event, _UNRELATED) for event in configuration)

    async def settle(self) -> None:
        while not self.is_settled:
            await asyncio.sleep(_GATHERING_S)
            if self._is_readable():
                await self._send_next_batch()

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(_GATHERING_S)
            await self.settle()

    def _is_readable(self) -> bool:
        if not self.copy.is_whole or self._has_autoscaler() is None:
            return False
        is_served = CLUSTER_QUEUES in self.copy.served
        if is_served == (_DEFINITIONS in self._health.problems):
            self._health.note_outage(_DEFINITIONS, None if is_served else LookupError(_NOT_SERVED))
        return is_served

    async def _send_next_batch(self) -> None:
        """Like `apply --prune` with an empty file, a cluster that has had no resources deletes nothing."""
        resources = self.resources()
        self._has_seen_any |= bool(resources)
        kinds = [kind for kind in KINDS.values() if kind.plural in self.copy.served and self._has_seen_any]
        self.checks = provisioning_checks(resources, has_autoscaler=bool(self._has_autoscaler()))
        owned = [kind.deleted_by for kind in kinds if kind.deleted_by]
        changes, self._refusals = difference(self._pool, resources, self.checks, owned)
        if not changes:
            self._is_stale, self._circumstances = False, (self._pool.rules, self._has_autoscaler())
            return
        (rejection,) = await self._outbox.send([ev.Batch(events=tuple(change.event for change in changes))])
        if rejection:  # another's change came first, and the next look will allow for it
            logger.warning("a change of configuration was rejected", cause=rejection.message)
        for change in () if rejection else changes:
            logger.info("configured" if change.after else "deleted what the cluster lacks", name=str(change.key))

    def _changed(self, old: Resource | None, new: Resource | None) -> None:
        if not (old and new and (old.reading, old.is_deleted) == (new.reading, new.is_deleted)):
            self._is_stale = True
