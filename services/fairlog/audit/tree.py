"""Which queue lies in which, as a ledger tells it."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev

Level = tuple[str, str]  # "cohort", "cluster_queue" or "local_queue", and the name; a LocalQueue's is namespace/name
_MOVING = {ev.CohortSet, ev.ClusterQueueSet, ev.LocalQueueSet, dc.QueueCreated}
_MOVING |= {ev.CohortDeleted, ev.ClusterQueueDeleted, ev.LocalQueueDeleted, dc.QueueRemoved}


class Move(NamedTuple):
    level: Level
    parent: Level | None
    is_gone: bool = False


class QueueTree(Struct):
    """`parents` are by kind, and then by name."""

    parents: dict[str, dict[str, Level | None]] = {}

    def note(self, move: Move) -> None:
        of_kind = self.parents.setdefault(move.level[0], {})
        if move.is_gone:
            of_kind.pop(move.level[1], None)
        else:
            of_kind[move.level[1]] = move.parent

    def named(self, name: str) -> list[Level]:
        """A LocalQueue may be named without its namespace."""
        local = [each for each in self.parents.get("local_queue", ()) if name in (each, each.partition("/")[2])]
        return [("cohort", name), ("cluster_queue", name), *(("local_queue", each) for each in local)]

    def path(self, level: Level) -> list[Level]:
        """From it up to its root."""
        path = [level]
        while (above := self.parents.get(path[-1][0], {}).get(path[-1][1])) and above not in path:
            path.append(above)
        return path


def moves_in(changes: Iterable[ev.Event | dc.AnyDecision]) -> list[Move]:
    """Of accepted events, and of decisions."""
    return [_move(change) for change in changes if type(change) in _MOVING]


def _move(change: ev.Event | dc.AnyDecision) -> Move:
    match change:
        case ev.CohortSet(parent=above) | ev.ClusterQueueSet(cohort=above) | dc.QueueCreated(parent=above):
            return Move(_level(change), ("cohort", above) if above else None)
        case ev.LocalQueueSet():
            return Move(_level(change), ("cluster_queue", change.cluster_queue))
    return Move(_level(change), None, is_gone=True)


def level_of(event: ev.Event) -> Level | None:
    """The queue that it sets, deletes or limits."""
    if isinstance(event, ev.LimitsSet | ev.LimitsDeleted):
        return ("cohort", event.cohort) if event.cohort else ("cluster_queue", event.cluster_queue or "")
    kind, name = ev.type_of(event).partition(".")[0], getattr(event, "name", "")
    if isinstance(event, ev.LocalQueueSet | ev.LocalQueueDeleted):
        return kind, f"{event.namespace}/{name}"
    return (kind, name) if kind in ("cohort", "cluster_queue") else None


def _level(change: ev.Event | dc.AnyDecision) -> Level:
    if isinstance(change, dc.QueueCreated | dc.QueueRemoved):
        return change.kind, change.name
    return (isinstance(change, ev.Event) and level_of(change)) or ("", "")
