"""A model of an executor: it starts what is admitted, finishes it in its time, and releases what is evicted."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Literal, NamedTuple

from msgspec import Struct

from fairlog.engine.state import State
from fairlog.engine.workloads import Attempt, Workload
from fairlog_schemas import events as ev
from fairlog_schemas.parts import Outcome, RemainingPods

# The order of reports that are due at one moment. All work that meets its time limit then is freed together, since
# backfilling has counted on that.
_START, _RESIZE, _AT_LIMIT, _END, _RELEASE = range(5)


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


class _Due(NamedTuple):
    time_ms: int
    step: int
    uid: int
    attempt: int
    resize: int = 0


class Executor:
    """`course_of` is None for a workload whose reports come from elsewhere."""

    def __init__(self, state: State, course_of: Callable[[Workload], Course | None]) -> None:
        self._state = state
        self._course_of = course_of
        self._due: list[_Due] = []

    def admitted(self, uid: int) -> None:
        workload = self._state.by_uid.get(uid)
        if workload is None or workload.attempt is None or (course := self._course_of(workload)) is None:
            return
        admitted_ms = workload.attempt.admitted_ms
        if course.start_ms is not None and workload.attempt.started_ms is None:
            self._plan(workload, admitted_ms + course.start_ms, _START)
        for index, (after_ms, _) in enumerate(course.resizes):
            self._plan(workload, admitted_ms + after_ms, _RESIZE, index)
        if course.length_ms is not None:
            is_at_limit = course.ending != "lost" and course.length_ms == (workload.max_runtime_s or 0) * 1000
            self._plan(workload, admitted_ms + course.length_ms, _AT_LIMIT if is_at_limit else _END)

    def evicted(self, uid: int) -> None:
        workload = self._state.by_uid.get(uid)
        attempt = workload and workload.attempt
        if workload and attempt and attempt.eviction and (course := self._course_of(workload)):
            stop_ms = attempt.grace_end_ms if course.stop_ms is None else self._state.time_ms + course.stop_ms
            self._plan(workload, min(stop_ms, attempt.grace_end_ms), _RELEASE)

    def next_ms(self) -> int | None:
        due = self._due
        while due and self._attempt(due[0]) is None:
            heappop(due)
        return due[0].time_ms if due else None

    def take(self) -> ev.AnyEvent | None:
        """The report that is due at `next_ms`, if it still has anything to say."""
        first = heappop(self._due)
        if first.step != _AT_LIMIT:
            return self._report(first)
        together = {first: None}
        while self._due and self._due[0][:2] == first[:2]:
            together[heappop(self._due)] = None
        reports = tuple(filter(None, map(self._report, together)))
        return reports[0] if len(reports) == 1 else ev.Batch(events=reports)

    def _plan(self, workload: Workload, time_ms: int, step: int, resize: int = 0) -> None:
        heappush(self._due, _Due(max(time_ms, self._state.time_ms), step, workload.uid, workload.attempts, resize))

    def _attempt(self, due: _Due) -> Attempt | None:
        workload = self._state.by_uid.get(due.uid)
        return workload.attempt if workload is not None and workload.attempts == due.attempt else None

    def _report(self, due: _Due) -> ev.SingleEvent | None:
        if (attempt := self._attempt(due)) is None or (course := self._course_of(attempt.workload)) is None:
            return None
        namespace, name = attempt.workload.namespace, attempt.workload.name
        if due.step == _START:
            return ev.WorkloadStarted(namespace=namespace, name=name)
        if due.step == _RELEASE:
            return ev.WorkloadReleased(namespace=namespace, name=name)
        if due.step == _RESIZE:
            remaining = _remaining(attempt, course.resizes[due.resize][1])
            return ev.WorkloadResized(namespace=namespace, name=name, pod_sets=remaining) if remaining else None
        if course.ending == "lost":
            return ev.WorkloadLost(namespace=namespace, name=name, avoid_nodes=course.avoid_nodes)
        return ev.WorkloadFinished(namespace=namespace, name=name, outcome=course.ending)


def _remaining(attempt: Attempt, recorded: tuple[RemainingPods, ...]) -> tuple[RemainingPods, ...]:
    """The recorded counts, on the nodes that this attempt has."""
    wanted = {pods.name: pods.count for pods in recorded}
    remaining = []
    for pods, assignment in zip(attempt.shape.pod_sets, attempt.assignments, strict=True):
        count = left = min(pods.count, wanted.get(pods.name, pods.count))
        nodes = {}
        for node, there in assignment.nodes.items():
            nodes[node] = min(there, left)
            left -= nodes[node]
        remaining.append(RemainingPods(name=pods.name, count=count, nodes=nodes))
    return tuple(remaining) if any(pods.count for pods in remaining) else ()
