"""What the files say about a workload that is live already."""

from collections.abc import Callable
from typing import Any

from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.events import WorkloadAdopted, WorkloadArrival, WorkloadSubmitted, WorkloadUpdated

_FIXED_AT_SUBMISSION = ("user", "groups", "tags", "application", "max_runtime_s", "executor")
_FIXED_AT_ADMISSION = ("queue", "pod_sets")


def said_by(event: WorkloadSubmitted | WorkloadAdopted | WorkloadUpdated) -> dict[str, Any]:
    """The fields that can be compared with a live workload's. A class gives its priority once, at submission."""
    names = ["priority", "active", *_FIXED_AT_ADMISSION]
    if isinstance(event, WorkloadArrival):
        names = [*_FIXED_AT_SUBMISSION, *([] if event.priority_class else ["priority"])]
        names += _FIXED_AT_ADMISSION if isinstance(event, WorkloadSubmitted) else ()
    return {name: getattr(event, name) for name in names if getattr(event, name) is not None}


def update_for(live: WorkloadView, said: dict[str, Any], warn: Callable[[str], None]) -> WorkloadUpdated | None:
    """The update that makes it as the files say, as far as it can still change."""
    is_suspended = live.state == "suspended" or (live.state == "evicting" and said.get("active") is False)
    differing = {
        name: value
        for name, value in said.items()
        if value != (not is_suspended if name == "active" else getattr(live, name))
    }
    fixed = _FIXED_AT_SUBMISSION + (() if live.state in ("waiting", "suspended") else _FIXED_AT_ADMISSION)
    subject = f"workload {live.namespace}/{live.name}"
    if stuck := [name for name in differing if name in fixed]:
        cure = "run `fairlog update --max-runtime`" if stuck == ["max_runtime_s"] else "end it and apply again"
        warn(f"{subject} is {live.state} and keeps its {', '.join(stuck)}; to change that, {cure}")
    if is_suspended and "active" not in said:
        warn(f"{subject} stays suspended; to resume it, send workload.updated with active: true")
    changed = {name: value for name, value in differing.items() if name not in fixed}
    return WorkloadUpdated(namespace=live.namespace, name=live.name, uid=live.uid, **changed) if changed else None
