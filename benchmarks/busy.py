"""An ordinary mixed GPU cluster with far more work than room, measured in plain events: those of `waiting`."""

import gc
from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import mean
from typing import NamedTuple

from benchmarks.busy_events import BusyCluster
from benchmarks.growth import plain_event_s
from benchmarks.results import Options, Row, compared, duration
from benchmarks.rig import Event, Rig
from fairlog.engine.queries import Workload, turns
from fairlog_schemas.decisions import Ended, Evicted

_PLAIN_EVENTS_AN_ENTRY, _PLAIN_EVENTS_A_DECISION = 20_000, 50


class _Cost(NamedTuple):
    seconds: float
    decisions: int

    @property
    def allowance(self) -> int:
        return _PLAIN_EVENTS_AN_ENTRY + _PLAIN_EVENTS_A_DECISION * self.decisions


def busy(options: Options) -> Iterator[Row]:
    gc.set_threshold(50_000)  # as in the scheduler
    nodes, waiting, steps = _sizes(options)
    before_s = plain_event_s(options)
    filling, steady = _run(nodes, waiting, steps)
    plain_s, event_s = mean([before_s, plain_event_s(options)]), _mean_s(steady)
    yield compared("A plain event → an event on 2,000 nodes with 10,000 waiting", plain_s, event_s, at_most=50)
    few_waiting_s = _mean_s(_run(nodes, waiting // 10, steps)[1])
    yield compared("That event, with 1,000 → 10,000 waiting", few_waiting_s, event_s, at_most=2)
    few_nodes_s = _mean_s(_run(max(20, nodes // 10), waiting, steps)[1])
    yield compared("That event, on 200 → 2,000 nodes", few_nodes_s, event_s, at_most=3)
    slowest = max(filling + steady, key=lambda cost: cost.seconds / cost.allowance)
    yield _against_its_allowance("The slowest event", slowest, plain_s)
    yield _against_its_allowance("Lifting Hold from all queues", _lifting_hold(nodes, waiting), plain_s)


def schedules(options: Options) -> Iterator[Row]:
    """How well each version of the rules runs the same cluster, at a size that rules 1 can finish."""
    old, new = (
        _quality(rules, max(20, options.scaled(60)), options.scaled(150), options.scaled(300)) for rules in (1, 2)
    )
    for name, before in old.items():
        yield Row(f"{name}: rules 1 → 2", f"{before:,.2f} → {new[name]:,.2f}", new[name] / before if before else None)


def steady_event_s(options: Options, *, has_racks: bool) -> float:
    gc.set_threshold(50_000)
    return _mean_s(_run(*_sizes(options), has_racks=has_racks)[1])


def _sizes(options: Options) -> tuple[int, int, int]:
    return max(20, options.scaled(2000)), options.scaled(10_000), options.scaled(2000)


def _run(nodes: int, waiting: int, steps: int, *, has_racks: bool = False) -> tuple[list[_Cost], list[_Cost]]:
    rig, cluster = Rig(), BusyCluster(nodes, has_racks=has_racks)
    rig.send_all(cluster.configuration())
    return _costs(rig, cluster.filling(waiting)), _costs(rig, cluster.steady_state(steps))


def _lifting_hold(nodes: int, waiting: int) -> _Cost:
    rig, cluster = Rig(), BusyCluster(nodes)
    rig.send_all([*cluster.configuration(stop_policy="Hold"), *cluster.filling(waiting)])
    return _costs(rig, [{"type": "batch", "events": cluster.queues()}])[0]


def _costs(rig: Rig, events: Iterable[Event]) -> list[_Cost]:
    costs = []
    for event in events:
        before_s, decisions = rig.elapsed_s, len(rig.send(event))
        costs.append(_Cost(rig.elapsed_s - before_s, decisions))
    return costs


def _mean_s(costs: list[_Cost]) -> float:
    return mean(cost.seconds for cost in costs)


def _against_its_allowance(work: str, cost: _Cost, plain_s: float) -> Row:
    work = f"{work}: 20,000 plain events and 50 for each of its {cost.decisions:,} decisions → its cost"
    allowed_s = cost.allowance * plain_s
    return Row(work, f"{duration(allowed_s)} → {duration(cost.seconds)}", cost.seconds / allowed_s, at_most=1)


def _quality(rules: int, nodes: int, waiting: int, steps: int) -> dict[str, float]:
    """Ticks are sent whenever they are due, as by a scheduler. Waits are sampled at each step, so none is left out."""
    rig, cluster = Rig(rules), BusyCluster(nodes)
    rig.send_all([*cluster.configuration(), *cluster.filling(waiting)])
    state, totals = rig.pool.state, Counter[str]()
    for event in cluster.steady_state(steps):
        for decision in rig.send_in_its_time(event):
            totals["preemptions"] += isinstance(decision, Evicted) and decision.reason == "preempted"
            totals["ends"] += isinstance(decision, Ended)
        if event["type"] == "clock.ticked":
            live = state.by_uid.values()
            totals["gpus"] += sum(each.shape.total.get("gpu", 0) for each in live if each.attempt)
            totals["gangs"] += sum(len(each.shape.pod_sets) > 1 for each in live if each.queued_in)
            totals["owed"] += sum(_is_owed(rig, each) for each in live)
    return {
        "GPUs in use, in percent": 100 * totals["gpus"] / steps / state.cluster.capacity["gpu"],
        "Workloads waiting within their queue's nominal quota, on average": totals["owed"] / steps,
        "Gangs waiting, on average": totals["gangs"] / steps,
        "Jobs that ended": totals["ends"],
        "Preemptions for each job that ended": totals["preemptions"] / max(1, totals["ends"]),
    }


def _is_owed(rig: Rig, workload: Workload) -> bool:
    return workload.queued_in is not None and turns.is_within_nominal(rig.pool.state, workload, workload.queued_in)
