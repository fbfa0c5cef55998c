"""The work in a picture of a cluster, which lists one job in several forms and is sorted by name."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.jobs import is_running
from fairlog.formats.kubernetes.metadata import metadata, moment_ms, namespace_of
from fairlog.formats.kueue import workloads
from fairlog.formats.statements import Statement
from fairlog_schemas.events import WorkloadSubmitted

_Identity = tuple[str, str, str]  # namespace, kind, name


def distinct_work(items: list[Fields], is_queued: Callable[[Fields], bool]) -> list[Fields]:
    """Each job once, in the order that it had in the cluster: as its Workload, else as its topmost queued owner."""
    represented = {owner for item in items if item.text("kind") == "Workload" for owner in _owners(item)}
    listed = represented | {_identity(item) for item in items if item.text("kind") != "CronJob" and is_queued(item)}
    has_workloads = any(item.text("kind") == "Workload" for item in items)
    kept = []
    for item in items:
        kind, is_live = item.text("kind"), "creationTimestamp" in metadata(item)
        if kind != "Workload" and (_identity(item) in represented or not listed.isdisjoint(_owners(item))):
            continue
        if is_live and kind not in ("Job", "Workload") and (has_workloads or kind == "CronJob"):
            item.warn("", f"skipped: the export's {'Workloads' if has_workloads else 'Jobs'} stand for it")
        else:
            kept.append(item)
    return sorted(kept, key=turn_of)


class HeldWork:
    """Exports that follow each other, as of one namespace each, are one picture, whose work is put in order."""

    def __init__(self) -> None:
        self._held: list[tuple[tuple[bool, int], Statement]] = []

    def passing(self, statements: Iterable[Statement]) -> Iterator[Statement]:
        """Those of one file, less its exported work and what follows that. Any other file releases what is held."""
        if not (isinstance(statements, list) and any(each.turn for each in statements)):
            yield from self.released()
        turn = None
        for statement in statements:
            if turn := statement.turn or turn:
                self._held.append((turn, statement))
                continue
            if isinstance(statement.record.event, WorkloadSubmitted):  # new work goes behind the earlier files'
                yield from self.released()
            yield statement

    def released(self) -> list[Statement]:
        held, self._held = self._held, []
        return [statement for _, statement in sorted(held, key=itemgetter(0))]


def _identity(item: Fields) -> _Identity:
    return namespace_of(item), item.text("kind"), metadata(item).text("name")


def _owners(item: Fields) -> list[_Identity]:
    """A ReplicaSet is named after its Deployment."""
    owners = [(each.text("kind"), each.text("name")) for each in metadata(item).children("ownerReferences")]
    owners += [("Deployment", name.rpartition("-")[0]) for kind, name in owners if kind == "ReplicaSet"]
    return [(namespace_of(item), *owner) for owner in owners]


def turn_of(work: Fields) -> tuple[bool, int]:
    """What runs goes first and by its admission, since the latest is the first to be preempted. What waits, by age."""
    is_workload = work.text("kind") == "Workload"
    runs = workloads.is_admitted(work) if is_workload else is_running(work)
    since_ms = workloads.admitted_ms(work) if is_workload else moment_ms(work.child("status"), "startTime")
    return not runs, (since_ms if runs else 0) or moment_ms(metadata(work), "creationTimestamp")
