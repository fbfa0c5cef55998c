"""Keeping this machine's processes in step with the ledger."""

import asyncio
import os
import secrets
import signal
import socket
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from typing import Any

import structlog
from msgspec import structs

from fairlog.client import Attempt, Client, Update, connect
from fairlog.client.client import has_only_the_api
from fairlog.executor import sessions
from fairlog.executor.files import remove_old_output
from fairlog.executor.journal import Journal, open_journal
from fairlog.executor.launching import refuse_root_with_a_token
from fairlog.executor.presence import be_present
from fairlog.executor.run import NAMESAKE, OWN_GRACE_S, Run
from fairlog.executor.shipping import Shipper
from fairlog.heartbeats.wire import DEFAULT_KEEP_OUTPUT_S
from fairlog.service.health import Health, Outage
from fairlog.service.tasks import cancel_all
from fairlog.settings import home_folder
from fairlog_schemas.events import WorkloadReport
from fairlog_schemas.records import UnreadableRecordError, read_record

_LAST_REPORTS_S = 3  # what Kafka has not taken by then is in the notes, and is sent after the next start
_DYING_S = 2  # after SIGKILL; a process that is stuck in the kernel must not hold up all the others
logger = structlog.get_logger()


class Executor:
    def __init__(self, name: str, client: Client, journal: Journal) -> None:
        self._client = client
        self._journal = journal
        self._actor = f"executor-{name}-{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self._runs: dict[tuple[int, int], Run] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_caught_up = False
        self.shipper = Shipper()
        self.has_ended_one = asyncio.Event()
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def catch_up(self, first: Update) -> None:
        live = {self._journal.note(attempt).id for attempt in (*first.admitted, *first.evicted)}
        for note in self._journal.notes():
            if note.id not in live:
                note.remove()
        await self.act_on(first)
        self._is_caught_up = True

    async def act_on(self, update: Update) -> None:
        dying = [run for attempt in update.released if (run := self._runs.pop(_key(attempt), None))]
        for run in dying:
            run.kill()
        for attempt in update.evicted:
            if attempt.eviction and (evicted := self._runs.get(_key(attempt))):
                evicted.evict(attempt.eviction)
            else:
                self._settle_unrun(attempt)
        await _gone(dying, _DYING_S)  # before their room is used again
        for attempt in update.released:
            self._journal.note(attempt).remove()
        for attempt in update.moved:
            logger.info("moved to other nodes; its processes run on here", workload=attempt.workload)
        for attempt in update.admitted:
            if attempt.has_started or self._journal.note(attempt).exists():
                self._settle_unrun(attempt)
            else:
                run = self._runs[_key(attempt)] = Run(attempt, self._client, self._journal, self._actor)
                self._start_task(run.carry_out())
                self._start_task(self._ship_output(attempt, run))

    async def close(self) -> None:
        for run in self._runs.values():
            run.abandon()
        await _gone(list(self._runs.values()), OWN_GRACE_S + _DYING_S)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_LAST_REPORTS_S)
        for task in self._tasks:
            task.cancel()

    async def _ship_output(self, attempt: Attempt, run: Run) -> None:
        self.shipper.open(attempt, path := self._journal.output_path(attempt))
        await run.gone.wait()
        self.shipper.close(path)
        self.has_ended_one.set()

    def _settle_unrun(self, attempt: Attempt) -> None:
        """Report on an attempt that this process has not run, and must not."""
        log = logger.bind(workload=attempt.workload, uid=attempt.uid, attempt=attempt.number)
        if attempt.adopted:
            log.warning("leaving an adopted attempt alone; whoever started it must stop it and report its end")
            return
        if attempt.has_started and self._is_caught_up:
            log.warning(NAMESAKE)
            return
        report = _noted_report(self._journal.note(attempt).read_report())
        if report is None:
            report = attempt.released() if attempt.eviction else attempt.lost("the executor was restarted")
        log.info("reporting an attempt that does not run here", report=report.__struct_config__.tag)
        self._start_task(self._client.publish([structs.replace(report, actor=self._actor)]))

    def _start_task(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self.failure.done():
            self.failure.set_exception(error)


async def run_executor(name: str, pool: str, keep_output_s: int | None, health: Health) -> None:
    """Until cancelled. Commands run on while Kafka is away."""
    health.problems["executor"] = "catching up with the ledger"
    if has_only_the_api(os.environ):
        refuse_root_with_a_token("run this as an account that owns nothing else, or with --node and --users")
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal would leave the commands running
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, signal.raise_signal, signal.SIGTERM)
    async with AsyncExitStack() as stack:
        journal = stack.enter_context(open_journal(home_folder(), name, pool))
        await _stop_survivors(journal)
        client = await Outage("Kafka", health).ride_out(
            lambda: stack.enter_async_context(connect(patience_s=None, on_outage=partial(health.note_outage, "Kafka")))
        )
        executor = Executor(name, client, journal)
        shipper, ended = executor.shipper, executor.has_ended_one
        chores = [be_present(name, pool, shipper, ended, keep_output_s or DEFAULT_KEEP_OUTPUT_S)]
        if keep_output_s:
            chores.append(remove_old_output(journal.output_folder, keep_output_s, shipper))
        stack.push_async_callback(cancel_all, list(map(asyncio.create_task, chores)))
        stack.push_async_callback(executor.close)

        async def follow() -> None:
            async with aclosing(client.follow(name, pool=pool)) as updates:
                first = await anext(updates)
                await executor.catch_up(first)
                del health.problems["executor"]
                logger.info("ready", name=name, pool=pool, seq=first.seq, output=str(journal.output_folder))
                async for update in updates:
                    await executor.act_on(update)

        following = asyncio.create_task(follow())
        stack.callback(following.cancel)
        done, _ = await asyncio.wait([following, executor.failure], return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()


async def _stop_survivors(journal: Journal) -> None:
    """Their exit status went with their parent, so nothing could ever be reported of them."""
    if survivors := {session for note in journal.notes() for session in note.surviving_sessions()}:
        logger.warning("stopping the processes that the last executor left", sessions=sorted(survivors))
        kill_at_s = time.monotonic() + OWN_GRACE_S
        await sessions.stop(survivors, lambda: kill_at_s)


async def _gone(runs: list[Run], timeout_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            for run in runs:
                await run.gone.wait()


def _noted_report(json: bytes) -> WorkloadReport | None:
    with suppress(UnreadableRecordError):  # there is none, or a power cut has emptied it
        if isinstance(event := read_record(json).event, WorkloadReport):
            return event
    return None


def _key(attempt: Attempt) -> tuple[int, int]:
    return attempt.uid, attempt.number
