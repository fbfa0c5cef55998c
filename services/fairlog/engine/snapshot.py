"""A pool's live state as bytes, and back. Totals and indexes are left out, and made again from the claims."""

from __future__ import annotations

from operator import attrgetter
from typing import Final

import msgspec
from msgspec import Raw, Struct

from fairlog.engine.apply.books import book
from fairlog.engine.apply.configuration import apply_config, sync_queue
from fairlog.engine.apply.dependencies import link
from fairlog.engine.apply.lines import join_route, move_to_line, note_emptiness
from fairlog.engine.apply.metering import sync_metering
from fairlog.engine.model.budgets import Budget
from fairlog.engine.model.recent_usage import RecentUsage
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import QueueId
from fairlog.engine.model.versions import Rules
from fairlog.engine.model.workloads import Attempt, Checking, Claim, Workload
from fairlog.engine.saved import (
    Counters,
    Progress,
    SavedBudget,
    SavedChecks,
    SavedClaim,
    SavedUsage,
    SavedWorkload,
    Snapshot,
    Status,
    Versioned,
)
from fairlog.engine.threads import let_other_threads_run
from fairlog.errors import FairlogError
from fairlog_schemas.codec import decoder, encode
from fairlog_schemas.events import WorkloadArrival
from fairlog_schemas.parts import PodSet

VERSION = 2


class SnapshotError(FairlogError):
    """The snapshot is damaged, or of another version. The ledger has all that it held."""


_SNAPSHOT = decoder(Snapshot)
_POD_SETS = decoder(tuple[PodSet, ...])
_PROGRESS: Final = attrgetter(*Progress.__struct_fields__)
_CHECKS: Final = attrgetter(*SavedChecks.__struct_fields__)
_STATUS: Final = attrgetter(*Status.__struct_fields__)
_COUNTERS: Final = attrgetter(*Counters.__struct_fields__)


def dump(name: str, head: str, state: State) -> bytes:
    """Equal states give equal bytes."""
    shapes: dict[bytes, int] = {}
    workloads = [_dump_workload(state.by_uid[uid], shapes) for uid in sorted(state.by_uid)]
    return encode(
        Snapshot(
            version=VERSION,
            pool=name,
            head=head,
            rules=state.rules.version,
            counters=Counters(*_COUNTERS(state)),
            ids=[(event_id, state.seq_of_id[event_id]) for event_id in state.ids],
            config=state.catalog.events(everything=True),
            draining=[queue.policy for _, queue in sorted(state.queues.items()) if queue.deleted],
            created=[(key, state.empty_since_ms.get(key)) for key in sorted(state.catalog.created)],
            shapes=[Raw(key) for key in shapes],
            workloads=workloads,
            outcomes=dict(state.outcomes),
            budgets={name: _dump_budget(budget) for name, budget in sorted(state.budgets.by_name.items())},
            open_windows=[name for name, window in state.windows.items() if window.is_open],
            recent_usage=None if state.recent_usage is None else _dump_usage(state.recent_usage),
            setters=sorted(state.setters.items()),
        )
    )


def load(data: bytes, state: State) -> tuple[str, str]:
    """Fill an empty state, and return the pool's name and head."""
    try:
        if (version := msgspec.json.decode(data, type=Versioned).version) != VERSION:
            raise SnapshotError(f"the snapshot is of version {version}, and this fairlog reads {VERSION}")
        snapshot = _SNAPSHOT.decode(data)
    except msgspec.DecodeError as error:
        raise SnapshotError(f"the snapshot is damaged: {error}") from None
    state.rules = Rules(snapshot.rules)
    _copy(snapshot.counters, state)
    for event_id, seq in snapshot.ids:
        state.remember_id(event_id, seq)
    for event in (*snapshot.draining, *snapshot.config):
        apply_config(state, event)
    _load_history(state, snapshot)
    shapes = [state.metering.shape_of(_POD_SETS.decode(raw)) for raw in snapshot.shapes]
    for saved in snapshot.workloads:
        workload = Workload(saved.arrival, shapes[saved.shape], saved.uid, saved.arrival.priority, saved.submitted_ms)
        _load_workload(state, workload, saved)
    for spec in snapshot.draining:
        key: QueueId = ("cluster_queue", spec.name)
        limits = state.catalog.limits.get(key)  # set since the deletion, for a queue to come
        state.catalog.put_queue(key, None)
        sync_queue(state, key)
        if limits is not None:
            apply_config(state, limits)
    sync_metering(state)
    for key, since_ms in snapshot.created:
        state.catalog.created[key] = True
        if since_ms is not None:
            state.empty_since_ms[key] = since_ms
        note_emptiness(state, key)
    return snapshot.pool, snapshot.head


def _dump_budget(budget: Budget) -> SavedBudget:
    settled, carried = dict(sorted(budget.settled.items())), dict(sorted(budget.carried.items()))
    return SavedBudget(budget.since_ms, budget.period_end_ms, settled, carried, budget.carried_from_ms)


def _dump_usage(usage: RecentUsage) -> SavedUsage:
    sums = [(key, dict(sorted(usage.sums[key].items()))) for key in sorted(usage.sums)]
    return SavedUsage(usage.as_of_ms, usage.scale, sums)


def _load_history(state: State, snapshot: Snapshot) -> None:
    state.outcomes.update(snapshot.outcomes)
    state.setters.update(snapshot.setters)
    for name, budget in snapshot.budgets.items():
        _copy(budget, state.budgets.by_name[name])
    for name in snapshot.open_windows:
        state.windows[name].is_open = True
    if (usage := state.recent_usage) is not None and (saved := snapshot.recent_usage) is not None:
        usage.as_of_ms, usage.scale, usage.sums = saved.as_of_ms, saved.scale, dict(saved.sums)


def _dump_claim(claim: Claim) -> SavedClaim:
    moved = claim.levels if isinstance(claim, Attempt) and claim.levels != claim.queue.levels else None
    checks = SavedChecks(*_CHECKS(claim)) if isinstance(claim, Checking) else None
    return SavedClaim(claim.kind, claim.queue.name, claim.group, claim.assignments, claim.account, moved, checks)


def _dump_workload(workload: Workload, shapes: dict[bytes, int]) -> SavedWorkload:
    let_other_threads_run()
    attempt = workload.attempt
    claim = attempt or workload.claim
    return SavedWorkload(
        workload.uid,
        workload.submitted_ms,
        shapes.setdefault(workload.shape.key, len(shapes)),
        WorkloadArrival(
            namespace=workload.namespace,
            name=workload.name,
            queue=workload.queue or None,
            user=workload.user or None,
            groups=workload.groups,
            account=workload.account,
            tags=workload.tags,
            application=workload.application,
            priority=workload.priority,
            max_runtime_s=workload.max_runtime_s,
            max_attempts=workload.max_attempts,
            eviction_grace_s=workload.eviction_grace_s,
            executor=workload.executor,
            payload=workload.payload,
        ),
        Status(*_STATUS(workload)),
        None if workload.queued_in is None else workload.queued_in.name,
        sorted(workload.avoid_nodes),
        None if claim is None else _dump_claim(claim),
        None if attempt is None else Progress(*_PROGRESS(attempt)),
    )


def _load_workload(state: State, workload: Workload, saved: SavedWorkload) -> None:
    _copy(saved.status, workload)
    if saved.avoid_nodes:
        workload.avoid_nodes = frozenset(saved.avoid_nodes)
    state.workloads[workload.key] = state.by_uid[workload.uid] = workload
    if saved.claim is not None:
        made_of = (saved.claim.kind, workload, state.queues["cluster_queue", saved.claim.cluster_queue])
        claim: Claim
        if saved.claim.checks is not None:
            claim = workload.claim = Checking(*made_of, saved.claim.assignments)
            _copy(saved.claim.checks, claim)
        elif saved.progress is None:
            claim = workload.claim = Claim(*made_of, saved.claim.assignments)
        else:
            claim = workload.attempt = Attempt(*made_of, saved.claim.assignments)
            workload.attempt.levels = saved.claim.levels or claim.queue.levels
            _copy(saved.progress, claim)
        claim.group, claim.account = saved.claim.group, saved.claim.account
        workload.shape = claim.shape
        book(state, claim, 1)
    link(state, workload)
    join_route(state, workload)
    move_to_line(state, workload, None if saved.queued_in is None else state.queues["cluster_queue", saved.queued_in])


def _copy(source: Struct, target: object) -> None:
    for field in source.__struct_fields__:
        setattr(target, field, getattr(source, field))
