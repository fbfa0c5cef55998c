"""Usage as it would be, laid over the state. Deciding asks "what if" here, and so changes nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from fairlog.engine.accounts import UNLIMITED, Account, overflow_change
from fairlog.engine.limits import Shortfall, exceeded
from fairlog.engine.nodes import Node, room_in_both_views
from fairlog.engine.shapes import Amounts, Cell, add_amounts
from fairlog.engine.tallies import Tally
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import HELD, RESERVED, Claim, Workload

if TYPE_CHECKING:
    from fairlog.engine.state import State


class Trial:
    """`planned_only` looks past the evictions under way; `empty` supposes that nothing runs.

    What fits a trial with an `also` must fit that one's quota and caps too.
    """

    __slots__ = ("_both_views", "_planned", "_present", "_tallies", "also", "empty", "lifted", "rooms", "state")

    def __init__(self, state: State, *, planned_only: bool = False, empty: bool = False) -> None:
        self.state = state
        self.empty = empty
        self.also: Trial | None = None
        self.lifted: tuple[Claim, ...] = ()
        self.rooms: dict[Node, Amounts] = {}  # where they differ from the nodes' own
        self._both_views = bool(state.in_transit) and not planned_only and not empty
        self._planned: dict[Account, int] = {}
        self._present: dict[Account, int] = {}
        self._tallies: dict[Tally, Tally] = {}

    def looking_ahead(self) -> Trial:
        """A fresh trial of the planned view, without the claims that this one was made without."""
        ahead = Trial(self.state, planned_only=True).without(self.lifted)
        ahead.rooms = {node: node.free for node in self.state.cluster.with_evictions}
        return ahead

    def without(self, claims: Iterable[Claim]) -> Trial:
        self.lifted = tuple(claims)
        for claim in self.lifted:
            self.add(claim, -1)
        return self

    def add(self, claim: Claim, sign: int) -> None:
        in_present = self._both_views and claim.kind != HELD
        self.add_cells(claim.queue, claim.cells, sign, in_present=in_present)
        self.add_to_caps(claim, sign, in_present=in_present)
        if claim.kind == RESERVED:
            return
        for name, amounts in claim.on_nodes.items():
            node = self.state.cluster.nodes[name]
            if claim.kind == HELD and self._both_views:
                free, leaving = dict(node.free), dict(node.leaving)
                add_amounts(free, amounts, -sign)
                add_amounts(leaving, amounts, -sign)
                self.rooms[node] = room_in_both_views(free, leaving)
            else:
                self.take_room(node, amounts, sign)

    def add_cells(self, queue: Queue, cells: Mapping[Cell, int], sign: int, *, in_present: bool = True) -> None:
        for cell, amount in cells.items():
            account = queue.account(cell)
            self._add_usage(account, sign * amount, present=False)
            if in_present and self._both_views:
                self._add_usage(account, sign * amount, present=True)

    def add_to_caps(self, claim: Claim, sign: int, *, in_present: bool = False) -> None:
        for level in claim.queue.capped_path:
            for tally in (level.planned, level.present) if in_present else (level.planned,):
                if tally not in self._tallies:
                    self._tallies[tally] = Tally() if self.empty else tally.copy()
                self._tallies[tally].add(claim, sign)

    def take_room(self, node: Node, amounts: Amounts, times: int) -> None:
        room = dict(self.room(node))
        add_amounts(room, amounts, -times)
        self.rooms[node] = room

    def room(self, node: Node) -> Amounts:
        room = self.rooms.get(node)
        if room is not None:
            return room
        return node.room() if self._both_views else node.free

    def used(self, account: Account) -> int:
        """In the planned view."""
        real = 0 if self.empty else account.planned
        return self._planned.get(account, real) if self._planned else real

    def borrows(self, account: Account) -> bool:
        return self.used(account) > account.total

    def free(self, account: Account) -> int:
        if account.is_guarantee:
            return UNLIMITED
        free = self._free(account, present=False)
        if self._both_views:
            free = min(free, self._free(account, present=True))
        return free if self.also is None else min(free, self.also.free(account))

    def free_at_present(self, account: Account) -> int:
        return self._free(account, present=True)

    def fits(self, queue: Queue, cells: Mapping[Cell, int]) -> bool:
        return all(amount <= self.free(queue.account(cell)) for cell, amount in cells.items())

    def source(self, queue: Queue, cells: Mapping[Cell, int]) -> Queue:
        """The lowest queue on the path that would borrow in none of the cells with them added, or the root."""
        if queue.parent is None:
            return queue
        added = [(queue.account(cell), amount) for cell, amount in cells.items()]
        for level in queue.path[:-1]:
            if all(self.used(account) + amount <= account.total for account, amount in added):
                return level
            added = [
                (account.parent or account, overflow_change(self.used(account) + amount, amount, account.kept))
                for account, amount in added
            ]
        return queue.root

    def tally(self, real: Tally) -> Tally:
        return self._tallies.get(real) or (Tally() if self.empty else real)

    def height(self, queue: Queue, cell: Cell, amount: int) -> int:
        """That of the source of one cell."""
        return self.height_from(queue, queue.account(cell), amount)

    def height_from(self, queue: Queue, account: Account, amount: int) -> int:
        while queue.parent is not None and account.parent is not None:
            used = self.used(account) + amount
            if used <= account.total:
                break
            amount = overflow_change(used, amount, account.kept)
            queue, account = queue.parent, account.parent
        return queue.height

    def exceeded_caps(self, workload: Workload, queue: Queue) -> Iterator[Shortfall]:
        for level in queue.capped_path:
            for tally in (level.planned, level.present) if self._both_views else (level.planned,):
                yield from exceeded(level, None, level.cap, self.tally(tally), workload, queue, False)
        if self.also is not None:
            yield from self.also.exceeded_caps(workload, queue)

    def passes_caps(self, workload: Workload, queue: Queue) -> bool:
        return not queue.capped_path or next(self.exceeded_caps(workload, queue), None) is None

    def _usage(self, account: Account, *, present: bool) -> int:
        if not present:
            return self.used(account)
        return self._present.get(account, account.present) if self._present else account.present

    def _add_usage(self, leaf: Account, amount: int, *, present: bool) -> None:
        supposed = self._present if present else self._planned
        account: Account | None = leaf
        while account is not None and amount:
            used = supposed[account] = self._usage(account, present=present) + amount
            if account.kept:
                amount = overflow_change(used, amount, account.kept)
            account = account.parent

    def _free(self, account: Account, *, present: bool) -> int:
        least = kept_below = 0
        limited = False  # UNLIMITED would do for `least`, but so large a number is slow to compare
        while account.parent is not None:
            used = self._usage(account, present=present)
            if account.borrowing_limit is not None:
                allowed = kept_below + account.total + account.borrowing_limit - used
                least, limited = min(least, allowed) if limited else allowed, True
            if account.kept > used:
                kept_below += account.kept - used
            account = account.parent
        left = kept_below + account.total - self._usage(account, present=present)
        return min(least, left) if limited else left
