"""What budgets and order by recent usage cost, and what a minimum run time saves."""

import random
from collections import Counter
from collections.abc import Iterator

from benchmarks.busy_events import START_MS, BusyCluster
from benchmarks.results import Options, Row, compared
from benchmarks.rig import Event, Rig, queues, quotas
from fairlog_schemas.decisions import Ended, Released
from fairlog_schemas.times import format_time, parse_time

_WARM_UP_MS = 1_800_000
_STEP_MS = 1000


def budgets(options: Options) -> Iterator[Row]:
    without_s, with_s = _seconds_per_event(options, is_on=False), _seconds_per_event(options, is_on=True)
    yield compared("An event among 10,000 users → with 1,000 budgets and order by usage", without_s, with_s, at_most=2)


def _seconds_per_event(options: Options, *, is_on: bool) -> float:
    """One full queue. Each second one workload arrives and one finishes, and ticks come when they are due."""
    rig, chance = Rig(), random.Random(1)
    users, accounts, room = options.scaled(10_000), options.scaled(1000), options.scaled(1000)
    rig.send({"type": "pool.set", "usage_half_life_s": 604_800 if is_on else None, "time": format_time(START_MS)})
    rig.send_all(queues(1, quotas=quotas(cpu=room), order_by_usage="user" if is_on else None))
    for index in range(accounts if is_on else 0):
        budget: Event = {"name": f"b{index}", "account": f"g{index}", "hours": {"cpu": 10_000}, "period": "month"}
        rig.send({"type": "budget.set", **budget})

    def submit() -> None:
        user, now_ms = chance.randrange(users), rig.pool.time_ms + _STEP_MS
        if (due_ms := rig.pool.next_timer_ms()) is not None and due_ms <= now_ms:
            rig.send({"type": "clock.ticked", "time": format_time(now_ms)})
        fields = {"user": f"u{user}", "groups": [f"g{user % accounts}"], "max_runtime_s": 86_400}
        rig.submit({"cpu": 1}, "q0", 1, time=format_time(now_ms), **fields)

    for _ in range(room + users):
        submit()
    return rig.seconds_per_turnover(submit, options.scaled(600))


def protection(options: Options) -> Iterator[Row]:
    without, protected = _losses(options, None), _losses(options, 600)
    for name, before in without.items():
        measured = f"{before:,.0f} → {protected[name]:,.0f}"
        yield Row(f"{name}: no minimum run time → ten minutes", measured, protected[name] / before if before else None)


def _losses(options: Options, min_runtime_s: int | None) -> dict[str, float]:
    """On the busy cluster, from half an hour after it is full. A preempted attempt loses all that it has done."""
    rig, cluster, totals = Rig(), BusyCluster(max(20, options.scaled(60))), Counter[str]()
    rig.send_all([*cluster.configuration(min_runtime_s=min_runtime_s), *cluster.filling(options.scaled(150))])
    for event in cluster.steady_state(options.scaled(300)):
        for decision in rig.send_in_its_time(event):
            if rig.pool.time_ms < START_MS + _WARM_UP_MS:  # the filling's preemptions may only have been put off
                continue
            totals["ends"] += isinstance(decision, Ended)
            if isinstance(decision, Released) and decision.reason == "preempted":
                (span,) = decision.spans
                ran_ms = parse_time(span.end) - parse_time(span.start)
                totals["evictions"] += 1
                totals["early"] += ran_ms < 600_000
                totals["lost"] += ran_ms * sum(each["gpu"].milli for each in span.resources.values() if "gpu" in each)
    return {
        "Preemptions": totals["evictions"],
        "Preemptions in the first ten minutes": totals["early"],
        "GPU hours lost": totals["lost"] / 3_600_000_000,
        "Jobs that ended": totals["ends"],
    }
