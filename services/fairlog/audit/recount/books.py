"""Follows each workload through the ledger, and objects to what no version of the rules allows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from fairlog.audit.recount.bounds import beyond_nodes, broken_bounds
from fairlog.audit.recount.placement import checks_for, misplacements
from fairlog.audit.recount.setup import BreachError, Cell, Setup
from fairlog.audit.recount.sums import PODS, Charge, Sums, add_to
from fairlog.audit.recount.times import Times
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.parts import PodSet

_VERBS: dict[type, str] = {dc.Evicted: "evicts", dc.Released: "releases", dc.Moved: "moves"}


@dataclass(slots=True)
class _Attempt:
    queue: str
    group: str | None
    assignments: dict[str, dc.Assignment]
    is_evicted: bool = False
    awaited: set[str] = field(default_factory=set)  # admission checks


@dataclass(slots=True)
class _Workload:
    key: str
    uid: int
    user: str
    application: str | None
    pods: dict[str, PodSet]
    is_adopted: bool
    attempts: int = 0
    attempt: _Attempt | None = None
    checking: _Attempt | None = None  # the one that it will be


class Books:
    """One pool's."""

    def __init__(self) -> None:
        self._setup = Setup()
        self._times = Times(self._setup)
        self._last_uid = 0
        self._by_key: dict[str, _Workload] = {}
        self._by_uid: dict[int, _Workload] = {}
        self._charges: dict[int, Charge] = {}
        self._on_nodes: dict[tuple[str, str], int] = {}
        self._summed: Sums | None = None

    def follow(self, event: ev.AnyEvent, decisions: Iterable[dc.AnyDecision], time_ms: int, rules: int = 1) -> None:
        """For an event that was accepted. After a BreachError the books are of no more use."""
        self._times.now_ms = time_ms
        if self._setup.counts_pods != (rules > 1):
            self._setup.counts_pods = rules > 1
            self._recharge(self._by_uid.values(), self._setup.ignored)
        for each in ev.events_in(event):
            self._event(each)
        for decision in decisions:
            if isinstance(decision, dc.WorkloadDecision):
                self._decision(decision)
            elif isinstance(decision, dc.QueueCreated):
                self._setup.create(decision)
            elif isinstance(decision, dc.QueueRemoved):
                self._setup.delete((decision.kind, decision.name))
            self._times.follow(decision)
        for level in [*self._setup.deleted]:
            if (level, None) not in self._sums().holdings:
                self._setup.forget(level)
        self._drop_stale_sums()

    def _event(self, event: ev.SingleEvent) -> None:
        if isinstance(event, ev.WorkloadSubmitted | ev.WorkloadAdopted):
            self._last_uid += 1
            key, is_adopted = f"{event.namespace}/{event.name}", isinstance(event, ev.WorkloadAdopted)
            workload = _Workload(
                key, self._last_uid, event.user or "", event.application, _pods(event.pod_sets), is_adopted
            )
            self._times.arrive(workload.uid, event, self._live_dependencies(event))
            self._by_key[key] = self._by_uid[workload.uid] = workload
        elif isinstance(event, ev.WorkloadReport):
            if (reported := self._by_key.get(f"{event.namespace}/{event.name}")) is None:
                raise BreachError(f"it accepts an event for {event.namespace}/{event.name}, which is not live")
            self._times.report(reported.uid, event)
            if isinstance(event, ev.WorkloadResized):
                self._resize(reported, event)
            elif isinstance(event, ev.WorkloadUpdated) and event.pod_sets and reported.attempt is None:
                reported.pods = _pods(event.pod_sets)
            elif isinstance(event, ev.WorkloadChecked) and event.state == "ready" and reported.checking:
                reported.checking.awaited.discard(event.check)
        else:
            ignored = self._setup.ignored
            self._setup.apply(event)
            self._times.configure(event)
            if ignored != self._setup.ignored or (isinstance(event, ev.ClusterQueueSet) and self._lists_pods(event)):
                self._recharge(self._by_uid.values(), ignored)

    def _lists_pods(self, event: ev.ClusterQueueSet) -> bool:
        return self._setup.counts_pods and any(PODS in each.resources for each in event.quotas or ())

    def _recharge(self, workloads: Iterable[_Workload], was_ignored: tuple[str, ...]) -> None:
        """What needed no quota takes a flavor once it does: the first that its pod set has, or else the first."""
        for workload in workloads:
            attempt = workload.attempt
            for name, spec in workload.pods.items() if attempt else ():
                assert attempt is not None
                given, asked = attempt.assignments[name], [key for key, each in spec.requests.items() if each.milli]
                new = [key for key in asked if key.startswith(was_ignored)] + [PODS] * (PODS not in asked)
                cells, flavors = self._setup.quotas.get(("cluster_queue", attempt.queue), {}), dict(given.flavors)
                for resource in (each for each in new if not each.startswith(self._setup.ignored)):
                    listed = [flavor for flavor, other in cells if other == resource]
                    for flavor in [each for each in listed if each in given.flavors.values()] + listed:
                        flavors.setdefault(resource, flavor)
                attempt.assignments[name] = replace(given, flavors=flavors)
            self._charge(workload)

    def _live_dependencies(self, event: ev.WorkloadSubmitted | ev.WorkloadAdopted) -> dict[int, bool]:
        after: dict[int, bool] = {}
        for each in event.after if isinstance(event, ev.WorkloadSubmitted) else ():
            if (other := self._by_key.get(f"{event.namespace}/{each.name}")) is not None:
                after[other.uid] = after.get(other.uid, False) or each.outcome == "succeeded"
        return after

    def _resize(self, workload: _Workload, event: ev.WorkloadResized) -> None:
        for left in event.pod_sets:
            spec = workload.pods.get(left.name)
            before = workload.attempt.assignments.get(left.name) if workload.attempt else None
            count = (before and before.count) or (spec.count if spec else 0)
            if left.count > count:
                raise BreachError(f"it lets {workload.key} grow while it runs")
            if spec and left.count:
                least = spec.min_count and min(spec.min_count, left.count)
                workload.pods[left.name] = replace(spec, count=spec.count - count + left.count, min_count=least)
            else:
                workload.pods.pop(left.name, None)
            if workload.attempt and before:
                nodes = {name: pods for name, pods in left.nodes.items() if pods}
                workload.attempt.assignments[left.name] = replace(before, nodes=nodes, count=left.count)
        self._charge(workload)

    def _decision(self, decision: dc.WorkloadDecision) -> None:
        workload = self._by_uid.get(decision.uid)
        if workload is None or workload.key != decision.workload:
            raise BreachError(f"it decides about {decision.workload} with uid {decision.uid}, which is not live")
        attempt = workload.attempt
        match decision:
            case dc.Admitted():
                self._admit(workload, decision)
            case dc.QuotaReserved():
                self._reserve_quota(workload, decision)
            case dc.QuotaReleased():
                workload.checking = None
                self._charge(workload)
            case dc.Evicted() | dc.Released() | dc.Moved() if attempt is None or decision.attempt != workload.attempts:
                verb = _VERBS[type(decision)]
                raise BreachError(f"it {verb} attempt {decision.attempt} of {workload.key}, which holds nothing")
            case dc.Evicted() if attempt:
                self._evict(workload, attempt, decision)
            case dc.Moved() if attempt:
                self._move(workload, attempt, decision)
            case dc.Released():
                self._release(workload, decision)
            case dc.Unlinked() if attempt:
                attempt.group = None
                self._charge(workload)
            case dc.Ended():
                self._end(workload)

    def _evict(self, workload: _Workload, attempt: _Attempt, decision: dc.Evicted) -> None:
        if attempt.is_evicted:
            raise BreachError(f"it evicts attempt {decision.attempt} of {workload.key} a second time")
        attempt.is_evicted = True
        if decision.reason == "preempted":
            for broken in self._times.against_preempting(workload.uid, ("cluster_queue", attempt.queue)):
                raise BreachError(f"it preempts {workload.key}, but {broken}")

    def _admit(self, workload: _Workload, decision: dc.Admitted) -> None:
        if workload.attempt is not None or decision.attempt != workload.attempts + 1:
            raise BreachError(f"it admits {workload.key} as attempt {decision.attempt}, which is not its turn")
        if decision.adopted and not (workload.is_adopted and decision.attempt == 1):
            raise BreachError(f"it calls {workload.key} adopted, which it is not")
        attempt, checked = _attempt_of(workload, decision), workload.checking
        if checked is not None:
            if checked.awaited or (checked.queue, checked.assignments) != (attempt.queue, attempt.assignments):
                raise BreachError(f"it admits {workload.key} to other room than its checks have passed")
        elif not decision.adopted:
            self._check_bounds(workload, attempt)
            for name in sorted(checks_for(self._setup, attempt.queue, attempt.assignments)):
                raise BreachError(f"it admits {workload.key} without admission check {name}")
        workload.attempts, workload.attempt, workload.checking = decision.attempt, attempt, None
        self._charge(workload)

    def _reserve_quota(self, workload: _Workload, decision: dc.QuotaReserved) -> None:
        if workload.attempt or workload.checking:
            raise BreachError(f"it reserves quota for {workload.key}, which has some")
        attempt = _attempt_of(workload, decision)
        self._check_bounds(workload, attempt)
        attempt.awaited, workload.checking = checks_for(self._setup, attempt.queue, attempt.assignments), attempt
        self._charge(workload)

    def _check_bounds(self, workload: _Workload, attempt: _Attempt) -> None:
        for words in misplacements(self._setup, workload.pods, attempt.assignments):
            raise BreachError(f"it admits {workload.key} {words}")
        charge = _charge_of(self._setup, workload, attempt)
        in_room = broken_bounds(self._setup, self._sums(), self._on_nodes, charge)
        for broken in chain(in_room, self._times.against_admitting(workload.uid, charge)):
            raise BreachError(f"it admits {workload.key}, but {broken}")

    def _move(self, workload: _Workload, attempt: _Attempt, decision: dc.Moved) -> None:
        before, old = self._charges[workload.uid], attempt.assignments
        attempt.assignments = new = {each.name: each for each in decision.pod_sets}
        after = _charge_of(self._setup, workload, attempt) if new.keys() == workload.pods.keys() else None
        if after is None or (after.cells, after.resources) != (before.cells, before.resources):
            raise BreachError(f"it moves {workload.key} to other pods or flavors than it has")
        for words in misplacements(self._setup, workload.pods, new, old):
            raise BreachError(f"it moves {workload.key} {words}")
        gained = {
            key: more for key, amount in after.on_nodes.items() if (more := amount - before.on_nodes.get(key, 0)) > 0
        }
        for broken in beyond_nodes(self._setup, self._on_nodes, gained):
            raise BreachError(f"it moves {workload.key}, but {broken}")
        self._charge(workload)

    def _release(self, workload: _Workload, decision: dc.Released) -> None:
        charge = self._charges[workload.uid]
        last = decision.spans[-1].resources if decision.spans else {}
        billed = {(flavor, name): amount.milli for flavor, each in last.items() for name, amount in each.items()}
        held = {cell: amount for cell, amount in charge.cells.items() if cell[0]}
        for resource, amount in charge.resources.items():
            add_to(held, {(dc.NO_FLAVOR, resource): amount - sum(n for c, n in held.items() if c[1] == resource)}, 1)
        if not any(cell[1] == PODS for cell in billed) and not any(PODS in s.requests for s in workload.pods.values()):
            held = {cell: amount for cell, amount in held.items() if cell[1] != PODS}  # while nothing names it
        if (billed, decision.cluster_queue, decision.user or "") != (held, charge.queue[1], charge.user):
            raise BreachError(f"it bills attempt {decision.attempt} of {workload.key} for other than what it held")
        if self._times.is_in_its_grace(workload.uid):
            raise BreachError(f"it releases {workload.key}, which has not stopped, before its grace is over")
        workload.attempt = None
        self._charge(workload)

    def _end(self, workload: _Workload) -> None:
        if workload.attempt or workload.checking:
            raise BreachError(f"it ends {workload.key} without releasing what it holds")
        del self._by_uid[workload.uid]
        if self._by_key.get(workload.key) is workload:
            del self._by_key[workload.key]

    def _charge(self, workload: _Workload) -> None:
        """Replace what it was charged with what it holds now."""
        if (before := self._charges.get(workload.uid)) is not None:
            self._book(before, -1)
            del self._charges[workload.uid]
        if (
            held := workload.attempt or workload.checking
        ) is not None and held.assignments.keys() >= workload.pods.keys():
            charge = _charge_of(self._setup, workload, held)
            self._book(charge, 1)
            self._charges[workload.uid] = charge

    def _book(self, charge: Charge, sign: int) -> None:
        self._sums().add(charge, sign)
        add_to(self._on_nodes, charge.on_nodes, sign)

    def _sums(self) -> Sums:
        self._drop_stale_sums()
        if self._summed is None:
            self._summed = Sums(self._setup, self._charges.values())
        return self._summed

    def _drop_stale_sums(self) -> None:
        if self._summed is not None and any(map(self._summed.depend_on, self._setup.moved)):
            self._summed = None
        self._setup.moved.clear()


def _pods(pod_sets: Iterable[PodSet]) -> dict[str, PodSet]:
    return {each.name: each for each in pod_sets}


def _attempt_of(workload: _Workload, decision: dc.Admitted | dc.QuotaReserved) -> _Attempt:
    assignments = {
        each.name: dc.Assignment(each.name, each.flavors, each.nodes, each.count) for each in decision.pod_sets
    }
    if assignments.keys() != workload.pods.keys():
        raise BreachError(f"it admits other pod sets than {workload.key} has")
    return _Attempt(decision.cluster_queue, decision.group, assignments)


def _charge_of(setup: Setup, workload: _Workload, attempt: _Attempt) -> Charge:
    cells: dict[Cell, int] = {}
    resources: dict[str, int] = {}
    on_nodes: dict[tuple[str, str], int] = {}
    for name, spec in workload.pods.items():
        assignment = attempt.assignments[name]
        count, asked = (
            assignment.count or spec.count,
            {key: each.milli for key, each in spec.requests.items() if each.milli},
        )
        for resource, each in (({PODS: 1000} if setup.counts_pods else {}) | asked).items():
            if (resource in asked or resource in assignment.flavors) and not resource.startswith(setup.ignored):
                add_to(cells, {(assignment.flavors.get(resource, dc.NO_FLAVOR), resource): count}, each)
            add_to(resources, {resource: count}, each)
            add_to(on_nodes, {(node, resource): pods for node, pods in assignment.nodes.items()}, each)
    unit = workload.uid if workload.application is None else (attempt.queue, workload.user, workload.application)
    return Charge(("cluster_queue", attempt.queue), workload.user, attempt.group, unit, cells, resources, on_nodes)
