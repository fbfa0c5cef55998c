"""What a worker process keeps from one question to the next."""

from fairlog.api.past import Past
from fairlog.audit.moments import Moment
from fairlog.audit.source import Origin
from fairlog.readmodel.viewed import ViewedPool
from fairlog.settings import Settings


class Engines:
    """The present is kept apart, so that a look at the past does not set it back."""

    def __init__(self, settings: Settings) -> None:
        self.origin = Origin(settings=settings)
        self._present = Past(settings)
        self._past = Past(settings)

    async def viewed(self, pool: str, at: Moment | None = None) -> ViewedPool:
        """Without `at`, at the ledger's end. The caller must not change it."""
        return await (self._past if at else self._present).viewed(pool, at)
