"""The two files that say how far an archive goes: a pool's catalog, and a partition's marks."""

from msgspec import Struct

from fairlog_schemas.ledger import NO_PREVIOUS

FORMAT = 1


class Segment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The entries from `first` to `last`. `number` counts from 1, and `seal` is the hash of its seal.

    No attempt that it releases began before `billed_from_ms`. Its checkpoint is of `version`, and has `objects`.
    """

    number: int
    first: int
    last: int
    head: str
    bare: str
    first_ms: int
    last_ms: int
    billed_from_ms: int | None
    version: str
    objects: int
    seal: str = ""


NO_SEGMENT = Segment(  # before the first
    number=0,
    first=0,
    last=0,
    head=NO_PREVIOUS,
    bare=NO_PREVIOUS,
    first_ms=0,
    last_ms=0,
    billed_from_ms=None,
    version="",
    objects=0,
)


class Place(Struct, frozen=True):
    """In the ledger topic of one log."""

    log: str
    partition: int
    offset: int


class Redaction(Struct, frozen=True):
    """`after` is where Kafka goes on after its entry."""

    seq: int
    workloads: dict[str, int]
    after: Place


class Catalog(Struct, frozen=True, kw_only=True, tag="fairlog.catalog"):
    """A segment is part of the archive once it is listed here. Kafka has the rest of the pool from `rest` on.

    The redactions up to `erased_seq` are carried out, and `rewritten` has the hash of each file that they replaced.
    """

    format: int = FORMAT
    pool: str
    segments: tuple[Segment, ...] = ()
    rest: Place | None = None
    redactions: tuple[Redaction, ...] = ()
    erased_seq: int = 0
    rewritten: dict[str, str] = {}

    @property
    def end(self) -> Segment:
        return self.segments[-1] if self.segments else NO_SEGMENT

    @property
    def pending(self) -> list[Redaction]:
        return [each for each in self.redactions if each.seq > self.erased_seq]

    def before(self, segment: Segment) -> Segment:
        return self.segments[segment.number - 2] if segment.number > 1 else NO_SEGMENT

    def continues_in(self, log: str) -> bool:
        """Whether an archiver has seen that this log holds the same history."""
        return self.rest is not None and self.rest.log == log


class Mark(Struct, frozen=True, kw_only=True):
    """A cut through a partition: before `offset` in the ledger, and before `position` in the events.

    `seqs` has each pool's last entry before it. For each partition from which copies were forwarded to before a trim's
    cut, `forwarded` has the offset after the last original.
    """

    offset: int = 0
    position: int = 0
    seqs: dict[str, int] = {}
    forwarded: dict[int, int] = {}


class Marks(Struct, frozen=True, kw_only=True, tag="fairlog.marks"):
    """The archive holds every entry before `archived`. Kafka may lack all before `trimmed`. Neither goes back."""

    log: str
    partition: int
    archived: Mark = Mark()
    trimmed: Mark = Mark()
    keep_s: int | None = None  # of the last trim

    def first_in_kafka(self, start_offset: int) -> Mark:
        """Something other than a trim may have deleted more."""
        return self.archived if self.trimmed.offset < start_offset <= self.archived.offset else self.trimmed
