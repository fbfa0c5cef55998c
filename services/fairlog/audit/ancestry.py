"""The queues whose settings bind a queue, or the work of a user or a group."""

from collections.abc import Sequence

from fairlog.audit.subjects import Subject, Touch
from fairlog.audit.tree import Level, QueueTree
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev


class Ancestry:
    """Show it a pool's whole ledger before you ask, since what was set before the subject came binds it too."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._tree = QueueTree()
        self._entrances: set[Level] = set()  # the queue itself, or those that the work has gone to
        self._limited: set[Subject] = {(subject[0], "*")}  # whose limits the work is under
        self._levels: set[Level] = set()
        self._left_at: dict[Level, int] = {}

    def note(self, seq: int, changes: Sequence[ev.Event | dc.AnyDecision]) -> None:
        """An entry's accepted events, and its decisions."""
        is_reshaped = False
        for change in changes:
            is_reshaped |= self._tree.note(change)
        if self._subject[0] == "queue" and (is_reshaped or not self._entrances):
            self._entrances.update(self._tree.named(self._subject[1]))
        if is_reshaped or self._entrances - self._levels:
            levels = {level for entrance in self._entrances for level in self._tree.path(entrance)}
            self._left_at |= dict.fromkeys(self._levels - levels, seq)
            self._levels = levels

    def note_own(self, said: ev.Event | dc.AnyDecision | None) -> None:
        """An event or a decision that concerns the subject. Call it before `note`."""
        kind, name = self._subject
        if kind == "queue":
            return
        if isinstance(said, ev.WorkloadArrival) and name in (said.groups if kind == "group" else [said.user or ""]):
            if said.queue:
                self._entrances.add(("local_queue", f"{said.namespace}/{said.queue}"))
            if kind == "user" and said.groups:
                self._limited.update(("group", group) for group in (*said.groups, "*"))
        if isinstance(said, dc.Placed | dc.Queued | dc.QuotaReserved | dc.Admitted) and said.cluster_queue:
            self._entrances.add(("cluster_queue", said.cluster_queue))

    def is_bound_by(self, touch: Touch, seq: int) -> bool:
        if touch.level is None or (touch.level not in self._levels and seq > self._left_at.get(touch.level, 0)):
            return False
        is_a_limit = touch.type.startswith("limits.")
        return self._subject[0] == "queue" or not is_a_limit or not self._limited.isdisjoint(touch.subjects)
