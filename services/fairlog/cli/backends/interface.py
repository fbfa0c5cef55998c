"""What a command may ask of a backend. Progress and warnings go to stderr, and are over when a method returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple

from fairlog.readmodel.reader import Reader

if TYPE_CHECKING:
    from pathlib import Path

    from fairlog.audit.findings import Verification
    from fairlog.audit.history import History, HistoryQuery
    from fairlog.audit.moments import Moment
    from fairlog.audit.source import Origin
    from fairlog.audit.usage import Usage, UsageQuery
    from fairlog.configuration.applying import Sender
    from fairlog.explain.results import DryRun, Explanation
    from fairlog.heartbeats.reading import ReadOutput
    from fairlog.log.dead import DeadRecords
    from fairlog.log.entries import Head
    from fairlog.readmodel.status import SystemStatus
    from fairlog.remote.wire import Caller
    from fairlog_schemas.events import ConfigEvent, PoolSet
    from fairlog_schemas.ledger import Entry
    from fairlog_schemas.records import Record

Look = Callable[[Reader, int], Awaitable[None]]  # given the views, and the time up to which ages count
Progress = Callable[[int], object]  # told how many more events are done


class Proofs(NamedTuple):
    """What `verify` is given for signatures and archives."""

    keys: Sequence[Path]
    checkpoints: Sequence[Path]
    processes: int


class Backend(ABC):
    """What any ledger can answer."""

    @abstractmethod
    async def look(self, look: Look, pool: str | None, at: Moment | None) -> None:
        """At one pool, or at the list of all. `look` is called again if it finds the view being rebuilt."""

    @abstractmethod
    def present(self, pools: Collection[str]) -> AbstractAsyncContextManager[Reader]:
        """Views that show all that was sent to these pools before. Ask for a pool's `config` first."""

    @abstractmethod
    async def configuration(self, pool: str) -> list[ConfigEvent]:
        """As of the ledger's end."""

    @abstractmethod
    async def explanation(
        self, pool: str, workload: str, *, at: Moment | None, timeline: bool, quick: bool
    ) -> Explanation: ...

    @abstractmethod
    async def history(self, query: HistoryQuery) -> History: ...

    @abstractmethod
    async def usage(self, query: UsageQuery) -> Usage: ...

    @abstractmethod
    async def verify(self, pool: str | None, heads: Sequence[str], *, plain: bool, proofs: Proofs) -> Verification: ...

    @abstractmethod
    async def dry_run(self, records: Sequence[Record], required: int = 0) -> DryRun:
        """The records are all for one pool. It stops if one of the first `required` is rejected."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Origin]:
        """For a command that goes through a pool's entries itself. Print after leaving it."""

    async def caller(self) -> Caller | None:
        """Who an API that has identities takes us for."""
        return None


class LiveBackend(Backend):
    """A running system, which also takes events."""

    @abstractmethod
    def require_address(self) -> None:
        """Raise at once if nothing says where events go."""

    @abstractmethod
    async def status(self) -> SystemStatus: ...

    @abstractmethod
    def output(self, pool: str) -> AbstractAsyncContextManager[ReadOutput]: ...

    @abstractmethod
    async def dead(self, limit: int) -> DeadRecords: ...

    @abstractmethod
    async def ledger(
        self, pool: str | None, after: Mapping[str, Head], take: Callable[[list[bytes]], None], *, follow: bool
    ) -> None:
        """`take` is given the entries a list at a time, with their chain checked."""

    @abstractmethod
    async def pool_settings(self, pool: str) -> PoolSet | None:
        """None if they are not known."""

    @abstractmethod
    def sender(self) -> AbstractAsyncContextManager[Sender]: ...

    @abstractmethod
    async def publish(self, records: Sequence[Record], progress: Progress) -> list[str]:
        """Return once the events are stored, with a sentence for each that was refused on its way in."""

    async def send(self, records: Sequence[Record]) -> list[Entry]:
        """Their entries, in order."""
        async with self.sender() as sender:
            return await sender.publish_and_wait(records)
