"""The change that gets a workload past a budget."""

from collections.abc import Iterator

from msgspec.structs import replace

from fairlog.engine.queries import HOUR_MS, Diagnosis
from fairlog.explain.rehearsal import Change, change
from fairlog.explain.words import quantity


def more_hours(diagnosis: Diagnosis, now_ms: int) -> Iterator[Change]:
    blocked = diagnosis.budgets[0]
    budget, resource = blocked.budget, blocked.resource
    assert budget is not None
    lacking = blocked.needed - budget.left(resource, now_ms)
    hours = quantity(resource, -(-(blocked.limit + lacking) // (HOUR_MS * 1000)) * 1000)
    event = replace(budget.spec, hours=budget.spec.hours | {resource: hours}, spent=None)
    yield change(("budget", budget.name), event, f"raise budget {budget.name} to {hours} {resource} hours", resource)
