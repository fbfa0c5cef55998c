"""How a job of any kind says that it has ended."""

from typing import NamedTuple

from fairlog.formats.fields import Fields
from fairlog_schemas.parts import Outcome

_FINAL: dict[str, Outcome] = {
    "Complete": "succeeded",
    "Completed": "succeeded",
    "Succeeded": "succeeded",
    "Failed": "failed",
    "ValidationFailed": "failed",
}
_INTERIM: dict[str, Outcome] = {"SuccessCriteriaMet": "succeeded", "FailureTarget": "failed"}


class Ending(NamedTuple):
    """Until it `is_final`, a Job's last pods may still be stopping."""

    outcome: Outcome
    reason: str | None
    is_final: bool


def ending_of(job: Fields) -> Ending | None:
    status = job.child("status")
    said = {each.text("type"): each for each in status.children("conditions") if each.text("status") == "True"}
    said |= {status.text(key): status for key in ("phase", "jobDeploymentStatus")}
    for word, outcome in (_FINAL | _INTERIM).items():
        if word in said:
            if outcome == "succeeded" and status.text("jobStatus") in ("", "SUCCEEDED"):  # a RayJob completes anyhow
                return Ending(outcome, None, word in _FINAL)
            cause = ": ".join(filter(None, (said[word].text("reason"), said[word].text("message"))))
            return Ending("failed", cause or None, word in _FINAL)
    return None
