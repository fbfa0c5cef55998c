"""The queues whose settings bind a queue, or the work of a user or a group."""

from collections.abc import Iterable, Iterator

from fairlog.audit.subjects import Subject, Touch
from fairlog.audit.tree import Level, Move, QueueTree
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev

KINDS_WITH_ANCESTRY = ("queue", "user", "group")
Tie = tuple[str, str]  # a Level that someone's work has gone to, or "group" and a group whose limits it is under


class Ancestry:
    """Show it a pool's whole ledger before you ask, since what was set before the subject came binds it too."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._tree = QueueTree()
        self._entrances: set[Level] = set()  # the queue itself, or those that the work has gone to
        self._limited: set[Subject] = {(subject[0], "*")}  # whose limits the work is under
        self._levels: set[Level] = set()
        self._left_at: dict[Level, int] = {}
        self._reshaped(0)

    def note(self, seq: int, moves: list[Move], ties: Iterable[Tie]) -> None:
        """An entry's. One that has no move and no new tie may be left out."""
        for kind, name in ties:
            if kind == "group":
                self._limited.add(("group", name))
            else:
                self._entrances.add((kind, name))
        for move in moves:
            self._tree.note(move)
        if moves or self._entrances - self._levels:
            self._reshaped(seq)

    def is_bound_by(self, touch: Touch, seq: int) -> bool:
        if touch.level is None or (touch.level not in self._levels and seq > self._left_at.get(touch.level, 0)):
            return False
        is_a_limit = touch.type.startswith("limits.")
        return self._subject[0] == "queue" or not is_a_limit or not self._limited.isdisjoint(touch.subjects)

    def _reshaped(self, seq: int) -> None:
        if self._subject[0] == "queue":
            self._entrances.update(self._tree.named(self._subject[1]))
        levels = {level for entrance in self._entrances for level in self._tree.path(entrance)}
        self._left_at |= dict.fromkeys(self._levels - levels, seq)
        self._levels = levels


def ties_of(subject: Subject, said: ev.Event | dc.AnyDecision | None) -> Iterator[Tie]:
    """Of a user or a group, from an event or a decision that concerns them."""
    kind, name = subject
    if isinstance(said, ev.WorkloadArrival) and name in (said.groups if kind == "group" else [said.user or ""]):
        if said.queue:
            yield "local_queue", f"{said.namespace}/{said.queue}"
        if kind == "user" and said.groups:
            yield from (("group", group) for group in (*said.groups, "*"))
    elif isinstance(said, dc.Placed | dc.Queued | dc.QuotaReserved | dc.Admitted) and said.cluster_queue:
        yield "cluster_queue", said.cluster_queue
