"""Usage as a table, and as CSV."""

import csv
import sys
from collections.abc import Sequence
from decimal import Decimal

from fairlog.audit.rates import GI, is_in_bytes
from fairlog.audit.usage import TAG, Usage, UsageRow
from fairlog.cli.output import printable, table

_HOURS = {
    "hours": "HOURS",
    "preempted_hours": "OF WHICH PREEMPTED",
    "running_hours": "STILL RUNNING",
    "unstarted_hours": "NOT STARTED",
}
_CSV_NUMBERS = (
    *("hours", "preempted_hours", "running_hours", "seconds", "preempted_seconds", "running_seconds"),
    *("unstarted_hours", "unstarted_seconds"),
)
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def usage_table(usage: Usage, labels: Sequence[str]) -> str:
    titles = [label.removeprefix(TAG).upper() for label in labels] + ["RESOURCE", *_HOURS.values()]
    total = ["TOTAL", *[""] * (len(labels) - 1)]
    rows = [[*(row.label(label) or None for label in labels), *_figures(row)] for row in usage.items]
    rows += ([*total, *_figures(row)] for row in usage.totals)
    if usage.cost is not None:
        titles.append(f"COST ({usage.currency})" if usage.currency else "COST")
        if len(usage.totals) > 1:
            rows.append([*total, "all", *[""] * len(_HOURS), _rounded(usage.cost)])
    return table(titles, rows)


def write_csv(usage: Usage, labels: Sequence[str]) -> None:
    """Without totals, which a spreadsheet would add to the rest."""
    numbers = _CSV_NUMBERS if usage.cost is None else (*_CSV_NUMBERS, "cost")
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow([*map(printable, labels), "resource", *numbers])
    for row in usage.items:
        texts = (_inert(row.label(label)) for label in (*labels, "resource"))
        writer.writerow([*texts, *(getattr(row, number) for number in numbers)])


def _figures(row: UsageRow) -> list[str]:
    resource, unit = (f"{row.resource} (Gi)", GI) if is_in_bytes(row.resource) else (row.resource, 1)
    cost = [] if row.cost is None else [_rounded(row.cost)]
    return [resource, *(_rounded(getattr(row, name) / unit) for name in _HOURS), *cost]


def _rounded(figure: Decimal) -> str:
    return "<0.01" if 0 < figure < Decimal("0.01") else f"{figure:,.2f}"


def _inert(text: str) -> str:
    """A spreadsheet takes what follows an apostrophe as text. One that is there is doubled, so names stay distinct."""
    shown = printable(text)
    return f"'{shown}" if shown.lstrip().startswith((*_STARTS_A_FORMULA, "'")) else shown
