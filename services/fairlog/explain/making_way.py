"""The work whose end would give a workload room."""

from collections.abc import Iterator

from fairlog.engine.nodes import Node, pods_that_fit
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Pods, add_amounts
from fairlog.engine.workloads import EVICTING, Attempt, Claim
from fairlog.explain import holders
from fairlog.explain.census import USABLE, Census
from fairlog.explain.rehearsal import Change, change, release
from fairlog.explain.situation import Situation
from fairlog_schemas.events import WorkloadFinished


def others_ending(situation: Situation) -> Iterator[Change]:
    """For the first shortage."""
    return map(ending, _in_the_way(situation))


def ending(attempt: Claim) -> Change:
    workload = attempt.workload
    if attempt.kind == EVICTING:
        return change(workload.uid, release(workload), f"let evicted {workload.key} stop")
    event = WorkloadFinished(namespace=workload.namespace, name=workload.name, uid=workload.uid)
    return change(workload.uid, event, f"let {workload.key} finish")


def _in_the_way(situation: Situation) -> list[Claim]:
    for each in (*situation.limits, *situation.caps):
        return _enough(holders.under_ceiling(situation, each), each.used + each.need - each.limit)
    ways = []
    for pods, _, options in situation.dead_ends[:1]:
        for flavor, short, unsited in options:
            if short:
                resource, need = next(iter(short.items()))
                cell = (flavor, resource)
                ways.append(_enough(holders.of_quota(situation, cell), need - situation.free(cell)))
            elif unsited is not None:
                ways.append(_off_nodes(situation, pods, unsited))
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


def _off_nodes(situation: Situation, pods: Pods, wanted: NodeFilter) -> list[Claim]:
    census = Census(situation, pods, wanted)
    nodes = [node for node, verdict in census.verdicts.items() if verdict.startswith(("no_room", USABLE))]
    clearings = [found for node in nodes if (found := _one_more_slot(census, node, pods))]
    clearings.sort(key=lambda each: len(each[0]))
    taken: dict[Claim, None] = {}
    homeless = pods.count - census.slots
    for claims, gained in clearings:
        taken.update(dict.fromkeys(claims))
        homeless -= gained
        if homeless <= 0:
            break
    return list(taken)


def _one_more_slot(census: Census, node: Node, pods: Pods) -> tuple[list[Claim], int] | None:
    """Who must leave the node for it to hold another pod, and how many more it then holds."""
    room = dict(census.room(node))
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
