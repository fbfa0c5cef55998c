"""Following the work that awaits one admission check, and the answers that it can be given."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from typing import Any

from msgspec import Struct

from fairlog.client.attempts import Pods
from fairlog.client.following import Moves, pods_of
from fairlog.engine import queries
from fairlog.engine.pool import Pool
from fairlog_schemas.events import WorkloadChecked
from fairlog_schemas.parts import Toleration


class CheckRequest(Struct, frozen=True, kw_only=True):
    """A workload whose room is kept until `check` answers, or until `deadline_s`, as `time.time()` counts."""

    pool: str
    check: str
    namespace: str
    name: str
    uid: int
    user: str | None
    cluster_queue: str
    payload: bytes
    pod_sets: tuple[Pods, ...]
    deadline_s: float

    @property
    def workload(self) -> str:
        return f"{self.namespace}/{self.name}"

    def ready(
        self,
        message: str | None = None,
        *,
        node_selector: Mapping[str, str] | None = None,
        tolerations: Iterable[Toleration] = (),
    ) -> WorkloadChecked:
        return self._answer(
            state="ready", message=message, node_selector=dict(node_selector or {}), tolerations=tuple(tolerations)
        )

    def retry(self, message: str | None = None, *, back_off_s: int | None = None) -> WorkloadChecked:
        return self._answer(state="retry", message=message, back_off_s=back_off_s)

    def rejected(self, message: str | None = None) -> WorkloadChecked:
        return self._answer(state="rejected", message=message)

    def _answer(self, **fields: Any) -> WorkloadChecked:
        return WorkloadChecked(
            pool=self.pool, namespace=self.namespace, name=self.name, uid=self.uid, check=self.check, **fields
        )


class CheckUpdate(Struct, frozen=True, kw_only=True):
    """What has changed for one check, up to entry `seq`. The first holds all that is `awaited`.

    What is `closed` needs no answer any more: it has had one, or has lost its room.
    """

    seq: int
    closed: tuple[CheckRequest, ...] = ()
    awaited: tuple[CheckRequest, ...] = ()


class CheckFollower:
    """A request that comes and goes between two updates is in neither."""

    def __init__(self, pool: Pool, check: str) -> None:
        self._pool = pool
        self._check = check
        self._open: dict[int, tuple[queries.Checking, CheckRequest]] = {}  # by uid

    def update(self, touched: Iterable[queries.Workload]) -> CheckUpdate:
        closed, fresh = [], []
        for workload in touched:
            known, claim = self._open.get(workload.uid), workload.claim
            now = claim if isinstance(claim, queries.Checking) and self._check in claim.awaited else None
            if known and known[0] is not now:
                closed.append(self._open.pop(workload.uid)[1])
            if now is not None and workload.uid not in self._open:
                self._open[workload.uid] = now, self._request(now)
                fresh.append(now)
        awaited = (self._open[claim.workload.uid][1] for claim in sorted(fresh, key=lambda claim: claim.order))
        return CheckUpdate(seq=self._pool.seq, closed=tuple(closed), awaited=tuple(awaited))

    def _request(self, claim: queries.Checking) -> CheckRequest:
        workload = claim.workload
        return CheckRequest(
            pool=self._pool.name,
            check=self._check,
            namespace=workload.namespace,
            name=workload.name,
            uid=workload.uid,
            user=workload.user or None,
            cluster_queue=claim.queue.name,
            payload=bytes(workload.payload),
            pod_sets=pods_of(claim),
            deadline_s=claim.awaited[self._check] / 1000,
        )


async def follow_check(moves: Moves, check: str) -> AsyncGenerator[CheckUpdate, None]:
    async with aclosing(moves):
        pool = (await anext(moves)).pool
        follower = CheckFollower(pool, check)
        yield follower.update(claim.workload for claim in pool.state.checking)
        async for move in moves:
            update = follower.update(move.touched)
            if update.closed or update.awaited:
                yield update
