"""A partition's engines, guarded so that a bug in one costs an event at most."""

import msgspec
import structlog

from fairlog.engine.pool import Effort, Pool
from fairlog.errors import FairlogError
from fairlog_schemas.ledger import Entry, Source
from fairlog_schemas.records import Record

SMALLEST_TAIL_BYTES = 2 * 1024 * 1024
_TAIL_PER_SNAPSHOT_BYTE = 2  # so both the cost of snapshots per event and the length of a restart stay bounded
_EXTRA_TAIL_BYTES = 16 * 1024 * 1024  # a few seconds more of a restart
_EFFORTS = (Effort.SCHEDULE, Effort.APPLY_ONLY, Effort.REFUSE)
logger = structlog.get_logger()


class StuckPoolError(FairlogError):
    """The engine cannot even refuse an event."""


class _Engine(msgspec.Struct):
    """`base` and then `tail` make the pool again, which an exception calls for."""

    pool: Pool
    base: bytes | None = None
    tail: list[bytes] = []


class Pools:
    def __init__(self, snapshots: dict[str, bytes], smallest_tail_bytes: int = SMALLEST_TAIL_BYTES) -> None:
        self._engines = {name: _Engine(Pool.restore(data), data) for name, data in snapshots.items()}
        self._smallest_tail_bytes = smallest_tail_bytes
        self._base_bytes = sum(map(len, snapshots.values()))
        self._tail_bytes = 0

    def __getitem__(self, name: str) -> Pool:
        return self._engine(name).pool

    @property
    def names(self) -> list[str]:
        return list(self._engines)

    @property
    def wants_snapshot(self) -> bool:
        return self._overdue_bytes() > 0

    @property
    def needs_snapshot(self) -> bool:
        """Even if events wait for it."""
        return self._overdue_bytes() > _EXTRA_TAIL_BYTES

    def load(self, name: str, snapshot: bytes) -> None:
        self._engines[name] = _Engine(Pool.restore(snapshot), snapshot)

    def apply(self, name: str, line: bytes) -> Entry:
        """A recorded entry. A long ledger is not kept in memory, so call `snapshot` afterwards if one is wanted."""
        engine = self._engine(name)
        entry = engine.pool.apply(line)
        self._tail_bytes += len(line)
        if self.wants_snapshot:
            engine.tail.clear()  # what is left does not follow from `base`, so a rebuild would fail, not go wrong
        engine.tail.append(line)
        return entry

    def decide(self, record: Record, time_ms: int, source: Source, late: bool) -> tuple[Entry, bytes]:
        engine = self._engine(record.pool)
        for effort in _EFFORTS:
            try:
                entry, line = engine.pool.decide(record, time_ms, source=source, late=late, effort=effort)
            except Exception:
                logger.exception(
                    "the engine failed; please report this bug", pool=record.pool, offset=source.offset, at=effort.name
                )
                engine.pool = _rebuilt(record.pool, engine)
            else:
                engine.tail.append(line)
                self._tail_bytes += len(line)
                return entry, line
        raise StuckPoolError(
            f"pool {record.pool} cannot get past the event at offset {source.offset}; report this bug, and upgrade"
        )

    def snapshot(self) -> dict[str, bytes] | None:
        """Every pool's state, or None if the engine fails to give one."""
        self._tail_bytes = 0
        snapshots = {}
        for name, engine in self._engines.items():
            if engine.tail or engine.base is None:
                try:
                    engine.base = engine.pool.snapshot()
                except Exception:
                    logger.exception("the engine cannot take a snapshot; please report this bug", pool=name)
                    return None
                engine.tail = []
            snapshots[name] = engine.base
        self._base_bytes = sum(map(len, snapshots.values()))
        return snapshots

    def _overdue_bytes(self) -> int:
        return self._tail_bytes - max(self._smallest_tail_bytes, _TAIL_PER_SNAPSHOT_BYTE * self._base_bytes)

    def _engine(self, name: str) -> _Engine:
        return self._engines.get(name) or self._engines.setdefault(name, _Engine(Pool(name)))


def _rebuilt(name: str, engine: _Engine) -> Pool:
    pool = Pool(name) if engine.base is None else Pool.restore(engine.base)
    for line in engine.tail:
        pool.apply(line)
    return pool
