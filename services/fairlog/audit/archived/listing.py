"""That an archive has each of its files, and no other. A query engine would read a stray table too."""

from fairlog.archive import tables
from fairlog.archive.catalog import Catalog
from fairlog.archive.files import (
    KINDS,
    TABLES,
    Archive,
    DamagedArchiveError,
    catalog_path,
    folder_of,
    head_path,
    marks_path,
    path_of,
    unpack_lines,
)
from fairlog.audit.archived.deriving import Deriver
from fairlog.engine.pool import BrokenLedgerError

STRAY = "it is no file of the archive"


def pool_folders(archive: Archive) -> set[str]:
    """The pools that have a folder anywhere."""
    store, found = archive.store, set[str]()
    for name in sorted(set(store.names("tables")) - set(TABLES)):
        raise DamagedArchiveError(f"tables/{name}", STRAY)
    for folder in ("pools", *(f"tables/{kind}" for kind in TABLES)):
        for name in store.names(folder):
            if store.has_file(f"{folder}/{name}"):
                raise DamagedArchiveError(f"{folder}/{name}", STRAY)
            found.add(name)
    return found


def check_listing(archive: Archive, pool: str) -> Catalog:
    """Only the next segment's files may be there already."""
    earlier, folders = archive.catalog(pool), [folder_of(pool, kind) for kind in KINDS]
    own = {f"pools/{pool}/{name}" for name in archive.store.names(f"pools/{pool}")}
    for path in sorted(own - {catalog_path(pool), head_path(pool), *folders}):
        raise DamagedArchiveError(path, STRAY)
    listed = {f"{folder}/{name}" for folder in folders for name in archive.store.names(folder)}
    if listed:
        archive.read(catalog_path(pool))
    later = archive.catalog(pool)
    firsts = [*(segment.first for segment in later.segments), later.end.last + 1]
    for path in sorted({path_of(pool, kind, each.first) for kind in KINDS for each in earlier.segments} - listed):
        raise DamagedArchiveError(path, "it is missing")
    for path in sorted(listed - {path_of(pool, kind, first) for kind in KINDS for first in firsts}):
        raise DamagedArchiveError(path, "the catalog does not list it")
    if later.rest:
        archive.read(marks_path(later.rest.log, later.rest.partition))
    return later


def check_unsealed_tables(archive: Archive, catalog: Catalog) -> bool:
    """Whether the next segment has tables already. They must follow from its entries, which are written first."""
    pool, first = catalog.pool, catalog.end.last + 1
    if not (begun := [kind for kind in TABLES if archive.store.has_file(path_of(pool, kind, first))]):
        return False
    if (found := archive.store.read(path := path_of(pool, "ledger", first))) is None:
        raise DamagedArchiveError(path_of(pool, begun[0], first), "the catalog does not list it")
    try:
        derived = Deriver(archive, catalog, catalog.end).derive(unpack_lines(found.data, path))
    except (BrokenLedgerError, ValueError) as error:
        raise DamagedArchiveError(path, error) from None
    for kind in begun:
        if not derived.tables[kind].equals(tables.read_table(archive, pool, derived.segment, kind)):
            raise DamagedArchiveError(path_of(pool, kind, first), "it is not what the entries give")
    return True
