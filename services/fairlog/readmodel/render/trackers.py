"""Users and groups."""

from collections import Counter, defaultdict

from fairlog.engine.queries import WORKLOADS, Amounts, Owner, Queue, State
from fairlog.readmodel.render.amounts import resources
from fairlog.readmodel.views import TrackerView, UsageView


def tracker_view(state: State, owner: Owner) -> TrackerView | None:
    tracker = state.owners.trackers.get(owner)
    if tracker is None:
        return None
    children: defaultdict[Queue | None, list[Queue]] = defaultdict(list)
    for queue in sorted(tracker.levels, key=lambda queue: (queue.name, queue.id)):
        children[queue.parent].append(queue)

    def usage(queue: Queue, headroom_above: Amounts) -> UsageView:
        used = tracker.levels[queue].amounts
        limit = (queue.allowances and queue.allowances.of(owner)) or {}
        headroom = dict(headroom_above)
        for resource, most in limit.items():
            left = max(0, most - used.get(resource, 0))
            headroom[resource] = min(left, headroom.get(resource, left))
        return UsageView(
            kind=queue.id[0],
            queue=queue.name,
            used=resources(used),
            running=used.get(WORKLOADS, 0),
            max_resources=resources(limit),
            max_workloads=limit.get(WORKLOADS),
            headroom=resources(headroom),
            headroom_workloads=headroom.get(WORKLOADS),
            children=tuple(usage(child, headroom) for child in children[queue]),
        )

    users = Counter([claim.workload.user for claim in tracker.claims] if owner[0] == "group" else ())
    roots = tuple(usage(root, {}) for root in children[None])
    return TrackerView(name=owner[1], queues=roots, users=dict(sorted(users.items())))
