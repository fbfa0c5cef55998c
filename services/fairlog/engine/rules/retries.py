"""What becomes of a workload whose attempt has failed: it backs off and tries again, or it ends."""

from typing import Final

from fairlog.engine.model.lifecycle import FAILED_ATTEMPTS
from fairlog.engine.model.workloads import Workload

FIRST_BACK_OFF_S: Final = 10
LONGEST_BACK_OFF_S: Final = 3600


def failure(workload: Workload, release_reason: str) -> str | None:
    """Why the workload fails for good with this release, if it does."""
    if workload.outcome is not None:
        return None
    if release_reason in FAILED_ATTEMPTS:
        return "max_attempts" if workload.failures + 1 >= workload.max_attempts else None
    return release_reason if release_reason == "time_limit" else None


def back_off_s(workload: Workload, release_reason: str) -> int:
    if release_reason not in FAILED_ATTEMPTS or workload.outcome is not None or failure(workload, release_reason):
        return 0
    return next_back_off_s(workload)


def next_back_off_s(workload: Workload) -> int:
    return min(FIRST_BACK_OFF_S << min(workload.failures + workload.check_failures, 16), LONGEST_BACK_OFF_S)
