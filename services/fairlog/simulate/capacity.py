"""How much a pool's configuration has to give, which is what utilisation is measured against."""

from collections import Counter

from fairlog.engine.catalog import Catalog, parent_name
from fairlog.engine.shapes import Amounts
from fairlog.engine.tree import QueueId


def capacity_of(catalog: Catalog) -> Amounts:
    """The nodes' room, or else what quotas and caps allow. A resource that is not listed has no known bound."""
    total: Counter[str] = Counter()
    if catalog.settings.nodes:
        for node in catalog.nodes.values():
            room = Counter({name: amount.milli for name, amount in node.capacity.items()})
            total += room - Counter({name: amount.milli for name, amount in node.occupied.items()})
        return dict(total)
    roots = {key for key, spec in catalog.queues.items() if parent_name(spec) is None}
    roots |= {("cohort", name) for name in catalog.members if ("cohort", name) not in catalog.queues}
    for root in roots:
        total.update(_allowed_below(catalog, root))
    return dict(+total)


def _allowed_below(catalog: Catalog, root: QueueId) -> Amounts:
    total: Counter[str] = Counter()
    for key, _ in catalog.subtree(root):
        if (spec := catalog.queues.get(key)) is not None:
            for listed in spec.quotas or ():
                total.update({name: quota.nominal.milli for name, quota in listed.resources.items()})
    top = catalog.queues.get(root)
    for name, cap in ((top and top.max) or {}).items():
        total[name] = min(cap.milli, total.get(name, cap.milli))
    return total
