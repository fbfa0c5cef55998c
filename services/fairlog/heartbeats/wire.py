"""A heartbeat, and its answer."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fairlog_schemas.parts import Count, Labels, Name, Ordinal, Text
from fairlog_schemas.quantity import LARGEST_WRITTEN_MILLI, Resources

DEFAULT_EXECUTOR = "local"  # what `submit` names for a command, and what the executors of nodes run
DEFAULT_TIMEOUT_S = 45
LEAST_TIMEOUT_S, MOST_TIMEOUT_S = 3, 86_400
DEFAULT_KEEP_OUTPUT_S = 7 * 86_400
MOST_PEERS = 14
# On each node that an executor has registered. With it, the ledger alone tells which nodes owe heartbeats.
TIMEOUT_LABEL = "fairlog.io/timeout-s"
NAME_LABEL = "fairlog.io/node"  # so that a selector can name one node

Port = Annotated[int, Meta(ge=1, le=65_535)]
Bytes = Annotated[int, Meta(ge=0, le=10**14)]  # Redis's scripts write larger numbers inexactly
ShareState = Literal["ready", "running", "succeeded", "failed", "stopped", "lost"]


class Timing(Struct, frozen=True):
    """All of a node's times follow from how long it may be silent before its attempts are given up."""

    timeout_s: int

    @property
    def beat_s(self) -> float:
        return min(self.timeout_s / 15, 3)

    @property
    def lease_s(self) -> float:
        """Pods get SIGTERM this long after the sending of the last heartbeat that was heard."""
        return self.timeout_s * 2 / 3

    @property
    def grace_s(self) -> float:
        """Then SIGKILL follows. What remains of the timeout is the margin for slow machines."""
        return self.timeout_s / 9


class Share(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The pods that one node has of one order. It is `ready` before they start, and `running` while any is left."""

    order: Text
    uid: Ordinal
    pods: Count
    state: ShareState
    reason: Text | None = None
    port: Port | None = None  # at which a gang meets, if its first pod is here

    @property
    def has_ended(self) -> bool:
        return self.state not in ("ready", "running")


class Peer(Struct, frozen=True, kw_only=True):
    """Where a node's executor can be asked whether it is cut off too."""

    address: Text
    port: Port
    key: Text


class NodeState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`machine` tells two executors of one name apart, and `uptime_ms` orders the heartbeats of one `boot`.

    `peers` are those whose word it would take for an outage. It has given nobody its own word for `steady_s`.
    """

    machine: Name
    boot: Name
    uptime_ms: Bytes
    contact: Peer
    capacity: Resources
    labels: Labels = {}
    peers: Annotated[tuple[Name, ...], Meta(max_length=MOST_PEERS)] = ()
    steady_s: Annotated[float, Meta(ge=0)] = 0
    shares: tuple[Share, ...] = ()

    def __post_init__(self) -> None:
        """An amount that could not be read back from Redis would hide all of the pool's heartbeats."""
        if any(amount.milli > LARGEST_WRITTEN_MILLI for amount in self.capacity.values()):
            raise ValueError("a capacity is above 2^63; give less")


class OutputSource(Struct, frozen=True, kw_only=True):
    """The pod that has written an output `file`. A named executor has one file for all pods, as pod 0."""

    namespace: Name
    name: Name
    uid: Ordinal
    submitted: Text
    user: str | None
    cluster_queue: str
    attempt: Ordinal
    pod: Count
    pod_count: Ordinal
    file: str


class Chunk(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a file holds from `offset` on."""

    source: OutputSource
    offset: Bytes
    data: bytes
    is_last: bool = False


class Heartbeat(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`name` is a node's if `node` is given, and otherwise a named executor's."""

    name: Name
    host: Text
    timeout_s: Annotated[int, Meta(ge=LEAST_TIMEOUT_S, le=MOST_TIMEOUT_S)] = DEFAULT_TIMEOUT_S
    keep_output_s: Annotated[int, Meta(ge=1, le=10**10)] = DEFAULT_KEEP_OUTPUT_S
    node: NodeState | None = None
    output: tuple[Chunk, ...] = ()


class Meeting(Struct, frozen=True):
    """Where the first pod of an order listens for the others."""

    address: str
    port: int


class Receipt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A heartbeat is `heard` once it is stored, `unstored` while only Redis is away, or `refused`.

    The orders in `cleared` may start once the ledger says so. Those in `stop` have broken off elsewhere.
    """

    outcome: Literal["heard", "unstored", "refused"]
    problem: str | None = None
    took_output: bool = False
    peers: dict[str, Peer] = {}
    cleared: dict[str, Meeting] = {}
    stop: tuple[str, ...] = ()
