"""An archive as its files: their names, and each one's contents, checked as far as that is cheap."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from fairlog.archive.catalog import FORMAT, Catalog, Marks, Segment
from fairlog.archive.statements import Attestation, read_statement, summed
from fairlog.archive.store import open_store
from fairlog.errors import FairlogError, InputError
from fairlog.log.entries import Chain, DamagedLedgerError, read_link
from fairlog.settings import ArchiveSettings, Settings

T = TypeVar("T", bound=Struct)
TABLES = ("attempts", "waits", "changes")
_ENDINGS = {"ledger": "jsonl.gz", "seals": "json", "checkpoints": "bin"} | dict.fromkeys((*TABLES, "index"), "parquet")
KINDS = tuple(_ENDINGS)  # each segment has one file of each
_GZIP_LEVEL = 4


class DamagedArchiveError(DamagedLedgerError):
    """A file of the archive is missing, or is not the one that belongs there."""

    def __init__(self, path: str, problem: object) -> None:
        super().__init__(f"the archive's file {path} is damaged: {problem}; put it back from a copy")
        self.path, self.problem = path, str(problem)


def folder_of(pool: str, kind: str) -> str:
    """The tables lie apart, so that a query engine can take each folder for a table of all pools."""
    return f"tables/{kind}/{pool}" if kind in TABLES else f"pools/{pool}/{kind}"


def path_of(pool: str, kind: str, first_seq: int) -> str:
    return f"{folder_of(pool, kind)}/{first_seq:012}.{_ENDINGS[kind]}"


def catalog_path(pool: str) -> str:
    return f"pools/{pool}/catalog.json"


def head_path(pool: str) -> str:
    return f"pools/{pool}/head.json"


def marks_path(log: str, partition: int | str) -> str:
    return f"logs/{log}/{partition}.json"


def is_archive(location: str) -> bool:
    """And not a file, or a folder of manifests."""
    traces = ("pools/*/catalog.json", "pools/*/head.json", "pools/*/ledger")
    return location.startswith("s3://") or any(any(Path(location).glob(each)) for each in traces)


def compress(data: bytes) -> bytes:
    return gzip.compress(data, _GZIP_LEVEL, mtime=0)


def decompress(data: bytes, path: str) -> bytes:
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise DamagedArchiveError(path, error) from None


def pack_lines(lines: list[bytes]) -> bytes:
    return compress(b"\n".join([*lines, b""]))


def unpack_lines(data: bytes, path: str) -> list[bytes]:
    return decompress(data, path).removesuffix(b"\n").split(b"\n")


class Archive:
    def __init__(self, settings: ArchiveSettings) -> None:
        self.settings = settings
        self.store = open_store(settings)

    def pools(self) -> list[str]:
        return self.store.names("pools")

    def read(self, path: str) -> bytes:
        if (found := self.store.read(path)) is None:
            raise DamagedArchiveError(path, "it is missing")
        return found.data

    def keep(self, path: str, data: bytes) -> bytes:
        """Write it unless another writer has. Return what is there."""
        return data if self.store.write(path, data) else self.read(path)

    def catalog(self, pool: str) -> Catalog:
        """An empty one if there is none."""
        found = self.store.read(catalog_path(pool))
        return _catalog(pool, found.data) if found else Catalog(pool=pool)

    def change_catalog(self, pool: str, change: Callable[[Catalog], Catalog]) -> Catalog:
        return self._change(catalog_path(pool), lambda data: _catalog(pool, data), Catalog(pool=pool), change)

    def marks(self, log: str, partition: int) -> Marks:
        found = self.store.read(marks_path(log, partition))
        return _marks(log, partition, found.data) if found else Marks(log=log, partition=partition)

    def change_marks(self, log: str, partition: int, change: Callable[[Marks], Marks]) -> Marks:
        path, first = marks_path(log, partition), Marks(log=log, partition=partition)
        return self._change(path, lambda data: _marks(log, partition, data), first, change)

    def lines(self, catalog: Catalog, segment: Segment) -> list[bytes]:
        return lines_in(self.read(path_of(catalog.pool, "ledger", segment.first)), catalog, segment)

    def lines_between(self, catalog: Catalog, after: int, last: int) -> Iterator[list[bytes]]:
        for segment in catalog.segments:
            if segment.last > after and segment.first <= last and after < last:
                yield self.lines(catalog, segment)[max(0, after + 1 - segment.first) : last + 1 - segment.first]

    def line(self, catalog: Catalog, seq: int) -> bytes:
        return next(self.lines_between(catalog, seq - 1, seq))[0]

    def _change(self, path: str, parse: Callable[[bytes], T], first: T, change: Callable[[T], T]) -> T:
        while True:
            found = self.store.read(path)
            before = parse(found.data) if found else None
            after = change(before or first)
            if after == before or self.store.write(path, summed(after), found):
                return after


@cache
def open_archive(settings: ArchiveSettings) -> Archive:
    return Archive(settings)


def archive_of(settings: Settings) -> Archive | None:
    return open_archive(settings.archive) if settings.archive else None


def required_archive(settings: Settings) -> Archive:
    if (archive := archive_of(settings)) is None:
        raise InputError("there is no archive; set FAIRLOG_ARCHIVE to a folder or to s3://BUCKET/PREFIX")
    return archive


def lines_in(data: bytes, catalog: Catalog, segment: Segment) -> list[bytes]:
    """They lead from the head before the segment to its own."""
    path, before = path_of(catalog.pool, "ledger", segment.first), catalog.before(segment)
    lines, chain = unpack_lines(data, path), Chain({catalog.pool: (before.last, before.head)})
    try:
        for line in lines:
            chain.add(read_link(line), line)
    except DamagedLedgerError as error:
        raise DamagedArchiveError(path, error) from None
    if chain.heads != {catalog.pool: (segment.last, segment.head)}:
        raise DamagedArchiveError(path, f"it does not end with the entry {segment.last} that the catalog names")
    return lines


def attestation_in(data: bytes, path: str, pool: str) -> Attestation:
    if (found := _statement(data, path, Attestation)).pool != pool:
        raise DamagedArchiveError(path, f"it is that of pool {found.pool}")
    return found


def _catalog(pool: str, data: bytes) -> Catalog:
    catalog = _statement(data, catalog_path(pool), Catalog)
    if catalog.format > FORMAT:
        raise FairlogError(f"the archive has format {catalog.format}, and this fairlog knows {FORMAT}; upgrade it")
    if catalog.pool != pool:
        raise DamagedArchiveError(catalog_path(pool), f"it is that of pool {catalog.pool}")
    return catalog


def _marks(log: str, partition: int, data: bytes) -> Marks:
    marks = _statement(data, path := marks_path(log, partition), Marks)
    if (marks.log, marks.partition) != (log, partition):
        raise DamagedArchiveError(path, "it is that of another partition")
    return marks


def _statement(data: bytes, path: str, kind: type[T]) -> T:
    try:
        return read_statement(data, kind)
    except ValueError as error:
        raise DamagedArchiveError(path, error) from None
