"""Running totals for caps and limits."""

from __future__ import annotations

from fairlog.engine.model.shapes import WORKLOADS, Amounts, add_amounts

Application = tuple[str, str, str]  # (ClusterQueue, user, application)


class Tally:
    """Resources and workloads. The workloads of one application count once."""

    __slots__ = ("amounts", "applications")

    def __init__(self) -> None:
        self.amounts: Amounts = {}
        self.applications: dict[Application, int] = {}

    def add(self, requests: Amounts, application: Application | None, sign: int) -> None:
        amounts = self.amounts
        add_amounts(amounts, requests, sign)
        if application is not None:
            before = self.applications.pop(application, 0)
            if before + sign:
                self.applications[application] = before + sign
                if before:
                    return
        count = amounts.get(WORKLOADS, 0) + sign
        if count:
            amounts[WORKLOADS] = count
        else:
            del amounts[WORKLOADS]

    def merge(self, other: Tally, sign: int) -> None:
        """Add another's workloads, or take them out."""
        add_amounts(self.amounts, other.amounts, sign)
        for application, members in other.applications.items():
            before = self.applications.pop(application, 0)
            if after := before + sign * members:
                self.applications[application] = after
                if before:  # it counted before, and still does
                    add_amounts(self.amounts, {WORKLOADS: 1}, -sign)

    def copy(self) -> Tally:
        copy = Tally()
        copy.amounts, copy.applications = dict(self.amounts), dict(self.applications)
        return copy
