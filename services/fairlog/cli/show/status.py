"""The system's status."""

from collections.abc import Sequence

from fairlog.cli.output import details, printable, sections, table
from fairlog.log.group import Member
from fairlog.readmodel.status import SystemStatus


def status_text(status: SystemStatus) -> str:
    events = sum(lag.events for lag in status.partitions)
    entries = sum(lag.entries or 0 for lag in status.partitions)
    summary = details(
        [
            ("Kafka", status.kafka or "unavailable"),
            ("Redis", status.redis or "unavailable"),
            ("Schedulers", status.kafka and f"{len(status.schedulers)} running, {events:,} events waiting"),
            ("Projectors", status.kafka and f"{len(status.projectors)} running"),
            ("View", f"about {entries:,} entries behind" if status.view == "behind" else status.view),
        ]
    )
    members = [*_rows("scheduler", status.schedulers), *_rows("projector", status.projectors)]
    lags = [
        (lag.partition, lag.events, lag.held_back, lag.entries)
        for lag in status.partitions
        if lag.events or lag.held_back or lag.entries
    ]
    return sections(
        summary,
        table(("SERVICE", "MEMBER", "HOST", "PARTITIONS"), members) if members else "",
        table(("PARTITION", "EVENTS WAITING", "HELD BACK", "VIEW BEHIND"), lags) if lags else "",
        "\n".join(f"Problem: {printable(problem)}" for problem in status.problems),
    )


def _rows(service: str, members: Sequence[Member]) -> list[tuple[str, str, str, str | None]]:
    return [(service, each.name, each.host, ",".join(map(str, each.partitions)) or None) for each in members]
