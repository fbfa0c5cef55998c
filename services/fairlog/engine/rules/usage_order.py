"""Order by recent usage: between queues under fair sharing, and within a queue that has `order_by_usage`."""

from typing import Final

from fairlog.engine.model.recent_usage import UsageKey
from fairlog.engine.model.shapes import Amounts, add_amounts
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Rank, Workload
from fairlog.engine.rules import limits

_SCALE_BITS: Final = 64
_UID_BITS: Final = 64


def place_of(state: State, workload: Workload, queue: Queue) -> Rank:
    """Its order in its own line: priority, then its owner's usage, then arrival. Queues' heads meet by `rank`."""
    if queue.order_by_usage is None:
        return workload.rank
    return -workload.priority, handicap(state, queue, owner_key(state, workload, queue)) + workload.uid


def owner_key(state: State, workload: Workload, queue: Queue) -> UsageKey:
    if queue.order_by_usage == "user":
        return ("user", queue.name, workload.user)
    if queue.order_by_usage == "account":
        return ("account", queue.name, workload.account_with(limits.group_for(state, workload, queue)) or "")
    return ("local_queue", queue.name, f"{workload.namespace}/{workload.queue}")


def handicap(state: State, queue: Queue, owner: UsageKey) -> int:
    """What is added to the uids of an owner's work, so that usage counts before arrival."""
    return score(state, queue.root, owner) << _UID_BITS


def score(state: State, root: Queue, key: UsageKey) -> int:
    """Compares as recent usage does: the greatest sum over the resources, each divided by the tree's total."""
    sums = None if state.recent_usage is None else state.recent_usage.sums.get(key)
    if sums is None:
        return 0
    totals, greatest = tree_totals(state, root), 0
    for resource, amount in sums.items():
        total = totals.get(resource, 0) if totals else 1
        if total:
            greatest = max(greatest, (amount << _SCALE_BITS) // total)
    return greatest


def tree_totals(state: State, root: Queue) -> Amounts:
    """All nominal quota; in a tree without any, the nodes' capacity, or else its guarantees."""
    if root.totals_version != state.quota_version:
        quota: Amounts = {}
        guaranteed: Amounts = {}
        for queue in root.subtree():
            for key, account in queue.accounts.items() if not queue.deleted else ():
                add_amounts(guaranteed if account.is_guarantee else quota, {key[1]: account.nominal}, 1)
        root.totals = quota or (dict(state.cluster.capacity) if state.catalog.has_nodes else guaranteed)
        root.totals_version = state.quota_version
    return root.totals
