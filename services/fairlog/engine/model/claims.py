"""The claims of each queue, in the orders in which the rules ask for them."""

from collections.abc import Iterator

from fairlog.engine.model.accounts import Account
from fairlog.engine.model.endings import Endings
from fairlog.engine.model.shapes import WORKLOADS, FlavorResource
from fairlog.engine.model.workloads import CHECKING, RUNNING, Claim


class Bucket:
    """The claims of one priority, with their totals per flavor resource, per resource and under `WORKLOADS`."""

    __slots__ = ("claims", "in_order", "totals")

    def __init__(self) -> None:
        self.claims: dict[Claim, None] = {}
        self.in_order = True
        self.totals: dict[FlavorResource | str, int] = {}


class PriorityIndex:
    __slots__ = ("_last_order", "buckets")

    def __init__(self) -> None:
        self.buckets: dict[int, Bucket] = {}
        self._last_order = 0

    def add(self, claim: Claim, sign: int) -> None:
        bucket = self.buckets.get(claim.priority)
        if bucket is None:
            bucket = self.buckets[claim.priority] = Bucket()
        totals = bucket.totals
        for key, amount in claim.charges.items():
            totals[key] = totals.get(key, 0) + sign * amount
        for resource, amount in claim.shape.total.items():
            totals[resource] = totals.get(resource, 0) + sign * amount
        totals[WORKLOADS] = totals.get(WORKLOADS, 0) + sign
        if sign < 0:
            del bucket.claims[claim]
            if not bucket.claims:
                del self.buckets[claim.priority]
            return
        bucket.claims[claim] = None
        bucket.in_order = bucket.in_order and claim.order > self._last_order
        self._last_order = max(self._last_order, claim.order)

    def below(self, priority: int) -> list[Claim]:
        """In no order."""
        return [claim for other, bucket in self.buckets.items() if other < priority for claim in bucket.claims]

    def lowest_first(self, below_priority: int) -> Iterator[Claim]:
        """Lowest priority first, then the most recently admitted."""
        for priority in sorted(self.buckets):
            if priority >= below_priority:
                return
            bucket = self.buckets[priority]
            if not bucket.in_order:
                bucket.claims = dict.fromkeys(sorted(bucket.claims, key=lambda claim: claim.order))
                bucket.in_order = True
            yield from reversed(bucket.claims)


class ReservationSums:
    """What some reservations add to each account, and the queues on their paths."""

    def __init__(self, reservations: tuple[Claim, ...]) -> None:
        self.queues = {level: None for claim in reservations for level in claim.queue.path}
        self.by_account: dict[Account, int] = {}
        for claim in reservations:
            for key, amount in claim.charges.items():
                account: Account | None = claim.queue.account(key)
                while account is not None:
                    self.by_account[account] = self.by_account.get(account, 0) + amount
                    account = account.parent


class QueueClaims:
    def __init__(self) -> None:
        # A ClusterQueue's.
        self.own: dict[Claim, None] = {}
        self.reservation: Claim | None = None
        self.by_priority: PriorityIndex | None = None  # built when first asked for, and kept up from then on
        # A root's, for its whole tree.
        self.holds: dict[Claim, None] = {}
        self.reservations = PriorityIndex()
        self.endings: Endings | None = None  # likewise built when first asked for

    def running(self) -> PriorityIndex:
        if self.by_priority is None:
            self.by_priority = PriorityIndex()
            for claim in self.own:
                if claim.kind in (RUNNING, CHECKING):
                    self.by_priority.add(claim, 1)
        return self.by_priority
