"""What each user and group holds."""

from typing import Final

from fairlog.engine.model.allowances import Owner
from fairlog.engine.model.tallies import Application, Tally
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim

_NOTHING: Final = Tally()


class Tracker:
    """What one user or group holds, at each queue on the paths of its work. It exists while it holds something."""

    __slots__ = ("_levels", "claims")

    def __init__(self) -> None:
        self.claims: dict[Claim, None] = {}
        self._levels: dict[Queue, Tally] | None = None

    @property
    def levels(self) -> dict[Queue, Tally]:
        """Added up when first asked for, and kept up from then on. A scheduler asks only where there are limits."""
        if self._levels is None:
            self._levels = {}
            for claim in self.claims:
                _add_on_path(self._levels, claim, 1)
        return self._levels

    def add(self, claim: Claim, sign: int) -> None:
        if sign > 0:
            self.claims[claim] = None
        else:
            del self.claims[claim]
        if self._levels is not None:
            _add_on_path(self._levels, claim, sign)


def _add_on_path(levels: dict[Queue, Tally], claim: Claim, sign: int) -> None:
    for queue in claim.queue.path:
        tally = levels.get(queue)
        if tally is None:
            tally = levels[queue] = Tally()
        tally.add(claim.shape.total, claim.application, sign)
        if not tally.amounts:
            del levels[queue]


class Owners:
    def __init__(self) -> None:
        self.trackers: dict[Owner, Tracker] = {}
        self.applications: dict[Application, dict[Claim, None]] = {}

    def add(self, claim: Claim, sign: int) -> None:
        for owner in owners_of(claim.workload.user, claim.group):
            tracker = self.trackers.get(owner)
            if tracker is None:
                tracker = self.trackers[owner] = Tracker()
            tracker.add(claim, sign)
            if not tracker.claims:
                del self.trackers[owner]
        if claim.application is not None:
            members = self.applications.setdefault(claim.application, {})
            if sign > 0:
                members[claim] = None
            else:
                del members[claim]
                if not members:
                    del self.applications[claim.application]

    def tally(self, owner: Owner, queue: Queue) -> Tally:
        tracker = self.trackers.get(owner)
        return _NOTHING if tracker is None else tracker.levels.get(queue, _NOTHING)


def owners_of(user: str, group: str | None) -> tuple[Owner, ...]:
    return (("user", user),) if group is None else (("user", user), ("group", group))
