"""The scheduler's Prometheus metrics. Only what is committed is counted."""

from collections import Counter as Tally
from contextlib import suppress

from prometheus_client import Counter, Gauge

from fairlog.log.reader import Fetched
from fairlog.scheduler.partition import Transaction
from fairlog_schemas.decisions import Admitted, Evicted, PassFailed, Rejected

_LAG = Gauge("fairlog_scheduler_lag", "Offsets of the events topic that are not yet decided", ["partition"])
_HELD_BACK = Gauge("fairlog_scheduler_held_back", "Offsets behind a producer's open transaction", ["partition"])
_STOPPED = Gauge("fairlog_scheduler_stopped", "1 while damage or a bug stops the partition", ["partition"])
TOPIC_PROBLEMS = Gauge("fairlog_topic_problems", "Settings that could lose history, and partitions that have lost some")
_RETIMED = Counter("fairlog_retimed_events", "Events that did not count at their stamp, as a clock is far off")
_EVENTS = Counter("fairlog_events", "Events that were written to the ledger", ["pool"])
_ADMISSIONS = Counter("fairlog_admissions", "Attempts that were admitted", ["pool"])
_EVICTIONS = Counter("fairlog_evictions", "Attempts that were evicted", ["pool", "reason"])
_REJECTIONS = Counter("fairlog_rejections", "Events that were rejected", ["pool", "reason"])
_FAILURES = Counter("fairlog_engine_failures", "Events on which the engine met a bug", ["pool"])
_FORWARDED = Counter("fairlog_forwarded_records", "Records that were sent on to their pool's partition")
_DEAD = Counter("fairlog_dead_records", "Records that could not be read")


def count_committed(transaction: Transaction) -> None:
    for pool, count in Tally(pool for pool, _ in transaction.entries).items():
        _EVENTS.labels(pool).inc(count)
    for (pool, kind, reason), count in transaction.counts.items():
        if kind is Admitted:
            _ADMISSIONS.labels(pool).inc(count)
        elif kind is Evicted:
            _EVICTIONS.labels(pool, reason).inc(count)
        elif kind is Rejected:
            _REJECTIONS.labels(pool, reason).inc(count)
        if kind is PassFailed or (kind is Rejected and reason == "internal_error"):
            _FAILURES.labels(pool).inc(count)
    _FORWARDED.inc(len(transaction.forwards))
    _DEAD.inc(len(transaction.dead))
    _RETIMED.inc(transaction.retimed)


def measure_lag(offset: int, fetched: Fetched) -> None:
    _LAG.labels(fetched.partition).set(max(fetched.committed_end - offset, 0))
    _HELD_BACK.labels(fetched.partition).set(fetched.end - fetched.committed_end)


def show_stopped(partition: int, is_stopped: bool) -> None:
    _STOPPED.labels(partition).set(is_stopped)


def forget(partition: int) -> None:
    """Its next owner reports it."""
    for gauge in (_LAG, _HELD_BACK, _STOPPED):
        with suppress(KeyError):
            gauge.remove(str(partition))
