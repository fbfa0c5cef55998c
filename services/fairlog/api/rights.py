"""What a caller may do to a workload, and whose payloads they may see."""

from contextlib import suppress
from typing import Protocol

from fairlog.api.problems import ProblemError, forbidden
from fairlog.engine.queries import is_listed
from fairlog.readmodel.reader import CONFIG, QUEUES, NoSuchPoolError, Page, Table, V
from fairlog.readmodel.views import WorkloadView
from fairlog.remote.wire import Caller
from fairlog_schemas import events as ev
from fairlog_schemas.diagnosis import show

_MANAGING = (ev.WorkloadUpdated, ev.WorkloadCancelled)


def only_for_checks(caller: Caller) -> ProblemError:
    checks = ", ".join(map(show, caller.checks))
    return forbidden(f"{show(caller.user or '')} may only see and answer admission check {checks}; use another token")


class Rows(Protocol):
    async def rows(self, pool: str, table: Table[V], key: str | None = None) -> Page[V]: ...


class Rights:
    """One caller's, in one pool. Present ACLs count, also for the past. It keeps what it reads, so keep it briefly."""

    def __init__(self, caller: Caller, reader: Rows, pool: str) -> None:
        self.caller = caller
        self._reader = reader
        self._pool = pool
        self._administered: dict[str, bool] = {}

    async def may_see(self, user: str | None, executor: str | None, cluster_queue: str | None) -> bool:
        if self.caller.only_checks:
            return False
        return executor in self.caller.executors or await self._manages(user, cluster_queue)

    def require_answer(self, event: ev.WorkloadChecked) -> None:
        """Owning the work or its queue gives no such right, or an approval would mean nothing."""
        if not self.caller.admin and event.check not in self.caller.checks:
            refusal = f"{show(self.caller.user or '')} may not answer admission check {show(event.check)}"
            raise forbidden(f"{refusal}; ask an administrator to list you under `checks` in the identity file")

    def require_submission(self, event: ev.SingleEvent) -> None:
        """For any event that is not about a live workload."""
        caller = self.caller
        if not caller.admin and (caller.executors or not isinstance(event, ev.WorkloadSubmitted)):
            who = (
                "an executor reports only on workloads that name it" if caller.executors else "it is for administrators"
            )
            raise forbidden(f"{show(caller.user or '')} may not send {ev.type_of(event)}: {who}; ask an administrator")

    async def require_report(
        self, event: ev.WorkloadReport, user: str | None, executor: str | None, cluster_queue: str | None
    ) -> None:
        """Only its executor knows that work has stopped. If its owner could say so, quota would be freed early."""
        if executor in self.caller.executors and not isinstance(event, ev.WorkloadUpdated):
            return
        refusal = f"{show(self.caller.user or '')} may not send {ev.type_of(event)} for {event.namespace}/{event.name}"
        if not await self._manages(user, cluster_queue):
            raise forbidden(f"{refusal}, which is someone else's; ask its owner or an administrator of its queue")
        if executor is not None and not isinstance(event, _MANAGING):
            raise forbidden(
                f"{refusal}, as executor {show(executor)} reports on it; send workload.cancelled to stop it"
            )

    async def require_lifting(self, event: ev.WorkloadReport, view: WorkloadView) -> None:
        """Only an administrator lifts an administrator's suspension, or moves such work to where they are none."""
        lifts = isinstance(event, ev.WorkloadUpdated) and (event.active or event.queue is not None)
        if not lifts or view.suspended_by is None or self.caller.admin:
            return
        if view.cluster_queue is None or not await self._administers(f"cluster_queue/{view.cluster_queue}"):
            name = f"{view.namespace}/{view.name}"
            raise forbidden(f"{name} was suspended by {show(view.suspended_by)}; ask an administrator to resume it")

    async def may_see_workload(self, view: WorkloadView) -> bool:
        return await self.may_see(view.user, view.executor, view.cluster_queue)

    async def _manages(self, user: str | None, cluster_queue: str | None) -> bool:
        if self.caller.admin or user == self.caller.user:
            return True
        return cluster_queue is not None and await self._administers(f"cluster_queue/{cluster_queue}")

    async def _administers(self, key: str) -> bool:
        """Whether an `admin_acl` lists the caller, from this queue up to its root."""
        if key not in self._administered:
            self._administered[key] = False
            with suppress(NoSuchPoolError):
                specs = [row.event for row in (await self._reader.rows(self._pool, CONFIG, key)).items]
                acls = [spec.admin_acl for spec in specs if isinstance(spec, ev.QueueSet) and spec.admin_acl]
                self._administered[key] = is_listed(acls, self.caller.user or "", self.caller.groups) or any(
                    [
                        await self._administers(f"cohort/{queue.parent}")
                        for queue in (await self._reader.rows(self._pool, QUEUES, key)).items
                        if queue.parent is not None
                    ]
                )
        return self._administered[key]
