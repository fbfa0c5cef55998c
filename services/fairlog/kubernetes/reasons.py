"""When a waiting Job is told why. Reasons hold numbers that change all the time, so writing them is rationed."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping

from fairlog.kubernetes.managing import WAITING
from fairlog.kubernetes.objects import Job
from fairlog.kubernetes.pool import PoolCopy

_BETWEEN_ROUNDS_S = 1.0
_BETWEEN_LOOKS_S = 0.01
_BETWEEN_WRITES_S = 0.2
_SAME_CAUSE_S = 60  # how long a reason stands if only its numbers have changed


class Reasons:
    def __init__(self, pool: PoolCopy, jobs: Mapping[str, Job], look_at: Callable[[Iterable[str]], None]) -> None:
        self._pool = pool
        self._jobs = jobs
        self._look_at = look_at
        self._written: dict[str, tuple[str, float]] = {}  # the code, and when
        self._checked_seqs: dict[str, int] = {}
        self._due: set[str] = set()

    def news_for(self, job: Job) -> str | None:
        """A Job's first reason comes at once, and a later one when it is due."""
        if job.said.startswith(WAITING) and job.key not in self._due:
            return None
        self._due.discard(job.key)
        if (reason := self._reason(job)) is None:
            return None
        self._written[job.key] = reason[0], time.monotonic()
        return reason[1]

    def forget(self, key: str) -> None:
        self._written.pop(key, None)
        self._checked_seqs.pop(key, None)
        self._due.discard(key)

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(_BETWEEN_ROUNDS_S)
            for key in [key for key, workload in self._pool.workloads.items() if workload.attempt is None]:
                job = self._jobs.get(key)
                if job and job.said.startswith(WAITING) and self._checked_seqs.get(key) != self._pool.seq:
                    await asyncio.sleep(_BETWEEN_WRITES_S if self._renew(job) else _BETWEEN_LOOKS_S)

    def _reason(self, job: Job) -> tuple[str, str] | None:
        reason = self._pool.why_waiting(job.key)
        if reason and reason[0] == "suspended":  # kubectl cannot undo that
            return reason[0], f"{reason[1]} with `fairlog resume {job.key} --pool {self._pool.name}`"
        return reason

    def _renew(self, job: Job) -> bool:
        if (reason := self._reason(job)) is None:
            return False
        if job.said == WAITING + reason[1]:
            self._checked_seqs[job.key] = self._pool.seq
            return False
        code, written_s = self._written.get(job.key, (None, 0))
        if code == reason[0] and time.monotonic() - written_s < _SAME_CAUSE_S:
            return False
        self._due.add(job.key)
        self._look_at([job.key])
        return True
