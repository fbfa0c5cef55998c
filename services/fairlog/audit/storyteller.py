"""Choosing the entries that belong in one subject's story."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fairlog.audit.ancestry import KINDS_WITH_ANCESTRY, Ancestry
from fairlog.audit.stories import Action, Episode, History, HistoryQuery
from fairlog.audit.subjects import CONFIG, Subject, Touch
from fairlog.audit.told import Told
from fairlog.configuration.changes import changed_fields
from fairlog_schemas.decisions import Admitted, Rejected
from fairlog_schemas.events import NO_PAYLOAD
from fairlog_schemas.times import parse_time

_MOST_CAUSES = 10


class _Found(NamedTuple):
    seq: int
    told: Told
    own: list[Touch]


class Storyteller:
    """Have it `follow` entries up to the ledger's end, and `settle`. Then it can `recall` earlier ones."""

    def __init__(self, query: HistoryQuery) -> None:
        self.query = query
        self.subject: Subject = CONFIG if query.kind == "config" else (query.kind, query.name)
        self.ancestry = Ancestry(self.subject) if query.kind in KINDS_WITH_ANCESTRY else None
        self.total = 0
        self.has_passed = False  # the query's moment
        self._wanted = {self.subject, CONFIG} if query.changes_only else {self.subject}
        self._of_queues: list[Told] = []  # only the ledger's end shows which of them bind the subject
        self._last: list[_Found] = []  # a heap

    @property
    def is_full(self) -> bool:
        return len(self._last) == self.query.limit

    def follow(self, told: Told) -> bool:
        """False once later entries cannot matter."""
        seq, time_ms = told.entry.seq, parse_time(told.entry.time)
        self.has_passed = self.query.ends_before(seq, time_ms)
        if self.ancestry:
            self.ancestry.note(seq, told.moves(), (tie for whose, tie in told.ties() if whose == self.subject))
        if self.ancestry and told.changes_a_queue:
            self._of_queues.append(told)
        else:
            self.recall(told)
        return bool(self.ancestry) or not self.has_passed

    def settle(self) -> None:
        while self._of_queues:
            self.recall(self._of_queues.pop())

    def recall(self, told: Told) -> None:
        seq = told.entry.seq
        own = self.own_touches(seq, told.touches, told.about)
        if own is not None and self.query.covers(seq, parse_time(told.entry.time)):
            self.total += 1
            (heapq.heappushpop if self.is_full else heapq.heappush)(self._last, _Found(seq, told, own))

    def own_touches(self, seq: int, touches: Sequence[Touch], about: Sequence[set[Subject]]) -> list[Touch] | None:
        """None if the entry is no part of the story."""
        wanted, ancestry, prefix, actor = self._wanted, self.ancestry, self.query.type_prefix, self.query.actor
        own = [each for each in touches if wanted <= each.subjects or (ancestry and ancestry.is_bound_by(each, seq))]
        if not own and not any(wanted <= subjects for subjects in about):
            return None
        if (prefix or actor) and not any(one.type.startswith(prefix) and actor in (None, one.actor) for one in own):
            return None
        return own

    def history(self) -> History:
        self.settle()
        items = [self._episode(told, own) for _, told, own in sorted(self._last)]
        return History(items=items, total=self.total, earlier=items[0].seq - 1 if self.total > len(items) else None)

    def _episode(self, told: Told, own: list[Touch]) -> Episode:
        entry, touches, about, _ = told
        is_its_doing = bool(own) and all(self._is_its_own(touch) for touch in touches if touch.subjects)
        shown = own or sorted(touches, key=lambda touch: not touch.subjects)[:_MOST_CAUSES]
        return Episode(
            seq=entry.seq,
            time=entry.time,
            rejected=isinstance(entry.refusal, Rejected),
            actions=list(map(_action, shown)),
            other_events=len(touches) - len(shown),
            decisions=[
                replace(each, payload=NO_PAYLOAD) if isinstance(each, Admitted) else each
                for each, subjects in zip(entry.decisions, about, strict=True)
                if is_its_doing or self.subject in subjects or not subjects
            ],
        )

    def _is_its_own(self, touch: Touch) -> bool:
        """What follows when a workload leaves a queue or a node is no part of that queue's or node's story."""
        return self.subject in touch.subjects and (
            CONFIG in touch.subjects or self.query.kind in ("workload", "user", "group")
        )


def _action(touch: Touch) -> Action:
    changes = changed_fields(touch.before, touch.after, touch.identity)
    return Action(type=touch.type, target=touch.target, actor=touch.actor, comment=touch.comment, changes=changes)
