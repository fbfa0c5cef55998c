"""Users and groups."""

from collections.abc import Iterator, Sequence

from fairlog.cli.output import amounts, sections, stacked, table
from fairlog.readmodel.views import TrackerView, UsageView
from fairlog_schemas.quantity import Resources

NO_USER = "<none>"


def trackers_table(title: str, trackers: Sequence[TrackerView]) -> str:
    rows = (row for each in trackers for row in stacked((each.name or NO_USER,), list(_usage_rows(each.queues, 0))))
    return table((title, "QUEUE", "RUNNING", "USED", "LIMIT", "HEADROOM"), rows)


def tracker_details(title: str, tracker: TrackerView) -> str:
    users = [(user or NO_USER, running) for user, running in tracker.users.items()]
    return sections(trackers_table(title, [tracker]), table(("USER", "RUNNING"), users) if users else "")


def _usage_rows(queues: Sequence[UsageView], depth: int) -> Iterator[Sequence[object]]:
    for usage in queues:
        limit = _allowance(usage.max_resources, usage.max_workloads)
        headroom = _allowance(usage.headroom, usage.headroom_workloads)
        yield "  " * depth + usage.queue, usage.running, amounts(usage.used), limit, headroom
        yield from _usage_rows(usage.children, depth + 1)


def _allowance(resources: Resources, workloads: int | None) -> str | None:
    parts = (amounts(resources), None if workloads is None else f"workloads={workloads}")
    return ",".join(part for part in parts if part) or None
