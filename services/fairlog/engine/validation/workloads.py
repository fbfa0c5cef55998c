"""Checks workload events. In a batch, each is checked as if those before it had been applied."""

from __future__ import annotations

from fairlog.engine.model.lifecycle import TRANSITIONS, Phase
from fairlog.engine.model.reported import adopted_pods, remaining_pods
from fairlog.engine.model.shapes import Shape
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import QueueId
from fairlog.engine.model.workloads import Checking, Workload
from fairlog.engine.rules.routing import acls_on_path, adopted_route, destination_of, may_submit
from fairlog.engine.validation.bounds import Asking, BoundsChecker
from fairlog.engine.validation.fields import check_distinct_names, check_pod_sets
from fairlog.engine.validation.placement_rules import Submitter, place
from fairlog.engine.validation.rejections import RejectionError
from fairlog.engine.validation.topology import check_topology_requests
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Assignment, Placed, QueueCreated
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.parts import PodSet

_CURES = {
    "workload.released": "send workload.finished if it is done, or workload.lost if it died",
    "workload.started": "wait for its admission",
    "workload.resized": "send workload.updated with new pod_sets",
    "workload.lost": "there is no attempt to lose",
    "workload.displaced": "it has no pods to move",
    "workload.checked": "it has been admitted already, so drop this answer",
}


class _Summary:
    """As much of a live workload as checking needs."""

    __slots__ = ("asking", "assignments", "attempts", "phase", "shape", "uid", "who")

    def __init__(
        self, uid: int, phase: Phase, attempts: int, who: Submitter, shape: Shape, assignments: tuple[Assignment, ...]
    ) -> None:
        self.uid = uid
        self.phase = phase
        self.attempts = attempts
        self.who = who
        self.shape = shape
        self.assignments = assignments
        self.asking: Asking | None = None  # as a batch has left it

    def changed(self, who: Submitter, shape: Shape, assignments: tuple[Assignment, ...]) -> _Summary:
        changed = _Summary(self.uid, self.phase, self.attempts, who, shape, assignments)
        changed.asking = self.asking
        return changed


def _summary_of(live: Workload) -> _Summary:
    who = Submitter(live.namespace, live.queue, live.user, live.groups, live.tags)
    assignments = () if live.attempt is None else live.attempt.assignments
    return _Summary(live.uid, live.phase, live.attempts, who, live.shape, assignments)


class WorkloadChecker:
    """It leaves the queues that placement creates in the catalog, so with rules it needs a rehearsal."""

    __slots__ = ("_bounds", "_last_uid", "_state", "_supposed", "attempts", "creations", "placements")

    def __init__(self, state: State, *, in_batch: bool) -> None:
        self._state = state
        self._last_uid = state.last_uid
        self._supposed: dict[str, _Summary | None] | None = {} if in_batch else None
        self._bounds: BoundsChecker | None = None
        self.attempts = state.attempts
        self.creations: list[QueueCreated] = []
        self.placements: dict[int, Placed] = {}

    def check_arrival(self, event: ev.WorkloadSubmitted | ev.WorkloadAdopted) -> None:
        catalog, key = self._state.catalog, f"{event.namespace}/{event.name}"
        self._check_pod_sets(event.pod_sets)
        if self._summary(key) is not None:
            raise RejectionError("already_live", "name", f"{key} is live already; choose another name, or finish it")
        if event.priority_class is not None:
            self._check_priority_class(event, event.priority_class)
        if event.account is not None and event.account not in event.groups:
            problem = f"{show(event.account)} is not one of its groups; name one that is, or leave it out"
            raise RejectionError("not_a_member", "account", problem)
        if type(event) is ev.WorkloadSubmitted and event.after:
            self._check_dependencies(event)
        self._last_uid += 1
        if self._is_open_to_all(event):
            return
        who = Submitter(event.namespace, event.queue or "", event.user or "", event.groups, event.tags)
        if isinstance(event, ev.WorkloadAdopted):
            self._check_adoption(event)
            self.attempts += 1
            if self._state.rules.records_every_choice and (placed := adopted_route(catalog, event, self._last_uid)):
                self.placements[self._last_uid] = placed
            summary = _Summary(self._last_uid, Phase.RUNNING, 1, who, *adopted_pods(self._state.metering, event))
            summary.asking = self._asking_of(event, event.cluster_queue)
        else:
            summary = _Summary(self._last_uid, Phase.WAITING, 0, who, self._state.metering.shape_of(event.pod_sets), ())
            asking = summary.asking = self._asking_of(event, self._route(key, self._last_uid, who))
            if self._supposed is not None or self._has_bounds():
                self._bounds_checker().check_request(asking)
                self._bounds_checker().join(asking)
        self._suppose(key, summary)

    def check_report(self, event: ev.WorkloadReport) -> None:
        key, kind = f"{event.namespace}/{event.name}", ev.type_of(event)
        summary = self._summary(key)
        if summary is None:
            problem = f"{key} is not live; check the name and namespace, or submit it first"
            raise RejectionError("not_live", "name", problem)
        _check_fresh(key, summary, event)
        if summary.phase not in TRANSITIONS[kind]:
            problem = f"{kind} does not apply while {key} is {summary.phase.value}; {_CURES[kind]}"
            raise RejectionError("wrong_phase", "type", problem)
        waits = summary.phase is Phase.WAITING
        ends = isinstance(event, ev.WorkloadFinished) or (waits and isinstance(event, ev.WorkloadCancelled))
        if isinstance(event, ev.WorkloadChecked):
            self._check_answer(key, summary, event)
            ends = event.state == "rejected"
        if ends:
            self.attempts -= not waits
            if waits and self._supposed is not None:
                self._bounds_checker().count(self._asking(summary), -1)
            self._suppose(key, None)
        elif isinstance(event, ev.WorkloadUpdated):
            self._suppose(key, self._check_update(key, summary, event))
        elif isinstance(event, ev.WorkloadResized):
            _check_resize(summary, event)
            shape, assignments = remaining_pods(summary.shape, summary.assignments, event)
            self._suppose(key, summary.changed(summary.who, shape, assignments))

    def _check_pod_sets(self, pod_sets: tuple[PodSet, ...]) -> None:
        check_pod_sets(pod_sets, has_nodes=self._state.catalog.has_nodes)
        for pod_set in pod_sets:
            if pod_set.topology is not None or pod_set.min_count is not None:
                check_topology_requests(self._state, pod_sets)
                return

    def _check_answer(self, key: str, summary: _Summary, event: ev.WorkloadChecked) -> None:
        live = self._state.by_uid.get(summary.uid)
        claim = None if live is None else live.claim
        if not isinstance(claim, Checking):
            raise RejectionError("not_awaited", "check", f"{key} awaits no check; answer after its quota_reserved")
        if event.check not in claim.checks:
            problem = f"{key} does not await {show(event.check)}; {suggest(event.check, claim.checks)}"
            raise RejectionError("not_awaited", "check", problem)
        if event.state != "ready" and (event.node_selector or event.tolerations):
            raise RejectionError(
                "invalid_field", "state", "only ready adds a node_selector or tolerations; leave them out"
            )
        if event.state != "retry" and event.back_off_s is not None:
            raise RejectionError("invalid_field", "back_off_s", "only retry has a back-off; leave it out")

    def _summary(self, key: str) -> _Summary | None:
        if self._supposed and key in self._supposed:
            return self._supposed[key]
        live = self._state.workloads.get(key)
        return None if live is None else _summary_of(live)

    def _suppose(self, key: str, summary: _Summary | None) -> None:
        if self._supposed is not None:
            self._supposed[key] = summary

    def _has_bounds(self) -> bool:
        catalog = self._state.catalog
        return bool(catalog.with_bounds or catalog.with_bounding_limits) or catalog.settings.max_waiting is not None

    def _bounds_checker(self) -> BoundsChecker:
        if self._bounds is None:
            self._bounds = BoundsChecker(self._state)
        return self._bounds

    def _asking_of(self, event: ev.WorkloadArrival, target: str | None) -> Asking:
        named = event.priority_class
        priority = event.priority if named is None else self._state.catalog.priority_classes[named].value
        groups = event.groups if event.account is None else (event.account,)
        return Asking(event.user or "", groups, priority, event.max_runtime_s, target)

    def _asking(self, summary: _Summary) -> Asking:
        if summary.asking is not None:
            return summary.asking
        live = self._state.by_uid[summary.uid]
        target = live.attempt.queue.name if live.attempt else live.route.target if live.route else None
        asked_s = None if live.has_default_runtime else live.max_runtime_s
        return Asking(live.user, live.limited_groups, live.priority, asked_s, target)

    def _check_dependencies(self, event: ev.WorkloadSubmitted) -> None:
        for index, dependency in enumerate(event.after):
            key = f"{event.namespace}/{dependency.name}"
            if not (key in self._state.workloads or key in self._state.outcomes or key in (self._supposed or {})):
                problem = f"{key} is not live, nor has it ended lately; check the name, or submit it first"
                raise RejectionError("unknown_dependency", f"after[{index}].name", problem)

    def _check_priority_class(self, event: ev.WorkloadArrival, name: str) -> None:
        known = self._state.catalog.priority_classes
        if name not in known:
            cure = suggest(name, known) if known else "create it with priority_class.set"
            raise RejectionError("unknown_priority_class", "priority_class", f"{show(name)} does not exist; {cure}")
        if event.priority not in (0, known[name].value):
            problem = f"{event.priority} is not the value of class {show(name)}; give only one of the two"
            raise RejectionError("invalid_field", "priority", problem)

    def _route(self, key: str, uid: int, who: Submitter) -> str | None:
        """Return its ClusterQueue, if it has one yet."""
        catalog = self._state.catalog
        if catalog.rules:
            placement = place(catalog, who, self._is_draining)
            for creation in placement.creations:
                catalog.create(creation)
            self.creations += placement.creations
            placed_in = placement.cluster_queue
            self.placements[uid] = Placed(workload=key, uid=uid, rule=placement.rule, cluster_queue=placed_in)
            if placed_in is not None:
                return placed_in
        else:
            self.placements.pop(uid, None)
        local = catalog.local_queues.get((who.namespace, who.queue))
        if local is not None and not may_submit(
            acls_on_path(catalog, ("cluster_queue", local.cluster_queue)), who.user, who.groups
        ):
            raise RejectionError(
                "access_denied",
                "user",
                f"{show(who.user)} may not submit to ClusterQueue {show(local.cluster_queue)}; use another queue, or "
                "ask an administrator to add the user or one of their groups to its submit_acl",
            )
        return None if local is None else local.cluster_queue

    def _is_open_to_all(self, event: ev.WorkloadArrival) -> bool:
        """The usual submission: it follows others down a route without ACLs or bounds, so there is no more to check."""
        if self._supposed is not None or self._state.catalog.rules or type(event) is ev.WorkloadAdopted:
            return False
        if self._state.catalog.settings.max_waiting is not None:
            return False
        route = self._state.routes.get((event.namespace, event.queue or "", False))
        destination = None if route is None else destination_of(self._state, route)
        if destination is None or destination.queue is None:
            return False
        return not destination.acls and destination.bounds is None

    def _is_draining(self, name: str) -> bool:
        queue = self._state.queues.get(("cluster_queue", name))
        return queue is not None and bool(self._state.claims[queue].own) and queue.id not in self._state.catalog.queues

    def _check_update(self, key: str, summary: _Summary, event: ev.WorkloadUpdated) -> _Summary:
        who = summary.who
        if event.queue is not None and event.queue != who.queue:
            who = Submitter(who.namespace, event.queue, who.user, who.groups, who.tags)
        if event.pod_sets is not None:
            self._check_pod_sets(event.pod_sets)
        shape = summary.shape if event.pod_sets is None else self._state.metering.shape_of(event.pod_sets)
        if summary.phase is not Phase.WAITING and (who is not summary.who or shape.specs != summary.shape.specs):
            problem = f'cannot change while {key} is {summary.phase.value}; suspend it with "active": false first'
            raise RejectionError("work_is_running", "pod_sets" if who is summary.who else "queue", problem)
        before = self._asking(summary)
        is_routed = summary.phase is Phase.WAITING and event.queue is not None
        target = self._route(key, summary.uid, who) if is_routed else before.target
        changed = summary.changed(who, shape, summary.assignments)
        changed.asking = self._check_new_bounds(summary, event, before, target)
        return changed

    def _check_new_bounds(
        self, summary: _Summary, event: ev.WorkloadUpdated, before: Asking, target: str | None
    ) -> Asking:
        priority = before.priority if event.priority is None else event.priority
        asking = Asking(before.user, before.groups, priority, event.max_runtime_s or before.max_runtime_s, target)
        checker, is_moved = self._bounds_checker(), target != before.target
        checker.check_request(
            asking, priority=is_moved or event.priority is not None, runtime=is_moved or event.max_runtime_s is not None
        )
        if is_moved:
            checker.count(before, -1)
            checker.join(asking)
        live = self._state.by_uid.get(summary.uid)
        if event.max_runtime_s is not None and live is not None and live.attempt is not None:
            checker.check_extension(live.attempt, event.max_runtime_s)
        return asking

    def _check_adoption(self, event: ev.WorkloadAdopted) -> None:
        catalog = self._state.catalog
        key: QueueId = ("cluster_queue", event.cluster_queue)
        # A queue that a rule creates for this very batch is made only after the batch's events are applied.
        if key not in catalog.queues or (key in catalog.created and any(c.name == key[1] for c in self.creations)):
            problem = f"{show(event.cluster_queue)} does not exist; create it before adopting work into it"
            raise RejectionError("unknown_queue", "cluster_queue", problem)
        for index, pod_set in enumerate(event.pod_sets):
            field = f"pod_sets[{index}].nodes"
            if pod_set.nodes and not catalog.has_nodes:
                raise RejectionError("nodes_disabled", field, "this pool has no nodes; leave the field out")
            flavors = [catalog.flavors[name] for name in pod_set.flavors.values() if name in catalog.flavors]
            needs_nodes = catalog.has_nodes and not any(flavor.autoscaled for flavor in flavors)
            if (needs_nodes or pod_set.nodes) and sum(pod_set.nodes.values()) != pod_set.count:
                problem = f"they do not add up to count, {pod_set.count}; say where every pod runs"
                raise RejectionError("invalid_field", field, problem)
            for name in pod_set.nodes:
                if name not in catalog.nodes:
                    raise RejectionError("unknown_node", field, f"{show(name)} does not exist; send node.set first")


def _check_fresh(key: str, summary: _Summary, event: ev.WorkloadReport) -> None:
    if event.uid is not None and event.uid != summary.uid:
        problem = f"{event.uid} is not the live {key}, whose uid is {summary.uid}; drop this late report"
        raise RejectionError("stale_uid", "uid", problem)
    if event.attempt is not None and (summary.phase is Phase.WAITING or event.attempt != summary.attempts):
        now = "which is waiting" if summary.phase is Phase.WAITING else f"which is at attempt {summary.attempts}"
        problem = f"{event.attempt} is no live attempt of {key}, {now}; drop this late report"
        raise RejectionError("stale_attempt", "attempt", problem)


def _check_resize(summary: _Summary, event: ev.WorkloadResized) -> None:
    check_distinct_names(event.pod_sets)
    counts = {pods.name: pods.count for pods in summary.shape.pod_sets}
    nodes = {assignment.name: assignment.nodes for assignment in summary.assignments}
    for index, remaining in enumerate(event.pod_sets):
        field = f"pod_sets[{index}]"
        if remaining.name not in counts:
            problem = f"it runs no pod set {show(remaining.name)}; {suggest(remaining.name, counts)}"
            raise RejectionError("invalid_field", f"{field}.name", problem)
        if remaining.count > counts[remaining.name]:
            problem = f"a running pod set can only shrink; write {counts[remaining.name]} or less"
            raise RejectionError("invalid_field", f"{field}.count", problem)
        held = nodes[remaining.name]
        adds_up = not held or sum(remaining.nodes.values()) == remaining.count
        if not adds_up or any(count > held.get(node, 0) for node, count in remaining.nodes.items()):
            problem = "they must add up to count, with no more pods on a node than it has now; list those that remain"
            raise RejectionError("invalid_field", f"{field}.nodes", problem)
        counts[remaining.name] = remaining.count
    if not any(counts.values()):
        raise RejectionError("invalid_field", "pod_sets[0].count", "no pod would be left; send workload.finished")
