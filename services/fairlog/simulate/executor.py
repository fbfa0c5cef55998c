"""A model of an executor: it answers checks, starts what is admitted, ends it in time, and releases what is evicted."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Literal

from msgspec import Struct

from fairlog.simulate.live import Live
from fairlog_schemas import events as ev
from fairlog_schemas.parts import Outcome, RemainingPods

# The order of reports that are due at one moment. All work that meets its time limit then is freed together, since
# backfilling has counted on that.
_ANSWER, _START, _RESIZE, _AT_LIMIT, _END, _RELEASE = range(6)


class Answer(Struct, frozen=True, gc=False):
    """What admission checks say, and how long after room was reserved. None is never."""

    after_ms: int | None = 0
    state: Literal["ready", "rejected"] = "ready"


class Course(Struct, frozen=True, gc=False):
    """What an attempt does if it is left alone, in milliseconds from its admission. None is never.

    `stop_ms` counts from an eviction, and None is the whole grace.
    """

    length_ms: int | None
    start_ms: int | None = None
    ending: Outcome | Literal["lost"] = "succeeded"
    avoid_nodes: tuple[str, ...] = ()
    resizes: tuple[tuple[int, tuple[RemainingPods, ...]], ...] = ()
    stop_ms: int | None = None
    answer: Answer = Answer()


_Due = tuple[int, int, int, int, int]  # the time, the step, the uid, the attempt or reservation, and which resize


class Executor:
    """`live` is by uid. `course_of` is None for a workload whose reports come from elsewhere."""

    def __init__(self, live: dict[int, Live], course_of: Callable[[Live], Course | None]) -> None:
        self._live = live
        self._course_of = course_of
        self._due: list[_Due] = []

    def reserved(self, uid: int, now_ms: int) -> None:
        live = self._live.get(uid)
        if live and live.checks and (course := self._course_of(live)) and course.answer.after_ms is not None:
            due_ms = max(now_ms, live.reserved_ms + course.answer.after_ms)
            heappush(self._due, (due_ms, _ANSWER, uid, live.reservations, 0))

    def admitted(self, uid: int, now_ms: int) -> None:
        live = self._live.get(uid)
        if live is None or live.holding is None or (course := self._course_of(live)) is None:
            return
        if course.start_ms is not None and not live.has_started:
            self._plan(live, max(now_ms, live.since_ms + course.start_ms), _START)
        for index, (after_ms, _) in enumerate(course.resizes):
            self._plan(live, max(now_ms, live.since_ms + after_ms), _RESIZE, index)
        if course.length_ms is not None:
            is_at_limit = course.ending != "lost" and course.length_ms == (live.arrival.max_runtime_s or 0) * 1000
            self._plan(live, max(now_ms, live.since_ms + course.length_ms), _AT_LIMIT if is_at_limit else _END)

    def evicted(self, uid: int, now_ms: int) -> None:
        live = self._live.get(uid)
        if live and live.holding and live.grace_end_ms is not None and (course := self._course_of(live)):
            stop_ms = live.grace_end_ms if course.stop_ms is None else min(now_ms + course.stop_ms, live.grace_end_ms)
            self._plan(live, max(now_ms, stop_ms), _RELEASE)

    def next_ms(self) -> int | None:
        due = self._due
        while due and self._subject_of(due[0]) is None:
            heappop(due)
        return due[0][0] if due else None

    def take(self) -> ev.AnyEvent | None:
        """The report that is due at `next_ms`, if it still has anything to say."""
        first = heappop(self._due)
        if first[1] == _ANSWER:
            return self._answers(first)
        if first[1] != _AT_LIMIT:
            return self._report(first)
        together = {first: None}
        while self._due and self._due[0][:2] == first[:2]:
            together[heappop(self._due)] = None
        reports = tuple(filter(None, map(self._report, together)))
        return reports[0] if len(reports) == 1 else ev.Batch(events=reports)

    def _plan(self, live: Live, time_ms: int, step: int, resize: int = 0) -> None:
        heappush(self._due, (time_ms, step, live.uid, live.attempt, resize))

    def _subject_of(self, due: _Due) -> Live | None:
        """None if its attempt or its reservation is over."""
        live = self._live.get(due[2])
        if due[1] == _ANSWER:
            return live if live is not None and live.reservations == due[3] and live.checks else None
        return live if live is not None and live.attempt == due[3] and live.holding is not None else None

    def _answers(self, due: _Due) -> ev.Batch | None:
        if (live := self._subject_of(due)) is None or (course := self._course_of(live)) is None:
            return None
        namespace, name, state = live.arrival.namespace, live.arrival.name, course.answer.state
        checks = live.checks if state == "ready" else live.checks[:1]
        answers = (ev.WorkloadChecked(namespace=namespace, name=name, check=check, state=state) for check in checks)
        return ev.Batch(events=tuple(answers))

    def _report(self, due: _Due) -> ev.SingleEvent | None:
        if (live := self._subject_of(due)) is None or (course := self._course_of(live)) is None:
            return None
        _, step, _, _, resize = due
        namespace, name = live.arrival.namespace, live.arrival.name
        if step == _START:
            return ev.WorkloadStarted(namespace=namespace, name=name)
        if step == _RELEASE:
            return ev.WorkloadReleased(namespace=namespace, name=name)
        if step == _RESIZE:
            remaining = _remaining(live, course.resizes[resize][1])
            return ev.WorkloadResized(namespace=namespace, name=name, pod_sets=remaining) if remaining else None
        if course.ending == "lost":
            return ev.WorkloadLost(namespace=namespace, name=name, avoid_nodes=course.avoid_nodes)
        return ev.WorkloadFinished(namespace=namespace, name=name, outcome=course.ending)


def _remaining(live: Live, recorded: tuple[RemainingPods, ...]) -> tuple[RemainingPods, ...]:
    """The recorded counts, on the nodes that this attempt has."""
    wanted = {pods.name: pods.count for pods in recorded}
    remaining = []
    for pods, assignment in zip(live.arrival.pod_sets, live.assignments, strict=True):
        count = left = min(assignment.count or pods.count, wanted.get(pods.name, pods.count))
        nodes = {}
        for node, there in assignment.nodes.items():
            nodes[node] = min(there, left)
            left -= nodes[node]
        remaining.append(RemainingPods(name=pods.name, count=count, nodes=nodes))
    return tuple(remaining) if any(pods.count for pods in remaining) else ()
