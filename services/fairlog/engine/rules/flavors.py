"""The choice of a flavor for each group of resources of each pod set, and of nodes to match.

Pod sets choose one after the other, without backtracking. Each scans its flavors in the queue's order and grades them.
A scan that finds none leaves in `Plan.blocked` what stopped it at each.
"""

from __future__ import annotations

from typing import Final

from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Charges, Pods, members_of
from fairlog.engine.model.tree import Queue, ResourceGroup
from fairlog.engine.model.workloads import Claim, Workload
from fairlog.engine.rules import blocked as why
from fairlog.engine.rules import quota
from fairlog.engine.rules.blocked import Blocked
from fairlog.engine.rules.flavor_groups import node_filters, resource_groups
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.placement import NodePlacer, Placer
from fairlog.engine.rules.preemption import find_victims
from fairlog.engine.rules.topology import Sites, is_placed_exhaustively
from fairlog.engine.rules.victims import Request, VictimSearch
from fairlog_schemas.decisions import NO_FLAVOR, Assignment

# The grades, best first.
FITS: Final = 0
RECLAIMS: Final = 1  # its victims are all in other queues
PREEMPTS: Final = 2
STUCK: Final = 3  # no victims were found

_NO_FILTERS: Final[list[NodeFilter]] = []
_NO_FLAVORS: Final[list[str]] = []


class _Choice:
    def __init__(self, flavor: str) -> None:
        self.flavor = flavor
        self.grade = FITS  # these two are those of its worst resource
        self.height = 0
        self.greatest_height = 0
        self.sites: Sites | None = None
        self.was_searched = False  # for victims for all that has been chosen so far
        self.search: VictimSearch | None = None

    def add(self, grade: int, height: int) -> None:
        if grade > self.grade or (grade == self.grade and height > self.height):
            self.grade, self.height = grade, height
        self.greatest_height = max(self.greatest_height, height)

    def beats(self, other: _Choice, queue: Queue) -> bool:
        if queue.prefers_preempting and self.height != other.height and STUCK not in (self.grade, other.grade):
            return self.height < other.height
        return (self.grade, self.height) < (other.grade, other.height)


class Plan:
    """Set the options, and then call `make` once."""

    def __init__(self, overlay: Overlay, workload: Workload, queue: Queue, placer: Placer | None) -> None:
        self.overlay = overlay
        self.workload = workload
        self.queue = queue
        self.placer = placer
        self.preempts = False
        self.displaces = False
        self.contested: Claim | None = None
        self.leftover: Overlay | None = None  # quota that it must fit as well, for the sake of the first in line
        self.keeps_reasons = True
        self.takes_the_last = False  # its placer needs to hear of the last pod set too
        self.is_thorough = False  # lists every shortage of the pod set at which it stops, for an explanation

        self.assignments: list[Assignment] = []  # in the order of choosing
        self.charges: Charges = {}
        self.on_nodes: list[tuple[Pods, NodeFilter]] = []
        self.height = 0
        self.fits = True  # as things are, with no victims
        self.blocked: list[Blocked] = []
        self._forced: Charges = {}  # the charges that had no alternative
        self._last: _Choice | None = None

    def make(self, pod_sets: tuple[Pods, ...]) -> bool:
        for pods in pod_sets:  # noqa: SIM110 - compiled, a generator would cost more than the loop
            if not self._assign(pods, pods is pod_sets[-1]):
                return False
        return True

    def in_written_order(self, sites: Sites | None = None) -> tuple[Assignment, ...]:
        """The assignments, on other `sites` if any are given."""
        chosen = self.assignments
        if sites:
            chosen = [Assignment(each.name, each.flavors, sites.get(each.name, {}), each.count) for each in chosen]
        if len(chosen) == 1:
            return (chosen[0],)
        by_name = {each.name: each for each in chosen}
        return tuple([by_name[pods.name] for pods in self.workload.shape.pod_sets])

    def request(self, charges: Charges, on_nodes: list[tuple[Pods, NodeFilter]], with_caps: bool) -> Request:
        request = Request(self.workload, self.queue, charges, self.displaces)
        request.pod_sets, request.with_caps, request.contested = on_nodes, with_caps, self.contested
        return request

    def victims(self) -> VictimSearch | None:
        """The search for the whole request."""
        if self._last is not None and self._last.was_searched:
            return self._last.search
        return find_victims(self.overlay, self.request(self.charges, self.on_nodes, True))

    def _assign(self, pods: Pods, is_last: bool) -> bool:
        groups = resource_groups(self.overlay.state, self.queue, pods)
        if not groups and self.placer is not None:
            self._block(Blocked(why.NO_FLAVOR_LEFT, why.OWN_CONFIGURATION), pods, (), None)
            return False
        chosen: tuple[str, ...] = ()
        flavors: dict[str, str] = {}
        sites = None
        for group in groups:
            choice = self._last = self._choose(pods, chosen, groups)
            if choice is None:
                for later in groups[len(chosen) + 1 :] if self.is_thorough else []:
                    self._list_quota_shortages(pods, later)
                return False
            chosen, sites = (*chosen, choice.flavor), choice.sites
            self.fits = self.fits and choice.grade == FITS
            self.height = max(self.height, choice.greatest_height)
            _add(self.charges, pods, group, choice.flavor)
            if len(group.flavors) == 1 and not is_last:
                _add(self._forced, pods, group, choice.flavor)
            for resource in group.resources if choice.flavor != NO_FLAVOR else ():
                flavors[resource] = choice.flavor
        if self.placer is not None and (wanted := self.overlay.state.node_filter(pods, chosen)).needs_nodes:
            self.on_nodes.append((pods, wanted))
            if sites and (self.takes_the_last or not is_last):
                self.placer.take(pods, wanted, sites)
        for member in members_of(pods):
            own = flavors if member is pods else {name: flavors[name] for name in member.resources if name in flavors}
            count = None if member.spec.min_count is None else member.count
            self.assignments.append(Assignment(member.name, own, sites[member.name] if sites else {}, count))
        return True

    def _choose(self, pods: Pods, chosen: tuple[str, ...], groups: list[ResourceGroup]) -> _Choice | None:
        group = groups[len(chosen)]
        if not group.flavors:
            self._block(Blocked(why.NO_FLAVOR_LEFT, why.OWN_CONFIGURATION), pods, group.resources, None)
            return None
        choice, flavors, last_resorts = None, group.flavors, _NO_FLAVORS
        if failed := self.workload.failed_flavors:  # an admission check has found them out of stock
            flavors, last_resorts = [f for f in flavors if f not in failed], [f for f in failed if f in flavors]
        if not (self.preempts and self.queue.weighs_preempting):  # then any flavor that fits beats all that do not
            choice = self._scan(pods, chosen, groups, flavors, False)
        if choice is None and self.preempts:
            choice = self._scan(pods, chosen, groups, flavors, True)
        for flavor in last_resorts:
            if choice is None or choice.grade == STUCK:
                choice = self._grade(pods, (*chosen, flavor), groups, self.preempts) or choice
        if choice is not None and self.blocked:
            self.blocked = []
        return choice

    def _scan(
        self, pods: Pods, chosen: tuple[str, ...], groups: list[ResourceGroup], flavors: list[str], preempts: bool
    ) -> _Choice | None:
        queue, best = self.queue, None
        for flavor in flavors:
            choice = self._grade(pods, (*chosen, flavor), groups, preempts)
            if choice is None:
                continue
            if choice.grade == FITS or (choice.grade != STUCK and queue.stops_at_preempting):
                if choice.height == 0 or queue.stops_at_borrowing:
                    return choice
            elif choice.grade == RECLAIMS and choice.height == 0 and not queue.prefers_preempting:
                return choice  # none fits, so no later one can be better
            if best is None or choice.beats(best, queue):
                best = choice
        return best

    def _grade(
        self, pods: Pods, chosen: tuple[str, ...], groups: list[ResourceGroup], preempts: bool
    ) -> _Choice | None:
        group, state = groups[len(chosen) - 1], self.overlay.state
        filters = _NO_FILTERS if self.placer is None else node_filters(state, pods, chosen, groups)
        is_ruled_out = len(filters) == 1 and state.cluster.is_known_not_to_hold(filters[0], pods)
        if is_ruled_out and not preempts and not self.is_thorough:
            self._block_on_nodes(pods, chosen, groups, filters)
            return None
        choice = self._grade_quota(pods, group, chosen[-1], preempts)
        if choice is None and not self.is_thorough:
            return None
        sites = None if self.placer is None or is_ruled_out else self._find_sites(self.placer, pods, filters)
        lacks_nodes = self.placer is not None and sites is None
        if lacks_nodes and not preempts:
            self._block_on_nodes(pods, chosen, groups, filters)
            return None
        if choice is None:
            return None
        choice.sites = sites
        if not lacks_nodes and (choice.grade == FITS or not is_large(state)):
            return choice
        # With one flavor there is no choice to inform, and victims are sought for the whole request anyway.
        grade = self._grade_by_search(choice, pods, group, filters) if len(group.flavors) > 1 else STUCK
        choice.grade = grade if is_large(state) else max(choice.grade, grade)
        return choice

    def _grade_quota(self, pods: Pods, group: ResourceGroup, flavor: str, preempts: bool) -> _Choice | None:
        """Each resource counts as a request of its own, with what earlier pod sets took of it."""
        overlay, queue, choice = self.overlay, self.queue, _Choice(flavor)
        accounts = group.accounts[flavor]
        for index, resource in enumerate(group.resources):
            account, amount = accounts[index], pods.total[resource]
            if self.assignments:
                amount += self.charges.get((flavor, resource), 0)
            fits = account.is_guarantee or amount <= overlay.free(account)
            if fits and (self.leftover is None or amount <= self.leftover.free(account)):
                choice.add(FITS, quota.source(overlay, queue, account, amount).height)
            elif not preempts:
                self._block_on_quota(pods, group, flavor)
                return None
            elif not quota.may_preempt_for(overlay, queue, account, amount):
                return None
            else:
                charges: Charges = {(flavor, resource): amount}
                search = None if is_large(overlay.state) else find_victims(overlay, self.request(charges, [], False))
                if search is None:
                    choice.add(STUCK, quota.source(overlay, queue, account, amount).height)
                else:
                    choice.add(self._grade_of(search), quota.source(search.overlay, queue, account, 0).height)
        return choice

    def _grade_by_search(self, choice: _Choice, pods: Pods, group: ResourceGroup, filters: list[NodeFilter]) -> int:
        """One search, for the pod set's nodes and all the quota so far. A large pool makes no other for a flavor."""
        state, charges = self.overlay.state, dict(self.charges)
        _add(charges, pods, group, choice.flavor)
        is_whole = choice.was_searched = is_large(state)
        usable = [wanted for wanted in filters if not wanted.needs_nodes or state.cluster.could_hold(wanted, pods)]
        possible = [[(pods, wanted)] if wanted.needs_nodes else [] for wanted in usable]
        for on_nodes in possible if self.placer is not None else [[]]:
            request = self.request(charges, self.on_nodes + on_nodes if is_whole else on_nodes, is_whole)
            search = choice.search = find_victims(self.overlay, request)
            if search is not None:
                if is_whole:
                    choice.height = quota.borrowing_height(search.overlay, self.queue, dict.fromkeys(charges, 0))
                return self._grade_of(search)
        return STUCK

    def _grade_of(self, search: VictimSearch) -> int:
        return PREEMPTS if any(claim.queue is self.queue for claim in search.taken) else RECLAIMS

    def _find_sites(self, placer: Placer, pods: Pods, filters: list[NodeFilter]) -> Sites | None:
        for wanted in filters:
            if (sites := placer.find(pods, wanted)) is not None:
                return sites
        return None

    def _block_on_quota(self, pods: Pods, group: ResourceGroup, flavor: str) -> None:
        """It is certain if the pod set lacks quota even beside only the charges that had no alternative."""
        if not self.keeps_reasons:
            return
        overlay, root, accounts = self.overlay, self.queue.root, group.accounts[flavor]
        needs = pods.total
        if self._forced or len(needs) != len(group.resources):
            needs = {name: needs[name] + self._forced.get((flavor, name), 0) for name in group.resources}
        found = []
        for index, resource in enumerate(group.resources):
            amount = pods.total[resource] + (self.charges.get((flavor, resource), 0) if self.assignments else 0)
            if amount > (free := overlay.free(accounts[index])):
                blocked = Blocked(why.QUOTA, (why.QUOTA_FREED, root, flavor), needs)
            elif self.leftover is not None and amount > (free := self.leftover.free(accounts[index])):
                blocked = Blocked(why.BACKFILL, (why.USAGE_CHANGED, root), needs)
            else:
                continue
            blocked.is_certain = needs[resource] > free
            found.append(blocked.short_of(resource, amount, free))
            if blocked.is_certain and blocked.reason == why.QUOTA and not self.is_thorough:
                found = [blocked]
                break
        for each in found if self.is_thorough else found[:1]:
            self._block(each, pods, group.resources, flavor)

    def _list_quota_shortages(self, pods: Pods, group: ResourceGroup) -> None:
        """For a group that comes after the one that has failed."""
        before = len(self.blocked)
        if not group.flavors:
            self._block(Blocked(why.NO_FLAVOR_LEFT, why.OWN_CONFIGURATION), pods, group.resources, None)
        elif any(self._grade_quota(pods, group, flavor, False) for flavor in group.flavors):
            del self.blocked[before:]

    def _block_on_nodes(
        self, pods: Pods, chosen: tuple[str, ...], groups: list[ResourceGroup], filters: list[NodeFilter]
    ) -> None:
        """It is certain if the earlier groups had no alternative, and the pod set would find no nodes even alone."""
        if self.placer is None or not self.keeps_reasons:
            return
        is_forced = len(chosen) == 1 or all(len(group.flavors) == 1 for group in groups[: len(chosen) - 1])
        resources = groups[len(chosen) - 1].resources
        if not filters:  # a later group has no flavor
            later = next(group for group in groups if not group.flavors)
            if not self.is_thorough:
                self._block(Blocked(why.NO_FLAVOR_LEFT, why.OWN_CONFIGURATION), pods, later.resources, None)
        for wanted in filters[:1] if self.is_thorough else filters:
            blockers = self.placer.blockers(self.overlay.state, pods, wanted)
            is_certain = is_forced and (blockers[0].reason == why.NO_SUCH_NODE or self._fails_alone(pods, wanted))
            for blocked in blockers[:1] if self.is_thorough else blockers:
                blocked.is_certain = is_certain
                self._block(blocked, pods, resources, chosen[-1])

    def _fails_alone(self, pods: Pods, wanted: NodeFilter) -> bool:
        if self.placer is None or not is_placed_exhaustively(pods):
            return False
        return not self.assignments or self.placer.afresh().find(pods, wanted) is None

    def _block(self, blocked: Blocked, pods: Pods, resources: tuple[str, ...], flavor: str | None) -> None:
        blocked.pods, blocked.resources, blocked.flavor = pods, resources, flavor
        self.blocked.append(blocked)


def plan_to_start(overlay: Overlay, workload: Workload, queue: Queue, displaces: bool = False) -> Plan:
    """On nodes too, if the pool has them."""
    placer = NodePlacer(overlay, workload, displaces) if overlay.state.catalog.has_nodes else None
    plan = Plan(overlay, workload, queue, placer)
    plan.displaces = displaces
    return plan


def _add(charges: Charges, pods: Pods, group: ResourceGroup, flavor: str) -> None:
    for resource in group.resources:
        charges[flavor, resource] = charges.get((flavor, resource), 0) + pods.total[resource]
