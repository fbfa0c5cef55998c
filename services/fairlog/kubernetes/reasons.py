"""When a waiting Job is told why.

Reasons hold numbers that change all the time, so writing them is rationed. Finding one may mean trying every node, so
that is rationed too, or evictions would wait behind it.
"""

import asyncio
import time
from collections.abc import Callable, Iterable

from fairlog.kubernetes.jobs import Job
from fairlog.kubernetes.pool import PoolCopy
from fairlog.kubernetes.tending import WAITING

_BETWEEN_ROUNDS_S = 1.0
_BETWEEN_LOOKS_S = 0.01
_BETWEEN_WRITES_S = 0.2
_SAME_CAUSE_S = 60  # how long a reason stands if only its numbers have changed
_SHARE_OF_TIME = 0.2  # of which renewals get half at most, so that new Jobs find some left
_SAVED_UP_S = 5
_Reason = tuple[str, str]  # a code and a message


class Reasons:
    def __init__(
        self, pool: PoolCopy, job_of: Callable[[str], Job | None], look_at: Callable[[Iterable[str]], None]
    ) -> None:
        self._pool = pool
        self._job_of = job_of
        self._look_at = look_at
        self._written: dict[str, tuple[str, float]] = {}  # the code, and when
        self._checked_seqs: dict[str, int] = {}
        self._due: dict[str, _Reason] = {}
        self._paid_until_s = 0.0

    def news_for(self, job: Job) -> str | None:
        """A Job's first reason comes at once if there is time for it, and a later one when it is due."""
        reason = self._due.pop(job.key, None)
        if not job.said.startswith(WAITING):
            pointer = "", f"see `fairlog explain {self._name(job)} --pool {self._pool.name}`"
            reason = self._reason(job) if self._paid_until_s <= time.monotonic() else pointer
        if reason is None:
            return None
        self._written[job.key] = reason[0], time.monotonic()
        return reason[1]

    def forget(self, key: str) -> None:
        self._written.pop(key, None)
        self._checked_seqs.pop(key, None)
        self._due.pop(key, None)

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(_BETWEEN_ROUNDS_S)
            for key in [key for key, workload in self._pool.by_job.items() if workload.attempt is None]:
                job = self._job_of(key)
                if job and self._checked_seqs.get(key) != self._pool.seq and job.said.startswith(WAITING):
                    began_s = time.thread_time()
                    pause_s = _BETWEEN_WRITES_S if self._renew(job) else _BETWEEN_LOOKS_S
                    await asyncio.sleep(max(pause_s, 2 * (time.thread_time() - began_s) / _SHARE_OF_TIME))

    def _name(self, job: Job) -> str:
        return f"{job.namespace}/{self._pool.name_for(job.key)}"

    def _reason(self, job: Job) -> _Reason | None:
        began_s = time.thread_time()
        reason = self._pool.why_waiting(self._name(job))
        cost_s = (time.thread_time() - began_s) / _SHARE_OF_TIME
        self._paid_until_s = max(self._paid_until_s, time.monotonic() - _SAVED_UP_S) + cost_s
        if reason and reason[0] == "suspended":
            command = f"`fairlog resume {self._name(job)} --pool {self._pool.name}`"
            return reason[0], f"{reason[1]} with {command}, or, if kubectl suspended it, by setting suspend to false"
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
        self._due[job.key] = reason
        self._look_at([job.key])
        return True
