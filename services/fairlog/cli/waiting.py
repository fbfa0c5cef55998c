"""Waiting until workloads have ended, for `wait` and `submit --wait`."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from os.path import commonprefix
from typing import NamedTuple

from fairlog.cli.backends.interface import LiveBackend
from fairlog.cli.output import note, note_outage
from fairlog.cli.selection import Name, every_page
from fairlog.executor.endings import failure_status
from fairlog.readmodel.reader import ENDED_STATES, NotFoundError, Reader, WorkloadQuery
from fairlog.readmodel.views import WorkloadView
from fairlog.service.patience import Patience
from fairlog_schemas.decisions import Ended

TIMED_OUT = 124  # as timeout(1) exits
_MOST_ASKED_BY_NAME = 20
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 2.0


class _Ending(NamedTuple):
    outcome: str
    reason: str | None


class Waiter:
    """`uids` ties each name to one workload. With None, that is the one that has the name when it is first seen."""

    def __init__(self, backend: LiveBackend, pool: str, uids: Mapping[Name, int | None]) -> None:
        self._backend = backend
        self._pool = pool
        self._order = list(uids)
        self._pending = dict(uids)
        self._endings: dict[Name, _Ending] = {}

    async def exit_status(self, timeout_s: int | None) -> int:
        """That of the first workload that did not succeed. Each ending is told on stderr as it is seen."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._wait()
        if self._pending:
            first, more = "/".join(next(iter(self._pending))), len(self._pending) - 1
            note(f"fairlog: timed out waiting for {first}{f' and {more:,} more' * bool(more)}; nothing was stopped")
            return TIMED_OUT
        endings = (self._endings[name] for name in self._order)
        return next((failure_status(each.reason) for each in endings if each.outcome != "succeeded"), 0)

    async def _wait(self) -> None:
        patience, began_s = Patience(None, note_outage), time.monotonic()
        async with self._backend.present([self._pool]) as reader:
            await reader.config(self._pool)
            await self._look(reader)
            while self._pending:
                await asyncio.sleep(min(_SHORTEST_PAUSE_S + (time.monotonic() - began_s) / 20, _LONGEST_PAUSE_S))
                await patience.ride_out(lambda: self._look(reader))

    async def _look(self, reader: Reader) -> None:
        views = {(view.namespace, view.name): view for view in await self._views(reader, self._pending)}
        for name, uid in list(self._pending.items()):
            ending = None
            if (view := views.get(name)) is None or uid not in (None, view.uid):
                ending = await self._recorded_ending(name, uid)
            elif view.state in ENDED_STATES:
                ending = _Ending(view.state, view.reason)
            else:
                self._pending[name] = view.uid
            if ending:
                del self._pending[name]
                self._endings[name] = ending
                note(f"{'/'.join(name)} {ending.outcome}" + (f": {ending.reason}" if ending.reason else ""))

    async def _views(self, reader: Reader, names: Collection[Name]) -> list[WorkloadView]:
        queries = [WorkloadQuery(namespace=namespace, name=name) for namespace, name in names]
        if len(names) > _MOST_ASKED_BY_NAME:
            by_namespace = defaultdict(list)
            for namespace, name in names:
                by_namespace[namespace].append(name)
            prefixes = {namespace: commonprefix(own) for namespace, own in by_namespace.items()}  # noqa: RUF071
            queries = [WorkloadQuery(namespace=namespace, prefix=prefix) for namespace, prefix in prefixes.items()]
        return [view for query in queries for view in await every_page(reader, self._pool, query)]

    async def _recorded_ending(self, name: Name, uid: int | None) -> _Ending | None:
        """The view forgets what ended long ago, and what has had its name taken."""
        from fairlog.audit.history import MAX_LIMIT, HistoryQuery

        key = "/".join(name)
        story = await self._backend.history(HistoryQuery(kind="workload", name=key, pool=self._pool, limit=MAX_LIMIT))
        for decision in reversed([decision for episode in story.items for decision in episode.decisions]):
            if isinstance(decision, Ended) and decision.workload == key and uid in (None, decision.uid):
                return _Ending(decision.outcome, decision.reason)
        if uid is None:
            raise NotFoundError(
                f'pool "{self._pool}" has had no workload {key}; check its name, and its namespace (-n)'
            )
        return None
