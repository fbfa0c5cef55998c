"""Who has what a workload lacks."""

from collections.abc import Callable, Iterable

from fairlog.engine.limits import Shortfall
from fairlog.engine.shapes import WORKLOADS, Cell
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import RUNNING, Claim
from fairlog.explain.results import Holder
from fairlog.explain.situation import Situation
from fairlog.explain.words import MOST_LISTED, moment, quantity

Holdings = list[tuple[Claim, int]]  # the largest first


def under_ceiling(situation: Situation, shortfall: Shortfall) -> Holdings:
    """Those that count toward a limit or a cap."""
    level, resource = shortfall.queue, shortfall.resource
    if shortfall.owner is None:
        claims = level.claims_below()
    else:
        tracker = situation.state.owners.trackers.get(shortfall.owner)
        claims = [claim for claim in (tracker.claims if tracker else ()) if level in claim.queue.path]
    return _ranked(situation, claims, lambda claim: 1 if resource == WORKLOADS else claim.shape.total.get(resource, 0))


def binding_level(situation: Situation, cell: Cell) -> Queue:
    """The lowest queue whose borrowing limit leaves less than its parent has free, or else the root."""
    trial = situation.trial
    for level in situation.queue.path:
        account = level.account(cell)
        if account.parent is not None and account.borrowing_limit is not None:
            kept_free = max(0, account.kept - trial.used(account))
            if trial.free(account) < kept_free + trial.free(account.parent):
                return level
    return situation.queue.root


def of_quota(situation: Situation, cell: Cell) -> Holdings:
    """Work within what its queue lends to nobody is in nobody's way."""

    def in_the_way(claim: Claim) -> int:
        if cell not in claim.cells:
            return 0
        apart = (level.account(cell) for level in claim.queue.path if level not in situation.queue.path)
        return claim.cells[cell] if all(max(each.planned, each.present) > each.kept for each in apart) else 0

    return _ranked(situation, binding_level(situation, cell).claims_below(), in_the_way)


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


def _ranked(situation: Situation, claims: Iterable[Claim], held_by: Callable[[Claim], int]) -> Holdings:
    if situation.emptied:
        return []
    lifted = set(situation.trial.lifted)
    holdings = [(claim, amount) for claim in claims if claim not in lifted and (amount := held_by(claim))]
    return sorted(holdings, key=lambda each: (-each[1], each[0].workload.uid))
