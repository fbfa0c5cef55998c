"""Whom to evict so that a request fits: the pool's policy, in the search that suits the request."""

from typing import Final

from fairlog.engine.model.overlay import Overlay
from fairlog.engine.rules import classic_preemption, fair_preemption
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.victims import Request, VictimSearch
from fairlog.engine.rules.victims_by_domain import cheapest_search
from fairlog.engine.rules.victims_by_node import Policy, SearchByNode
from fairlog.engine.rules.victims_in_order import SearchInOrder

_CLASSIC: Final = Policy(classic_preemption.take_victims, classic_preemption.likely_victims)
_FAIR: Final = Policy(fair_preemption.take_victims, fair_preemption.likely_victims)


def find_victims(overlay: Overlay, request: Request) -> VictimSearch | None:
    """The finished search, or None if no eviction is needed or none would do."""
    state = overlay.state
    policy, bounded = _FAIR if state.catalog.fair_sharing else _CLASSIC, is_large(state)
    if any(pods.level for pods, _ in request.pod_sets):
        return cheapest_search(overlay, request, policy, bounded=bounded)
    if not (bounded and request.pod_sets):
        in_order = SearchInOrder(overlay, request)
        if in_order.short and policy.take_victims(in_order):
            return in_order
        if not (in_order.lacks_nodes and state.rules.seeks_victims_by_node):
            return None
    by_node = SearchByNode(overlay, request, policy, bounded=bounded, sparingly=False)
    is_own_quota = not any(by_node.overlay.borrows(account) for account in by_node.accounts if account.total)
    if by_node.run():
        return by_node
    if not by_node.takes or (bounded and not is_own_quota):
        return None
    by_node = SearchByNode(overlay, request, policy, bounded=bounded, sparingly=True)
    return by_node if by_node.run() else None
