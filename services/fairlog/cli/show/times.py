"""Budgets, recent usage and windows."""

from collections.abc import Sequence

from fairlog.cli.output import amount, details, pairs, table
from fairlog.readmodel.views import BudgetView, ShareView, WindowView


def budgets_table(budgets: Sequence[BudgetView]) -> str:
    rows = (
        (
            *(each.name, each.covers, each.resource),
            *map(amount, (each.hours, each.spent, each.committed, each.left)),
            *(each.runs_out, each.renews),
        )
        for each in budgets
    )
    return table(("NAME", "COVERS", "RESOURCE", "HOURS", "SPENT", "COMMITTED", "LEFT", "RUNS OUT", "RENEWS"), rows)


def shares_table(shares: Sequence[ShareView]) -> str:
    rows = (
        (
            *(each.within or None, each.kind, each.name or "<none>"),
            pairs({name: f"{hours:.6g}" for name, hours in each.hours.items()}),
            *(f"{each.usage:.4f}", f"{each.weight:g}", each.place),
        )
        for each in shares
    )
    return table(("WITHIN", "KIND", "NAME", "RECENT HOURS", "USAGE", "WEIGHT", "PLACE"), rows)


def windows_table(windows: Sequence[WindowView]) -> str:
    rows = (
        (each.name, _state(each), each.start, each.until, len(each.nodes), _whose(each), each.reason)
        for each in windows
    )
    return table(("NAME", "STATE", "FROM", "UNTIL", "NODES", "FOR", "REASON"), rows)


def window_details(window: WindowView) -> str:
    return details(
        [
            ("Name", window.name),
            ("State", _state(window)),
            ("From", window.start),
            ("Until", window.until),
            ("For", _whose(window)),
            ("Reason", window.reason),
            ("Nodes", ", ".join(window.nodes)),
        ]
    )


def _state(window: WindowView) -> str:
    return "open" if window.is_open else "planned"


def _whose(window: WindowView) -> str:
    names = [*(f"user/{name}" for name in window.users), *(f"group/{name}" for name in window.groups)]
    return ",".join(names) or "maintenance"
