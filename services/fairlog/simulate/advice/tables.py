"""Advice as text, for the terminal, the page and the files."""

import json
from typing import Any

import yaml

from fairlog.simulate.advice.results import Advice, Suggestion
from fairlog.simulate.tables import Row, Table
from fairlog.simulate.wording import counted, span
from fairlog_schemas.codec import encode

MOST_CHANGES = 12  # are shown
_NO_WRAPPING = 2**30


def headline(advice: Advice) -> str:
    end = "until the time was up" if advice.ran_out_of_time else "until none was left to try"
    return (
        f"{advice.source}: {counted(len(advice.tried), 'configuration')} tried on the earlier part, its first "
        f"{counted(advice.earlier_jobs, 'job')}, {end}. The best are judged on the later part, its last "
        f"{advice.later_jobs:,}."
    )


def trade_offs(advice: Advice) -> Table:
    """In the earlier part."""
    named = [("today", advice.tried[0].measures), *((each.name, each.earlier) for each in advice.suggestions)]
    rows: list[Row] = [
        [
            name,
            span(measures.mean_wait_s),
            span(measures.p95_wait_s),
            None if measures.fairness is None else f"{measures.fairness:.2f}",
            f"{measures.lost_share:.1%}",
            f"{measures.cannot_run:,}",
        ]
        for name, measures in named
    ]
    return Table(["earlier part", "mean wait", "95% at most", "fairness", "hours lost", "cannot run"], rows)


def hardware(advice: Advice) -> Table:
    listed = [each for suggestion in advice.suggestions for each in suggestion.hardware]
    return Table(
        ["hardware", "today", "needed"], [[each.kind, f"{each.today:,}", f"{each.needed:,}"] for each in listed]
    )


def verdict(suggestion: Suggestion) -> str:
    return f"{suggestion.name}, in the later part: {suggestion.verdict}."


def differences(suggestion: Suggestion) -> list[str]:
    listed = suggestion.differences[:MOST_CHANGES] or ["Nothing changes."]
    hidden = len(suggestion.differences) - MOST_CHANGES
    return listed + [f"{hidden:,} more objects change; --out writes them all."] * (hidden > 0)


def as_yaml(events: list[dict[str, Any]]) -> str:
    """An event a line, in ASCII."""
    listed = json.loads(encode(events))
    return "".join(
        f"- {yaml.safe_dump(each, default_flow_style=True, sort_keys=False, width=_NO_WRAPPING)}" for each in listed
    )
