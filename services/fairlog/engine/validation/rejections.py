"""The reasons for which an event is refused. The codes are stable; the messages are for people."""

from typing import Literal

from fairlog_schemas.decisions import Rejected

Reason = Literal[
    "access_denied",
    "already_live",
    "cohort_loop",
    "cohorts_too_deep",
    "duplicate_pod_set",
    "empty_request",
    "invalid_batch",
    "invalid_field",
    "invalid_rule",
    "invalid_topology",
    "lending_above_nominal",
    "needs_upgrade",
    "nodes_disabled",
    "not_a_member",
    "not_awaited",
    "not_live",
    "not_placed",
    "over_budget",
    "overlapping_flavors",
    "priority_too_high",
    "quotas_and_guaranteed",
    "repeated_id",
    "runtime_too_long",
    "stale_attempt",
    "stale_uid",
    "too_many_pods",
    "too_many_resources",
    "too_many_waiting",
    "unknown_dependency",
    "unknown_level",
    "unknown_node",
    "unknown_priority_class",
    "unknown_queue",
    "unknown_rules",
    "work_is_running",
    "wrong_phase",
]
MAX_COHORT_DEPTH = 32


class RejectionError(Exception):
    def __init__(self, reason: Reason, field: str, problem: str) -> None:
        self.reason: Reason = reason
        self.field = field
        self.problem = problem

    def within(self, path: str) -> "RejectionError":
        return RejectionError(self.reason, f"{path}.{self.field}", self.problem)

    def decision(self) -> Rejected:
        return Rejected(reason=self.reason, message=f"{self.field}: {self.problem}")
