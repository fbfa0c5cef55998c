"""An entry, with whom each of its events and decisions concerns."""

from collections.abc import Iterator
from typing import NamedTuple

from fairlog.audit.ancestry import Tie, ties_of
from fairlog.audit.invalid import touches_of_invalid
from fairlog.audit.subjects import Subject, Subjects, Touch
from fairlog.audit.tree import Move, moves_in
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import read_record, read_recorded_event

_TYING = frozenset({ev.WorkloadSubmitted, ev.WorkloadAdopted, dc.Placed, dc.Queued, dc.QuotaReserved, dc.Admitted})


class Told(NamedTuple):
    """`about` has the subjects of each decision, and `accepted` the events that were."""

    entry: Entry
    touches: list[Touch]
    about: list[set[Subject]]
    accepted: tuple[ev.SingleEvent, ...]

    @property
    def changes_a_queue(self) -> bool:
        return any(touch.level for touch in self.touches)

    def moves(self) -> list[Move]:
        return moves_in((*self.accepted, *self.entry.decisions))

    def ties(self) -> Iterator[tuple[Subject, Tie]]:
        of_events = ((touch.after, touch.subjects) for touch in self.touches)
        for said, subjects in (*of_events, *zip(self.entry.decisions, self.about, strict=True)):
            for subject in subjects if type(said) in _TYING else ():
                if subject[0] in ("user", "group"):
                    yield from ((subject, tie) for tie in ties_of(subject, said))


def tell(subjects: Subjects, entry: Entry) -> Told:
    """`subjects` has been told of every entry before."""
    is_accepted = entry.refusal is None
    event = read_recorded_event(entry.event) if is_accepted else read_record(bytes(entry.event)).event
    if type(event) is dc.Rejected:
        return Told(entry, touches_of_invalid(bytes(entry.event)), [set() for _ in entry.decisions], ())
    touches = list(subjects.of_event(event, accepted=is_accepted))
    about = [subjects.of_decision(decision) for decision in entry.decisions]
    return Told(entry, touches, about, ev.events_in(event) if is_accepted else ())
