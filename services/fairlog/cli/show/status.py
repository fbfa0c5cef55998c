"""The system's status."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fairlog.cli.output import details, duration, printable, sections, table
from fairlog.heartbeats.overview import ExecutorView
from fairlog.log.group import Member
from fairlog.readmodel.status import SystemStatus

_MOST_POOLS_NAMED = 5


def status_text(status: SystemStatus) -> str:
    events = sum(lag.events for lag in status.partitions)
    entries = sum(lag.entries or 0 for lag in status.partitions)
    states = Counter(each.state for each in status.executors)
    summary = details(
        [
            ("Kafka", status.kafka or "unavailable"),
            ("Redis", status.redis or "unavailable"),
            ("Schedulers", status.kafka and f"{len(status.schedulers)} running, {events:,} events waiting"),
            ("Projectors", status.kafka and f"{len(status.projectors)} running"),
            ("Archive", status.archive),
            ("Archivers", status.kafka and status.archive and f"{len(status.archivers)} running"),
            ("Executors", ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in states.items())),
            ("View", f"about {entries:,} entries behind" if status.view == "behind" else status.view),
            ("Rules", "; ".join(f"{rules} in {_some(pools)}" for rules, pools in _pools_by_rules(status)) or None),
        ]
    )
    members = [*_rows("scheduler", status.schedulers), *_rows("projector", status.projectors)]
    members += _rows("archiver", status.archivers)
    lags = [
        (lag.partition, lag.events, lag.held_back, lag.entries)
        for lag in status.partitions
        if lag.events or lag.held_back or lag.entries
    ]
    return sections(
        summary,
        table(("SERVICE", "MEMBER", "HOST", "PARTITIONS", "ENGINE", "RULES"), members) if members else "",
        _executors_table(status.executors) if status.executors else "",
        table(("PARTITION", "EVENTS WAITING", "HELD BACK", "VIEW BEHIND"), lags) if lags else "",
        "\n".join(_upgrade_notes(status)),
        "\n".join(f"Problem: {printable(problem)}" for problem in status.problems),
        "\n".join(f"Warning: {printable(warning)}" for warning in status.warnings),
    )


def _rows(service: str, members: Sequence[Member]) -> list[tuple[str | int | None, ...]]:
    return [
        (service, each.name, each.host, ",".join(map(str, each.partitions)) or None, each.engine, each.rules)
        for each in members
    ]


def _executors_table(executors: Sequence[ExecutorView]) -> str:
    rows = (
        (
            each.name,
            each.kind,
            each.pool,
            each.state.replace("_", " "),
            each.host,
            each.address,
            each.pods,
            None if each.silent_s is None else f"{duration(each.silent_s)} ago",
        )
        for each in executors
    )
    return table(("EXECUTOR", "KIND", "POOL", "STATE", "HOST", "ADDRESS", "PODS", "HEARD"), rows)


def _pools_by_rules(status: SystemStatus) -> Iterator[tuple[int, list[str]]]:
    for version in sorted(set(status.pool_rules.values())):
        yield version, [pool for pool, rules in status.pool_rules.items() if rules == version]


def _upgrade_notes(status: SystemStatus) -> Iterator[str]:
    known_to_all = min((each.rules for each in (*status.schedulers, *status.projectors)), default=1)
    if older := [pool for pool, rules in status.pool_rules.items() if rules < known_to_all]:
        command = f"fairlog upgrade --pool {older[0]} --dry-run"
        yield f"Note: {_some(older)} can move to rules {known_to_all}; try `{command}`"


def _some(pools: Sequence[str]) -> str:
    more = len(pools) - _MOST_POOLS_NAMED
    named = f"{'pool' if len(pools) == 1 else 'pools'} {', '.join(pools[:_MOST_POOLS_NAMED])}"
    return f"{named} and {more:,} more" if more > 0 else named
