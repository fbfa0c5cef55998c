"""What a rule answers when a workload can do something now: start, preempt or reserve."""

from collections.abc import Sequence
from typing import Final

from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Charges
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim, Workload
from fairlog_schemas.decisions import Assignment

RESERVING_HEIGHT: Final = 1 << 800  # above every height and share key: any admission goes before a reservation
_NO_VICTIMS: Final[dict[Claim, str]] = {}


class Nomination:
    def __init__(
        self, workload: Workload, queue: Queue, height: int, assignments: tuple[Assignment, ...], charges: Charges
    ) -> None:
        self.workload = workload
        self.rank = workload.rank
        self.queue = queue
        self.height = height  # how far up the tree it borrows
        self.assignments = assignments
        self.charges = charges
        self.reserves = height == RESERVING_HEIGHT
        self.victims = _NO_VICTIMS  # each with the rule that allows its eviction
        self.displaced: Sequence[Claim] = ()  # others' reservations that must end
        self.overlay: Overlay | None = None  # usage with its charges added, once shares are compared
