"""What the API and its clients both know, beyond the views."""

from msgspec import Raw, Struct

PROBLEM_TYPE = "application/problem+json"
LINES_TYPE = "application/x-ndjson"
MAX_BODY_BYTES = 2_000_000
MAX_EVENTS = 1000  # in one request; a batch counts as one
NO_ENTRY = Raw()
NOT_SENT = "not_sent"  # the reason of an event that the API kept back, as one before it had no verdict
NOT_IN_THE_LEDGER = 0  # the seq that a client gives to an event that the API itself refused


class Problem(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """RFC 9457. `reason` is a stable code, and `detail` names the cause and the cure. A rejection has its `entry`."""

    title: str
    status: int
    reason: str
    detail: str
    entry: Raw = NO_ENTRY


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one of many events would have been answered alone: 200 and its ledger `entry`, or a problem's fields."""

    status: int
    reason: str | None = None
    detail: str | None = None
    entry: Raw = NO_ENTRY


class Verdicts(Struct, frozen=True):
    """One for each event, in their order."""

    items: list[Verdict]


class Caller(Struct, frozen=True, kw_only=True):
    """Who asks. Where no identity is configured there is no `user`, and everyone is an administrator."""

    user: str | None
    groups: tuple[str, ...] = ()
    admin: bool = False
    executors: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()  # each as POOL/NAME

    @property
    def only_checks(self) -> bool:
        """Whether it may see and answer its admission checks, and do nothing else."""
        return bool(self.checks) and not self.admin and not self.executors

    @property
    def only_nodes(self) -> bool:
        """Whether it may be its nodes' executor, and do nothing else."""
        return bool(self.nodes) and not self.admin and not self.executors and not self.checks


class Point(Struct, frozen=True):
    """An entry's place in a pool's history."""

    seq: int
    time: str


class Extent(Struct, frozen=True):
    """A pool's first and last entries."""

    first: Point
    last: Point
