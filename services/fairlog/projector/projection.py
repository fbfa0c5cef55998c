"""The pools of one ledger partition, as the writes that show them in Redis."""

from collections.abc import Iterator

from fairlog.audit.replica import ViewedPartition
from fairlog.projector.pool_writes import PoolWriter
from fairlog.readmodel.keys import Keys
from fairlog.readmodel.store import Writes


class Projection(ViewedPartition):
    """`everything` must be taken before any `changes`, and again after `drop_changes`."""

    def __init__(self, keys: Keys) -> None:
        super().__init__()
        self.writers: dict[str, PoolWriter] = {}
        self._keys = keys

    def expire(self, ended_after_ms: int) -> None:
        self.ended_after_ms = max(self.ended_after_ms, ended_after_ms)
        self._touched.update(name for name, viewed in self.pools.items() if viewed.expire(self.ended_after_ms))

    def changes(self) -> Writes:
        """What has changed since the last `changes` or `everything`."""
        writes = Writes()
        for name in self._touched:
            if name in self.writers:
                self.writers[name].changes(writes)
            else:
                for step in self._begin(name):
                    writes.extend(step)
        self._touched.clear()
        return writes

    def everything(self) -> Iterator[Writes]:
        """All of the view, in steps."""
        self._touched.clear()
        for name in self.pools:
            yield from self._begin(name)

    def _begin(self, name: str) -> Iterator[Writes]:
        self.writers[name] = PoolWriter(self._keys, self.pools[name])
        return self.writers[name].everything()

    def size(self) -> int:
        """About how many objects a snapshot would hold."""
        return sum(viewed.size() for viewed in self.pools.values())
