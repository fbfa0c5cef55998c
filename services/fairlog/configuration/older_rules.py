"""What files mean to a pool that is still under rules 1."""

from msgspec.structs import replace

from fairlog.formats.statements import Statement
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Rejected

_PODS = "pods"


def differs_under_rules_1(statement: Statement) -> bool:
    return statement.under_rules_1 is not None or _bounds_pods(statement)


def as_under_rules_1(statement: Statement) -> Statement:
    return replace(statement, record=statement.under_rules_1 or statement.record)


def losses_under_rules_1(statement: Statement) -> list[str]:
    """A node loses its `pods` in silence, as a fleet has thousands."""
    effects = []
    if statement.under_rules_1 and not isinstance(statement.record.event, ev.NodeSet):
        effects.append("preemption.delay is ignored and nothing below a fence preempts")
    if _bounds_pods(statement):
        effects.append("a pod counts against `pods` only if it requests that")
    return [f"{statement.place}: under rules 1, {effect}; run `fairlog upgrade`" for effect in effects]


def _bounds_pods(statement: Statement) -> bool:
    said = statement.record.event
    for event in () if isinstance(said, Rejected) else ev.events_in(said):
        if isinstance(event, ev.LimitsSet) and any(_PODS in limit.max_resources for limit in event.limits):
            return True
        if isinstance(event, ev.QueueSet):
            named = (event.max, event.guaranteed, *(quota.resources for quota in event.quotas or ()))
            if any(_PODS in resources for resources in named if resources):
                return True
    return False
