"""Why no domain of a topology takes a gang."""

from collections import Counter

from fairlog.engine.queries import Blocked, Claim, Diagnosis, NearestDomain, Pods
from fairlog.engine.queries import blocked as why
from fairlog.explain import holders
from fairlog.explain.results import Reason
from fairlog.explain.words import asked_by, listed, of_pod_set
from fairlog_schemas.quantity import Quantity


def nearest_domain(diagnosis: Diagnosis, blocked: Blocked) -> NearestDomain | None:
    """None unless it is a domain that the pod set lacks: it asks for a level, and some node would hold each pod."""
    unit, wanted = blocked.pods, blocked.wanted
    if unit is None or wanted is None or not unit.level or blocked.reason == why.NO_SUCH_NODE:
        return None
    return diagnosis.nearest_domain(unit, wanted)


def domain_reason(diagnosis: Diagnosis, unit: Pods, flavor: str, nearest: NearestDomain) -> Reason:
    has = "could ever hold" if diagnosis.emptied else "has room for"
    pods = f"{unit.count:,} {'pod' if unit.count == 1 else 'pods'} with {asked_by(unit)}{_in_slices(unit)}"
    if unit.members:
        pods += f", beside {listed([each.name for each in unit.members[1:]])}"
    of_flavor, is_short = f" of flavor {flavor}" if flavor else "", nearest.room < unit.count
    if nearest.path:
        message = f"no {unit.level}{of_flavor} {has} {pods}; the best, {'/'.join(nearest.path)}, {has}"
    else:
        message = f"it needs room for {pods}, and the whole pool{of_flavor} {has}"
    message += f" {nearest.room:,}" if is_short else " them, but not the rest of their group"
    holdings = [] if diagnosis.emptied else _in_the_way(diagnosis, unit, nearest)
    return Reason(
        code="topology",
        message=message + ("" if unit.members else of_pod_set(diagnosis, unit)),
        permanent=diagnosis.emptied,
        pod_set=unit.name,
        flavor=flavor or None,
        level=unit.level,
        domain=nearest.path,
        need=Quantity(unit.count) if is_short else None,
        free=Quantity(nearest.room) if is_short else None,
        count=len(holdings) or None,
        holders=holders.shown(holdings, unit.total),
    )


def without_its_level(diagnosis: Diagnosis, unit: Pods, flavor: str, *, permanent: bool) -> Reason:
    catalog = diagnosis.state.catalog
    name, whose = catalog.topology_name(flavor), f"flavor {flavor}" if flavor else "the pool"
    if not catalog.has_nodes:
        problem = "the pool has no nodes, so it cannot honour that"
    elif name is None:
        problem = f"{whose} has no topology"
    else:
        problem = f"topology {name} of {whose} has only {', '.join(catalog.levels_of(flavor))}, in that order"
    message = f"pod set {unit.name} asks for level {unit.level}{_in_slices(unit)}, and {problem}"
    return Reason(
        code="no_topology",
        message=message,
        permanent=permanent,
        pod_set=unit.name,
        flavor=flavor or None,
        level=unit.level,
    )


def _in_slices(unit: Pods) -> str:
    slices = unit.spec.topology.slices if unit.spec.topology else ()
    return " in slices of " + listed([f"{each.size:,} to a {each.level}" for each in slices]) if slices else ""


def _in_the_way(diagnosis: Diagnosis, unit: Pods, nearest: NearestDomain) -> holders.Holdings:
    """By the number of the domain's nodes that each takes up."""
    nodes_of: Counter[Claim] = Counter()
    for node in nearest.nodes:
        nodes_of.update(claim for claim in node.claims if not claim.on_nodes[node.name].keys().isdisjoint(unit.total))
        if node.reservation is not None and not diagnosis.placer.is_usable(node):
            nodes_of[node.reservation] += 1
    return sorted(nodes_of.items(), key=lambda each: (-each[1], each[0].workload.uid))
