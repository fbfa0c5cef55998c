"""One projector's hold on one partition's view in Redis."""

import secrets
import time

from msgspec.structs import replace

from fairlog.projector.projection import Projection
from fairlog.readmodel.keys import Position
from fairlog.readmodel.store import Store, Writes
from fairlog.service.health import Outage

_UNBUILT = Position(stamp="", ready=False, offset=0, end_offset=0, ended_after_ms=0)


class View:
    """Each write names the one before it. If anything else has touched the view since, it raises ViewMovedError.

    So a former owner writes nothing, and a Redis that was emptied or set back is noticed at the next write.
    """

    def __init__(self, store: Store, outage: Outage, log: str, partition: int, found: Position | None) -> None:
        self.position = found or _UNBUILT
        self.written_s = 0.0
        self._store = store
        self._outage = outage
        self._log = log
        self._partition = partition

    def can_resume(self, projection: Projection, end_offset: int) -> bool:
        """Whether the projection can be brought to just what Redis shows."""
        shown = self.position
        return (
            shown.ready
            and projection.offset <= shown.offset <= end_offset
            and projection.ended_after_ms <= shown.ended_after_ms
        )

    async def hold(self, end_offset: int) -> None:
        """Change no value, but shut out other writers, and tell readers how far behind the view is."""
        await self._write(replace(self.position, end_offset=end_offset), Writes())

    async def update(self, projection: Projection, end_offset: int) -> None:
        await self._write(_position(projection, end_offset), projection.changes())

    async def rebuild(self, projection: Projection, end_offset: int) -> None:
        """Readers are turned away from the first step to the last."""
        built = _position(projection, end_offset)
        building = replace(built, ready=False)
        await self._write(building, Writes(), wipe=True)
        if strays := await self._outage.ride_out(lambda: self._store.keys_of(projection.pools)):
            (clearing := Writes()).delete(strays)
            await self._write(building, clearing)
        for writes in projection.everything():
            await self._write(building, writes)
        await self._write(built, Writes())

    async def _write(self, position: Position, writes: Writes, *, wipe: bool = False) -> None:
        before, position = self.position.stamp, replace(position, stamp=secrets.token_hex(8))
        await self._outage.ride_out(
            lambda: self._store.write(self._log, self._partition, before, position, writes, wipe=wipe)
        )
        self.position, self.written_s = position, time.monotonic()


def _position(projection: Projection, end_offset: int) -> Position:
    return Position(
        stamp="", ready=True, offset=projection.offset, end_offset=end_offset, ended_after_ms=projection.ended_after_ms
    )
