"""What each attempt held, and how long each workload waited, with all that a bill may be added up by."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from fairlog.audit.tree import QueueTree, moves_in
from fairlog.engine.queries import State, billed_account, spans_until_now
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.ledger import Entry
from fairlog_schemas.times import format_time, parse_time


class Charge(NamedTuple):
    """One resource, held for one span of an attempt that was released at `seq`, or still runs."""

    seq: int
    workload: str
    uid: int
    attempt: int
    user: str
    account: str
    charged_group: str
    queue: str
    cohorts: Sequence[str]  # above its queue when it was admitted, nearest first
    tags: dict[str, str]
    flavor: str
    resource: str
    milli: int
    began: int
    ended: int
    reason: str
    started: bool


class Wait(NamedTuple):
    """From a submission or a release, until the admission or the end at `seq`."""

    seq: int
    workload: str
    uid: int
    attempt: int | None
    user: str
    account: str
    queue: str
    began: int
    ended: int
    outcome: str


class _Billed(Struct, array_like=True):
    user: str
    named_account: str | None
    groups: tuple[str, ...]
    tags: dict[str, str]
    waits_since_ms: int | None
    queue: str = ""
    account: str = ""  # a release under rules 1 does not say
    cohorts: tuple[str, ...] = ()


class Bookkeeper(Struct):
    """Show it each entry, from the first on. `named_at` has the seq at which a ClusterQueue first had each name."""

    last_uid: int = 0
    live: dict[int, _Billed] = {}
    tree: QueueTree = field(default_factory=QueueTree)
    named_at: dict[str, int] = {}

    @classmethod
    def restore(cls, data: bytes) -> Self:
        return msgspec.json.decode(data, type=cls)

    def note(self, entry: Entry, accepted: Sequence[ev.SingleEvent], time_ms: int) -> Iterator[Charge | Wait]:
        for event in accepted:
            if type(event) is ev.WorkloadSubmitted or type(event) is ev.WorkloadAdopted:
                self.last_uid += 1
                since_ms = time_ms if type(event) is ev.WorkloadSubmitted else None
                self.live[self.last_uid] = _Billed(event.user or "", event.account, event.groups, event.tags, since_ms)
            else:
                self._note_moves(entry.seq, event)
        for decision in entry.decisions:
            if type(decision) is dc.Queued:
                self.live[decision.uid].queue = decision.cluster_queue
            elif type(decision) is dc.Admitted:
                yield from self._admit(entry.seq, decision, time_ms)
            elif type(decision) is dc.Released:
                yield from self._release(entry, decision, time_ms)
            elif type(decision) is dc.Ended:
                yield from self._end_wait(entry.seq, decision, None, decision.outcome, time_ms)
                del self.live[decision.uid]
            else:
                self._note_moves(entry.seq, decision)

    def running(self, state: State, end_ms: int) -> Iterator[Charge]:
        for workload in state.by_uid.values():
            if (attempt := workload.attempt) is not None:
                *spans, last = spans_until_now(state, attempt)
                if not attempt.late:  # else its bill has yet to begin
                    last = replace(last, end=format_time(end_ms))
                reason = attempt.eviction.reason if attempt.eviction else ""
                who = (state.seq, workload.key, workload.uid, workload.attempts)
                yield from self._charges(
                    who, attempt.queue.name, (*spans, last), reason, attempt.started_ms is not None
                )

    def _note_moves(self, seq: int, change: ev.Event | dc.AnyDecision) -> None:
        for move in moves_in([change]):
            self.tree.note(move)
            if move.level[0] == "cluster_queue" and not move.is_gone:
                self.named_at.setdefault(move.level[1], seq)

    def _admit(self, seq: int, decision: dc.Admitted, time_ms: int) -> Iterator[Wait]:
        billed = self.live[decision.uid]
        billed.queue = decision.cluster_queue
        billed.cohorts = tuple(name for _, name in self.tree.path(("cluster_queue", billed.queue))[1:])
        billed.account = billed_account(billed.named_account, decision.group, billed.groups) or ""
        return self._end_wait(seq, decision, decision.attempt, "admitted", time_ms)

    def _release(self, entry: Entry, decision: dc.Released, time_ms: int) -> Iterator[Charge]:
        """Work that has succeeded must have started, even if nobody said so."""
        ends = [each.outcome for each in entry.decisions if type(each) is dc.Ended and each.uid == decision.uid]
        self.live[decision.uid].waits_since_ms = None if ends else time_ms
        who = (entry.seq, decision.workload, decision.uid, decision.attempt)
        has_started = decision.started is not None or "succeeded" in ends
        return self._charges(who, decision.cluster_queue, decision.spans, decision.reason, has_started)

    def _end_wait(
        self, seq: int, decision: dc.WorkloadDecision, attempt: int | None, outcome: str, time_ms: int
    ) -> Iterator[Wait]:
        billed = self.live[decision.uid]
        since_ms, billed.waits_since_ms = billed.waits_since_ms, None
        if since_ms is not None:
            account = billed.account or billed_account(billed.named_account, None, billed.groups) or ""
            who = (seq, decision.workload, decision.uid, attempt, billed.user, account, billed.queue)
            yield Wait(*who, since_ms, time_ms, outcome)

    def _charges(
        self, who: tuple[int, str, int, int], queue: str, spans: Iterable[dc.Span], reason: str, has_started: bool
    ) -> Iterator[Charge]:
        billed = self.live[who[2]]
        for span in spans:
            whose = (*who, billed.user, billed.account, span.group or "", queue, billed.cohorts, billed.tags)
            how = (parse_time(span.start), parse_time(span.end), reason, has_started)
            for flavor, resources in span.resources.items():
                yield from (Charge(*whose, flavor, name, amount.milli, *how) for name, amount in resources.items())
