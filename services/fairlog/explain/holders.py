"""Who has what a workload lacks."""

from collections.abc import Iterable

from fairlog.engine.queries import RUNNING, WORKLOADS, Blocked, Claim, Diagnosis, Queue
from fairlog.explain.results import Holder
from fairlog.explain.words import MOST_LISTED, moment, quantity

Holdings = list[tuple[Claim, int]]  # the largest first


def of(diagnosis: Diagnosis, blocked: Blocked) -> Holdings:
    """Those that count toward a limit or a cap, or have the quota. What a queue lends to nobody is in nobody's way."""
    state, level = diagnosis.state, blocked.level or binding_level(diagnosis, blocked)
    if diagnosis.emptied:
        return []
    if blocked.owner is None:
        claims = [claim for claim in state.claims_below(level) if _is_in_the_way(diagnosis, blocked, claim)]
    else:
        tracker = state.owners.trackers.get(blocked.owner)
        claims = [claim for claim in (tracker.claims if tracker else ()) if level in claim.queue.path]
    excluded = set(diagnosis.overlay.excluded)
    holdings = [(claim, amount) for claim in claims if claim not in excluded and (amount := blocked.held_by(claim))]
    return sorted(holdings, key=lambda each: (-each[1], each[0].workload.uid))


def binding_level(diagnosis: Diagnosis, quota: Blocked) -> Queue:
    """The lowest queue whose borrowing limit leaves less than its parent has free, or else the root."""
    overlay = diagnosis.overlay
    for level in diagnosis.queue.path:
        account = level.account(quota.flavor_resource)
        if account.parent is not None and account.borrowing_limit is not None:
            kept_free = max(0, account.kept - overlay.used(account))
            if overlay.free(account) < kept_free + overlay.free(account.parent):
                return level
    return diagnosis.queue.root


def shown(holdings: Holdings, resources: Iterable[str]) -> tuple[Holder, ...]:
    """The first few, each with what it has of these resources, or of all where workloads are what is counted."""
    wanted = set(resources)
    return tuple(
        Holder(
            workload=claim.workload.key,
            user=claim.workload.user or None,
            cluster_queue=claim.queue.name,
            state=claim.workload.phase.value if claim.kind == RUNNING else claim.kind,
            holds={
                name: quantity(name, amount)
                for name, amount in claim.shape.total.items()
                if name in wanted or WORKLOADS in wanted
            },
            until=None if claim.end_ms is None else moment(claim.end_ms),
        )
        for claim, _ in holdings[:MOST_LISTED]
    )


def _is_in_the_way(diagnosis: Diagnosis, blocked: Blocked, claim: Claim) -> bool:
    if blocked.flavor is None or not blocked.held_by(claim):
        return True
    apart = (level.account(blocked.flavor_resource) for level in claim.queue.path if level not in diagnosis.queue.path)
    return all(max(each.planned, each.present) > each.kept for each in apart)
