"""The numbers of a queue that depend on other queues: a cohort's sums, and who lends how much.

They are worked out on reading. If they were stored, one admission would rewrite every queue of its tree.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple, replace

from fairlog.readmodel.views import Counts, LocalQueueView, QueueView, QuotaView
from fairlog_schemas.decisions import NO_FLAVOR
from fairlog_schemas.quantity import Quantity

_Cell = tuple[str, str]
_Children = dict[str | None, list[QueueView]]
_NONE = Quantity(0)


def rolled_up(queues: Sequence[QueueView]) -> list[QueueView]:
    """From all the rows of QUEUES, in the same order."""
    children: _Children = defaultdict(list)
    for queue in queues:
        children[queue.parent].append(queue)
    done: dict[tuple[str, str], QueueView] = {}
    for root in children[None]:
        _roll_up(root, children, done)
    return [done.get((queue.kind, queue.name), queue) for queue in queues]


def all_queues(queues: Sequence[QueueView], local_queues: Iterable[LocalQueueView]) -> list[QueueView | LocalQueueView]:
    """What `Reader.queues` gives, from the rows of QUEUES and LOCAL_QUEUES."""
    present = {queue.name for queue in queues if queue.kind == "cluster_queue"}
    checked = (
        each
        if each.inactive or each.cluster_queue in present
        else replace(each, inactive="its ClusterQueue is missing")
        for each in local_queues
    )
    return [*rolled_up(queues), *checked]


def _roll_up(queue: QueueView, children: _Children, done: dict[tuple[str, str], QueueView]) -> QueueView:
    if queue.kind == "cohort":
        below = [_roll_up(child, children, done) for child in _with_loans(queue, children[queue.name])]
        columns = zip(*(astuple(each.workloads) for each in (queue, *below)), strict=True)
        queue = replace(queue, workloads=Counts(*map(sum, columns)), quotas=_summed(queue, below))
    done[queue.kind, queue.name] = queue
    return queue


def _with_loans(cohort: QueueView, children: list[QueueView]) -> list[QueueView]:
    """Borrowers take the cohort's own quota first, and the rest from its children in proportion to what they offer."""
    offered: defaultdict[_Cell, int] = defaultdict(int)
    wanted = defaultdict(int, {_cell(quota): quota.lent.milli for quota in cohort.quotas})
    for quota in (quota for child in children for quota in child.quotas):
        offered[_cell(quota)] += _offer(quota)
        wanted[_cell(quota)] += quota.borrowed.milli
    left = {_cell(quota): quota.unused.milli - quota.lent.milli for quota in cohort.quotas}
    # Guarantees may add up to more than the nodes hold. What is missing then is not lent.
    taken = {cell: min(wanted[cell], max(0, amount - left.get(cell, 0))) for cell, amount in offered.items()}

    def with_loan(quota: QuotaView) -> QuotaView:
        cell, offer = _cell(quota), _offer(quota)
        lent = offer and taken[cell] * offer // offered[cell]
        offered[cell] -= offer  # so that the last lender takes what rounding has left
        taken[cell] -= lent
        return replace(quota, lent=Quantity.from_milli(lent))

    return [replace(child, quotas=tuple(map(with_loan, child.quotas))) for child in children]


def _summed(cohort: QueueView, below: list[QueueView]) -> tuple[QuotaView, ...]:
    quotas = {_cell(quota): quota for quota in cohort.quotas}
    nominal: defaultdict[_Cell, int] = defaultdict(int)
    used: defaultdict[_Cell, int] = defaultdict(int)
    for quota in (quota for child in below for quota in child.quotas):
        nominal[_cell(quota)] += quota.nominal.milli
        used[_cell(quota)] += quota.used.milli
        nothing = dict.fromkeys(("nominal", "used", "borrowed", "lent", "unused"), _NONE)
        quotas.setdefault(_cell(quota), QuotaView(flavor=quota.flavor, resource=quota.resource, **nothing))

    def total(cell: _Cell, own: int) -> Quantity:
        # A cohort's guarantee includes its children's, whereas its quota adds to theirs.
        return Quantity.from_milli(max(own, nominal[cell]) if cell[0] == NO_FLAVOR else own + nominal[cell])

    return tuple(
        replace(quota, nominal=total(cell, quota.nominal.milli), used=Quantity.from_milli(used[cell]))
        for cell, quota in sorted(quotas.items())
    )


def _offer(quota: QuotaView) -> int:
    return min(quota.unused.milli, (quota.lending_limit or quota.unused).milli)


def _cell(quota: QuotaView) -> _Cell:
    return quota.flavor, quota.resource
