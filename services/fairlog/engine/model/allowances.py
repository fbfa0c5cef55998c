"""Caps and limits as amounts."""

from collections.abc import Sequence
from typing import Final, Literal

from fairlog.engine.model.shapes import WORKLOADS, Amounts
from fairlog_schemas.parts import Limit
from fairlog_schemas.quantity import Resources

EVERYONE: Final = "*"
Owner = tuple[Literal["user", "group"], str]


def ceiling(resources: Resources | None, workloads: int | None) -> Amounts:
    """A cap or a limit. What it does not name is unlimited."""
    amounts = {name: amount.milli for name, amount in sorted((resources or {}).items())}
    if workloads is not None:
        amounts[WORKLOADS] = workloads
    return amounts


class Allowances:
    """One queue's limits by name, groups in the order listed. A name that is listed twice is bound by both."""

    __slots__ = ("groups", "users")

    def __init__(self, limits: Sequence[Limit]) -> None:
        self.users: dict[str, Amounts] = {}
        self.groups: dict[str, Amounts] = {}
        for limit in limits:
            allowed = ceiling(limit.max_resources, limit.max_workloads)
            for table, names in ((self.users, limit.users), (self.groups, limit.groups)):
                for name in names:
                    earlier = table.get(name, {})
                    table[name] = earlier | {key: min(most, earlier.get(key, most)) for key, most in allowed.items()}

    def of(self, owner: Owner) -> Amounts | None:
        kind, name = owner
        return self.groups.get(name) if kind == "group" else self.users.get(name, self.users.get(EVERYONE))
