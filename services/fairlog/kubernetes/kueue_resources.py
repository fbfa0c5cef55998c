"""All that `--kueue-resources` adds to the bridge."""

import asyncio

from fairlog.client import Change
from fairlog.kubernetes.api import Api
from fairlog.kubernetes.configuring.following import Follower
from fairlog.kubernetes.configuring.reporting import Reporter
from fairlog.kubernetes.outbox import Outbox
from fairlog.kubernetes.provisioning.controller import JobOf, Provisioner
from fairlog.kubernetes.provisioning.requests import REQUESTS, digest
from fairlog.service.health import Health


class KueueResources:
    """`first` is the first change of the pool. A shadow makes no requests, but must know whether Kueue can."""

    def __init__(self, api: Api, first: Change, outbox: Outbox, health: Health, job_of: JobOf, *, shadow: bool) -> None:
        assert first.engine is not None
        pool = first.engine
        self.provisioner = Provisioner(api, pool.state, outbox, digest(first.log, pool.name), job_of)
        self.follower = Follower(pool, outbox, health, self._has_autoscaler)
        self._reporter = Reporter(api, pool.state, self.follower, health, shadow=shadow)
        self._api = api
        self._health = health
        self._shadow = shadow

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Return once the pool has the cluster's queues, which work that runs already is adopted into."""
        tasks.create_task(self.follower.copy.keep_up(self._api, self._health))
        tasks.create_task(self.provisioner.copy.keep_up(self._api, self._health))
        await self.follower.settle()
        tasks.create_task(self.follower.keep_up())
        tasks.create_task(self._reporter.keep_up())
        if not self._shadow:
            tasks.create_task(self.provisioner.keep_up(lambda: self.follower.checks, self._health))

    def _has_autoscaler(self) -> bool | None:
        return REQUESTS in self.provisioner.copy.served if self.provisioner.copy.is_whole else None
