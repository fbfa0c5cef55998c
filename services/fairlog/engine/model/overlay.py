"""Usage as it would be, laid over the state. The rules ask "what if" here, and so change nothing."""

from __future__ import annotations

from collections.abc import Iterable

from fairlog.engine.model.accounts import UNLIMITED, Account, overflow_change
from fairlog.engine.model.nodes import Node, free_in_both_views
from fairlog.engine.model.shapes import Amounts, Charges, FlavorResource, add_amounts
from fairlog.engine.model.state import State
from fairlog.engine.model.tallies import Tally
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import HELD, RESERVED, Claim


class Overlay:
    """`planned_only` looks past the evictions under way; `empty` supposes that nothing runs or is reserved."""

    def __init__(self, state: State, *, planned_only: bool = False, empty: bool = False) -> None:
        self.state = state
        self.empty = empty
        self.both_views = state.in_transit > 0 and not planned_only and not empty
        self.excluded: tuple[Claim, ...] = ()
        self.on_nodes: dict[Node, Amounts] = {}  # free capacity, where it differs from the node's own
        self.changed_queues: dict[Queue, None] = {}
        self._planned: dict[Account, int] = {}
        self._present: dict[Account, int] = {}
        self._tallies: dict[Tally, Tally] = {}

    def looking_ahead(self) -> Overlay:
        """A fresh overlay of the planned view, without the claims that this one was made without."""
        ahead = Overlay(self.state, planned_only=True).without(self.excluded)
        ahead.on_nodes = {node: node.free for node in self.state.cluster.with_evictions}
        return ahead

    def without(self, claims: Iterable[Claim]) -> Overlay:
        """For a fresh overlay."""
        self.excluded = tuple(claims)
        sums = self.state.sums_of_reservations(self.excluded) if len(self.excluded) > 1 and not self.empty else None
        if sums is None:
            for claim in self.excluded:
                self.add(claim, -1)
        else:
            self.changed_queues = sums.queues.copy()
            self._planned = {account: account.planned - amount for account, amount in sums.by_account.items()}
            if self.both_views:
                self._present = {account: account.present - amount for account, amount in sums.by_account.items()}
        return self

    def add(self, claim: Claim, sign: int) -> None:
        in_present = self.both_views and claim.kind != HELD
        self.add_charges(claim.queue, claim.charges, sign, in_present=in_present)
        self.add_to_caps(claim, sign, in_present=in_present)
        if claim.kind == RESERVED:
            return
        for name, amounts in claim.on_nodes.items():
            node = self.state.cluster.nodes[name]
            if claim.kind == HELD and self.both_views:
                free, leaving = dict(node.free), dict(node.leaving)
                add_amounts(free, amounts, -sign)
                add_amounts(leaving, amounts, -sign)
                self.on_nodes[node] = free_in_both_views(free, leaving)
            else:
                self.add_to_node(node, amounts, sign)

    def add_charges(self, queue: Queue, charges: Charges, sign: int, *, in_present: bool = True) -> None:
        if queue not in self.changed_queues:
            for level in queue.path:
                self.changed_queues[level] = None
        for key, amount in charges.items():
            account = queue.account(key)
            self._add_usage(account, sign * amount, present=False)
            if in_present and self.both_views:
                self._add_usage(account, sign * amount, present=True)

    def add_to_caps(self, claim: Claim, sign: int, *, in_present: bool = False) -> None:
        for level in claim.queue.capped_path:
            self.own_tally(level.planned).add(claim.shape.total, claim.application, sign)
            if in_present:
                self.own_tally(level.present).add(claim.shape.total, claim.application, sign)

    def add_to_node(self, node: Node, amounts: Amounts, times: int) -> None:
        free = self.free_capacity(node).copy()
        add_amounts(free, amounts, -times)
        self.on_nodes[node] = free

    def free_capacity(self, node: Node) -> Amounts:
        """Do not change the result."""
        free = self.on_nodes.get(node)
        if free is not None:
            return free
        return node.allocatable if self.empty else node.free_capacity() if self.both_views else node.free

    def used(self, account: Account) -> int:
        """The account's usage in the planned view."""
        return self._planned.get(account, 0 if self.empty else account.planned)

    def borrowed(self, queue: Queue) -> list[tuple[FlavorResource, int]]:
        """What a queue uses beyond its total, wherever it does."""
        supposed = self._planned
        return [
            (key, over)
            for key, account in queue.accounts.items()
            if (over := (supposed.get(account, account.planned)) - account.total) > 0
        ]

    def borrows(self, account: Account) -> bool:
        return self._planned.get(account, 0 if self.empty else account.planned) > account.total

    def free(self, account: Account) -> int:
        """The quota that the account can still have, its own and borrowed."""
        if account.is_guarantee:
            return UNLIMITED
        if account.parent is None and not self.both_views:
            return account.total - self._planned.get(account, 0 if self.empty else account.planned)
        free = self._free(account, present=False)
        return min(free, self._free(account, present=True)) if self.both_views else free

    def free_at_present(self, account: Account) -> int:
        return self._free(account, present=True)

    def tally(self, real: Tally) -> Tally:
        return self._tallies.get(real) or (Tally() if self.empty else real)

    def own_tally(self, real: Tally) -> Tally:
        """The overlay's copy of a tally, which may be changed."""
        if real not in self._tallies:
            self._tallies[real] = Tally() if self.empty else real.copy()
        return self._tallies[real]

    def _usage(self, account: Account, *, present: bool) -> int:
        if present:
            return self._present.get(account, account.present)
        return self._planned.get(account, 0 if self.empty else account.planned)

    def _add_usage(self, leaf: Account, amount: int, *, present: bool) -> None:
        supposed = self._present if present else self._planned
        account: Account | None = leaf
        while account is not None and amount:
            real = 0 if self.empty else account.present if present else account.planned
            used = supposed[account] = supposed.get(account, real) + amount
            if account.kept:
                amount = overflow_change(used, amount, account.kept)
            account = account.parent

    def _free(self, account: Account, *, present: bool) -> int:
        least = kept_below = 0
        limited = False  # UNLIMITED would do for `least`, but so large a number is slow to compare
        while account.parent is not None:
            if account.borrowing_limit is not None or account.kept:
                used = self._usage(account, present=present)
                if account.borrowing_limit is not None:
                    allowed = kept_below + account.total + account.borrowing_limit - used
                    least, limited = min(least, allowed) if limited else allowed, True
                if account.kept > used:
                    kept_below += account.kept - used
            account = account.parent
        left = kept_below + account.total - self._usage(account, present=present)
        return min(least, left) if limited else left
