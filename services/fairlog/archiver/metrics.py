"""The archiver's Prometheus metrics."""

from contextlib import suppress

from prometheus_client import Counter, Gauge

LAG = Gauge("fairlog_archiver_lag", "Offsets of the ledger that the archiver has yet to read", ["partition"])
STOPPED = Gauge("fairlog_archiver_stopped", "1 while damage or an outage keeps it from archiving", ["partition"])
SEGMENTS = Counter("fairlog_archiver_segments", "Segments that were sealed")
UNPOSTED = Gauge("fairlog_archiver_unposted_heads", "Signed heads that the outside address has yet to take")


def forget(partition: int) -> None:
    """Its next owner reports it."""
    for gauge in (LAG, STOPPED):
        with suppress(KeyError):
            gauge.remove(str(partition))
