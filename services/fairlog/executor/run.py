"""One attempt, from its claim to the report of its end."""

import asyncio
import math
import time
from asyncio.subprocess import Process
from collections.abc import Coroutine
from contextlib import suppress
from subprocess import SubprocessError
from typing import Any, BinaryIO, TypeVar

import structlog
from msgspec import structs

from fairlog.client import Attempt, Client, Eviction
from fairlog.client.attempts import claim_id
from fairlog.executor import sessions
from fairlog.executor.endings import UNUSABLE, failure_words
from fairlog.executor.files import append_remark
from fairlog.executor.journal import Journal
from fairlog.executor.launching import launch, pod_environments
from fairlog.executor.payload import CannotRunError, read_payload
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Duplicate
from fairlog_schemas.events import WorkloadReport

T = TypeVar("T")
NAMESAKE = "another executor of this name has started it; give each its own --name"
OWN_GRACE_S = 5.0  # for processes that are stopped without an eviction
_LONGEST_MARGIN_S = 2.0  # of an eviction's grace, kept for SIGKILL and the report
_MARGIN_SHARE = 0.2


def kill_within_s(grace_left_s: float) -> float:
    return grace_left_s - min(grace_left_s * _MARGIN_SHARE, _LONGEST_MARGIN_S)


def eviction_words(eviction: Eviction) -> str:
    return f"evicted: {eviction.reason}" + (f" by {eviction.by}" if eviction.by else "")


class Run:
    """`actor` is this process's own, among all executors."""

    def __init__(self, attempt: Attempt, client: Client, journal: Journal, actor: str) -> None:
        self.note = journal.note(attempt)
        self.gone = asyncio.Event()  # it has no process, and will start none
        self._attempt = attempt
        self._client = client
        self._actor = actor
        self._output_path = journal.output_path(attempt)
        self._processes: dict[int, Process] = {}  # by pod
        self._stopping = asyncio.Event()
        self._stopped_as: tuple[WorkloadReport | None, str] = None, ""
        self._kill_at_s = math.inf
        self._log = structlog.get_logger().bind(workload=attempt.workload, uid=attempt.uid, attempt=attempt.number)

    def evict(self, eviction: Eviction) -> None:
        left_s = max(eviction.deadline_s - time.time(), 0)
        self._stop(kill_within_s(left_s), self._attempt.released(), eviction_words(eviction))

    def kill(self) -> None:
        """Its room is another's already."""
        self._stop(0, None, "killed, as the attempt has been released")

    def abandon(self) -> None:
        self._stop(OWN_GRACE_S, self._attempt.lost("the executor was stopped"), "lost: the executor was stopped")

    async def carry_out(self) -> None:
        try:
            report, cause = await self._outcome()
            await self._stop_processes()  # also those that a command leaves behind
            if report:
                with suppress(OSError):  # a full disk must not keep the report from Kafka
                    self.note.write_report(encode(report))
            if cause:
                self._tell(cause)
        finally:
            await self._stop_processes()
            self.gone.set()
        if report:
            await self._client.publish([structs.replace(report, actor=self._actor)])

    def _stop(self, within_s: float, report: WorkloadReport | None, cause: str) -> None:
        self._kill_at_s = min(self._kill_at_s, time.monotonic() + within_s)
        if not self._stopping.is_set():
            self._stopped_as = report, cause
            self._stopping.set()

    async def _outcome(self) -> tuple[WorkloadReport | None, str]:
        """The report to send, and its cause in words."""
        try:
            if not self._stopping.is_set():
                with self._open_output() as output:
                    if not await self._start(output) and not self._stopping.is_set():
                        return None, ""
        except CannotRunError as error:
            return self._attempt.finished("failed", UNUSABLE), f"failed: {error}"
        except (OSError, SubprocessError) as error:
            reason = f"the executor's machine could not start it ({error})"
            return self._attempt.lost(reason), f"lost: {reason}"
        return await self._unless_stopped(self._await_exits()) or self._stopped_as

    async def _start(self, output: BinaryIO) -> bool:
        payload = read_payload(self._attempt.payload)
        environments = pod_environments(self._attempt)
        self.note.make()
        if not await self._unless_stopped(self._claim()):
            return False
        for index, environment in enumerate(environments):
            if self._stopping.is_set():
                return False
            with self.note.open_leader_file(index) as leader_file:
                self._processes[index] = await launch(payload, environment, output, leader_file)
        pids = [process.pid for process in self._processes.values()]
        self._log.info("started", pids=pids, output=str(self._output_path))
        return True

    async def _claim(self) -> bool:
        started = structs.replace(self._attempt.started(), id=claim_id(self._attempt), actor=self._actor)
        (entry,) = await self._client.send([started])
        if isinstance(entry.refusal, Duplicate):
            self._log.warning(NAMESAKE)
            self.note.remove()
        return entry.refusal is None

    async def _await_exits(self) -> tuple[WorkloadReport, str]:
        async def status_of(index: int, process: Process) -> tuple[int, int]:
            return index, await process.wait()

        is_gang = len(self._processes) > 1
        for exited in asyncio.as_completed([status_of(*pod) for pod in self._processes.items()]):
            index, status = await exited
            if status:
                reason = failure_words(status, index if is_gang else None)
                return self._attempt.finished("failed", reason), f"failed: {reason}"
            if len(self._processes) > 1:
                await self._forget_pod(index)
        return self._attempt.finished("succeeded"), "succeeded"

    async def _forget_pod(self, index: int) -> None:
        """By the time that the other pods end, its process id may be a stranger's."""
        kill_at_s = time.monotonic() + OWN_GRACE_S
        await sessions.stop({self._processes[index].pid}, lambda: kill_at_s)
        del self._processes[index]

    async def _unless_stopped(self, work: Coroutine[Any, Any, T]) -> T | None:
        if self._stopping.is_set():
            work.close()
            return None
        working, stopping = asyncio.create_task(work), asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            return working.result() if working.done() else None
        finally:
            working.cancel()
            stopping.cancel()

    async def _stop_processes(self) -> None:
        if not self._stopping.is_set():
            self._kill_at_s = min(self._kill_at_s, time.monotonic() + OWN_GRACE_S)
        processes = list(self._processes.values())
        await sessions.stop({process.pid for process in processes}, lambda: self._kill_at_s)
        for process in processes:
            await process.wait()
        self._processes.clear()

    def _open_output(self) -> BinaryIO:
        self._output_path.parent.mkdir(parents=True, exist_ok=True)
        return self._output_path.open("ab")

    def _tell(self, cause: str) -> None:
        self._log.info(cause)
        append_remark(self._output_path, cause)
