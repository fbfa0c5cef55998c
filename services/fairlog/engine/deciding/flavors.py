"""Chooses a flavor for each resource of each pod set, and nodes to match."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from fairlog.engine.deciding.search import Request, Search
from fairlog.engine.deciding.siting import Site, Siter
from fairlog.engine.deciding.victims import find_victims
from fairlog.engine.labels import flavor_mismatch
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Pods
from fairlog.engine.state import State
from fairlog.engine.tree import FlavorOptions, Queue
from fairlog.engine.trial import Trial
from fairlog.engine.workloads import Cell, Workload
from fairlog_schemas.decisions import NO_FLAVOR, Assignment

FITS, RECLAIMS, PREEMPTS, STUCK = range(4)
MOST_COMBINATIONS = 64
_MOST_CACHED_OPTIONS = 256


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


def node_filters(state: State, pods: Pods, chosen: tuple[str, ...], undecided: FlavorOptions) -> Iterator[NodeFilter]:
    """One for each way to complete a choice of flavors: a later flavor may bring a label or a toleration."""
    for rest in islice(product(*(flavors for _, flavors in undecided)), MOST_COMBINATIONS):
        yield state.node_filter(pods, chosen + rest)


class _Graded(NamedTuple):
    grade: int
    height: int  # of the worst cell
    greatest_height: int
    site: Site | None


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
                found = self._scan(pods, chosen, options[index:])
                if found is None:
                    return False
                flavor, (grade, _, height, site) = found
                chosen += (flavor,)
                self.fits = self.fits and grade == FITS
                self.height = max(self.height, height)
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

    def _scan(self, pods: Pods, chosen: tuple[str, ...], options: FlavorOptions) -> tuple[str, _Graded] | None:
        policy = self.queue.policy
        best = None
        for flavor in options[0][1]:
            graded = self._grade_flavor(pods, (*chosen, flavor), options)
            if graded is None:
                continue
            good_enough = graded.grade == FITS or (graded.grade != STUCK and policy.when_can_preempt == "MayStopSearch")
            if good_enough and (graded.height == 0 or policy.when_can_borrow == "MayStopSearch"):
                return flavor, graded
            if best is None or graded[:2] < best[1][:2]:
                best = flavor, graded
        return best

    def _grade_flavor(self, pods: Pods, chosen: tuple[str, ...], options: FlavorOptions) -> _Graded | None:
        resources, alternatives = options[0]
        worst, greatest_height = (FITS, 0), 0
        cells = {}
        for resource in resources:
            cell = (chosen[-1], resource)
            amount = cells[cell] = self.cells.get(cell, 0) + pods.total[resource]
            graded = self._grade_cell(cell, amount)
            if graded is None:
                return None
            if graded > worst:
                worst = graded
            if graded[1] > greatest_height:
                greatest_height = graded[1]
        if self.siter is None:
            return _Graded(*worst, greatest_height, None)
        state = self.trial.state
        for wanted in node_filters(state, pods, chosen, options[1:]):
            if (site := self.siter.find(pods, wanted)) is not None:
                return _Graded(*worst, greatest_height, site)
        if not self.preempts:
            return None
        grade = STUCK  # with one flavor there is no choice to inform, and victims are sought for the whole request
        for wanted in node_filters(state, pods, chosen, options[1:]) if len(alternatives) > 1 else ():
            request = Request(self.workload, self.queue, self.cells | cells, [(pods, wanted)], self.displaces)
            if victims := find_victims(self.trial, request):
                grade = self._grade_of(victims)
                break
        return _Graded(max(grade, worst[0]), worst[1], greatest_height, None)

    def _grade_cell(self, cell: Cell, amount: int) -> tuple[int, int] | None:
        queue, trial = self.queue, self.trial
        account = queue.account(cell)
        if amount <= trial.free(account):
            return FITS, 0 if queue.parent is None else trial.source(queue, {cell: amount}).height
        if not self.preempts or amount > Trial(trial.state, empty=True).free(account):
            return None
        source, policy = trial.source(queue, {cell: amount}), queue.policy.preemption
        reclaims_by_share = trial.state.catalog.settings.fair_sharing and policy.reclaim != "Never"
        if not (amount <= account.nominal or source is not queue.root or policy.borrow != "Never" or reclaims_by_share):
            return None
        victims = find_victims(trial, Request(self.workload, queue, {cell: amount}, [], self.displaces))
        if victims is None:
            return STUCK, source.height
        victims.trial.add_cells(queue, {cell: amount}, -1)
        return self._grade_of(victims), victims.trial.source(queue, {cell: amount}).height

    def _grade_of(self, victims: Search) -> int:
        return PREEMPTS if any(attempt.queue is self.queue for attempt in victims.rules) else RECLAIMS
