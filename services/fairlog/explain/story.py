"""What a ledger says of the workloads of one name: their evictions, and how long each reason held them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from fairlog.audit.replica import ViewedReplica
from fairlog.engine.pool import Pool
from fairlog.engine.queries import Workload
from fairlog.explain.explaining import doing, eviction_of, state_of
from fairlog.explain.reasons import telling_reason
from fairlog.explain.results import Eviction, Spell
from fairlog.explain.watching import ReasonWatch
from fairlog.explain.words import moment
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.decisions import Ended, Evicted, Rejected
from fairlog_schemas.events import WorkloadArrival, events_in
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import read_record

LEFT_OUT = "left_out"


@dataclass
class Story:
    uid: int
    evictions: list[Eviction] = field(default_factory=list)
    watch: ReasonWatch = field(default_factory=ReasonWatch)
    _begun: list[tuple[int, object, Spell]] = field(default_factory=list)  # when, and what tells it from the next

    def begin(self, time_ms: int, cause: object, spell: Spell) -> None:
        if self._begun and self._begun[-1][1] == cause:
            return
        if self._begun and self._begun[-1][0] == time_ms:  # it lasted no time
            self._begun.pop()
        if not self._begun or self._begun[-1][1] != cause:
            self._begun.append((time_ms, cause, spell))

    def timeline(self, now_ms: int) -> tuple[Spell, ...]:
        ends_ms = [*(start_ms for start_ms, _, _ in self._begun[1:]), now_ms]
        return tuple(
            replace(spell, duration_ms=0 if spell.code == "ended" else end_ms - start_ms)
            for (start_ms, _, spell), end_ms in zip(self._begun, ends_ms, strict=False)
        )


class Chronicle:
    """Call `note` after each entry. It keeps the latest story of the name in each namespace, and its last rejection."""

    def __init__(self, replica: ViewedReplica, name: str, *, timeline: bool) -> None:
        self.stories: dict[str, Story] = {}
        self.rejections: dict[str, tuple[Entry, Rejected]] = {}
        self.ended: dict[str, WorkloadView] = {}
        self._replica, self._name, self._timeline = replica, name, timeline
        self._last_uid = 0

    @property
    def _pool(self) -> Pool:
        return self._replica.pool

    def follows_a_wait(self) -> bool:
        """Only then does it need the entries that are about other workloads."""
        return bool(self._waits())

    @contextmanager
    def leap(self) -> Iterator[None]:
        """The replica leaves out entries, none of which is about the last lives of workloads of the name."""
        for story, workload in self._waits():
            self._begin(story, LEFT_OUT, state_of(workload), LEFT_OUT, "a brief timeline leaves out why it waited here")
        yield
        self._last_uid = self._pool.state.last_uid
        for story, workload in self._waits():
            story.watch = ReasonWatch()
            self._note_reason(story, workload)

    def note(self, entry: Entry) -> None:
        state = self._pool.state
        if isinstance(refusal := entry.refusal, Rejected):
            self._note_rejection(entry, refusal)
        for uid in range(self._last_uid + 1, state.last_uid + 1):
            if (workload := state.by_uid.get(uid)) and workload.name == self._name:
                self.stories[workload.key] = Story(uid)
                self.rejections.pop(workload.key, None)
        self._last_uid = state.last_uid
        if refusal:
            return
        for decision in entry.decisions:
            if isinstance(decision, Evicted | Ended):
                self._note_decision(decision)
        for story in self.stories.values() if self._timeline else ():
            if workload := state.by_uid.get(story.uid):
                self._note_state(story, workload, entry)

    def _waits(self) -> list[tuple[Story, Workload]]:
        lives = ((story, self._pool.state.by_uid.get(story.uid)) for story in self.stories.values() if self._timeline)
        return [(story, workload) for story, workload in lives if workload and workload.attempt is None]

    def _note_decision(self, decision: Evicted | Ended) -> None:
        key = decision.workload
        if isinstance(decision, Ended) and key.endswith(f"/{self._name}") and key in self._replica.viewed.ended:
            self.ended[key] = self._replica.viewed.ended[key]
            if key not in self.stories or self.stories[key].uid != decision.uid:  # it came with this very entry
                self.rejections.pop(key, None)
        story = self.stories.get(key)
        if story is None or story.uid != decision.uid:
            return
        if isinstance(decision, Evicted):
            story.evictions.append(eviction_of(self._pool.time_ms, decision))
        elif self._timeline:
            self._begin(
                story, "ended", decision.outcome, "ended", f"it {ending_words(decision.outcome, decision.reason)}"
            )

    def _note_state(self, story: Story, workload: Workload, entry: Entry) -> None:
        if workload.attempt is not None:
            state = state_of(workload)
            self._begin(story, (state, workload.attempts), state, state, f"it {doing(workload.attempt)}")
        elif story.watch.may_have_changed(self._pool.state, workload, entry):
            self._note_reason(story, workload)

    def _note_reason(self, story: Story, workload: Workload) -> None:
        reason = telling_reason(self._pool.state, workload)
        cause = (reason.code, reason.queue, reason.flavor, reason.resource, reason.permanent)
        self._begin(story, cause, state_of(workload), reason.code, reason.message)

    def _begin(self, story: Story, cause: object, state: str, code: str, message: str) -> None:
        time_ms = self._pool.time_ms
        spell = Spell(start=moment(time_ms), seq=self._pool.seq, duration_ms=0, state=state, code=code, message=message)
        story.begin(time_ms, cause, spell)

    def _note_rejection(self, entry: Entry, rejection: Rejected) -> None:
        written = bytes(entry.event)
        if self._name.encode() not in written:
            return
        event = read_record(written).event
        for each in () if isinstance(event, Rejected) else events_in(event):
            if isinstance(each, WorkloadArrival) and each.name == self._name and rejection.reason != "already_live":
                self.rejections[f"{each.namespace}/{each.name}"] = (entry, rejection)


def ending_words(outcome: str, reason: str | None) -> str:
    because = {
        "time_limit": " because it ran longer than its max_runtime_s",
        "dependency": " because a workload that it came after did not succeed",
        "admission_check": " because an admission check rejected it",
        "max_attempts": " because it was lost or not started in each of its max_attempts",
    }
    cause = because.get(reason, f" ({reason})") if reason else ""
    return ("was cancelled" if outcome == "cancelled" else outcome) + cause
