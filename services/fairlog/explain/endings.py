"""The work whose end would give a workload room."""

from collections.abc import Iterator

from fairlog.engine.queries import (
    EVICTING,
    Attempt,
    Claim,
    Diagnosis,
    NearestDomain,
    Node,
    NodeFilter,
    Pods,
    add_amounts,
    pods_that_fit,
)
from fairlog.explain import holders
from fairlog.explain.domains import nearest_domain
from fairlog.explain.filter_counts import USABLE, FilterCounts
from fairlog.explain.rehearsal import Change, change, release
from fairlog.explain.shortages import ways_in
from fairlog_schemas.events import WorkloadFinished


def others_ending(diagnosis: Diagnosis) -> Iterator[Change]:
    """For the first shortage."""
    return map(ending, _in_the_way(diagnosis))


def ending(attempt: Claim) -> Change:
    workload = attempt.workload
    if attempt.kind == EVICTING:
        return change(workload.uid, release(workload), f"let evicted {workload.key} stop")
    event = WorkloadFinished(namespace=workload.namespace, name=workload.name, uid=workload.uid)
    return change(workload.uid, event, f"let {workload.key} finish")


def _in_the_way(diagnosis: Diagnosis) -> list[Claim]:
    ways = []
    for blocked, *_ in [[each] for each in diagnosis.limits + diagnosis.caps][:1] or ways_in(diagnosis):
        if blocked.member is not None and blocked.wanted is not None:
            ways.append(_off_nodes(diagnosis, blocked.member, blocked.wanted, nearest_domain(diagnosis, blocked)))
        else:
            ways.append(_enough(holders.of(diagnosis, blocked), blocked.needed - blocked.free))
    return min(filter(None, ways), key=len, default=[])


def _enough(holdings: holders.Holdings, lacking: int) -> list[Claim]:
    """Few, and the last of them no larger than it must be. Empty if all of them together are too little."""
    running = [(claim, amount) for claim, amount in holdings if isinstance(claim, Attempt)]
    taken: list[Claim] = []
    for index, (claim, amount) in enumerate(running):
        if amount >= lacking:
            large = [each for each in running[index:] if each[1] >= lacking]
            return [*taken, min(large, key=lambda each: (each[0].kind != EVICTING, each[1]))[0]]
        taken.append(claim)
        lacking -= amount
    return []


def _off_nodes(diagnosis: Diagnosis, pods: Pods, wanted: NodeFilter, nearest: NearestDomain | None) -> list[Claim]:
    counts = FilterCounts(diagnosis, pods, wanted)
    near = list(counts.verdicts) if nearest is None else nearest.nodes
    nodes = [node for node in near if counts.verdicts[node].startswith(("no_room", USABLE))]
    clearings = [found for node in nodes if (found := _one_more_slot(counts, node, pods))]
    clearings.sort(key=lambda each: len(each[0]))
    taken: dict[Claim, None] = {}
    homeless = pods.count - (counts.slots if nearest is None else nearest.room)
    for claims, gained in clearings:
        taken.update(dict.fromkeys(claims))
        homeless -= gained
        if homeless <= 0:
            break
    return list(taken)


def _one_more_slot(counts: FilterCounts, node: Node, pods: Pods) -> tuple[list[Claim], int] | None:
    """Who must leave the node for it to hold another pod, and how many more it then holds."""
    room = dict(counts.room(node))
    before, leaving = pods_that_fit(room, pods.each), []
    attempts = [claim for claim in node.claims if isinstance(claim, Attempt)]
    for claim in sorted(attempts, key=lambda each: (-pods_that_fit(each.on_nodes[node.name], pods.each), each.order)):
        there = claim.on_nodes[node.name]
        if any(room.get(name, 0) < (before + 1) * each and name in there for name, each in pods.each.items()):
            leaving.append(claim)
            add_amounts(room, there, 1)
            if gained := pods_that_fit(room, pods.each) - before:
                return list[Claim](leaving), gained
    return None
