"""Checking that a caller may send an event, and tying the event to the workload that was checked."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from fairlog.api.calls import Call
from fairlog.api.drafts import NOBODYS_UID, Draft, Fields
from fairlog.api.problems import ProblemError, forbidden
from fairlog.api.rights import Rights, only_for_checks
from fairlog.api.witness import Name, Witness
from fairlog.errors import UnavailableError
from fairlog.readmodel.reader import NODES, NoSuchPoolError
from fairlog_schemas import events as ev


class Permits:
    """Checks against each pool as it was when first asked about, or later."""

    def __init__(self, call: Call, drafts: Iterable[Draft]) -> None:
        self._call = call
        names: defaultdict[str, list[Name]] = defaultdict(list)
        for draft in drafts:
            names[draft.pool] += [
                (one.namespace, one.name) for one, _ in draft.parts if isinstance(one, ev.WorkloadReport)
            ]
        self._witnesses = {pool: Witness(call.caller.user, call.backend, pool, some) for pool, some in names.items()}
        self._rights: dict[str, Rights] = {}

    def rights(self, pool: str) -> Rights:
        """Unlike the call's own, they do not depend on Redis."""
        return Rights(self._call.caller, self._witnesses[pool], pool)

    async def require(self, draft: Draft) -> None:
        if self._call.caller.admin:
            return
        if not draft.parts:
            raise forbidden("an empty batch is for administrators; put an event in it")
        if draft.pool not in self._rights:
            await self._require_pool(draft.pool)
        rights = self._rights.setdefault(draft.pool, self.rights(draft.pool))
        submitted: dict[tuple[str, str], ev.WorkloadArrival] = {}
        for index, (event, fields) in enumerate(draft.parts):
            try:
                if isinstance(event, ev.WorkloadChecked):
                    rights.require_answer(event)
                elif rights.caller.only_checks:
                    raise only_for_checks(rights.caller)
                elif not isinstance(event, ev.WorkloadReport):
                    rights.require_submission(event)
                elif own := submitted.get((event.namespace, event.name)):  # all or none, so it is that one
                    await rights.require_report(event, rights.caller.user, own.executor, None)
                else:
                    await self._pin(rights, draft.pool, event, fields)
            except ProblemError as error:
                raise forbidden(f"events[{index}]: {error}") if draft.is_batch else error from None
            if isinstance(event, ev.WorkloadArrival):
                submitted[event.namespace, event.name] = event

    async def _require_pool(self, pool: str) -> None:
        """A pool's first event makes it for ever, even if that is a typo. Work is taken while the view is down."""
        with suppress(UnavailableError):
            try:
                await self._call.backend.reader.rows(pool, NODES, "")
            except NoSuchPoolError:
                await self._require_new_pool(pool)

    async def _require_new_pool(self, pool: str) -> None:
        try:
            await self._witnesses[pool].rows(pool, NODES, "")
        except NoSuchPoolError:
            detail = f'there is no pool "{pool}", and only an administrator may begin one; check `pool`'
            raise ProblemError(404, "no_such_pool", detail) from None

    async def _pin(self, rights: Rights, pool: str, event: ev.WorkloadReport, fields: Fields) -> None:
        """With a `uid`, the event cannot reach a workload that takes the name after this check.

        One that can reach no workload is still sent, since only the scheduler knows whether it is a repeat.
        """
        view = await self._witnesses[pool].workload((event.namespace, event.name))
        if view is None or (event.uid or 0) > view.uid:
            fields["uid"] = NOBODYS_UID
            return
        fields["uid"] = event.uid or view.uid
        if fields["uid"] == view.uid and view.ended is None:
            await rights.require_report(event, view.user, view.executor, view.cluster_queue)
            await rights.require_lifting(event, view)
