"""Verifying an archive: that it has each of its files and no other, what they hold, and who signed them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context

from fairlog.archive import checkpoints
from fairlog.archive.catalog import Catalog, Segment
from fairlog.archive.files import Archive, DamagedArchiveError, attestation_in, head_path, path_of
from fairlog.audit.archived.deriving import Deriver
from fairlog.audit.archived.listing import STRAY, check_listing, check_unsealed_tables, pool_folders
from fairlog.audit.archived.segments import Outcome, check_run, difference_of, runs_of
from fairlog.audit.auditor import Auditor, PoolAuditor, read_entry
from fairlog.audit.findings import ArchiveCounts, DifferenceError
from fairlog.audit.vouchers import Expected
from fairlog.log.archived import require_covered


class ArchiveCheck:
    """It leaves each pool's auditor at the archive's end. Archivers may go on writing meanwhile."""

    def __init__(
        self, archive: Archive, auditor: Auditor, unchecked: list[str], processes: int, advance: Callable[[int], object]
    ) -> None:
        self.counts = auditor.archive = ArchiveCounts(location=archive.settings.location)
        self._archive, self._auditor, self._unchecked = archive, auditor, unchecked
        self._processes, self._advance = processes, advance
        self._checked: dict[str, int] = {}  # how many of each pool's segments

    def pools(self) -> list[str]:
        """All that have left any trace, so that none can go missing unseen."""
        store, reached = self._archive.store, dict[str, int]()
        with _as_a_difference(None):
            for log in store.names("logs"):
                for name in store.names(f"logs/{log}"):
                    if not (partition := name.removesuffix(".json")).isdecimal():
                        raise DamagedArchiveError(f"logs/{log}/{name}", STRAY)
                    for pool, seq in self._archive.marks(log, int(partition)).archived.seqs.items():
                        reached[pool] = max(seq, reached.get(pool, 0))
            names = {*pool_folders(self._archive), *reached}
            wanted = sorted(name for name in names if self._auditor.only in (None, name))
            for name in wanted:
                require_covered(self._archive.catalog(name), reached.get(name, 0))
        return wanted

    def check(self, pool: str) -> None:
        """What has been sealed since the last call."""
        with _as_a_difference(pool):
            head = self._archive.store.read(head_path(pool))
            catalog = check_listing(self._archive, pool)
            audited, is_first = self._auditor.of(pool), pool not in self._checked
            new = catalog.segments[self._checked.get(pool, 0) :]
            signed = attestation_in(head.data, head_path(pool), pool) if head else None
            if signed and signed.files:
                raise DamagedArchiveError(head_path(pool), "it is a seal, so the archive's end may have been cut off")
            if is_first and signed:
                self._auditor.expect(Expected(signed, head_path(pool)))
            keys = self._check_segments(catalog, new, audited)
            self._checked[pool] = len(catalog.segments)
            if new:
                self._check_signed(catalog, keys[-1], is_head_signed=bool(signed and signed.seq == catalog.end.last))
            if catalog.end.last > audited.pool.seq:
                audited.pool = Deriver(self._archive, catalog, catalog.end).replica.pool
                audited.pool.state.changes = None
                audited.report.seq, audited.report.head = catalog.end.last, catalog.end.head
            self._unchecked += (
                f"the redaction at seq {one.seq} of pool {pool} is under way" for one in catalog.pending
            )
            self._unchecked += (
                f"the redaction at seq {seq} of pool {pool} left a payload in seq {whole}; run `fairlog redact` again"
                for seq, whole in audited.vouchers.unerased.items()
                if is_first and seq <= catalog.erased_seq  # a later erasure may have overtaken the reading
            )
            if check_unsealed_tables(self._archive, catalog) and not self.has_grown(pool):
                unsealed = f"the tables of pool {pool} have rows after seq {catalog.end.last}"
                self._unchecked.append(f"{unsealed}, which no seal vouches for until an archiver has finished them")
            if any(segment.version != checkpoints.VERSION for segment in new):
                self._unchecked.append(f"pool {pool} has checkpoints of another release, which this one does not use")

    def has_grown(self, pool: str) -> bool:
        return len(self._archive.catalog(pool).segments) > self._checked[pool]

    def _check_segments(self, catalog: Catalog, segments: Iterable[Segment], audited: PoolAuditor) -> list[str | None]:
        """This process does what must go from entry to entry, and then helps the others with the segments."""
        segments, keys = list(segments), list[str | None]()
        work = [
            partial(check_run, self._archive.settings, catalog, run, audited.plain)
            for run in runs_of(catalog, segments)
        ]
        with _helpers(min(self._processes, len(work)) - 1) as start:
            futures = [start(each) for each in work]
            miscount = self._recount(catalog, segments, audited)
            for place, each in enumerate(work):
                if futures[place].cancel():
                    futures[place] = Future()
                    futures[place].set_result(outcome := each())
                    if outcome.difference:
                        break
            for outcome in (future.result() for future in futures):
                if outcome.difference:  # before a miscount, which it may have caused
                    raise DifferenceError.of(outcome.difference)
                audited.take_over(outcome.report, outcome.admitted_with_more)
                keys += outcome.keys
        if miscount:
            raise miscount
        for segment, key in zip(segments, keys, strict=True):
            self.counts.segments += 1
            self.counts.entries += segment.last + 1 - segment.first
            if key:
                self._auditor.require_trusted(key, catalog.pool, path_of(catalog.pool, "seals", segment.first))
        return keys

    def _recount(self, catalog: Catalog, segments: list[Segment], audited: PoolAuditor) -> Exception | None:
        """Its failure is only returned, as it reads entries that nothing has checked yet."""
        try:
            for segment in (each for each in segments if each.last > audited.pool.seq):
                done = max(0, audited.pool.seq + 1 - segment.first)
                if not done:
                    audited.attested.bare = catalog.before(segment).bare
                for line in self._archive.lines(catalog, segment)[done:]:
                    self._auditor.recount(read_entry(line), line)
                audited.attested.bare = segment.bare
                self._advance(segment.last + 1 - segment.first)
        except Exception as error:
            return error
        return None

    def _check_signed(self, catalog: Catalog, last_key: str | None, *, is_head_signed: bool) -> None:
        """A signature vouches for all before it. The head is signed before a seal is."""
        pool, path = catalog.pool, head_path(catalog.pool)
        if last_key and attestation_in(self._archive.read(path), path, pool).seq < catalog.end.last:
            raise DamagedArchiveError(path, "it is older than the last seal")
        if self._auditor.keys and not (last_key or is_head_signed):
            raise DifferenceError("signature", "the archive's last segment is not signed", pool, catalog.end.last)


@contextmanager
def _helpers(count: int) -> Iterator[Callable[[Callable[[], Outcome]], Future[Outcome]]]:
    """With none, no work that is handed out ever starts."""
    if count < 1:
        yield lambda _: Future()
        return
    executor = ProcessPoolExecutor(count, get_context("spawn"))
    try:
        yield executor.submit
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _as_a_difference(pool: str | None) -> Iterator[None]:
    try:
        yield
    except DamagedArchiveError as error:
        raise difference_of(error, pool) from None
