"""Which queue lies in which, as a ledger tells it."""

from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev

Level = tuple[str, str]  # "cohort", "cluster_queue" or "local_queue", and the name; a LocalQueue's is namespace/name


class QueueTree:
    """Tell it of each accepted event and each decision."""

    def __init__(self) -> None:
        self._parents: dict[Level, Level | None] = {}

    def note(self, change: ev.Event | dc.AnyDecision) -> bool:
        """Whether it was about the tree."""
        match change:
            case ev.CohortSet(parent=above) | ev.ClusterQueueSet(cohort=above) | dc.QueueCreated(parent=above):
                self._parents[_level(change)] = ("cohort", above) if above else None
            case ev.LocalQueueSet():
                self._parents[_level(change)] = ("cluster_queue", change.cluster_queue)
            case ev.CohortDeleted() | ev.ClusterQueueDeleted() | ev.LocalQueueDeleted() | dc.QueueRemoved():
                self._parents.pop(_level(change), None)
            case _:
                return False
        return True

    def __contains__(self, level: Level) -> bool:
        return level in self._parents

    def named(self, name: str) -> list[Level]:
        """A LocalQueue may be named without its namespace."""
        local = [one for one in self._parents if one[0] == "local_queue" and name in (one[1], one[1].partition("/")[2])]
        return [("cohort", name), ("cluster_queue", name), *local]

    def path(self, level: Level) -> list[Level]:
        """From it up to its root."""
        path = [level]
        while (above := self._parents.get(path[-1])) and above not in path:
            path.append(above)
        return path


def level_of(event: ev.Event) -> Level | None:
    """The queue that it sets, deletes or limits."""
    if isinstance(event, ev.LimitsSet | ev.LimitsDeleted):
        return ("cohort", event.cohort) if event.cohort else ("cluster_queue", event.cluster_queue or "")
    kind, name = ev.type_of(event).partition(".")[0], getattr(event, "name", "")
    if isinstance(event, ev.LocalQueueSet | ev.LocalQueueDeleted):
        return kind, f"{event.namespace}/{name}"
    return (kind, name) if kind in ("cohort", "cluster_queue") else None


def _level(change: ev.Event | dc.QueueCreated | dc.QueueRemoved) -> Level:
    return (level_of(change) or ("", "")) if isinstance(change, ev.Event) else (change.kind, change.name)
