"""Work that could not start even if nothing else ran, and what `explain` says of it."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from msgspec.structs import asdict

from fairlog.audit.source import Origin
from fairlog.engine.pool import RULES, Pool
from fairlog.formats.statements import record_of
from fairlog.formats.traces.jobs import Omission
from fairlog.simulate.live import Live
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Admitted, QuotaReserved
from fairlog_schemas.parts import PodSet
from fairlog_schemas.records import Record

_PROBE = "job"
_MOST_EXPLAINED = 20  # each takes a pool of its own
_WISHES = ("namespace", "queue", "user", "groups", "tags")


class Stranded(NamedTuple):
    """Each job with its submission, and the configuration that has no place for them."""

    jobs: list[tuple[int, ev.WorkloadSubmitted]]
    configuration: list[ev.ConfigEvent]
    rules: int = RULES

    def omissions(self, place_of: Callable[[int], str]) -> list[Omission]:
        """One for each queue, with the reason of its first case."""
        by_queue: dict[str | None, list[tuple[int, ev.WorkloadSubmitted]]] = {}
        for job, submission in self.jobs:
            by_queue.setdefault(submission.queue, []).append((job, submission))
        omissions = []
        for rank, jobs in enumerate(sorted(by_queue.values(), key=len, reverse=True)):
            job, submission = jobs[0]
            reason = f": {self._reason(submission)}" if rank < _MOST_EXPLAINED else ""
            where = f" in queue {submission.queue}" if submission.queue else ""
            omissions.append(
                Omission(f"it cannot start{where} even if nothing else runs", len(jobs), place_of(job) + reason)
            )
        return omissions

    def _reason(self, submission: ev.WorkloadSubmitted) -> str:
        from fairlog.explain.asking import ask

        with TemporaryDirectory(prefix="fairlog-") as folder:
            path = Path(folder, "alone.jsonl")
            pool, events = Pool(ev.DEFAULT_POOL, rules=self.rules), (*self.configuration, submission)
            path.write_bytes(b"\n".join(pool.decide(record_of(event, None), 0)[1] for event in events))
            key = f"{submission.namespace}/{_PROBE}"
            found = asyncio.run(ask(Origin((str(path),)), ev.DEFAULT_POOL, key, quick=True))
        reasons = sorted(found.reasons, key=lambda reason: not reason.permanent)
        return reasons[0].message if reasons else found.summary


def stranded_among(waiting: Iterable[Live], configuration: list[ev.ConfigEvent], rules: int) -> Stranded:
    """Each kind of job is tried alone in an empty pool."""
    empty = Pool(ev.DEFAULT_POOL, rules=rules)

    def starts(event: ev.SingleEvent) -> bool:
        entry, _ = empty.decide(Record(empty.name, b"{}", event), 0)
        return any(isinstance(decision, Admitted | QuotaReserved) for decision in entry.decisions)

    jobs, verdicts = [], dict[bytes, bool]()
    for live in waiting:
        for event in () if verdicts else configuration:
            starts(event)
        submission = _alone(live)
        if (kind := encode(submission)) not in verdicts:
            verdicts[kind] = starts(submission)
            starts(ev.WorkloadFinished(namespace=submission.namespace, name=_PROBE))
        if not verdicts[kind]:
            jobs.append((live.job, submission))
    return Stranded(jobs, configuration if jobs else [], rules)


def _alone(live: Live) -> ev.WorkloadSubmitted:
    """With only what bears on its admission to an empty pool."""
    wishes: dict[str, Any] = {name: getattr(live.arrival, name) for name in _WISHES}
    wanted = (asdict(pods) for pods in live.arrival.pod_sets)
    pod_sets = tuple(PodSet(**{name: fields[name] for name in PodSet.__struct_fields__}) for fields in wanted)
    return ev.WorkloadSubmitted(name=_PROBE, pod_sets=pod_sets, **wishes)
