"""Chooses a flavor for each resource of each pod set, and nodes to match."""

from __future__ import annotations

from itertools import islice, product
from typing import Final

from fairlog.engine.deciding.search import Request, Search
from fairlog.engine.deciding.siting import Site, Siter
from fairlog.engine.deciding.victims import find_victims
from fairlog.engine.labels import flavor_mismatch
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Cell, Pods
from fairlog.engine.state import State
from fairlog.engine.tree import FlavorOptions, Queue
from fairlog.engine.trial import Trial
from fairlog.engine.workloads import Workload
from fairlog_schemas.decisions import NO_FLAVOR, Assignment

FITS: Final = 0
RECLAIMS: Final = 1
PREEMPTS: Final = 2
STUCK: Final = 3
MOST_COMBINATIONS: Final = 64
_MOST_CACHED_OPTIONS: Final = 256


def flavor_options(state: State, queue: Queue, pods: Pods) -> FlavorOptions:
    """Per group of resources, the flavors that the pod set may take. An unlisted resource is a group without any."""
    key = (pods.constraints, pods.resources)
    options = queue.flavor_options.get(key)
    if options is None:
        if len(queue.flavor_options) == _MOST_CACHED_OPTIONS:
            queue.flavor_options.clear()
        options = queue.flavor_options[key] = _options(state, queue, pods)
    return options


def _options(state: State, queue: Queue, pods: Pods) -> FlavorOptions:
    if queue.flavors_of is None:
        return ((pods.resources, (NO_FLAVOR,)),) if pods.resources else ()
    groups: dict[int, list[str]] = {}
    for resource in pods.resources:
        groups.setdefault(queue.group_of.get(resource, -1), []).append(resource)
    specs = state.catalog.flavors
    return tuple(
        (
            tuple(resources),
            tuple(
                name
                for name in queue.flavors_of.get(resources[0], ())
                if name in specs and flavor_mismatch(specs[name], pods.spec) is None
            ),
        )
        for _, resources in sorted(groups.items())
    )


def node_filters(state: State, pods: Pods, chosen: tuple[str, ...], undecided: FlavorOptions) -> list[NodeFilter]:
    """One for each way to complete a choice of flavors: a later flavor may bring a label or a toleration."""
    if not undecided:
        return [state.node_filter(pods, chosen)]
    completions = islice(product(*[flavors for _, flavors in undecided]), MOST_COMBINATIONS)
    return [state.node_filter(pods, chosen + rest) for rest in completions]


class _Graded:
    __slots__ = ("flavor", "grade", "greatest_height", "height", "site")

    def __init__(self, flavor: str) -> None:
        self.flavor = flavor
        self.grade = FITS  # these two are the worst cell's
        self.height = 0
        self.greatest_height = 0
        self.site: Site | None = None


class Plan:
    """Flavors and nodes for a whole workload, taken pod set by pod set without backtracking."""

    __slots__ = (
        "assignments", "cells", "displaces", "fits", "height", "preempts", "queue", "siter", "sitings", "trial",
        "workload",
    )  # fmt: skip

    def __init__(
        self, trial: Trial, workload: Workload, queue: Queue, siter: Siter | None, preempts: bool, displaces: bool
    ) -> None:
        self.trial = trial
        self.workload = workload
        self.queue = queue
        self.siter = siter
        self.preempts = preempts
        self.displaces = displaces
        self.assignments: list[Assignment] = []
        self.cells: dict[Cell, int] = {}
        self.sitings: list[tuple[Pods, NodeFilter]] = []
        self.height = 0
        self.fits = True  # as things are, with no victims

    def make(self) -> bool:
        """False if some pod set can have no flavor."""
        state, pod_sets = self.trial.state, self.workload.shape.pod_sets
        for pods in pod_sets:
            options = flavor_options(state, self.queue, pods)
            chosen: tuple[str, ...] = ()
            flavors: dict[str, str] = {}
            site = None
            for index, (resources, _) in enumerate(options):
                graded = self._scan(pods, chosen, options[index:])
                if graded is None:
                    return False
                flavor, site = graded.flavor, graded.site
                chosen += (flavor,)
                self.fits = self.fits and graded.grade == FITS
                self.height = max(self.height, graded.greatest_height)
                for resource in resources:
                    self.cells[flavor, resource] = self.cells.get((flavor, resource), 0) + pods.total[resource]
                    if flavor != NO_FLAVOR:
                        flavors[resource] = flavor
            if self.siter is not None:
                if not options:
                    return False
                wanted = state.node_filter(pods, chosen)
                self.sitings.append((pods, wanted))
                if site is not None and pods is not pod_sets[-1]:
                    self.siter.take(pods, wanted, site)
            self.assignments.append(Assignment(pods.name, flavors, site or {}))
        return True

    def request(self) -> Request:
        return Request(self.workload, self.queue, self.cells, self.sitings, self.displaces, with_caps=True)

    def _scan(self, pods: Pods, chosen: tuple[str, ...], options: FlavorOptions) -> _Graded | None:
        policy = self.queue.policy
        best: _Graded | None = None
        for flavor in options[0][1]:
            graded = self._grade_flavor(pods, (*chosen, flavor), options)
            if graded is None:
                continue
            good_enough = graded.grade == FITS or (graded.grade != STUCK and policy.when_can_preempt == "MayStopSearch")
            if good_enough and (graded.height == 0 or policy.when_can_borrow == "MayStopSearch"):
                return graded
            if best is None or (graded.grade, graded.height) < (best.grade, best.height):
                best = graded
        return best

    def _grade_flavor(self, pods: Pods, chosen: tuple[str, ...], options: FlavorOptions) -> _Graded | None:
        resources, alternatives = options[0]
        graded = _Graded(chosen[-1])
        cells: dict[Cell, int] = {}
        for resource in resources:
            cell: Cell = (graded.flavor, resource)
            amount = cells[cell] = self.cells.get(cell, 0) + pods.total[resource]
            found = self._grade_cell(cell, amount)
            if found is None:
                return None
            grade, height = found
            if grade > graded.grade or (grade == graded.grade and height > graded.height):
                graded.grade, graded.height = grade, height
            graded.greatest_height = max(graded.greatest_height, height)
        if self.siter is None:
            return graded
        filters = node_filters(self.trial.state, pods, chosen, options[1:])
        for wanted in filters:
            graded.site = self.siter.find(pods, wanted)
            if graded.site is not None:
                return graded
        if not self.preempts:
            return None
        # With one flavor there is no choice to inform, and victims are sought for the whole request anyway.
        grade = self._grade_nodes(pods, cells, filters) if len(alternatives) > 1 else STUCK
        graded.grade = max(graded.grade, grade)
        return graded

    def _grade_nodes(self, pods: Pods, cells: dict[Cell, int], filters: list[NodeFilter]) -> int:
        for wanted in filters:
            request = Request(self.workload, self.queue, self.cells | cells, [(pods, wanted)], self.displaces)
            if victims := find_victims(self.trial, request):
                return self._grade_of(victims)
        return STUCK

    def _grade_cell(self, cell: Cell, amount: int) -> tuple[int, int] | None:
        queue, trial = self.queue, self.trial
        account = queue.account(cell)
        if amount <= trial.free(account):
            return FITS, trial.height(queue, cell, amount)
        if not self.preempts or amount > Trial(trial.state, empty=True).free(account):
            return None
        source, policy = trial.source(queue, {cell: amount}), queue.policy.preemption
        reclaims_by_share = trial.state.catalog.fair_sharing and policy.reclaim != "Never"
        if not (amount <= account.nominal or source is not queue.root or policy.borrow != "Never" or reclaims_by_share):
            return None
        victims = find_victims(trial, Request(self.workload, queue, {cell: amount}, [], self.displaces))
        if victims is None:
            return STUCK, source.height
        victims.trial.add_cells(queue, {cell: amount}, -1)
        return self._grade_of(victims), victims.trial.height(queue, cell, amount)

    def _grade_of(self, victims: Search) -> int:
        return PREEMPTS if any(attempt.queue is self.queue for attempt in victims.rules) else RECLAIMS
