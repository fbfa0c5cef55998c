"""Schedules the example's morning with the real engine, and its week under two policies."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairlog.engine.pool import Pool
from fairlog.engine.queries import Workload
from fairlog.formats.files import read_files
from fairlog.formats.traces.files import read_trace
from fairlog.simulate.policy import Policy, read_policy
from fairlog.simulate.report import Study
from fairlog.simulate.studies import study_trace
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.ledger import Entry

FOLDER = Path(__file__).parent
_GPUS = ("a100", "gpu")


class Happening(NamedTuple):
    time: str
    event: str
    outcome: str


class Standing(NamedTuple):
    team: str
    quota: int
    used: int
    borrowed: int
    running: list[str]
    waiting: list[str]


def morning() -> tuple[list[Happening], list[Standing]]:
    pool, happenings = Pool(ev.DEFAULT_POOL), []
    for record in read_files([FOLDER / "cluster.yaml", FOLDER / "jobs.jsonl"], live=False):
        entry, _ = pool.decide(record, None)
        if isinstance(record.event, ev.WorkloadEvent):
            workload = pool.state.workloads[f"{record.event.namespace}/{record.event.name}"]
            said = f"{workload.name} has stopped"
            if isinstance(record.event, ev.WorkloadSubmitted):
                said = f"{workload.queue} submits {workload.name}, {_gpus(workload)} GPUs"
            happenings.append(Happening(entry.time[11:19], said, "; ".join(_outcomes(pool, entry))))
    return happenings, [_standing(pool, name) for kind, name in sorted(pool.state.queues) if kind == "cluster_queue"]


def week() -> Study:
    """As the cluster is, and then without borrowing."""
    shared, walls = (read_policy(str(FOLDER / file), None, print) for file in ("cluster.yaml", "no-borrowing.yaml"))
    policies = [Policy("borrowing", shared.statements), Policy("no borrowing", shared.statements + walls.statements)]
    trace = read_trace(str(FOLDER / "week.csv"))
    trace.name = "The example's week"
    return study_trace(trace, policies)


def _outcomes(pool: Pool, entry: Entry) -> Iterator[str]:
    for decision in entry.decisions:
        if not isinstance(decision, dc.WorkloadDecision):
            continue
        workload = pool.state.by_uid[decision.uid]
        if isinstance(decision, dc.Admitted):
            is_borrowing = _standing(pool, decision.cluster_queue).borrowed
            yield f"{workload.name} runs on {'borrowed GPUs' if is_borrowing else 'its own quota'}"
        elif isinstance(decision, dc.Evicted) and decision.by:
            yield f"{pool.state.workloads[decision.by].queue} takes its GPUs back: {workload.name} is evicted"
        elif isinstance(decision, dc.Queued) and workload.attempt is None and workload.claim is None:
            yield f"{workload.name} waits{' again' if workload.attempts else ''}"


def _standing(pool: Pool, team: str) -> Standing:
    account = pool.state.queues["cluster_queue", team].account(_GPUS)
    quota, used = account.nominal // 1000, account.present // 1000
    workloads = [workload for workload in pool.state.by_uid.values() if workload.queue == team]
    running = [workload.name for workload in workloads if workload.attempt]
    waiting = [workload.name for workload in workloads if not workload.attempt]
    return Standing(team, quota, used, max(0, used - quota), running, waiting)


def _gpus(workload: Workload) -> int:
    return workload.shape.total["gpu"] // 1000
