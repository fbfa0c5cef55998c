"""The quota algebra: one account for each flavor and resource of each queue."""

from __future__ import annotations

from typing import Final

UNLIMITED: Final = 1 << 200


class Account:
    """`total` is its nominal quota and what its children lend it; `kept` is the part that it lends to nobody.

    `planned` and `present` are its usage in the two views of `Claim`. A cohort's usage is what its children use
    beyond what they keep.
    """

    __slots__ = (
        "attempts", "borrowing_limit", "from_children", "is_guarantee", "kept", "lending_limit", "nominal", "parent",
        "planned", "present", "total",
    )  # fmt: skip

    def __init__(self, parent: Account | None, *, is_guarantee: bool) -> None:
        self.parent = parent
        self.is_guarantee = is_guarantee
        self.nominal = 0
        self.borrowing_limit: int | None = None
        self.lending_limit: int | None = None
        self.from_children = 0
        self.total = 0
        self.kept = 0
        self.planned = 0
        self.present = 0
        self.attempts = 0  # a ClusterQueue's that use it and could be victims

    @property
    def is_idle(self) -> bool:
        limited = self.borrowing_limit is not None or self.lending_limit is not None
        return not (limited or self.total or self.planned or self.present)

    def add_usage(self, planned: int, present: int) -> None:
        account: Account | None = self
        while account is not None:
            account.planned += planned
            account.present += present
            if account.kept:
                planned = overflow_change(account.planned, planned, account.kept)
                present = overflow_change(account.present, present, account.kept)
            account = account.parent

    def set_quota(self, nominal: int, borrowing_limit: int | None, lending_limit: int | None) -> None:
        parent = self.parent
        self.move_to(None)
        self.nominal, self.borrowing_limit, self.lending_limit = nominal, borrowing_limit, lending_limit
        self._derive()
        self.move_to(parent)

    def move_to(self, parent: Account | None) -> None:
        if self.parent is not None:
            self.parent._absorb(*(-amount for amount in self._passed_up()))
        self.parent = parent
        if parent is not None:
            parent._absorb(*self._passed_up())

    def _passed_up(self) -> tuple[int, int, int]:
        return self.total - self.kept, max(0, self.planned - self.kept), max(0, self.present - self.kept)

    def _absorb(self, quota: int, planned: int, present: int) -> None:
        before = self._passed_up()
        self.from_children += quota
        self.planned += planned
        self.present += present
        self._derive()
        if self.parent is not None:
            self.parent._absorb(*(new - old for new, old in zip(self._passed_up(), before, strict=True)))

    def _derive(self) -> None:
        # A cohort's guarantee includes its children's, whereas its quota adds to theirs.
        self.total = max(self.nominal, self.from_children) if self.is_guarantee else self.nominal + self.from_children
        self.kept = 0 if self.lending_limit is None else max(0, self.total - self.lending_limit)


def overflow_change(used_after: int, added: int, kept: int) -> int:
    """How much of a change of usage reaches the parent."""
    return max(0, used_after - kept) - max(0, used_after - added - kept)
