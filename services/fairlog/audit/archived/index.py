"""The rows of the index: which segments concern whom, and all that decides which queues bind someone."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from fairlog.archive.tables import IndexRow
from fairlog.audit.ancestry import KINDS_WITH_ANCESTRY, Tie
from fairlog.audit.subjects import CONFIG, Subject, Touch
from fairlog.audit.told import Told
from fairlog.audit.tree import Level, Move
from fairlog_schemas.events import WorkloadArrival

QUEUES = "queues"  # the subject of the outlines


class _Touched(NamedTuple):
    type: str
    actor: str | None
    subjects: tuple[Subject, ...]
    level: Level | None


class Outline(msgspec.Struct, array_like=True):
    """Of an entry that moves or changes a queue."""

    time_ms: int
    moves: list[Move]
    touched: list[_Touched]
    about: list[tuple[Subject, ...]]

    @property
    def touches(self) -> list[Touch]:
        return [Touch(kind, "", actor, set(subjects), level=level) for kind, actor, subjects, level in self.touched]


def key_of(subject: Subject) -> str:
    """A workload's name comes before its namespace, so that the name alone finds it too."""
    kind, name = subject
    return f"{kind} {'/'.join(reversed(name.split('/', 1))) if kind == 'workload' else name}"


def outline_in(row: IndexRow) -> Outline:
    return msgspec.json.decode(row.note or "", type=Outline)


def tie_in(row: IndexRow) -> Tie:
    return msgspec.json.decode(row.note or "", type=Tie)


class Indexer:
    """Of one segment. Where an entry has an outline, that says whether it counts for a subject with an ancestry."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._counts: dict[Subject, list[int]] = {}  # the last seq, and then as in a row
        self._tied_at: dict[tuple[Subject, Tie], int] = {}
        self._outlines: list[IndexRow] = []

    def note(self, told: Told, time_ms: int) -> None:
        seq, is_outlined = told.entry.seq, told.changes_a_queue
        concerned = [*(touch.subjects for touch in told.touches), *told.about]
        changed = set[Subject]().union(*(subjects for subjects in concerned if CONFIG in subjects))
        for subject in set[Subject]().union(*concerned):
            if not (is_outlined and subject[0] in KINDS_WITH_ANCESTRY):
                counts = self._counts.setdefault(subject, [0, 0, 0, 0])
                counts[:3] = seq, counts[1] + 1, counts[2] + (subject in changed)
        for event in told.accepted:
            if isinstance(event, WorkloadArrival):
                self._counts["workload", f"{event.namespace}/{event.name}"][3] += 1
        for tie in told.ties():
            self._tied_at.setdefault(tie, seq)
        if (moves := told.moves()) or is_outlined:
            self._outline(told, Outline(time_ms, moves, [], []))

    def rows(self) -> Iterator[IndexRow]:
        """In an order that does not depend on the process."""
        yield from sorted(IndexRow(key_of(each), self._number, *counts) for each, counts in self._counts.items())  # type: ignore[arg-type]
        for (subject, tie), seq in sorted(self._tied_at.items()):
            yield IndexRow(key_of(subject), self._number, seq, note=msgspec.json.encode(tie).decode())
        yield from self._outlines

    def _outline(self, told: Told, outline: Outline) -> None:
        if told.changes_a_queue:
            touched = (_Touched(one.type, one.actor, _of_queues(one.subjects), one.level) for one in told.touches)
            outline.touched = list(dict.fromkeys(touched))
            outline.about = list(dict.fromkeys(map(_of_queues, told.about)))
        note = msgspec.json.encode(outline).decode()
        self._outlines.append(IndexRow(QUEUES, self._number, told.entry.seq, note=note))


def _of_queues(subjects: set[Subject]) -> tuple[Subject, ...]:
    return tuple(sorted(each for each in subjects if each[0] not in ("workload", "node")))
