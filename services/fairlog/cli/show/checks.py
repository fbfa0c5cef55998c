"""Admission checks, and the work that awaits them."""

from collections.abc import Sequence

from fairlog.cli.output import amounts, details, duration, sections, stacked, table
from fairlog.readmodel.views import CheckView
from fairlog_schemas.times import parse_time

_WORK = ("WORKLOAD", "CLUSTERQUEUE", "USER", "REQUESTS", "FLAVORS", "WAITED", "LEFT")


def checks_table(now_ms: int, checks: Sequence[CheckView]) -> str:
    rows = (
        row
        for check in checks
        for row in stacked((check.name, duration(check.timeout_s)), _work(now_ms, check) or [(None,) * len(_WORK)])
    )
    return table(("CHECK", "TIMEOUT", *_WORK), rows)


def check_details(now_ms: int, check: CheckView) -> str:
    fields = details([("Name", check.name), ("Timeout", f"{check.timeout_s}s"), ("Awaited by", len(check.awaiting))])
    return sections(fields, table(_WORK, _work(now_ms, check)) if check.awaiting else "")


def _work(now_ms: int, check: CheckView) -> list[Sequence[object]]:
    return [
        (
            each.workload,
            each.cluster_queue,
            each.user,
            amounts(each.requests),
            ",".join(sorted({flavor for pods in each.assignments for flavor in pods.flavors.values()})) or None,
            duration((now_ms - parse_time(each.since)) // 1000),
            duration((parse_time(each.due[check.name]) - now_ms) // 1000),
        )
        for each in check.awaiting
    ]
