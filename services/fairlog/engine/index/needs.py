"""Needs and capacities as vectors.

A vector holds the amounts of a blocked set's resources, then one more number (workloads for a cap or a limit, and
otherwise the time limit), then a priority. The last two let a capacity say "only for short work" or "only above this
priority".
"""

from collections.abc import Iterable
from typing import Final

from fairlog.engine.model.shapes import WORKLOADS
from fairlog.engine.model.vectors import MOST, extended, with_two_most
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules.blocked import CAP, LIMIT, Blocked

# The index's own reasons.
UNTRIED: Final = "untried"
VICTIMS: Final = "victims"  # it may preempt, and found nobody

_TOP_PRIORITY: Final = 2**63


def need_vector(blocked: Blocked, workload: Workload) -> int:
    if blocked.reason in (CAP, LIMIT):
        extra = int(workload.application is None or blocked.resource == WORKLOADS)
    else:
        extra = workload.max_runtime_s or MOST
    return extended(extended(_packed(blocked.needs.values()), extra), _TOP_PRIORITY - workload.priority)


def capacity_vector(amounts: Iterable[int], extra: int | None = None, above_priority: int | None = None) -> int:
    if extra is None and above_priority is None:
        return with_two_most(_packed(amounts))
    vector = extended(_packed(amounts), MOST if extra is None else extra)
    return extended(vector, MOST if above_priority is None else _TOP_PRIORITY - above_priority - 1)


def _packed(amounts: Iterable[int]) -> int:
    vector = 0
    for amount in amounts:
        vector = extended(vector, amount)
    return vector
