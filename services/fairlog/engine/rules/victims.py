"""What every search for victims shares: the request, the candidates, and taking, giving back and sparing them.

A *policy* (classic or fair) says who may be taken and in which order. A *search* says when enough has been taken.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fairlog.engine.model.accounts import UNLIMITED, Account
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Charges, FlavorResource, Pods
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim, Workload
from fairlog.engine.rules import caps
from fairlog.engine.rules.placement import NodePlacer
from fairlog.engine.rules.topology import Sites


class Request:
    """What victims must make room for. That is a whole workload, or a part of one while its flavors are graded."""

    def __init__(self, workload: Workload, queue: Queue, charges: Charges, displaces: bool) -> None:
        self.workload = workload
        self.queue = queue
        self.charges = charges
        self.displaces = displaces
        self.pod_sets: list[tuple[Pods, NodeFilter]] = []  # that need nodes
        self.with_caps = False
        self.contested: Claim | None = None  # held room that counts as if it had just been admitted


def candidate_order(claim: Claim) -> tuple[int, int]:
    return claim.priority, -claim.order


class VictimSearch:
    """Its overlay is of the planned view, with the request's charges added and the victims so far taken out."""

    def __init__(self, base: Overlay, request: Request) -> None:
        self.request = request
        self.queue = queue = request.queue
        self.overlay = overlay = base.looking_ahead()
        overlay.add_charges(queue, request.charges, 1)
        self.placer = NodePlacer(overlay, request.workload, request.displaces, False)
        self.accounts = [queue.account(key) for key in request.charges]
        self.short = self.short_of_quota()  # a victim must use one of these, and a foreign one's queue borrow one
        self.wanted: list[FlavorResource] = list(request.charges)  # by these the request's source is judged
        self.unborrowed: list[Account] = []  # the queue must end up within its quota in these
        self.last_resorts: set[Queue] = set()  # that have lost a victim to fair sharing's second round
        self.passed_over: set[Queue] = set()  # whose work is no longer offered as candidates
        self.takes = 0
        self.heeds_protection = True  # an explanation asks who would be a victim but for its minimum run time
        self.taken: dict[Claim, str] = {}  # in order, each with the rule that allows it

    def is_enough(self) -> bool:
        for account in self.accounts:
            if self.overlay.free(account) < 0:
                return False
        return self.stays_unborrowed() and self.passes_caps()

    def sites(self) -> Sites | None:
        """The nodes for the request's pod sets, once the victims have gone."""
        return {}

    def take(self, claim: Claim, rule: str) -> None:
        self.taken[claim] = rule
        self.takes += 1
        self.suppose(claim, -1)

    def give_back(self, claim: Claim) -> None:
        del self.taken[claim]
        self.suppose(claim, 1)

    def give_all_back(self) -> None:
        for claim in list(self.taken):
            self.give_back(claim)

    def spare(self) -> None:
        """Put victims back, last first, while what remains is still enough."""
        for claim, rule in reversed(list(self.taken.items())):
            self.give_back(claim)
            if not self.is_enough():
                self.take(claim, rule)

    def suppose(self, claim: Claim, sign: int) -> None:
        self.overlay.add_charges(claim.queue, claim.charges, sign)
        if self.request.with_caps:
            self.overlay.add_to_caps(claim, sign)

    def short_of_quota(self) -> list[FlavorResource]:
        return [key for key in self.request.charges if self.overlay.free(self.queue.account(key)) < 0]

    def passes_caps(self) -> bool:
        return not self.request.with_caps or caps.passes(self.overlay, self.request.workload, self.queue)

    def stays_unborrowed(self) -> bool:
        return not self.unborrowed or not any(self.overlay.borrows(account) for account in self.unborrowed)

    def borrows(self, queue: Queue, keys: list[FlavorResource]) -> bool:
        for key in keys:
            account = queue.accounts.get(key)
            if account is not None and self.overlay.borrows(account):
                return True
        return False

    def borrowers(self) -> list[Queue]:
        """The other active ClusterQueues that borrow something short, if the policy reclaims."""
        queues = self.queues_in_reach() if self.queue.reclaims else ()
        return [each for each in queues if each.active and each is not self.queue and self.borrows(each, self.short)]

    def candidates(self, queue: Queue, below_priority: int = UNLIMITED) -> Iterator[Claim]:
        """The work of one queue that the preemptor's policy reaches and that uses something short, in order."""
        workload, short = self.request.workload, self.short
        if queue is self.queue:
            if not queue.evicts_own:
                return
            below_priority = workload.priority + queue.evicts_equals
        elif self.queue.policy.preemption.reclaim == "LowerPriority":
            below_priority = min(below_priority, workload.priority)
        if self.queue.fence is not None and self.queue.fence not in queue.path:
            return
        for claim in self.work_in_reach(queue, below_priority):
            if queue in self.passed_over:
                return
            if queue.min_runtime_ms and self.heeds_protection and self.overlay.state.is_protected(claim):
                continue
            for key in short:
                if key in claim.charges:
                    if queue is not self.queue or claim.workload.rank > workload.rank:
                        yield claim
                    break

    def queues_in_reach(self) -> Iterable[Queue]:
        return self.queue.root.subtree()

    def work_in_reach(self, queue: Queue, below_priority: int) -> Iterable[Claim]:
        running = self.overlay.state.claims[queue].running().lowest_first(below_priority)
        contested = self.request.contested
        if contested is None or contested.queue is not queue or contested.priority >= below_priority:
            return running
        return sorted([*running, contested], key=candidate_order)
