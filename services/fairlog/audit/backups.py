"""What a restore writes: the archive's entries, and then those of each export that go on from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from fairlog.archive.catalog import Catalog
from fairlog.archive.files import Archive
from fairlog.audit.findings import DifferenceError
from fairlog.audit.vouchers import Vouchers
from fairlog.engine.pool import Pool
from fairlog.errors import InputError
from fairlog.log.backup import check_export
from fairlog.log.entries import Chain, Head, read_link
from fairlog_schemas.ledger import entry_hash

ReadFile = Callable[[Path, str], Iterable[bytes]]  # given the title of its progress bar


class Backup:
    """Of the archive it takes what is there when it is made."""

    def __init__(self, archive: Archive | None, files: Sequence[Path], read: ReadFile) -> None:
        self._archive, self._files, self._read = archive, files, read
        catalogs = map(archive.catalog, archive.pools()) if archive else ()
        self._catalogs: dict[str, Catalog] = {each.pool: each for each in catalogs if each.segments}

    def check(self) -> dict[str, Head]:
        """Each pool's last entry, if a scheduler can open them all and a redaction vouches for each stand-in."""
        pools: dict[str, tuple[Pool, Vouchers]] = {}

        def accept(name: str, line: bytes) -> None:
            pool, vouchers = pools.get(name) or pools.setdefault(name, (Pool(name), Vouchers(name)))
            vouchers.note(pool.apply(line), line)

        chain = Chain()
        if self._catalogs or not self._files:
            check_export(self._archived(), "the archive", accept, chain)
        for file in self._files:
            check_export(self._compared(file), str(file), accept, chain)
        try:
            for _, vouchers in pools.values():
                vouchers.finish()
        except DifferenceError as error:
            found = error.difference
            raise InputError(f"seq {found.seq} of pool {found.pool}: {found.message}. Nothing was written") from None
        return chain.heads

    def lines(self) -> Iterator[bytes]:
        chain = Chain()
        for source in (self._archived(), *(self._read(file, "writing") for file in self._files)):
            chain.expect_repeats()
            yield from (line for line in source if line and chain.add(read_link(line), line))

    def _archived(self) -> Iterator[bytes]:
        for catalog in self._catalogs.values():
            for lines in self._archive.lines_between(catalog, 0, catalog.end.last) if self._archive else ():
                yield from lines

    def _compared(self, file: Path) -> Iterator[bytes]:
        """An export that ends before the archive does is not needed, but must not be of another history."""
        last: dict[str, Head] = {}
        for line in self._read(file, "checking"):
            yield line
            if line and self._catalogs:
                link = read_link(line)
                last[link.pool] = Head(link.seq, entry_hash(line))
        for pool, head in last.items():
            catalog = self._catalogs.get(pool)
            is_shorter = catalog and head.seq < catalog.end.last
            if (
                self._archive
                and catalog
                and is_shorter
                and entry_hash(self._archive.line(catalog, head.seq)) != head.hash
            ):
                cure = "set FAIRLOG_ARCHIVE to an empty folder to restore the file. Nothing was written"
                raise InputError(f"{file} and the archive hold different histories of pool {pool}; {cure}")
