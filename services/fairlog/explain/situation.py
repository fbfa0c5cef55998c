"""A workload in a line, and the scheduler's own checks put to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from fairlog.engine.deciding.backfill import could_ever_fit
from fairlog.engine.deciding.flavors import Plan, flavor_options, node_filters
from fairlog.engine.deciding.offers import admission_offer
from fairlog.engine.deciding.reserving import VacancySiter, expected_start_ms
from fairlog.engine.deciding.siting import RoomSiter, Siter
from fairlog.engine.limits import Shortfall
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Amounts, Cell, Pods
from fairlog.engine.state import State
from fairlog.engine.tree import FlavorOptions
from fairlog.engine.trial import Trial
from fairlog.engine.waiting.lines import Line
from fairlog.engine.workloads import Workload
from fairlog_schemas.decisions import NO_FLAVOR


class Option(NamedTuple):
    """A flavor that fails. `short` has the need of each resource that lacks quota; `unsited` finds too few nodes."""

    flavor: str
    short: Amounts
    unsited: NodeFilter | None


class DeadEnd(NamedTuple):
    """Resources of one pod set that take their flavor together, and for which none will do."""

    pods: Pods
    resources: tuple[str, ...]
    options: list[Option]


@contextmanager
def expected_starts(state: State) -> Iterator[None]:
    """Only a pass works these out, so a pool that was restored or follows a ledger lacks them."""
    before = {claim: claim.expected_start_ms for claim in state.reservations}
    try:
        for claim in before:
            claim.expected_start_ms = expected_start_ms(state, claim)
        yield
    finally:
        for claim, start_ms in before.items():
            claim.expected_start_ms = start_ms


class Situation:
    """`emptied` supposes that nothing runs or is reserved. Use it within `expected_starts`."""

    def __init__(self, state: State, workload: Workload, line: Line, *, emptied: bool = False) -> None:
        self.state = state
        self.workload = workload
        self.line = line
        self.queue = line.queue
        self.emptied = emptied
        self.displaces = any(priority < workload.priority for priority in state.reserved_priorities)
        self.trial = self.fresh_trial()

    def fresh_trial(self) -> Trial:
        if self.emptied:
            trial = Trial(self.state, empty=True)
            trial.rooms = {node: node.allocatable for node in self.state.cluster.nodes.values()}
            return trial
        own = [] if self.workload.claim is None else [self.workload.claim]
        return Trial(self.state).without([*own, *self.queue.root.reservations.claims_below(self.workload.priority)])

    def siter(self, trial: Trial) -> RoomSiter | None:
        if not self.state.catalog.settings.nodes:
            return None
        return RoomSiter(trial, self.workload, displaces=self.displaces)

    @cached_property
    def has_room(self) -> bool:
        """Under caps, quota and nodes, without evicting anyone."""
        return admission_offer(self.state, self.workload, self.queue, preempts=False) is not None

    @cached_property
    def limits(self) -> list[Shortfall]:
        return list(self.state.owners.shortfalls(self.workload, self.queue))

    @cached_property
    def caps(self) -> list[Shortfall]:
        """Of the two views of usage, the fuller."""
        found = sorted(self.trial.exceeded_caps(self.workload, self.queue), key=attrgetter("used"))
        return list({(each.queue, each.resource): each for each in found}.values())

    @cached_property
    def dead_ends(self) -> list[DeadEnd]:
        """Where the scheduler's plan stops, and any later resources of that pod set that lack quota too."""
        siter = self.siter(self.trial)
        plan = Plan(self.trial, self.workload, self.queue, siter, False, self.displaces)
        if plan.make():
            return []
        pods = self.workload.shape.pod_sets[len(plan.assignments)]
        options = flavor_options(self.state, self.queue, pods)
        if not options:
            return [DeadEnd(pods, (), [])]
        chosen = _chosen_so_far(plan, options)
        found = []
        for index in range(len(chosen), len(options)):
            tried = [
                self._try(plan, pods, (*chosen, flavor), options[index:], siter if index == len(chosen) else None)
                for flavor in options[index][1]
            ]
            if all(option.short or option.unsited for option in tried):
                found.append(DeadEnd(pods, options[index][0], tried))
        return found

    def free(self, cell: Cell) -> int:
        return self.trial.free(self.queue.account(cell))

    def ahead(self) -> Iterator[Workload]:
        """Those of its line that rank before it, in no order."""
        rank = self.workload.rank
        for route in self.state.routes_to.get(self.queue.name, ()):
            yield from (other for other in route.workloads.values() if other.line is self.line and other.rank < rank)

    def is_at_a_limit(self, other: Workload) -> bool:
        return bool(self.queue.limited_path) and any(self.state.owners.shortfalls(other, self.queue))

    def could_ever_fit(self, workload: Workload) -> bool:
        remembered, self.line.fitting = self.line.fitting, ()
        try:
            return could_ever_fit(self.state, self.line, workload)
        finally:
            self.line.fitting = remembered

    def fits_an_empty_pool(self, workload: Workload) -> bool:
        """A reservation packs pod sets differently, and may succeed where placing them fails."""
        if self.could_ever_fit(workload):
            return True
        if not self.state.catalog.settings.nodes or self.queue.policy.strategy == "Backfill":
            return False
        trial, siter = Trial(self.state, empty=True), VacancySiter(self.state, workload, alone=True)
        return trial.passes_caps(workload, self.queue) and Plan(trial, workload, self.queue, siter, False, False).make()

    def _try(
        self, plan: Plan, pods: Pods, chosen: tuple[str, ...], options: FlavorOptions, siter: Siter | None
    ) -> Option:
        flavor = chosen[-1]
        needs = {name: plan.cells.get((flavor, name), 0) + pods.total[name] for name in options[0][0]}
        short = {name: need for name, need in needs.items() if need > self.free((flavor, name))}
        filters = [] if siter is None else list(node_filters(self.state, pods, chosen, options[1:]))
        if siter is None or any(siter.find(pods, wanted) is not None for wanted in filters):
            return Option(flavor, short, None)
        return Option(flavor, short, filters[0] if filters else self.state.node_filter(pods, chosen))


def _chosen_so_far(plan: Plan, options: FlavorOptions) -> tuple[str, ...]:
    """The flavors that the plan gave the pod set at which it stopped: its cells, less those of earlier pod sets."""
    cells = dict(plan.cells)
    for pods, assignment in zip(plan.workload.shape.pod_sets, plan.assignments, strict=False):
        for resource, amount in pods.total.items():
            cells[assignment.flavors.get(resource, NO_FLAVOR), resource] -= amount
    return tuple(flavor for resources, flavors in options for flavor in flavors if cells.get((flavor, resources[0])))
